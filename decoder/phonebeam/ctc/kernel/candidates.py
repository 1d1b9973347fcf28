"""The next frame's hypotheses: merged as they arrive, then pruned into the beam."""

import math

import numpy as np

from phonebeam.compiled.arithmetic import kth_largest, log_add_gain, pair, scramble
from phonebeam.compiled.dtypes import float64, int64
from phonebeam.compiled.intrinsics import choose
from phonebeam.compiled.jit import NONE, inlined
from phonebeam.ctc.kernel.frame import Frame
from phonebeam.ctc.kernel.paths import join, load, no_path, store, with_blank, with_token
from phonebeam.ctc.kernel.records import Alignment, Beam, BeamHypothesis, SearchSettings, TrieNode

_WIDTH_SLACK = 1.0
_STUCK_HANDICAP = 1e6  # so that a stuck hypothesis goes on waiting only if none can move
_MIN_BUCKETS = 512
_BUCKETS_PER_HYPOTHESIS = 8
_PHRASE_STRIDE = 7919  # a prime, to spread phrase states over the buckets


@inlined
def clear_candidates(beam: Beam) -> None:
    """Empty the candidates and their hash table, which is sized to the present beam."""
    progress = beam.progress[0]
    progress.candidates = 0
    progress.word_ends = 0
    progress.cutoff = -math.inf
    buckets = _MIN_BUCKETS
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
    progress = beam.progress[0]
    scores = frame.scores
    blank = float64(scores[settings.blank])
    between_words = blank
    if settings.silence != NONE:
        # Between words a blank and a silence lead to the same state, so one path serves both.
        silence = float64(scores[settings.silence])
        between_words = max(blank, silence)
        if settings.log_add:
            between_words += log_add_gain(abs(blank - silence))
    best = -math.inf
    mask = progress.buckets - 1
    for index in range(progress.hypotheses):
        source = beam.hypotheses[index]
        candidate = beam.candidates[index]
        joined = join(load(source.in_blank), load(source.in_token), beam, settings)
        in_blank = with_blank(joined, choose(source.node == settings.silence, between_words, blank))
        in_token = with_token(
            load(source.in_token), int64(source.token), float64(scores[source.token]), frame.time, settings
        )
        estimate = max(in_blank.score, in_token.score) + source.lookahead
        is_stuck = joined.mismatch > frame.mismatch_limit and source.node >= settings.token_count
        if is_stuck or (frame.is_pause and source.node >= first_guess):
            estimate -= _STUCK_HANDICAP
        best = max(best, estimate)
        bucket = _bucket_of(int64(source.node), int64(source.lm_state), int64(source.phrase)) & mask
        beam.candidates[index] = source
        store(beam.joined[index], joined)
        store(candidate.in_blank, in_blank)
        store(candidate.in_token, in_token)
        candidate.estimate = estimate
        candidate.next_in_bucket = beam.buckets[bucket]
        beam.buckets[bucket] = index
    progress.candidates = progress.hypotheses
    progress.cutoff = best - progress.width


@inlined
def _bucket_of(node: int, lm_state: int, phrase: int) -> int:
    return scramble(pair(lm_state + _PHRASE_STRIDE * phrase, node))


@inlined
def arrive(
    path: Alignment,
    node_index: int,
    node: TrieNode,
    lm_state: int,
    phrase: int,
    lookahead: float,
    in_blank: bool,
    beam: Beam,
    settings: SearchSettings,
) -> None:
    """Add a path to the candidate for these states and this node, and tighten the cut-off."""
    progress = beam.progress[0]
    bucket = _bucket_of(node_index, lm_state, phrase) & (progress.buckets - 1)
    index = int64(beam.buckets[bucket])
    while index >= 0:
        other = beam.candidates[index]
        if (other.node ^ node_index) | (other.lm_state ^ lm_state) | (other.phrase ^ phrase) == 0:
            break
        index = int64(other.next_in_bucket)
    if index >= 0:
        candidate = beam.candidates[index]
        stored = candidate.in_blank if in_blank else candidate.in_token
        stored.score = _unless_pruned(stored.score, candidate, progress.cutoff)
        path = join(load(stored), path, beam, settings)
    else:
        candidate = beam.candidates[np.uint32(progress.candidates)]
        candidate.next_in_bucket = beam.buckets[bucket]
        beam.buckets[bucket] = progress.candidates
        progress.candidates += 1
        candidate.node = node_index
        candidate.token = node.token
        candidate.child_tokens = node.child_tokens
        candidate.lm_state = lm_state
        candidate.phrase = phrase
        candidate.lookahead = lookahead
        candidate.estimate = -math.inf
        store(candidate.in_token if in_blank else candidate.in_blank, no_path())
    store(candidate.in_blank if in_blank else candidate.in_token, path)
    candidate.estimate = max(candidate.estimate, path.score + candidate.lookahead)
    progress.cutoff = max(progress.cutoff, candidate.estimate - progress.width)


@inlined
def select(beam: Beam, settings: SearchSettings) -> None:
    """Make the best candidates the beam. Among equals, the first to arrive stay."""
    progress = beam.progress[0]
    path_cutoff = max(progress.cutoff, -1e300)
    cutoff = path_cutoff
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

    size = 0
    leader = 0
    best = -math.inf
    for index in range(progress.candidates):
        candidate = beam.candidates[index]
        estimate = candidate.estimate
        is_tie = (estimate == cutoff) & (room_for_ties > 0)
        room_for_ties -= is_tie
        leader = choose(estimate > best, size, leader)
        best = max(best, estimate)
        # Copying every candidate is faster than a branch that the processor cannot predict.
        beam.hypotheses[size] = candidate
        beam.hypotheses[size].in_blank.score = _unless_pruned(candidate.in_blank.score, candidate, path_cutoff)
        beam.hypotheses[size].in_token.score = _unless_pruned(candidate.in_token.score, candidate, path_cutoff)
        size += (estimate > cutoff) | is_tie
    progress.hypotheses = size
    progress.leader = leader
    progress.width = settings.beam_threshold
    if count > settings.beam_size:
        progress.width = min(best - cutoff + _WIDTH_SLACK, settings.beam_threshold)


@inlined
def _unless_pruned(score: float, candidate: BeamHypothesis, cutoff: float) -> float:
    return choose(score + candidate.lookahead >= cutoff, score, -math.inf)
