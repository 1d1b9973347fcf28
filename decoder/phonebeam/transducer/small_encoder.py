"""The bundled RNN-T's encoder: frozen wav2vec2, and a few trained layers that make 80 ms frames."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from phonebeam.core.frames import Frames
from phonebeam.neural.cpu_speed import speed_up_on_cpu
from phonebeam.neural.speech.encoder import SAMPLES_PER_FRAME, WHOLE, EncoderStream, load_wav2vec2
from phonebeam.neural.speech.samples import SAMPLE_RATE, Wave
from phonebeam.neural.speech.windows import FrameModel

LAYERS = 8
STRIDE = 4
WIDTH = 256

_HIDDEN = 768
_NARROW = 160


class Adapter(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.narrow = nn.Linear(_HIDDEN, _NARROW)
        self.shorten = nn.Conv1d(_NARROW, WIDTH, 2 * STRIDE, STRIDE, padding=STRIDE // 2)
        self.context = nn.Conv1d(WIDTH, WIDTH, 3, padding=1)
        self.norm = nn.LayerNorm(WIDTH)
        self.dropout = nn.Dropout(0.15)

    def forward(self, states: Tensor) -> Tensor:
        """[batch, frames, 768] -> [batch, frames / 4, width]"""
        hidden = functional.gelu(self.narrow(functional.layer_norm(states, [_HIDDEN]))).transpose(1, 2)
        hidden = self.dropout(functional.gelu(self.shorten(hidden)))
        hidden = hidden + functional.gelu(self.context(hidden))
        outputs: Tensor = self.dropout(self.norm(hidden.transpose(1, 2)))
        return outputs


def wav2vec2_states(base: Any, wave: Wave) -> Tensor:
    blocks = EncoderStream(base, [LAYERS], WHOLE).push(torch.tensor(wave), last=True)
    return torch.cat([hidden[:final, 0] for hidden, final in blocks])


def load_encoder(weights: Mapping[str, Tensor]) -> FrameModel:
    base = speed_up_on_cpu(load_wav2vec2(LAYERS))
    adapter = Adapter().eval()
    adapter.load_state_dict(weights)

    @torch.inference_mode()
    def run(wave: Wave) -> Frames:
        outputs: Frames = adapter(wav2vec2_states(base, wave)[None])[0].numpy()
        return outputs

    silence = run(np.zeros(SAMPLE_RATE, np.float32))
    return FrameModel(run, SAMPLE_RATE, STRIDE * SAMPLES_PER_FRAME, WIDTH, quiet=silence[len(silence) // 2])
