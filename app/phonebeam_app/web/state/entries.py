"""A decoded sentence as the page keeps it: with what its pictures need, and the visitor's correction."""

import itertools
import secrets
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

from phonebeam import Hotword, Normaliser, Result, Sentence, with_text
from phonebeam.training import Edit, align
from phonebeam_app.web.render.heat_map import Heat

KEPT_HYPOTHESES = 20

# Whatever changes takes the next number, so a page need ask only for what is newer than it has.
next_revision = itertools.count(1).__next__


def new_id() -> str:
    return secrets.token_hex(6)


@dataclass(eq=False)
class Entry:
    """`take` is the recording that it is part of, and `start` the second of that at which its frames begin."""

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
    normaliser: Normaliser = field(default_factory=Normaliser)
    id: str = field(default_factory=new_id)
    created: float = field(default_factory=time.time)
    explain: Callable[[], str] | None = None  # why the reference lost
    _losses: dict[str | None, str] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        self.decoded = replace(self.decoded, nbest=self.decoded.nbest[:KEPT_HYPOTHESES])
        listed = " ".join([self.decoded.text, *(one.text for one in self.decoded.nbest)]).casefold()
        self.hotwords = [text for text in self.hotwords if text.casefold() in listed]
        self.correct(self.correction)

    def correct(self, text: str | None) -> None:
        """None, or the decoder's own sentence, takes a correction back."""
        self.correction = None if text == self.decoded.display else text
        self.result = self.decoded if self.correction is None else with_text(self.decoded, self.correction)
        self.revision = next_revision()

    @property
    def is_corrected(self) -> bool:
        return self.correction is not None

    @property
    def has_confidence(self) -> bool:
        """Words that were saved from the screen in mid-sentence have none, and neither have another decoder's."""
        return bool(self.decoded.nbest) or any(word.confidence for word in self.decoded.words)

    @property
    def end(self) -> float:
        return self.start + self.result.frames * self.frame_seconds

    @property
    def loss(self) -> str:
        """Worked out once for each reference."""
        if self.explain and self.reference not in self._losses:
            self._losses[self.reference] = self.explain()
        return self._losses.get(self.reference, "")

    def sentence(self, delay: float = 0.0) -> Sentence:
        return Sentence.from_result(self.result, self.start + delay, self.frame_seconds)

    def alignment(self, result: Result) -> list[Edit]:
        return align(self.normaliser(self.reference or ""), self.normaliser(result.text))


def favoured(hotwords: Iterable[Hotword]) -> list[str]:
    return [hotword.text for hotword in hotwords if hotword.bonus > 0]


def error_rate(entries: Sequence[Entry]) -> str:
    """The decoder's, over those that have a reference. Any corrections get a figure of their own."""
    scored = [entry for entry in entries if entry.reference is not None and not entry.failure]
    rate = _percent(entry.alignment(entry.decoded) for entry in scored)
    if rate and any(entry.is_corrected for entry in scored):
        return f"{rate} ({_percent(entry.alignment(entry.result) for entry in scored)} as corrected)"
    return rate


def coverage(entries: Sequence[Entry]) -> str:
    """Which of them an error rate leaves out."""
    failed = sum(bool(entry.failure) for entry in entries)
    lacking = sum(entry.reference is None and not entry.failure for entry in entries)
    reasons = [f"{count:,} {what}" for count, what in ((lacking, "without a reference"), (failed, "failed")) if count]
    if not reasons:
        return ""
    return f", on {len(entries) - lacking - failed:,} of {len(entries):,} utterances ({', '.join(reasons)})"


def _percent(alignments: Iterable[list[Edit]]) -> str:
    edits = list(itertools.chain.from_iterable(alignments))
    words = sum(edit.kind != "insert" for edit in edits)
    return f"{sum(edit.kind != 'equal' for edit in edits) / words:.1%}" if words else ""
