"""Numbering transcripts, so that tables can hold what the models made of each."""

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.jit import NONE, compiled_brief, inlined
from phonebeam.transducer.paths import Indices, Paths

# The rows of `transcripts`, which has a column for each slot:
KEY = 0
PARENT = 1  # the slot of the transcript without its last token
TOKEN = 2

Transcripts = NDArray[np.int64]


@compiled_brief
def look_up(
    paths: Paths, transcripts: Transcripts, buckets: Indices, used: int, requests: Indices, first_frame: int
) -> tuple[int, int]:
    """Give each path its slot, and list those that the joint must score.

    A new transcript takes the next slot, so there must be as many free ones as paths.

    Args:
        paths: The active paths.
        transcripts: What each slot holds.
        buckets: A hash table of slots.
        used: The number of slots in use.
        requests: Gets the listed paths' slots in row 0, and their frames in row 1.
        first_frame: The frame that those are counted from.

    Returns:
        The new number of slots in use, and the number of paths that were listed.
    """
    count = 0
    for path in paths:
        bucket = _bucket(transcripts, buckets, path.key)
        if buckets[bucket] == NONE:
            transcripts[KEY, used] = path.key
            transcripts[PARENT, used] = buckets[_bucket(transcripts, buckets, path.parent_key)]
            transcripts[TOKEN, used] = path.token
            buckets[bucket] = used
            used += 1
        path.slot = buckets[bucket]
        if not path.is_scored:
            requests[0, count] = path.slot
            requests[1, count] = path.frame - first_frame
            count += 1
    return used, count


@compiled_brief
def fill_buckets(transcripts: Transcripts, buckets: Indices, used: int) -> None:
    """Enter the first `used` slots into an empty hash table, whose size is a power of two."""
    for slot in range(used):
        buckets[_bucket(transcripts, buckets, transcripts[KEY, slot])] = slot


@inlined
def _bucket(transcripts: Transcripts, buckets: Indices, key: int) -> int:
    """The bucket that has this transcript, or would have it."""
    mask = len(buckets) - 1
    bucket = key & mask
    while buckets[bucket] != NONE and transcripts[KEY, buckets[bucket]] != key:
        bucket = (bucket + 1) & mask
    return bucket
