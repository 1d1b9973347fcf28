"""The bundled RNN-T's encoder: frozen wav2vec2, and a few trained layers that make 80 ms frames."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from phonebeam.audio.encoder import SAMPLE_RATE, SAMPLES_PER_FRAME, WHOLE, EncoderStream
from phonebeam.audio.phoneme_model import load_base
from phonebeam.audio.samples import Wave
from phonebeam.audio.windows import FrameModel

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
    blocks = EncoderStream(base, LAYERS, WHOLE).push(torch.tensor(wave)[None], last=True)
    return torch.cat([hidden[0, :final] for hidden, final in blocks])


def load_encoder(weights: Mapping[str, Tensor]) -> FrameModel:
    base, adapter = load_base(LAYERS), Adapter().eval()
    adapter.load_state_dict(weights)
    return FrameModel(
        lambda wave: adapter(wav2vec2_states(base, wave)[None])[0].numpy(),
        SAMPLE_RATE,
        STRIDE * SAMPLES_PER_FRAME,
        WIDTH,
    )
