"""An ARPA file as arrays of word ids and scores."""

import bz2
import codecs
import gzip
import lzma
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from phonebeam.core.errors import ModelError
from phonebeam.io.containers import BAD_COMPRESSION
from phonebeam.io.files import require_file
from phonebeam.ngram.arpa_lines import Text, parse_entries
from phonebeam.ngram.kenlm_binary import MAGIC, MAX_ORDER
from phonebeam.ngram.word_hashes import UNKNOWN_ID, hash_spans, hashes_of, ids_of

MAX_NGRAMS = 1_000_000_000

_BLOCK_BYTES = 1 << 22  # also the longest line, and the most text before the first n-gram
_ENTRIES_AT_ONCE = 1 << 16
_OPENERS: dict[bytes, Callable[..., Any]] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
_LINE = re.compile(rb"([^\r\n]*)[\r\n]")
_COUNT = re.compile(rb"ngram\s+(\d{1,3})\s*=\s*(\d{1,18})")
_SECTION = re.compile(rb"\\(\d{1,3})-grams:")
_UNKNOWN_WORDS = ("<unk>", "<UNK>")
_SENTENCE_MARKS = ("<s>", "</s>")


class Ngrams(NamedTuple):
    """The n-grams of one order. Scores are log10."""

    words: NDArray[np.int32]  # [n-grams, order]
    scores: NDArray[np.float32]
    backoffs: NDArray[np.float32]


class Arpa(NamedTuple):
    """An ARPA file's content. <unk>, <s> and </s> have ids even if the file does not list them."""

    words: list[str]  # by id
    vocabulary: NDArray[np.uint64]
    orders: list[Ngrams]


def read_arpa(path: Path, max_ngrams: int = MAX_NGRAMS) -> Arpa:
    """Read a plain or compressed ARPA file. Text before `\\data\\` and after `\\end\\` is passed over."""
    require_file(path)
    reader = _Reader(path, max_ngrams)
    for block in _blocks(path):
        if reader.read(block):
            return reader.result()
        if not reader.order:
            break
    if reader.has_begun:
        raise ModelError(f"{path} is truncated: it has no \\end\\.")
    raise ModelError(f"{path} is truncated, damaged or not a language model: it is neither a KenLM binary nor an ARPA.")


def _blocks(path: Path) -> Iterator[bytes]:
    """The file's unpacked bytes, in whole lines."""
    with path.open("rb") as file:
        start = file.read(8)
    opener: Callable[..., Any] = open
    for magic, decompressor in _OPENERS.items():
        if start.startswith(magic):
            opener = decompressor
    try:
        with opener(path, "rb") as file:
            text = file.read(_BLOCK_BYTES).removeprefix(codecs.BOM_UTF8)
            if text.startswith(MAGIC):
                raise ModelError(f"{path} is a KenLM binary that is packed, or given where an ARPA is needed.")
            while more := file.read(_BLOCK_BYTES):
                end = max(text.rfind(b"\n"), text.rfind(b"\r")) + 1
                if not end:
                    raise ModelError(f"{path} is not an ARPA: it has a line of more than {_BLOCK_BYTES:,} bytes.")
                yield text[:end]
                text = text[end:] + more
            yield text + b"\n"
    except BAD_COMPRESSION as error:
        raise ModelError(f"{path} is truncated or damaged: {error}") from error


class _Reader:
    def __init__(self, path: Path, max_ngrams: int) -> None:
        self._path = path
        self._max_ngrams = max_ngrams
        self.has_begun = False
        self.order = 0
        self._declared_counts: dict[int, int] = {}
        self._lines_before = 0
        self._ngram_count = 0
        self._unigram_words: list[bytes] = []
        self._unigram_hashes = [np.zeros(0, np.uint64)]
        self._id_parts: list[NDArray[np.int32]] = []
        self._value_parts: list[NDArray[np.float32]] = []
        self._arpa = Arpa([], np.zeros(0, np.uint64), [])

    def read(self, block: bytes) -> bool:
        """Take some whole lines. Returns whether the model ended in them."""
        position = 0
        while True:
            if self.order:
                position = self._read_entries(block, position)
            line = _LINE.match(block, position)
            if not line:
                break
            position = line.end()
            text = line[1].strip()
            if self.order and text.lower() == b"\\end\\":
                self._end_section()
                return True
            if not self._read_heading(text.lower()):
                number = self._lines_before + block.count(b"\n", 0, line.start()) + 1
                wanted = f"a score and {self.order} word(s)" if self.order else "a count, or \\1-grams:"
                shown = text[:60].decode(errors="replace")
                raise ModelError(f"{self._path}, line {number}: expected {wanted}, not {shown!r}.")
        self._lines_before += block.count(b"\n")
        return False

    def result(self) -> Arpa:
        counts = {order: len(ngrams.scores) for order, ngrams in enumerate(self._arpa.orders, 1)}
        for order in sorted(counts.keys() | self._declared_counts.keys()):
            if counts.get(order, 0) != self._declared_counts.get(order, 0):
                raise ModelError(
                    f"{self._path} is truncated or damaged: it has {counts.get(order, 0):,} {order}-grams, "
                    f"but its header says {self._declared_counts.get(order, 0):,}."
                )
        return self._arpa

    def _read_heading(self, line: bytes) -> bool:
        """Take a line that is no entry. Returns whether it may stand here."""
        if not self.order and line == b"\\data\\":
            self.has_begun = True
        elif not self.has_begun or not line or line.startswith(b"#"):
            pass
        elif not self.order and (count := _COUNT.fullmatch(line)):
            self._declared_counts[int(count[1])] = int(count[2])
            self._check_size(sum(self._declared_counts.values()), int(count[1]))
        elif (section := _SECTION.fullmatch(line)) and int(section[1]) == self.order + 1:
            self._end_section()
            self.order += 1
            self._check_size(self._ngram_count, self.order)
            self._id_parts = [np.zeros(0, np.int32)]
            self._value_parts = [np.zeros((0, 2), np.float32)]
        else:
            return False
        return True

    def _read_entries(self, block: bytes, position: int) -> int:
        text = np.frombuffer(block, np.uint8)
        count = _ENTRIES_AT_ONCE
        starts, ends = np.empty((2, _ENTRIES_AT_ONCE, self.order), np.int64)
        values = np.empty((_ENTRIES_AT_ONCE, 2), np.float32)
        while count == _ENTRIES_AT_ONCE:
            count, position = parse_entries(text, position, starts, ends, values)
            self._take_words(text, starts[:count].ravel(), ends[:count].ravel())
            self._value_parts.append(values[:count].copy())
            self._ngram_count += count
            self._check_size(self._ngram_count, self.order)
        return position

    def _take_words(self, text: Text, starts: NDArray[np.int64], ends: NDArray[np.int64]) -> None:
        hashes = hash_spans(text, starts, ends)
        if self.order == 1:
            self._unigram_hashes.append(hashes)
            self._unigram_words += [text[start:end].tobytes() for start, end in zip(starts, ends, strict=True)]
            return
        ids = ids_of(hashes, self._arpa.vocabulary)
        unlisted = np.flatnonzero(ids == UNKNOWN_ID)
        unlisted = unlisted[~np.isin(hashes[unlisted], hashes_of(_UNKNOWN_WORDS))]
        if len(unlisted):
            first = unlisted[0]
            word = text[starts[first] : ends[first]].tobytes().decode(errors="replace")
            raise ModelError(f"{self._path} is damaged: a {self.order}-gram has {word[:40]!r}, which is no unigram.")
        self._id_parts.append(ids)

    def _end_section(self) -> None:
        if self.order == 1:
            self._number_words()
        if self.order:
            values = np.concatenate(self._value_parts)
            ids = np.concatenate(self._id_parts).reshape(len(values), self.order)
            self._arpa.orders.append(Ngrams(ids, values[:, 0], values[:, 1]))

    def _number_words(self) -> None:
        listed = np.concatenate(self._unigram_hashes)
        hashes = np.concatenate([listed, hashes_of(_SENTENCE_MARKS)])
        vocabulary = np.setdiff1d(hashes, hashes_of(_UNKNOWN_WORDS))
        ids = ids_of(hashes, vocabulary)
        words = np.empty(len(vocabulary) + 1, object)
        words[ids] = [*(word.decode(errors="replace") for word in self._unigram_words), *_SENTENCE_MARKS]
        words[UNKNOWN_ID] = _UNKNOWN_WORDS[0]
        self._arpa = Arpa(words.tolist(), vocabulary, [])
        self._id_parts = [ids[: len(listed)]]

    def _check_size(self, ngrams: int, order: int) -> None:
        if ngrams > self._max_ngrams:
            raise ModelError(f"{self._path} has more n-grams than the limit of {self._max_ngrams:,}. Prune it.")
        if order > MAX_ORDER:
            raise ModelError(f"{self._path} has a higher order than the limit of {MAX_ORDER}.")
