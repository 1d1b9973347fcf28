"""The optimiser of every neural model that we train."""

from types import TracebackType
from typing import Self

import torch
from torch import Tensor, nn
from tqdm import tqdm

from phonebeam.core.errors import ModelError

_WARM_UP = 0.1
_MIN_STEPS = 30  # the schedule needs a few steps in each phase


class Optimiser:
    """AdamW on one cycle of `steps`, with clipped gradients and a progress bar."""

    def __init__(self, model: nn.Module, learning_rate: float, steps: int, weight_decay: float) -> None:
        self._weights = [weight for weight in model.parameters() if weight.requires_grad]
        self._adam = torch.optim.AdamW(self._weights, learning_rate, weight_decay=weight_decay)
        self._schedule = torch.optim.lr_scheduler.OneCycleLR(
            self._adam, learning_rate, max(steps, _MIN_STEPS), pct_start=_WARM_UP
        )
        self._bar = tqdm(total=steps, desc="Training", unit=" steps", mininterval=1, leave=False)
        self._recent_loss: float | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self._bar.close()

    def step(self, loss: Tensor) -> None:
        """Update the weights by the gradient of this loss."""
        self._adam.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        if not nn.utils.clip_grad_norm_(self._weights, 1.0).isfinite():
            raise ModelError("Training diverged: the gradient is not finite. Lower the learning rate.")
        self._adam.step()
        self._schedule.step()
        self._recent_loss = 0.98 * (self._recent_loss or loss.item()) + 0.02 * loss.item()
        self._bar.set_postfix(loss=self._recent_loss, refresh=False)
        self._bar.update()
