"""What decoding returns. All of it is plain, immutable data."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike


class Status(StrEnum):
    """Whether a result has text, and if not, why."""

    OK = "ok"
    NO_FRAMES = "no_frames"
    ONLY_BLANK = "only_blank"  # every frame was blank or silence
    NO_WORDS = "no_words"  # something was heard, but the empty sentence scored best


class Word(NamedTuple):
    """A word that spans frames `start` up to, not including, `end`. `confidence` is from 0 to 1.

    A word that is `guessed` was spelled from its sounds, and is neither in the lexicon nor a hotword.
    """

    text: str
    start: int
    end: int
    confidence: float
    guessed: bool = False


class ScoreParts(NamedTuple):
    """The weighted terms of a score; `sum(parts)` is the score."""

    acoustic: float  # after adapting, temperature, blank_penalty, sil_score and missing_sil_score
    ngram: float  # lm_weight * log10 probability, end of sentence included
    hotwords: float  # lm_weight * bonuses
    words: float  # word_score * words
    unknown: float  # unk_score * unknown words
    llm: float = 0.0  # llm_alpha * (llm_score - llm_length_penalty * tokens - llm_ngram_discount * log10 n-gram)


class Rescoring(NamedTuple):
    """What the LLM made of a hypothesis. Ranks count from 1."""

    display: str  # the text that was scored: sentence case, and ".", "?" or "!"
    search_score: float
    llm_score: float  # natural log
    tokens: int
    rank_before: int
    rank_after: int


class Hypothesis(NamedTuple):
    """One sentence of the n-best list."""

    text: str
    score: float
    parts: ScoreParts
    rescoring: Rescoring | None = None


class ScoredSentence(Hypothesis):
    """A hypothesis for a given sentence, from `decoder.score`.

    Attributes:
        words: Its words with their frames. A word's `confidence` here is how well it fits them.
    """

    words: tuple[Word, ...]

    def __new__(cls, *fields: Any, words: tuple[Word, ...] = (), **named_fields: Any) -> Self:
        # `words` is no item of the tuple, so that a scored sentence unpacks as a hypothesis does.
        sentence = super().__new__(cls, *fields, **named_fields)
        sentence.words = words
        return sentence

    def _replace(self, **changes: Any) -> Self:
        return type(self)(**{**self._asdict(), "words": self.words, **changes})


class Calibration(NamedTuple):
    """What adapting to an utterance's frames applied, before the options of the same names. Scores are natural logs."""

    temperature: float  # on average
    blank_score: float  # on average
    sil_score: float
    missing_sil_score: float  # at the end


@dataclass(frozen=True)
class Result:
    """A finished utterance. `notices` holds anything the user should be told about it."""

    text: str
    words: tuple[Word, ...]
    nbest: tuple[Hypothesis, ...]
    status: Status
    frames: int
    notices: tuple[str, ...] = ()
    calibration: Calibration | None = None
    written: str | None = None  # `display`
    llm_context: str | None = None  # the text that the LLM read before the sentence
    heard: tuple[tuple[str, int], ...] = field(default=(), repr=False, compare=False)  # (likeliest sound, frame)

    @property
    def display(self) -> str:
        """The text with capitals and an ending."""
        return self.text if self.written is None else self.written

    @classmethod
    def empty(cls, frames: int = 0, notices: tuple[str, ...] = ()) -> Self:
        """Return the result of an utterance with so many frames, in which nothing was heard."""
        return cls("", (), (), Status.ONLY_BLANK if frames else Status.NO_FRAMES, frames, notices)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        """Return the result that `to_dict` gave this data for, in this version or an earlier one.

        Raises:
            KeyError: A field is missing.
            TypeError: A field has another form.
            ValueError: The status is unknown.
        """
        calibration = data.get("calibration")
        return cls(
            text=data["text"],
            words=tuple(Word(**word) for word in data["words"]),
            nbest=tuple(map(_hypothesis_from_dict, data["nbest"])),
            status=Status(data["status"]),
            frames=data["frames"],
            notices=tuple(data["notices"]),
            calibration=Calibration(**calibration) if calibration else None,
            written=data.get("display"),
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the result as dictionaries and lists, ready for `json.dumps`, without `heard` and `llm_context`."""
        return {
            "text": self.text,
            "display": self.display,
            "status": self.status.value,
            "frames": self.frames,
            "notices": list(self.notices),
            "calibration": self.calibration._asdict() if self.calibration else None,
            "words": [word._asdict() for word in self.words],
            "nbest": [
                entry._asdict()
                | {"parts": entry.parts._asdict(), "rescoring": entry.rescoring._asdict() if entry.rescoring else None}
                for entry in self.nbest
            ],
        }


def _hypothesis_from_dict(data: Mapping[str, Any]) -> Hypothesis:
    rescoring = Rescoring(**data["rescoring"]) if data.get("rescoring") else None
    return Hypothesis(data["text"], data["score"], ScoreParts(**data["parts"]), rescoring)


class _TupleOnceRead:
    """Lets a search give a field as something that makes its items on demand. A reader gets a tuple."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, result: Result | None, owner: type) -> Any:
        if result is None:
            return self
        items = vars(result)[self._name] = tuple(vars(result)[self._name])
        return items

    def __set__(self, result: Result, items: Iterable[Any]) -> None:
        vars(result)[self._name] = items


Result.nbest = _TupleOnceRead("nbest")  # type: ignore[assignment]
Result.heard = _TupleOnceRead("heard")  # type: ignore[assignment]


@dataclass(frozen=True)
class Partial:
    """An utterance so far. The final text will begin with `stable_text`; the rest can still change."""

    stable_text: str = ""
    unstable_text: str = ""
    word_in_progress: str = ""  # the likeliest word that begins with `tokens_in_progress`
    tokens_in_progress: tuple[str, ...] = ()
    frames: int = 0

    @property
    def text(self) -> str:
        """The best sequence of completed words."""
        return f"{self.stable_text} {self.unstable_text}".strip()

    def to_dict(self) -> dict[str, Any]:
        """Return the fields and `text` as a dictionary, ready for `json.dumps`."""
        return {"text": self.text, **asdict(self), "tokens_in_progress": list(self.tokens_in_progress)}


def ranking(hypotheses: Sequence[Hypothesis]) -> list[int]:
    """Their places, best first. Scores that differ only by rounding are ties, and break by text."""
    return ranking_by([entry.score for entry in hypotheses], [entry.text for entry in hypotheses])


def ranking_by(scores: ArrayLike, texts: Sequence[str]) -> list[int]:
    """The same, from the scores and the texts alone."""
    keys = np.trunc(np.multiply(scores, -1e9))
    order: list[int] = keys.argsort().tolist()
    ordered = keys.take(order)
    if np.count_nonzero(ordered[1:] == ordered[:-1]):
        order.sort(key=list(zip(keys.tolist(), texts, strict=True)).__getitem__)
    return order
