"""A small back-off n-gram as sorted arrays, which compiled code can read without KenLM."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.dtypes import int64
from phonebeam.compiled.jit import inlined

UNKNOWN, START, END = range(3)
SPECIAL_WORDS = ("<unk>", "<s>", "</s>")


class Arcs(NamedTuple):
    """Row 0 is the empty context, and every other row an n-gram. A row is also the state after it.

    The n-grams that extend row r are rows `first[r]` to `first[r + 1]`, sorted by symbol. Scores are log10.
    """

    symbol: NDArray[np.int32]
    score: NDArray[np.float32]
    backoff: NDArray[np.float32]
    first: NDArray[np.int32]
    suffix: NDArray[np.int32]  # the row without the n-gram's first symbol


def save_arcs(path: Path, arcs: Arcs, symbols: list[str]) -> None:
    """Write an .npz file. Scores are rounded to hundredths, and what `link` can work out is left out."""
    np.savez_compressed(
        path,
        symbols=np.array(symbols),
        symbol=arcs.symbol.astype(np.min_scalar_type(len(symbols))),
        score=np.round(arcs.score * 100).astype(np.int16),
        backoff=np.round(arcs.backoff * 100).astype(np.int16),
        extensions=np.diff(arcs.first).astype(np.min_scalar_type(len(symbols))),
    )


def load_arcs(path: Path) -> tuple[Arcs, list[str]]:
    """The arcs and the symbols that `save_arcs` wrote."""
    with np.load(path) as stored:
        arcs = link(stored["symbol"], stored["score"] / 100, stored["backoff"] / 100, stored["extensions"])
        return arcs, stored["symbols"].tolist()


def link(
    symbol: NDArray[np.integer],
    score: NDArray[np.floating],
    backoff: NDArray[np.floating],
    extensions: NDArray[np.integer],
) -> Arcs:
    """Arcs from rows in order of length, context and symbol, given how many n-grams extend each."""
    first = np.concatenate([[1], 1 + np.cumsum(extensions, dtype=np.int64)])
    context = np.concatenate([[-1], np.repeat(np.arange(len(symbol)), extensions)])
    keys = (context << 32) + symbol
    suffix = np.zeros(len(symbol), np.int64)
    start = first[1]  # the bigrams
    end = first[start]
    while start < end:
        suffix[start:end] = np.searchsorted(keys, (suffix[context[start:end]] << 32) + symbol[start:end])
        start = end
        end = first[end]
    return Arcs(
        symbol.astype(np.int32),
        score.astype(np.float32),
        backoff.astype(np.float32),
        first.astype(np.int32),
        suffix.astype(np.int32),
    )


@inlined
def follow(arcs: Arcs, state: int, symbol: int) -> tuple[float, int]:
    """The symbol's score, and the next state. Every symbol has a unigram."""
    score = 0.0
    while True:
        # Not `lower_bound`: Python calls this through `py_func` too, and cannot call an inlined helper.
        low = int64(arcs.first[state])
        high = int64(arcs.first[state + 1])
        while low < high:
            middle = (low + high) // 2
            if arcs.symbol[middle] < symbol:
                low = middle + 1
            else:
                high = middle
        if low < arcs.first[state + 1] and arcs.symbol[low] == symbol:
            return score + arcs.score[low], low
        score += arcs.backoff[state]
        state = int64(arcs.suffix[state])
