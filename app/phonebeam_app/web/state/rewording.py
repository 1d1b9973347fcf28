"""A written sentence with some of its words replaced."""

import re

from phonebeam import Decoder, Replacement, Result

_ABBREVIATION = re.compile(r"(Mrs?|Ms|Dr|St|\w\.\w)\.")
_STOPS = ".?!"


def inside_a_sentence(text: str, decoder: Decoder) -> str:
    """Spoken words as they are written in the middle of a sentence."""
    return decoder.written(f"- {text} -")[2:-2]


def replaced(result: Result, change: Replacement, decoder: Decoder) -> str:
    """The display with a range of its words changed. Its first capital, its marks and its line breaks stay right."""
    words = re.findall(r"\S+\n*", result.display)
    first, end, text = change
    new = text.split()
    is_last = end >= len(words)
    marks = _marks("".join(words[first:end][-1:]), is_last)
    if words and first >= len(words):  # the sentence's ending moves behind the new words
        marks = _marks(words[-1], True)
        if not _ABBREVIATION.fullmatch(words[-1]):
            words[-1] = words[-1].removesuffix(marks)
    if words and end == 0 and inside_a_sentence(result.words[0].text, decoder).islower():
        words[0] = words[0][0].lower() + words[0][1:]
    words[first:end] = new
    last = min(first + len(new), len(words)) - 1
    ends_a_sentence = bool(marks.strip(",;:"))
    if last >= 0 and (new or ends_a_sentence) and marks and words[last][-1] not in f"{_STOPS}\n":
        words[last] = words[last].rstrip(",;:") + marks
    if words and words[0].islower() and not result.display[:1].islower():
        words[0] = words[0][0].upper() + words[0][1:]
    return " ".join(words).replace("\n ", "\n")


def _marks(word: str, is_last: bool) -> str:
    if _ABBREVIATION.fullmatch(word) and not is_last:
        return ""
    return word[len(word.rstrip(f"{_STOPS},;:\n")) :]
