"""One step of greedy search, ALSD++ or AES++, compiled. Plain RNN-T is TDT whose labels last 0 frames.

A beam's paths are in three runs: the active ones, which the next step scores; those that wait at a later frame,
which only AES++ has; and those that have reached the end.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.arithmetic import argmax
from phonebeam.compiled.growing_arrays import with_room
from phonebeam.compiled.jit import NONE, compiled_brief, inlined
from phonebeam.transducer.arcs import (
    AES,
    ALSD,
    GREEDY,
    LABEL,
    Label,
    ScoredArcs,
    SearchSettings,
    copy_arcs,
    label_score,
    score_arcs,
    set_label,
)
from phonebeam.transducer.paths import (
    PATH,
    BeamPath,
    Emissions,
    Indices,
    Paths,
    Pool,
    Ranking,
    Shares,
    add,
    best_rows,
    extended_key,
    fill,
    find,
    new_pool,
    sort_by_cost,
)
from phonebeam.transducer.softmax import BLOCK

# A difference that has lasted from one checkpoint to the next is decided. Otherwise a long stream's beam would fill
# with old alternatives, and its text would never become stable.
CHECKPOINT_STEPS = 256

# Indices into a beam's `counts`:
ACTIVE = 0  # paths that the next step scores
LIVE = 1  # paths that have not reached the end
EMISSIONS = 2  # emissions that are recorded
STEPS = 3
SETTLED = 4  # an emission that every live path has
FIRST_FRAME = 5  # of the live paths
LAST_FRAME = 6  # of the active paths
PATHS = 7  # the live and the finished ones


class _Moves(NamedTuple):
    """What it takes to move an active path along an arc."""

    active: Pool
    arcs: ScoredArcs
    durations: Indices
    plain_tokens: Indices
    end: int
    log_add: bool
    scratch: Paths
    emissions: Emissions
    counts: Indices


@compiled_brief
def advance(
    paths: Paths,
    shares: Shares,
    emissions: Emissions,
    counts: Indices,
    arcs: ScoredArcs,
    settings_row: NDArray[SearchSettings],
    durations: Indices,
    plain_tokens: Indices,
    logits: NDArray[np.float32],
    bonuses: NDArray[np.float32],
    end: int,
) -> tuple[Paths, Shares, Emissions] | None:
    """Move a beam on by one step, in place. A path that reaches `end` is finished.

    `logits` has a row for each active path that is not scored yet, and `bonuses` one for each slot. `arcs` needs room
    for twice the active paths. If the beam outgrows its arrays, the larger ones are returned.
    """
    settings = settings_row[0]
    active_count = counts[ACTIVE]
    ranks = np.empty(settings.labels_tried)
    score_arcs(paths[:active_count], logits, bonuses, settings, arcs, ranks, np.empty(BLOCK, np.float32))
    active = new_pool(active_count, shares.shape[1])
    fill(active, paths[:active_count], shares[:active_count])
    capacity = counts[PATHS]
    for totals in arcs.totals[:active_count]:
        capacity += (1 + totals.label_count) * len(durations)
    pool = new_pool(capacity, shares.shape[1])
    fill(pool, paths[active_count : counts[PATHS]], shares[active_count:])

    old_size = len(paths) + len(emissions)
    emissions = with_room(emissions, counts[EMISSIONS], active_count + capacity)
    scratch = np.empty(1, PATH)
    moves = _Moves(active, arcs, durations, plain_tokens, end, settings.log_add, scratch, emissions, counts)
    ranking = Ranking(np.empty(capacity, np.int64), np.empty(capacity))
    if settings.search == GREEDY:
        _move_greedily(moves, pool)
    elif settings.search == AES:
        _expand_frame(moves, pool, settings, ranking, logits, bonuses, np.empty(1, LABEL))
    else:
        _move_all(moves, pool, settings)

    floor = _best_score(pool) - settings.beam_threshold
    if settings.search == AES:
        live = _next_round(pool, paths[0].frame, end, settings.beam_size, floor, ranking)
    else:
        live = best_rows(pool, 0, end, settings.beam_size, floor, ranking)
    counts[STEPS] += 1
    is_checkpoint = counts[STEPS] % CHECKPOINT_STEPS == 0 and live > 0
    if is_checkpoint:
        live = _keep_agreeing(pool, ranking.rows[:live], counts)
    rest = Ranking(ranking.rows[live:], ranking.costs[live:])
    finished = best_rows(pool, end, end + 1, capacity, -math.inf, rest)
    counts[PATHS] = live + finished
    if counts[PATHS] > len(paths):
        paths = np.empty(2 * counts[PATHS], PATH)
        shares = np.empty((len(paths), shares.shape[1]))
    for index in range(counts[PATHS]):
        row = ranking.rows[index]
        paths[index] = pool.paths[row]
        for count in range(shares.shape[1]):
            shares[index, count] = pool.shares[row, count]
        _record_emission(paths[index], emissions, counts)
        if is_checkpoint:
            paths[index].last_at_checkpoint = paths[index].last
    _update_counts(paths[:live], settings.search == AES, counts)
    if settings.search == ALSD:
        _keep_arcs(paths[:live], active, arcs)
    if len(paths) + len(emissions) == old_size:
        return None
    return paths, shares, emissions


@inlined
def _keep_arcs(live: Paths, active: Pool, arcs: ScoredArcs) -> None:
    """A TDT's path often follows one step behind another, and so can take over its arcs."""
    spare = len(arcs.totals) // 2
    for row in range(len(live)):
        earlier = NONE
        if len(live) <= spare:  # otherwise the caller is about to replace the arcs
            earlier = find(active, live[row].key, live[row].frame)
        live[row].is_scored = earlier != NONE
        if earlier != NONE:
            copy_arcs(arcs, earlier, spare + row)
    for row in range(len(live)):
        if live[row].is_scored:
            copy_arcs(arcs, spare + row, row)


@inlined
def _take_blank(moves: _Moves, row: int, duration: int, pool: Pool) -> None:
    moves.scratch[0] = moves.active.paths[row]
    moved = moves.scratch[0]
    moved.frame = min(moved.frame + max(moves.durations[duration], 1), moves.end)
    moved.score += moves.arcs.totals[row].blank + moves.arcs.durations[row, duration]
    add(pool, moved, 0, moves.log_add)


@inlined
def _take_label(moves: _Moves, row: int, label: Label, duration: int, pool: Pool) -> None:
    """Only the shares of the path that are below the limit of labels on a frame can take it."""
    path = moves.active.paths[row]
    shares = moves.active.shares[row]
    token = label.token
    frames = moves.durations[duration]
    moves.scratch[0] = path
    moved = moves.scratch[0]
    moved.key = extended_key(path.key, token)
    moved.parent_key = path.key
    if moves.plain_tokens[token] != NONE:
        moved.words_key = extended_key(path.words_key, moves.plain_tokens[token])
    moved.token = token
    moved.length = path.length + 1
    moved.frame = min(path.frame + frames, moves.end)
    moved.bonus += label.bonus
    moved.new_frame = path.frame
    moved.new_duration = frames
    moved.new_log_probability = label.log_probability
    gain = label_score(moves.arcs.totals[row], label) + moves.arcs.durations[row, duration]
    for count in range(len(shares) - 1):
        if shares[count] > -math.inf:
            moved.score = shares[count] + gain
            add(pool, moved, 0 if frames else count + 1, moves.log_add)


@inlined
def _move_greedily(moves: _Moves, pool: Pool) -> None:
    """The blank is taken if it wins before fusion. Otherwise the best fused label is taken."""
    duration = argmax(moves.arcs.durations[0])
    totals = moves.arcs.totals[0]
    if totals.label_count and not totals.blank_wins_unfused:
        _take_label(moves, 0, moves.arcs.labels[0, 0], duration, pool)
    if not pool.size[0]:
        _take_blank(moves, 0, duration, pool)


@inlined
def _move_all(moves: _Moves, pool: Pool, settings: SearchSettings) -> None:
    """ALSD++ is alignment-length synchronous: every step moves each path by one arc."""
    arcs = moves.arcs
    floor = -math.inf
    for row in range(len(moves.active.paths)):
        totals = arcs.totals[row]
        for duration in range(len(moves.durations)):
            score = moves.active.paths[row].score + arcs.durations[row, duration]
            if score + totals.blank >= floor:
                _take_blank(moves, row, duration, pool)
                floor = max(floor, score + totals.blank - settings.beam_threshold)
            for label in arcs.labels[row, : totals.label_count]:
                if score + label_score(totals, label) >= floor:
                    _take_label(moves, row, label, duration, pool)


@inlined
def _expand_frame(
    moves: _Moves,
    pool: Pool,
    settings: SearchSettings,
    ranking: Ranking,
    logits: NDArray[np.float32],
    bonuses: NDArray[np.float32],
    last_label: NDArray[Label],
) -> None:
    """AES++ is frame synchronous: the paths at the earliest frame expand in rounds, until only blank is allowed."""
    active = moves.active
    arcs = moves.arcs
    # Shortest first, so that a path has all its parent's mass before it moves on.
    for row in range(len(active.paths)):
        ranking.rows[row] = row
        ranking.costs[row] = active.paths[row].length
    sort_by_cost(ranking, len(active.paths))
    for row in ranking.rows[: len(active.paths)]:
        path = active.paths[row]
        totals = arcs.totals[row]
        parent = NONE
        if path.length:
            parent = find(active, path.parent_key, path.frame)
        for duration in range(len(moves.durations)):
            if parent != NONE and not moves.durations[duration]:
                set_label(
                    last_label[0], path.token, logits[parent], bonuses[active.paths[parent].slot], arcs.totals[parent]
                )
                slot = path.slot
                _take_label(moves, parent, last_label[0], duration, active)
                path.slot = slot  # a better alignment brings its parent's
                _record_emission(path, moves.emissions, moves.counts)
        for duration in range(len(moves.durations)):
            _take_blank(moves, row, duration, pool)
            frame = path.frame + moves.durations[duration]
            for label in arcs.labels[row, : totals.label_count]:
                is_active = find(active, extended_key(path.key, label.token), frame) != NONE
                is_close = label_score(totals, label) >= totals.best - settings.aes_margin
                if is_close and not is_active:
                    _take_label(moves, row, label, duration, pool)


@inlined
def _next_round(pool: Pool, frame: int, end: int, beam_size: int, floor: float, ranking: Ranking) -> int:
    """Rank the expansions that could still enter the beam, and the paths ahead of them; the earliest frame first."""
    ahead = best_rows(pool, frame + 1, end, beam_size, floor, ranking)
    if ahead == beam_size:
        floor = pool.paths[ranking.rows[ahead - 1]].score
    rest = Ranking(ranking.rows[ahead:], ranking.costs[ahead:])
    count = ahead + best_rows(pool, frame, frame + 1, beam_size, floor, rest)
    for index in range(count):
        ranking.costs[index] = pool.paths[ranking.rows[index]].frame
    sort_by_cost(ranking, count)
    return count


@inlined
def _best_score(pool: Pool) -> float:
    best = -math.inf
    for row in range(pool.size[0]):
        best = max(best, pool.paths[row].score)
    return best


@inlined
def _keep_agreeing(pool: Pool, rows: Indices, counts: Indices) -> int:
    """Move the paths that descend from the best one's path of the last checkpoint to the front, and count them."""
    best = rows[0]
    for row in rows:
        if pool.paths[row].score > pool.paths[best].score:
            best = row
    counts[SETTLED] = pool.paths[best].last_at_checkpoint
    kept = 0
    for row in rows:
        if pool.paths[row].last_at_checkpoint == counts[SETTLED]:
            rows[kept] = row
            kept += 1
    return kept


@inlined
def _record_emission(path: BeamPath, emissions: Emissions, counts: Indices) -> None:
    """Add the path's new emission, if it has one."""
    if path.new_frame != NONE:
        emission = emissions[counts[EMISSIONS]]
        emission.token = path.token
        emission.frame = path.new_frame
        emission.duration = path.new_duration
        emission.log_probability = path.new_log_probability
        emission.previous = path.last
        path.last = counts[EMISSIONS]
        path.new_frame = NONE
        counts[EMISSIONS] += 1


@inlined
def _update_counts(live: Paths, is_frame_synchronous: bool, counts: Indices) -> None:
    counts[LIVE] = len(live)
    counts[ACTIVE] = 0
    if len(live):
        counts[FIRST_FRAME] = live[0].frame
        counts[LAST_FRAME] = live[0].frame
    for index in range(len(live)):
        frame = live[index].frame
        counts[FIRST_FRAME] = min(counts[FIRST_FRAME], frame)
        if not is_frame_synchronous or frame == live[0].frame:
            counts[ACTIVE] += 1
            counts[LAST_FRAME] = max(counts[LAST_FRAME], frame)


@compiled_brief
def emitted_between(emissions: Emissions, earlier: int, last: int) -> Indices:
    """The indices of a path's emissions after `earlier`, in order."""
    indices = np.empty(last - earlier, np.int64)  # an emission comes after the one before it
    start = len(indices)
    while last != earlier:
        start -= 1
        indices[start] = last
        last = emissions[last].previous
    return indices[start:]
