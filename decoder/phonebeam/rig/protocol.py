"""The streams' names, and what their entries hold."""

import json
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from phonebeam.core.errors import LogitsError
from phonebeam.core.frames import Frames
from phonebeam.core.result import Partial, Result
from phonebeam.ctc.inputs.columns import Columns
from phonebeam.options.ctc import Options

Fields = Mapping[str, str | bytes | float]

CONTEXT_KEY = "contextual_decoding_current_context"

_FRAME_TYPE = np.dtype("<f4")
_DETAILED_SENTENCES = 20
_HUGE = 1e5
_MAX_MASK_SIZES = 2
_EXTRA_FLOAT64_BITS = 2**29 - 1  # of the mantissa


class Streams(NamedTuple):
    """The names of a rig's Redis streams. The defaults are those of the WFST decoder, which lacks the last five.

    Attributes:
        input: The client's frames. Each entry is answered on `partial`.
        finalize: Ends a sentence. It is answered on `final` and `finalize_done`.
        reset: Discards the sentence under way. It is answered on `reset_done`.
        update: Changes parameters. It is answered on `args` and `update_done`.
        args: The parameters in use.
        hotwords: Replaces the hotwords. It is answered on `args` and `hotwords_done`.
        errors: Why a request failed.
        correct: Gives a finished sentence's right text. It is answered on `label`.
    """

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
    hotwords: str = "remote_lm_set_hotwords"
    hotwords_done: str = "remote_lm_done_setting_hotwords"
    errors: str = "remote_lm_errors"
    correct: str = "remote_lm_correct"
    label: str = "remote_lm_output_label"


def frames_in(fields: Mapping[str, bytes], width: int) -> Frames:
    """The [frames, width] logits of an input entry."""
    if (data := fields.get("logits")) is None:
        raise LogitsError("The entry has no field `logits`.")
    if len(data) % (width * _FRAME_TYPE.itemsize):
        raise LogitsError(f"{len(data):,} bytes are no whole number of frames, each of {width} float32 values.")
    frames = np.frombuffer(data, _FRAME_TYPE).reshape(-1, width)
    if _has_wild_values(frames) or _is_widened_float32(data, width):
        raise LogitsError("The bytes are not float32, but perhaps float64. Send logits.astype('float32').tobytes().")
    return frames.astype(np.float32)


def _has_wild_values(frames: Frames) -> bool:
    """Other types, read as float32, give huge numbers. A mask does too, but of one size and in fixed columns."""
    is_huge = np.isfinite(frames) & (np.abs(frames) > _HUGE)
    _, exponents = np.frexp(frames[is_huge])
    if len(set(exponents.tolist())) > _MAX_MASK_SIZES:
        return True
    # Short decimals in float64 give few sizes, but only in the first half of each number.
    return bool((is_huge != is_huge[:1]).any() and not is_huge.ravel()[1::2].any())


def _is_widened_float32(data: bytes, width: int) -> bool:
    """Whether these are float64 frames of round numbers, or of former float32. Their last bits are all zero."""
    if not data or len(data) % (8 * width):
        return False
    has_last_bits = np.frombuffer(data, "<u4").reshape(-1, width, 2) & _EXTRA_FLOAT64_BITS != 0
    if has_last_bits[:, :, 0].any():
        return False
    # Made-up float32 frames of mostly zeros can pass that test too, but each pair of them has two peaks or a few.
    counts = has_last_bits[:, :, 1].sum(axis=1)
    return bool(((counts == 1) | (counts > width // 2)).all())


def partial_fields(partial: Partial, first_request: str) -> Fields:
    """Texts are in lower case, as the WFST decoder's. `first_request` is the id of the sentence's first input."""
    return {
        "lm_response_partial": partial.text.lower(),
        "stable": partial.stable_text.lower(),
        "in_progress": partial.word_in_progress.lower(),
        "first_request": first_request,
    }


def final_fields(result: Result, options: Options, context: str, columns: Columns) -> Fields:
    details = replace(result, nbest=result.nbest[:_DETAILED_SENTENCES]).to_dict()
    return {
        "lm_response_final": result.text.lower(),
        "scoring": _scoring(result, options),
        "context_str": context,
        "display": result.display,
        "confidences": " ".join(f"{word.confidence:.3f}" for word in result.words),
        "confidence": f"{result.confidence:.3f}",
        "columns": " ".join(map(str, columns.indices or ())),
        "result": json.dumps(details),
    }


def _scoring(result: Result, options: Options) -> str:
    """In the WFST decoder's units: natural logs, and a total in which the n-gram's weight is 1."""
    scale = options.acoustic_scale if options.lm_weight else 1.0
    cells = []
    total = math.inf
    for entry in result.nbest:
        # The client sorts by total, so a tie must not change the order.
        total = min(scale * entry.score, math.nextafter(total, -math.inf))
        llm = entry.rescoring.llm_score if entry.rescoring else 0.0
        ngram = scale * (entry.parts.ngram + entry.parts.hotwords)
        text = entry.text.lower().replace(";", ",")
        cells += [text, *map(repr, map(float, (entry.parts.acoustic, ngram, llm, total)))]
    return ";".join(cells)
