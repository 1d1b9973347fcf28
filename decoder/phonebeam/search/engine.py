"""What a session needs from a search engine."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from phonebeam.hotwords.resolve import HotwordSet
from phonebeam.model import Model
from phonebeam.options import Options
from phonebeam.result import Hypothesis, Partial
from phonebeam.search.confidence import Evidence
from phonebeam.search.emissions import Emissions
from phonebeam.search.spelling import Speller


class Found(NamedTuple):
    """An utterance's sentences, best first."""

    hypotheses: Sequence[Hypothesis]
    words_of: Callable[[int], Sequence[Evidence]]  # by place in `hypotheses`
    notices: tuple[str, ...] = ()


class Vocabulary(NamedTuple):
    """The lexicon with a set of hotwords, ready for one engine. Never changed, so sessions can share it."""

    hotwords: HotwordSet
    speller: Speller
    structure: Any  # the engine's own


class Search(Protocol):
    """One utterance."""

    def advance(self, emissions: Emissions) -> None: ...

    def partial(self, frames: int) -> Partial: ...

    def preview(self, frames: int) -> Sequence[Hypothesis]:
        """The n-best list if the utterance ended now; empty in the middle of a word, or if the engine cannot tell."""

    def finish(self, offset: float) -> Found:
        """End the utterance. `offset` is added to every acoustic score."""


class Engine(Protocol):
    """A model and options, prepared for searching. Shared between threads."""

    model: Model
    options: Options
    notices: tuple[str, ...]
    max_frames: int

    def __init__(self, model: Model, options: Options) -> None: ...

    def with_options(self, options: Options) -> "Engine": ...

    def prepare(self, hotwords: HotwordSet) -> Vocabulary: ...

    def start(self, vocabulary: Vocabulary, promises: bool) -> Search:
        """Without `promises`, a word is called stable only once every sentence of the n-best list must have it."""
