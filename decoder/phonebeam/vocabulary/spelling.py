"""What each token writes, by the conventions of the field's tokenizers. Both decoders read tokens here."""

import re
from collections.abc import Sequence
from functools import cached_property

SENTENCEPIECE_MARK = "\u2581"

_BYTE_LEVEL_MARK = "\u0120"
_WORDPIECE_MARK = "##"  # on a piece that does not begin a word
_WAV2LETTER_MARK = "_"
_END_MARKS = ("@@", "</w>")
_SPACES = ("|", "<space>")
_MARKUP = re.compile(r"<[^<>]+>|\[[A-Za-z_]+\]|\u2047")
_BYTE = re.compile(r"<0x([0-9A-Fa-f]{2})>")
_WHITESPACE = re.compile(rb"[\x00-\x20]")

# Byte-level tokenizers show each byte as a printable character. GPT-2's table is usual, and icefall has its own.
_PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
_GPT2_BYTES = {chr(byte): byte for byte in _PRINTABLE}
_GPT2_BYTES |= {chr(code): byte for code, byte in enumerate(sorted(set(range(256)) - set(_PRINTABLE)), 256)}
_ICEFALL_RANGES = ((256, 288), (32, 127), (288, 306), (308, 319), (321, 329), (330, 383), (384, 423))
_ICEFALL_CODES = [code for start, end in _ICEFALL_RANGES for code in range(start, end)]
_ICEFALL_BYTES = {chr(code): byte for byte, code in enumerate(_ICEFALL_CODES)} | {SENTENCEPIECE_MARK: ord(" ")}
_MIN_ICEFALL_BYTES = 32  # more of the letters that continue a character there than any one language has


def is_markup(name: str) -> bool:
    """Whether a token is a tag such as <unk>, <|en|> or [CLS], and not text."""
    return bool(_MARKUP.fullmatch(name)) and not is_byte(name)


def is_byte(name: str) -> bool:
    """Whether a token is one of SentencePiece's fallbacks, such as <0x31>."""
    return bool(_BYTE.fullmatch(name))


def word_mark(names: Sequence[str]) -> str | None:
    """The prefix that shows where words begin, if the tokens are word pieces."""
    for mark in (SENTENCEPIECE_MARK, _BYTE_LEVEL_MARK, _WORDPIECE_MARK):
        if any(name.startswith(mark) and name != mark for name in names):
            return mark
    if any(name in _SPACES or name.casefold() == "sil" for name in names):
        return None
    if sum(name[:1] == _WAV2LETTER_MARK and name[1:2].isalpha() for name in names) > 1:
        return _WAV2LETTER_MARK
    return SENTENCEPIECE_MARK if SENTENCEPIECE_MARK in names else None


def end_mark(names: Sequence[str]) -> str | None:
    """The suffix that shows where words end, as in "ho@@" or "me</w>". Only a lexicon can spell with such pieces."""
    for mark in _END_MARKS:
        if sum(name.removesuffix(mark).isalpha() for name in names if name.endswith(mark)) > 1:
            return mark
    return None


class Spelling:
    """`texts` has the UTF-8 bytes of each token, with a space where a word begins. Markup writes nothing."""

    def __init__(self, names: Sequence[str], blank: int, silence: int | None = None) -> None:
        self.mark = word_mark(names)
        self._byte_table = _byte_table(names, self.mark)
        self.texts = list(map(self._text_of, names))
        self.texts[blank] = b""
        if silence is not None:
            self.texts[silence] = b" "
        # What the model writes as a rule. Its fallbacks could write anything.
        own = (text for name, text in zip(names, self.texts, strict=True) if not is_byte(name))
        self.own_texts = [text.decode(errors="ignore").strip() for text in own]

    @property
    def has_spaces(self) -> bool:
        return any(b" " in text for text in self.texts)

    def bytes_of(self, tokens: Sequence[int]) -> bytes:
        return b"".join(map(self.texts.__getitem__, tokens))

    def text(self, tokens: Sequence[int]) -> str:
        return " ".join(self.bytes_of(tokens).decode(errors="replace").split())

    def longest_match(self, line: str) -> list[int]:
        """Tokens for a line as it is written, taking the longest at each position. What none spells is left out."""
        by_text, longest = self._by_text
        tokens = []
        start = 0
        text = (" " + line).encode(errors="replace")
        while start < len(text):
            size = next((size for size in range(longest, 0, -1) if text[start : start + size] in by_text), 0)
            if size and (start or self.mark or text[:size] != b" "):
                tokens.append(by_text[text[start : start + size]])
            start += max(size, 1)
        return tokens

    @cached_property
    def _by_text(self) -> tuple[dict[bytes, int], int]:
        by_text = {text: token for token, text in enumerate(self.texts) if text}
        return by_text, max(map(len, by_text), default=1)

    def _text_of(self, name: str) -> bytes:
        if byte := _BYTE.fullmatch(name):
            return _WHITESPACE.sub(b" ", bytes.fromhex(byte[1]))
        if name in _SPACES and not self.mark:
            return b" "
        if is_markup(name):
            return b""
        if self._byte_table and self._byte_table.keys() >= set(name):
            return _WHITESPACE.sub(b" ", bytes(map(self._byte_table.__getitem__, name)))
        if self.mark == _WORDPIECE_MARK:
            name = name.removeprefix(self.mark) if name.startswith(self.mark) else f" {name}"
        elif self.mark:
            name = name.replace(self.mark, " ")
        return re.sub(rf"[\s{SENTENCEPIECE_MARK}]", " ", name).encode(errors="replace")


def _byte_table(names: Sequence[str], mark: str | None) -> dict[str, int] | None:
    """The byte that each character stands for, if the pieces are byte-level. Then some bytes continue a character."""
    characters = set("".join(name for name in names if not is_markup(name)))
    if mark == _BYTE_LEVEL_MARK and _continuing_bytes(characters, _GPT2_BYTES):
        return _GPT2_BYTES
    if characters <= _ICEFALL_BYTES.keys() and _continuing_bytes(characters, _ICEFALL_BYTES) >= _MIN_ICEFALL_BYTES:
        return _ICEFALL_BYTES
    return None


def _continuing_bytes(characters: set[str], table: dict[str, int]) -> int:
    return sum(0x80 <= table.get(character, 0) < 0xC0 for character in characters)
