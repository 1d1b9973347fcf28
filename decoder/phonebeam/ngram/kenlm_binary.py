"""KenLM's binary files. A trie is mapped into memory and searched in place, so it can be larger than RAM.

Compiled code does not check its reads. So this module checks that every array lies inside the file, and the search
checks each pointer that it follows.
"""

import mmap
import struct
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.jit import compiled_in_place
from phonebeam.core.errors import ModelError
from phonebeam.ngram.packed_trie import LEVEL, UNIGRAM, PackedTrie, TrieLevel, pointer_at, unigram_level
from phonebeam.ngram.word_hashes import hash_spans

MAGIC = b"mmap lm http://kheafield.com/code "
MAX_ORDER = 32

# The version, and numbers that show the byte order and the sizes of the machine that wrote the file.
_SIGNATURE = struct.pack("<56s3f3IQ", MAGIC + b"format version 5\n", 0, 1, -0.5, 1, 2**32 - 1, 0, 1)
_PARAMETERS = struct.Struct("<B3xfI?3xI")  # order, load factor, kind, whether the words follow, the kind's version
_HASH_KINDS = (0, 1)
_TRIE_KINDS = (2, 3, 4, 5)
_QUANTISED_KINDS = (3, 5)
_COMPRESSED_KINDS = (4, 5)
_QUANTISER_VERSION = 2
_MAX_QUANTISED_BITS = 25
_SPARE_BYTES = 8
_FIRST_WORD = b"<unk>\0"
_COPIED_BYTES = 100_000_000  # a file that is not mapped can be replaced while it is in use, on Windows too
_READ_AHEAD_BYTES = 500_000_000  # in a larger file, reading around each page that is needed costs more than it saves


class Header(NamedTuple):
    """What a binary's first `size` bytes say."""

    kind: int
    counts: tuple[int, ...]  # of the n-grams of each order
    has_words: bool
    size: int

    @property
    def is_hashed(self) -> bool:
        return self.kind in _HASH_KINDS


class _ValueCoding(NamedTuple):
    """The scores and back-offs of one level, each as a `BitField` counted from the end of the word."""

    score: tuple[int, int, int]
    backoff: tuple[int, int, int]
    bits: int


def damaged(path: Path, cause: str) -> ModelError:
    return ModelError(f"{path} is truncated or damaged: {cause}.")


def read_header(path: Path) -> Header:
    """Read and check the header of a trie or a hash binary."""
    with path.open("rb") as file:
        start = file.read(len(_SIGNATURE) + _PARAMETERS.size + 8 * MAX_ORDER)
    if start.startswith(MAGIC + b"incomplete"):
        raise damaged(path, "build_binary did not finish it")
    if len(start) < len(_SIGNATURE) + _PARAMETERS.size:
        raise damaged(path, "it ends inside its header")
    if not start.startswith(_SIGNATURE):
        raise ModelError(f"{path} is damaged, or not in version 5 of KenLM's format. Build it again from its ARPA.")
    order, _, kind, has_words, version = _PARAMETERS.unpack_from(start, len(_SIGNATURE))
    counts_at = len(_SIGNATURE) + _PARAMETERS.size
    known_kinds = _TRIE_KINDS if version else _HASH_KINDS
    if kind not in known_kinds or version > 1:
        raise damaged(path, "its header names no known kind of model")
    if not 2 <= order <= MAX_ORDER or len(start) < counts_at + 8 * order:
        raise damaged(path, f"its header gives an order of {order}")
    counts = struct.unpack_from(f"<{order}Q", start, counts_at)
    if not 0 < counts[0] < 2**31 or sum(counts) > 8 * path.stat().st_size:
        raise damaged(path, "it is too short for the n-grams that it announces")
    return Header(kind, counts, has_words, _rounded_up(counts_at + 8 * order))


def map_trie(path: Path, header: Header) -> PackedTrie:
    """Map a trie binary, after checking what can be checked without reading its n-grams."""
    file = _MappedFile(path, header.size)
    counts = header.counts
    stored_words = file.take(8).view("<u8")[0]
    vocabulary = file.take(8 * counts[0]).view("<u8")[:stored_words]
    if stored_words >= counts[0] + 1 or (vocabulary[1:] <= vocabulary[:-1]).any():
        raise damaged(path, "its vocabulary is out of order")
    codings = _exact_codings(len(counts))
    if header.kind in _QUANTISED_KINDS:
        codings = _quantised_codings(file, len(counts))
    unigrams = file.take(UNIGRAM.itemsize * (counts[0] + 2)).view(UNIGRAM)

    levels = [unigram_level(unigrams, len(vocabulary) + 1)]
    for depth, coding in enumerate(codings, 1):
        levels.append(_level(file, header, depth, coding))
    trie = PackedTrie(np.concatenate(levels, dtype=LEVEL), unigrams, vocabulary, file.bytes)

    pointers = unigrams["pointer"][: len(vocabulary) + 2]
    if (pointers[1:] < pointers[:-1]).any() or not _pointers_end_with_levels(trie.levels):
        raise damaged(path, "its n-grams do not match its header")
    if header.has_words and not file.ends_with_words(vocabulary):
        raise damaged(path, "its list of words does not match its vocabulary")
    file.expect_scattered_reads()
    return trie


class _MappedFile:
    """Hands out a file's parts one after another."""

    def __init__(self, path: Path, position: int) -> None:
        self.path = path
        self.position = position
        if path.stat().st_size <= _COPIED_BYTES:
            self.bytes = np.fromfile(path, np.uint8)
            self.bytes.flags.writeable = False
        else:
            with path.open("rb") as file:
                self._mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            self.bytes = np.frombuffer(self._mapping, np.uint8)

    def take(self, size: int) -> NDArray[np.uint8]:
        start = self.position
        self.position += size
        if self.position > len(self.bytes):
            raise damaged(self.path, "it is too short for the n-grams that it announces")
        return self.bytes[start : self.position]

    def ends_with_words(self, vocabulary: NDArray[np.uint64]) -> bool:
        """Whether the rest is <unk> and then the words with these hashes, each ending in a zero byte."""
        rest = self.bytes[self.position :]
        if rest[: len(_FIRST_WORD)].tobytes() != _FIRST_WORD:
            return False
        ends = np.flatnonzero(rest == 0)[: len(vocabulary) + 1]
        return np.array_equal(hash_spans(rest, ends[:-1] + 1, ends[1:]), vocabulary)

    def expect_scattered_reads(self) -> None:
        if len(self.bytes) > _READ_AHEAD_BYTES and hasattr(mmap, "MADV_RANDOM"):
            self._mapping.madvise(mmap.MADV_RANDOM)


def _exact_codings(order: int) -> list[_ValueCoding]:
    score = (0, 2**31 - 1, 0)
    backoff = (31, 2**32 - 1, 0)
    return [*[_ValueCoding(score, backoff, 63)] * (order - 2), _ValueCoding(score, (0, 0, 0), 31)]


def _quantised_codings(file: _MappedFile, order: int) -> list[_ValueCoding]:
    version, score_bits, backoff_bits = file.take(8)[:3].tolist()
    has_valid_widths = all(0 < bits <= _MAX_QUANTISED_BITS for bits in (score_bits, backoff_bits))
    if version != _QUANTISER_VERSION or not has_valid_widths:
        raise damaged(file.path, "its quantisation is of no known kind")

    def field(offset: int, bits: int) -> tuple[int, int, int]:
        return offset, 2**bits - 1, file.take(4 * 2**bits).ctypes.data

    codings = []
    for _ in range(order - 2):
        score = field(backoff_bits, score_bits)
        codings.append(_ValueCoding(score, field(0, backoff_bits), score_bits + backoff_bits))
    return [*codings, _ValueCoding(field(0, score_bits), (0, 0, 0), score_bits)]


def _level(file: _MappedFile, header: Header, depth: int, coding: _ValueCoding) -> NDArray[TrieLevel]:
    """An entry is a word, its values and, unless the level is the last, the low bits of a pointer."""
    level = np.zeros(1, LEVEL)
    counts = header.counts
    entries = counts[depth]
    word_bits = counts[0].bit_length()
    pointer_bits = 0
    table = 0
    if depth + 1 < len(counts):
        pointer_bits = counts[depth + 1].bit_length()
        if header.kind in _COMPRESSED_KINDS:
            pointer_bits, table, level["pointer_table_size"] = _pointer_table(file, entries, counts[depth + 1])
    entry_bits = word_bits + coding.bits + pointer_bits
    level["address"] = file.take(((entries + 1) * entry_bits + 7) // 8 + _SPARE_BYTES).ctypes.data
    level["entries"] = entries
    level["entry_bits"] = entry_bits
    level["word_mask"] = 2**word_bits - 1
    level["score"] = coding.score
    level["backoff"] = coding.backoff
    level["pointer"] = (coding.bits, 2**pointer_bits - 1, table)
    for name in ("score", "backoff", "pointer"):
        level[name]["offset"] += word_bits
    return level


def _pointer_table(file: _MappedFile, entries: int, children: int) -> tuple[int, int, int]:
    """The bits that stay in each pointer, and the address and the rows of the table that holds the others."""
    start = file.position
    version, max_bits_moved = file.take(2).tolist()
    if version:
        raise damaged(file.path, "its pointers are compressed in no known way")
    full_bits = children.bit_length()

    def growth(bits_moved: int) -> int:
        return 64 * (children >> (full_bits - bits_moved)) - (entries + 1) * bits_moved

    # The file does not say how many bits were moved, only that the choice made it smallest.
    pointer_bits = full_bits - min(range(min(full_bits, max_bits_moved) + 1), key=growth)
    rows = (children >> pointer_bits) + 1
    file.position = _rounded_up(start) + 8
    address = file.take(8 * rows).ctypes.data
    file.position = start + 8 * (rows + 1) + 7  # room was left for the worst alignment
    return pointer_bits, address, rows


@compiled_in_place
def _pointers_end_with_levels(levels: NDArray[TrieLevel]) -> bool:
    for depth in range(len(levels) - 1):
        if pointer_at(levels[depth], levels[depth].entries) != levels[depth + 1].entries:
            return False
    return True


def _rounded_up(position: int) -> int:
    return -(-position // 8) * 8
