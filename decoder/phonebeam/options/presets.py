"""Named sets of options: our own, and those that other decoders have published."""

import math
from collections.abc import Mapping
from typing import Any

_LN_10 = math.log(10)

# Another decoder's arithmetic has none of our adjustments.
_PLAIN: Mapping[str, Any] = {
    "adapt": False,
    "closed_vocabulary": True,
    "token_beam_size": 1000,
    "word_score": 0.0,
    "sil_score": 0.0,
    "blank_penalty": 1.0,
    "blank_skip_threshold": 1.0,
    "llm_search": False,
    "llm_length_penalty": 0.0,
    "llm_ngram_discount": 0.0,
}


def _wfst(acoustic_scale: float, blank_penalty: float, alpha: float) -> dict[str, Any]:
    """Its total is acoustic_scale * acoustic + (1 - alpha) * n-gram + alpha * LLM. Ours is that over the scale."""
    return {
        **_PLAIN,
        "beam_size": 7000,
        "beam_threshold": round(17 / acoustic_scale, 1),
        "lm_weight": round(_LN_10 / acoustic_scale, 3),
        "blank_penalty": blank_penalty,
        "llm_alpha": round(alpha / acoustic_scale, 3),
        "llm_ngram_discount": round(_LN_10, 3),
        "llm_threshold": math.inf,
    }


PRESETS: Mapping[str, Mapping[str, Any]] = {
    "default": {},
    # A trial has few frames and its text matters, so a wide beam is cheap.
    "brain-to-text": {"beam_size": 1000, "beam_threshold": 34.0, "token_beam_size": 41},
    "phoneme-to-words-lm": {
        **_PLAIN,
        "beam_size": 1000,
        "beam_threshold": 50.0,
        "token_beam_size": 41,
        "lm_weight": 2.5,
        "blank_penalty": 9.0,
        "llm_alpha": 0.55,
        "llm_threshold": math.inf,
    },
    "wfst-t15": _wfst(0.325, 90.0, 0.55),
    "wfst-t12": _wfst(0.5, 7.0, 0.5),
    "torchaudio": {**_PLAIN, "beam_size": 50, "beam_threshold": 50.0, "lm_weight": 2.0, "log_add": False},
    "pyctcdecode": {
        **_PLAIN,
        "beam_size": 100,
        "beam_threshold": 10.0,
        "lm_weight": 1.151,
        "word_score": 1.5,
        "closed_vocabulary": False,
    },
}
"""The option values of each preset, by its name, for `Decoder.load(preset=...)`."""
