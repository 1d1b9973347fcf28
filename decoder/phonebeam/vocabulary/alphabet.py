"""Tokens that spell: letters, or pieces of words."""

import re
from collections.abc import Sequence
from functools import cached_property

_START_MARKS = ("\u2581", "\u0120")  # SentencePiece's, and that of byte-level BPE
_INNER_MARK = "##"  # WordPiece's
_MARKUP = re.compile(r"<[^<>]+>|\[[A-Za-z_]+\]|\u2047")


def are_pieces(names: Sequence[str]) -> bool:
    """Whether a word's start is marked on its tokens, and not by a token between words."""
    return any(
        len(name) > len(mark) and name.startswith(mark) for name in names for mark in (*_START_MARKS, _INNER_MARK)
    )


class Alphabet:
    """`texts` has what each token writes. A piece that starts a word begins with a space."""

    def __init__(self, names: Sequence[str], blank: int, silence: int | None) -> None:
        self.has_pieces, self._silence = are_pieces(names), silence
        marks_inner = self.has_pieces and not any(name.startswith(_START_MARKS) for name in names)
        texts = ["" if _MARKUP.fullmatch(name) else _text_of(name, self.has_pieces, marks_inner) for name in names]
        for token in {blank, silence} - {None}:
            texts[token or 0] = ""
        letters = "".join(texts)
        self._has_case = letters != letters.lower() and letters != letters.upper()
        self.texts = texts if self._has_case else [text.lower() for text in texts]

    def cut(self, word: str) -> tuple[int, ...]:
        """The word in its longest tokens, and any silence. Empty if they cannot spell it."""
        for form in dict.fromkeys([word, word.lower()] if self._has_case else [word.lower()]):
            text = f" {form}" if self.has_pieces else form
            parts = self._longest.findall(text)
            if form and sum(map(len, parts)) == len(text):
                return (*map(self._ids.__getitem__, parts), *([] if self._silence is None else [self._silence]))
        return ()

    def stretches(self, word: str) -> list[tuple[int, int, int]]:
        """Each piece that spells part of the word, with its start and end. The mark before the word counts."""
        text = f" {word}"
        spans = ((start, end) for start in range(len(text)) for end in range(start + 1, len(text) + 1))
        return [(self._ids[text[start:end]], start, end) for start, end in spans if text[start:end] in self._ids]

    def text_of(self, tokens: Sequence[int]) -> str:
        return "".join(map(self.texts.__getitem__, tokens)).strip()

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {text: token for token, text in enumerate(self.texts) if text}

    @cached_property
    def _longest(self) -> re.Pattern[str]:
        return re.compile(_longest_of(sorted(self._ids)) or "(?!)")


def _text_of(name: str, has_pieces: bool, marks_inner: bool) -> str:
    if marks_inner:
        return name.removeprefix(_INNER_MARK) if name.startswith(_INNER_MARK) else f" {name}"
    text = f" {name[1:]}" if has_pieces and name.startswith(_START_MARKS) else name
    return "" if any(mark in text for mark in _START_MARKS if has_pieces) else text  # it would span two words


def _longest_of(texts: list[str]) -> str:
    """A pattern in the shape of a tree. A plain list of a thousand pieces would be tried one by one."""
    rests: dict[str, list[str]] = {}
    for text in filter(None, texts):
        rests.setdefault(text[0], []).append(text[1:])
    branches = "|".join(re.escape(first) + _longest_of(rest) for first, rest in rests.items())
    return f"(?:{branches}){'?' if '' in texts else ''}" if rests else ""
