"""Train a phoneme head on cached encoder states, with CTC and the sequence loss."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from phonebeam import Decoder
from phonebeam.audio.head import HeadShape, PhonemeHead
from phonebeam.neural.optimiser import Optimiser
from phonebeam.training.sequence import sequence_loss

_SAMPLE = 300  # examples that the channels are measured on
_MIN_DEVIATION = 1e-3
_BATCH = 4
_CHANNEL_DROPOUT = 0.2
_LAYER_DROPOUT = 0.1


class Stage(NamedTuple):
    epochs: int
    learning_rate: float = 2e-3
    sequence_weight: float = 0.0  # of a word error, in units of the CTC loss


SEQUENCE_STAGE = Stage(epochs=2, learning_rate=1e-3, sequence_weight=30.0)


class Example(NamedTuple):
    states: Tensor  # float16, with time first
    text: str
    targets: Tensor

    @classmethod
    def of(cls, states: Tensor, text: str, decoder: Decoder) -> Self:
        return cls(states, text, torch.tensor(decoder.encode(text), dtype=torch.long))


def new_head(examples: Sequence[Example], shape: HeadShape, token_count: int) -> PhonemeHead:
    """An untrained head that knows the examples' channels. Their states are standardised in place."""
    head = PhonemeHead(shape, token_count)
    sample = torch.cat([example.states for example in examples[:_SAMPLE]]).float()
    head.mean = sample.mean(0)
    head.deviation = sample.std(0).clamp(min=_MIN_DEVIATION)
    for example in examples:
        example.states.copy_(head.standardised(example.states))
    return head


def train(head: PhonemeHead, examples: Sequence[Example], decoder: Decoder, stage: Stage) -> None:
    """Train on standardised examples, and leave the head ready for inference."""
    lengths = torch.tensor([float(len(example.states)) for example in examples])
    steps = stage.epochs * math.ceil(len(examples) / _BATCH)
    head.train()
    with Optimiser(head, stage.learning_rate, steps, weight_decay=0.1) as optimiser:
        for _ in range(stage.epochs):
            # Examples of nearly one length waste little on padding.
            batches = torch.split((lengths * torch.empty_like(lengths).uniform_(1, 1.1)).argsort(), _BATCH)
            for index in torch.randperm(len(batches)).tolist():
                optimiser.step(_loss(head, [examples[row] for row in batches[index]], decoder, stage))
    head.eval()


def _loss(head: PhonemeHead, batch: Sequence[Example], decoder: Decoder, stage: Stage) -> Tensor:
    states = pad_sequence([example.states for example in batch], batch_first=True).float()
    mask = torch.rand(len(batch), 1, *states.shape[2:]) > _CHANNEL_DROPOUT
    if states.shape[2] > 1:
        mask &= torch.rand(len(batch), 1, states.shape[2], 1) > _LAYER_DROPOUT
    logits = head.logits(states.mul_(mask))
    frames_per_state = logits.shape[1] // states.shape[1]
    lengths = [len(example.states) * frames_per_state for example in batch]
    loss = functional.ctc_loss(
        logits.log_softmax(2).transpose(0, 1),
        torch.cat([example.targets for example in batch]),
        torch.tensor(lengths),
        torch.tensor([len(example.targets) for example in batch]),
        blank=decoder.model.tokens.blank,
        reduction="sum",
        zero_infinity=True,
    ) / sum(lengths)
    if stage.sequence_weight:
        texts = [example.text for example in batch]
        word_errors = sequence_loss(decoder, logits, lengths, texts, columns="model", reduction="sum")
        loss = loss + stage.sequence_weight * word_errors / sum(lengths)
    return loss
