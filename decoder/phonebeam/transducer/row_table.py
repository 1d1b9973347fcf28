"""A tensor whose rows are read and written a few at a time."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor


class RowTable:
    """On the CPU it indexes through NumPy, which for a few rows is several times as fast as torch."""

    def __init__(self, rows: Tensor, capacity: int = 0) -> None:
        """Make a table of at least `capacity` rows that begins with `rows`."""
        self.tensor = rows
        if capacity > len(rows):
            self.tensor = rows.new_empty(capacity, *rows.shape[1:])
            self.tensor[: len(rows)] = rows
        self._array: NDArray[Any] | None = None
        if rows.is_cpu and rows.dtype != torch.bfloat16:
            self._array = self.tensor.numpy()

    def read(self, indices: NDArray[np.int64]) -> Tensor:
        if self._array is None:
            return self.tensor[torch.from_numpy(indices)]
        return torch.from_numpy(self._array.take(indices, axis=0))

    def write(self, indices: NDArray[np.int64], rows: Tensor) -> None:
        if self._array is None:
            self.tensor[torch.from_numpy(indices)] = rows
        else:
            self._array[indices] = rows.numpy()
