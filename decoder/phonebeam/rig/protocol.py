"""The streams' names, and what their entries hold."""

import json
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from phonebeam.core.errors import LogitsError
from phonebeam.core.frames import Frames
from phonebeam.core.options import Options
from phonebeam.core.result import Partial, Result

Fields = Mapping[str, str | bytes | float]

CONTEXT_KEY = "contextual_decoding_current_context"

_FRAME_TYPE = np.dtype("<f4")
_DETAILED_SENTENCES = 20


class Streams(NamedTuple):
    input: str = "remote_lm_input"
    partial: str = "remote_lm_output_partial"
    final: str = "remote_lm_output_final"
    reset: str = "remote_lm_reset"
    reset_done: str = "remote_lm_done_resetting"
    finalize: str = "remote_lm_finalize"
    finalize_done: str = "remote_lm_done_finalizing"
    update: str = "remote_lm_update_params"
    update_done: str = "remote_lm_done_updating_params"
    args: str = "remote_lm_args"
    # The rest are ours.
    hotwords: str = "remote_lm_set_hotwords"
    hotwords_done: str = "remote_lm_done_setting_hotwords"
    errors: str = "remote_lm_errors"


def frames_in(fields: Mapping[str, bytes], width: int) -> Frames:
    if (data := fields.get("logits")) is None:
        raise LogitsError("The entry has no field `logits`.")
    if len(data) % (width * _FRAME_TYPE.itemsize):
        raise LogitsError(f"{len(data):,} bytes are no whole number of frames, each of {width} float32 values.")
    return np.frombuffer(data, _FRAME_TYPE).reshape(-1, width).astype(np.float32)


def partial_fields(partial: Partial) -> Fields:
    return {"lm_response_partial": partial.text, "stable": partial.stable_text, "in_progress": partial.word_in_progress}


def final_fields(result: Result, options: Options, context: str) -> Fields:
    details = replace(result, nbest=result.nbest[:_DETAILED_SENTENCES]).to_dict()
    return {
        "lm_response_final": result.text,
        "scoring": _scoring(result, options),
        "context_str": context,
        "display": result.display,
        "confidences": " ".join(f"{word.confidence:.3f}" for word in result.words),
        "result": json.dumps(details),
    }


def _scoring(result: Result, options: Options) -> str:
    """In the old decoder's units: natural logs, and a total in which the n-gram's weight is 1."""
    scale, cells, total = options.acoustic_scale if options.lm_weight else 1.0, [], math.inf
    for entry in result.nbest:
        # The client sorts by total, so a tie must not change the order.
        total = min(scale * entry.score, math.nextafter(total, -math.inf))
        llm = entry.rescoring.llm_score if entry.rescoring else 0.0
        ngram = scale * (entry.parts.ngram + entry.parts.hotwords)
        cells += [entry.text.replace(";", ","), *map(repr, map(float, (entry.parts.acoustic, ngram, llm, total)))]
    return ";".join(cells)
