"""What a search returns."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from phonebeam.core.result import Hypothesis, ScoreParts
from phonebeam.ctc.engines.readout.confidence import WordEvidence
from phonebeam.decoding.conversation import Decision
from phonebeam.vocabulary.lexicon import Pronunciations


class Prefix(NamedTuple):
    """The first words of a sentence, with what a search needs to go on after them."""

    words: int  # as they are displayed
    end: int  # frame
    next_start: int | None  # of the word after them
    pronunciations: list[Pronunciations]
    lm_words: list[int]
    parts: ScoreParts  # without the acoustic one


class SearchResult(NamedTuple):
    """An utterance's sentences, best first."""

    hypotheses: Sequence[Hypothesis]
    words_of: Callable[[int], Sequence[WordEvidence]]  # by index in `hypotheses`
    notices: tuple[str, ...] = ()
    pronunciations_of: Callable[[int], list[Pronunciations]] | None = None  # by index too, if the engine can tell
    prefix_of: Callable[[int, int], Prefix] | None = None  # by index, and the frame by which it must end
    decision: Decision | None = None  # if the search has had the LLM rank its list
