"""Sentences, capitals, and sequences of words."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

# Not after a title or an initial, nor in "Jan. 5", "No. 7" or "at 3 p.m. today".
_SENTENCE_END = re.compile(
    r"(?=[.?!\u0964\u061f])(?<![.?!]{2})"
    r"(?<!\b[Mm]r)(?<!\b[Mm]rs)(?<!\b[DS][rt])(?<!\bMt)(?<!\bSgt)(?<!\b[A-HJ-Z])(?!(?<=[ap]\.m)\. [a-z])"
    r"(?!(?:(?<=\b(?:Jan|Feb|Mar|Apr|Jun|Jul|Aug|Sep|Oct|Nov|Dec))|(?<=\bSept)|(?<=\bNo))\. \d)"
    r"[.?!\u0964\u061f]+[\"\u201d\u2019')]*\s+"
)


def split_sentences(paragraph: str) -> list[str]:
    """Split at full stops, question marks and exclamation marks, but not after titles or initials."""
    return _SENTENCE_END.split(paragraph)


def sentences_with_endings(paragraph: str) -> list[tuple[str, str]]:
    """Split a paragraph into sentences, each with its ".", "?" or "!". One that has none gets a full stop."""
    marks = [*_SENTENCE_END.findall(paragraph + " "), "."]
    endings = (next((sign for sign in "?!" if sign in mark), ".") for mark in marks)
    return list(zip(split_sentences(paragraph + " "), endings, strict=True))


def sentence_case(text: str, capitals: Mapping[str, str], is_english: bool = True) -> str:
    """A capital for the first word, for "I", and for the words in `capitals`. Other capitals are kept."""
    if text.isupper() and " " in text:  # from an upper-case lexicon
        text = text.lower()
    words = [capitals.get(word, word) for word in text.split()]
    if is_english:
        words = [word.capitalize() if word == "i" or word.startswith("i'") else word for word in words]
    if words and words[0].islower():
        words[0] = words[0][0].upper() + words[0][1:]
    return " ".join(words)


def packed(words: Sequence[str]) -> tuple[NDArray[np.uint8], NDArray[np.int64], NDArray[np.int64]]:
    """For compiled code: the UTF-8 bytes of words that hold no newline, and where each starts and ends."""
    text = np.frombuffer("\n".join([*words, ""]).encode(errors="surrogatepass"), np.uint8)
    ends = np.flatnonzero(text == ord("\n"))
    return text, np.concatenate([[0], ends + 1])[:-1], ends


def shared_length(first: Sequence[object], second: Sequence[object]) -> int:
    """How many items two sequences begin with in common."""
    differing = (index for index, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differing, min(len(first), len(second)))
