"""The small network that turns a frozen encoder's states into phoneme logits."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

_KERNEL = 5
_FRAME_WIDTH = 128


class HeadShape(NamedTuple):
    layers: tuple[int, ...]  # of the encoder, counted from 1
    hidden: int
    width: int
    convolutions: int
    frames_per_state: int

    @property
    def reach(self) -> int:
        """The states that the head reads on each side."""
        return (self.convolutions + 1) * (_KERNEL // 2)


class PhonemeHead(nn.Module):
    mean: Tensor
    deviation: Tensor

    def __init__(self, shape: HeadShape, token_count: int) -> None:
        super().__init__()
        # Of each channel in the training data. A few channels are far larger than the rest.
        self.register_buffer("mean", torch.zeros(len(shape.layers), shape.hidden))
        self.register_buffer("deviation", torch.ones(len(shape.layers), shape.hidden))
        self.narrow = nn.Linear(len(shape.layers) * shape.hidden, shape.width)
        self.contexts = nn.ModuleList(_Context(shape.width) for _ in range(shape.convolutions))
        self.split = nn.Linear(shape.width, shape.frames_per_state * _FRAME_WIDTH)
        # A state's frames start out alike. Otherwise CTC settles on one of them, and never uses the others.
        for weights in (self.split.weight.data, self.split.bias.data):
            weights.copy_(torch.cat([weights[:_FRAME_WIDTH]] * shape.frames_per_state))
        self.frame_context = _Context(_FRAME_WIDTH)
        self.output = nn.Linear(_FRAME_WIDTH, token_count)
        self.dropout = nn.Dropout(0.1)

    def forward(self, states: Tensor) -> Tensor:
        """[batch, states, layers, hidden] -> [batch, frames, tokens]"""
        return self.logits(self.standardised(states))

    def standardised(self, states: Tensor) -> Tensor:
        return _normalised((states - self.mean) / self.deviation)

    def logits(self, standardised: Tensor) -> Tensor:
        hidden = self.narrow(standardised.flatten(2))
        for context in self.contexts:
            hidden = context(hidden)
        frames = self.split(self.dropout(_normalised(hidden))).reshape(len(hidden), -1, _FRAME_WIDTH)
        logits: Tensor = self.output(functional.gelu(self.frame_context(frames)))
        return logits


class _Context(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.convolution = nn.Conv1d(width, width, _KERNEL, padding=_KERNEL // 2)

    def forward(self, hidden: Tensor) -> Tensor:
        added: Tensor = self.convolution(functional.gelu(_normalised(hidden)).transpose(1, 2))
        return hidden + added.transpose(1, 2)


def _normalised(states: Tensor) -> Tensor:
    return functional.layer_norm(states, states.shape[-1:])
