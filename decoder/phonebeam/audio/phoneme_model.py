"""The bundled phoneme model: our head on frozen wav2vec2."""

from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from transformers import Wav2Vec2Model

from phonebeam.audio.acoustic import has_sound
from phonebeam.audio.encoder import LIVE, SAMPLE_RATE, SAMPLES_PER_FRAME, WHOLE, EncoderStream
from phonebeam.audio.head import BASE_LAYERS, BASE_MODEL, REACH, PhonemeHead
from phonebeam.audio.samples import Wave
from phonebeam.core.frames import Frames
from phonebeam.core.paths import asset_path
from phonebeam.core.vocabulary import Tokens, matching_columns
from phonebeam.io.tokens import read_tokens
from phonebeam.neural.cpu_speed import speed_up_on_cpu
from phonebeam.neural.pretrained import loading, pretrained_model

HEAD_FILE = "phoneme_head.safetensors"

_RESTART_AFTER = 35  # quiet frames, look-ahead included


def load_base(layers: int = BASE_LAYERS) -> Any:
    """wav2vec2 with only its first layers. Downloads 380 MB on first use."""
    with loading(BASE_MODEL):
        model, _ = pretrained_model(Wav2Vec2Model, BASE_MODEL, num_hidden_layers=layers)
    torch.nn.utils.parametrize.remove_parametrizations(model.encoder.pos_conv_embed.conv, "weight")
    return speed_up_on_cpu(model.eval())


class PhonemeModel:
    sample_rate = SAMPLE_RATE
    frame_seconds = SAMPLES_PER_FRAME / SAMPLE_RATE

    def __init__(self, tokens: Tokens) -> None:
        own = read_tokens(asset_path("english") / "tokens.txt")
        self.tokens, self.columns = tokens, matching_columns("the bundled phoneme model", own, tokens)
        self.head = PhonemeHead(len(own)).eval()
        self.head.load_state_dict(load_file(asset_path(HEAD_FILE)))
        self.base = load_base()

    def stream(self, live: bool) -> "PhonemeStream":
        return PhonemeStream(self, EncoderStream(self.base, BASE_LAYERS, LIVE if live else WHOLE))


class PhonemeStream:
    def __init__(self, model: PhonemeModel, encoder: EncoderStream) -> None:
        self._model, self._encoder = model, encoder
        self._before = torch.zeros(1, 0, model.base.config.hidden_size)

    @torch.inference_mode()
    def push(self, wave: Wave, last: bool) -> Frames:
        model = self._model
        blocks = [np.zeros((0, len(model.columns)), np.float32)]
        for hidden, final in self._encoder.push(torch.tensor(wave)[None], last):
            known = self._before.shape[1]
            states = torch.cat([self._before, hidden], dim=1)
            logits = model.head(states)[0, known:, model.columns].numpy()
            self._before = states[:, : known + final][:, -REACH:]
            blocks.append(logits[:final])
            # The model does best on what it was trained on: utterances that begin with a little silence.
            if not has_sound(logits[max(min(final, len(logits) - _RESTART_AFTER), 0) :], model.tokens).any():
                self._encoder.restart()
        return np.concatenate(blocks)
