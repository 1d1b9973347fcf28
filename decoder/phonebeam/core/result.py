"""What decoding returns. All of it is plain, immutable data."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from enum import StrEnum
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from phonebeam.core.scripts import join_words
from phonebeam.core.sentence_chance import sentence_chance

_SHOWN_CHARACTERS = 200


class Status(StrEnum):
    """Whether a result has text, and if not, why.

    Attributes:
        OK: There is text.
        NO_FRAMES: No frames were given.
        ONLY_BLANK: Every frame was blank or silence.
        NO_WORDS: There were sounds, but the empty sentence scored best.
    """

    OK = "ok"
    NO_FRAMES = "no_frames"
    ONLY_BLANK = "only_blank"
    NO_WORDS = "no_words"


class Word(NamedTuple):
    """One word of a result, with the frames that it spans.

    Attributes:
        text: The word.
        start: Its first frame.
        end: The frame after its last one.
        confidence: How likely it is to be right, from 0 to 1.
        guessed: Whether it was spelled from its sounds, being neither in the lexicon nor a hotword.
    """

    text: str
    start: int
    end: int
    confidence: float
    guessed: bool = False


class ScoreParts(NamedTuple):
    """The weighted terms of a hypothesis's score. `sum(parts)` is the score.

    Attributes:
        acoustic: The frames' score, after calibration, `temperature`, `blank_penalty` and the silence scores.
        ngram: `lm_weight` times the n-gram's log10 probability, with the end of the sentence.
        hotwords: `lm_weight` times the hotwords' bonuses.
        words: `word_score` times the number of words.
        unknown: `unk_score` times the number of unknown words. A known word that is offered for a guess has here
            what it loses for its other sounds.
        llm: `llm_alpha * (llm_score - llm_length_penalty * tokens - llm_ngram_discount * log10 n-gram)`.
    """

    acoustic: float
    ngram: float
    hotwords: float
    words: float
    unknown: float
    llm: float = 0.0


class Rescoring(NamedTuple):
    """How the LLM scored a hypothesis.

    Attributes:
        display: The text that it scored, in sentence case and with ".", "?" or "!".
        search_score: The score before rescoring.
        llm_score: The LLM's log-probability of `display`, as a natural log.
        tokens: The number of the LLM's tokens in `display`.
        rank_before: The rank in the search's list, counted from 1.
        rank_after: The rank after rescoring, counted from 1.
    """

    display: str
    search_score: float
    llm_score: float
    tokens: int
    rank_before: int
    rank_after: int


class Hypothesis(NamedTuple):
    """One sentence of an n-best list.

    Attributes:
        text: Its words, separated by spaces.
        score: Its total score. Higher is better.
        parts: The terms that add up to the score.
        rescoring: How the LLM scored it, or None if no LLM did.
    """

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

    def __new__(cls, *items: Any, words: tuple[Word, ...] = (), **named_fields: Any) -> Self:
        # `words` is no item of the tuple, so that a scored sentence unpacks as a hypothesis does.
        sentence = super().__new__(cls, *items, **named_fields)
        sentence.words = words
        return sentence

    def _replace(self, **changes: Any) -> Self:
        return type(self)(**{**self._asdict(), "words": self.words, **changes})


class Calibration(NamedTuple):
    """What `adapt` estimated from an utterance's frames, and applied before the options of the same names.

    Attributes:
        temperature: What the logits were divided by, on average.
        blank_score: What was added to the blank's log-probability, on average.
        sil_score: What was added for each frame of silence.
        missing_sil_score: What was added for a word without a silence after it, as estimated at the end.
    """

    temperature: float
    blank_score: float
    sil_score: float
    missing_sil_score: float


class Conventions(NamedTuple):
    """How a result's `display` was written, so that another of its hypotheses can be written alike.

    Attributes:
        is_english: Whether the rules for English applied.
        numbers_as_words: The option of that name.
        spoken_punctuation: The option of that name.
    """

    is_english: bool = True
    numbers_as_words: bool = False
    spoken_punctuation: bool = False


class LazyText:
    """A text that is written when it is first read. It pickles as that text."""

    def __init__(self, write: Callable[[], str]) -> None:
        self._source: Callable[[], str] | str = write

    def __str__(self) -> str:
        source = self._source
        if not isinstance(source, str):
            source = source()
            self._source = source
        return source

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)


@dataclass(frozen=True)
class Result:
    """A decoded utterance.

    Attributes:
        text: The best sentence, with its words as they are said.
        words: Its words, with their frames and confidences.
        nbest: The best hypotheses, best first.
        status: Whether there is text, and if not, why.
        frames: The number of frames in the utterance.
        notices: Anything that the user should be told about this result.
        calibration: What `adapt` estimated, or None if it estimated nothing.
        written: The value of `display`, or None if that is `text`.
        llm_context: The text that the LLM read before the sentence, or None without an LLM.
        heard: The greedy path's sounds, each with its first frame. `Session.learn` reads them.
        heard_by: Where several decoders heard the utterance, the name of each and its own text.
        timed_model: Of merged models, the index of the one whose frames the word times count.
        conventions: How `display` was written.
    """

    text: str
    words: tuple[Word, ...]
    nbest: tuple[Hypothesis, ...]
    status: Status
    frames: int
    notices: tuple[str, ...] = ()
    calibration: Calibration | None = None
    written: str | None = None
    llm_context: str | None = None
    heard: tuple[tuple[str, int], ...] = field(default=(), repr=False, compare=False)
    heard_by: tuple[tuple[str, str], ...] = ()
    timed_model: int | None = None
    conventions: Conventions = field(default=Conventions(), repr=False, compare=False)

    @property
    def display(self) -> str:
        """The text as people write it, with capitals, digits and punctuation. It is written when first read."""
        return self.text if self.written is None else self.written

    @property
    def confidence(self) -> float:
        """The chance that the whole sentence is right, from 0 to 1. It is 0 if there are no words."""
        return sentence_chance([word.confidence for word in self.words])

    def __repr__(self) -> str:
        text = self.text
        if len(text) > _SHOWN_CHARACTERS:
            text = f"{text[:_SHOWN_CHARACTERS]}..."
        facts = [f"text={text!r}", f"confidence={self.confidence:.2f}"]
        if self.status != Status.OK:
            facts = [f"status={self.status.value!r}"]
        facts.append(f"frames={self.frames}")
        if self.notices:
            facts.append(f"notices={self.notices!r}")
        return f"Result({', '.join(facts)})"

    def _repr_html_(self) -> str:
        from phonebeam.drawing import Heat
        from phonebeam.drawing.sentences import result_view

        heat = Heat.from_spans([(sound, frame, frame + 1, 1.0) for sound, frame in self.heard], self.frames)
        hypotheses = [(hypothesis.text, hypothesis.parts._asdict()) for hypothesis in self.nbest]
        return result_view(self.display, self.confidence, self.words, self.notices, heat, hypotheses)

    def __getstate__(self) -> dict[str, Any]:
        return _completed(self)

    @classmethod
    def empty(cls, frames: int = 0, notices: tuple[str, ...] = ()) -> Self:
        """Return the result of an utterance that has `frames` frames and no sounds."""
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
            heard_by=tuple(data.get("heard_by", {}).items()),
            timed_model=data.get("timed_model"),
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the result as dictionaries and lists, ready for `json.dumps`, without `heard` and `llm_context`."""
        data = {
            "text": self.text,
            "display": self.display,
            "confidence": self.confidence,
            "status": self.status.value,
            "frames": self.frames,
            "notices": list(self.notices),
            "calibration": self.calibration._asdict() if self.calibration else None,
            "words": [word._asdict() for word in self.words],
            "nbest": list(map(_hypothesis_to_dict, self.nbest)),
        }
        if self.heard_by:
            data["heard_by"] = dict(self.heard_by)
        if self.timed_model is not None:
            data["timed_model"] = self.timed_model
        return data


def _hypothesis_to_dict(hypothesis: Hypothesis) -> dict[str, Any]:
    rescoring = hypothesis.rescoring and hypothesis.rescoring._asdict()
    return hypothesis._asdict() | {"parts": hypothesis.parts._asdict(), "rescoring": rescoring}


def _hypothesis_from_dict(data: Mapping[str, Any]) -> Hypothesis:
    rescoring = Rescoring(**data["rescoring"]) if data.get("rescoring") else None
    return Hypothesis(data["text"], data["score"], ScoreParts(**data["parts"]), rescoring)


def lazy_result(
    text: str, frames: int, read_nbest: Callable[[], Iterable[Hypothesis]], complete: Callable[[], Result]
) -> Result:
    """A result that calls `read_nbest` when its list is first read, and `complete` when any other field is."""
    result = object.__new__(Result)
    vars(result).update(text=text, frames=frames, nbest=_LazyItems(read_nbest), _complete=complete)
    return result


def _completed(result: Result) -> dict[str, Any]:
    """A result's fields by name, with all that a lazy one lacked. Threads that race here get equal values."""
    values = vars(result)
    if complete := values.get("_complete"):
        for name, value in vars(complete()).items():
            values.setdefault(name, value)
        values.pop("_complete", None)
    return values


class _LazyItems:
    """Items that are made when they are read. They pickle as a tuple."""

    def __init__(self, read: Callable[[], Iterable[Any]]) -> None:
        self._read = read

    def __iter__(self) -> Iterator[Any]:
        return iter(self._read())

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (tuple(self),)


class _CompletedOnceRead:
    """A field that a lazy result lacks until it is first read."""

    def __init__(self, name: str, default: Any) -> None:
        self._name = name
        self._default = default

    def __get__(self, result: Result | None, owner: type) -> Any:
        if result is None:
            return self
        return _completed(result).get(self._name, self._default)


class _TupleOnceRead:
    """A field that is given as a lazy iterable, and becomes a tuple when it is first read."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, result: Result | None, owner: type) -> Any:
        if result is None:
            return self
        if self._name not in vars(result):
            _completed(result)
        items = tuple(vars(result)[self._name])
        vars(result)[self._name] = items
        return items

    def __set__(self, result: Result, items: Iterable[Any]) -> None:
        vars(result)[self._name] = items


class _TextOnceRead:
    """The field `written`, which may be given as a `LazyText`."""

    def __get__(self, result: Result | None, owner: type) -> str | None:
        if result is None or _completed(result)["written"] is None:
            return None
        return str(vars(result)["written"])

    def __set__(self, result: Result, text: str | LazyText | None) -> None:
        vars(result)["written"] = text


for _field in fields(Result):
    setattr(Result, _field.name, _CompletedOnceRead(_field.name, _field.default))
Result.written = _TextOnceRead()  # type: ignore[assignment]
Result.nbest = _TupleOnceRead("nbest")  # type: ignore[assignment]
Result.heard = _TupleOnceRead("heard")  # type: ignore[assignment]


@dataclass(frozen=True)
class Partial:
    """The text of an utterance that is still being fed.

    Attributes:
        stable_text: The words that the final text will begin with.
        unstable_text: The completed words after those, which can still change.
        word_in_progress: The likeliest word that begins with `tokens_in_progress`.
        tokens_in_progress: The tokens since the last completed word.
        frames: The number of frames so far.
    """

    stable_text: str = ""
    unstable_text: str = ""
    word_in_progress: str = ""
    tokens_in_progress: tuple[str, ...] = ()
    frames: int = 0

    @property
    def text(self) -> str:
        """All completed words: `stable_text`, and then `unstable_text`."""
        return join_words([self.stable_text, self.unstable_text])

    def to_dict(self) -> dict[str, Any]:
        """Return the fields and `text` as a dictionary, ready for `json.dumps`."""
        return {"text": self.text, **asdict(self), "tokens_in_progress": list(self.tokens_in_progress)}


def ranking(hypotheses: Sequence[Hypothesis]) -> list[int]:
    """Return the hypotheses' indices, best first. Scores that differ only by rounding are ties, and break by text."""
    return ranking_by([entry.score for entry in hypotheses], [entry.text for entry in hypotheses])


def ranking_by(scores: ArrayLike, texts: Sequence[str]) -> list[int]:
    """Return the indices of `scores`, best first, with ties broken by `texts`."""
    keys = np.trunc(np.multiply(scores, -1e9))
    order: list[int] = keys.argsort().tolist()
    ordered = keys.take(order)
    if np.count_nonzero(ordered[1:] == ordered[:-1]):
        order.sort(key=list(zip(keys.tolist(), texts, strict=True)).__getitem__)
    return order
