"""Scripts that are written without spaces between words."""

import re
import unicodedata
from collections.abc import Iterable

# As ranges for a regular expression. Thai, Lao, Burmese and Khmer spell; a Japanese or Chinese character is a syllable.
UNSPACED_LETTERS = "\u0e01-\u0e3a\u0e40-\u0e4e\u0e81-\u0ece\u0edc-\u0edf\u1000-\u103f\u1050-\u108f\u1780-\u17d3"
_SYLLABLES = "\u3005-\u3007\u3041-\u309f\u30a1-\u30fa\u30fc-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af"
UNSPACED = UNSPACED_LETTERS + _SYLLABLES

_CHARACTER = re.compile(f"[{UNSPACED}]")
_CHARACTER_OR_RUN = re.compile(f"[{UNSPACED}]|[^{UNSPACED}]+")
_NEEDS_NO_SPACE = re.compile(f"[{UNSPACED}\u3001-\u303f\uff01-\uff0f\uff1a-\uff1f]")  # with wide punctuation
_OPENING = ("Ps", "Pi")
_LEADING_VOWELS = "\u0e40\u0e41\u0e42\u0e43\u0e44\u0ec0\u0ec1\u0ec2\u0ec3\u0ec4\u17d2"  # and Khmer's joiner


def has_unspaced(text: str) -> bool:
    return not text.isascii() and bool(_CHARACTER.search(text))


def split_characters(word: str) -> list[str]:
    """Each character of a script without spaces, and each run of other characters."""
    return _CHARACTER_OR_RUN.findall(word)


def split_words(text: str) -> list[str]:
    """Split at spaces, and between the characters of a script that has none. Each keeps its signs and punctuation."""
    if not has_unspaced(text):
        return text.split()
    words: list[str] = []
    for chunk in text.split():
        start = 0
        last_letter = ""  # of the word that begins at `start`
        for index, character in enumerate(chunk):
            if not character.isalnum() and character not in _LEADING_VOWELS:
                continue
            if last_letter and last_letter not in _LEADING_VOWELS and has_unspaced(last_letter + character):
                end = index
                while unicodedata.category(chunk[end - 1]) in _OPENING:
                    end -= 1
                if character.isalnum():
                    words.append(chunk[start:end])
                    start = end
            last_letter = character
        words.append(chunk[start:])
    return words


def join_words(words: Iterable[str]) -> str:
    """Join with spaces, except beside a script that has none."""
    parts: list[str] = []
    for word in filter(None, words):
        if parts and not _NEEDS_NO_SPACE.search(parts[-1][-1] + word[0]):
            parts.append(" ")
        parts.append(word)
    return "".join(parts)
