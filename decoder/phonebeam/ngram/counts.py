"""Every n-gram of several corpora in one table, so that their models can be mixed row by row."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from phonebeam.ngram.arcs import START, UNKNOWN

Ints = NDArray[np.int32]


@dataclass(frozen=True)
class Level:
    """The distinct n-grams of one order. `context` and `suffix` are rows of the order below."""

    word: Ints
    context: Ints  # the n-gram without its last word
    suffix: Ints  # the n-gram without its first word
    at_start: NDArray[np.bool_]  # its first word is <s>
    counts: list[Ints]  # one array for each corpus

    def __len__(self) -> int:
        return len(self.word)


def encode(sentences: Iterable[Sequence[str]], word_ids: dict[str, int]) -> Ints:
    """Sentences as one array of word ids, each between <s> and </s>."""
    ids = (word_ids.get(word, UNKNOWN) for sentence in sentences for word in ("<s>", *sentence, "</s>"))
    return np.fromiter(ids, np.int32)


def count_ngrams(corpora: Sequence[Ints], vocabulary_size: int, order: int, listed: Sequence[Ints] = ()) -> list[Level]:
    """Levels 1 to `order` for encoded corpora. Level 1 has a row for every word, seen or not.

    `listed` holds arrays of [n-grams, order] word ids. Those n-grams and all their parts get rows too, with no counts.
    """
    text = np.concatenate([np.zeros(0, np.int32), *corpora])
    corpus_ends = np.cumsum([len(corpus) for corpus in corpora], dtype=np.int64)
    is_first = np.concatenate([text == START, *(np.arange(ngrams.size) % ngrams.shape[1] == 0 for ngrams in listed)])
    text = np.concatenate([text, *(ngrams.ravel() for ngrams in listed)])

    def counts(row_ending_at: Ints, rows: int) -> list[Ints]:
        parts = np.split(row_ending_at, corpus_ends)[:-1]
        return [np.bincount(part[part >= 0], minlength=rows).astype(np.int32) for part in parts]

    words = np.arange(vocabulary_size, dtype=np.int32)
    empty = np.zeros_like(words)
    levels = [Level(words, empty, empty, words == START, counts(text, vocabulary_size))]
    shorter = text
    for _ in range(1, order):
        ends = np.flatnonzero((shorter[:-1] >= 0) & ~is_first[1:]) + 1
        keys = shorter[ends - 1].astype(np.int64) * vocabulary_size + text[ends]
        distinct, rows = np.unique(keys, return_inverse=True)
        context, word = (part.astype(np.int32) for part in np.divmod(distinct, vocabulary_size))
        suffix = np.empty_like(word)
        suffix[rows] = shorter[ends]
        shorter = np.full_like(text, -1)
        shorter[ends] = rows
        levels.append(Level(word, context, suffix, levels[-1].at_start[context], counts(shorter, len(word))))
    return levels


def frequencies(levels: Sequence[Level], corpus: int = 0) -> list[NDArray[np.float64]]:
    """How often each n-gram below the top level occurs in one corpus, for each of its words."""
    size = levels[0].counts[corpus].sum()
    return [level.counts[corpus] / size for level in levels[:-1]]


def rows_of(ngrams: Ints, levels: Sequence[Level]) -> NDArray[np.int64]:
    """Where some n-grams of one order are in their level. The table must hold them all."""
    vocabulary_size = len(levels[0])
    rows = ngrams[:, 0].astype(np.int64)
    for level, words in zip(levels[1:], ngrams.T[1:], strict=False):
        keys = level.context.astype(np.int64) * vocabulary_size + level.word
        rows = np.searchsorted(keys, rows * vocabulary_size + words)
    return rows
