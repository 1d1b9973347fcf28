"""A tensor or an array whose rows are read and written a few at a time."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

# A tensor, or for a model that `takes_arrays` a NumPy array. What is done with one must work on both.
Rows: TypeAlias = Any


def concatenated(parts: Sequence[Rows]) -> Rows:
    if isinstance(parts[0], Tensor):
        return torch.cat(list(parts))
    return np.concatenate(parts)


class RowTable:
    """It gives rows of the kind that it was made from.

    On the CPU it indexes a tensor through NumPy too, which for a few rows is several times as fast as torch.
    """

    def __init__(self, rows: Rows) -> None:
        self._holds_tensor = isinstance(rows, Tensor)
        self._hold(rows)

    def _hold(self, rows: Rows) -> None:
        self.rows = rows
        self._array: NDArray[Any] | None = None
        if not self._holds_tensor:
            self._array = rows
        elif rows.is_cpu and rows.dtype != torch.bfloat16:
            self._array = rows.numpy()

    def keep(self, indices: NDArray[np.int64], capacity: int) -> None:
        """Move these rows to the front. If the table must grow to `capacity`, its new rows are zero."""
        kept = self.read(indices)
        if capacity > len(self.rows):
            shape = (capacity, *kept.shape[1:])
            self._hold(kept.new_zeros(shape) if self._holds_tensor else np.zeros(shape, kept.dtype))
        self.write(slice(len(indices)), kept)

    def read(self, indices: NDArray[np.int64]) -> Rows:
        if self._array is None:
            return self.rows[torch.from_numpy(indices)]
        rows = self._array.take(indices, 0)
        if self._holds_tensor:
            return torch.from_numpy(rows)
        return rows

    def write(self, indices: slice, rows: Rows) -> None:
        if self._array is None:
            self.rows[indices] = rows
        elif self._holds_tensor:
            self._array[indices] = rows.numpy()
        else:
            self._array[indices] = rows
