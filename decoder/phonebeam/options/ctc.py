"""The settings of the lexicon search and of the LLM."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, TypedDict

from phonebeam.core.errors import OptionError
from phonebeam.options.group import OptionGroup, checked_value, option
from phonebeam.options.presets import PRESETS

ROUNDING = 1e-3  # the relative error of a number that was printed and typed again

_TINY = 1e-6
_LN_10 = math.log(10)
# Adapting puts the rivals of a clear sound about 18 below it. In a phoneme string they begin at about 5.
_CLEAR_MISMATCH = 8.0
_UNSCALED_CLEAR_MISMATCH = 3.5
_LENGTH_PENALTY_HELP = "subtracted from the LLM's score for each token"
_THRESHOLD_HELP = "rescore and return only sentences this close to the search's best"


@dataclass(frozen=True, kw_only=True)
class LlmOptions(OptionGroup):
    """The options of LLM rescoring and of the written form, which both kinds of decoder have."""

    llm_alpha: float = option(1.5, "weight of the LLM's score", 0)
    llm_length_penalty: float = option(-2.0, _LENGTH_PENALTY_HELP)
    llm_threshold: float = option(11.0, _THRESHOLD_HELP, 0, math.inf)
    llm_batch_size: int = option(32, "sentences, or their worth of tokens, in one pass of the LLM", 1, 10_000)
    llm_context_tokens: int = option(256, "most tokens of context", 1, 100_000)
    llm_live: bool = option(True, "let an LLM that steers the search work while frames arrive")
    llm_commas: bool = option(True, "let the LLM put commas into the display text")
    numbers_as_words: bool = option(False, "keep numbers as words in the display text")
    spoken_punctuation: bool = option(False, 'write "comma", "period" and "new paragraph" as marks in the display text')

    @classmethod
    def preset_values(cls, name: str | None) -> Mapping[str, Any]:
        """Return the values that the preset of this name sets. No name sets none."""
        raise NotImplementedError

    @classmethod
    def from_preset(cls, name: str) -> Self:
        """Return the defaults, with the values of the preset of this name."""
        return cls(**cls.preset_values(name))

    @property
    def clear_mismatch(self) -> float:
        """By how much a reading must fit worse than another, in natural logs, to be plainly not what was said."""
        return _CLEAR_MISMATCH

    def llm_term(self, llm_score: Any, tokens: Any, ngram_part: Any) -> Any:
        """Return what rescoring adds to a hypothesis's score. The arguments are numbers or arrays.

        Args:
            llm_score: The LLM's log-probability of the sentence.
            tokens: The number of the LLM's tokens in it.
            ngram_part: The hypothesis's `parts.ngram`.
        """
        return self.llm_alpha * (llm_score - self.llm_length_penalty * tokens)


@dataclass(frozen=True, kw_only=True)
class Options(LlmOptions):
    """The options of a `Decoder`, as in `decoder.options`. They cannot be changed in place.

    Give any field as a keyword to `Decoder.load` or `Decoder.with_options`. `phonebeam decode --help` describes each.
    Names and units are flashlight's: n-gram scores are log10, and acoustic scores are natural logs.

    Raises:
        OptionError: A value has the wrong type or is out of range.
    """

    adapt: bool = option(True, "estimate the frames' scale, their bias towards the blank, and their use of silence")
    keep_estimates: bool = option(
        False, "changed options add to adapt's estimates and replace none; on if you give adapt"
    )
    beam_size: int = option(150, "hypotheses kept after each frame; 250 unscaled, 800 with an LLM", 1, 1_000_000)
    beam_threshold: float = option(
        24.0, "drop hypotheses this far below the best; 30 unscaled, 34 with an LLM", _TINY, math.inf
    )
    token_beam_size: int = option(10, "likeliest tokens tried in each frame; 41 if an LLM is loaded", 1, 1_000_000)
    lm_weight: float = option(4.5, "weight of the n-gram score", 0)
    word_score: float = option(1.0, "added for each word")
    closed_vocabulary: bool = option(False, "write only the lexicon's words and hotwords; on for a small lexicon")
    guess_score: float = option(-3.5, "log10 probability of any new word, before that of its sounds", -100, 100)
    unk_score: float = option(-math.inf, "added for each <unk>, which then stands for any new word", -math.inf)
    spell_aloud: bool = option(False, 'join the names of letters anywhere, and not only after "spell" or "spelled"')
    greedy: bool = option(False, "take each frame's likeliest token, and search no others")
    sil_score: float = option(-2.0, "added for each frame of silence")
    missing_sil_score: float = option(
        -math.inf, "added for each word that ends without a silence; by default estimated", -math.inf, 0
    )
    log_add: bool = option(True, "sum over a sentence's alignments instead of taking the best")
    n_best: int = option(100, "sentences returned", 1, 10_000)
    temperature: float = option(1.0, "divides the logits before the softmax", 0.001)
    blank_penalty: float = option(4.0, "divides the blank's probability", _TINY, 1 / _TINY)
    blank_skip_threshold: float = option(
        0.98, "keep one frame of each run with a blank probability above this; 1 is off", 0.5, 1
    )

    confusion_weight: float = option(1.6, "for phoneme strings: weight of the confusion model", 0.01, 100)

    hotword_bonus: float = option(3.0, "log10 bonus of hotwords that are given without one", -10, 10)
    merge_weights: tuple[float, ...] = option((), "when models are merged: the weight of each", 0, 100)
    llm_search: bool = option(True, "let the LLM steer the search; if off, it rescores the n-best list")
    llm_ngram_discount: float = option(1.75, "times llm_alpha, taken off lm_weight in the final score", 0)
    llm_length_penalty: float = option(-0.5, _LENGTH_PENALTY_HELP)
    llm_threshold: float = option(14.0, _THRESHOLD_HELP, 0, math.inf)

    @classmethod
    def preset_values(cls, name: str | None) -> Mapping[str, Any]:
        """Return the values that one of `PRESETS` sets. No name sets none."""
        if name is not None and name not in PRESETS:
            raise OptionError(f"There is no preset {name!r}. Choose from: {', '.join(PRESETS)}.")
        return PRESETS[name or "default"]

    @property
    def acoustic_scale(self) -> float:
        """`lm_weight` as a WFST decoder states it: ln(10) / `lm_weight`."""
        return _LN_10 / self.lm_weight if self.lm_weight else math.inf

    @cached_property
    def adapts_scale(self) -> bool:
        """Whether the frames' scale is estimated. A changed `lm_weight` or `temperature` states it instead."""
        return self._leaves_to_adapt("lm_weight") and self._leaves_to_adapt("temperature")

    @cached_property
    def adapts_blank(self) -> bool:
        """Whether the blank's bias is estimated. A changed `blank_penalty` states it instead."""
        return self._leaves_to_adapt("blank_penalty")

    @cached_property
    def adapts_sil_score(self) -> bool:
        """Whether the silence gets the score that suits rescaled frames. A changed `sil_score` states it instead."""
        return self.adapts_scale and self._leaves_to_adapt("sil_score")

    @cached_property
    def adapts_missing_silence(self) -> bool:
        """Whether the cost of a missing silence is estimated. A changed `missing_sil_score` states it instead."""
        return self._leaves_to_adapt("missing_sil_score")

    @property
    def clear_mismatch(self) -> float:
        """By how much a reading must fit worse than another, in natural logs, to be plainly not what was said."""
        return _CLEAR_MISMATCH if self.adapts_scale else _UNSCALED_CLEAR_MISMATCH

    @property
    def replaces_an_estimate(self) -> bool:
        """Whether `adapt` is on, and a changed option has taken the place of one of its estimates."""
        return self.adapt and not (self.adapts_blank and self.adapts_sil_score and self.adapts_missing_silence)

    def has_default(self, name: str) -> bool:
        """Whether a numeric option has its declared default, up to the rounding of a printed number."""
        return math.isclose(getattr(self, name), getattr(Options, name), rel_tol=ROUNDING)

    def _leaves_to_adapt(self, name: str) -> bool:
        return self.adapt and (self.keep_estimates or self.has_default(name))

    @staticmethod
    def by_own_names(changes: Mapping[str, Any]) -> dict[str, Any]:
        """Return the changes with `acoustic_scale`, if they have it, converted to `lm_weight`."""
        named = dict(changes)
        if "acoustic_scale" in named:
            scale = checked_value("acoustic_scale", named.pop("acoustic_scale"), float, {"low": 0.01, "high": 1000})
            if "lm_weight" in named:
                raise OptionError("acoustic_scale is another way to give lm_weight. Give only one of them.")
            named["lm_weight"] = _LN_10 / scale
        return named

    def llm_term(self, llm_score: Any, tokens: Any, ngram_part: Any) -> Any:
        # The LLM knows much of what the n-gram does, so it takes over part of that weight, and never more than all.
        """Return what rescoring adds to a score: the LLM's term, less the share of `ngram_part` that it replaces."""
        replaced = min(self.llm_alpha * self.llm_ngram_discount, self.lm_weight)
        replaced_share = replaced / self.lm_weight if replaced else 0.0
        return super().llm_term(llm_score, tokens, ngram_part) - replaced_share * ngram_part


class LlmKeywords(TypedDict, total=False):
    """The fields of `LlmOptions` as keyword arguments, for editors and type checkers."""

    llm_alpha: float
    llm_length_penalty: float
    llm_threshold: float
    llm_batch_size: int
    llm_context_tokens: int
    llm_live: bool
    llm_commas: bool
    numbers_as_words: bool
    spoken_punctuation: bool


class OptionKeywords(LlmKeywords, total=False):
    """The fields of `Options` as keyword arguments."""

    adapt: bool
    keep_estimates: bool
    acoustic_scale: float
    beam_size: int
    beam_threshold: float
    token_beam_size: int
    lm_weight: float
    word_score: float
    closed_vocabulary: bool
    guess_score: float
    unk_score: float
    spell_aloud: bool
    greedy: bool
    sil_score: float
    missing_sil_score: float
    log_add: bool
    n_best: int
    temperature: float
    blank_penalty: float
    blank_skip_threshold: float
    confusion_weight: float
    hotword_bonus: float
    merge_weights: Sequence[float]
    llm_search: bool
    llm_ngram_discount: float
