"""A back-off n-gram over a transducer's tokens, which scores the whole vocabulary at once."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from phonebeam.compiled.dtypes import int64
from phonebeam.compiled.jit import compiled_brief
from phonebeam.core.errors import ModelError
from phonebeam.io.tensor_file import Weights, write
from phonebeam.neural.stepped_layers import State
from phonebeam.ngram.arcs import SPECIAL_WORDS, START, Arcs, follow, link
from phonebeam.transducer.softmax import BLOCK, log_mass

FIRST_TOKEN = len(SPECIAL_WORDS)  # a token's symbol is its id plus this

_STEPS = 1000  # stored scores are whole thousandths
_MIN_SCORE = -32.0


class TokenNgram:
    """A state is a row of the arcs. The end of a sentence is conditioned away, so every state sums to one."""

    kind = "token-ngram"
    device = torch.device("cpu")

    def __init__(self, arcs: Arcs, tokens: Sequence[str], blank: int) -> None:
        self.arcs = arcs
        self.tokens = tuple(tokens)
        self.blank = blank
        self._unigrams = arcs.score[1 + FIRST_TOKEN :][: len(tokens)] * np.float32(math.log(10))

    def initial_state(self, rows: int) -> State:
        return (torch.zeros(rows, dtype=torch.long),)

    def predict(self, tokens: Tensor, state: State) -> tuple[Tensor, State]:
        states = state[0].numpy().copy()
        scores = np.empty((len(tokens), len(self.tokens)), np.float32)
        _advance(self.arcs, self._unigrams, tokens.contiguous().numpy(force=True), self.blank, states, scores)
        return torch.from_numpy(scores), (torch.from_numpy(states),)

    def save(self, path: str | Path) -> None:
        """Write the LM to a safetensors file that `load_token_lm` reads."""
        id_type = np.min_scalar_type(len(self.tokens) + FIRST_TOKEN)
        extensions = np.diff(self.arcs.first)
        backoff = self.arcs.backoff
        if not backoff[extensions == 0].any():  # most n-grams are no context, and need none
            backoff = backoff[extensions > 0]
        columns = {
            "symbol": self.arcs.symbol.astype(id_type),
            "extensions": extensions.astype(id_type),
            "score": np.round(self.arcs.score.clip(_MIN_SCORE, -_MIN_SCORE) * _STEPS).astype(np.int16),
            "backoff": np.round(backoff.clip(_MIN_SCORE, -_MIN_SCORE) * _STEPS).astype(np.int16),
        }
        tensors = {name: torch.from_numpy(column) for name, column in columns.items()}
        write(Path(path), tensors, {"kind": self.kind, "tokens": self.tokens, "blank": self.blank})

    @classmethod
    def from_weights(cls, weights: Weights, tokens: Sequence[str], blank: int) -> Self:
        """Compiled code trusts the arcs, so their structure is checked here."""
        rows = len(weights.take("symbol", None))
        symbols = len(tokens) + FIRST_TOKEN
        symbol, extensions, score = (weights.take(name, rows).numpy() for name in ("symbol", "extensions", "score"))
        has_backoff = extensions > 0
        if len(weights.take("backoff", None)) == rows:
            has_backoff[:] = True
        backoff = np.zeros(rows, np.float32)
        backoff[has_backoff] = weights.take("backoff", int(has_backoff.sum())).numpy()
        symbol, extensions = (column.clip(-1, symbols + 1).astype(np.int64) for column in (symbol, extensions))
        first = 1 + np.cumsum(extensions) - extensions
        if (
            min(symbol.min(), extensions.min()) >= 0
            and symbol.max() < symbols == extensions[0]
            and extensions.sum() == rows - 1
            and (first > np.arange(rows)).all()
            and np.array_equal(symbol[1 : symbols + 1], np.arange(symbols))
        ):
            arcs = link(symbol, score / _STEPS, backoff / _STEPS, extensions)
            if (arcs.suffix[1:] < np.arange(1, rows)).all():
                return cls(arcs, tokens, blank)
        raise ModelError("Its n-grams are damaged.")


@compiled_brief
def _advance(
    arcs: Arcs,
    unigrams: NDArray[np.float32],
    tokens: NDArray[np.int64],
    blank: int,
    states: NDArray[np.int64],
    scores: NDArray[np.float32],
) -> None:
    """Move each state on by its token, and write the natural-log probabilities of what can follow."""
    lanes = np.empty(BLOCK, np.float32)
    for row, token in enumerate(tokens):
        _, state = follow(arcs, states[row], START if token == blank else token + FIRST_TOKEN)
        states[row] = state
        out = scores[row]
        contexts = []
        backoff = 0.0
        while state:
            contexts.append((state, backoff))
            backoff = backoff + arcs.backoff[state]
            state = int64(arcs.suffix[state])
        for label in range(len(out)):
            out[label] = unigrams[label] + np.float32(backoff * math.log(10))
        # The longest context that has a token decides its score.
        for context, longer_backoffs in contexts[::-1]:
            for arc in range(arcs.first[context], arcs.first[context + 1]):
                if arcs.symbol[arc] >= FIRST_TOKEN:
                    out[arcs.symbol[arc] - FIRST_TOKEN] = (longer_backoffs + arcs.score[arc]) * math.log(10)
        out[blank] = -math.inf
        total = np.float32(log_mass(out, -math.inf, (blank, blank), lanes)[1])
        for label in range(len(out)):
            out[label] -= total
