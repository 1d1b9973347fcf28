"""What a session needs from a search engine."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from phonebeam.core.result import Partial, ScoreParts
from phonebeam.ctc.engines.aligner import Aligner
from phonebeam.ctc.engines.readout.search_result import SearchResult
from phonebeam.ctc.engines.readout.word_writer import WordWriter
from phonebeam.ctc.inputs.emissions import Emissions
from phonebeam.ctc.model.hotwords import HotwordSet
from phonebeam.ctc.model.model import Model
from phonebeam.decoding.hotwords import Hotword
from phonebeam.options.ctc import Options

NO_SCORE = ScoreParts(0.0, 0.0, 0.0, 0.0, 0.0)


class Vocabulary(NamedTuple):
    """The lexicon with a set of hotwords, ready for one engine. Never changed, so sessions can share it."""

    hotwords: HotwordSet
    writer: WordWriter
    structure: Any  # specific to the engine

    @property
    def active(self) -> Sequence[Hotword]:
        return self.hotwords.hotwords


class Search(Protocol):
    """One utterance."""

    def advance(self, emissions: Emissions) -> None: ...

    def partial(self, frames: int) -> Partial: ...

    def parts_so_far(self, offset: float) -> ScoreParts:
        """The score of the best path, or `NO_SCORE` if the search cannot tell."""

    def finish(self, offset: float) -> SearchResult:
        """End the utterance. `offset` is added to every acoustic score."""

    def abandon(self) -> None:
        """End the utterance with no result."""


class Engine(Protocol):
    """A model and options, prepared for searching. Shared between threads."""

    model: Model
    options: Options
    aligner: Aligner
    notices: tuple[str, ...]
    max_frames: int
    releases_gil: bool

    def __init__(self, model: Model, options: Options) -> None: ...

    def with_options(self, options: Options) -> "Engine": ...

    def warm_up(self, vocabulary: Vocabulary) -> None:
        """Compile or load the code that only a long utterance needs."""

    def check(self, hotwords: HotwordSet) -> None:
        """Raise the HotwordError that `prepare` would, without its work."""

    def prepare(self, hotwords: HotwordSet) -> Vocabulary: ...

    def start(self, vocabulary: Vocabulary, reports_stable: bool, n_best: int | None = None) -> Search:
        """Without `reports_stable`, a word is called stable only once every sentence of the n-best list must have it.

        With `n_best`, the search need list no more sentences than that.
        """
