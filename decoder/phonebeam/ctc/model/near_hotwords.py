"""The hotword that a guess nearly sounds like. A name's spelling often leaves its vowels open."""

from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from phonebeam.ctc.model.hotwords import HotwordSet
from phonebeam.ctc.model.model import Model
from phonebeam.vocabulary.similarity import edit_cost

_COST_PER_SOUND = 0.2
_CANDIDATES = 8
_CACHED_GUESSES = 2000


class NearHotwords:
    def __init__(self, model: Model, hotwords: HotwordSet) -> None:
        self._model = model
        self._hotwords = hotwords
        self.nearest = lru_cache(_CACHED_GUESSES)(self._nearest)

    @cached_property
    def _favoured(self) -> tuple[list[str], NDArray[np.int64]]:
        """Each pronunciation of a word with a bonus, with a character for each sound, and that word's id."""
        hotwords = self._hotwords
        words = np.fromiter(hotwords.pronunciations, np.int64).repeat(hotwords.variant_counts)
        is_favoured = np.isin(words, [word for word, bonus in hotwords.word_bonuses.items() if bonus > 0])
        return hotwords.units.selected(is_favoured).without(self._model.tokens.silence).texts(), words[is_favoured]

    def _nearest(self, guess: tuple[int, ...]) -> str | None:
        """The nearest hotword in lower case, or None if none is near enough."""
        if self._model.alphabet or not self._hotwords.word_bonuses:
            return None
        texts, words = self._favoured
        spell = self._model.tokens.spell
        heard = spell(guess)
        candidates = process.extract("".join(map(chr, guess)), texts, scorer=Levenshtein.distance, limit=_CANDIDATES)
        costs = [(edit_cost(heard, [[spell(list(map(ord, text)))]]), text, index) for text, _, index in candidates]
        if not costs or min(costs)[0] > _COST_PER_SOUND * len(heard):
            return None
        return self._hotwords.word_texts[words[min(costs)[2]]].lower()
