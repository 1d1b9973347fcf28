"""Alternatives to a result's words, and the result once the user has corrected it."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

from phonebeam.core.errors import OptionError
from phonebeam.core.result import Hypothesis, Result, Status, Word
from phonebeam.core.scripts import join_words, split_words
from phonebeam.text.alignment import display_words, read_in_context
from phonebeam.text.display import SentenceStyle
from phonebeam.text.normalising import ENGLISH
from phonebeam.text.pieces import has_digits

Writer = Callable[[str, str], str]

_MAX_ALTERNATIVES = 5
_FINAL_MARKS = re.compile(r"(?<![ap]\.m)[.?!]+\Z")
_NUMBER = re.compile(r"[$£€]?[\d.,:-]*\d(%|st|nd|rd|th|s|°[CF])?")
PUNCTUATION = '.,;:?!"()\u201c\u201d\u2026\xbf\xa1\u3001\u3002\uff01\uff0c\uff1f'


class Replacement(NamedTuple):
    """What another hypothesis has instead of some of a result's words.

    Attributes:
        first: The index of the first word that is replaced: in `result.words`, or in `result.display.split()` for
            `display_replacements`.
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
    others = (words_like(result, entry.text) for entry in result.nbest)
    return _by_word([word.text for word in result.words], others, str)


def words_like(result: Result, text: str) -> list[str]:
    """A text's words, split as the result's are: at spaces, or in a script without them into characters."""
    if len(result.words) > len(result.text.split()):
        return split_words(text)
    return text.split()


def display_replacements(result: Result, written: Writer | None = None) -> list[list[Replacement]]:
    """Return what `replacements` does, for the pieces of `result.display.split()` and in written form.

    Args:
        result: A decoded utterance.
        written: The decoder's method of that name, which knows the capitals of names.
    """
    pieces = result.display.split()
    others = (_written_alike(result, entry, written) for entry in result.nbest if entry.text != result.text)
    return _by_word(pieces, (_FINAL_MARKS.sub("", text).split() for text in others), _comparable)


def _by_word(words: list[str], others: Iterable[list[str]], key: Callable[[str], str]) -> list[list[Replacement]]:
    keys = list(map(key, words))
    by_word: list[dict[str, Replacement]] = [{} for _ in words]
    for other in others:
        shift = 0
        for first, end, new_keys in differences(keys, list(map(key, other))):
            new_words = other[first + shift : first + shift + len(new_keys)]
            shift += len(new_words) - (end - first)
            for index in range(first, end):
                if end - first == len(new_words):
                    change = Replacement(index, index + 1, new_words[index - first])
                else:
                    change = Replacement(first, end, join_words(new_words))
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
    return _with_words(result, chosen.text, _written_alike(result, chosen))


def _written_alike(result: Result, other: Hypothesis, written: Writer | None = None) -> str:
    """Another hypothesis, with the capitals, commas and digits of the display wherever it has the same words."""
    form = _FINAL_MARKS.sub("", result.display)
    if written:
        return written(other.text, form)
    shown = result.display.split()[1:]
    ending = None
    if other.rescoring:
        shown += other.rescoring.display.split()[1:]
    if other.rescoring and not result.llm_context:  # after a question, the LLM takes an answer for another
        ending = other.rescoring.display[-1]
    capitals = {_bare(word).lower(): _bare(word) for word in shown}
    return SentenceStyle(capitals, *result.conventions).written(other.text, form, ending)


def with_text(result: Result, text: str) -> Result:
    """Return a copy of `result` that holds a sentence that the user typed.

    Its `display` is `text` as typed, and its `text` and `words` have no punctuation around them. What the user left
    alone keeps its spoken words. New words share the frames of those that they replace, and have a confidence of 1.
    """
    decoded = {word.text.strip(PUNCTUATION).casefold(): word.text for word in result.words}
    listed = (word for entry in reversed(result.nbest) for word in entry.text.split())
    known = {word.casefold(): word for word in listed} | decoded
    words = [known.get(_comparable(word), _bare(word)) for word in as_said(result, text).split()]
    return _with_words(result, " ".join(words), re.sub(r"[^\S\n]+", " ", text.strip()))


def as_said(result: Result, text: str) -> str:
    """A correction of the display, with spoken words in place of what the display wrote for them, such as "5 ml"."""
    typed = text.split()
    shown = display_words(result)
    said = list(typed)
    if has_digits(result.display) and not has_digits(result.text):  # so the new numbers are English too
        for index, reading in enumerate(read_in_context(text, ENGLISH)):
            if reading and (reading != typed[index] or _NUMBER.fullmatch(_bare(reading))):
                said[index] = " ".join(ENGLISH(reading))
    edits = Levenshtein.editops([_comparable(piece.text) for piece in shown], list(map(_comparable, typed)))
    for block in edits.as_matching_blocks():
        for index, piece in enumerate(shown[block.a : block.a + block.size], block.b):
            spoken = join_words(word.text for word in result.words[piece.first : piece.end])
            is_as_spoken = not spoken or _comparable(spoken) == _comparable(piece.text)
            said[index] = typed[index] if is_as_spoken else spoken
    return " ".join(said)


def _bare(word: str) -> str:
    """Without the punctuation around it. The point of ".5" is none."""
    if re.match(r"\.\d", word):
        return word.rstrip(PUNCTUATION)
    return word.strip(PUNCTUATION) or word


def _comparable(word: str) -> str:
    return _bare(word).casefold()


def _with_words(result: Result, text: str, written: str) -> Result:
    texts = words_like(result, text)
    words = list(result.words)
    for first, end, new_words in reversed(differences([word.text for word in words], texts)):
        start_frame, end_frame = _frame_span(words, first, end, result.frames)
        edges = np.linspace(start_frame, end_frame, len(new_words) + 1).round().astype(int).tolist()
        words[first:end] = [Word(text, edges[index], edges[index + 1], 1.0) for index, text in enumerate(new_words)]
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
