"""Which tokens, and which ways to begin a word, are worth trying in a frame. It spares each hypothesis that work."""

import math

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.arithmetic import pair
from phonebeam.compiled.dtypes import float64, int64
from phonebeam.compiled.intrinsics import choose
from phonebeam.compiled.jit import NONE, inlined
from phonebeam.ctc.kernel.frame import Frame
from phonebeam.ctc.kernel.graph import (
    FIRST_LETTER_ROOT,
    NEXT_LETTER_ROOT,
    OVERLAY_ROOTS,
    TOKEN_BITS,
    UNKNOWN_ROOT,
    child_of,
    node_at,
    token_bit,
)
from phonebeam.ctc.kernel.records import Beam, Graph, SearchSettings

SCORE_STEPS = 40  # rows of `Beam.tokens_within`; the last has every token to try
OPENINGS_PER_TOKEN = 1 + len(OVERLAY_ROOTS)

# Ties, or a search that is stuck, may go beyond `token_beam_size` up to this. It covers any set of phonemes.
_MAX_EXTRA_TOKENS = 128
_LEXICON_ROOT = -1  # it comes before the overlay's roots
_LAST_KEY = 2**63 - 1
_TOKEN_MASK = 2**32 - 1
_MAGNITUDE_MASK = 2**31 - 1


@inlined
def choose_tokens(frame: Frame, graph: Graph, beam: Beam, settings: SearchSettings) -> None:
    """Fill in the beam's `tokens` and `openings`, once waiting has set a cut-off. Blanks and repeats need neither."""
    progress = beam.progress[0]
    # A move can gain only what a word earns at its start, and what joining two alignments adds.
    max_gain = max(settings.word_score + max(settings.unk_score, 0.0), 0.0) + math.log(2)
    max_gain += settings.lm_weight * max(-graph.nodes[0].lookahead, 0.0)
    best = beam.joined[progress.leader].score + beam.hypotheses[progress.leader].lookahead
    min_score = progress.cutoff - best - max_gain
    progress.tokens = _rank_tokens(frame, max(min_score, -1e300), beam, settings)
    _group_tokens(frame, beam)
    _list_openings(frame, graph, beam, settings)


@inlined
def tokens_reaching(score: float, beam: Beam) -> int:
    """The bits of the tokens to try that score at least this much, and of some that come close."""
    return beam.tokens_within[_step_of(score)]  # type: ignore[no-any-return]


@inlined
def _rank_tokens(frame: Frame, min_score: float, beam: Beam, settings: SearchSettings) -> int:
    # No score is positive, so their bits order them. The least of some integers is quick to find.
    keys = beam.token_keys
    for token in range(len(keys)):
        keys[token] = pair(int64(np.float32(frame.scores[token]).view(np.int32)) & _MAGNITUDE_MASK, token)
    keys[settings.blank] = _LAST_KEY
    limit = min(max(settings.token_beam_size, _MAX_EXTRA_TOKENS), len(keys) - 1)
    for rank in range(limit):
        token = _least(keys) & _TOKEN_MASK
        if frame.scores[token] < min_score:
            return rank
        keys[token] = _LAST_KEY
        beam.tokens[rank] = token
        if rank + 1 == settings.token_beam_size and frame.mismatch_limit == math.inf:
            min_score = frame.scores[token]
    return limit


@inlined
def _least(keys: NDArray[np.int64]) -> int:
    least = _LAST_KEY
    for index in range(len(keys)):
        least = min(least, keys[index])
    return least


@inlined
def _step_of(score: float) -> int:
    depth = choose(score > 1 - SCORE_STEPS, -float64(score), SCORE_STEPS - 1)
    return np.uint32(np.int32(choose(depth > 0, depth, 0)))  # type: ignore[return-value]


@inlined
def _group_tokens(frame: Frame, beam: Beam) -> None:
    for step in range(SCORE_STEPS):
        beam.tokens_within[step] = 0
    for bit in range(TOKEN_BITS):
        beam.first_with_bit[bit] = NONE
    for rank in range(beam.progress[0].tokens):
        token = int64(beam.tokens[rank])
        beam.tokens_within[_step_of(float64(frame.scores[token]))] |= token_bit(token)
        beam.next_with_bit[token] = beam.first_with_bit[token % TOKEN_BITS]
        beam.first_with_bit[token % TOKEN_BITS] = token
    bits = 0
    for step in range(SCORE_STEPS):
        bits |= beam.tokens_within[step]
        beam.tokens_within[step] = bits


@inlined
def _list_openings(frame: Frame, graph: Graph, beam: Beam, settings: SearchSettings) -> None:
    progress = beam.progress[0]
    count = 0
    for root_index in range(_LEXICON_ROOT, NEXT_LETTER_ROOT + 1):
        root = graph.nodes[0] if root_index == _LEXICON_ROOT else graph.overlay_nodes[root_index]
        # The per-word scores are charged on entering a word, so that pruning sees them early.
        entry_score = settings.word_score
        min_score = -math.inf
        if root_index == UNKNOWN_ROOT:
            entry_score += settings.unk_score
        elif root_index == FIRST_LETTER_ROOT:
            min_score = -graph.guessing.token_threshold
        elif root_index == NEXT_LETTER_ROOT:
            progress.openings = count
        if not root.child_tokens:
            continue
        for rank in range(progress.tokens):
            score = frame.scores[beam.tokens[rank]]
            child = child_of(root, int64(beam.tokens[rank]), graph, settings)
            if child != NONE and score >= min_score:
                opening = beam.openings[np.uint32(count)]
                opening.score_bound = score + entry_score + settings.lm_weight * node_at(graph, child).lookahead
                opening.entry_score = entry_score
                opening.node = child
                count += 1
    progress.letter_openings = count
