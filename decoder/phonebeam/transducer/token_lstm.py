"""An LSTM language model over a transducer's tokens, whose output layer is its embedding."""

import math
from collections.abc import Sequence
from pathlib import Path

from torch import Tensor, nn

from phonebeam.io.tensor_file import Weights, write
from phonebeam.neural.stepped_layers import State, SteppedLstm, linear


class TokenLstm(nn.Module):
    """An LSTM that meets `TokenModel`."""

    kind = "token-lstm"
    embedding: Tensor

    def __init__(self, weights: Weights, tokens: Sequence[str], blank: int) -> None:
        super().__init__()
        self.tokens = tuple(tokens)
        self.blank = blank
        self._weights = weights
        width = weights.take("embedding.weight", len(tokens), None).shape[1]
        weights.take("lstm.weight_hh_l0", 4 * width, width)
        self.register_buffer("embedding", weights.take("embedding.weight", len(tokens), width))
        self.lstm = SteppedLstm(weights, width)
        self.output: nn.Module = linear(self.embedding, weights.take("output.bias", len(tokens)))

    def initial_state(self, rows: int) -> State:
        return (self.embedding.new_zeros(rows, *self.lstm.state_shape),)

    def predict(self, tokens: Tensor, state: State) -> tuple[Tensor, State]:
        hidden, state = self.lstm(self.embedding[tokens.to(self.embedding.device)], state)
        logits = self.output(hidden)
        logits[:, self.blank] = -math.inf
        return logits.log_softmax(1).to(tokens.device), state

    def save(self, path: str | Path) -> None:
        """Write the LM, with 16-bit weights, to a safetensors file that `load_token_lm` reads."""
        halves = {name: weight.half() for name, weight in self._weights.items()}
        write(Path(path), halves, {"kind": self.kind, "tokens": self.tokens, "blank": self.blank})
