"""The ways to write a guess's sounds: as a new word, as an acronym, or as a known word that was said another way."""

from functools import cached_property, lru_cache

from phonebeam.ctc.model.acronyms import AcronymReader
from phonebeam.ctc.model.near_words import NearWords
from phonebeam.ctc.model.pronouncing import Dictionary
from phonebeam.ctc.model.units import Runs
from phonebeam.ngram.word_model import WordModel

_CACHED_GUESSES = 20_000
_OFFERED_SHARE = 0.5  # of the text before it, which puts the nearest known word among a guess's first rivals
_ACRONYM_ODDS = 3.0  # for each letter after the first, since few names sound like several letters


class GuessSpeller:
    def __init__(self, model: Dictionary, ngram: WordModel, sounds: Runs) -> None:
        """`sounds` has every pronunciation of the lexicon, in its order and without silences."""
        self._model = model
        self._ngram = ngram
        self._sounds = sounds
        self._acronyms = AcronymReader(model)
        self.spellings = lru_cache(_CACHED_GUESSES)(self._spellings)
        self.offers = lru_cache(_CACHED_GUESSES)(self._offers)

    @cached_property
    def _near_words(self) -> NearWords:
        return NearWords(self._model, self._ngram, self._sounds)

    def _spellings(self, guess: tuple[int, ...]) -> list[tuple[str, float]]:
        """Best first, each with its probability."""
        odds = self._model.respeller.spellings(guess)
        if self._model.respeller.is_english and (letters := self._acronyms.letters_of(guess)):
            odds[letters] = odds.pop(letters.lower(), 0.0) + _ACRONYM_ODDS ** (len(letters) - 1)
        total = sum(odds.values())
        return [(text, odds[text] / total) for text in sorted(odds, key=odds.__getitem__, reverse=True)]

    def _offers(self, guess: tuple[int, ...]) -> list[tuple[str, float]]:
        """The nearest known words, with shares below the best spelling's, since the sounds may be a new name's."""
        if not self._model.respeller.is_english or self._ngram.is_empty:
            return []
        shares = [share for _, share in self.spellings(guess)]
        first = max([_OFFERED_SHARE * shares[0], *shares[2:3]])
        return [(word, first * _OFFERED_SHARE**rank) for rank, word in enumerate(self._near_words.nearest(guess))]
