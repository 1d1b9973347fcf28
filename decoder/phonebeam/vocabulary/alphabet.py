"""Tokens that spell, as the CTC search sees them: plain letters, without capitals or punctuation."""

import re
import string
from collections.abc import Sequence
from functools import cached_property

from phonebeam.core.scripts import UNSPACED, has_unspaced
from phonebeam.vocabulary.plain_text import plain_letters
from phonebeam.vocabulary.spelling import Spelling

FIXED_SPACE = "\x1f"  # in `written`: a space that the search does not see, so that it cannot decide on it

_LOOSE_BYTE = re.compile("[\udc80-\udcff]")
# Any such character can begin a word. So can a loose byte that begins one, or that begins wide punctuation.
_WORD_START = re.compile(f"(?=[{UNSPACED}\udce3-\udce9\udcef]|\udce0[\udcb8-\udcbb])")
_INNER_SPACE = re.compile(b"(?<=.) ", re.DOTALL)
_CLOSING_MARKS = set(".,;:?!\u2026\u3001\u3002\uff01\uff0c\uff1f")  # a space follows these, if any is written


class Alphabet:
    """What a model's letters or word pieces spell.

    Tokens that differ only in their form share a column, and the search needs no other. The form is put back later.

    Attributes:
        texts: The letters of each column that the search uses. A piece that starts a word begins with a space.
        columns: For each token, the column that stands for it. That is the blank's for punctuation and markup.
        space: The column of a space alone, if there is one.
        separators: The tokens that count as that space too, such as a hyphen.
        has_pieces: Whether words begin with a space, rather than end with the silence.
        has_form: Whether the tokens write anything that their columns do not show.
    """

    def __init__(self, names: Sequence[str], blank: int, silence: int | None) -> None:
        self.spelling = Spelling(names, blank, silence)
        self.blank = blank
        texts = [text.decode(errors="surrogateescape") for text in self.spelling.texts]
        self.own_texts = self.spelling.own_texts
        letters = "".join(self.own_texts)
        self.is_upper = letters.isupper()
        self.has_case = not self.is_upper and letters != letters.lower()
        self.has_digits = set(letters) >= set(string.digits)
        self.has_unspaced = has_unspaced(letters)
        self.has_spaces = self.spelling.has_spaces
        self._has_bytes = bool(_LOOSE_BYTE.search("".join(texts)))
        self._is_marked = self.spelling.mark is not None and (silence is None or _has_marked_piece(texts))
        self.has_pieces = self._is_marked or self.has_unspaced or self._has_bytes
        self.silence = None if self.has_pieces else silence
        if self.is_upper:
            texts = list(map(str.lower, texts))
        self._plain = list(map(self._plain_text, texts))
        self.has_form = self.has_unspaced or self._has_bytes or texts != self._plain
        self._choose_columns(texts, silence)

    @cached_property
    def written(self) -> list[bytes]:
        """What each token writes, with FIXED_SPACE for the spaces that its column does not show."""
        fixed = FIXED_SPACE.encode()
        texts = [_INNER_SPACE.sub(fixed, text) for text in self.spelling.texts]
        return [fixed if text == b" " and self.has_unspaced else text for text in texts]

    @cached_property
    def members(self) -> dict[int, list[int]]:
        """For each column that the search uses, the tokens whose best score it takes."""
        members: dict[int, list[int]] = {}
        for token, column in enumerate(self.columns):
            members.setdefault(column, []).append(token)
        if self.space is not None:
            members[self.space] = self.separators
        return members

    @cached_property
    def has_unspaced_pieces(self) -> bool:
        """Whether a token can hold several characters of a script without spaces."""
        return any(len(_WORD_START.findall(text)) > 1 for text in self.own_texts)

    def cut(self, word: str) -> tuple[int, ...]:
        """A word's columns by longest match, and any silence. Empty if the tokens cannot spell it."""
        letters = self.units_of(plain_letters(word))
        text = f" {letters}" if self.has_pieces else letters
        parts = self._longest_token.findall(text)
        if not letters or sum(map(len, parts)) != len(text):
            return ()
        tokens = [self._ids[part] for part in parts]
        if self.silence is not None:
            tokens.append(self.silence)
        return tuple(tokens)

    def encode(self, text: str) -> list[int] | None:
        """The model's own tokens for a text with its capitals and signs. None if they cannot spell its letters."""
        if not self.has_case:
            text = text.upper() if self.is_upper else text.lower()
        tokens = self.spelling.longest_match(" ".join(text.split()))
        if plain_letters(self.spelling.text(tokens)) != plain_letters(text):
            return None
        if tokens and self.silence is not None:
            tokens.append(self.silence)
        return tokens

    def stretches(self, units: str) -> list[tuple[int, int, int]]:
        """Each piece that spells part of a word's units, with its start and end. The space before them counts."""
        text = f" {units}"
        ends = range(1, len(text) + 1)
        spans = ((start, end) for start in range(len(text)) for end in ends[start : start + self._longest_text])
        return [(self._ids[text[start:end]], start, end) for start, end in spans if text[start:end] in self._ids]

    def text_of(self, tokens: Sequence[int]) -> str:
        """The units that tokens spell, without the space at a word's edge."""
        return "".join(map(self._plain.__getitem__, tokens)).strip()

    def units_of(self, letters: str) -> str:
        """Plain letters as the search has them: in bytes if tokens split letters, and spaced where words can begin."""
        if self.has_unspaced and not self.has_spaces:
            letters = " ".join(letters)
        elif self.has_pieces and not letters.isascii():
            letters = _WORD_START.sub(" ", letters).lstrip()
        if self._has_bytes:
            return letters.encode(errors="surrogateescape").decode("ascii", "surrogateescape")
        return letters

    def letters_of(self, units: str) -> str:
        """The reverse of `units_of`."""
        return units.replace(" ", "").encode(errors="surrogateescape").decode(errors="replace")

    def spaced(self, units: str) -> str:
        """Units that lack their spaces, with them."""
        return self.units_of(units.encode(errors="surrogateescape").decode(errors="surrogateescape"))

    def _plain_text(self, text: str) -> str:
        letters = plain_letters(text)
        starts_word = text.startswith(" ")
        if letters and self.has_pieces:
            starts_word |= bool(_WORD_START.match(letters)) or not self.has_spaces
        return " " * starts_word + self.units_of(letters)

    def _choose_columns(self, texts: Sequence[str], silence: int | None) -> None:
        plain = self._plain
        has_no_letters = [token for token, text in enumerate(texts) if text and not plain[token].strip()]
        separators = [token for token in has_no_letters if not set(texts[token]) <= _CLOSING_MARKS]
        spaces = [token for token in separators if texts[token].isspace()]
        self.space = silence
        if silence is None and self.has_pieces and self.has_spaces:
            self.space = next(iter(spaces[::-1] + separators), None)
        self.separators = [] if self.space is None else separators

        # A token that is plain already stands for its variants, and SentencePiece lists its fallbacks first.
        self._ids = {text: token for token, text in enumerate(plain) if text.strip()}
        self._ids |= {text: token for token, text in enumerate(texts) if text.strip() and text == plain[token]}
        self.columns = [self._ids.get(text, self.blank) for text in plain]
        if self.space is not None and not self.has_unspaced:
            for token in spaces:
                self.columns[token] = self.space
        if self.space is not None and self.has_pieces:
            self._ids[" "] = self.space
        self.texts = [""] * len(texts)
        for text, token in self._ids.items():
            self.texts[token] = text

    @cached_property
    def _longest_text(self) -> int:
        return max(map(len, self.texts))

    @cached_property
    def _longest_token(self) -> re.Pattern[str]:
        return re.compile(_trie_pattern(sorted(self._ids)) or "(?!)")


def _has_marked_piece(texts: Sequence[str]) -> bool:
    return any(text.startswith(" ") and text.strip() for text in texts)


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
