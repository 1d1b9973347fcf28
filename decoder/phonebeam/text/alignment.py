"""Which spoken words each piece of a written text stands for."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from rapidfuzz.distance import Indel

from phonebeam.core.result import Result
from phonebeam.text.abbreviations import with_saints
from phonebeam.text.normalising import ENGLISH, Normaliser


class DisplayWord(NamedTuple):
    """A piece of a result's `display` between spaces, such as "$3.50", with the spoken words that it stands for.

    Attributes:
        text: The piece, with its punctuation.
        first: The index in `result.words` of its first spoken word.
        end: The index after its last one.
        start_frame: Its first frame.
        end_frame: The frame after its last one.
        confidence: The lowest confidence of its words.
        guessed: Whether any of them was spelled from its sounds.
    """

    text: str
    first: int
    end: int
    start_frame: int
    end_frame: int
    confidence: float
    guessed: bool


def display_words(result: Result) -> list[DisplayWord]:
    """Return a `DisplayWord` for each piece of `result.display.split()`, or none if the result has no `words`."""
    pieces = result.display.split()
    if not pieces or not result.words:
        return []
    shown = []
    for piece, (first, end) in zip(pieces, word_spans(pieces, [word.text for word in result.words]), strict=True):
        words = result.words[first:end] or [result.words[max(first - 1, 0)]]
        confidence = min(word.confidence for word in words)
        guessed = any(word.guessed for word in words)
        shown.append(DisplayWord(piece, first, end, words[0].start, words[-1].end, confidence, guessed))
    return shown


def word_spans(pieces: Sequence[str], words: Sequence[str], normaliser: Normaliser = ENGLISH) -> list[tuple[int, int]]:
    """For each written piece, the start and the end of its spoken words. Each word belongs to exactly one piece.

    Unless there are more pieces than words, each piece has a word.
    """
    if len(pieces) == len(words):
        return list(pairwise(range(len(words) + 1)))
    starts = first_words(pieces, words, normaliser)
    if len(pieces) < len(words):
        end = len(words)
        for index in reversed(range(1, len(pieces))):  # a piece without a word takes one from the piece before
            end = max(min(starts[index], end - 1), index)
            starts[index] = end
    return list(pairwise([*starts, len(words)]))


def read_in_context(text: str, normaliser: Normaliser) -> list[str]:
    """Each piece of a text between spaces: as it is, or as it is said if its neighbours change that, as in "5 ml"."""
    if not normaliser.is_english:
        return text.split()
    pieces = with_saints(text).split()
    if len(pieces) == 1 or not re.search(r"\d|[\xbc-\xbe]", text):
        return pieces
    words = normaliser(text)
    said = [index for index, piece in enumerate(pieces) if normaliser(piece)]
    spans = word_spans([pieces[index] for index in said], words, normaliser)
    for index, (start, end) in zip(said, spans, strict=True):
        if words[start:end] != normaliser(pieces[index]):
            pieces[index] = " ".join(words[start:end])
    return pieces


def first_words(pieces: Sequence[str], words: Sequence[str], normaliser: Normaliser = ENGLISH) -> list[int]:
    """The index of each piece's first word. Both sides are spelled out, since a hotword can be "1984" too."""
    expected: list[str] = []
    offsets = []
    for piece in pieces:
        offsets.append(len(expected))
        expected += normaliser(piece)
    said: list[str] = []
    owners = []
    for index, word in enumerate(words):
        parts = normaliser(word) or [word]
        said += parts
        owners += [index] * len(parts)
    owners.append(len(words))

    # A word without a match takes the next of the other side's that have none.
    counterparts: list[int] = []
    said_end = 0
    for block in Indel.editops(expected, said).as_matching_blocks():
        unmatched = block.a - len(counterparts)
        counterparts += (min(said_end + step, block.b) for step in range(unmatched))
        counterparts += range(block.b, block.b + block.size)
        said_end = block.b + block.size
    counterparts.append(len(said))
    return [owners[counterparts[offset]] if index else 0 for index, offset in enumerate(offsets)]
