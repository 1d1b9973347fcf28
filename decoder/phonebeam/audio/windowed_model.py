"""Any transformers CTC model, run on overlapping windows."""

from itertools import zip_longest
from typing import Any

import numpy as np
import torch
from transformers import AutoConfig, AutoFeatureExtractor, AutoModelForCTC, AutoTokenizer

from phonebeam.core.errors import ModelError
from phonebeam.core.frames import Frames
from phonebeam.ctc.inputs.folding import Folding
from phonebeam.neural.cpu_speed import speed_up_on_cpu
from phonebeam.neural.pretrained import loading, pretrained_model
from phonebeam.neural.speech.acoustic import FrameStream, blank_frame
from phonebeam.neural.speech.acoustic_models import ACOUSTIC_MODELS
from phonebeam.neural.speech.samples import SAMPLE_RATE, Wave
from phonebeam.neural.speech.windows import FrameModel, Window, stream_of
from phonebeam.vocabulary.arpabet import SOUNDS, is_arpabet
from phonebeam.vocabulary.phone_sets import english_phone_set
from phonebeam.vocabulary.tokens import Tokens, matching_columns

_LIVE = Window(3.0, 1.2, 0.8)
_WHOLE = Window(3.0, 15.0, 2.0)


def spelling_tokens(name: str) -> Tokens | None:
    """Return an acoustic model's tokens for `Decoder.load`, or None if they are the bundled lexicon's phonemes.

    Args:
        name: A bundled model's name, or the name or folder of a transformers CTC model.
    """
    if name.lower() in ACOUSTIC_MODELS:
        return None
    tokens = _tokens_of(name)
    return None if is_arpabet(tokens.sounds) or english_phone_set(tokens) else tokens


def _tokens_of(name: str) -> Tokens:
    """The model's columns. A special one gets a name in angle brackets, so that it writes nothing."""
    with loading(f"the acoustic model {name}"):
        config = AutoConfig.from_pretrained(name, trust_remote_code=False)
        tokenizer: Any = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    listed = tokenizer.convert_ids_to_tokens(range(min(config.vocab_size, len(tokenizer))))
    separator = getattr(tokenizer, "word_delimiter_token", None) or "|"
    special = {None, *tokenizer.all_special_tokens} - {separator}
    names = []
    for column, text in zip_longest(range(config.vocab_size), listed):
        if text in special and not str(text).startswith(("<", "[")):
            names.append(f"<{column}>")
        else:
            names.append(text)
    silence = next((names.index(token) for token in (separator, "SIL", "sil") if token in names), None)
    return Tokens(tuple(names), config.pad_token_id, silence)


def _folding(given: Tokens, wanted: Tokens) -> Folding | None:
    """For a model of English sounds that are not the decoder's own."""
    phone_set = english_phone_set(given)
    is_same = set(map(str.upper, given.sounds)) == set(map(str.upper, wanted.sounds)) and given.silence is not None
    if phone_set is None or is_same or set(map(str.upper, wanted.sounds)) != SOUNDS:
        return None
    return Folding(phone_set, wanted)


class WindowedModel:
    """A transformers CTC model as an `AcousticModel`."""

    only_drafts_live = False

    def __init__(self, name: str, tokens: Tokens) -> None:
        with loading(f"the acoustic model {name}"):
            model, missing = pretrained_model(AutoModelForCTC, name)
            if any("head" in key for key in missing):
                raise ModelError(f"{name} has no trained CTC output layer.")
            self._extractor = AutoFeatureExtractor.from_pretrained(name, trust_remote_code=False)
        model_tokens = _tokens_of(name)
        self._folding = _folding(model_tokens, tokens)
        self._width = len(tokens)
        self.columns = list(range(len(model_tokens)))
        if not self._folding:
            self.columns = matching_columns(
                name, model_tokens, tokens, optional=set(model_tokens.names) - set(model_tokens.sounds)
            )
        self._quiet = blank_frame(tokens)
        self._model = speed_up_on_cpu(model.eval())

        self.sample_rate: int = self._extractor.sampling_rate
        short, long = (len(self.run(np.zeros(seconds * self.sample_rate, np.float32))) for seconds in (2, 4))
        self.samples_per_frame = round(2 * self.sample_rate / (long - short))
        self.frame_seconds = self.samples_per_frame / self.sample_rate

    @torch.inference_mode()
    def run(self, wave: Wave) -> Frames:
        inputs = self._extractor(wave, sampling_rate=self.sample_rate, return_tensors="pt")
        logits: Frames = self._model(**inputs).logits[0, :, self.columns].numpy()
        if self._folding:
            return self._folding.whole(np.ascontiguousarray(logits))[: len(logits)]
        return logits

    def stream(self, live: bool) -> FrameStream:
        quiet = self._quiet if self.sample_rate == SAMPLE_RATE else None  # the gate reads no other rate
        model = FrameModel(self.run, self.sample_rate, self.samples_per_frame, self._width, quiet)
        return stream_of(model, _LIVE if live else _WHOLE)
