"""One frame, and the limits that its scores set for every hypothesis."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.jit import NONE, inlined
from phonebeam.ctc.kernel.records import Beam, Graph, SearchSettings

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
def _is_stuck(scores: Scores, beam: Beam, settings: SearchSettings) -> bool:
    """Whether the leader is about to wait through another sound, inside a word that the frames have left behind.

    Ending such a word can cost more than the beam is wide, so left alone it would wait to the end of the utterance.
    """
    leader = beam.hypotheses[beam.progress[0].leader]
    path = leader.in_blank if leader.in_blank.score > leader.in_token.score else leader.in_token
    is_new_sound = max(scores[settings.blank], scores[leader.token]) < 0
    return bool(leader.node >= settings.token_count and is_new_sound and path.mismatch > settings.beam_threshold)
