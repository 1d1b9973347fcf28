"""What else a result's words could have been, and the result once the user has put it right."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

from phonebeam.core.errors import OptionError
from phonebeam.core.result import Result, Status, Word
from phonebeam.text.display import SentenceStyle

_MOST_ALTERNATIVES = 5
PUNCTUATION = '.,;:?!"()\u201c\u201d\u2026\xbf\xa1'


class Replacement(NamedTuple):
    """What another sentence has instead of the words from `first` up to `end`. An empty text means nothing."""

    first: int
    end: int
    text: str


def replacements(result: Result) -> list[list[Replacement]]:
    """For each word, the ways in which the other sentences differ there, best first."""
    words = [word.text for word in result.words]
    found: list[dict[str, Replacement]] = [{} for _ in words]
    for entry in result.nbest:
        for first, end, instead in differences(words, entry.text.split()):
            for place in range(first, end):
                if end - first == len(instead):
                    change = Replacement(place, place + 1, instead[place - first])
                else:
                    change = Replacement(first, end, " ".join(instead))
                found[place].setdefault(change.text, change)
    return [list(changes.values())[:_MOST_ALTERNATIVES] for changes in found]


def alternatives(result: Result) -> list[list[str]]:
    """The same, as texts alone."""
    return [[change.text for change in changes] for changes in replacements(result)]


def with_choice(result: Result, place: int) -> Result:
    """The result with `nbest[place]` first. New words share the time of those they replace, and are certain."""
    if not 0 <= place < len(result.nbest):
        raise OptionError(f"There is no sentence {place} among {len(result.nbest)}.")
    chosen = result.nbest[place]
    later_words = [word.strip(PUNCTUATION) for word in result.display.split()[1:]]
    style = SentenceStyle({word.lower(): word for word in later_words})
    written = chosen.rescoring.display if chosen.rescoring else style.written(chosen.text)
    return _with_words(result, chosen.text.split(), written)


def with_text(result: Result, text: str) -> Result:
    """The result with a sentence that the user typed. It is displayed exactly so, and its words are as above."""
    own = {word.text.strip(PUNCTUATION).casefold(): word.text for word in result.words}
    listed = (word for entry in reversed(result.nbest) for word in entry.text.split())
    known = {word.casefold(): word for word in listed} | own
    bare = [word.strip(PUNCTUATION) or word for word in text.split()]
    return _with_words(result, [known.get(word.casefold(), word) for word in bare], re.sub(r"\s+", " ", text.strip()))


def _with_words(result: Result, texts: list[str], written: str) -> Result:
    words = list(result.words)
    for first, end, instead in reversed(differences([word.text for word in words], texts)):
        before, after = words[first - 1].end if first else 0, words[end].start if end < len(words) else result.frames
        span = (words[first].start, words[end - 1].end) if end > first else (min(before, after), after)
        edges = np.linspace(*span, len(instead) + 1).round().astype(int).tolist()
        words[first:end] = [Word(text, edges[at], edges[at + 1], 1.0) for at, text in enumerate(instead)]
    text, status = " ".join(texts), Status.OK if words else Status.NO_WORDS
    nbest = tuple(sorted(result.nbest, key=lambda entry: entry.text != text))
    return replace(result, text=text, words=tuple(words), nbest=nbest, status=status, written=written)


def differences(words: list[str], other: list[str]) -> list[tuple[int, int, list[str]]]:
    """Each run of `words` that differs, and what `other` has there."""
    runs, own_end, other_end = [], 0, 0
    for block in Levenshtein.editops(words, other).as_matching_blocks():
        if block.a > own_end or block.b > other_end:
            runs.append((own_end, block.a, other[other_end : block.b]))
        own_end, other_end = block.a + block.size, block.b + block.size
    return runs
