"""Defaults for the models that we have tuned. A model is known by its tokens, so its exports are known too."""

import zlib
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from phonebeam.options.transducer import TransducerOptions
from phonebeam.transducer.pieces import Pieces
from phonebeam.transducer.protocols import TokenModel
from phonebeam.transducer.token_lstm import TokenLstm

_GENERAL = TransducerOptions()


class _Tuning(NamedTuple):
    """`weights` has lm_alpha and lm_beta for each set of traits. The first set whose traits all hold decides."""

    weights: dict[str, tuple[float, float]]
    llm_alpha: float = _GENERAL.llm_alpha
    beam_threshold: float = _GENERAL.beam_threshold


# From `small_transducer.py tune` and `parakeet.py tune`, on dev. For both, ILME without an external LM only harms.
_BUNDLED = _Tuning(
    {
        "no-lm": (0.0, 0.0),
        "greedy shallow": (0.5, 0.0),
        "greedy": (0.6, 0.2),
        "plain shallow": (0.5, 0.0),
        "plain ilme": (0.8, 0.3),
        "plain lodr": (1.2, 1.0),
        "aes shallow": (0.4, 0.0),
        "aes lstm": (0.8, 0.5),
        "aes ilme": (1.2, 0.7),
        "aes lodr": (1.0, 0.7),
        "lstm shallow": (0.6, 0.0),
        "lstm ilme": (1.4, 0.7),
        "lstm lodr": (1.4, 1.1),
        "shallow": (1.0, 0.0),
        "ilme": (1.2, 0.7),
        "lodr": (1.6, 0.7),
    },
    llm_alpha=0.8,
)
_PARAKEET_TDT_V3 = _Tuning({"no-lm": (0.0, 0.0), "": (0.1, 0.05)}, beam_threshold=4.0)
_UNKNOWN = _Tuning({"no-lm": (_GENERAL.lm_alpha, 0.05), "": (_GENERAL.lm_alpha, _GENERAL.lm_beta)})
_BY_CHECKSUM = {0x14EC59B8: _BUNDLED, 0xEC247AC4: _PARAKEET_TDT_V3}


def model_defaults(
    pieces: Pieces, lm: TokenModel | None, chosen: TransducerOptions, wants_alternatives: bool
) -> Mapping[str, Any]:
    """A narrow threshold finds the best text as well, but leaves few alternatives for an LLM or a wider beam."""
    tuning = _tuning_of(pieces)
    traits = {_kind_of(lm), chosen.search, chosen.lm_type, chosen.blank_scoring}
    alpha, beta = next(pair for wanted, pair in tuning.weights.items() if traits.issuperset(wanted.split()))
    threshold = tuning.beam_threshold
    if wants_alternatives:
        threshold = _GENERAL.beam_threshold
    return {"lm_alpha": alpha, "lm_beta": beta, "llm_alpha": tuning.llm_alpha, "beam_threshold": threshold}


def _kind_of(lm: TokenModel | None) -> str:
    if lm is None:
        return "no-lm"
    return "lstm" if isinstance(lm, TokenLstm) else "ngram"


@lru_cache(maxsize=2)
def _tuning_of(pieces: Pieces) -> _Tuning:
    """Exports name the blank as they like, and may move it."""
    return _BY_CHECKSUM.get(zlib.crc32(b"\n".join(filter(None, pieces.texts))), _UNKNOWN)
