"""How far a lesson may act, so that it spoils no sentence that was right without it.

The limits are those of the lesson itself, so they hold for a stored one as for a new one. Scores are log10.
"""

from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np

from phonebeam.core.errors import PronunciationError
from phonebeam.core.hotword_entry import REMEMBERED_HOTWORDS, HotwordEntry
from phonebeam.ctc.model.hotwords import COMMON_SCORE
from phonebeam.ctc.model.model import Model
from phonebeam.ctc.model.pronouncing import SpokenWord, pronounce_text
from phonebeam.ngram.scorer import START_STATE, NgramScorer
from phonebeam.ngram.scoring import MISSING
from phonebeam.vocabulary.similarity import Sounds, are_alike, edit_cost
from phonebeam.vocabulary.tokens import Pronunciation

MAX_PHRASE_BONUS = 4.0

_RARE_SCORE = -5.5  # about three words in a million
_TAUGHT_SCORE = -3.7  # a word's bonus makes it this likely
_MAX_WORD_BONUS = 5.0
_MIN_NEW_WORD_BONUS = 3.0  # in a small model, even a word that it lacks scores as a common one
_CONTEXT_SCORE = -3.5  # a likelier context comes up by chance
_COST_PER_SOUND = 0.4


class LessonLimits:
    """The limits under one model. Sessions share them."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.key_of = lru_cache(REMEMBERED_HOTWORDS)(self._key_of)
        self._allowance = lru_cache(REMEMBERED_HOTWORDS)(self._find_allowance)

    def spoken(self, text: str) -> list[SpokenWord]:
        """The words that a text is said as, or none if one of them cannot be pronounced."""
        try:
            return [word for _, spoken in pronounce_text(text, self.model) for word in spoken]
        except PronunciationError:
            return []

    def sounds_of(self, word: SpokenWord) -> list[Sounds]:
        return [self.model.tokens.spell(pronunciation) for pronunciation in word.pronunciations]

    def word_bonus(self, text: str) -> float:
        """A common word gets none, and neither does one that would replace a homophone everywhere."""
        words = self.spoken(text)
        if any(map(self._has_usual_homophone, words)):
            return 0.0
        score = self._unigram_score(words)
        bonus = 0.0
        if score < COMMON_SCORE:
            bonus = round(min(_TAUGHT_SCORE - score, _MAX_WORD_BONUS), 1)
        if all(word.word_id is None for word in words):
            return max(bonus, _MIN_NEW_WORD_BONUS)
        return bonus

    def is_rare(self, text: str) -> bool:
        words = self.spoken(text)
        return all(word.word_id is None for word in words) or self._unigram_score(words) < _RARE_SCORE

    def is_specific(self, phrase: str) -> bool:
        """Whether the phrase's words, apart from its least likely one, seldom come together by chance."""
        scores = self.ngram_scores(phrase)
        return len(scores) > 1 and sum(scores) - min(scores) < _CONTEXT_SCORE

    def ngram_scores(self, phrase: str) -> list[float]:
        """Each word's score in the middle of a sentence."""
        ngram = self.model.ngram
        scorer = NgramScorer(ngram)
        _, states = scorer.score([START_STATE], [MISSING])
        scores = []
        for word in self.spoken(phrase):
            lm_word = MISSING if word.word_id is None else int(ngram.word_ids[word.word_id])
            [score], states = scorer.score(states, [lm_word])
            scores.append(score)
        return scores

    def can_sound_like(self, text: str, sounds: Sounds) -> bool:
        """Whether these sounds can be a way to say the word."""
        words = self.spoken(text)
        expected = [pronunciation for word in words for pronunciation in self.sounds_of(word)]
        if tuple(sounds) in expected:
            return True
        if len(words) > 1 or self.model.has_pronunciation(self.model.tokens.pronunciation(sounds)):
            return False
        if not words:
            return True
        # The spelling of a new name, such as Caoimhe, can say little more than how it begins.
        if words[0].word_id is None and any(are_alike(sounds[0], guess[0]) for guess in expected):
            return True
        return edit_cost(sounds, [expected]) <= _COST_PER_SOUND * len(sounds)

    def limited(self, lesson: HotwordEntry) -> HotwordEntry:
        """The lesson with no implausible pronunciation, and no more bonus than it may have."""
        if lesson.is_only_sentence:
            return lesson
        max_bonus, pronunciations = self._allowance(lesson.text, lesson.pronunciations)
        bonus = max_bonus if lesson.bonus is None else min(lesson.bonus, max_bonus)
        if (bonus, pronunciations) == (lesson.bonus, lesson.pronunciations):
            return lesson
        return lesson._replace(bonus=bonus, pronunciations=pronunciations)

    def _find_allowance(self, text: str, pronunciations: tuple[str, ...]) -> tuple[float, tuple[str, ...]]:
        """The largest bonus that a lesson may have, and the pronunciations that it may keep."""
        if " " in text:
            return MAX_PHRASE_BONUS if self.is_specific(text) else 0.0, pronunciations
        plausible = tuple(sounds for sounds in pronunciations if self._is_plausible(text, sounds))
        if pronunciations and not plausible and not self.spoken(text):
            return 0.0, pronunciations  # it has no other pronunciation
        return self.word_bonus(text), plausible

    def _key_of(self, text: str) -> tuple[str, ...]:
        """The text's words, however they are written."""
        return tuple(self.model.normaliser(text)) or (text.casefold(),)

    def _is_plausible(self, text: str, pronunciation: str) -> bool:
        try:
            sounds = self.model.tokens.spell(self.model.tokens.pronunciation(pronunciation.split()))
        except KeyError:  # resolving the lesson names the sound that the model lacks
            return True
        return not sounds or self.can_sound_like(text, sounds)

    def _unigram_score(self, words: Sequence[SpokenWord]) -> float:
        ngram = self.model.ngram
        if ngram.is_empty:
            return _TAUGHT_SCORE - _MAX_WORD_BONUS
        scores = [ngram.missing_score if word.word_id is None else ngram.unigrams[word.word_id] for word in words]
        return float(sum(scores or [ngram.missing_score]))

    def _has_usual_homophone(self, word: SpokenWord) -> bool:
        homophones = (self._usual_words.get(pronunciation, []) for pronunciation in word.pronunciations)
        return any(other != word.word_id for others in homophones for other in others)

    @cached_property
    def _usual_words(self) -> dict[Pronunciation, list[int]]:
        """The words that are not rare, by their pronunciations."""
        words: dict[Pronunciation, list[int]] = {}
        for word in np.flatnonzero(self.model.ngram.unigrams >= _RARE_SCORE).tolist():
            for pronunciation in self.model.lexicon.pronunciations[word]:
                words.setdefault(pronunciation, []).append(word)
        return words
