"""CMU Sphinx's binary 3-gram as an ARPA. pocketsphinx's own export leaves out the trigrams of its English model."""

import io
from collections.abc import Iterable, Set
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

_MAGIC = b"Trie Language Model\x03"
_LOG10_OF_BASE = np.log10(1.0001)
_VALUE_BITS = 16  # a score or a back-off is an index into a table
_PADDING_BYTES = 8
_UNIGRAM = np.dtype([("score", "<f4"), ("backoff", "<f4"), ("first_child", "<u4")])

Ints = NDArray[np.int64]


def write_as_arpa(binary: Path, arpa: Path, dropped: Set[str]) -> None:
    """Write the n-grams that have no dropped word. The trie is reversed: a child adds one word at the start."""
    file = io.BytesIO(binary.read_bytes())
    if file.read(len(_MAGIC)) != _MAGIC:
        raise ValueError(f"{binary} is not a Sphinx trie of order 3.")
    word_count, bigram_rows, trigram_rows, _ = np.frombuffer(file.read(16), "<u4").tolist()
    bigram_scores, bigram_backoffs, trigram_scores = (np.frombuffer(file.read(4 << _VALUE_BITS), "<f4") for _ in "123")
    unigrams = np.frombuffer(file.read((word_count + 1) * _UNIGRAM.itemsize), _UNIGRAM)
    word_bits = word_count.bit_length()
    bigram_widths = [word_bits, _VALUE_BITS, _VALUE_BITS, trigram_rows.bit_length()]
    bigram_words, bigram_backoff, bigram_score, first_trigram = _read_columns(file, bigram_rows + 1, bigram_widths)
    trigram_words, trigram_score = _read_columns(file, trigram_rows + 1, [word_bits, _VALUE_BITS])
    file.read(4)  # the length of the word list
    words = np.array(file.read().decode().split("\0")[:word_count], object)

    # The header counts more rows than the trie uses, so the pointers give the sizes.
    bigram_parents = _parents(unigrams["first_child"])
    bigrams = words[bigram_words[: len(bigram_parents)]] + " " + words[bigram_parents]
    trigram_parents = _parents(first_trigram[: len(bigrams) + 1])
    trigrams = words[trigram_words[: len(trigram_parents)]] + " " + bigrams[trigram_parents]
    sections: list[tuple[Iterable[str], NDArray[Any], NDArray[Any]]] = [
        (words, unigrams["score"], unigrams["backoff"]),
        (bigrams, bigram_scores[bigram_score], bigram_backoffs[bigram_backoff]),
        (trigrams, trigram_scores[trigram_score], np.zeros(len(trigrams))),
    ]
    entries = [_entries(*section, dropped) for section in sections]
    with arpa.open("w", encoding="utf-8") as output:
        output.write("\\data\\\n")
        output.writelines(f"ngram {order}={len(lines)}\n" for order, lines in enumerate(entries, 1))
        for order, lines in enumerate(entries, 1):
            output.write(f"\n\\{order}-grams:\n")
            output.writelines(lines)
        output.write("\n\\end\\\n")


def _entries(ngrams: Iterable[str], scores: NDArray[Any], backoffs: NDArray[Any], dropped: Set[str]) -> list[str]:
    rows = zip(ngrams, (scores * _LOG10_OF_BASE).tolist(), (backoffs * _LOG10_OF_BASE).tolist(), strict=False)
    return [
        f"{score:.5f}\t{ngram}\t{backoff:.5f}\n" for ngram, score, backoff in rows if dropped.isdisjoint(ngram.split())
    ]


def _read_columns(file: IO[bytes], rows: int, widths: list[int]) -> list[Ints]:
    """Read a table whose rows are packed bit fields, lowest bit first."""
    bit_count = rows * sum(widths)
    packed = np.frombuffer(file.read((bit_count + 7) // 8 + _PADDING_BYTES), np.uint8)
    bits = np.unpackbits(packed, count=bit_count, bitorder="little").reshape(rows, -1)
    fields = np.split(bits, np.cumsum(widths)[:-1], axis=1)
    return [field @ (1 << np.arange(field.shape[1])) for field in fields]


def _parents(first_child: NDArray[Any]) -> Ints:
    child_counts = np.diff(first_child).astype(np.int64)
    return np.repeat(np.arange(len(child_counts)), child_counts)
