"""A decoded sentence as the page keeps it: with what its pictures need, and the visitor's correction."""

import itertools
import secrets
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from phonebeam import Decoder, Hotword, Normaliser, Result, Sentence, with_text
from phonebeam.drawing import Heat
from phonebeam.training import Edit, align, closest_reading

_MAX_HYPOTHESES = 20

# Whatever changes takes the next number, so a page need ask only for what is newer than it has.
next_revision = itertools.count(1).__next__


def new_id() -> str:
    return secrets.token_hex(6)


@dataclass(eq=False)
class Entry:
    """`take` is the id of the recording that it is part of, and its frames begin `start` seconds into that."""

    label: str
    decoded: Result
    hotwords: Sequence[str] = ()  # those to mark
    picture: Callable[[], Heat | None] | None = None
    reference: str | None = None
    frame_seconds: float = 0.02
    start: float = 0.0
    take: str = field(default_factory=new_id)
    is_from_file: bool = False
    is_cut: bool = False  # the recording broke off before it ended
    typed: str = ""  # what it was made from, on the Fake logits tab
    failure: str = ""  # why it was not decoded
    correction: str | None = None
    edited: float = 0.0  # when it was last corrected or confirmed
    is_confirmed: bool = False  # by "That's right"
    is_other: bool = False  # the other person's turn
    voiced_by: str = ""  # the page that speaks it
    frames: Any = None  # held for a while, to suggest words from
    decoder: Decoder | None = None  # of those frames, if it is not the visitor's usual one
    requests: tuple[str, str] | None = None  # a rig's ids of its first input and its finalize
    training_label: dict[str, Any] | None = None  # made when it is confirmed or corrected, since its frames will go
    normaliser: Normaliser = field(default_factory=Normaliser)
    id: str = field(default_factory=new_id)
    created: float = field(default_factory=time.time)
    explain: Callable[[], str] | None = None  # why the reference lost
    _losses: dict[str | None, str] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        self.decoded = replace(self.decoded, nbest=self.decoded.nbest[:_MAX_HYPOTHESES])
        listed = " ".join([self.decoded.text, *(hypothesis.text for hypothesis in self.decoded.nbest)]).casefold()
        # The distinct words are much quicker to look through, and rule out nearly all of a long list.
        distinct = " ".join(set(listed.split()))
        possible = (text for text in self.hotwords if text.casefold().partition(" ")[0] in distinct)
        self.hotwords = [text for text in possible if text.casefold() in listed]
        self.correct(self.correction)

    def correct(self, text: str | None) -> None:
        """None, or the decoder's own sentence, takes a correction back."""
        if text is None or text == self.decoded.display:
            self.correction = None
            self.result = self.decoded
        else:
            self.correction = text
            self.result = with_text(self.decoded, text)
        self.revision = next_revision()

    @property
    def is_corrected(self) -> bool:
        return self.correction is not None

    @property
    def is_checked(self) -> bool:
        """Whether its speaker has vouched for its text."""
        return (self.is_confirmed or self.is_corrected) and not self.is_other

    @property
    def chance(self) -> float | None:
        """That it is wholly right, if only the decoder says so."""
        if self.is_checked or self.is_other or not self.has_confidence:
            return None
        return self.decoded.confidence

    @property
    def has_confidence(self) -> bool:
        """Words that were saved from the screen in mid-sentence have none, and neither have another decoder's."""
        return bool(self.decoded.nbest) or any(word.confidence for word in self.decoded.words)

    @property
    def end(self) -> float:
        return self.start + self.result.frames * self.frame_seconds

    @property
    def loss(self) -> str:
        """Why the reference lost, worked out once for each reference."""
        if self.explain and self.reference not in self._losses:
            self._losses[self.reference] = self.explain()
        return self._losses.get(self.reference, "")

    def sentence(self, delay: float = 0.0) -> Sentence:
        return Sentence.from_result(self.result, self.start + delay, self.frame_seconds)

    def alignment(self, result: Result) -> list[Edit]:
        decoded = self.normaliser(result.text)
        return align(closest_reading(self.reference or "", decoded, self.normaliser), decoded)


def favoured(hotwords: Iterable[Hotword]) -> list[str]:
    return [hotword.text for hotword in hotwords if hotword.bonus > 0]


def error_rate(entries: Sequence[Entry]) -> str:
    """The decoder's WER over the entries that have a reference, and the WER after any corrections."""
    scored = [entry for entry in entries if entry.reference is not None and not entry.failure]
    rate = _percent(entry.alignment(entry.decoded) for entry in scored)
    if rate and any(entry.is_corrected for entry in scored):
        return f"{rate} ({_percent(entry.alignment(entry.result) for entry in scored)} as corrected)"
    return rate


def coverage(entries: Sequence[Entry]) -> str:
    """A clause that counts the entries which `error_rate` leaves out, and is empty if there are none."""
    failed = sum(bool(entry.failure) for entry in entries)
    lacking = sum(entry.reference is None and not entry.failure for entry in entries)
    reasons = [f"{count:,} {what}" for count, what in ((lacking, "without a reference"), (failed, "failed")) if count]
    if not reasons:
        return ""
    return f", on {len(entries) - lacking - failed:,} of {len(entries):,} utterances ({', '.join(reasons)})"


def _percent(alignments: Iterable[list[Edit]]) -> str:
    edits = list(itertools.chain.from_iterable(alignments))
    words = sum(edit.kind != "insert" for edit in edits)
    errors = sum(edit.kind != "equal" for edit in edits)
    return f"{errors / words:.1%}" if words else ""
