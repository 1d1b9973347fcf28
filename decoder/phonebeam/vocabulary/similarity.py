"""How alike two ARPAbet sounds are, and two runs of them."""

from collections.abc import Iterable, Sequence
from functools import cache

from phonebeam.vocabulary.arpabet import unstressed

Sounds = Sequence[str]

# Place of articulation from the lips back, manner from closed to open, and voicing.
_CONSONANTS = {
    **{"P": (0, 0, 0), "B": (0, 0, 1), "M": (0, 3, 1), "W": (0, 4, 1), "F": (1, 2, 0), "V": (1, 2, 1)},
    **{"TH": (2, 2, 0), "DH": (2, 2, 1), "T": (3, 0, 0), "D": (3, 0, 1), "S": (3, 2, 0), "Z": (3, 2, 1)},
    **{"N": (3, 3, 1), "L": (3, 4, 1), "R": (4, 4, 1), "CH": (4, 1, 0), "JH": (4, 1, 1), "SH": (4, 2, 0)},
    **{"ZH": (4, 2, 1), "Y": (5, 4, 1), "K": (6, 0, 0), "G": (6, 0, 1), "NG": (6, 3, 1), "HH": (7, 2, 0)},
}
# Height, backness, and whether the vowel glides.
_VOWELS = {
    **{"IY": (3, 0, 0), "IH": (2.5, 0.5, 0), "EY": (2, 0, 1), "EH": (1.3, 0.3, 0), "AE": (0.3, 0.3, 0)},
    **{"AH": (1.5, 1, 0), "ER": (1.8, 1, 0.5), "AA": (0, 1.7, 0), "AO": (0.8, 2, 0), "OW": (1.8, 2, 1)},
    **{"UH": (2.4, 1.6, 0), "UW": (3, 2, 0), "AY": (0.5, 0.7, 1), "AW": (0.5, 1.5, 1), "OY": (1.2, 1.7, 1)},
}
_GLIDES = ({"ER", "R"}, {"IY", "Y"}, {"UW", "W"}, {"OW", "L"})

UNRELATED = 4.0

# What an edit costs. Speakers, models and spelling vary most in the vowels.
_VOWEL_EDIT = 0.5
_SLIGHT_EDIT = 0.7
_PLAIN_EDIT = 1.5
_NEAREST_CONSONANTS = 0.8


def distance(first: str, second: str) -> float:
    """About 1 for the nearest sounds. Any token that is not ARPAbet is `UNRELATED` to all."""
    first = unstressed(first)
    second = unstressed(second)
    if first in _VOWELS and second in _VOWELS:
        return 0.3 + 0.6 * sum(abs(a - b) for a, b in zip(_VOWELS[first], _VOWELS[second], strict=True))
    if first in _CONSONANTS and second in _CONSONANTS:
        place, manner, voicing = (abs(a - b) for a, b in zip(_CONSONANTS[first], _CONSONANTS[second], strict=True))
        return 0.3 + 0.5 * min(place, 3) + 0.5 * min(manner, 2) + 0.5 * voicing
    return 1.5 if {first, second} in _GLIDES else UNRELATED


def edit_cost(heard: Sounds, words: Iterable[Iterable[Sounds]]) -> float:
    """The cost of the edits that turn these words, each in whichever of its pronunciations is nearest, into `heard`."""
    costs = [0.0]
    for sound in heard:
        costs.append(costs[-1] + _gap_cost(sound))
    for pronunciations in words:
        by_pronunciation = [_costs_after(costs, sounds, heard) for sounds in pronunciations]
        costs = list(map(min, zip(*by_pronunciation, strict=True)))
    return costs[-1]


def are_alike(first: str, second: str) -> bool:
    """Whether one sound is easily taken for the other."""
    return _substitution_cost(first, second) < _PLAIN_EDIT


def _costs_after(costs: list[float], sounds: Sounds, heard: Sounds) -> list[float]:
    """`costs` has an item for each prefix of `heard`."""
    for sound in sounds:
        following = [costs[0] + _gap_cost(sound)]
        for index, other in enumerate(heard):
            substituted = costs[index] + _substitution_cost(sound, other)
            following.append(min(substituted, costs[index + 1] + _gap_cost(sound), following[-1] + _gap_cost(other)))
        costs = following
    return costs


@cache
def _gap_cost(sound: str) -> float:
    if unstressed(sound) in (*_VOWELS, "W", "Y"):
        return _VOWEL_EDIT
    if unstressed(sound) in ("HH", "R"):
        return _SLIGHT_EDIT
    return _PLAIN_EDIT


@cache
def _substitution_cost(first: str, second: str) -> float:
    pair = {unstressed(first), unstressed(second)}
    if len(pair) == 1:
        return 0.0
    if pair <= _VOWELS.keys():
        return _VOWEL_EDIT
    if pair in _GLIDES or distance(first, second) <= _NEAREST_CONSONANTS:
        return _SLIGHT_EDIT
    return _PLAIN_EDIT
