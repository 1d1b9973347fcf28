"""A loss that knows the language model: the expected word errors of the decoder's sentences. It needs torch."""

import logging
import math
from collections.abc import Sequence
from functools import cache
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from phonebeam.core.errors import LogitsError, OptionError
from phonebeam.core.frames import unpad
from phonebeam.ctc.decoder import Decoder, training_batch
from phonebeam.ctc.inputs.columns import Columns, ColumnSource
from phonebeam.ctc.kernel.forced import Sentences
from phonebeam.ctc.kernel.forward_backward import log_likelihoods, weighted_gradient
from phonebeam.ctc.scoring.alignments import column_numbers
from phonebeam.ctc.scoring.training_batch import Candidates
from phonebeam.vocabulary.alphabet import Alphabet

__all__ = ["sequence_loss"]

_LOWEST_SCORE = -1e30  # for a sentence that its frames cannot hold
_PROBABILITY_SUM_TOLERANCE = 0.02


def sequence_loss(
    decoder: Decoder,
    logits: Tensor,
    lengths: Any,
    references: Sequence[str],
    *,
    columns: ColumnSource = "auto",
    n_best: int = 8,
    scale: float = 0.12,
    reduction: Literal["mean", "sum", "none"] = "mean",
) -> Tensor:
    """Return the expected word errors of a batch, as a loss for a network that CTC has already trained.

    Each utterance's reference and the search's best sentences are scored as by `Decoder.score`, but without `adapt`,
    skipped blanks or an LLM. A softmax of those scores weighs each sentence's word errors.

    Args:
        decoder: The decoder that the network is for. Its lexicon, n-gram, hotwords and options apply.
        logits: A [batch, frames, tokens] tensor of logits or log-probabilities, on any device.
        lengths: Each utterance's number of frames. Later frames are never read, and may hold NaN.
        references: What was said, one text for each utterance.
        columns: The order of the logits' columns, as for `Decoder.decode`. State it if the network is still poor.
        n_best: The most sentences to take from the search, up to the decoder's own `n_best`.
        scale: Multiplies the scores before the softmax. A lower one lets the network learn from more distant rivals.
        reduction: "none" for each utterance's expected errors, "sum" for their sum, or "mean" for that sum divided
            by the number of words in the references.

    Returns:
        A tensor on the logits' device, in float32 unless they are in float64.

    Raises:
        LogitsError: An item or a length cannot be used. The message names the item.
        OptionError: Another argument cannot be used.
        PronunciationError: A reference has a word whose pronunciation cannot be guessed.
    """
    _check_settings(n_best, scale, reduction)
    if not isinstance(logits, Tensor) or not logits.is_floating_point():
        raise LogitsError("Give the logits as one [batch, frames, tokens] tensor of floating-point numbers.")
    on_cpu = logits.cpu()
    items = unpad(on_cpu, lengths)
    if not items:
        raise LogitsError("The batch is empty.")
    if isinstance(references, str) or [isinstance(text, str) for text in references] != [True] * len(items):
        raise OptionError(f"references must be a list with one text for each of the {len(items)} items.")
    batch = training_batch(decoder, items, columns)
    for notice in batch.order.notices:
        _warn_once(notice)
    counts = list(map(len, items))
    is_given = torch.arange(logits.shape[1], device="cpu") < torch.tensor(counts, device="cpu")[:, None]
    frames = torch.split(_frame_scores(on_cpu[is_given].double(), batch.order, decoder), counts)
    candidates = batch.candidates(references, n_best)
    missing_silence = math.exp(decoder.options.missing_sil_score)
    losses = torch.stack(
        [_expected_errors(*item, missing_silence, scale) for item in zip(frames, candidates, strict=True)]
    )
    if reduction != "none":
        losses = losses.sum()
    if reduction == "mean":
        losses = losses / max(sum(item.reference_words for item in candidates), 1)
    return losses.to(torch.promote_types(logits.dtype, torch.float32)).to(logits.device)


def _check_settings(n_best: int, scale: float, reduction: str) -> None:
    if not isinstance(n_best, int) or n_best < 1:
        raise OptionError(f"n_best must be a whole number of 1 or more, not {n_best!r}.")
    if not 0 < scale < math.inf:
        raise OptionError(f"scale must be above 0, not {scale!r}.")
    if reduction not in ("mean", "sum", "none"):
        raise OptionError(f"reduction must be mean, sum or none, not {reduction!r}.")


@cache
def _warn_once(notice: str) -> None:
    logging.getLogger("phonebeam").warning(notice)


def _frame_scores(logits: Tensor, order: Columns, decoder: Decoder) -> Tensor:
    """[frames, tokens] log-probabilities in the model's order, with the decoder's temperature and penalties."""
    tokens = decoder.model.tokens
    options = decoder.options
    if len(logits) and logits.min() >= 0 and (logits.sum(1) - 1).abs().max() < _PROBABILITY_SUM_TOLERANCE:
        raise LogitsError("These are probabilities. Give the logits from before the softmax.")
    scores = logits[:, list(column_numbers(order, tokens, logits.shape[1]))]
    scores = (scores / options.temperature).log_softmax(1)
    if tokens.other_blanks:
        scores = scores.clone()
        scores[:, tokens.blank] = scores[:, [tokens.blank, *tokens.other_blanks]].amax(1)
    penalties = scores.new_zeros(len(tokens))
    penalties[tokens.blank] = -math.log(options.blank_penalty)
    if tokens.silence is not None:
        penalties[tokens.silence] = options.sil_score
    if tokens.alphabet:
        return _in_plain_columns(scores + penalties, tokens.alphabet)
    return scores + penalties


def _in_plain_columns(scores: Tensor, alphabet: Alphabet) -> Tensor:
    """The scores as the search has them, where tokens that differ only in their form share a column."""
    columns = [column for column, members in alphabet.members.items() for _ in members]
    tokens = [token for members in alphabet.members.values() for token in members]
    indices = torch.tensor(columns, device="cpu").expand(len(scores), -1)
    return torch.full_like(scores, -math.inf).scatter_reduce(1, indices, scores[:, tokens], "amax")


def _expected_errors(frames: Tensor, candidates: Candidates, missing_silence: float, scale: float) -> Tensor:
    acoustic: Tensor = _AcousticScores.apply(frames, candidates.sentences, missing_silence)  # type: ignore[no-untyped-call]
    scores = (acoustic + frames.new_tensor(candidates.language_scores)).clamp(min=_LOWEST_SCORE)
    return (scale * scores).softmax(0) @ frames.new_tensor(candidates.errors)


class _AcousticScores(torch.autograd.Function):
    """Each sentence's CTC score against one utterance's frames, over all its pronunciations and alignments."""

    @staticmethod
    def forward(context: Any, frames: Tensor, sentences: Sentences, missing_silence: float) -> Tensor:
        context.arguments = (sentences, np.exp(frames.detach().numpy(), order="C"), missing_silence)
        return torch.from_numpy(log_likelihoods(*context.arguments))

    @staticmethod
    @once_differentiable
    def backward(context: Any, weights: Tensor) -> tuple[Tensor, None, None]:
        sentences, frames, missing_silence = context.arguments
        gradient = weighted_gradient(sentences, frames, missing_silence, weights.contiguous().numpy())
        return torch.from_numpy(gradient), None, None
