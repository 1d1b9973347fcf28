"""icefall's and NeMo's ONNX graphs as a `TransducerModel` on NumPy arrays. Their inputs are known by their order."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phonebeam.core.errors import ModelError
from phonebeam.neural.onnx_graph import Arrays, OnnxGraph

Array = NDArray[Any]

_MAX_AXIS_SIZE = 65_536  # of any axis that a graph declares
_MAX_STATE_SIZE = 1_000_000
_WRONG_SHAPES = "The ONNX graphs' outputs do not have the shapes of their interface"


class OnnxNetwork(ABC):
    """Subclasses work on arrays that have the rows first."""

    blank: int
    durations: tuple[int, ...] = ()
    frame_seconds: float | None = None
    may_have_time_last = False
    takes_arrays = True

    def __init__(self, tokens: Sequence[str], joint: OnnxGraph) -> None:
        self.tokens = tuple(tokens)
        self._joint_graph = joint
        self.encoder_size = _declared_size(joint, 0, 1)
        self.takes_batches = True

    @abstractmethod
    def initial_state(self, rows: int) -> Arrays: ...

    def predict(self, tokens: Array, state: Arrays) -> tuple[Array, Arrays]:
        try:
            if self.takes_batches:
                return self._predict(tokens, *state)
            predictions, states = zip(*map(self._predict, *map(_single_rows, (tokens, *state))), strict=True)
            return np.concatenate(predictions), list(map(np.concatenate, zip(*states, strict=True)))
        except ValueError as error:
            raise ModelError(f"{_WRONG_SHAPES}: {error}") from error

    def joint(self, frames: Array, prediction: Array) -> Array:
        try:
            if self.takes_batches:
                return self._joint(frames, prediction)
            return np.concatenate(list(map(self._joint, _single_rows(frames), _single_rows(prediction))))
        except ValueError as error:
            raise ModelError(f"{_WRONG_SHAPES}: {error}") from error

    @abstractmethod
    def _predict(self, tokens: Array, *state: Array) -> tuple[Array, Arrays]: ...

    @abstractmethod
    def _joint(self, frames: Array, prediction: Array) -> Array: ...


class IcefallNetwork(OnnxNetwork):
    """A stateless decoder, which reads the last few tokens. Before the first blank they are -1."""

    blank = 0
    frame_seconds = 0.04

    def __init__(self, tokens: Sequence[str], decoder: OnnxGraph, joiner: OnnxGraph) -> None:
        super().__init__(tokens, joiner)
        self._decoder = decoder
        self._context_size = _declared_size(decoder, 0, 1, decoder.file.metadata.get("context_size", ""))

    def initial_state(self, rows: int) -> Arrays:
        return [np.full((rows, self._context_size), -1)]

    def _predict(self, tokens: Array, *state: Array) -> tuple[Array, Arrays]:
        history = np.concatenate([state[0][:, 1:], tokens[:, None]], axis=1)
        return self._decoder.run([history], len(tokens))[0].reshape(len(tokens), -1), [history]

    def _joint(self, frames: Array, prediction: Array) -> Array:
        return self._joint_graph.run([frames, prediction], len(frames))[0].reshape(len(frames), -1)


class _NemoNetwork(OnnxNetwork):
    """The graphs have an axis for time after the width, and LSTM states of [layers, rows, hidden]."""

    may_have_time_last = True

    def __init__(self, tokens: Sequence[str], decoder: OnnxGraph, joint: OnnxGraph) -> None:
        super().__init__(tokens, joint)
        self.blank = len(tokens) - 1
        self._decoder = decoder
        self._state_shape = (_declared_size(decoder, -1, 0), _declared_size(decoder, -1, 2))
        if np.prod(self._state_shape) > _MAX_STATE_SIZE:
            raise ModelError(f"The state of {decoder.file.name} is above the limit of {_MAX_STATE_SIZE:,} numbers.")

    def initial_state(self, rows: int) -> Arrays:
        return list(np.zeros((2, rows, *self._state_shape), np.float32))

    def _step(self, leading: Arrays, tokens: Array, state: Sequence[Array]) -> tuple[Array, Arrays]:
        """The graph's first output, and the new state."""
        rows = len(tokens)
        shape = (rows, *self._state_shape)
        inputs = [*leading, tokens[:, None], _ones(rows), state[0].swapaxes(0, 1), state[1].swapaxes(0, 1)]
        output, *_, hidden, cell = self._decoder.run(inputs, rows)
        return output.reshape(rows, -1), [hidden.swapaxes(0, 1).reshape(shape), cell.swapaxes(0, 1).reshape(shape)]


class SplitNemoNetwork(_NemoNetwork):
    def _predict(self, tokens: Array, *state: Array) -> tuple[Array, Arrays]:
        return self._step([], tokens, state)

    def _joint(self, frames: Array, prediction: Array) -> Array:
        rows = len(frames)
        return self._joint_graph.run([frames[:, :, None], prediction[:, :, None]], rows)[0].reshape(rows, -1)


class FusedNemoNetwork(_NemoNetwork):
    """One graph is both parts, so a prediction is only what that graph needs: a token, and the state before it."""

    def __init__(self, tokens: Sequence[str], graph: OnnxGraph) -> None:
        super().__init__(tokens, graph, graph)

    def _predict(self, tokens: Array, *state: Array) -> tuple[Array, Arrays]:
        _, new_state = self._step([np.zeros((len(tokens), self.encoder_size, 1))], tokens, state)
        parts = [part.reshape(len(tokens), -1) for part in (tokens, *state)]
        return np.concatenate(parts, axis=1, dtype=np.float32), new_state

    def _joint(self, frames: Array, prediction: Array) -> Array:
        state = prediction[:, 1:].reshape(len(frames), 2, *self._state_shape).swapaxes(0, 1)
        return self._step([frames[:, :, None]], prediction[:, 0], list(state))[0]


@lru_cache
def _ones(rows: int) -> Array:
    return np.ones(rows, np.int32)


def _single_rows(array: Array) -> Array:
    """Iterating over this gives batches of one row."""
    return array[:, None]


def _declared_size(graph: OnnxGraph, input_index: int, axis: int, fallback: str = "") -> int:
    declared = graph.file.inputs[input_index]
    size = declared.shape[axis] if axis < len(declared.shape) else 0
    if not size and fallback.isdecimal():
        size = int(fallback[:9])
    if not 0 < size <= _MAX_AXIS_SIZE:
        raise ModelError(f"{graph.file.name} must state the size of axis {axis} of its input {declared.name!r:.40}.")
    return size
