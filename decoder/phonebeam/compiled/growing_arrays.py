"""Arrays of records that grow, for compiled code."""

import numpy as np

from phonebeam.compiled.jit import Records, helper


@helper
def with_room(records: Records, used: int, more: int) -> Records:
    """The same array if `more` records fit after the first `used`, and otherwise a larger copy of those."""
    if used + more <= len(records):
        return records
    larger = np.empty(2 * (used + more), records.dtype)
    for place in range(used):
        larger[place] = records[place]
    return larger
