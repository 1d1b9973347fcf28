"""Pieces of written text that know their spoken words."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple


class Piece(NamedTuple):
    """What is written, without a space, for the words from `first` up to `end`."""

    first: int
    end: int
    text: str


def covering(words: Sequence[str], pieces: Iterable[Piece]) -> list[Piece]:
    """The pieces in order, with one more for each word that none of them stands for."""
    by_first = {piece.first: piece for piece in pieces}
    covered: list[Piece] = []
    index = 0
    while index < len(words):
        covered.append(by_first.get(index) or Piece(index, index + 1, words[index]))
        index = covered[-1].end
    return covered


def overlap(one: Piece, other: Piece) -> bool:
    return one.first < other.end and other.first < one.end


def has_digits(text: str) -> bool:
    return any(map(str.isdigit, text))
