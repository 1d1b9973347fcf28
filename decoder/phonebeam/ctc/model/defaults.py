"""The options that suit a model, before any preset and the user's own."""

from typing import Any

from phonebeam.ctc.model.model import Model
from phonebeam.options.ctc import Options

_AS_THEY_ARE = {"adapt": False, "blank_penalty": 1.0, "sil_score": 0.0}
# A model that spells knows much of the language itself, so an LM must weigh less.
_FOR_SPELLING = _AS_THEY_ARE | {"lm_weight": 0.9, "word_score": -1.0, "guess_score": -7.0, "beam_threshold": 12.0}
_WITHOUT_LM = _AS_THEY_ARE | {"lm_weight": 1.2, "word_score": 0.0, "guess_score": 0.0, "beam_threshold": 14.0}
_BUNDLED_RARE_SCORE = -6.3


def defaults_for(model: Model) -> dict[str, Any]:
    tuned = model.tuned.as_options() if model.tuned else {}
    return _untuned_defaults(model) | tuned


def _untuned_defaults(model: Model) -> dict[str, Any]:
    if model.is_closed:
        return {"closed_vocabulary": True}
    defaults: dict[str, Any] = {}
    if model.alphabet:
        defaults |= _WITHOUT_LM if model.ngram.is_empty else _FOR_SPELLING
    elif model.lexicon.words:
        defaults["guess_score"] = Options.guess_score - _rarer_by(model)
    if not model.lexicon.words:
        defaults["closed_vocabulary"] = False
    return defaults


def _rarer_by(model: Model) -> float:
    """How much lower this LM scores rare words than the bundled one does, in steps of a half.

    A guess must fall with them, or a misspelling of such a word would beat the word itself.
    """
    return max(round(2 * (_BUNDLED_RARE_SCORE - model.ngram.rare_score)) / 2, 0.0)
