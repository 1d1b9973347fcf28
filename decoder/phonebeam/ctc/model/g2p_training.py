"""Train the pronunciation guesser: align letters with sounds, then count the pairs' n-grams."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.jit import compiled_brief, helper
from phonebeam.ngram import backoff, kneser_ney
from phonebeam.ngram.arcs import SPECIAL_WORDS, Arcs
from phonebeam.ngram.counts import count_ngrams, encode, frequencies

Entry = tuple[str, Sequence[str]]

_ROUNDS = 8
_ORDER = 7
_NGRAMS = 400_000
_MIN_USES = 12  # rarer pairs come from abbreviations and misalignments
_ENTRIES_PER_USE = 10_000  # a smaller lexicon needs fewer


def train(entries: Sequence[Entry]) -> tuple[Arcs, list[str]]:
    """The n-gram, and its symbols."""
    aligned = align(entries)
    uses = Counter(pair for pairs in aligned for pair in pairs)
    min_uses = max(min(_MIN_USES, len(entries) // _ENTRIES_PER_USE), 1)
    symbols = [*SPECIAL_WORDS, *sorted(pair for pair, count in uses.items() if count >= min_uses)]
    ids = {symbol: index for index, symbol in enumerate(symbols)}
    corpus = encode([pairs[::-1] for pairs in aligned if pairs and ids.keys() >= set(pairs)], ids)
    levels = count_ngrams([corpus], len(symbols), _ORDER)
    probabilities = kneser_ney.estimate(levels, 0)
    selected = backoff.most_useful(levels, probabilities, frequencies(levels), _NGRAMS)
    return backoff.to_arcs(levels, probabilities, selected), symbols


def align(entries: Sequence[Entry]) -> list[list[str]]:
    """Give each letter none, one or two of its word's sounds, by expectation-maximisation."""
    letters = {letter: index for index, letter in enumerate(sorted({c for word, _ in entries for c in word}))}
    sounds = {sound: index for index, sound in enumerate(sorted({s for _, phonemes in entries for s in phonemes}), 1)}
    coded = [
        (np.array([letters[c] for c in word]), np.array([sounds[s] for s in phonemes])) for word, phonemes in entries
    ]
    # odds[letter, first sound, second sound], where sound 0 is none
    odds = np.full((len(letters), len(sounds) + 1, len(sounds) + 1), 0.01)
    odds[:, :, 0] = 1
    for _ in range(_ROUNDS):
        counts = np.full_like(odds, 1e-9)
        for word, phonemes in coded:
            _count_pairs(word, phonemes, odds, counts)
        odds = counts / counts.sum(axis=(1, 2), keepdims=True)

    aligned = []
    for (text, names), (word, phonemes) in zip(entries, coded, strict=True):
        edges = _best_edges(word, phonemes, odds)
        pairs = [
            f"{letter}:{' '.join(names[edges[position] : edges[position + 1]])}" for position, letter in enumerate(text)
        ]
        aligned.append(pairs if len(names) <= 2 * len(text) else [])
    return aligned


@helper
def _pair(
    word: NDArray[np.int64], phonemes: NDArray[np.int64], position: int, start: int, size: int
) -> tuple[int, int, int]:
    return word[position], phonemes[start] if size > 0 else 0, phonemes[start + 1] if size > 1 else 0


@compiled_brief
def _count_pairs(
    word: NDArray[np.int64], phonemes: NDArray[np.int64], odds: NDArray[np.float64], counts: NDArray[np.float64]
) -> None:
    forward = np.zeros((len(word) + 1, len(phonemes) + 1))
    backward = np.zeros((len(word) + 1, len(phonemes) + 1))
    forward[0, 0] = 1
    backward[-1, -1] = 1
    for position in range(len(word)):
        for start in range(len(phonemes) + 1):
            for size in range(min(2, len(phonemes) - start) + 1):
                forward[position + 1, start + size] += (
                    forward[position, start] * odds[_pair(word, phonemes, position, start, size)]
                )
    for position in range(len(word) - 1, -1, -1):
        for start in range(len(phonemes) + 1):
            for size in range(min(2, len(phonemes) - start) + 1):
                pair = _pair(word, phonemes, position, start, size)
                onward = odds[pair] * backward[position + 1, start + size]
                backward[position, start] += onward
                counts[pair] += forward[position, start] * onward / max(forward[-1, -1], 1e-300)


@compiled_brief
def _best_edges(word: NDArray[np.int64], phonemes: NDArray[np.int64], odds: NDArray[np.float64]) -> NDArray[np.int64]:
    """The index in `phonemes` at which each letter begins, and the end."""
    best = np.full((len(word) + 1, len(phonemes) + 1), -math.inf)
    source = np.zeros(best.shape, np.int64)
    best[0, 0] = 0
    for position in range(len(word)):
        for start in range(len(phonemes) + 1):
            for size in range(min(2, len(phonemes) - start) + 1):
                score = best[position, start] + math.log(odds[_pair(word, phonemes, position, start, size)])
                # Doubled letters tie; the margin settles them the same way in every word.
                if score > best[position + 1, start + size] + 1e-9:
                    best[position + 1, start + size] = score
                    source[position + 1, start + size] = start
    edges = np.full(len(word) + 1, len(phonemes))
    for position in range(len(word), 0, -1):
        edges[position - 1] = source[position, edges[position]]
    return edges
