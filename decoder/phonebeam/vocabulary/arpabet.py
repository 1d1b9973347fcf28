"""The names of English sounds."""

from collections.abc import Iterable

VOWELS = frozenset({"AA", "AE", "AH", "AO", "AW", "AY", "EH", "ER", "EY", "IH", "IY", "OW", "OY", "UH", "UW"})
SOUNDS = VOWELS | {*"BDFGKLMNPRSTVWYZ", "CH", "DH", "HH", "JH", "NG", "SH", "TH", "ZH"}

_KNOWN = SOUNDS | {"SIL", "|", "BLANK"}
_MIN_KNOWN_SHARE = 0.9


def unstressed(name: str) -> str:
    return name.upper().rstrip("012")


def is_arpabet(names: Iterable[str]) -> bool:
    """Whether nearly all of these are its sounds, a vowel among them. Single letters alone may well be letters."""
    plain = list(map(unstressed, names))
    return not VOWELS.isdisjoint(plain) and sum(name in _KNOWN for name in plain) >= _MIN_KNOWN_SHARE * len(plain)
