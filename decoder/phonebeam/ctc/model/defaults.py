"""The options that suit a model, before any preset and the user's own."""

import math
from typing import Any

import numpy as np

from phonebeam.ctc.model.model import Model
from phonebeam.io.saved_lm import LmWeights
from phonebeam.ngram.word_hashes import UNKNOWN_ID
from phonebeam.options.ctc import Options
from phonebeam.vocabulary.alphabet import Alphabet

_AS_THEY_ARE = {"adapt": False, "blank_penalty": 1.0, "sil_score": 0.0}
# A model that spells knows much of the language itself, so an LM must weigh less.
_FOR_SPELLING = _AS_THEY_ARE | {"lm_weight": 0.9, "word_score": -1.0, "guess_score": -7.0, "beam_threshold": 12.0}
_FOR_PIECES = _FOR_SPELLING | {"lm_weight": 0.5, "guess_score": -3.0}
_FOR_UNSPACED = _FOR_SPELLING | {"word_score": 0.0}  # or else each character would pay for being a word
_WITHOUT_LM = _AS_THEY_ARE | {"lm_weight": 1.2, "word_score": 0.0, "guess_score": 0.0, "beam_threshold": 14.0}
_WITHOUT_WORD_ENDS = {"missing_sil_score": -1.3}
_BUNDLED_RARE_SCORE = -6.3
_LOWEST_UNK_SCORE = -10.0  # toolkits write -100 for "never"
_MAX_GUESS_SCORE = 100.0
_USUAL_LETTERS_SCORE = -7.0  # what a guess gets for its letters, beside `guess_score`
_PIECE_HOTWORD_SCORE = 5.0  # the default bonus times lm_weight: what a hotword may overrule in the frames


def defaults_for(model: Model, chosen: Options) -> dict[str, Any]:
    defaults = _untuned_defaults(model)
    if model.phone_set and not model.phone_set.marks_words:
        defaults |= _WITHOUT_WORD_ENDS
    if model.tuned:
        threshold = defaults.get("beam_threshold", Options.beam_threshold)
        defaults |= pyctcdecode_options(model, model.tuned, threshold, _USUAL_LETTERS_SCORE)
    if model.alphabet and model.alphabet.spelling.mark and not model.is_closed:
        weight = defaults["lm_weight"] if chosen.has_default("lm_weight") else chosen.lm_weight
        bonus = _PIECE_HOTWORD_SCORE / max(weight, _FOR_PIECES["lm_weight"])
        defaults["hotword_bonus"] = max(round(bonus, 0), Options.hotword_bonus)
    return defaults


def pyctcdecode_options(model: Model, weights: LmWeights, threshold: float, letters_score: float) -> dict[str, Any]:
    """Our options for pyctcdecode's weights, by which a new word scores as the n-gram's <unk> plus the offset.

    A guess pays that at its first letter, while known words still begin alike. So the threshold grows by as much.
    """
    [unk_score] = model.ngram.files[0].source.unigram_scores(np.array([UNKNOWN_ID], np.int32)).tolist()
    guess_score = max(unk_score, _LOWEST_UNK_SCORE) + weights.unk_score_offset - letters_score
    guess_score = min(max(guess_score, -_MAX_GUESS_SCORE), _MAX_GUESS_SCORE)
    lm_weight = math.log(10) * weights.alpha
    return {
        "lm_weight": lm_weight,
        "word_score": weights.beta,
        "guess_score": guess_score,
        "beam_threshold": threshold + lm_weight * max(-guess_score, 0.0),
    }


def _untuned_defaults(model: Model) -> dict[str, Any]:
    if model.is_closed:
        return {"closed_vocabulary": True}
    defaults: dict[str, Any] = {}
    if model.alphabet:
        defaults |= _spelling_defaults(model.alphabet, has_lm=not model.ngram.is_empty)
    elif model.lexicon.words:
        defaults["guess_score"] = Options.guess_score - _rarer_by(model)
    if not model.lexicon.words:
        defaults["closed_vocabulary"] = False
    return defaults


def _spelling_defaults(alphabet: Alphabet, has_lm: bool) -> dict[str, float]:
    if not has_lm:
        return _WITHOUT_LM
    if alphabet.has_unspaced:
        return _FOR_UNSPACED
    return _FOR_PIECES if alphabet.spelling.mark else _FOR_SPELLING


def _rarer_by(model: Model) -> float:
    """How much lower this LM scores rare words than the bundled one does, in steps of a half.

    A guess must fall with them, or a misspelling of such a word would beat the word itself.
    """
    return max(round(2 * (_BUNDLED_RARE_SCORE - model.ngram.rare_score)) / 2, 0.0)
