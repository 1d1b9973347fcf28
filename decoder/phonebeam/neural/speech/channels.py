"""Several channels as one, so that none cancels or drowns the speech of another."""

import numpy as np
from numpy.typing import NDArray

_BLOCK_SECONDS = 0.02
_HISTORY_BLOCKS = 250
_FLOOR_SHARE = 0.2  # of the blocks are below the noise floor
# From a channel's floor to its peak:
_STEADY_DB = 6.0
_LIVELY_DB = 16.0
_DECAY = 0.98  # for each block
_OPPOSITE = 0.3  # a correlation below minus this means that the wires are crossed
_TINY = 1e-30


class ChannelMixer:
    """The mean of the channels whose level moves as speech does, each with the sign that agrees with the loudest.

    It works in fixed blocks, so how the audio is chunked changes nothing.
    """

    def __init__(self, rate: float, channels: int) -> None:
        self.channels = channels
        self._size = round(rate * _BLOCK_SECONDS)
        self._waiting = np.zeros((0, channels), np.float32)
        self._energies = np.zeros((_HISTORY_BLOCKS, channels))
        self._blocks = 0
        self._covariance = np.zeros((channels, channels))
        self._signs = np.ones(channels)
        self._weights: NDArray[np.float64] | None = None

    def push(self, samples: NDArray[np.float32], last: bool) -> NDArray[np.float32]:
        if self.channels == 1:
            return np.ascontiguousarray(samples[:, 0])
        audio = np.concatenate([self._waiting, samples])
        end = len(audio) if last else len(audio) - len(audio) % self._size
        self._waiting = audio[end:]
        mixed = np.zeros(end, np.float32)
        for start in range(0, end, self._size):
            mixed[start : start + self._size] = self._mixed(audio[start : start + self._size].astype(np.float64))
        return mixed

    def _mixed(self, block: NDArray[np.float64]) -> NDArray[np.float64]:
        changes = np.diff(block, axis=0)  # without the rumble, whose level wanders
        products = changes.T @ changes
        self._energies[self._blocks % _HISTORY_BLOCKS] = products.diagonal()
        self._blocks += 1
        self._covariance = _DECAY * self._covariance + products
        shares = self._shares()
        weights = shares * self._agreeing_signs(shares)
        before = weights if self._weights is None else self._weights
        self._weights = weights
        # A sudden change of weights would click.
        return np.asarray(block @ before + np.linspace(0, 1, len(block)) * (block @ (weights - before)))

    def _shares(self) -> NDArray[np.float64]:
        energies = self._energies[: self._blocks]
        rank = int(_FLOOR_SHARE * len(energies))
        peaks = energies.max(axis=0)
        floors = np.partition(energies, rank, axis=0)[rank] + _TINY
        if not peaks.any():
            return np.full(self.channels, 1 / self.channels)
        lively = np.interp(10 * np.log10(peaks / floors + 1e-9), [_STEADY_DB, _LIVELY_DB], [0, 1])
        # Until one is lively, the quietest leads: loud noise would set the level for the speech after it.
        quiet = np.where(peaks > 0, floors[peaks > 0].min() / floors, 0)
        shares = np.maximum(lively, quiet * (1 - lively.max()))
        return np.asarray(shares / shares.sum())

    def _agreeing_signs(self, shares: NDArray[np.float64]) -> NDArray[np.float64]:
        levels = np.sqrt(self._covariance.diagonal()) + _TINY
        loudest = int((levels * shares).argmax())
        correlations = self._covariance[loudest] / (levels * levels[loudest])
        is_clear = np.abs(correlations) > _OPPOSITE
        self._signs[is_clear] = np.sign(correlations[is_clear]) * self._signs[loudest]
        return self._signs
