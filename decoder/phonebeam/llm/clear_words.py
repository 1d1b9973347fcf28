"""A context may choose among the readings that the sounds allow, but it may not overrule them."""

from collections.abc import Callable, Mapping, Sequence

from phonebeam.core.result import Hypothesis

_MAX_RIVALS = 3


def with_clear_words_kept(
    entries: Mapping[int, Hypothesis],
    scores_without_context: Callable[[Sequence[int]], Sequence[float]],
    clear_mismatch: float,
) -> dict[int, Hypothesis]:
    """Set back each winner that owes to the context its lead over a sentence which sounds clearly better.

    It then trails that sentence by as much as it would without the context.
    """
    kept = dict(entries)
    while True:
        best = max(kept, key=lambda index: kept[index].score)
        winner = kept[best]
        rivals = [index for index in kept if _was_overruled(kept[index], winner, clear_mismatch)]
        rivals = sorted(rivals, key=lambda index: -_search_score(kept[index]))[:_MAX_RIVALS]
        if not rivals:
            return kept
        own_score, *rival_scores = scores_without_context([best, *rivals])
        rival_score, rival = max(zip(rival_scores, rivals, strict=True))
        score = kept[rival].score - (rival_score - own_score)
        if score >= kept[rival].score:
            return kept
        parts = winner.parts._replace(llm=winner.parts.llm + score - winner.score)
        kept[best] = winner._replace(score=score, parts=parts)


def _was_overruled(rival: Hypothesis, winner: Hypothesis, clear_mismatch: float) -> bool:
    sounds_better = rival.parts.acoustic > winner.parts.acoustic + clear_mismatch
    return sounds_better and _search_score(rival) > _search_score(winner)


def _search_score(hypothesis: Hypothesis) -> float:
    return hypothesis.score - hypothesis.parts.llm
