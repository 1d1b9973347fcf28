"""The known words that a guess nearly sounds like. Speakers and models often say a long word a little differently."""

import math

import numpy as np
from numpy.typing import NDArray
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from phonebeam.ctc.model.units import Runs
from phonebeam.ngram.word_model import WordModel
from phonebeam.text.english_words import NEGATIONS
from phonebeam.vocabulary.lexicon import WordList
from phonebeam.vocabulary.similarity import edit_cost

_SEEN_MARGIN = 0.2  # log10, above the rarest words, which the n-gram's text never had
_SOUNDS_PER_EDIT = 2.5
_MAX_EDITS = 4
_NEAREST = 60
_WEIGHED = 8
_RETURNED = 3
# The weights of a word's rank, fitted on real models' guesses and on varied words.
_PER_UNIGRAM = 0.38
_PER_COST = -0.84
_PER_EDIT = -0.68


class NearWords:
    """An index of the lexicon's pronunciations, for words that the n-gram has seen."""

    def __init__(self, model: WordList, ngram: WordModel, sounds: Runs) -> None:
        """`sounds` has every pronunciation, in the lexicon's order and without silences."""
        self._tokens = model.tokens
        self._words = model.lexicon.words
        self._unigrams = ngram.unigrams
        counts = model.lexicon.flat.counts
        word_ids = np.repeat(np.arange(len(counts)), counts)
        is_indexed = ngram.unigrams[word_ids] > ngram.rare_score + _SEEN_MARGIN
        self._word_ids = word_ids[is_indexed]
        self._lengths = sounds.lengths[is_indexed]
        has_sound = np.zeros((len(model.tokens), len(word_ids)), np.int8)
        has_sound[sounds.units, np.repeat(np.arange(len(word_ids)), sounds.lengths)] = 1
        self._has_sound = np.ascontiguousarray(has_sound[:, is_indexed])
        self._distinct_sounds = self._has_sound.sum(axis=0, dtype=np.int8)
        text = _as_text(sounds.units)
        spans = zip(sounds.starts[is_indexed].tolist(), self._lengths.tolist(), strict=True)
        self._texts = np.array([text[start : start + length] for start, length in spans], object)

    def nearest(self, guess: tuple[int, ...]) -> list[str]:
        """The few words that the guess is likeliest to stand for, best first. None is a negation."""
        heard = self._tokens.spell(guess)
        scores: dict[str, float] = {}
        for word_id, sounds, edits in self._candidates(np.array(guess)):
            word = self._words[word_id]
            if word.lower() not in NEGATIONS:
                cost = edit_cost(heard, [[self._tokens.spell(sounds)]])
                score = _PER_UNIGRAM * self._unigrams[word_id] + _PER_EDIT * edits + _PER_COST * cost
                scores[word] = max(float(score), scores.get(word, -math.inf))
        return sorted(scores, key=scores.__getitem__, reverse=True)[:_RETURNED]

    def _candidates(self, guess: NDArray[np.int64]) -> list[tuple[int, list[int], int]]:
        """Word ids, each with its sounds and the count of edits between those and the guess."""
        max_edits = min(round(len(guess) / _SOUNDS_PER_EDIT), _MAX_EDITS)
        distinct = np.unique(guess)
        shared = self._has_sound[distinct].sum(axis=0, dtype=np.int8)
        # Each sound that only one side has takes an edit, which rules out most words at once.
        may_be_near = (shared >= len(distinct) - max_edits) & (shared >= self._distinct_sounds - max_edits)
        may_be_near &= np.abs(self._lengths - len(guess)) <= max_edits
        word_ids = self._word_ids[may_be_near]
        texts = self._texts[may_be_near].tolist()
        matches = process.extract(
            _as_text(guess), texts, scorer=Levenshtein.distance, limit=_NEAREST, score_cutoff=max_edits
        )
        matches.sort(key=lambda match: 2 * match[1] - self._unigrams[word_ids[match[2]]])
        return [(int(word_ids[index]), list(map(ord, text)), int(edits)) for text, edits, index in matches[:_WEIGHED]]


def _as_text(sounds: NDArray[np.int64]) -> str:
    """A character for each sound, which rapidfuzz compares fastest."""
    return sounds.astype("<u4").tobytes().decode("utf-32-le")
