"""Scoring in full only the sentences that could win.

An n-best list repeats a few edits in every combination, and most of an edit's effect on the LLM's score shows by the
next word. A first round scores the first sentence, and each edit of it up to that word. A second round scores the
sentences that those effects predict to be near the best.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain

from phonebeam.core.result import Hypothesis
from phonebeam.llm.sentence_score import Query, SentenceScore
from phonebeam.text.edits import Edit, edits_towards

_MAX_EDITS = 60
_MAX_SECOND_ROUND = 12  # sentences
_MARGIN = 7.0  # an edit also changes the scores of later words

Scores = Mapping[Query, SentenceScore]


def rescore_pruned(
    sentences: Sequence[Query],
    judge: Callable[[Iterable[Query]], Scores],
    rescored: Callable[[int, SentenceScore], Hypothesis],
) -> dict[int, Hypothesis]:
    """By index, the sentences that came near the best, and with an estimated score, the first to have each edit.

    `judge` caches, so asking it again costs nothing. `rescored` makes the hypothesis for an index and its score.
    """
    first = sentences[0]
    edits_of = [edits_towards(first.text.split(), sentence.text.split()) for sentence in sentences]
    first_with: dict[Edit, int] = {}
    for index, edits in enumerate(edits_of):
        if len(first_with) < _MAX_EDITS:
            first_with = dict.fromkeys(edits, index) | first_with
    comparisons = {edit: _comparison(first, edit) for edit in first_with}
    scores = judge([first, *chain.from_iterable(comparisons.values())])

    estimates = {}
    for index, edits in enumerate(edits_of):
        if all(edit in comparisons for edit in edits):
            estimates[index] = rescored(index, _estimate(first, [comparisons[edit] for edit in edits], scores))
    threshold = max(estimate.score for estimate in estimates.values()) - _MARGIN
    close = [index for index in estimates if estimates[index].score > threshold and sentences[index] not in scores]
    close.sort(key=lambda index: -estimates[index].score)
    if close:
        scores = judge([*scores, *(sentences[index] for index in close[:_MAX_SECOND_ROUND])])

    exact = {index: rescored(index, scores[query]) for index, query in enumerate(sentences) if query in scores}
    best = max(hypothesis.score for hypothesis in exact.values())
    return {index: estimates[index] for index in first_with.values() if estimates[index].score < best} | exact


def _comparison(sentence: Query, edit: Edit) -> tuple[Query, Query]:
    """The sentence without the edit and with it, up to the next word or else to its ending."""
    start, end, new = edit
    words = sentence.text.split()
    is_open = sentence.is_open or end < len(words)
    edited = [*words[:start], *new, *words[end : end + 1]]
    return Query(" ".join(words[: end + 1]), is_open), Query(" ".join(edited), is_open)


def _estimate(first: Query, comparisons: Iterable[tuple[Query, Query]], scores: Scores) -> SentenceScore:
    ending, score, tokens = scores[first]
    for original, edited in comparisons:
        ending = scores[edited].ending or ending
        score += scores[edited].score - scores[original].score
        tokens += scores[edited].tokens - scores[original].tokens
    return SentenceScore(ending, score, tokens)
