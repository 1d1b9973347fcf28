"""A model's words, spelled in its tokens."""

import unicodedata
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.table_cache import NO_CACHE
from phonebeam.text.normalising import Normaliser
from phonebeam.text.sentences import packed
from phonebeam.vocabulary.alphabet import Alphabet
from phonebeam.vocabulary.arpabet import is_arpabet
from phonebeam.vocabulary.plain_text import plain_letters
from phonebeam.vocabulary.spelling import end_mark
from phonebeam.vocabulary.tokens import Pronunciation, Tokens

# A word's pronunciations; for a model of word pieces its letters, which can be cut in any way.
Pronunciations = tuple[Pronunciation, ...] | str

UNKNOWN_WORD = "<unk>"

_SAMPLED_WORDS = 200
_MIN_SPELLED_SHARE = 0.9


class FlatPronunciations(NamedTuple):
    """All of a lexicon's pronunciations, one after another."""

    tokens: NDArray[np.int32]
    lengths: NDArray[np.int32]  # of each pronunciation
    counts: NDArray[np.int32]  # of each word's pronunciations


class Lexicon:
    """Words in sorted order, so that ties break by text, each with one or more pronunciations."""

    cache = NO_CACHE  # for tables that are made from the lexicon and its tokens alone
    language = ""  # its code, if the lexicon names one

    def __init__(self, entries: dict[str, tuple[Pronunciation, ...]], language: str = "") -> None:
        self.language = language
        self.words = sorted(entries)
        self.pronunciations: Sequence[tuple[Pronunciation, ...]] = list(map(entries.__getitem__, self.words))
        unusual = (word for word in self.words if not (word.isascii() and word.islower()))
        self._by_key = {_key(word): word for word in unusual}

    def __len__(self) -> int:
        return len(self.words)

    @cached_property
    def flat(self) -> FlatPronunciations:
        variants = list(chain.from_iterable(self.pronunciations))
        return FlatPronunciations(
            tokens=np.fromiter(chain.from_iterable(variants), np.int32),
            lengths=np.fromiter(map(len, variants), np.int32),
            counts=np.fromiter(map(len, self.pronunciations), np.int32),
        )

    @cached_property
    def spellings(self) -> tuple[NDArray[np.uint8], NDArray[np.int32]]:
        """The words' bytes, and a row of start and end for each."""
        text, starts, ends = packed(self.words)
        return text, np.stack([starts, ends], axis=1).astype(np.int32)

    def find(self, word: str) -> int | None:
        """The word's id: in this letter case if the lexicon has it, else in any."""
        key = _key(word)
        for form in dict.fromkeys((word, word.lower(), key, self._by_key.get(key, word))):
            index = bisect_left(self.words, form)
            if index < len(self.words) and self.words[index] == form:
                return index
        return None

    def is_homograph(self, word: str) -> bool:
        """Whether only its capitals tell this word from another one, as with "US" and "us"."""
        return word.isupper() and self.find(word) != self.find(word.lower())


@dataclass(frozen=True)
class WordList:
    """The part of a model that says how words are written and how they sound."""

    tokens: Tokens
    lexicon: Lexicon

    @cached_property
    def normaliser(self) -> Normaliser:
        if self.lexicon.language:
            return Normaliser.for_language(self.lexicon.language)
        if self.alphabet and not self.lexicon.words:
            return Normaliser.for_pieces(self.alphabet.own_texts)
        has_english_sounds = is_arpabet(self.tokens.sounds)
        return self.lexicon.cache.get(
            "normaliser", lambda: Normaliser.for_lexicon(self.lexicon.words, has_english_sounds)
        )

    @cached_property
    def alphabet(self) -> Alphabet | None:
        """None unless the tokens spell the words, as letters and word pieces do."""
        if self.tokens.alphabet:
            return self.tokens.alphabet
        if self.lexicon.language:  # its phones may look like its letters
            return None
        if end_mark(self.tokens.names):
            return None
        alphabet = Alphabet(self.tokens.names, self.tokens.blank, self.tokens.silence)
        step = len(self.lexicon) // _SAMPLED_WORDS + 1
        sample = list(zip(self.lexicon.words[::step], self.lexicon.pronunciations[::step], strict=True))
        spelled = sum(
            alphabet.letters_of(alphabet.text_of(variants[0])).casefold() == plain_letters(word).casefold()
            for word, variants in sample
        )
        return alphabet if spelled >= _MIN_SPELLED_SHARE * len(sample) else None

    def as_searched(self) -> tuple[Tokens, Lexicon]:
        """The tokens and the words of a lexicon file, in plain letters if the tokens write more than those."""
        alphabet = self.alphabet
        if not alphabet or not alphabet.has_form or self.tokens.alphabet:
            return self.tokens, self.lexicon
        entries = {}
        for word, variants in zip(self.lexicon.words, self.lexicon.pronunciations, strict=True):
            spellings = (alphabet.letters_of(alphabet.text_of(variant)) for variant in variants)
            if cuts := tuple(dict.fromkeys(filter(None, map(alphabet.cut, spellings)))):
                entries[word] = cuts
        return self.tokens.as_letters(), Lexicon(entries)


def _key(word: str) -> str:
    return unicodedata.normalize("NFC", word.casefold())
