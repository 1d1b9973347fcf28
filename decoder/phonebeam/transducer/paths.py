"""What the searches keep: paths through the lattice, as rows of an array, and the pool that merges them."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.dtypes import Bool, Float32, Float64, Int32, Int64, Struct, dtype_of, int64
from phonebeam.compiled.jit import NONE, helper, inlined


class BeamPath(Struct):
    """All alignments of one transcript that have reached one frame. The best of them gives the times."""

    key: Int64  # a hash of the transcript
    parent_key: Int64  # a hash of the transcript without its last token
    token: Int64
    words_key: Int64  # a hash of the transcript without its capitals and punctuation
    length: Int64
    frame: Int64
    score: Float64
    viterbi_score: Float64  # of the best alignment
    bonus: Float64  # the part of the score that depends on the transcript alone
    last: Int64  # the best alignment's last emission
    last_at_checkpoint: Int64
    slot: Int64  # of the transcript in the state cache, while the path is active
    is_scored: Bool  # the last step scored this transcript at this frame, and its arcs were kept
    # An emission is only recorded once its path has survived the step.
    new_frame: Int64
    new_duration: Int64
    new_log_probability: Float64


class Emission(Struct):
    """One token of an alignment, linked to the one before it."""

    token: Int32
    frame: Int32
    duration: Int32
    log_probability: Float32  # among the labels, by the transducer alone
    previous: Int64


PATH = dtype_of(BeamPath)
EMISSION = dtype_of(Emission)

Paths = NDArray[BeamPath]
Emissions = NDArray[Emission]
# A row splits a path's score by the number of labels emitted on its frame, so that their limit is exact after merging.
Shares = NDArray[np.float64]
Indices = NDArray[np.int64]


class Pool(NamedTuple):
    """Paths by transcript and frame. Adding one that is already there merges the two."""

    paths: Paths
    shares: Shares
    buckets: Indices  # a hash table of rows
    size: NDArray[np.int64]  # one number: the rows in use


class Ranking(NamedTuple):
    """Rows of a pool, each with the cost by which they are sorted."""

    rows: Indices
    costs: NDArray[np.float64]


def first_path(blank: int, tokens_per_frame: int) -> tuple[Paths, Shares]:
    """The empty transcript at frame 0, and its shares."""
    paths = np.zeros(1, PATH)
    shares = np.full((1, tokens_per_frame + 1), -math.inf)
    paths["token"] = blank
    shares[0, 0] = 0.0
    paths["last"] = NONE
    paths["last_at_checkpoint"] = NONE
    paths["new_frame"] = NONE
    return paths, shares


@inlined
def extended_key(key: int, token: int) -> int:
    """SplitMix64's mixing. Two transcripts get one key with a chance of 2**-64."""
    mixed = np.uint64(key) + np.uint64(token + 1) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return int64(mixed ^ (mixed >> np.uint64(31)))


@helper
def new_pool(capacity: int, share_count: int) -> Pool:
    """A pool for `fill` to begin."""
    table_size = 4
    while table_size < 2 * capacity:
        table_size *= 2
    buckets = np.empty(table_size, np.int64)
    return Pool(np.empty(capacity, PATH), np.empty((capacity, share_count)), buckets, np.empty(1, np.int64))


@inlined
def _bucket(pool: Pool, key: int, frame: int) -> int:
    """The bucket of the hash table that has this path, or would have it."""
    mask = len(pool.buckets) - 1
    bucket = (key + frame) & mask
    while pool.buckets[bucket] != NONE:
        path = pool.paths[pool.buckets[bucket]]
        if path.key == key and path.frame == frame:
            break
        bucket = (bucket + 1) & mask
    return bucket


@inlined
def find(pool: Pool, key: int, frame: int) -> int:
    """The row of this path, or NONE."""
    row: int = pool.buckets[_bucket(pool, key, frame)]
    return row


@inlined
def merge_scores(first: float, second: float, log_add: bool) -> float:
    """The score of two paths together: the log of their sum, or the better one."""
    if not log_add or min(first, second) == -math.inf:
        return max(first, second)
    return max(first, second) + math.log1p(math.exp(-abs(first - second)))


@inlined
def add(pool: Pool, path: BeamPath, label_count: int, log_add: bool) -> None:
    """Add a path whose alignments have all emitted `label_count` labels on its frame."""
    bucket = _bucket(pool, path.key, path.frame)
    row = pool.buckets[bucket]
    if row == NONE:
        row = pool.size[0]
        pool.size[0] += 1
        pool.buckets[bucket] = row
        for column in range(pool.shares.shape[1]):
            pool.shares[row, column] = -math.inf
        total = path.score
        is_best = True
    else:
        total = merge_scores(pool.paths[row].score, path.score, log_add)
        is_best = path.score > pool.paths[row].viterbi_score
    if is_best:
        pool.paths[row] = path
        pool.paths[row].viterbi_score = path.score
    pool.paths[row].score = total
    pool.shares[row, label_count] = merge_scores(pool.shares[row, label_count], path.score, log_add)


@inlined
def fill(pool: Pool, paths: Paths, shares: Shares) -> None:
    """Begin a new pool with different paths, in their order."""
    for bucket in range(len(pool.buckets)):
        pool.buckets[bucket] = NONE
    for row in range(len(paths)):
        pool.buckets[_bucket(pool, paths[row].key, paths[row].frame)] = row
        pool.paths[row] = paths[row]
        for count in range(shares.shape[1]):
            pool.shares[row, count] = shares[row, count]
    pool.size[0] = len(paths)


@inlined
def sort_by_cost(ranking: Ranking, count: int) -> None:
    """Sort the first `count` entries in place. This is Shell's sort: NumPy's allocates, and is slow to compile."""
    gap = 1
    while 9 * gap < count:
        gap = 3 * gap + 1
    while gap:
        for start in range(gap, count):
            index = start
            while index >= gap and ranking.costs[index] < ranking.costs[index - gap]:
                _swap(ranking, index, index - gap)
                index -= gap
        gap //= 3


@inlined
def _swap(ranking: Ranking, first: int, second: int) -> None:
    row = ranking.rows[first]
    cost = ranking.costs[first]
    ranking.rows[first] = ranking.rows[second]
    ranking.costs[first] = ranking.costs[second]
    ranking.rows[second] = row
    ranking.costs[second] = cost


@inlined
def best_rows(pool: Pool, first_frame: int, end_frame: int, count: int, floor: float, ranking: Ranking) -> int:
    """Rank up to `count` of the paths in these frames that reach `floor`, best first. Returns their number."""
    used = 0
    for row in range(pool.size[0]):
        path = pool.paths[row]
        if first_frame <= path.frame < end_frame and path.score >= floor:
            ranking.rows[used] = row
            ranking.costs[used] = -path.score
            used += 1
    sort_by_cost(ranking, used)
    if used > count:
        _keep_rivals(pool, ranking, used, count)
        return count
    return used


@inlined
def _keep_rivals(pool: Pool, ranking: Ranking, used: int, count: int) -> None:
    """Keep the best half of `count` rows, and then the best with other words. Punctuation alone would fill the beam."""
    rows = ranking.rows
    kept = (count + 1) // 2
    for index in range(kept, used):
        if kept < count and not _has_words(pool, rows[:kept], pool.paths[rows[index]].words_key):
            # The rows that were passed over stay in order, to fill what room is left.
            for later in range(index, kept, -1):
                _swap(ranking, later, later - 1)
            kept += 1
    sort_by_cost(ranking, count)


@inlined
def _has_words(pool: Pool, rows: Indices, words_key: int) -> bool:
    index = 0
    while index < len(rows) and pool.paths[rows[index]].words_key != words_key:
        index += 1
    return index < len(rows)
