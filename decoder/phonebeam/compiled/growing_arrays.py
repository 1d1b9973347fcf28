"""Arrays of records that grow, for compiled code."""

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.dtypes import StructType
from phonebeam.compiled.jit import helper


@helper
def with_room(records: NDArray[StructType], used: int, more: int) -> NDArray[StructType]:
    """The same array if `more` records fit after the first `used`, and otherwise a larger copy of those."""
    if used + more <= len(records):
        return records
    larger = np.empty(2 * (used + more), records.dtype)
    for index in range(used):
        larger[index] = records[index]
    return larger
