"""What a given sentence is scored with: a model's frames, and the sentence as the search would have it."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from phonebeam.core.errors import PronunciationError
from phonebeam.core.frames import Frames
from phonebeam.core.result import ScoreParts
from phonebeam.ctc.engines.graph.overlay import UNIT_WEIGHT
from phonebeam.ctc.engines.protocols import Engine, Vocabulary
from phonebeam.ctc.inputs.emissions import Emissions, EmissionStream
from phonebeam.ctc.model.hotwords import HotwordSet
from phonebeam.ctc.model.model import Model
from phonebeam.ctc.model.pronouncing import SpokenWord, pronounce, readings
from phonebeam.decoding.hotwords import HotwordCache
from phonebeam.ngram.scorer import START_STATE, NgramScorer
from phonebeam.ngram.scoring import MISSING, SENTENCE_END
from phonebeam.options.ctc import Options
from phonebeam.text.corrections import PUNCTUATION
from phonebeam.vocabulary.lexicon import Pronunciations


class ModelOutput(NamedTuple):
    """One model's checked frames, and the search that suits them."""

    engine: Engine
    hotwords: HotwordCache[Vocabulary]
    frames: Frames
    weight: float = 1.0
    number: int = 1  # among merged models, missing ones included
    is_string: bool = False

    def converted(self) -> tuple[Emissions, EmissionStream]:
        stream = EmissionStream(self.engine.model.tokens, self.engine.options)
        return stream.convert(self.frames), stream


class Reading(NamedTuple):
    """A text as the search represents it: its words, their pronunciations, and its scores apart from the frames'."""

    words: list[tuple[str, bool]]  # each with whether it is a guess
    pronunciations: list[Pronunciations]
    parts: ScoreParts  # without the acoustic one


class SentenceReader:
    def __init__(self, model: Model, hotwords: HotwordSet, options: Options) -> None:
        self._model = model
        self._hotwords = hotwords
        self._options = options
        self._lm_words = hotwords.lm_words
        self._scorer = NgramScorer(model.ngram)
        self._bonuses: dict[tuple[int | None, ...], float] = {phrase.words: phrase.bonus for phrase in hotwords.phrases}
        self._longest_phrase = max(map(len, self._bonuses), default=0)
        self._cached_spoken = cache(self._spoken)
        self._spelled: dict[str, tuple[int, ...]] = {}  # each part of a hotword, as it is written
        for phrase in hotwords.phrases:
            start = 0
            for text, count in phrase.pieces:
                self._spelled[text.casefold()] = phrase.words[start : start + count]
                start = start + count

    def read(self, text: str) -> Reading:
        return self.read_all([text])[0]

    def read_all(self, texts: Sequence[str]) -> list[Reading]:
        sentences = list(map(self.words_of, texts))
        return list(map(self._reading, sentences, self._ngram_scores(sentences)))

    def can_read(self, written: str) -> bool:
        """Whether a piece of text without spaces can be pronounced."""
        try:
            return bool(self._cached_spoken(written))
        except PronunciationError:
            return False

    def lm_words(self, text: str) -> list[int]:
        """The ids of the text's words in the n-gram."""
        return [self._lm_word(word.word_id) for word in self.words_of(text)]

    def words_of(self, text: str) -> list[SpokenWord]:
        pieces = " ".join(readings(text, self._model)).split()
        return [word for written in pieces for word in self._cached_spoken(written)]

    def _ngram_scores(self, sentences: Sequence[Sequence[SpokenWord]]) -> list[float]:
        """Each sentence's score, with one call of the n-gram for each position."""
        lm_words = [[*(self._lm_word(word.word_id) for word in words), SENTENCE_END] for words in sentences]
        totals = np.zeros(len(sentences))
        states = np.full(len(sentences), START_STATE)
        for position in range(max(map(len, lm_words), default=0)):
            rows = [row for row, words in enumerate(lm_words) if position < len(words)]
            scores, states[rows] = self._scorer.score(states[rows].tolist(), [lm_words[row][position] for row in rows])
            totals[rows] += scores
        return list(totals.tolist())

    def _reading(self, spoken: Sequence[SpokenWord], ngram: float) -> Reading:
        model = self._model
        options = self._options
        ids = [word.word_id for word in spoken]
        ngram += sum(self._guess_score(word) for word in spoken if word.word_id is None)
        bonus = 0.0
        for size in range(1, self._longest_phrase + 1):
            for start in range(len(ids) - size + 1):
                bonus += self._bonuses.get(tuple(ids[start : start + size]), 0.0)
        return Reading(
            [(word.text, word.word_id is None and bool(model.lexicon)) for word in spoken],
            [model.alignable(word.pronunciations) for word in spoken],
            ScoreParts(0.0, options.lm_weight * ngram, options.lm_weight * bonus, options.word_score * len(ids), 0.0),
        )

    def _spoken(self, written: str) -> list[SpokenWord]:
        hotword_pronunciations = self._hotwords.pronunciations
        for form in (written, written.strip(PUNCTUATION)):
            ids = self._spelled.get(form.casefold(), ())
            if len(ids) == 1:
                return [SpokenWord(form, ids[0], tuple(hotword_pronunciations[ids[0]]))]
        words = []
        for text, lexicon_id, pronunciations in pronounce(written, self._model):
            word_id = self._hotwords.new_words.get(text, lexicon_id)
            if lexicon_id is not None:
                text = self._model.lexicon.words[lexicon_id]
            if word_id in hotword_pronunciations:
                pronunciations = tuple(hotword_pronunciations[word_id])
            words.append(SpokenWord(text, word_id, pronunciations))
        return words

    def _lm_word(self, word: int | None) -> int:
        if word is None:
            return MISSING
        if word in self._lm_words:
            return self._lm_words[word]
        return int(self._model.ngram.word_ids[word])

    def _guess_score(self, word: SpokenWord) -> float:
        """What a guess gets, beyond the n-gram's score for a word that it lacks."""
        model = self._model
        units = model.units.of(word.pronunciations[:1]).without(model.units.edge).units
        score = model.new_word_score(units.tolist())
        return self._options.guess_score + UNIT_WEIGHT * score - model.ngram.missing_score
