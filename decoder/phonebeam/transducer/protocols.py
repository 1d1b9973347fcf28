"""What the searches need from a transducer and from a token language model."""

from collections.abc import Sequence
from typing import Protocol

from torch import Tensor

from phonebeam.neural.stepped_layers import State


class TokenModel(Protocol):
    """Reads a transcript one token at a time. The first token that it is given is the blank."""

    @property
    def tokens(self) -> Sequence[str]:
        """Every token's name by id, the blank included."""

    @property
    def blank(self) -> int: ...

    def initial_state(self, rows: int) -> State: ...

    def predict(self, tokens: Tensor, state: State) -> tuple[Tensor, State]:
        """[rows] token ids -> [rows, width] outputs and a new state. `state` must stay unchanged, and
        its tensors keep their shapes.

        A language model's outputs are natural-log probabilities of the next label; the blank's column is ignored.
        """


class TransducerModel(TokenModel, Protocol):
    """A predictor and a joint. These are read too, if the object has them:

    `durations`: a TDT's frame counts, in the order of its duration logits.
    `project(encoder_outputs)`: work on [frames, width] outputs that `joint` would otherwise repeat.
    `encoder_size`, `frame_seconds`, `device`, and `tokenizer`, the text of a tokenizer.json.
    """

    def joint(self, frames: Tensor, prediction: Tensor) -> Tensor:
        """[rows, width] each -> [rows, tokens + durations] logits."""
