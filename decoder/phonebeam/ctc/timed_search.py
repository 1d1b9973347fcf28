"""One utterance's search for the drop-ins, which give times with every hypothesis and not only with the best."""

import logging
from collections.abc import Sequence
from typing import Any

from phonebeam.ctc.engines.numba_engine import NumbaEngine
from phonebeam.ctc.engines.protocols import Vocabulary
from phonebeam.ctc.engines.readout.search_result import SearchResult
from phonebeam.ctc.inputs.emissions import Emissions, EmissionStream
from phonebeam.ctc.inputs.inputs import checked_logits


class TimedSearch:
    """`history` has the n-gram's ids of the words before the utterance. With one, no word leaves the lattice."""

    def __init__(self, engine: NumbaEngine, vocabulary: Vocabulary, history: Sequence[int] | None = None) -> None:
        self.stream = EmissionStream(engine.model.tokens, engine.options)
        self._engine = engine
        self._search = engine.start(vocabulary, reports_stable=False)
        if history is not None:
            self._search.start_after(history)

    def advance(self, logits: Any) -> Emissions:
        engine = self._engine
        frames = checked_logits(logits, engine.model.tokens, engine.max_frames, self.stream.frames)
        emissions = self.stream.convert(frames)
        self._search.advance(emissions)
        return emissions

    def finish(self, offset: float = 0.0) -> SearchResult:
        """`offset` is added to every acoustic score."""
        searched = self._search.finish(self.stream.offset + offset)
        log_notices(searched.notices)
        return searched


def log_notices(notices: Sequence[str]) -> None:
    """The other tools' results have no place for them."""
    for notice in notices:
        logging.getLogger("phonebeam").warning(notice)
