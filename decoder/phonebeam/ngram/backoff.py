"""From probabilities on an n-gram table to a pruned back-off model, as an ARPA file or as arcs."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from phonebeam.ngram.arcs import Arcs, link
from phonebeam.ngram.counts import Level
from phonebeam.ngram.kneser_ney import Floats

Mask = NDArray[np.bool_]

_ROWS_AT_ONCE = 100_000
_ARPA_ZERO = 1e-99
_MIN_LEFTOVER = 1e-10


def most_useful(
    levels: Sequence[Level], probabilities: Sequence[Floats], frequencies: Sequence[Floats], limit: int
) -> list[Mask]:
    """Choose about `limit` n-grams above order 1: those whose loss would cost the most relative entropy."""
    gains = []
    for depth in range(1, len(levels)):
        level = levels[depth]
        probability = probabilities[depth]
        backoff = _backoffs(levels, probabilities, depth, np.ones(len(level), bool))
        backed_off = backoff[level.context] * probabilities[depth - 1][level.suffix]
        divergence = probability * np.log(probability / backed_off) - probability + backed_off
        gains.append(frequencies[depth - 1][level.context] * divergence)

    # A kept n-gram needs its context and its suffix, so those are worth at least as much.
    for depth in range(len(gains) - 1, 0, -1):
        np.maximum.at(gains[depth - 1], levels[depth + 1].context, gains[depth])
        np.maximum.at(gains[depth - 1], levels[depth + 1].suffix, gains[depth])
    pooled = np.concatenate(gains)
    threshold = -np.inf
    if limit < len(pooled):
        threshold = np.partition(pooled, -limit)[-limit]
    return [np.ones(len(levels[0]), bool), *(gain >= threshold for gain in gains)]


def write_arpa(
    path: Path,
    vocabulary: Sequence[str],
    levels: Sequence[Level],
    probabilities: Sequence[Floats],
    masks: Sequence[Mask],
) -> None:
    """Write the kept rows, with back-off weights that make every context sum to one."""
    with path.open("w", encoding="utf-8", newline="\n") as arpa:
        arpa.write("\\data\\\n")
        arpa.writelines(f"ngram {order}={mask.sum()}\n" for order, mask in enumerate(masks, 1))
        names = np.array(vocabulary, object)
        for depth in range(len(levels)):
            arpa.write(f"\n\\{depth + 1}-grams:\n")
            weights = None
            if depth + 1 < len(levels):
                weights = _backoffs(levels, probabilities, depth + 1, masks[depth + 1])
            every_row = np.flatnonzero(masks[depth])
            for start in range(0, len(every_row), _ROWS_AT_ONCE):
                rows = every_row[start : start + _ROWS_AT_ONCE]
                shorter: NDArray[np.integer] = rows
                words: list[list[str]] = []
                for level in levels[depth::-1]:
                    words.insert(0, names[level.word[shorter]].tolist())
                    shorter = level.context[shorter]
                columns = [_log10(probabilities[depth][rows]), list(map(" ".join, zip(*words, strict=True)))]
                if weights is not None:
                    columns.append(_log10(weights[rows]))
                arpa.write("\n".join(map("\t".join, zip(*columns, strict=True))) + "\n")
        arpa.write("\n\\end\\\n")


def to_arcs(levels: Sequence[Level], probabilities: Sequence[Floats], masks: Sequence[Mask]) -> Arcs:
    """The model that `write_arpa` would write, as arcs."""
    rows: list[tuple[ArrayLike, ...]] = [([0], [1.0], [1.0], [len(levels[0])])]  # the empty context
    for depth, (level, mask) in enumerate(zip(levels, masks, strict=True)):
        weights = np.ones(len(level))
        extensions = np.zeros(len(level), np.int64)
        if depth + 1 < len(levels):
            weights = _backoffs(levels, probabilities, depth + 1, masks[depth + 1])
            extensions = np.bincount(levels[depth + 1].context[masks[depth + 1]], minlength=len(level))
        rows.append((level.word[mask], probabilities[depth][mask], weights[mask], extensions[mask]))
    symbol, probability, weight, extensions = (np.concatenate(column) for column in zip(*rows, strict=True))
    return link(symbol, np.log10(np.maximum(probability, _ARPA_ZERO)), np.log10(weight), extensions)


def _backoffs(levels: Sequence[Level], probabilities: Sequence[Floats], depth: int, mask: Mask) -> Floats:
    """The back-off weight of each context of the n-grams at `depth`."""
    level = levels[depth]
    rows = len(levels[depth - 1])
    listed_mass = np.bincount(level.context, probabilities[depth] * mask, rows)
    lower_mass = np.bincount(level.context, probabilities[depth - 1][level.suffix] * mask, rows)
    return np.maximum(1 - listed_mass, _MIN_LEFTOVER) / np.maximum(1 - lower_mass, _MIN_LEFTOVER)


def _log10(values: Floats) -> list[str]:
    return [f"{value:.7g}" for value in np.log10(np.maximum(values, _ARPA_ZERO)).tolist()]
