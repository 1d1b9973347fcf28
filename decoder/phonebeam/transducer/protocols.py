"""What the searches need from a transducer and from a token language model."""

from collections.abc import Sequence
from typing import Protocol

from torch import Tensor

from phonebeam.neural.stepped_layers import State


class TokenModel(Protocol):
    """A predictor or a language model, which reads a transcript one token at a time, starting with the blank."""

    @property
    def tokens(self) -> Sequence[str]:
        """Every token's name by id, the blank included."""

    @property
    def blank(self) -> int:
        """The blank's id."""

    def initial_state(self, rows: int) -> State:
        """Return the state before any token: a tuple of tensors, each with `rows` as its first dimension."""

    def predict(self, tokens: Tensor, state: State) -> tuple[Tensor, State]:
        """Read one more token for each row.

        Args:
            tokens: [rows] token ids.
            state: The state before them, which must stay unchanged.

        Returns:
            [rows, width] outputs, and a new state whose tensors have the old ones' shapes. A language model's
            outputs are natural-log probabilities of the next label; the blank's column is ignored.
        """


class TransducerModel(TokenModel, Protocol):
    """A transducer's predictor and joint. These attributes are optional:

    - `durations`: a TDT's frame counts, in the order of its duration logits.
    - `project(encoder_outputs)`: work on [frames, width] outputs that `joint` would otherwise repeat.
    - `encoder_size`, `frame_seconds`, `device`, and `tokenizer`, the text of a tokenizer.json.
    """

    def joint(self, frames: Tensor, prediction: Tensor) -> Tensor:
        """Return [rows, tokens + durations] logits for [rows, width] encoder frames and outputs of `predict`."""
