"""Written text as a model's words: for references, decoded text, LM text and hotwords."""

import html
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cache
from typing import Self

from phonebeam.core.scripts import has_unspaced, split_characters
from phonebeam.text.abbreviations import READ_IN_FULL, with_saints, with_usual_spellings
from phonebeam.text.english_numbers import spelled_out, with_fractions_apart
from phonebeam.text.other_numbers import with_numbers_read

_APOSTROPHES = str.maketrans(dict.fromkeys("\u2019\u2018\u02bc", "'"))
_PLAIN_LETTERS = str.maketrans(
    {"æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ð": "th", "þ": "th", "\u0131": "i"}
)
_LATIN_ACCENT = re.compile("(?<=[a-zA-Z])[\u0300-\u036f]+")
_ASCII_WORD = re.compile(r"[a-z0-9]+(?:'[a-z0-9]+)*")
# What transcribers and toolkits write among the words, and nobody says.
_MARKUP = re.compile(
    r"</?[a-z][\w-]*/?>|!SIL\b|\[(?:unk|sil|[a-z_-]*noise|laugh[a-z]*|cough|music|applause|silence|inaudible)\]"
    r"|\x1b\[[\d;]*m",  # a terminal's colours
    re.IGNORECASE,
)
_ENTITY = re.compile(r"&#?\w{2,8};")
# Common in English, and in no other language.
_ENGLISH_WORDS = {
    *("the", "you", "and", "with", "what", "which", "would", "they", "this", "that", "there", "need", "please", "yes"),
    *("have", "from", "your", "how", "where", "when", "one", "two", "three", "four", "five", "seven", "eight"),
}
_ENOUGH_ENGLISH_WORDS = 15
_LOANWORD_SHARE = 0.01


@dataclass(frozen=True)
class Normaliser:
    """Turns written text into a model's words. Call it with a text to get them, in lower case and without punctuation.

    `Normaliser()` is for English, and `decoder.normaliser` is the one that suits a decoder's model.

    Attributes:
        is_english: Whether numbers, symbols and abbreviations are spelled out in English.
        keeps_accents: Whether letters keep their accents.
        told_apart: Words that always keep their accents, because only those tell them from other words.
        has_dotless_i: Whether a capital I is lowered to a dotless i, as in Turkish.
        splits_characters: Whether each character of a script without spaces, such as Chinese, counts as a word.
        language: The code of another language in which numbers are read out, such as "es".
    """

    is_english: bool = True
    keeps_accents: bool = False
    told_apart: frozenset[str] = frozenset()
    has_dotless_i: bool = False
    splits_characters: bool = True
    language: str = ""

    @classmethod
    def for_language(cls, language: str) -> Self:
        """Return the normaliser for a language, given by a code such as "es" or "pt-br"."""
        main = language.partition("-")[0]
        if main == "en":
            return cls()
        return cls(is_english=False, keeps_accents=True, has_dotless_i=main in ("tr", "az"), language=language)

    @classmethod
    def for_lexicon(cls, words: Collection[str], has_english_sounds: bool) -> Self:
        """Return the normaliser for a lexicon's `words`. `has_english_sounds` says whether its tokens are ARPAbet.

        Accents stay if more than a few loanwords have them, and otherwise only where they tell two words apart.
        """
        accented = {_lower(word) for word in words if not word.isascii() and not _lower(word).isascii()}
        is_english = _has_english(words)
        max_loanwords = _LOANWORD_SHARE * len(words) + int(is_english)
        if len(accented) > max_loanwords:
            dotless = sum("\u0131" in word for word in accented) > _LOANWORD_SHARE * len(words)
            return cls(is_english=False, keeps_accents=True, has_dotless_i=dotless, splits_characters=False)
        uses = Counter[str]()
        if accented:
            uses.update(map(folded, set(map(_lower, words))))
        told_apart = frozenset(word for word in accented if uses[folded(word)] > 1)
        return cls(is_english or has_english_sounds, told_apart=told_apart, splits_characters=False)

    @classmethod
    def for_pieces(cls, pieces: Collection[str]) -> Self:
        """Return the normaliser for a model whose tokens are these letters or word pieces.

        A model of several languages may need both accents and English numbers.
        """
        has_accents = any(letter.isalpha() and not letter.isascii() for piece in pieces for letter in piece)
        has_long_pieces = any(has_unspaced(piece) and len(piece) > 1 for piece in pieces)
        return cls(not has_accents or _has_english(pieces), has_accents, splits_characters=not has_long_pieces)

    def __call__(self, text: str) -> list[str]:
        """Return the words of `text`, in lower case and without punctuation or markup."""
        text = without_markup(text)
        if not text.isascii():
            text = unicodedata.normalize("NFKC", with_fractions_apart(text).replace("\xad", "")).translate(_APOSTROPHES)
        if self.is_english:
            text = with_usual_spellings(with_saints(spelled_out(text)))
        elif self.language:
            text = with_numbers_read(text, self.language)
        if text.isascii() and not self.has_dotless_i:
            words = _ASCII_WORD.findall(text.lower())
        else:
            words = list(map(self.form_of, _word_pattern().findall(text)))
            if self.splits_characters and has_unspaced(text):
                words = [part for word in words for part in split_characters(word)]
        if self.is_english:
            return [READ_IN_FULL.get(word, word) for word in words]
        return words

    def form_of(self, word: str) -> str:
        """Return one word with the letter case and accents that it has in normalised text."""
        lower = _lower(word.replace("I", "\u0131") if self.has_dotless_i else word)
        if self.keeps_accents or lower in self.told_apart:
            return lower
        return folded(word)


ENGLISH = Normaliser()


def spoken_words(text: str) -> list[str]:
    """Return English text as lower-case words without accents or punctuation.

    Numbers and abbreviations are spelled out. Apostrophes inside a word stay, so "can't" and "cant" remain different.
    """
    return ENGLISH(text)


def without_markup(text: str) -> str:
    return _ENTITY.sub(lambda match: html.unescape(match[0]), _MARKUP.sub(" ", text))


def folded(text: str) -> str:
    """Without letter case, typographic apostrophes, and the accents of Latin letters."""
    if text.isascii():
        return text.lower()
    decomposed = unicodedata.normalize("NFKD", text.casefold().translate(_APOSTROPHES).translate(_PLAIN_LETTERS))
    return _composed(unicodedata.normalize("NFC", _LATIN_ACCENT.sub("", decomposed)).lower())


def _lower(word: str) -> str:
    """Not `casefold`, which makes Maße and Masse one word."""
    if word.isascii():
        return word.lower()
    return _composed(unicodedata.normalize("NFKC", word.translate(_APOSTROPHES)).lower().replace("i\u0307", "i"))


def _composed(text: str) -> str:
    """Unicode's compatibility forms take a Thai and a Lao vowel apart, which nobody writes so."""
    return text.replace("\u0e4d\u0e32", "\u0e33").replace("\u0ecd\u0eb2", "\u0eb3")


def _has_english(words: Iterable[str]) -> bool:
    lower = set(map(str.lower, words))
    return len(lower & _ENGLISH_WORDS) >= min(len(lower) / 20, _ENOUGH_ENGLISH_WORDS)


@cache
def _word_pattern() -> re.Pattern[str]:
    """To `re`, the vowel signs and joiners of many scripts are not part of a word."""
    marks = "".join(sign for sign in map(chr, range(0x300, 0xFE00)) if unicodedata.category(sign).startswith("M"))
    part = rf"[^\W_]+(?:[{marks}\u200c\u200d]+[^\W_]*)*"
    return re.compile(f"{part}(?:'{part})*")
