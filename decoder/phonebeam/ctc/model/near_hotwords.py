"""The hotword that a guess nearly sounds like. A name's spelling often leaves its vowels open."""

from functools import lru_cache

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
        self._tokens = model.tokens
        self._texts: dict[tuple[int, ...], str] = {}
        for words, bonus, pieces in hotwords.phrases:
            if bonus > 0 and len(words) == 1 and not model.alphabet:
                for pronunciation in hotwords.pronunciations[words[0]]:
                    sounds = tuple(token for token in pronunciation if token != model.tokens.silence)
                    self._texts.setdefault(sounds, pieces[0][0].lower())
        self._pronunciations = list(self._texts)
        self.nearest = lru_cache(_CACHED_GUESSES)(self._nearest)

    def _nearest(self, guess: tuple[int, ...]) -> str | None:
        """The nearest hotword in lower case, or None if none is near enough."""
        heard = self._tokens.spell(guess)
        candidates = process.extract(guess, self._pronunciations, scorer=Levenshtein.distance, limit=_CANDIDATES)
        costs = [(edit_cost(heard, [[self._tokens.spell(sounds)]]), sounds) for sounds, _, _ in candidates]
        if not costs or min(costs)[0] > _COST_PER_SOUND * len(heard):
            return None
        return self._texts[min(costs)[1]]
