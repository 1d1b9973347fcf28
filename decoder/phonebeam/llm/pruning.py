"""A list repeats a few doubts in every combination. The LLM weighs each doubt once, and then the likely winners."""

from collections.abc import Callable, Sequence

from phonebeam.core.result import Hypothesis
from phonebeam.text.corrections import differences

_MOST_FIRST = 40  # sentences
_MOST_LATER = 6
_MARGIN = 3.0  # doubts do not quite add up

Edit = tuple[int, int, tuple[str, ...]]  # what a sentence has instead of some words of the first


def rescore_pruned(
    contenders: Sequence[Hypothesis], scored: Callable[[Sequence[int]], dict[int, Hypothesis]]
) -> list[Hypothesis]:
    """`scored` rescores the contenders at some places. Asking it again for one costs nothing."""
    words = contenders[0].text.split()
    doubts = [
        [(first, end, tuple(instead)) for first, end, instead in differences(words, entry.text.split())]
        for entry in contenders
    ]
    chosen, seen = [0], set[Edit]()
    for place, own in enumerate(doubts):
        if not seen.issuperset(own) and len(chosen) < _MOST_FIRST:
            chosen.append(place)
            seen.update(own)
    found = scored(chosen)

    effects: dict[Edit, float] = {}
    for place in chosen[1:]:
        new = [doubt for doubt in doubts[place] if doubt not in effects]
        rest = found[place].parts.llm - found[0].parts.llm - sum(effects.get(doubt, 0.0) for doubt in doubts[place])
        effects |= dict.fromkeys(new, rest / len(new))
    expected = {
        place: contenders[place].score + found[0].parts.llm + sum(effects.get(doubt, 0.0) for doubt in own)
        for place, own in enumerate(doubts)
        if place not in found
    }
    least = max(entry.score for entry in found.values()) - _MARGIN
    hopeful = sorted((place for place in expected if expected[place] > least), key=lambda place: -expected[place])
    return list((scored(chosen + hopeful[:_MOST_LATER]) if hopeful else found).values())
