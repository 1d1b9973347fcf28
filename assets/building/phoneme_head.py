"""Train a phoneme head with CTC on cached encoder states."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from phonebeam.audio.head import HeadShape, PhonemeHead
from phonebeam.ctc.model.pronouncing import Dictionary, pronounce
from phonebeam.neural.optimiser import Optimiser
from phonebeam.vocabulary.tokens import Tokens

_SAMPLE = 300  # examples that the channels are measured on
_MIN_DEVIATION = 1e-3
_BATCH = 4
_LEARNING_RATE = 2e-3
_CHANNEL_DROPOUT = 0.2
_LAYER_DROPOUT = 0.1


class Example(NamedTuple):
    states: Tensor  # float16, with time first
    targets: Tensor


def targets_of(text: str, model: Dictionary) -> Tensor:
    """Each word's usual pronunciation, or a guess if the lexicon lacks it."""
    words = [word for written in model.normaliser(text) for word in pronounce(written, model)]
    return torch.tensor([token for word in words for token in word.pronunciations[0]], dtype=torch.long)


def train_head(examples: Sequence[Example], shape: HeadShape, tokens: Tokens, epochs: int) -> PhonemeHead:
    """The examples' states are standardised in place."""
    torch.manual_seed(0)
    head = PhonemeHead(shape, len(tokens))
    sample = torch.cat([example.states for example in examples[:_SAMPLE]]).float()
    head.mean = sample.mean(0)
    head.deviation = sample.std(0).clamp(min=_MIN_DEVIATION)
    for example in examples:
        example.states.copy_(head.standardised(example.states))
    lengths = torch.tensor([float(len(example.states)) for example in examples])
    steps = epochs * math.ceil(len(examples) / _BATCH)
    with Optimiser(head, _LEARNING_RATE, steps, weight_decay=0.1) as optimiser:
        for _ in range(epochs):
            # Examples of nearly one length waste little on padding.
            batches = torch.split((lengths * torch.empty_like(lengths).uniform_(1, 1.1)).argsort(), _BATCH)
            for index in torch.randperm(len(batches)).tolist():
                optimiser.step(_loss(head, [examples[row] for row in batches[index]], shape, tokens.blank))
    return head.eval()


def _loss(head: PhonemeHead, batch: Sequence[Example], shape: HeadShape, blank: int) -> Tensor:
    states = pad_sequence([example.states for example in batch], batch_first=True).float()
    channel_mask = torch.rand(len(batch), 1, *states.shape[2:]) > _CHANNEL_DROPOUT
    states *= channel_mask & (torch.rand(len(batch), 1, states.shape[2], 1) > _LAYER_DROPOUT)
    lengths = [len(example.states) * shape.frames_per_state for example in batch]
    return functional.ctc_loss(
        head.logits(states).log_softmax(2).transpose(0, 1),
        torch.cat([example.targets for example in batch]),
        torch.tensor(lengths),
        torch.tensor([len(example.targets) for example in batch]),
        blank=blank,
        reduction="sum",
        zero_infinity=True,
    ) / sum(lengths)
