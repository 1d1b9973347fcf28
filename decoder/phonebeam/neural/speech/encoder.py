"""wav2vec2-base run block by block.

The model is not causal. Rerunning it on overlapping windows would cost several times the audio's length, so each
block instead attends to the cached keys and values of earlier frames, and only its look-ahead is computed twice.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional
from transformers import Wav2Vec2Model

from phonebeam.neural.pretrained import loading, pretrained_model
from phonebeam.neural.speech.acoustic_models import LIGHT

SAMPLES_PER_FRAME = 320
_FRAME_OVERHANG = 80  # a frame reads 400 samples
_FRAMES_AT_ONCE = 50  # the first layers' outputs for more would not stay in the processor's cache
_POSITION_REACH = 64  # frames that the positional convolution reads on each side
_LEVEL_MEMORY_FRAMES = 1000
_MIN_VARIANCE = 1e-10  # about one step of 16-bit audio; digital silence must not be scaled up


class Blocks(NamedTuple):
    """Sizes in frames: emitted at a time, seen beyond those, and remembered before them.

    The first `anchor` frames are always remembered: the model parks attention on them, and drops words without.
    """

    hop: int
    lookahead: int
    memory: int
    anchor: int


LIVE = Blocks(hop=14, lookahead=12, memory=300, anchor=10)
WHOLE = Blocks(hop=600, lookahead=100, memory=300, anchor=10)


def load_wav2vec2(layers: int) -> Any:
    """With only its first layers."""
    with loading(LIGHT.encoder):
        model, _ = pretrained_model(Wav2Vec2Model, LIGHT.encoder, num_hidden_layers=layers)
    torch.nn.utils.parametrize.remove_parametrizations(model.encoder.pos_conv_embed.conv, "weight")
    return model.eval()


class EncoderStream:
    """The states of some layers, counted from 1, for a 16 kHz stream. How the samples are chunked changes nothing."""

    def __init__(self, wav2vec2: Any, layers: Sequence[int], blocks: Blocks) -> None:
        self._model = wav2vec2
        self._layers = layers
        self._blocks = blocks
        hidden = wav2vec2.config.hidden_size
        self._heads = wav2vec2.config.num_attention_heads
        self._samples = torch.zeros(0)
        self._features = torch.zeros(0, hidden)  # recent frames, then those not yet emitted
        self._emitted = 0  # of those
        self._covariance = torch.zeros(())
        self._covariance_weight = 0.0
        empty = torch.zeros(self._heads, 0, hidden // self._heads)
        self._cache = [(empty, empty)] * max(layers)

    @torch.inference_mode()
    def push(self, samples: Tensor, last: bool = False) -> Iterator[tuple[Tensor, int]]:
        """For each block now ready: [frames, layers, hidden] states, and how many are final rather than look-ahead."""
        self._samples = torch.cat([self._samples, samples])
        hop = self._blocks.hop
        lookahead = self._blocks.lookahead
        while True:
            waiting = len(self._features) - self._emitted
            available = max(len(self._samples) - _FRAME_OVERHANG, 0) // SAMPLES_PER_FRAME
            needed = hop + lookahead - waiting
            if available >= needed:
                self._extract(needed)
                yield self._encode(hop), hop
            elif last and waiting + available:
                if available:
                    self._extract(available)
                yield self._encode(waiting + available), waiting + available
            else:
                return

    def _extract(self, frames: int) -> None:
        used = frames * SAMPLES_PER_FRAME
        wave = self._samples[: used + _FRAME_OVERHANG]
        self._samples = self._samples[used:]
        first, *others = self._model.feature_extractor.conv_layers
        size = first.conv.kernel_size[0]
        stride = first.conv.stride[0]
        weight, bias = self._normalising_filters(wave.unfold(0, size, stride), first, frames)
        features = [self._features]
        for start in range(0, used, _FRAMES_AT_ONCE * SAMPLES_PER_FRAME):
            part = wave[start : start + _FRAMES_AT_ONCE * SAMPLES_PER_FRAME + _FRAME_OVERHANG]
            hidden = first.activation(functional.linear(part.unfold(0, size, stride), weight, bias)).T[None]
            for layer in others:
                hidden = layer(hidden)
            features.append(self._model.feature_projection(hidden[0].T)[0])
        self._features = torch.cat(features)

    def _normalising_filters(self, windows: Tensor, first: Any, frames: int) -> tuple[Tensor, Tensor]:
        """The model scales its input and each first-layer channel over the whole utterance; use recent audio.

        That layer is linear, so its channels' variances follow from the covariance of its input.
        """
        mean = windows.mean(0)
        centred = (windows - mean).double()
        self._covariance_weight = self._covariance_weight * math.exp(-frames / _LEVEL_MEMORY_FRAMES) + frames
        share = frames / self._covariance_weight
        self._covariance = (1 - share) * self._covariance + share * (centred.T @ centred) / len(centred)
        filters = first.conv.weight[:, 0].double()
        norm = first.layer_norm
        variances = ((filters @ self._covariance) * filters).sum(1).clamp(min=0)
        scales = norm.weight * (variances + norm.eps * (self._covariance[0, 0] + _MIN_VARIANCE)).rsqrt()
        weight = (filters * scales[:, None]).float()
        return weight, norm.bias - weight @ mean

    def _encode(self, final: int) -> Tensor:
        encoder = self._model.encoder
        features = self._features
        emitted = self._emitted
        hidden: Tensor = encoder.layer_norm(features[emitted:] + self._positions())
        states = []
        for index, layer in enumerate(encoder.layers[: max(self._layers)]):
            hidden = layer.layer_norm(hidden + self._attend(index, layer.attention, hidden, final))
            hidden = layer.final_layer_norm(hidden + layer.feed_forward(hidden))
            if index + 1 in self._layers:
                states.append(hidden)
        self._emitted = min(emitted + final, _POSITION_REACH)
        self._features = features[emitted + final - self._emitted :]
        return torch.stack(states, dim=1)

    def _positions(self) -> Tensor:
        """The positional convolution of the frames not yet emitted, as products: conv1d is slow for so few."""
        positional = self._model.encoder.pos_conv_embed
        padded = functional.pad(self._features, (0, 0, _POSITION_REACH - self._emitted, _POSITION_REACH - 1))
        groups = padded.T.contiguous().unfold(1, 2 * _POSITION_REACH, 1).chunk(positional.conv.groups)
        kernels = positional.conv.weight.flatten(1).chunk(positional.conv.groups)
        parts = [group.transpose(0, 1).flatten(1) @ kernel.T for group, kernel in zip(groups, kernels, strict=True)]
        positions: Tensor = positional.activation(torch.cat(parts, dim=1) + positional.conv.bias)
        return positions

    def _attend(self, index: int, attention: Any, hidden: Tensor, final: int) -> Tensor:
        # [frames, hidden] -> [heads, frames, hidden / heads]
        queries, keys, values = (
            project(hidden).unflatten(1, (self._heads, -1)).transpose(0, 1)
            for project in (attention.q_proj, attention.k_proj, attention.v_proj)
        )
        past_keys, past_values = self._cache[index]
        keys = torch.cat([past_keys, keys], dim=1)
        values = torch.cat([past_values, values], dim=1)
        end = past_keys.shape[1] + final
        self._cache[index] = self._trimmed(keys[:, :end]), self._trimmed(values[:, :end])
        attended = functional.scaled_dot_product_attention(queries[None], keys[None], values[None])[0]
        output: Tensor = attention.out_proj(attended.transpose(0, 1).flatten(1))
        return output

    def _trimmed(self, frames: Tensor) -> Tensor:
        anchor = self._blocks.anchor
        memory = self._blocks.memory
        if frames.shape[1] <= anchor + memory:
            return frames
        return torch.cat([frames[:, :anchor], frames[:, -memory:]], dim=1)
