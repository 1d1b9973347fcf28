"""What a session needs from a search engine."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from phonebeam.core.errors import LogitsError
from phonebeam.core.frames import Frames, as_array, checked_frames
from phonebeam.core.result import Hypothesis, Partial
from phonebeam.ctc.engines.readout.search_result import SearchResult
from phonebeam.ctc.engines.readout.word_writer import WordWriter
from phonebeam.ctc.inputs.emissions import Emissions
from phonebeam.ctc.model.hotwords import HotwordSet
from phonebeam.ctc.model.model import Model
from phonebeam.decoding.hotwords import Hotword
from phonebeam.options.ctc import Options


class Vocabulary(NamedTuple):
    """The lexicon with a set of hotwords, ready for one engine. Never changed, so sessions can share it."""

    hotwords: HotwordSet
    writer: WordWriter
    structure: Any  # the engine's own

    @property
    def active(self) -> Sequence[Hotword]:
        return self.hotwords.hotwords


class Search(Protocol):
    """One utterance."""

    def advance(self, emissions: Emissions) -> None: ...

    def partial(self, frames: int) -> Partial: ...

    def preview(self, frames: int) -> Sequence[Hypothesis]:
        """The n-best list if the utterance ended now; empty in the middle of a word, or if the engine cannot tell."""

    def finish(self, offset: float) -> SearchResult:
        """End the utterance. `offset` is added to every acoustic score."""


class Engine(Protocol):
    """A model and options, prepared for searching. Shared between threads."""

    model: Model
    options: Options
    notices: tuple[str, ...]
    max_frames: int
    releases_gil: bool

    def __init__(self, model: Model, options: Options) -> None: ...

    def with_options(self, options: Options) -> "Engine": ...

    def warm_up(self, vocabulary: Vocabulary) -> None:
        """Compile or load the code that only a long utterance needs."""

    def prepare(self, hotwords: HotwordSet) -> Vocabulary: ...

    def start(self, vocabulary: Vocabulary, promises: bool) -> Search:
        """Without `promises`, a word is called stable only once every sentence of the n-best list must have it."""


def checked_for(engine: Engine, logits: Any, frames_so_far: int = 0) -> Frames:
    """Logits as frames that this engine can add to an utterance."""
    tokens = engine.model.tokens
    if tokens.wider_forms:
        logits = as_array(logits)
        if logits.ndim and (own := dict(tokens.wider_forms).get(logits.shape[-1])):
            logits = logits.take(own, axis=-1)
    frames = checked_frames(logits, len(tokens), frames_so_far)
    if frames_so_far + len(frames) > engine.max_frames:
        raise LogitsError(
            f"This engine takes at most {engine.max_frames:,} frames in one utterance. "
            "Call finish at a pause, or split the input."
        )
    return frames
