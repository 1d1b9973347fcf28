"""What the searches keep: paths through the lattice, as rows of an array, and the pool that merges them."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.jit import Record, Records, helper, inlined, record_type

NONE = -1

# A path is all alignments of one transcript that have reached one frame. The likeliest of them gives the times.
PATH = record_type(
    key=np.int64,  # a hash of the transcript
    parent_key=np.int64,  # and of the transcript without its last token
    token=np.int64,
    length=np.int64,
    frame=np.int64,
    score=np.float64,
    likeliest=np.float64,
    bonus=np.float64,  # the part of the score that depends on the transcript alone
    last=np.int64,  # the likeliest alignment's last emission
    anchor=np.int64,  # what that was at the latest checkpoint
    # An emission is only written down once its path has survived the step.
    new_frame=np.int64,
    new_duration=np.int64,
    new_log_probability=np.float64,
)
EMISSION = record_type(
    token=np.int32,
    frame=np.int32,
    duration=np.int32,
    log_probability=np.float32,  # among the labels, by the transducer alone
    previous=np.int64,
)


class Pool(NamedTuple):
    """Paths by transcript and frame. A row of `shares` splits a score by the labels emitted on the path's frame,
    so that their limit is exact after merging."""

    paths: Records
    shares: NDArray[np.float64]
    places: NDArray[np.int64]  # a hash table of rows
    size: NDArray[np.int64]  # one number: the rows in use


def first_path(blank: int, tokens_per_frame: int) -> tuple[Records, NDArray[np.float64]]:
    """The empty transcript at frame 0, and its shares."""
    paths, shares = np.zeros(1, PATH), np.full((1, tokens_per_frame + 1), -math.inf)
    paths["token"], shares[0, 0] = blank, 0.0
    paths["last"] = paths["anchor"] = paths["new_frame"] = NONE
    return paths, shares


@inlined
def extended_key(key: int, token: int) -> int:
    """SplitMix64's mixing. Two transcripts get one key with a chance of 2**-64."""
    mixed = np.uint64(key) + np.uint64(token + 1) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(mixed ^ (mixed >> np.uint64(31)))  # type: ignore[return-value]


@helper
def new_pool(capacity: int, share_count: int) -> Pool:
    table_size = 4
    while table_size < 2 * capacity:
        table_size *= 2
    places = np.full(table_size, NONE, np.int64)
    return Pool(np.empty(capacity, PATH), np.empty((capacity, share_count)), places, np.zeros(1, np.int64))


@inlined
def _place(pool: Pool, key: int, frame: int) -> int:
    """Where the hash table has this path, or would have it."""
    mask = len(pool.places) - 1
    place = (key + frame) & mask
    while pool.places[place] != NONE:
        path = pool.paths[pool.places[place]]
        if path.key == key and path.frame == frame:
            break
        place = (place + 1) & mask
    return place


@inlined
def find(pool: Pool, key: int, frame: int) -> int:
    row: int = pool.places[_place(pool, key, frame)]
    return row


@inlined
def merged(first: float, second: float, log_add: bool) -> float:
    if not log_add or min(first, second) == -math.inf:
        return max(first, second)
    return max(first, second) + math.log1p(math.exp(-abs(first - second)))


@inlined
def add(pool: Pool, step: Record, count: int, log_add: bool) -> None:
    """`step` is a path with one share, that of `count` labels on its frame."""
    place = _place(pool, step.key, step.frame)
    row = pool.places[place]
    if row == NONE:
        row = pool.places[place] = pool.size[0]
        pool.size[0] += 1
        for other in range(pool.shares.shape[1]):
            pool.shares[row, other] = -math.inf
        total, is_likeliest = step.score, True
    else:
        total, is_likeliest = merged(pool.paths[row].score, step.score, log_add), step.score > pool.paths[row].likeliest
    if is_likeliest:
        pool.paths[row] = step
        pool.paths[row].likeliest = step.score
    pool.paths[row].score = total
    pool.shares[row, count] = merged(pool.shares[row, count], step.score, log_add)


@inlined
def fill(pool: Pool, paths: Records, shares: NDArray[np.float64]) -> None:
    """Put different paths into an empty pool, in their order."""
    for row in range(len(paths)):
        pool.places[_place(pool, paths[row].key, paths[row].frame)] = row
        pool.paths[row] = paths[row]
        for count in range(shares.shape[1]):
            pool.shares[row, count] = shares[row, count]
    pool.size[0] = len(paths)


@helper
def best_rows(pool: Pool, first_frame: int, end_frame: int, count: int, floor: float) -> NDArray[np.int64]:
    """Of the paths in these frames that reach `floor`, the best `count`, best first."""
    rows, costs, found = np.empty(pool.size[0], np.int64), np.empty(pool.size[0]), 0
    for row in range(pool.size[0]):
        path = pool.paths[row]
        if first_frame <= path.frame < end_frame and path.score >= floor:
            rows[found], costs[found] = row, -path.score
            found += 1
    return rows[np.argsort(costs[:found])[:count]]
