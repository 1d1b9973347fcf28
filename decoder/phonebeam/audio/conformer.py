"""Parakeet's encoder, which reads a whole stretch of speech at once."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from transformers import AutoConfig, AutoFeatureExtractor, ParakeetEncoder

from phonebeam.core.errors import ModelError
from phonebeam.neural.eight_bits import in_eight_bits
from phonebeam.neural.pretrained import loading, pretrained_model
from phonebeam.neural.speech.samples import SAMPLE_RATE, Wave

SAMPLES_PER_STATE = 1280

_MAX_STATES = 300  # 24 s
_LEVEL_WINDOW = 320
_USUAL_LEVEL = 0.08
_MIN_LEVEL = 1e-5


class Conformer:
    def __init__(self, name: str, layers: Sequence[int]) -> None:
        """`layers` are those whose states are wanted, counted from 1."""
        with loading(name):
            config: Any = AutoConfig.from_pretrained(name, trust_remote_code=False).encoder_config
            config.num_hidden_layers = max(layers)
            encoder, missing = pretrained_model(ParakeetEncoder, name, config=config)
            self._extractor = AutoFeatureExtractor.from_pretrained(name, trust_remote_code=False)
        if missing:
            raise ModelError(f"{name} lacks the tensor {missing[0]!r}.")
        with torch.no_grad():
            positions = encoder.encode_positions(torch.zeros(1, _MAX_STATES, config.hidden_size))
            for attention in (layer.self_attn for layer in encoder.layers):
                attention.relative_k_proj = _PositionKeys(attention.relative_k_proj(positions))
        self._encoder = in_eight_bits(encoder.eval())
        self._layers = layers

    @torch.inference_mode()
    def states(self, wave: Wave) -> Tensor:
        """[states, layers, hidden], for up to 24 s of audio."""
        features = self._extractor(_at_usual_level(wave), sampling_rate=SAMPLE_RATE, return_tensors="pt")
        hidden = self._encoder.subsampling(features["input_features"]) * self._encoder.input_scale
        positions = self._encoder.encode_positions(hidden)
        states = []
        for number, layer in enumerate(self._encoder.layers, 1):
            hidden = layer(hidden, position_embeddings=positions)
            if number in self._layers:
                states.append(hidden[0])
        return torch.stack(states, dim=1)


class _PositionKeys(nn.Module):
    """A layer's keys for relative positions do not depend on the audio, so they are computed once."""

    def __init__(self, keys: Tensor) -> None:
        super().__init__()
        self._keys = keys

    def forward(self, positions: Tensor) -> Tensor:
        unused = (self._keys.shape[1] - positions.shape[1]) // 2
        return self._keys.narrow(1, unused, positions.shape[1])


def _at_usual_level(wave: Wave) -> Wave:
    """Parakeet's spectrum has a fixed floor, which would swallow quiet speech. A short bang does not set the level."""
    levels = wave[: len(wave) // _LEVEL_WINDOW * _LEVEL_WINDOW].reshape(-1, _LEVEL_WINDOW).std(axis=1)
    return wave * np.float32(_USUAL_LEVEL / max(float(np.quantile(levels, 0.8)), _MIN_LEVEL))
