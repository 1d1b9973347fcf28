"""Sentences of a recording, with times in seconds."""

import re
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

from numpy.typing import NDArray

from phonebeam.core.result import Result

DEFAULT_PAUSE_SECONDS = 0.8
"""The length of the pause that ends a sentence in a recording, unless another is given."""

_MAX_HYPOTHESES = 10  # a day of listening must not fill the memory with n-best lists


class TimedWord(NamedTuple):
    """One word of a recording, with its times.

    Attributes:
        text: The word.
        start: When it begins, in seconds from the start of the recording.
        end: When it ends, in the same unit.
        confidence: How likely it is to be right, from 0 to 1.
        guessed: Whether it was spelled from its sounds, being neither in the lexicon nor a hotword.
    """

    text: str
    start: float
    end: float
    confidence: float
    guessed: bool = False


@dataclass(frozen=True)
class Sentence:
    """One sentence of a recording.

    Attributes:
        words: Its words, with times in seconds from the start of the recording.
        result: The decoder's result, with up to ten hypotheses. Its word times are frames of this sentence.
        frames: The phoneme logits that it was decoded from, in float16, as `Decoder.suggest` takes them.
    """

    words: tuple[TimedWord, ...]
    result: Result
    frames: NDArray[Any] | None = field(default=None, repr=False, compare=False)

    @classmethod
    def from_result(cls, result: Result, start_seconds: float, frame_seconds: float) -> Self:
        """Return the sentence for a decoder's result.

        Args:
            result: A result with at least one word.
            start_seconds: The time of its first frame in the recording.
            frame_seconds: The length of a frame.
        """

        def seconds(frame: int) -> float:
            return round(start_seconds + frame * frame_seconds, 3)

        words = tuple(
            TimedWord(word.text, seconds(word.start), seconds(word.end), word.confidence, word.guessed)
            for word in result.words
        )
        return cls(words, replace(result, nbest=result.nbest[:_MAX_HYPOTHESES]))

    @property
    def text(self) -> str:
        """The sentence's words as they are said."""
        return self.result.text

    @property
    def display(self) -> str:
        """The sentence as people write it, with capitals, digits and punctuation."""
        return self.result.display

    @property
    def start(self) -> float:
        """When the first word begins, in seconds from the start of the recording."""
        return self.words[0].start

    @property
    def end(self) -> float:
        """When the last word ends, in seconds from the start of the recording."""
        return self.words[-1].end

    def to_dict(self) -> dict[str, Any]:
        """Return the data of `Result.to_dict`, with `start`, `end` and the words' times in seconds."""
        timed = {"start": self.start, "end": self.end, "words": [word._asdict() for word in self.words]}
        return self.result.to_dict() | timed


@dataclass(frozen=True)
class Transcript:
    """The text of a whole recording.

    Attributes:
        sentences: Its sentences, in order.
    """

    sentences: tuple[Sentence, ...]

    @property
    def text(self) -> str:
        """The words of all sentences, as they are said."""
        return " ".join(sentence.text for sentence in self.sentences)

    @property
    def display(self) -> str:
        """All sentences as people write them, with capitals, digits and punctuation."""
        text = " ".join(sentence.display for sentence in self.sentences)
        return re.sub(" ?\n ?", "\n", text)

    def to_dict(self) -> dict[str, Any]:
        """Return `text`, `display` and `sentences` as a dictionary, ready for `json.dumps`."""
        return {"text": self.text, "display": self.display, "sentences": [item.to_dict() for item in self.sentences]}
