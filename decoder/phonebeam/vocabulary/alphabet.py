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
        self.has_pieces = are_pieces(names)
        self._silence = silence
        marks_inner = self.has_pieces and not any(name.startswith(_START_MARKS) for name in names)
        texts = [_text_of(name, self.has_pieces, marks_inner) for name in names]
        texts[blank] = ""
        if silence is not None:
            texts[silence] = ""
        letters = "".join(texts)
        self._has_case = letters != letters.lower() and letters != letters.upper()
        self.texts = texts if self._has_case else [text.lower() for text in texts]

    def cut(self, word: str) -> tuple[int, ...]:
        """Tokenise a word by longest match, and add any silence. Empty if the tokens cannot spell it."""
        forms = [word, word.lower()] if self._has_case else [word.lower()]
        for form in dict.fromkeys(forms):
            text = f" {form}" if self.has_pieces else form
            parts = self._longest_token.findall(text)
            if form and sum(map(len, parts)) == len(text):
                tokens = [self._ids[part] for part in parts]
                if self._silence is not None:
                    tokens.append(self._silence)
                return tuple(tokens)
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
    def _longest_token(self) -> re.Pattern[str]:
        return re.compile(_trie_pattern(sorted(self._ids)) or "(?!)")


def _text_of(name: str, has_pieces: bool, marks_inner: bool) -> str:
    if _MARKUP.fullmatch(name):
        return ""
    if not has_pieces:
        return name
    if marks_inner:
        return name.removeprefix(_INNER_MARK) if name.startswith(_INNER_MARK) else f" {name}"
    if any(mark in name[1:] for mark in _START_MARKS):  # it would span two words
        return ""
    return f" {name[1:]}" if name.startswith(_START_MARKS) else name


def _trie_pattern(texts: list[str]) -> str:
    """A pattern in the shape of a trie. A plain list of a thousand pieces would be tried one by one."""
    suffixes: dict[str, list[str]] = {}
    for text in filter(None, texts):
        suffixes.setdefault(text[0], []).append(text[1:])
    if not suffixes:
        return ""
    branches = "|".join(re.escape(first) + _trie_pattern(suffix) for first, suffix in suffixes.items())
    optional = "?" if "" in texts else ""
    return f"(?:{branches}){optional}"
