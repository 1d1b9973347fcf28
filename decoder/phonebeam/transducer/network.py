"""The usual predictor and joint, built from named weights."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from phonebeam.core.errors import ModelError
from phonebeam.io.tensor_file import Weights
from phonebeam.neural.stepped_layers import State, SteppedContext, SteppedLstm, stored_linear

_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {"relu": torch.relu, "tanh": torch.tanh, "sigmoid": torch.sigmoid}
_PARTS = ("embedding", "lstm", "context", "prediction_projection", "encoder_projection", "output")


class Network(nn.Module):
    """output(activation(encoder_projection(frame) + prediction_projection(lstm or context(embedding(tokens)))))"""

    embedding: Tensor

    def __init__(
        self, weights: Weights, tokens: Sequence[str], blank: int, durations: Sequence[int], activation: str
    ) -> None:
        super().__init__()
        self.tokens = tuple(tokens)
        self.blank = blank
        self.durations = tuple(durations)
        if activation not in _ACTIVATIONS:
            raise ModelError(f"activation must be one of {', '.join(_ACTIVATIONS)}, not {activation!r}.")
        self.activation = _ACTIVATIONS[activation]
        _check_vocabulary(weights, len(tokens), len(durations))
        self.register_buffer("embedding", weights.take("embedding.weight", len(tokens), None))
        predictor_class = SteppedContext if "context.weight" in weights else SteppedLstm
        self.predictor = predictor_class(weights, self.embedding.shape[1])
        output = stored_linear(weights, "output", len(tokens) + len(durations), None)
        self.output: nn.Module = output
        self.prediction_projection: nn.Module = nn.Identity()
        self.encoder_projection: nn.Module = nn.Identity()
        width = output.in_features
        self.encoder_size = width
        if "prediction_projection.weight" in weights or self.predictor.width != width:
            self.prediction_projection = stored_linear(weights, "prediction_projection", width, self.predictor.width)
        if "encoder_projection.weight" in weights:
            projection = stored_linear(weights, "encoder_projection", width, None)
            self.encoder_projection = projection
            self.encoder_size = projection.in_features
        # A misspelled optional tensor would otherwise be skipped, and the text be silently wrong.
        if unused := sorted(weights.keys() - weights.taken):
            raise ModelError(
                f"The tensor {unused[0]!r} has no place in the model, whose parts are {', '.join(_PARTS)}."
            )

    @property
    def device(self) -> torch.device:
        return self.embedding.device

    def initial_state(self, rows: int) -> State:
        return (self.embedding.new_zeros(rows, *self.predictor.state_shape),)

    def predict(self, tokens: Tensor, state: State) -> tuple[Tensor, State]:
        outputs, state = self.predictor(self.embedding[tokens], state)
        return self.prediction_projection(outputs), state

    def project(self, encoder_outputs: Tensor) -> Tensor:
        frames: Tensor = self.encoder_projection(encoder_outputs)
        return frames

    def joint(self, frames: Tensor, prediction: Tensor) -> Tensor:
        logits: Tensor = self.output(self.activation(frames + prediction))
        return logits


def _check_vocabulary(weights: Weights, tokens: int, durations: int) -> None:
    for name, expected in (("embedding.weight", tokens), ("output.weight", tokens + durations)):
        if (rows := len(weights.take(name, None, None))) != expected:
            listed = f"{tokens} tokens"
            if expected > tokens:
                listed += f" and {durations} durations"
            raise ModelError(f"The vocabulary does not match: {name!r} has {rows} rows, but {listed} are listed.")
