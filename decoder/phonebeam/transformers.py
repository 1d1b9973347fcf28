"""From the outputs of a transformers CTC model to text. Nothing here imports transformers, so any version will do."""

from typing import Any

import numpy as np

from phonebeam.core.errors import LogitsError
from phonebeam.core.frames import as_array
from phonebeam.core.result import Result
from phonebeam.ctc.decoder import Decoder
from phonebeam.decoding.hotwords import HotwordSource

__all__ = ["decode_outputs"]


def decode_outputs(
    decoder: Decoder, outputs: Any, attention_mask: Any = None, *, hotwords: HotwordSource = None
) -> list[Result]:
    """Decode what a CTC model returned for a batch, and return a result for each utterance.

    Args:
        decoder: One for the model's tokens, such as `Decoder.load(name)` with the model's folder or Hub name.
        outputs: What the model returned, or its [batch, frames, tokens] logits.
        attention_mask: The processor's mask of the padded inputs. Frames that lie wholly in the padding are left out.
        hotwords: Hotwords to use instead of the decoder's: a list, a mapping from text to bonus, or a file.

    Raises:
        LogitsError: The logits cannot be used, or the mask is not theirs.
    """
    logits = as_array(getattr(outputs, "logits", outputs))
    lengths = None
    if attention_mask is not None and logits.ndim == 3:
        is_speech = as_array(attention_mask * 1, "The attention mask") != 0
        if is_speech.ndim != 2 or len(is_speech) != len(logits):
            raise LogitsError(f"The attention mask must have a row for each of the {len(logits)} utterances.")
        if (is_speech[:, 1:] > is_speech[:, :-1]).any():
            raise LogitsError("The inputs are padded on the left. Pad them on the right.")
        lengths = np.ceil(is_speech.mean(axis=1) * logits.shape[1])
    return decoder.decode_batch(logits, lengths, hotwords=hotwords, columns="model")
