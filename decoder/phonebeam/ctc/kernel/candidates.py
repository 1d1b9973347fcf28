"""The next frame's hypotheses: merged as they arrive, then pruned into the beam."""

import math

import numpy as np

from phonebeam.compiled.arithmetic import kth_largest, log_add_gain, pair, scramble
from phonebeam.compiled.intrinsics import choose
from phonebeam.compiled.jit import NONE, Record, inlined
from phonebeam.ctc.kernel.frame import Frame
from phonebeam.ctc.kernel.paths import join, load, no_path, store, with_blank, with_token
from phonebeam.ctc.kernel.records import Alignment, Beam, SearchSettings

_WIDTH_SLACK = 1.0
_STUCK_HANDICAP = 1e6  # so that a stuck hypothesis goes on waiting only if none can move
_LEAST_BUCKETS = 512
_BUCKETS_PER_HYPOTHESIS = 8


@inlined
def clear_candidates(beam: Beam) -> None:
    progress = beam.progress[0]
    progress.candidates, progress.word_ends, progress.cutoff = 0, 0, -math.inf
    buckets = _LEAST_BUCKETS
    while buckets < min(_BUCKETS_PER_HYPOTHESIS * progress.hypotheses, len(beam.buckets)):
        buckets *= 2
    progress.buckets = buckets
    for bucket in range(buckets):
        beam.buckets[bucket] = NONE


@inlined
def wait_in_place(frame: Frame, first_guess: int, beam: Beam, settings: SearchSettings) -> None:
    """Make the first candidates: each hypothesis spends the frame on a blank, or on more of its last token.

    Most of the search is this loop. Hypotheses all differ, so it need not look for one to merge with.
    """
    progress, scores = beam.progress[0], frame.scores
    blank = between_words = scores[settings.blank] + 0.0
    if settings.silence != NONE:
        # Between words a blank and a silence lead to the same place, so one path serves both.
        silence = scores[settings.silence] + 0.0
        between_words = max(blank, silence) + (log_add_gain(abs(blank - silence)) if settings.log_add else 0.0)
    best, mask = -math.inf, progress.buckets - 1
    for index in range(progress.hypotheses):
        source, same = beam.hypotheses[index], beam.candidates[index]
        either = join(load(source.in_blank), load(source.in_token), beam, settings)
        in_blank = with_blank(either, choose(source.node == settings.silence, between_words, blank))
        in_token = with_token(load(source.in_token), source.token + 0, scores[source.token] + 0.0, frame.time, settings)
        estimate = max(in_blank.score, in_token.score) + source.lookahead
        is_stuck = either.mismatch > frame.mismatch_limit and source.node >= settings.token_count
        if is_stuck or (frame.is_pause and source.node >= first_guess):
            estimate -= _STUCK_HANDICAP
        best, bucket = max(best, estimate), _bucket_of(source.node + 0, source.lm_state + 0, source.phrase + 0) & mask
        beam.candidates[index] = source
        store(beam.joined[index], either)
        store(same.in_blank, in_blank)
        store(same.in_token, in_token)
        same.estimate, same.next_in_bucket, beam.buckets[bucket] = estimate, beam.buckets[bucket], index
    progress.candidates, progress.cutoff = progress.hypotheses, best - progress.width


@inlined
def _bucket_of(node: int, lm_state: int, phrase: int) -> int:
    return scramble(pair(lm_state + 7919 * phrase, node))


@inlined
def arrive(
    path: Alignment,
    place: int,
    node: Record,
    lm_state: int,
    phrase: int,
    lookahead: float,
    in_blank: bool,
    beam: Beam,
    settings: SearchSettings,
) -> None:
    """Add a path to the candidate for these states and the node at `place`, and tighten the cut-off."""
    progress = beam.progress[0]
    bucket = _bucket_of(place, lm_state, phrase) & (progress.buckets - 1)
    index = beam.buckets[bucket] + 0
    while index >= 0:
        found = beam.candidates[index]
        if (found.node ^ place) | (found.lm_state ^ lm_state) | (found.phrase ^ phrase) == 0:
            break
        index = found.next_in_bucket + 0
    if index >= 0:
        candidate = beam.candidates[index]
        side = candidate.in_blank if in_blank else candidate.in_token
        side.score = _unless_pruned(side.score, candidate, progress.cutoff)
        path = join(load(side), path, beam, settings)
    else:
        candidate = beam.candidates[np.uint32(progress.candidates)]
        candidate.next_in_bucket, beam.buckets[bucket] = beam.buckets[bucket], progress.candidates
        progress.candidates += 1
        candidate.node, candidate.token, candidate.child_tokens = place, node.token, node.child_tokens
        candidate.lm_state, candidate.phrase, candidate.lookahead = lm_state, phrase, lookahead
        candidate.estimate = -math.inf
        store(candidate.in_token if in_blank else candidate.in_blank, no_path())
    store(candidate.in_blank if in_blank else candidate.in_token, path)
    candidate.estimate = max(candidate.estimate, path.score + candidate.lookahead)
    progress.cutoff = max(progress.cutoff, candidate.estimate - progress.width)


@inlined
def select(beam: Beam, settings: SearchSettings) -> None:
    """Make the best candidates the beam. Among equals, the first to arrive stay."""
    progress = beam.progress[0]
    lowest_path = cutoff = max(progress.cutoff, -1e300)
    count = 0
    for index in range(progress.candidates):
        beam.scratch[count] = beam.candidates[index].estimate
        count += beam.scratch[count] >= cutoff
    if count == 0:
        return
    room_for_ties = count
    if count > settings.beam_size:
        cutoff = kth_largest(beam.scratch, count, settings.beam_size)
        room_for_ties = settings.beam_size
        for index in range(count):
            room_for_ties -= beam.scratch[index] > cutoff

    kept, leader, best = 0, 0, -math.inf
    for index in range(progress.candidates):
        candidate = beam.candidates[index]
        estimate = candidate.estimate
        is_tie = (estimate == cutoff) & (room_for_ties > 0)
        room_for_ties -= is_tie
        leader, best = choose(estimate > best, kept, leader), max(best, estimate)
        # Copying every candidate is faster than a branch that the processor cannot predict.
        beam.hypotheses[kept] = candidate
        beam.hypotheses[kept].in_blank.score = _unless_pruned(candidate.in_blank.score, candidate, lowest_path)
        beam.hypotheses[kept].in_token.score = _unless_pruned(candidate.in_token.score, candidate, lowest_path)
        kept += (estimate > cutoff) | is_tie
    progress.hypotheses, progress.leader = kept, leader
    width = best - cutoff + _WIDTH_SLACK if count > settings.beam_size else settings.beam_threshold
    progress.width = min(width, settings.beam_threshold)


@inlined
def _unless_pruned(score: float, candidate: Record, cutoff: float) -> float:
    return choose(score + candidate.lookahead >= cutoff, score, -math.inf)
