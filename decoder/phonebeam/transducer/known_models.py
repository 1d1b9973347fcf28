"""Defaults for the models that we have tuned. A model is known by its tokens, so its exports are known too."""

import zlib
from functools import lru_cache
from typing import NamedTuple

from phonebeam.transducer.pieces import Pieces
from phonebeam.transducer.seam import TokenModel
from phonebeam.transducer.token_lstm import TokenLstm


class KnownModel(NamedTuple):
    """`weights` are lm_alpha and lm_beta by search, kind of LM and kind of fusion. "any" stands for the rest."""

    weights: dict[tuple[str, str, str], tuple[float, float]]
    options: dict[str, float]

    def defaults(self, search: str, lm: TokenModel | None, lm_type: str) -> dict[str, float]:
        kind = "none" if lm is None else "lstm" if isinstance(lm, TokenLstm) else "ngram"
        keys = ((search, kind, lm_type), ("any", kind, lm_type), ("any", "any", lm_type))
        alpha, beta = next(self.weights[key] for key in keys if key in self.weights)
        return self.options | {"lm_alpha": alpha, "lm_beta": beta}


# From `small_transducer.py tune` and `parakeet.py tune`, on dev.
_BUNDLED = KnownModel(
    {
        ("any", "any", "shallow"): (0.5, 0.0),
        ("any", "any", "ilme"): (1.2, 0.7),
        ("any", "any", "lodr"): (1.0, 0.7),
        ("any", "none", "ilme"): (0.0, 0.1),
        ("alsd", "ngram", "shallow"): (1.0, 0.0),
        ("alsd", "ngram", "lodr"): (1.6, 0.7),
        ("alsd", "lstm", "lodr"): (1.4, 1.1),
    },
    {"llm_alpha": 0.4},
)
_PARAKEET_TDT_V3 = KnownModel(
    {
        ("any", "any", "shallow"): (0.1, 0.0),
        ("any", "any", "ilme"): (0.1, 0.05),
        ("any", "any", "lodr"): (0.1, 0.05),
    },
    {"llm_alpha": 0.4, "beam_threshold": 5.0},
)
_BY_CHECKSUM = {0x14EC59B8: _BUNDLED, 0x3F6CEDED: _PARAKEET_TDT_V3}


@lru_cache(maxsize=2)
def known_model(pieces: Pieces) -> KnownModel | None:
    """Exports name the blank as they like, and may move it."""
    return _BY_CHECKSUM.get(zlib.crc32(b"\n".join(filter(None, pieces.texts))))
