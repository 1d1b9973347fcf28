"""Train the pronunciation guesser: align letters with sounds, then count the pairs' n-grams."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.jit import compiled_brief, helper
from phonebeam.ngram import backoff, kneser_ney
from phonebeam.ngram.arcs import SPECIAL_WORDS, Arcs
from phonebeam.ngram.counts import count_ngrams, encode

Entry = tuple[str, Sequence[str]]

_ROUNDS = 8
_ORDER = 7
_NGRAMS = 400_000
_LEAST_USES = 12  # rarer pairs come from abbreviations and misalignments
_ENTRIES_PER_USE = 10_000  # a smaller lexicon needs fewer


def train(entries: Sequence[Entry]) -> tuple[Arcs, list[str]]:
    """The n-gram, and its symbols."""
    aligned = align(entries)
    uses = Counter(pair for pairs in aligned for pair in pairs)
    least_uses = max(min(_LEAST_USES, len(entries) // _ENTRIES_PER_USE), 1)
    symbols = [*SPECIAL_WORDS, *sorted(pair for pair, count in uses.items() if count >= least_uses)]
    ids = {symbol: index for index, symbol in enumerate(symbols)}
    corpus = encode([pairs[::-1] for pairs in aligned if pairs and ids.keys() >= set(pairs)], ids)
    levels = count_ngrams([corpus], len(symbols), _ORDER)
    probabilities = kneser_ney.estimate(levels, 0)
    kept = backoff.most_useful(levels, probabilities, [1.0], _NGRAMS)
    return backoff.to_arcs(levels, probabilities, kept), symbols


def align(entries: Sequence[Entry]) -> list[list[str]]:
    """Give each letter none, one or two of its word's sounds, by expectation-maximisation."""
    letters = {letter: index for index, letter in enumerate(sorted({c for word, _ in entries for c in word}))}
    sounds = {sound: index for index, sound in enumerate(sorted({s for _, said in entries for s in said}), 1)}
    coded = [(np.array([letters[c] for c in word]), np.array([sounds[s] for s in said])) for word, said in entries]
    # odds[letter, first sound, second sound], where sound 0 is none
    odds = np.full((len(letters), len(sounds) + 1, len(sounds) + 1), 0.01)
    odds[:, :, 0] = 1
    for _ in range(_ROUNDS):
        counts = np.full_like(odds, 1e-9)
        for word, said in coded:
            _count_pairs(word, said, odds, counts)
        odds = counts / counts.sum(axis=(1, 2), keepdims=True)

    aligned = []
    for (text, names), (word, said) in zip(entries, coded, strict=True):
        edges = _best_edges(word, said, odds)
        pairs = [f"{letter}:{' '.join(names[edges[at] : edges[at + 1]])}" for at, letter in enumerate(text)]
        aligned.append(pairs if len(names) <= 2 * len(text) else [])
    return aligned


@helper
def _pair(word: NDArray[np.int64], said: NDArray[np.int64], at: int, start: int, size: int) -> tuple[int, int, int]:
    return word[at], said[start] if size > 0 else 0, said[start + 1] if size > 1 else 0


@compiled_brief
def _count_pairs(
    word: NDArray[np.int64], said: NDArray[np.int64], odds: NDArray[np.float64], counts: NDArray[np.float64]
) -> None:
    before, after = np.zeros((len(word) + 1, len(said) + 1)), np.zeros((len(word) + 1, len(said) + 1))
    before[0, 0] = after[-1, -1] = 1
    for at in range(len(word)):
        for start in range(len(said) + 1):
            for size in range(min(2, len(said) - start) + 1):
                before[at + 1, start + size] += before[at, start] * odds[_pair(word, said, at, start, size)]
    for at in range(len(word) - 1, -1, -1):
        for start in range(len(said) + 1):
            for size in range(min(2, len(said) - start) + 1):
                pair = _pair(word, said, at, start, size)
                onward = odds[pair] * after[at + 1, start + size]
                after[at, start] += onward
                counts[pair] += before[at, start] * onward / max(before[-1, -1], 1e-300)


@compiled_brief
def _best_edges(word: NDArray[np.int64], said: NDArray[np.int64], odds: NDArray[np.float64]) -> NDArray[np.int64]:
    """Where in `said` each letter begins, and the end."""
    best = np.full((len(word) + 1, len(said) + 1), -math.inf)
    source = np.zeros(best.shape, np.int64)
    best[0, 0] = 0
    for at in range(len(word)):
        for start in range(len(said) + 1):
            for size in range(min(2, len(said) - start) + 1):
                score = best[at, start] + math.log(odds[_pair(word, said, at, start, size)])
                # Doubled letters tie; the margin settles them the same way in every word.
                if score > best[at + 1, start + size] + 1e-9:
                    best[at + 1, start + size], source[at + 1, start + size] = score, start
    edges = np.full(len(word) + 1, len(said))
    for at in range(len(word), 0, -1):
        edges[at - 1] = source[at, edges[at]]
    return edges
