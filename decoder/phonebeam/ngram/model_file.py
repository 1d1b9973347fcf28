"""One n-gram file of any kind, opened and matched to words."""

import mmap
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phonebeam.core.errors import ModelError
from phonebeam.core.paths import asset_path
from phonebeam.io.files import require_file
from phonebeam.ngram.arpa import read_arpa
from phonebeam.ngram.arpa_trie import pack
from phonebeam.ngram.hash_binary import HashBinary
from phonebeam.ngram.kenlm_binary import MAGIC, map_trie, read_header
from phonebeam.ngram.packed_trie import PackedTrie
from phonebeam.ngram.word_hashes import UNKNOWN_ID

_BUNDLED = ("english/lm.bin", "no_lm.arpa")
_FINGERPRINT_BYTES = 1 << 20


class NgramFile:
    """A KenLM binary or an ARPA. What it holds decides which, not its name."""

    def __init__(self, path: Path) -> None:
        require_file(path)
        self.path = path
        self._absolute_path = path.absolute()
        with path.open("rb") as file:
            start = file.read(_FINGERPRINT_BYTES)
        self.fingerprint = path.stat().st_size, zlib.crc32(start)
        self.source: PackedTrie | HashBinary
        self._listed: list[str] | None = None
        if start and MAGIC.startswith(start[: len(MAGIC)]):
            header = read_header(path)
            if header.is_hashed:
                self.source = HashBinary(path)
            else:
                self.source = map_trie(path, header)
        else:
            arpa = read_arpa(path)
            self.source = pack(arpa)
            self._listed = arpa.words

    def words(self) -> list[str]:
        """The model's words. A binary has them after its n-grams, unless it was built without."""
        if self._listed is not None:
            return self._listed
        if not read_header(self.path).has_words:
            raise ModelError(f"{self.path} does not list its words. Give a lexicon with it.")
        with self.path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
            return mapped[mapped.rfind(b"<unk>\0") :].decode(errors="replace").split("\0")

    def __reduce__(self) -> tuple[Any, ...]:
        """The file is opened again, since it may be far too large to copy. The bundled one may lie elsewhere."""
        return _reopened, (_bundled_name(self.path) or self._absolute_path, self.fingerprint)

    def match(self, words: Sequence[str]) -> tuple[NDArray[np.int32], list[str]]:
        """Each word's id and its spelling in this model: as it is written, else in lower case, else in upper case.

        A model's words cannot hold spaces, so it has underscores there.
        """
        ids = self.source.find(words)
        spellings = list(words)
        for respell in (str, str.lower, str.upper):
            lacking = np.flatnonzero(ids == UNKNOWN_ID).tolist()
            for index in lacking:
                spellings[index] = respell(words[index]).replace(" ", "_")
            ids[lacking] = self.source.find([spellings[index] for index in lacking])
        return ids, spellings


def _bundled_name(path: Path) -> str | None:
    return next((name for name in _BUNDLED if path == asset_path(name)), None)


def _reopened(path: Path | str, fingerprint: tuple[int, int]) -> NgramFile:
    file = NgramFile(asset_path(path) if isinstance(path, str) else path)
    if file.fingerprint != fingerprint:
        raise ModelError(f"{file.path} has changed since this decoder was pickled. Load the decoder again.")
    return file
