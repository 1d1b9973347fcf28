"""icefall's and NeMo's ONNX graphs as a `TransducerModel`. Their inputs are known by their order."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from phonebeam.core.errors import ModelError
from phonebeam.neural.onnx_graph import Arrays, OnnxGraph
from phonebeam.neural.stepped_layers import State

Array = NDArray[Any]

_MAX_AXIS_SIZE = 65_536  # of any axis that a graph declares
_MAX_STATE_SIZE = 1_000_000


class OnnxNetwork(ABC):
    """Subclasses work on arrays that have the rows first."""

    blank: int
    durations: tuple[int, ...] = ()
    frame_seconds: float | None = None
    may_have_time_last = False

    def __init__(self, tokens: Sequence[str], joint: OnnxGraph) -> None:
        self.tokens = tuple(tokens)
        self._joint_graph = joint
        self.encoder_size = _declared_size(joint, 0, 1)
        self.takes_batches = True

    @abstractmethod
    def initial_state(self, rows: int) -> State: ...

    def predict(self, tokens: Tensor, state: State) -> tuple[Tensor, State]:
        prediction, *new_state = self._call(self._predict, tokens, *state)
        return prediction, tuple(new_state)

    def joint(self, frames: Tensor, prediction: Tensor) -> Tensor:
        return self._call(self._joint, frames, prediction)[0]

    @abstractmethod
    def _predict(self, tokens: Array, *state: Array) -> Arrays: ...

    @abstractmethod
    def _joint(self, frames: Array, prediction: Array) -> Arrays: ...

    def _call(self, function: Callable[..., Arrays], *tensors: Tensor) -> list[Tensor]:
        arrays = [tensor.numpy() for tensor in tensors]
        try:
            if self.takes_batches:
                return [torch.from_numpy(output) for output in function(*arrays)]
            by_row = [function(*(array[row : row + 1] for array in arrays)) for row in range(len(arrays[0]))]
            return [torch.from_numpy(np.concatenate(parts)) for parts in zip(*by_row, strict=True)]
        except ValueError as error:
            raise ModelError(f"The ONNX graphs' outputs do not have the shapes of their interface: {error}") from error


class IcefallNetwork(OnnxNetwork):
    """A stateless decoder, which reads the last few tokens. Before the first blank they are -1."""

    blank = 0
    frame_seconds = 0.04

    def __init__(self, tokens: Sequence[str], decoder: OnnxGraph, joiner: OnnxGraph) -> None:
        super().__init__(tokens, joiner)
        self._decoder = decoder
        self._context_size = _declared_size(decoder, 0, 1, decoder.file.metadata.get("context_size", ""))

    def initial_state(self, rows: int) -> State:
        return (torch.full((rows, self._context_size), -1),)

    def _predict(self, tokens: Array, *state: Array) -> Arrays:
        history = np.concatenate([state[0][:, 1:], tokens[:, None]], axis=1)
        return [self._decoder.run([history], len(tokens))[0].reshape(len(tokens), -1), history]

    def _joint(self, frames: Array, prediction: Array) -> Arrays:
        return [self._joint_graph.run([frames, prediction], len(frames))[0].reshape(len(frames), -1)]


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

    def initial_state(self, rows: int) -> State:
        return torch.zeros(rows, *self._state_shape), torch.zeros(rows, *self._state_shape)

    def _step(self, leading: Arrays, tokens: Array, state: Sequence[Array]) -> Arrays:
        """The graph's first output, and the new state."""
        rows = len(tokens)
        shape = self._state_shape
        inputs = [
            *leading,
            tokens[:, None],
            np.array([1] * rows, np.int32),
            state[0].swapaxes(0, 1),
            state[1].swapaxes(0, 1),
        ]
        output, *_, hidden, cell = self._decoder.run(inputs, rows)
        hidden = hidden.swapaxes(0, 1)
        cell = cell.swapaxes(0, 1)
        return [output.reshape(rows, -1), hidden.reshape(rows, *shape), cell.reshape(rows, *shape)]


class SplitNemoNetwork(_NemoNetwork):
    def _predict(self, tokens: Array, *state: Array) -> Arrays:
        return self._step([], tokens, state)

    def _joint(self, frames: Array, prediction: Array) -> Arrays:
        logits = self._joint_graph.run([frames[:, :, None], prediction[:, :, None]], len(frames))[0]
        return [logits.reshape(len(frames), -1)]


class FusedNemoNetwork(_NemoNetwork):
    """One graph is both parts, so a prediction is only what that graph needs: a token, and the state before it."""

    def __init__(self, tokens: Sequence[str], graph: OnnxGraph) -> None:
        super().__init__(tokens, graph, graph)

    def _predict(self, tokens: Array, *state: Array) -> Arrays:
        _, *new_state = self._step([np.zeros((len(tokens), self.encoder_size, 1))], tokens, state)
        parts = [part.reshape(len(tokens), -1) for part in (tokens, *state)]
        return [np.concatenate(parts, axis=1, dtype=np.float32), *new_state]

    def _joint(self, frames: Array, prediction: Array) -> Arrays:
        state = prediction[:, 1:].reshape(len(frames), 2, *self._state_shape).swapaxes(0, 1)
        return self._step([frames[:, :, None]], prediction[:, 0], list(state))[:1]


def _declared_size(graph: OnnxGraph, input_index: int, axis: int, fallback: str = "") -> int:
    declared = graph.file.inputs[input_index]
    size = declared.shape[axis] if axis < len(declared.shape) else 0
    if not size and fallback.isdecimal():
        size = int(fallback[:9])
    if not 0 < size <= _MAX_AXIS_SIZE:
        raise ModelError(f"{graph.file.name} must state the size of axis {axis} of its input {declared.name!r:.40}.")
    return size
