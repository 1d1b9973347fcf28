"""Commas and the ending of a finished sentence, as an LLM would write them."""

import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING

from phonebeam.llm.prefix_tree import PrefixTree
from phonebeam.options.ctc import LlmOptions
from phonebeam.text.display import SentenceStyle
from phonebeam.text.english_words import NEGATIONS
from phonebeam.text.number_runs import NUMBER_WORDS
from phonebeam.text.word_classes import SUBJECTS, word_set

if TYPE_CHECKING:
    from phonebeam.llm.language_model import LanguageModel

# Natural logs. They hold for SmolLM2 and GPT-2 alike.
_MIN_COMMA_SCORE = -5.5
_MIN_GAIN = -0.5
_LOOKAHEAD_WORDS = 2
_BLOCK_WORDS = 60
_CONTEXT_TOKENS = 32
_STARTS_CLAUSE = SUBJECTS | word_set("thank thanks please but not no that there the my let")


class Punctuator:
    """Reads a sentence without its context, which would make an answer look like the question before it."""

    def __init__(self, llm: "LanguageModel", options: LlmOptions, style: SentenceStyle) -> None:
        self._llm = llm
        self._options = options
        self._style = style

    def written(self, text: str, model_form: str | None, ending: str, had_context: bool) -> str:
        """The display text. `ending` is the one that rescoring chose. If the LLM fails, there are no commas."""
        try:
            if ending == "?" and had_context and not self._is_question(text):
                ending = "."
            return self._style.written(
                text, model_form, ending, self._with_commas if self._options.llm_commas else None
            )
        except Exception as error:  # whatever went wrong, the user keeps their sentence
            logging.getLogger("phonebeam").warning("The LLM could not punctuate a sentence: %s", error)
            return self._style.written(text, model_form)

    def _is_question(self, text: str) -> bool:
        if self._style.is_question(text):
            return True
        last_words = " ".join(self._style.cased(text).split()[-_BLOCK_WORDS:])
        prompt, _ = self._llm.prompt("", [], _CONTEXT_TOKENS)
        [alone] = self._llm.judge(prompt, [last_words], self._options.llm_batch_size)
        return alone.ending == "?"

    def _with_commas(self, pieces: Sequence[str], ending: str) -> list[str]:
        written = list(pieces)
        for start in range(0, len(pieces) - 1, _BLOCK_WORDS):
            before = " ".join(written[max(start - _CONTEXT_TOKENS, 0) : start])
            prompt, _ = self._llm.prompt("", [before] if before else [], _CONTEXT_TOKENS)
            block = list(pieces[start : start + _BLOCK_WORDS + _LOOKAHEAD_WORDS])
            for gap in self._comma_gaps(prompt, block, ending):
                written[start + gap - 1] += ","
        return written

    def _comma_gaps(self, prompt: list[int], pieces: list[str], ending: str) -> list[int]:
        """The indices of the pieces that should follow a comma.

        One pass gives the chance of a comma in every gap. A second reads on a little after the few likely ones.
        """
        tree = PrefixTree()

        def prefix(end: int, gap: int | None = None) -> str:
            text = " ".join(piece + "," if index == gap else piece for index, piece in enumerate(pieces[:end], 1))
            return text + ending if end > len(pieces) else text

        def gains(gaps: Sequence[int], lookahead: int) -> list[float]:
            texts = [prefix(gap + lookahead, comma) for gap in gaps for comma in (gap, None)]
            scores = self._llm.judge(prompt, texts, self._options.llm_batch_size, tree, True) if texts else []
            return [comma.score - plain.score for comma, plain in zip(scores[::2], scores[1::2], strict=True)]

        gaps = [gap for gap in range(1, min(len(pieces), _BLOCK_WORDS + 1)) if _is_safe(pieces[gap - 1], pieces[gap])]
        likely = [gap for gap, score in zip(gaps, gains(gaps, 0), strict=True) if score > _MIN_COMMA_SCORE]
        return [gap for gap, gain in zip(likely, gains(likely, _LOOKAHEAD_WORDS), strict=True) if gain > _MIN_GAIN]


def _is_safe(before: str, after: str) -> bool:
    """A comma must not turn "no more water" into "no, more water", or cut a number in two."""
    before = before.lower()
    after = after.lower()
    if before in NEGATIONS:
        return after.split("'")[0] in _STARTS_CLAUSE
    is_cut_number = before in NUMBER_WORDS and after in NUMBER_WORDS
    return not is_cut_number and (before[-1].isalnum() or before[-1] == "%" or before in ("a.m.", "p.m."))
