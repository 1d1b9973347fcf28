"""Alternatives to the settled words, so that the final list offers choices for every part of a sentence."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from phonebeam.core.result import Hypothesis, ScoreParts, ranking
from phonebeam.llm.rescoring import Rescorer, in_order
from phonebeam.text.corrections import differences

_MAX_ALTERNATIVES = 300


class Alternative(NamedTuple):
    """A replacement for some words of the sentence, and the differences that it makes to the sentence's scores."""

    start: int  # the index of the first replaced word
    replaced: list[str]  # this and `replacement` end with the word that follows
    replacement: list[str]
    parts: ScoreParts
    llm_score: float
    tokens: int


def add_alternatives(
    known: Sequence[Alternative], ranked: Sequence[Hypothesis], offset: int
) -> tuple[Alternative, ...]:
    """Add those of a step's list, which replace older copies. `offset` words come before the list's sentences."""
    latest = {}
    for alternative in (*known, *_alternatives_in(ranked, offset)):
        latest[alternative.start, *alternative.replacement] = alternative
    return tuple(latest.values())[-_MAX_ALTERNATIVES:]


def _alternatives_in(ranked: Sequence[Hypothesis], offset: int) -> Iterator[Alternative]:
    """One for each hypothesis that differs from the best by a single edit, before its last word."""
    best = ranked[0]
    words = best.text.split()
    for hypothesis in ranked[1:]:
        (start, end, new), *other_edits = differences(words, hypothesis.text.split())
        if other_edits or end >= len(words):
            continue
        parts = ScoreParts(*np.subtract(hypothesis.parts, best.parts).tolist())
        llm_score = 0.0
        tokens = 0
        if hypothesis.rescoring and best.rescoring:
            llm_score = hypothesis.rescoring.llm_score - best.rescoring.llm_score
            tokens = hypothesis.rescoring.tokens - best.rescoring.tokens
        yield Alternative(offset + start, words[start : end + 1], [*new, words[end]], parts, llm_score, tokens)


def final_list(
    ranked: Sequence[Hypothesis],
    prefix: list[str],
    alternatives: Sequence[Alternative],
    rescorer: Rescorer | None,
    n_best: int,
) -> list[Hypothesis]:
    """The last step's hypotheses after `prefix`, and the best one with each alternative that still applies."""
    hypotheses = [hypothesis._replace(text=" ".join([*prefix, hypothesis.text])) for hypothesis in ranked]
    best = hypotheses[0]
    for alternative in sorted(alternatives, key=lambda alternative: -sum(alternative.parts))[:n_best]:
        variant = _applied(alternative, best)
        if variant and variant.score < best.score:
            hypotheses.append(variant)
    distinct = list({hypothesis.text: hypothesis for hypothesis in reversed(hypotheses) if hypothesis.text}.values())
    hypotheses = [distinct[index] for index in ranking(distinct)][:n_best]
    if not (rescorer and best.rescoring):
        return hypotheses
    by_search_score = sorted(hypotheses, key=lambda hypothesis: hypothesis.parts.llm - hypothesis.score)
    return in_order([_with_display(hypothesis, rank, rescorer) for rank, hypothesis in enumerate(by_search_score, 1)])


def _applied(alternative: Alternative, best: Hypothesis) -> Hypothesis | None:
    """`best` with the alternative, or None if it no longer has the words that the alternative replaces."""
    words = best.text.split()
    span = slice(alternative.start, alternative.start + len(alternative.replaced))
    if words[span] != alternative.replaced:
        return None
    words[span] = alternative.replacement
    parts = ScoreParts(*np.add(best.parts, alternative.parts).tolist())
    if not best.rescoring:
        parts = parts._replace(llm=0.0)
    rescoring = best.rescoring and best.rescoring._replace(
        search_score=sum(parts) - parts.llm,
        llm_score=best.rescoring.llm_score + alternative.llm_score,
        tokens=best.rescoring.tokens + alternative.tokens,
    )
    return Hypothesis(" ".join(words), sum(parts), parts, rescoring)


def _with_display(hypothesis: Hypothesis, rank_before: int, rescorer: Rescorer) -> Hypothesis:
    assert hypothesis.rescoring
    display = rescorer.written(hypothesis.text) + hypothesis.rescoring.display[-1]
    return hypothesis._replace(rescoring=hypothesis.rescoring._replace(display=display, rank_before=rank_before))
