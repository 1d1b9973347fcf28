"""Digits and abbreviations can be read aloud in several ways, and against a written reference none is an error.

What a reference spells out in words has one reading, so "a hundred" still differs from "one hundred".
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from phonebeam.text.alignment import word_spans
from phonebeam.text.normalising import ENGLISH, Normaliser, without_markup
from phonebeam.text.number_names import ORDINALS
from phonebeam.text.pieces import has_digits
from phonebeam.text.reading_back import read_alike

Words = tuple[str, ...]

_CONSONANT = "[b-df-hj-np-tv-xz]"
# Letters such as "p m" are one piece, and a number and its unit are two.
_PIECE = re.compile(rf"\b(?:a m|{_CONSONANT}(?: {_CONSONANT})+)(?![\w'])|\S*\d(?!st|nd|rd|th)(?=[a-z]{{2}})|\S+", re.I)
_LETTERS = re.compile(rf"{_CONSONANT}{{2,}}|([a-z][. ])+[a-z]", re.I)
_HALF_DAY = re.compile("^([ap])m$", re.I)
_DAY_OR_HOUR = re.compile(r"\d\d?(:00)?")
_SHORT_NUMBER = re.compile(r"\D*\d\d?\D*")
_MARKS = ".,;:?!\"'()\u201c\u201d"
_ORDINALS = frozenset(ORDINALS.values())
_COINS = frozenset(("cent", "cents", "penny", "pence"))
_SLACK = 3  # words, by which a reading may lie further off or be longer


class _OpenPiece(NamedTuple):
    """A piece that has several readings. The usual one begins at word `first` of the reference."""

    text: str
    first: int
    usual: Words


def closest_reading(reference: str, decoded: Sequence[str], normaliser: Normaliser = ENGLISH) -> list[str]:
    """Return the normalised words of `reference`, with its numbers and abbreviations read as `decoded` reads them.

    Args:
        reference: The right text, as it is written: "at 4:05 pm".
        decoded: Normalised words: ["at", "four", "o", "five", "pm"]. Where they are no reading of the reference, it
            keeps the normaliser's.
        normaliser: The decoder's normaliser.
    """
    words, pieces = _parsed(reference, normaliser)
    decoded = tuple(decoded)
    for piece in reversed(pieces):
        before = words[: piece.first]
        after = words[piece.first + len(piece.usual) :]
        heard = [said for said in _words_near(piece, words, decoded) if _is_reading(piece, said)]
        # Letters that are written apart must not be joined only so that fewer words are wrong.
        heard += [said for said in _as_letters(piece) if " " not in piece.text or set(said).issubset(decoded)]
        readings = [before + said + after for said in heard]
        words = min([words, *readings], key=lambda reading: Levenshtein.distance(reading, decoded))
    return list(words)


@lru_cache(maxsize=256)  # each hypothesis of a list asks again
def _parsed(reference: str, normaliser: Normaliser) -> tuple[Words, list[_OpenPiece]]:
    words = tuple(normaliser(reference))
    if not normaliser.is_english:
        return words, []
    written = without_markup(reference)
    texts = [text.strip(_MARKS) for text in _PIECE.findall(written) if any(map(str.isalnum, text)) or text in "%&+"]
    has_capitals = not written.isupper() or len(texts) == 1  # otherwise they mark no acronym
    is_open = [
        has_digits(text)
        or _LETTERS.fullmatch(text)
        or (has_capitals and text.isupper() and text.isalpha() and len(text) > 1)
        or (has_digits(previous) and (text.lower() == "am" or normaliser(f"2 {text}")[1:] != normaliser(text)))
        for previous, text in pairwise(["", *texts])
    ]
    if not any(is_open):
        return words, []
    as_read = [_HALF_DAY.sub(r"\1 m", text) for text in texts]
    spans = zip(texts, word_spans(as_read, words, normaliser), is_open, strict=True)
    return words, [_OpenPiece(text, first, words[first:end]) for text, (first, end), opens in spans if opens]


def _words_near(piece: _OpenPiece, words: Words, decoded: Words) -> Iterator[Words]:
    """Each stretch of the decoded words that may stand for the piece, unless all words around it are right."""
    reach = len(piece.usual) + _SLACK
    edits = Levenshtein.editops(words, decoded)
    if all(abs(edit.src_pos - piece.first) > reach for edit in edits):
        return
    shifts = {"insert": 1, "delete": -1, "replace": 0}
    centre = piece.first + sum(shifts[edit.tag] for edit in edits if edit.src_pos < piece.first)
    for start in range(max(centre - reach, 0), centre + reach):
        for end in range(start + 1, min(start + 2 * reach, len(decoded)) + 1):
            yield decoded[start:end]


@lru_cache(maxsize=4096)
def _is_reading(piece: _OpenPiece, said: Words) -> bool:
    if not has_digits(piece.text):
        # "ml" leaves open whether "milliliters" or "millilitre" is said.
        return piece.usual not in _as_letters(piece) and read_alike(piece.usual, said, "")
    if _DAY_OR_HOUR.fullmatch(piece.text) and list(said) == ENGLISH(piece.text):  # "March 3" as "march three"
        return True
    if _ORDINALS.intersection(said) != _ORDINALS.intersection(piece.usual):
        return False
    if _COINS.intersection(said).difference(piece.usual):
        return False
    if _SHORT_NUMBER.fullmatch(piece.text):  # "one two" is not 12
        return read_alike(piece.usual, said, "")
    return read_alike(piece.usual, said, piece.text)


def _as_letters(piece: _OpenPiece) -> list[Words]:
    """An abbreviation's letters, as one word and as several."""
    if has_digits(piece.text):
        return []
    letters = tuple(filter(str.isalpha, piece.text.lower()))
    return [("".join(letters),), letters]
