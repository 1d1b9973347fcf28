"""The letters that make a word, as against its form: capitals, punctuation and other signs."""

import unicodedata
from functools import cache

_APOSTROPHES = "'\u2019\u02bc"


@cache
def plain_letter(character: str) -> str:
    """A character as an LM has it. It is empty for a space, a mark of punctuation or a symbol."""
    if character in _APOSTROPHES:
        return "'"
    if character.isspace() or unicodedata.category(character)[0] in "PS":
        return ""
    narrow = unicodedata.normalize("NFKC", character)
    if len(narrow) == 1:
        character = narrow
    return character.lower()[0]


def plain_letters(text: str) -> str:
    if text.isascii() and text.isalnum():
        return text.lower()
    return "".join(map(plain_letter, text))
