"""A quick grid over a transducer's LM weights, for comparing kinds of fusion fairly. It needs no study."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from phonebeam.core.errors import OptionError
from phonebeam.core.utterance import Utterance
from phonebeam.decoding.hotwords import HotwordSource
from phonebeam.training.cross_validation import cross_validate
from phonebeam.training.error_rates import word_errors

if TYPE_CHECKING:
    from phonebeam.transducer import TransducerDecoder

MIN_UTTERANCES = 5

_ALPHAS = (0.0, 0.1, 0.25, 0.5, 0.8, 1.2, 1.6)
_BETA_SHARES = (0.3, 0.6)  # of lm_alpha
_BETAS_ALONE = (0.0, 0.1, 0.2, 0.4)


class TunedFusion(NamedTuple):
    weights: dict[str, Any]  # the best for all the utterances
    held_out_wer: float  # each utterance with the weights that were best for the others


def tune_fusion(
    decoder: "TransducerDecoder", utterances: Sequence[Utterance], hotwords: HotwordSource = None
) -> TunedFusion:
    """Choose a transducer's `lm_alpha` and `lm_beta` from a small grid, without the LLM.

    Args:
        decoder: The decoder to tune. Its present weights win a tie.
        utterances: Encoder outputs, of which at least five have references.
        hotwords: Hotwords to use instead of the decoder's.

    Returns:
        `weights`, the best options for `with_options`; and `held_out_wer`, the cross-validated WER in percent.
    """
    data = [utterance for utterance in utterances if utterance.reference is not None]
    if len(data) < MIN_UTTERANCES:
        raise OptionError(f"Tuning needs references for at least {MIN_UTTERANCES} utterances, not {len(data)}.")
    plain = decoder.without_llm()
    references = [utterance.reference or "" for utterance in data]
    words = sum(len(plain.normaliser(reference)) for reference in references)

    def errors_with(weights: dict[str, Any]) -> list[int]:
        outcomes = plain.with_options(**weights).decode_utterances(data, hotwords=hotwords).outcomes
        texts = (outcome.required().text for outcome in outcomes)
        return [word_errors(*pair, plain.normaliser) for pair in zip(references, texts, strict=True)]

    candidates = _candidates(plain)
    errors = np.array([errors_with(weights) for weights in candidates])
    held_out = cross_validate(errors, np.zeros(len(errors))).held_out_errors
    return TunedFusion(candidates[int(errors.sum(axis=1).argmin())], 100 * held_out / max(words, 1))


def _candidates(decoder: "TransducerDecoder") -> list[dict[str, float]]:
    options = decoder.options
    if decoder.lm is None:
        pairs = [(options.lm_alpha, beta) for beta in _BETAS_ALONE if options.lm_type == "ilme"]
    elif options.lm_type == "shallow":
        pairs = [(alpha, options.lm_beta) for alpha in _ALPHAS]
    else:
        pairs = [(alpha, round(alpha * share, 2)) for alpha in _ALPHAS for share in _BETA_SHARES]
    unique = dict.fromkeys([(options.lm_alpha, options.lm_beta), *pairs])
    return [{"lm_alpha": alpha, "lm_beta": beta} for alpha, beta in unique]
