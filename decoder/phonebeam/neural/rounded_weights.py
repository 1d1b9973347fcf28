"""A matrix in 8 bits, on whichever of torch's engines works on this processor."""

import logging
import warnings
from functools import cache

import torch
from torch import Tensor

from phonebeam.core.concurrency import fork_safe_lock

_MAX_WEIGHT = 127
# On x86 inputs get 7 bits, since AVX2 adds pairs of products in 16.
_INPUT_STEP = 1 / 63.49
_INPUT_ZERO = 64
_TINY = 1e-12
_NO_ENGINE = "none"

_engine_lock = fork_safe_lock()


class RoundedWeights:
    """[outputs, inputs] weights, with a step for each output."""

    def __init__(self, weight: Tensor, engine: str | None = None) -> None:
        self._engine = engine or working_engine() or _NO_ENGINE
        steps = weight.detach().abs().amax(dim=1).clamp(min=_TINY) / _MAX_WEIGHT
        zeros = torch.zeros(len(weight), dtype=torch.long)
        with warnings.catch_warnings(action="ignore"), _engine_lock:  # torch announces that these operators will move
            rounded = torch.quantize_per_channel(weight.detach().contiguous(), steps, zeros, 0, torch.qint8)
            # The engine is a setting of the whole process, but only packing reads it.
            before = torch.backends.quantized.engine
            try:
                torch.backends.quantized.engine = self._engine
                self._packed = torch.ops.quantized.linear_prepack(rounded, None)
            finally:
                if before != _NO_ENGINE:  # which cannot be set
                    torch.backends.quantized.engine = before
        self._extremes = torch.zeros(1, weight.shape[1], dtype=torch.float32)
        self._extremes[0, :2] = torch.tensor([1, -1])

    def unpacked(self) -> Tensor:
        weight: Tensor = torch.ops.quantized.linear_unpack(self._packed)[0].dequantize()
        return weight

    def times(self, rows: Tensor) -> Tensor:
        """The product with [..., inputs] rows, which are rounded to steps that span them all."""
        outputs: Tensor = torch.ops.quantized.linear_dynamic(rows, self._packed, self._engine != "qnnpack")
        return outputs

    def times_unit_rows(self, rows: Tensor) -> Tensor:
        """The product with rows between -1 and 1. Their steps are fixed, so no row's result depends on another."""
        if self._engine in ("x86", "fbgemm"):
            outputs: Tensor = torch.ops.quantized.linear_with_input_q_dq_qweight_dq_output_fp32(
                rows, _INPUT_STEP, _INPUT_ZERO, self._packed
            )
            return outputs
        # The other engines cannot be told the steps, so one more row shows them the range.
        outputs = self.times(torch.cat([rows.flatten(0, -2), self._extremes]))
        return outputs[:-1].view(*rows.shape[:-1], -1)


@cache
def working_engine() -> str | None:
    """torch's chosen engine if it works, and otherwise the first that does. On Apple silicon, torch chooses none."""
    weight = torch.linspace(-1, 1, 128, device="cpu").reshape(4, 32)
    for engine in (torch.backends.quantized.engine, *torch.backends.quantized.supported_engines):
        if engine == _NO_ENGINE:
            continue
        try:
            rounded = RoundedWeights(weight, engine)
            products = (rounded.times(weight), rounded.times_unit_rows(weight))
        except (AttributeError, RuntimeError, TypeError):  # the operators are private to torch
            continue
        if all(torch.allclose(product, weight @ weight.T, atol=0.4) for product in products):
            return engine
    logging.getLogger("phonebeam").warning(
        "torch has no 8-bit operators that work on this processor, so models run in float32, which is slower."
    )
    return None
