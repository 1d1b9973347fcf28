"""What is worked out once for a frame, so that each hypothesis need not: its limits, and the tokens to try."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.arithmetic import pair
from phonebeam.compiled.dtypes import int64
from phonebeam.compiled.jit import NONE, inlined
from phonebeam.ctc.kernel.records import Beam, Graph, SearchSettings

# Ties, or a search that is stuck, may go beyond `token_beam_size` up to this. It covers any set of phonemes.
_MAX_EXTRA_TOKENS = 128
_LAST_KEY = 2**63 - 1
_TOKEN_MASK = 2**32 - 1
_MAGNITUDE_MASK = 2**31 - 1

Scores = NDArray[np.float32]


class Frame(NamedTuple):
    """One frame's scores, and the limits that follow from them."""

    scores: Scores
    time: int
    missing_silence: float  # the score of a word that ends here without a silence
    mismatch_limit: float  # a word that fits worse than this must go on; infinite unless the search is stuck
    is_pause: bool  # no guess goes on


@inlined
def prepare_frame(
    scores: Scores, time: int, missing_silence: float, graph: Graph, beam: Beam, settings: SearchSettings
) -> Frame:
    mismatch_limit = math.inf
    if _is_stuck(scores, beam, settings):
        mismatch_limit = settings.beam_threshold
    is_pause = settings.silence != NONE and scores[settings.silence] >= graph.guessing.pause_threshold
    return Frame(scores, time, missing_silence, mismatch_limit, is_pause)


@inlined
def rank_tokens(frame: Frame, min_score: float, beam: Beam, settings: SearchSettings) -> int:
    """Write the tokens to try into `beam.tokens`, best first, and return their count. The blank is never one."""
    # No score is positive, so their bits order them. The least of some integers is quick to find.
    keys = beam.token_keys
    for token in range(len(keys)):
        keys[token] = pair(int64(np.float32(frame.scores[token]).view(np.int32)) & _MAGNITUDE_MASK, token)
    keys[settings.blank] = _LAST_KEY
    limit = min(max(settings.token_beam_size, _MAX_EXTRA_TOKENS), len(keys) - 1)
    min_score = max(min_score, -1e300)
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
def _is_stuck(scores: Scores, beam: Beam, settings: SearchSettings) -> bool:
    """Whether the leader is about to wait through another sound, inside a word that the frames have left behind.

    Ending such a word can cost more than the beam is wide, so left alone it would wait to the end of the utterance.
    """
    leader = beam.hypotheses[beam.progress[0].leader]
    path = leader.in_blank if leader.in_blank.score > leader.in_token.score else leader.in_token
    is_new_sound = max(scores[settings.blank], scores[leader.token]) < 0
    return bool(leader.node >= settings.token_count and is_new_sound and path.mismatch > settings.beam_threshold)
