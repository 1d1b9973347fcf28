"""Train a language model over a transducer's tokens."""

import itertools
import math
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from phonebeam.core.errors import OptionError, TextError
from phonebeam.io.tensor_file import Weights
from phonebeam.neural.optimiser import Optimiser
from phonebeam.neural.pretrained import usable_device
from phonebeam.ngram import backoff, kneser_ney
from phonebeam.ngram.arcs import END, START
from phonebeam.ngram.counts import Ints, count_ngrams, frequencies
from phonebeam.transducer.token_lstm import TokenLstm
from phonebeam.transducer.token_ngram import FIRST_TOKEN, TokenNgram

if TYPE_CHECKING:
    from phonebeam.transducer.pieces import Pieces

TOKEN_LM_KINDS = ("ngram", "bigram", "lstm")
MAX_ORDER = 12
MAX_TOKENS = 200_000_000

_LINES_AT_ONCE = 2000
_WINDOW = 96  # tokens that the LSTM sees at once
_STEPS_PER_EPOCH = 2000  # the batch grows with the text
_LEARNING_RATE = 4e-3


def train_token_lm(
    lines: Iterable[str],
    pieces: "Pieces",
    kind: str = "ngram",
    *,
    order: int = 6,
    max_ngrams: int = 5_000_000,
    width: int = 256,
    epochs: int = 4,
    device: str | None = None,
) -> TokenNgram | TokenLstm:
    """Train a language model over a transducer's tokens.

    Args:
        lines: Plain text. Each line is first written as the transducer would write it.
        pieces: The transducer's `pieces`.
        kind: "ngram", "lstm", or "bigram" for LODR.
        order: An n-gram's order.
        max_ngrams: The size that an n-gram is pruned to.
        width: An LSTM's width.
        epochs: An LSTM's passes over the text.
        device: The torch device that an LSTM trains on. By default, CUDA if it works.

    Returns:
        An LM that a decoder takes as it is, and whose `save(path)` writes a safetensors file.

    Raises:
        TextError: The text is too long, or has nothing that the tokens can spell.
    """
    if kind not in TOKEN_LM_KINDS:
        raise OptionError(f"kind must be one of {', '.join(TOKEN_LM_KINDS)}, not {kind!r}.")
    if not 2 <= order <= MAX_ORDER or min(max_ngrams, epochs) < 1 or not 1 <= width <= 4096:
        raise OptionError(f"order must be from 2 to {MAX_ORDER}, width from 1 to 4,096, and the others 1 or more.")
    if kind == "lstm":
        torch_device = usable_device(device, "device")
        return lstm_from_symbols(symbols_of(lines, pieces), pieces, width, epochs, torch_device)
    if kind == "bigram":
        order = 2
    return ngram_from_symbols(symbols_of(lines, pieces), pieces, order, max_ngrams)


def symbols_of(lines: Iterable[str], pieces: "Pieces") -> Ints:
    """The tokens of all lines as an n-gram's symbols, each line between <s> and </s>."""
    parts = []
    total = 0
    for group in _groups(filter(None, map(pieces.as_written, lines))):
        marked = ((START - FIRST_TOKEN, *line, END - FIRST_TOKEN) for line in pieces.encode(group) if line)
        parts.append(np.fromiter(itertools.chain.from_iterable(marked), np.int32) + FIRST_TOKEN)
        total += len(parts[-1])
        if total > MAX_TOKENS:
            raise TextError(f"The text has more tokens than the limit of {MAX_TOKENS:,}. Use a part of it.")
    if not total:
        raise TextError("The text has nothing that this model's tokens can spell.")
    return np.concatenate(parts)


def ngram_from_symbols(symbols: Ints, pieces: "Pieces", order: int, max_ngrams: int) -> TokenNgram:
    levels = count_ngrams([symbols], len(pieces) + FIRST_TOKEN, order)
    probabilities = kneser_ney.estimate(levels, 0)
    selected = backoff.most_useful(levels, probabilities, frequencies(levels), max_ngrams)
    return TokenNgram(backoff.to_arcs(levels, probabilities, selected), pieces.names, pieces.blank)


def lstm_from_symbols(symbols: Ints, pieces: "Pieces", width: int, epochs: int, device: torch.device) -> TokenLstm:
    torch.manual_seed(0)
    # The blank starts each line, and is never predicted.
    text = torch.from_numpy(np.where(symbols == START, pieces.blank, symbols - FIRST_TOKEN)[symbols != END]).long()
    text = functional.pad(text, (0, _WINDOW - (len(text) - 1) % _WINDOW), value=pieces.blank)
    windows = text.unfold(0, _WINDOW + 1, _WINDOW).to(device)
    batch_size = min(max(len(windows) // _STEPS_PER_EPOCH, 4), 256)
    model = _TiedLstm(len(pieces), width, pieces.blank).to(device)
    with Optimiser(
        model, _LEARNING_RATE, epochs * math.ceil(len(windows) / batch_size), weight_decay=0.02
    ) as optimiser:
        for _ in range(epochs):
            for rows in torch.split(torch.randperm(len(windows)), batch_size):
                optimiser.step(model.loss(windows[rows.to(device)]))
    weights = {"embedding.weight": model.output.weight, **model.state_dict()}
    del weights["output.weight"]
    return TokenLstm(
        Weights({name: weight.detach().cpu() for name, weight in weights.items()}), pieces.names, pieces.blank
    )


class _TiedLstm(nn.Module):
    def __init__(self, token_count: int, width: int, blank: int) -> None:
        super().__init__()
        self.blank = blank
        self.lstm = nn.LSTM(width, width, batch_first=True)
        self.output = nn.Linear(width, token_count)
        nn.init.normal_(self.output.weight, std=0.2)

    def loss(self, windows: Tensor) -> Tensor:
        hidden, _ = self.lstm(functional.embedding(windows[:, :-1], self.output.weight))
        logits = self.output(hidden).flatten(0, 1)
        targets = windows[:, 1:].flatten()
        logits[:, self.blank] = -1e4
        total = functional.cross_entropy(logits, targets, ignore_index=self.blank, reduction="sum")
        return total / (targets != self.blank).sum().clamp(min=1)


def _groups(lines: Iterator[str]) -> Iterator[list[str]]:
    while group := list(itertools.islice(lines, _LINES_AT_ONCE)):
        yield group
