"""Alternatives to a result's words, and the result once the user has corrected it."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

from phonebeam.core.errors import OptionError
from phonebeam.core.result import Result, Status, Word
from phonebeam.text.display import SentenceStyle

_MAX_ALTERNATIVES = 5
PUNCTUATION = '.,;:?!"()\u201c\u201d\u2026\xbf\xa1'


class Replacement(NamedTuple):
    """What another hypothesis has instead of some of a result's words.

    Attributes:
        first: The index in `result.words` of the first word that is replaced.
        end: The index after the last one.
        text: The words to put there. An empty text deletes them.
    """

    first: int
    end: int
    text: str


def replacements(result: Result) -> list[list[Replacement]]:
    """Return, for each word of `result`, up to five ways in which its n-best list differs there, best first.

    A `Replacement` can span several words, as "icecream" does for "I scream".
    """
    words = [word.text for word in result.words]
    by_word: list[dict[str, Replacement]] = [{} for _ in words]
    for entry in result.nbest:
        for first, end, new_words in differences(words, entry.text.split()):
            for index in range(first, end):
                if end - first == len(new_words):
                    change = Replacement(index, index + 1, new_words[index - first])
                else:
                    change = Replacement(first, end, " ".join(new_words))
                by_word[index].setdefault(change.text, change)
    return [list(changes.values())[:_MAX_ALTERNATIVES] for changes in by_word]


def alternatives(result: Result) -> list[list[str]]:
    """Return, for each word of `result`, up to five texts that its n-best list has there instead, best first.

    An empty text means that a hypothesis has no word there. `replacements` also tells which words each text covers.
    """
    return [[change.text for change in changes] for changes in replacements(result)]


def with_choice(result: Result, place: int) -> Result:
    """Return a copy of `result` in which another hypothesis of its n-best list is the chosen one.

    New words share the frames of those that they replace, and have a confidence of 1.

    Args:
        result: The result to correct.
        place: The hypothesis's index in `result.nbest`.

    Raises:
        OptionError: The list has no such index.
    """
    if not 0 <= place < len(result.nbest):
        raise OptionError(f"There is no sentence {place} among {len(result.nbest)}.")
    chosen = result.nbest[place]
    if chosen.rescoring:
        written = chosen.rescoring.display
    else:
        later_words = [word.strip(PUNCTUATION) for word in result.display.split()[1:]]
        written = SentenceStyle({word.lower(): word for word in later_words}).written(chosen.text)
    return _with_words(result, chosen.text.split(), written)


def with_text(result: Result, text: str) -> Result:
    """Return a copy of `result` that holds a sentence that the user typed.

    Its `display` is `text` as typed, and its `text` and `words` have no punctuation around them. New words share
    the frames of those that they replace, and have a confidence of 1.
    """
    decoded = {word.text.strip(PUNCTUATION).casefold(): word.text for word in result.words}
    listed = (word for entry in reversed(result.nbest) for word in entry.text.split())
    known = {word.casefold(): word for word in listed} | decoded
    bare = [word.strip(PUNCTUATION) or word for word in text.split()]
    return _with_words(result, [known.get(word.casefold(), word) for word in bare], re.sub(r"\s+", " ", text.strip()))


def _with_words(result: Result, texts: list[str], written: str) -> Result:
    words = list(result.words)
    for first, end, new_words in reversed(differences([word.text for word in words], texts)):
        start_frame, end_frame = _frame_span(words, first, end, result.frames)
        edges = np.linspace(start_frame, end_frame, len(new_words) + 1).round().astype(int).tolist()
        words[first:end] = [Word(text, edges[index], edges[index + 1], 1.0) for index, text in enumerate(new_words)]
    text = " ".join(texts)
    status = Status.OK if words else Status.NO_WORDS
    nbest = tuple(sorted(result.nbest, key=lambda entry: entry.text != text))
    return replace(result, text=text, words=tuple(words), nbest=nbest, status=status, written=written)


def _frame_span(words: list[Word], first: int, end: int, frames: int) -> tuple[int, int]:
    """The frames of `words[first:end]`, or for an insertion those of the gap there."""
    if end > first:
        return words[first].start, words[end - 1].end
    before = words[first - 1].end if first else 0
    after = words[end].start if end < len(words) else frames
    return min(before, after), after


def differences(words: list[str], other: list[str]) -> list[tuple[int, int, list[str]]]:
    """Each run of `words` that differs, and what `other` has there."""
    runs = []
    words_end = 0
    other_end = 0
    for block in Levenshtein.editops(words, other).as_matching_blocks():
        if block.a > words_end or block.b > other_end:
            runs.append((words_end, block.a, other[other_end : block.b]))
        words_end = block.a + block.size
        other_end = block.b + block.size
    return runs
