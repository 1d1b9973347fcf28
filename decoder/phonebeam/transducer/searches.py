"""One step of greedy search, ALSD++ or AES++, compiled. Plain RNN-T is TDT whose labels last 0 frames.

A beam's paths are in three runs: the active ones, which the next step scores; those that wait at a later frame,
which only AES++ has; and those that have reached the end.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.dtypes import float64
from phonebeam.compiled.growing_arrays import with_room
from phonebeam.compiled.jit import NONE, compiled_brief, helper, inlined
from phonebeam.transducer.arcs import (
    AES,
    GREEDY,
    ModelScores,
    ScoredArcs,
    SearchSettings,
    label_log_probability,
    label_score,
    scored_arcs,
)
from phonebeam.transducer.paths import (
    PATH,
    BeamPath,
    Emissions,
    Indices,
    Paths,
    Pool,
    Shares,
    add,
    best_rows,
    extended_key,
    fill,
    find,
    new_pool,
)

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


class _Moves(NamedTuple):
    """What it takes to move an active path along an arc."""

    active: Pool
    scores: ModelScores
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
    settings_row: NDArray[SearchSettings],
    durations: Indices,
    plain_tokens: Indices,
    logits: NDArray[np.float32],
    bonuses: NDArray[np.float32],
    slots: Indices,
    end: int,
) -> tuple[Paths, Shares, Emissions]:
    """Returns the new paths, shares and emissions, and updates `counts`. A path that reaches `end` is finished."""
    settings = settings_row[0]
    active_count = counts[ACTIVE]
    scores = ModelScores(logits, bonuses, slots)
    arcs = scored_arcs(scores, settings, len(durations))
    active = new_pool(active_count, shares.shape[1])
    fill(active, paths[:active_count], shares[:active_count])
    capacity = len(paths)
    for totals in arcs.totals:
        capacity += (1 + totals.label_count) * len(durations)
    pool = new_pool(capacity, shares.shape[1])
    fill(pool, paths[active_count:], shares[active_count:])

    emissions = with_room(emissions, counts[EMISSIONS], active_count + capacity)
    scratch = np.empty(1, PATH)
    moves = _Moves(active, scores, arcs, durations, plain_tokens, end, settings.log_add, scratch, emissions, counts)
    if settings.search == GREEDY:
        _move_greedily(moves, pool)
    elif settings.search == AES:
        _expand_frame(moves, pool, settings)
    else:
        _move_all(moves, pool, settings)

    floor = _best_score(pool) - settings.beam_threshold
    if settings.search == AES:
        live = _next_round(pool, paths[0].frame, end, settings.beam_size, floor)
    else:
        live = best_rows(pool, 0, end, settings.beam_size, floor)
    counts[STEPS] += 1
    is_checkpoint = counts[STEPS] % CHECKPOINT_STEPS == 0 and len(live) > 0
    if is_checkpoint:
        live = _agreeing(pool, live, counts)
    rows = np.concatenate((live, best_rows(pool, end, end + 1, capacity, -math.inf)))
    survivors = np.empty(len(rows), PATH)
    for index, row in enumerate(rows):
        survivors[index] = pool.paths[row]
        _record_emission(survivors[index], emissions, counts)
        if is_checkpoint:
            survivors[index].last_at_checkpoint = survivors[index].last
    _update_counts(survivors[: len(live)], settings.search == AES, counts)
    return survivors, pool.shares[rows], emissions


@inlined
def _take_blank(moves: _Moves, row: int, duration: int, pool: Pool) -> None:
    moves.scratch[0] = moves.active.paths[row]
    moved = moves.scratch[0]
    moved.frame = min(moved.frame + max(moves.durations[duration], 1), moves.end)
    moved.score += moves.arcs.totals[row].blank + moves.arcs.durations[row, duration]
    add(pool, moved, 0, moves.log_add)


@helper
def _take_label(moves: _Moves, row: int, token: int, duration: int, pool: Pool) -> None:
    """Only the shares of the path that are below the limit of labels on a frame can take it."""
    path = moves.active.paths[row]
    shares = moves.active.shares[row]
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
    moved.bonus += moves.scores.bonuses[moves.scores.slots[row], token]
    moved.new_frame = path.frame
    moved.new_duration = frames
    moved.new_log_probability = label_log_probability(moves.scores, moves.arcs, row, token)
    gain = label_score(moves.scores, moves.arcs, row, token) + moves.arcs.durations[row, duration]
    for count in range(len(shares) - 1):
        if shares[count] > -math.inf:
            moved.score = shares[count] + gain
            add(pool, moved, 0 if frames else count + 1, moves.log_add)


@helper
def _move_greedily(moves: _Moves, pool: Pool) -> None:
    """The blank is taken if it wins before fusion. Otherwise the best fused label is taken."""
    duration = int(moves.arcs.durations[0].argmax())
    totals = moves.arcs.totals[0]
    if totals.label_count and not totals.blank_wins_unfused:
        _take_label(moves, 0, moves.arcs.labels[0, 0], duration, pool)
    if not pool.size[0]:
        _take_blank(moves, 0, duration, pool)


@helper
def _move_all(moves: _Moves, pool: Pool, settings: SearchSettings) -> None:
    """ALSD++ is alignment-length synchronous: every step moves each path by one arc."""
    arcs = moves.arcs
    floor = -math.inf
    for row in range(len(arcs.totals)):
        for duration in range(len(moves.durations)):
            score = moves.active.paths[row].score + arcs.durations[row, duration]
            if score + arcs.totals[row].blank >= floor:
                _take_blank(moves, row, duration, pool)
                floor = max(floor, score + arcs.totals[row].blank - settings.beam_threshold)
            for token in arcs.labels[row, : arcs.totals[row].label_count]:
                if score + label_score(moves.scores, arcs, row, token) >= floor:
                    _take_label(moves, row, token, duration, pool)


@helper
def _expand_frame(moves: _Moves, pool: Pool, settings: SearchSettings) -> None:
    """AES++ is frame synchronous: the paths at the earliest frame expand in rounds, until only blank is allowed."""
    active = moves.active
    arcs = moves.arcs
    lengths = np.array([float64(path.length) for path in active.paths])
    # Shortest first, so that a path has all its parent's mass before it moves on.
    for row in np.argsort(lengths):
        path = active.paths[row]
        parent = NONE
        if path.length:
            parent = find(active, path.parent_key, path.frame)
        for duration in range(len(moves.durations)):
            if parent != NONE and not moves.durations[duration]:
                _take_label(moves, parent, path.token, duration, active)
                _record_emission(path, moves.emissions, moves.counts)
        for duration in range(len(moves.durations)):
            _take_blank(moves, row, duration, pool)
            for token in arcs.labels[row, : arcs.totals[row].label_count]:
                is_active = find(active, extended_key(path.key, token), path.frame + moves.durations[duration]) != NONE
                is_close = label_score(moves.scores, arcs, row, token) >= arcs.totals[row].best - settings.aes_margin
                if is_close and not is_active:
                    _take_label(moves, row, token, duration, pool)


@helper
def _next_round(pool: Pool, frame: int, end: int, beam_size: int, floor: float) -> Indices:
    """The expansions that could still enter the beam, and the paths ahead of them; the earliest frame first."""
    ahead = best_rows(pool, frame + 1, end, beam_size, floor)
    if len(ahead) == beam_size:
        floor = pool.paths[ahead[-1]].score
    rows = np.concatenate((best_rows(pool, frame, frame + 1, beam_size, floor), ahead))
    return rows[np.argsort(np.array([float64(pool.paths[row].frame) for row in rows]))]


@inlined
def _best_score(pool: Pool) -> float:
    best = -math.inf
    for row in range(pool.size[0]):
        best = max(best, pool.paths[row].score)
    return best


@helper
def _agreeing(pool: Pool, rows: Indices, counts: Indices) -> Indices:
    """The paths that descend from the same path of the last checkpoint as the best one does."""
    best = rows[0]
    for row in rows:
        if pool.paths[row].score > pool.paths[best].score:
            best = row
    counts[SETTLED] = pool.paths[best].last_at_checkpoint
    return np.array([row for row in rows if pool.paths[row].last_at_checkpoint == counts[SETTLED]])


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
    indices = []
    while last != earlier:
        indices.append(last)
        last = emissions[last].previous
    return np.array(indices[::-1], np.int64)
