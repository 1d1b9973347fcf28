"""Sentences of a recording, with times in seconds."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

from phonebeam.core.result import Result

DEFAULT_PAUSE_SECONDS = 0.8  # ends a sentence

_KEPT_HYPOTHESES = 10  # a day of listening must not fill the memory with n-best lists


class TimedWord(NamedTuple):
    """Seconds count from the start of the recording."""

    text: str
    start: float
    end: float
    confidence: float
    guessed: bool = False


@dataclass(frozen=True)
class Sentence:
    words: tuple[TimedWord, ...]
    result: Result  # its word times are frames of this sentence

    @classmethod
    def from_result(cls, result: Result, start_seconds: float, frame_seconds: float) -> Self:
        def seconds(frame: int) -> float:
            return round(start_seconds + frame * frame_seconds, 3)

        words = tuple(
            TimedWord(word.text, seconds(word.start), seconds(word.end), word.confidence, word.guessed)
            for word in result.words
        )
        return cls(words, replace(result, nbest=result.nbest[:_KEPT_HYPOTHESES]))

    @property
    def text(self) -> str:
        return self.result.text

    @property
    def display(self) -> str:
        return self.result.display

    @property
    def start(self) -> float:
        return self.words[0].start

    @property
    def end(self) -> float:
        return self.words[-1].end

    def to_dict(self) -> dict[str, Any]:
        timed = {"start": self.start, "end": self.end, "words": [word._asdict() for word in self.words]}
        return self.result.to_dict() | timed


@dataclass(frozen=True)
class Transcript:
    sentences: tuple[Sentence, ...]

    @property
    def text(self) -> str:
        return " ".join(sentence.text for sentence in self.sentences)

    @property
    def display(self) -> str:
        return " ".join(sentence.display for sentence in self.sentences)

    def to_dict(self) -> dict[str, Any]:
        return {"text": self.text, "display": self.display, "sentences": [item.to_dict() for item in self.sentences]}
