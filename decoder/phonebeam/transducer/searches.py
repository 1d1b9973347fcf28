"""One step of greedy search, ALSD++ or AES++, compiled. Plain RNN-T is TDT whose labels last 0 frames.

A beam's paths are in three runs: the active ones, which the next step scores; those that wait at a later frame,
which only AES++ has; and those that have reached the end.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.growing_arrays import with_room
from phonebeam.compiled.jit import Record, Records, compiled_brief, helper, inlined
from phonebeam.transducer.arcs import AES, GREEDY, ModelScores, ScoredArcs, label_score, own_score, scored_arcs
from phonebeam.transducer.paths import NONE, PATH, Pool, add, best_rows, extended_key, fill, find, new_pool

# A difference that has lasted from one checkpoint to the next is decided. Otherwise a long stream's beam would fill
# with old doubts, and its text would never become stable.
CHECKPOINT_STEPS = 256

ACTIVE, LIVE, EMISSIONS, STEPS, SETTLED, FIRST_FRAME, LAST_FRAME = range(7)  # the places in a beam's `counts`

Shares = NDArray[np.float64]
Rows = NDArray[np.int64]


class _Moves(NamedTuple):
    """What it takes to move an active path along an arc."""

    active: Pool
    heard: ModelScores
    arcs: ScoredArcs
    durations: Rows
    end: int
    log_add: bool
    scratch: Records
    emissions: Records
    counts: Rows


@compiled_brief
def advance(
    paths: Records,
    shares: Shares,
    emissions: Records,
    counts: Rows,
    rules: Records,
    durations: Rows,
    logits: NDArray[np.float32],
    bonuses: NDArray[np.float32],
    slots: Rows,
    end: int,
) -> tuple[Records, Shares, Records]:
    """Returns the new paths, shares and emissions, and updates `counts`. A path that reaches `end` is finished."""
    rule, active_count, heard = rules[0], counts[ACTIVE], ModelScores(logits, bonuses, slots)
    arcs = scored_arcs(heard, rule, len(durations))
    active = new_pool(active_count, shares.shape[1])
    fill(active, paths[:active_count], shares[:active_count])
    capacity = len(paths)
    for totals in arcs.rows:
        capacity += (1 + totals.label_count) * len(durations)
    pool = new_pool(capacity, shares.shape[1])
    fill(pool, paths[active_count:], shares[active_count:])

    emissions = with_room(emissions, counts[EMISSIONS], active_count + capacity)
    moves = _Moves(active, heard, arcs, durations, end, rule.log_add, np.empty(1, PATH), emissions, counts)
    if rule.search == GREEDY:
        _move_greedily(moves, pool)
    elif rule.search == AES:
        _expand_frame(moves, pool, rule)
    else:
        _move_all(moves, pool, rule)

    floor = _best_score(pool) - rule.beam_threshold
    if rule.search == AES:
        live = _next_round(pool, paths[0].frame, end, rule.beam_size, floor)
    else:
        live = best_rows(pool, 0, end, rule.beam_size, floor)
    counts[STEPS] += 1
    is_checkpoint = counts[STEPS] % CHECKPOINT_STEPS == 0 and len(live) > 0
    if is_checkpoint:
        live = _agreeing(pool, live, counts)
    rows = np.concatenate((live, best_rows(pool, end, end + 1, capacity, -math.inf)))
    kept = np.empty(len(rows), PATH)
    for place, row in enumerate(rows):
        kept[place] = pool.paths[row]
        _write_down(kept[place], emissions, counts)
        if is_checkpoint:
            kept[place].anchor = kept[place].last
    _count(kept[: len(live)], rule.search == AES, counts)
    return kept, pool.shares[rows], emissions


@inlined
def _take_blank(moves: _Moves, row: int, duration: int, pool: Pool) -> None:
    moves.scratch[0] = moves.active.paths[row]
    step = moves.scratch[0]
    step.frame = min(step.frame + max(moves.durations[duration], 1), moves.end)
    step.score += moves.arcs.rows[row].blank + moves.arcs.durations[row, duration]
    add(pool, step, 0, moves.log_add)


@helper
def _take_label(moves: _Moves, row: int, token: int, duration: int, pool: Pool) -> None:
    """Only the shares of the path that are below the limit of labels on a frame can take it."""
    path, shares, frames = moves.active.paths[row], moves.active.shares[row], moves.durations[duration]
    moves.scratch[0] = path
    step = moves.scratch[0]
    step.key, step.parent_key, step.token = extended_key(path.key, token), path.key, token
    step.length, step.frame = path.length + 1, min(path.frame + frames, moves.end)
    step.bonus += moves.heard.bonuses[moves.heard.slots[row], token]
    step.new_frame, step.new_duration = path.frame, frames
    step.new_log_probability = own_score(moves.heard, moves.arcs, row, token)
    gain = label_score(moves.heard, moves.arcs, row, token) + moves.arcs.durations[row, duration]
    for count in range(len(shares) - 1):
        if shares[count] > -math.inf:
            step.score = shares[count] + gain
            add(pool, step, 0 if frames else count + 1, moves.log_add)


@helper
def _move_greedily(moves: _Moves, pool: Pool) -> None:
    """Blank stays if it wins unaided. Otherwise the best fused label is taken."""
    duration, totals = int(moves.arcs.durations[0].argmax()), moves.arcs.rows[0]
    if totals.label_count and not totals.blank_wins_unaided:
        _take_label(moves, 0, moves.arcs.labels[0, 0], duration, pool)
    if not pool.size[0]:
        _take_blank(moves, 0, duration, pool)


@helper
def _move_all(moves: _Moves, pool: Pool, rule: Record) -> None:
    """ALSD++ is alignment-length synchronous: every step moves each path by one arc."""
    arcs, floor = moves.arcs, -math.inf
    for row in range(len(arcs.rows)):
        for duration in range(len(moves.durations)):
            score = moves.active.paths[row].score + arcs.durations[row, duration]
            if score + arcs.rows[row].blank >= floor:
                _take_blank(moves, row, duration, pool)
                floor = max(floor, score + arcs.rows[row].blank - rule.beam_threshold)
            for token in arcs.labels[row, : arcs.rows[row].label_count]:
                if score + label_score(moves.heard, arcs, row, token) >= floor:
                    _take_label(moves, row, token, duration, pool)


@helper
def _expand_frame(moves: _Moves, pool: Pool, rule: Record) -> None:
    """AES++ is frame synchronous: the paths at the earliest frame expand in rounds, until only blank is allowed."""
    active, arcs = moves.active, moves.arcs
    lengths = np.array([float(path.length) for path in active.paths])
    # Shortest first, so that a path has all its parent's mass before it moves on.
    for row in np.argsort(lengths):
        path = active.paths[row]
        parent = find(active, path.parent_key, path.frame) if path.length else NONE
        for duration in range(len(moves.durations)):
            if parent != NONE and not moves.durations[duration]:
                _take_label(moves, parent, path.token, duration, active)
                _write_down(path, moves.emissions, moves.counts)
        for duration in range(len(moves.durations)):
            _take_blank(moves, row, duration, pool)
            for token in arcs.labels[row, : arcs.rows[row].label_count]:
                is_active = find(active, extended_key(path.key, token), path.frame + moves.durations[duration]) != NONE
                is_close = label_score(moves.heard, arcs, row, token) >= arcs.rows[row].best - rule.aes_margin
                if is_close and not is_active:
                    _take_label(moves, row, token, duration, pool)


@helper
def _next_round(pool: Pool, frame: int, end: int, beam_size: int, floor: float) -> Rows:
    """The expansions that could still enter the beam, and the paths ahead of them; the earliest frame first."""
    ahead = best_rows(pool, frame + 1, end, beam_size, floor)
    if len(ahead) == beam_size:
        floor = pool.paths[ahead[-1]].score
    rows = np.concatenate((best_rows(pool, frame, frame + 1, beam_size, floor), ahead))
    return rows[np.argsort(np.array([float(pool.paths[row].frame) for row in rows]))]


@inlined
def _best_score(pool: Pool) -> float:
    best = -math.inf
    for row in range(pool.size[0]):
        best = max(best, pool.paths[row].score)
    return best


@helper
def _agreeing(pool: Pool, rows: Rows, counts: Rows) -> Rows:
    """The paths that were the best one at the last checkpoint."""
    best = rows[0]
    for row in rows:
        if pool.paths[row].score > pool.paths[best].score:
            best = row
    counts[SETTLED] = pool.paths[best].anchor
    return np.array([row for row in rows if pool.paths[row].anchor == counts[SETTLED]])


@inlined
def _write_down(path: Record, emissions: Records, counts: Rows) -> None:
    """Add the path's new emission, if it has one."""
    if path.new_frame != NONE:
        emission = emissions[counts[EMISSIONS]]
        emission.token, emission.frame, emission.duration = path.token, path.new_frame, path.new_duration
        emission.log_probability, emission.previous = path.new_log_probability, path.last
        path.last, path.new_frame = counts[EMISSIONS], NONE
        counts[EMISSIONS] += 1


@inlined
def _count(live: Records, is_frame_synchronous: bool, counts: Rows) -> None:
    counts[LIVE], counts[ACTIVE] = len(live), 0
    for place in range(len(live)):
        frame = live[place].frame
        counts[FIRST_FRAME] = min(counts[FIRST_FRAME], frame) if place else frame
        if not is_frame_synchronous or frame == live[0].frame:
            counts[ACTIVE] += 1
            counts[LAST_FRAME] = max(counts[LAST_FRAME], frame) if place else frame


@compiled_brief
def emitted_between(emissions: Records, earlier: int, last: int) -> Rows:
    """The places of a path's emissions after `earlier`, in order."""
    places = []
    while last != earlier:
        places.append(last)
        last = emissions[last].previous
    return np.array(places[::-1], np.int64)
