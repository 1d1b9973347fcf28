"""Texts to put in place of one word of a result: found in that word's frames, and ranked in their sentence."""

import logging
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from numbers import Integral
from typing import Self

from phonebeam.core.errors import LogitsError, OptionError
from phonebeam.core.hotword_entry import HotwordEntry
from phonebeam.core.result import Hypothesis, Result
from phonebeam.ctc.scoring.given_sentences import converted_outputs
from phonebeam.ctc.scoring.sentence_reader import ModelOutput
from phonebeam.ctc.scoring.window import ScoredEdit, Window
from phonebeam.decoding.conversation import Conversation
from phonebeam.llm.rescoring import Prompt, Rescorer
from phonebeam.text.corrections import PUNCTUATION

MAX_SUGGESTIONS = 100

_MAX_SPAN = 3  # words
_ALIKE = 2  # spellings of the same sounds that come before all other texts
_RESCORED_ALIKE = 3
_RESCORED = 24
_LLM_WORDS_BEFORE = 40
_LLM_WORDS_AFTER = 3


class Suggestion(str):
    """A text to put in place of `result.words[first:end]`, from `Decoder.suggest`. It is a `str` of words as said.

    Attributes:
        first: The index in `result.words` of the first word that it replaces.
        end: The index after the last one.
    """

    first: int
    end: int

    def __new__(cls, text: str, first: int, end: int) -> Self:
        suggestion = super().__new__(cls, text)
        suggestion.first = first
        suggestion.end = end
        return suggestion

    def __getnewargs__(self) -> tuple[str, int, int]:  # type: ignore[override]
        return str(self), self.first, self.end


def suggest(
    outputs: Sequence[ModelOutput],
    result: Result,
    index: int | slice,
    count: int,
    hotwords: Sequence[HotwordEntry],
    conversation: Conversation,
) -> list[Suggestion]:
    """Up to `count` texts for the words at `index`, best first."""
    span = _checked_span(index, len(result.words))
    if not isinstance(count, Integral) or not 1 <= count <= MAX_SUGGESTIONS:
        raise OptionError(f"count must be a whole number from 1 to {MAX_SUGGESTIONS}, not {count!r}.")
    converted = converted_outputs(outputs, hotwords)
    if not any(result.frames in (item.stream.frames, item.stream.unpadded_frames) for item in converted):
        raise LogitsError(
            f"The result is of {result.frames:,} frames, but these are {converted[0].stream.unpadded_frames:,}. "
            "Give the frames that it was decoded from."
        )
    window = Window(converted, result, span, hotwords)
    ranked = _distinct(window.scored_edits(), span)
    if conversation.rescorer:
        shortlist = _varied(ranked, _RESCORED_ALIKE)[: max(_RESCORED, count)]
        ranked = _rescored(shortlist, window, conversation.rescorer, conversation.prompt())
    edits = [item.edit for item in _varied(ranked, _ALIKE)[:count]]
    # A wrong negation is the costliest mistake, and the search of a sentence never lists its opposite.
    opposite = window.opposite()
    if opposite and opposite not in edits and count > 1:
        edits = [*edits[: count - 1], opposite]
    return [Suggestion(" ".join(edit.words), edit.first, edit.end) for edit in edits]


def _checked_span(index: int | slice, word_count: int) -> range:
    if isinstance(index, Integral) and 0 <= index < word_count:
        return range(index, index + 1)
    if isinstance(index, slice) and isinstance(index.start, Integral) and isinstance(index.stop, Integral):
        span = range(index.start, index.stop)
        if 0 <= span.start <= span.stop <= word_count and len(span) <= _MAX_SPAN and index.step in (None, 1):
            return span
    raise OptionError(
        f"The result has {word_count} words, which count from 0. "
        f"Give the index of one, or a slice with a start and a stop of up to {_MAX_SPAN}, not {index!r:.40}."
    )


def _distinct(ranked: Iterable[ScoredEdit], span: range) -> list[ScoredEdit]:
    """Only the best edit for each text in the span's own position, so that doubts about a neighbour fill no list."""
    best: dict[str, ScoredEdit] = {}
    for item in ranked:
        best.setdefault(" ".join(item.edit.words_in(span)).casefold().strip(PUNCTUATION), item)
    return list(best.values())


def _varied(ranked: Iterable[ScoredEdit], most_alike: int) -> list[ScoredEdit]:
    """With further spellings of the same sounds moved to the end. The lexicon has six for "can"."""
    counts: Counter[Hashable] = Counter()
    kept = []
    moved = []
    for item in ranked:
        counts[item.sounds] += 1
        if counts[item.sounds] <= most_alike:
            kept.append(item)
        else:
            moved.append(item)
    return kept + moved


def _rescored(ranked: Sequence[ScoredEdit], window: Window, rescorer: Rescorer, prompt: Prompt) -> list[ScoredEdit]:
    """In the order that the LLM gives them. It reads only a few words further, since each one costs time."""
    if not ranked:
        return []
    low = max(window.span.start - _LLM_WORDS_BEFORE, 0)
    high = window.span.stop + _LLM_WORDS_AFTER
    by_text: dict[str, ScoredEdit] = {}
    for item in ranked:
        by_text.setdefault(window.text_with(item.edit, low, high), item)
    hypotheses = [Hypothesis(text, item.score, item.parts) for text, item in by_text.items()]
    reranked = rescorer.rank(hypotheses, hypotheses, prompt, is_open=high < len(window.texts))
    if not reranked.hypotheses[0].rescoring:
        logging.getLogger("phonebeam").warning(reranked.notices[0])
    return [by_text[hypothesis.text] for hypothesis in reranked.hypotheses]
