"""What lost to the settled words, so that the final list has rivals for every part of a sentence."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from phonebeam.core.result import Hypothesis, ScoreParts, ranking
from phonebeam.llm.rescoring import Rescorer, in_order
from phonebeam.text.corrections import differences

_KEPT = 300


class Rival(NamedTuple):
    """Other words for `replaced`, which begin at word `first` of the sentence, and what they change in its scores."""

    first: int
    replaced: list[str]  # with the word that follows
    instead: list[str]
    parts: ScoreParts
    llm_score: float
    tokens: int


def with_latest(known: Sequence[Rival], ranked: Sequence[Hypothesis], unread: int) -> tuple[Rival, ...]:
    """Add a step's rivals, which replace what was known of them. `unread` words come before its sentences."""
    rivals = {(rival.first, *rival.instead): rival for rival in (*known, *_rivals_in(ranked, unread))}
    return tuple(rivals.values())[-_KEPT:]


def _rivals_in(ranked: Sequence[Hypothesis], unread: int) -> Iterator[Rival]:
    """Those that differ from the best in one place, before its last word."""
    best, words = ranked[0], ranked[0].text.split()
    for entry in ranked[1:]:
        (first, end, instead), *others = differences(words, entry.text.split())
        if end < len(words) and not others:
            parts = ScoreParts(*np.subtract(entry.parts, best.parts).tolist())
            llm_score, tokens = 0.0, 0
            if entry.rescoring and best.rescoring:
                llm_score = entry.rescoring.llm_score - best.rescoring.llm_score
                tokens = entry.rescoring.tokens - best.rescoring.tokens
            yield Rival(
                unread + first, words[first : end + 1], instead + words[end : end + 1], parts, llm_score, tokens
            )


def with_rivals(
    ranked: Sequence[Hypothesis], unread: list[str], rivals: Sequence[Rival], rescorer: Rescorer | None, length: int
) -> list[Hypothesis]:
    """The last step's list as whole sentences, and its best one with each rival that still fits."""
    entries = [entry._replace(text=" ".join([*unread, entry.text])) for entry in ranked]
    best, words = entries[0], entries[0].text.split()
    for rival in sorted(rivals, key=lambda rival: -sum(rival.parts))[:length]:
        end, parts = rival.first + len(rival.replaced), ScoreParts(*np.add(best.parts, rival.parts).tolist())
        if not best.rescoring:
            parts = parts._replace(llm=0.0)
        if words[rival.first : end] == rival.replaced and sum(parts) < best.score:
            details = best.rescoring and best.rescoring._replace(
                search_score=sum(parts) - parts.llm,
                llm_score=best.rescoring.llm_score + rival.llm_score,
                tokens=best.rescoring.tokens + rival.tokens,
            )
            entries.append(
                Hypothesis(" ".join(words[: rival.first] + rival.instead + words[end:]), sum(parts), parts, details)
            )
    entries = list({entry.text: entry for entry in reversed(entries) if entry.text}.values())
    entries = [entries[place] for place in ranking(entries)][:length]
    if not (rescorer and best.rescoring):
        return entries
    searched = sorted(entries, key=lambda entry: entry.parts.llm - entry.score)
    return in_order([_as_shown(entry, rank, rescorer) for rank, entry in enumerate(searched, 1)])


def _as_shown(entry: Hypothesis, rank_before: int, rescorer: Rescorer) -> Hypothesis:
    assert entry.rescoring
    display = rescorer.written(entry.text) + entry.rescoring.display[-1]
    return entry._replace(rescoring=entry.rescoring._replace(display=display, rank_before=rank_before))
