"""A decoded sentence as the page keeps it: with what its pictures need, and the visitor's correction."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from phonebeam import Hotword, Normaliser, Result, Sentence, with_choice
from phonebeam.training import Edit, align
from phonebeam_app.web.heat_map import Heat

KEPT_HYPOTHESES = 20

_numbers = itertools.count()


@dataclass(eq=False)
class Entry:
    """`start` is the second at which its frames begin."""

    label: str
    decoded: Result
    hotwords: Sequence[Hotword] = ()
    heat: Heat | None = None
    reference: str | None = None
    frame_seconds: float = 0.02
    start: float = 0.0
    normaliser: Normaliser = field(default_factory=Normaliser)
    choice: int = 0
    number: int = field(default_factory=lambda: next(_numbers))

    def __post_init__(self) -> None:
        self.decoded = self.result = replace(self.decoded, nbest=self.decoded.nbest[:KEPT_HYPOTHESES])

    def choose(self, place: int) -> None:
        self.result, self.choice = with_choice(self.decoded, place), place

    @property
    def end(self) -> float:
        return self.start + self.result.frames * self.frame_seconds

    @property
    def sentence(self) -> Sentence:
        return Sentence.from_result(self.result, self.start, self.frame_seconds)

    @property
    def alignment(self) -> list[Edit]:
        return align(self.normaliser(self.reference or ""), self.normaliser(self.result.text))


def error_rate(entries: Sequence[Entry]) -> str:
    """Over those that have a reference."""
    edits = [edit for entry in entries if entry.reference is not None for edit in entry.alignment]
    words = sum(edit.kind != "insert" for edit in edits)
    return f"{sum(edit.kind != 'equal' for edit in edits) / words:.1%}" if words else ""
