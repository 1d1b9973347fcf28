"""What is worked out once for a frame, so that each hypothesis need not: which tokens and words are worth trying."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.arithmetic import kth_largest
from phonebeam.compiled.dtypes import float64, int64
from phonebeam.compiled.intrinsics import choose
from phonebeam.compiled.jit import NONE, inlined
from phonebeam.ctc.kernel.graph import (
    FIRST_LETTER_ROOT,
    NEXT_LETTER_ROOT,
    OVERLAY_ROOTS,
    UNKNOWN_ROOT,
    node_at,
    token_bit,
)
from phonebeam.ctc.kernel.records import Beam, Graph, SearchSettings

SCORE_STEPS = 40  # rows of `Beam.tokens_within`; the last has every token to try
OPENINGS_PER_TOKEN = 1 + len(OVERLAY_ROOTS)
_LEXICON_ROOT = -1  # it comes before the overlay's roots

Scores = NDArray[np.float32]


class Frame(NamedTuple):
    """One frame's scores, and the limits that follow from them."""

    scores: Scores
    time: int
    missing_silence: float  # the score of a word that ends here without a silence
    mismatch_limit: float  # a word that fits worse than this must go on; infinite unless the search is stuck
    floor: float  # the lowest and the highest score among the tokens to try
    best_token: float
    is_pause: bool  # no guess goes on


@inlined
def prepare_frame(
    scores: Scores, time: int, missing_silence: float, graph: Graph, beam: Beam, settings: SearchSettings
) -> Frame:
    """Return the frame, and fill in the beam's `tokens_within` and `openings`. Blanks and repeats are always tried."""
    best = -math.inf
    count = 0
    for token in range(len(scores)):
        if token != settings.blank:
            best = max(best, scores[token])
            beam.scratch[count] = scores[token]
            count += 1
    floor = -1e300
    mismatch_limit = math.inf
    if _is_stuck(scores, beam, settings):
        mismatch_limit = settings.beam_threshold
    elif settings.token_beam_size < count:
        floor = max(kth_largest(beam.scratch, count, settings.token_beam_size), floor)
    is_pause = settings.silence != NONE and scores[settings.silence] >= graph.guessing.pause_threshold
    frame = Frame(scores, time, missing_silence, mismatch_limit, floor, best, is_pause)
    _group_tokens(frame, beam, settings)
    _list_openings(frame, graph, beam, settings)
    return frame


@inlined
def _is_stuck(scores: Scores, beam: Beam, settings: SearchSettings) -> bool:
    """Whether the leader is about to wait through another sound, inside a word that the frames have left behind.

    Ending such a word can cost more than the beam is wide, so left alone it would wait to the end of the utterance.
    """
    leader = beam.hypotheses[beam.progress[0].leader]
    path = leader.in_blank if leader.in_blank.score > leader.in_token.score else leader.in_token
    is_new_sound = max(scores[settings.blank], scores[leader.token]) < 0
    return bool(leader.node >= settings.token_count and is_new_sound and path.mismatch > settings.beam_threshold)


@inlined
def tokens_reaching(score: float, beam: Beam) -> int:
    """The bits of the tokens to try that score at least this much, and of some that come close."""
    return beam.tokens_within[_step_of(score)]  # type: ignore[no-any-return]


@inlined
def _step_of(score: float) -> int:
    depth = choose(score > 1 - SCORE_STEPS, -float64(score), SCORE_STEPS - 1)
    return np.uint32(np.int32(choose(depth > 0, depth, 0)))  # type: ignore[return-value]


@inlined
def _group_tokens(frame: Frame, beam: Beam, settings: SearchSettings) -> None:
    for step in range(SCORE_STEPS):
        beam.tokens_within[step] = 0
    for token in range(len(frame.scores)):
        is_tried = (frame.scores[token] >= frame.floor) & (token != settings.blank)
        beam.tokens_within[_step_of(float64(frame.scores[token]))] |= choose(is_tried, token_bit(token), 0)
    tokens = 0
    for step in range(SCORE_STEPS):
        tokens |= beam.tokens_within[step]
        beam.tokens_within[step] = tokens


@inlined
def _list_openings(frame: Frame, graph: Graph, beam: Beam, settings: SearchSettings) -> None:
    openings = beam.openings
    count = 0
    for root_index in range(_LEXICON_ROOT, NEXT_LETTER_ROOT + 1):
        root = graph.nodes[0] if root_index == _LEXICON_ROOT else graph.overlay_nodes[root_index]
        # The per-word scores are charged on entering a word, so that pruning sees them early.
        entry_score = settings.word_score
        floor = frame.floor
        if root_index == UNKNOWN_ROOT:
            entry_score += settings.unk_score
        elif root_index == FIRST_LETTER_ROOT:
            floor = max(floor, -graph.guessing.token_threshold)
        elif root_index == NEXT_LETTER_ROOT:
            beam.progress[0].openings = count
        for child in range(int64(root.first_child), int64(root.child_end)):
            node = node_at(graph, child)
            score = frame.scores[node.token]
            opening = openings[np.uint32(count)]
            opening.score_bound = score + entry_score + settings.lm_weight * node.lookahead
            opening.entry_score = entry_score
            opening.node = child
            count += score >= floor
    beam.progress[0].letter_openings = count
