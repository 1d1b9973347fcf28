"""The options of the transducer searches. They have their own module so that importing them loads no torch."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from phonebeam.core.errors import OptionError
from phonebeam.options.ctc import LlmKeywords, LlmOptions
from phonebeam.options.group import choice, option

TRANSDUCER_PRESETS: dict[str, dict[str, Any]] = {
    "tensorflowasr": {"beam_size": 10, "max_tokens_per_frame": 3, "score_norm": True, "log_add": False},
}
"""The option values of each transducer preset, by its name."""

_TOKENS_PER_FRAME = {"alsd": 3, "aes": 2, "greedy": 10}
_BEAM_ONLY = ("beam_size", "beam_threshold", "n_best", "score_norm", "log_add", "pruning", "blank_scoring")


@dataclass(frozen=True, kw_only=True)
class TransducerOptions(LlmOptions):
    """The options of a `TransducerDecoder`, as in `decoder.options`. They cannot be changed in place.

    Give any field as a keyword to `TransducerDecoder.load` or `with_options`. All scores are natural logs.

    Raises:
        OptionError: A value has the wrong type or is out of range.
    """

    search: str = choice("ALSD++, AES++ or greedy", "alsd", "aes", "greedy")
    beam_size: int = option(4, "hypotheses kept after each step", 1, 10_000)
    beam_threshold: float = option(12.0, "drop hypotheses this far below the best", 1e-6, math.inf)
    max_tokens_per_frame: int = option(0, "then blank is forced; 0 is 3 for alsd, 2 for aes, 10 for greedy", 0, 100)
    score_norm: bool = option(False, "rank finished hypotheses by their score per token")
    log_add: bool = option(True, "sum over a transcript's alignments instead of taking the best")
    pruning: str = choice("choose labels after fusion, or before it", "late", "early")
    aes_margin: float = option(2.3, "aes tries labels this close to a hypothesis's best", 0, math.inf)
    n_best: int = option(100, "transcripts returned", 1, 10_000)

    lm_type: str = choice("which estimate of the model's own LM to subtract", "shallow", "ilme", "lodr")
    lm_alpha: float = option(0.3, "weight of the external LM; a known model has its own", 0)
    lm_beta: float = option(0.15, "weight of the estimate that ilme and lodr subtract", 0)
    blank_scoring: str = choice("weigh blank against the LM too, or leave it", "scaled", "plain")

    hotword_bonus: float = option(3.0, "bonus of hotwords that are given without one", -10, 10)
    hotword_weight: float = option(2.3, "what one unit of a hotword's bonus adds to the score", 0)
    llm_alpha: float = option(0.4, "weight of the LLM's score; a known model has its own", 0)

    def __post_init__(self) -> None:
        if isinstance(self.lm_beta, int | float) and self.lm_beta < 0:
            raise OptionError(
                f"lm_beta is subtracted, so it must not be negative. icefall and sherpa-onnx write it as "
                f"{self.lm_beta:g}; here that is {-self.lm_beta:g}."
            )
        super().__post_init__()

    @classmethod
    def preset_values(cls, name: str | None) -> Mapping[str, Any]:
        """Return the values that one of `TRANSDUCER_PRESETS` sets. No name sets none."""
        if not name:
            return {}
        if name.lower() not in TRANSDUCER_PRESETS:
            raise OptionError(f"There is no preset {name!r} for transducers, only: {', '.join(TRANSDUCER_PRESETS)}.")
        return TRANSDUCER_PRESETS[name.lower()]

    @property
    def tokens_per_frame(self) -> int:
        """The most labels that one frame may emit: `max_tokens_per_frame`, or the search's default if that is 0."""
        return self.max_tokens_per_frame or _TOKENS_PER_FRAME[self.search]

    def idle_settings(self, has_lm: bool) -> dict[str, str]:
        """Return the reason why each setting that has no effect has none, by the setting's name."""
        reasons = {"llm_live": "the LLM rescores a transducer's list when the utterance ends"}
        if self.search == "greedy":
            reasons |= dict.fromkeys(_BEAM_ONLY, "greedy search has no beam")
        if self.search != "aes":
            reasons["aes_margin"] = "the search is not aes"
        if self.lm_type == "shallow":
            reasons["lm_beta"] = "lm_type shallow subtracts nothing"
        elif not self.lm_beta:
            reasons["lm_type"] = "lm_beta is 0"
        if not has_lm:
            reasons |= dict.fromkeys(("lm_alpha", "blank_scoring"), "no LM is loaded")
        elif not self.lm_alpha:
            reasons |= dict.fromkeys(("lm", "blank_scoring"), "lm_alpha is 0")
        if self.lm_type != "lodr":
            reasons["lodr_lm"] = "lm_type is not lodr"
        return reasons


class TransducerKeywords(LlmKeywords, total=False):
    """The fields of `TransducerOptions` as keyword arguments, for editors and type checkers."""

    search: str
    beam_size: int
    beam_threshold: float
    max_tokens_per_frame: int
    score_norm: bool
    log_add: bool
    pruning: str
    aes_margin: float
    n_best: int
    lm_type: str
    lm_alpha: float
    lm_beta: float
    blank_scoring: str
    hotword_bonus: float
    hotword_weight: float
