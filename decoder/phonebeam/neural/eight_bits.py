"""Speech encoders with 8-bit weights: about twice as fast on a CPU, in a quarter of the memory."""

from typing import Any

from torch import Tensor, nn

from phonebeam.neural.cpu_speed import MIN_WEIGHTS, Module, speed_up_on_cpu
from phonebeam.neural.rounded_weights import RoundedWeights, working_engine

_TINY = 1e-12


class _EightBitLinear(nn.Module):
    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self.bias = None if bias is None else bias.detach().clone()
        self._weights = RoundedWeights(weight)

    def __reduce__(self) -> tuple[Any, ...]:
        return _EightBitLinear, (self._weights.unpacked(), self.bias)

    def forward(self, inputs: Tensor) -> Tensor:
        # torch rounds all rows alike, so one large frame would leave the others only a few steps.
        sizes = inputs.abs().amax(dim=-1, keepdim=True).clamp_(min=_TINY)
        outputs = self._weights.times(inputs / sizes)
        outputs.mul_(sizes)
        if self.bias is not None:
            outputs.add_(self.bias)
        return outputs


class _EightBitConvolution(nn.Module):
    """A convolution without padding or groups is a linear layer over windows of its input."""

    def __init__(self, layer: nn.Conv1d) -> None:
        super().__init__()
        self._size = layer.kernel_size[0]
        self._stride = layer.stride[0]
        self.linear = _EightBitLinear(layer.weight.transpose(1, 2).flatten(1), layer.bias)

    def forward(self, inputs: Tensor) -> Tensor:
        """[batch, channels, time] in and out."""
        windows = inputs.transpose(1, 2).unfold(1, self._size, self._stride).transpose(2, 3).flatten(2)
        outputs: Tensor = self.linear(windows)
        return outputs.transpose(1, 2)


def in_eight_bits(model: Module) -> Module:
    """For inference on a CPU. Where torch has no 8-bit operators, the model keeps its precision."""
    if not working_engine():
        return speed_up_on_cpu(model)
    for parent in list(model.modules()):
        for name, layer in parent.named_children():
            if type(layer) is nn.Linear and layer.weight.numel() >= MIN_WEIGHTS:
                setattr(parent, name, _EightBitLinear(layer.weight, layer.bias))
            elif type(layer) is nn.Conv1d and layer.weight.numel() >= MIN_WEIGHTS and _is_plain(layer):
                setattr(parent, name, _EightBitConvolution(layer))
    return model


def _is_plain(layer: nn.Conv1d) -> bool:
    return (layer.groups, layer.padding, layer.dilation) == (1, (0,), (1,))
