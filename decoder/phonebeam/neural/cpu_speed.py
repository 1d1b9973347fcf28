"""Faster linear layers for inference on a CPU."""

import logging
from functools import cache
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from phonebeam.core.concurrency import on_fork, usable_cores
from phonebeam.neural.stepped_layers import linear

Module = TypeVar("Module", bound=nn.Module)

_TYPICAL_ROWS = 64
_SMALLEST_HALF = 2.0**-24
MIN_WEIGHTS = 100_000  # below this, the call costs more than it saves

# torch counts the host's cores. In a container, threads beyond its quota would stall each other.
if torch.get_num_threads() > usable_cores():
    torch.set_num_threads(usable_cores())
# OpenMP's threads do not survive a fork, and a child that asked for them would wait for ever.
on_fork(lambda: torch.set_num_threads(1))


class _PackedLinear(nn.Module):
    """A float32 linear layer whose weights are laid out for oneDNN once instead of on every call."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self._packed = torch.ops.mkldnn._reorder_linear_weight(weight.detach(), _TYPICAL_ROWS)
        self.bias = None if bias is None else bias.detach()

    def __reduce__(self) -> tuple[Any, ...]:
        """The packed layout cannot be pickled, and the machine that unpickles it may not have it."""
        return _fastest_linear, (self.weight, self.bias)

    @property
    def weight(self) -> Tensor:
        """For the few models that read it directly."""
        weight: Tensor = self._packed.to_dense()
        return weight

    def forward(self, inputs: Tensor) -> Tensor:
        outputs: Tensor = torch.ops.mkldnn._linear_pointwise(inputs, self._packed, self.bias, "none", [], "")
        return outputs


class _HalfLinear(nn.Module):
    """Computes in float32 from weights that are kept in 16 bits, so half as much memory is read for each call."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self.bias = None if bias is None else bias.detach()
        self._packed = torch.ops.quantized.linear_prepack_fp16(weight.detach().contiguous(), self.bias)

    def __reduce__(self) -> tuple[Any, ...]:
        return _fastest_linear, (self.weight, self.bias)

    @property
    def weight(self) -> Tensor:
        weight: Tensor = torch.ops.quantized.linear_unpack_fp16(self._packed)[0]
        return weight

    def forward(self, inputs: Tensor) -> Tensor:
        outputs: Tensor = torch.ops.quantized.linear_dynamic_fp16(inputs, self._packed)
        return outputs


def speed_up_on_cpu(model: Module) -> Module:
    """For inference only. Live decoding multiplies few rows at a time, where this is 1.5 to 2 times as fast."""
    for parent in list(model.modules()):
        for name, layer in parent.named_children():
            if type(layer) is nn.Linear and _is_worth_packing(layer.weight) and _works(_PackedLinear):
                setattr(parent, name, _fastest_linear(layer.weight, layer.bias))
    return model


def _is_worth_packing(weight: Tensor) -> bool:
    return weight.is_cpu and weight.dtype == torch.float32 and weight.numel() >= MIN_WEIGHTS


@cache
def _works(layer_class: type[_PackedLinear] | type[_HalfLinear]) -> bool:
    """Both use private operators of torch. If those are gone or have changed, layers stay as they are."""
    log = logging.getLogger("phonebeam")
    if not torch.backends.mkldnn.is_available() or not torch.backends.cpu.get_cpu_capability().startswith("AVX"):  # type: ignore[no-untyped-call]
        log.info("Packed linear layers need an x86 processor with AVX2, so torch's own are used.")
        return False
    weight = torch.arange(12, dtype=torch.float32, device="cpu").reshape(3, 4)
    try:
        layer = layer_class(weight, weight[:, 0].clone())
        works = torch.allclose(layer(weight), weight @ weight.T + weight[:, 0]) and torch.equal(layer.weight, weight)
    except (AttributeError, RuntimeError, TypeError):
        works = False
    if not works:
        log.warning("An operator for packed linear layers does not work in this torch, so models will be slower.")
    return works


def _fastest_linear(weight: Tensor, bias: Tensor | None) -> nn.Module:
    # Most LLMs are published in 16 bits, and lose nothing.
    if torch.allclose(weight.detach().half().float(), weight, rtol=0, atol=_SMALLEST_HALF) and _works(_HalfLinear):
        return _HalfLinear(weight, bias)
    if _works(_PackedLinear):
        return _PackedLinear(weight, bias)
    return linear(weight, bias)
