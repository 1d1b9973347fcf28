"""8-bit linear layers for LLMs, whose inputs have a few channels that are far larger than the rest.

Plain rounding would leave the other channels only a step or two. So the largest stay in float32, and the rest are
centred, evened out against the weights (as in SmoothQuant) and mixed by a Hadamard matrix (as in QuaRot).
Each row is rounded by itself, so its result does not depend on the rest of the batch.
"""

import weakref
from collections.abc import Sequence
from functools import cache

import torch
from torch import Tensor, nn

from phonebeam.neural.rounded_weights import RoundedWeights

BLOCK = 32  # channels that are mixed with each other

_OUTLIER_RATIO = 100  # of a channel's largest value to the typical size of all
_MAX_OUTLIERS = 8
_SPREAD_FLOOR = 0.3  # times the mean; a channel that was quiet in the examples may not stay so
_TINY = 1e-12


class Rotation:
    """Prepares an input for all the layers that read it, once."""

    def __init__(self, examples: Tensor, weights: Sequence[Tensor]) -> None:
        """`examples` are the inputs for a text. Its first token is unlike all others, and only shows the outliers."""
        self.mean = examples[1:].mean(dim=0)
        spread = examples[1:].std(dim=0)
        largest = (examples - self.mean).abs().amax(dim=0).topk(_MAX_OUTLIERS)
        self.outliers: list[int] = largest.indices[largest.values > _OUTLIER_RATIO * spread.mean()].tolist()
        self.mean[self.outliers] = 0
        weight_sizes = torch.stack([weight.square().sum(dim=0) for weight in weights]).sum(dim=0).sqrt()
        self._scales = (weight_sizes.clamp(min=_TINY) / (spread + _SPREAD_FLOOR * spread.mean() + _TINY)).sqrt()
        self._weight_scales = 1 / (BLOCK * self._scales)
        self._scales[self.outliers] = 0
        self._weight_scales[self.outliers] = 0
        self._shifts = -self.mean * self._scales
        self._latest: tuple[weakref.ref[Tensor], tuple[Tensor, Tensor]] | None = None

    def rotated_weight(self, weight: Tensor) -> Tensor:
        return _mixed(weight * self._weight_scales)

    def rows(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Each rotated row over its largest size, and those sizes."""
        if self._latest and self._latest[0]() is inputs:
            return self._latest[1]
        rotated = _mixed(torch.addcmul(self._shifts, inputs, self._scales))
        sizes = rotated.abs().amax(dim=-1, keepdim=True).clamp_(min=_TINY)
        rows = (rotated.div_(sizes), sizes)
        self._latest = (weakref.ref(inputs, self._forget), rows)
        return rows

    def _forget(self, _: object) -> None:
        self._latest = None


class RotatedLinear(nn.Module):
    def __init__(self, weight: Tensor, bias: Tensor | None, rotation: Rotation) -> None:
        super().__init__()
        self._rotation = rotation
        self._offsets = nn.functional.linear(rotation.mean, weight, bias)
        self._outlier_weights = {channel: weight[:, channel].clone() for channel in rotation.outliers}
        self._weights = RoundedWeights(rotation.rotated_weight(weight))

    def forward(self, inputs: Tensor) -> Tensor:
        rotated, sizes = self._rotation.rows(inputs)
        outputs = self._weights.times_unit_rows(rotated)
        torch.addcmul(self._offsets, outputs, sizes, out=outputs)
        # A matrix product would add these in an order that depends on the number of rows.
        for channel, weight in self._outlier_weights.items():
            outputs.addcmul_(inputs[..., channel, None], weight)
        return outputs


def _mixed(rows: Tensor) -> Tensor:
    return (rows.reshape(-1, BLOCK) @ _hadamard()).view(rows.shape)


@cache
def _hadamard() -> Tensor:
    matrix = torch.ones(1, 1, device="cpu")
    while len(matrix) < BLOCK:
        matrix = torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]], device="cpu"), matrix)
    return matrix
