"""Rescoring only the hypotheses that could win.

An n-best list repeats a few edits in every combination. A first round scores enough hypotheses to measure each edit's
effect on the LLM's score. A second round scores those that the effects predict to be near the best.
"""

from collections.abc import Callable, Sequence

from phonebeam.core.result import Hypothesis
from phonebeam.text.corrections import differences

_MAX_FIRST_ROUND = 40  # sentences
_MAX_SECOND_ROUND = 6
_MARGIN = 3.0  # the edits' effects do not quite add up

Edit = tuple[int, int, tuple[str, ...]]  # a span of the first candidate's words, and their replacement


def rescore_pruned(
    candidates: Sequence[Hypothesis], rescore: Callable[[Sequence[int]], dict[int, Hypothesis]]
) -> list[Hypothesis]:
    """`rescore` rescores the candidates at some indices. It caches, so asking for one again costs nothing."""
    words = candidates[0].text.split()
    edits_of = [_edits(words, candidate) for candidate in candidates]
    first_round = [0]
    covered: set[Edit] = set()
    for index, edits in enumerate(edits_of):
        if not covered.issuperset(edits) and len(first_round) < _MAX_FIRST_ROUND:
            first_round.append(index)
            covered.update(edits)
    rescored = rescore(first_round)

    baseline = rescored[0].parts.llm
    effects: dict[Edit, float] = {}
    for index in first_round[1:]:
        new_edits = [edit for edit in edits_of[index] if edit not in effects]
        unexplained = rescored[index].parts.llm - baseline - sum(effects.get(edit, 0.0) for edit in edits_of[index])
        effects |= dict.fromkeys(new_edits, unexplained / len(new_edits))

    threshold = max(hypothesis.score for hypothesis in rescored.values()) - _MARGIN
    predicted = {}
    for index, edits in enumerate(edits_of):
        score = candidates[index].score + baseline + sum(effects.get(edit, 0.0) for edit in edits)
        if index not in rescored and score > threshold:
            predicted[index] = score
    second_round = sorted(predicted, key=lambda index: -predicted[index])[:_MAX_SECOND_ROUND]
    if second_round:
        rescored = rescore(first_round + second_round)
    return list(rescored.values())


def _edits(words: list[str], candidate: Hypothesis) -> list[Edit]:
    return [(start, end, tuple(new)) for start, end, new in differences(words, candidate.text.split())]
