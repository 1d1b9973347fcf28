"""The known words that a guess nearly sounds like. Speakers and models often say a long word a little differently."""

import math

import numpy as np
from numpy.typing import NDArray
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from phonebeam.ctc.model.units import Runs
from phonebeam.ngram.word_model import WordModel
from phonebeam.text.english_words import NEGATIONS
from phonebeam.vocabulary.arpabet import VOWELS, unstressed
from phonebeam.vocabulary.lexicon import WordList
from phonebeam.vocabulary.similarity import Sounds, are_alike, edit_cost

_SEEN_MARGIN = 0.2  # log10, above the rarest words, which the n-gram's text never had
_SOUNDS_PER_EDIT = 2.5
_MAX_EDITS = 4
_NEAREST = 60
_WEIGHED = 8
_RETURNED = 3
# A logistic model of log10 odds against a new word, fitted on real models' guesses, varied words and new names.
_BIAS = -1.9
_PER_SOUND = 0.49
_PER_UNIGRAM = 0.38
_PER_COST = -0.84
_PER_EDIT = -0.68
_PER_NEW_WORD_SCORE = -0.23
_MAX_LOG_ODDS = 1.5
_MAX_OTHER_LOG_ODDS = -0.5  # for a word that is no mere variant, which is therefore only offered


class NearWords:
    """An index of the lexicon's pronunciations, for words that the n-gram has seen."""

    def __init__(self, model: WordList, ngram: WordModel, sounds: Runs) -> None:
        """`sounds` has every pronunciation, in the lexicon's order and without silences."""
        self._tokens = model.tokens
        self._words = model.lexicon.words
        self._unigrams = ngram.unigrams
        counts = np.fromiter(map(len, model.lexicon.pronunciations), np.int64)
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

    def odds(self, guess: tuple[int, ...], new_word_score: float) -> dict[str, float]:
        """The nearest few words, best first, each with its odds against the guess being a new word.

        `new_word_score` is the log10 probability of the guess's sounds as a word.
        """
        heard = self._tokens.spell(guess)
        guess_score = _BIAS + _PER_SOUND * len(guess) + _PER_NEW_WORD_SCORE * new_word_score
        log_odds: dict[str, float] = {}
        for word_id, sounds, edits in self._candidates(np.array(guess)):
            word = self._words[word_id]
            if word.lower() in NEGATIONS:
                continue
            usual = self._tokens.spell(sounds)
            score = guess_score + _PER_UNIGRAM * self._unigrams[word_id]
            score += _PER_EDIT * edits + _PER_COST * edit_cost(heard, [[usual]])
            if not _is_variant(heard, usual):
                score = min(score, _MAX_OTHER_LOG_ODDS)
            log_odds[word] = max(float(score), log_odds.get(word, -math.inf))
        nearest = sorted(log_odds, key=log_odds.__getitem__, reverse=True)[:_RETURNED]
        excess = max([_MAX_LOG_ODDS, *log_odds.values()]) - _MAX_LOG_ODDS
        return {word: 10 ** (log_odds[word] - excess) for word in nearest}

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


def _is_variant(heard: Sounds, usual: Sounds) -> bool:
    """Whether the two differ only by like sounds and by inner vowels. Another ending would make another word."""
    for edit in Levenshtein.editops(heard, usual):
        if edit.tag == "replace":
            is_slight = are_alike(heard[edit.src_pos], usual[edit.dest_pos])
        elif edit.tag == "delete":
            is_slight = _is_inner_vowel(heard, edit.src_pos)
        else:
            is_slight = _is_inner_vowel(usual, edit.dest_pos)
        if not is_slight:
            return False
    return True


def _is_inner_vowel(sounds: Sounds, index: int) -> bool:
    return 0 < index < len(sounds) - 1 and unstressed(sounds[index]) in (*VOWELS, "Y")


def _as_text(sounds: NDArray[np.int64]) -> str:
    """A character for each sound, which rapidfuzz compares fastest."""
    return sounds.astype("<u4").tobytes().decode("utf-32-le")
