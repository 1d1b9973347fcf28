"""One n-gram file of any kind, opened and matched to words."""

import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phonebeam.core.errors import ModelError
from phonebeam.io.files import require_file
from phonebeam.io.model_folder import bundled_lm
from phonebeam.ngram.arpa import read_arpa
from phonebeam.ngram.arpa_trie import pack
from phonebeam.ngram.hash_binary import HashBinary
from phonebeam.ngram.kenlm_binary import MAGIC, map_trie, read_header
from phonebeam.ngram.packed_trie import PackedTrie
from phonebeam.ngram.word_hashes import UNKNOWN_ID

_MARKED_BYTES = 1 << 20


class NgramFile:
    """A KenLM binary or an ARPA. What it holds decides which, not its name."""

    def __init__(self, path: Path) -> None:
        require_file(path)
        self.path, self._absolute_path = path, path.absolute()
        with path.open("rb") as file:
            start = file.read(_MARKED_BYTES)
        self.mark = path.stat().st_size, zlib.crc32(start)
        self.source: PackedTrie | HashBinary
        if start and MAGIC.startswith(start[: len(MAGIC)]):
            header = read_header(path)
            self.source = HashBinary(path) if header.is_hashed else map_trie(path, header)
        else:
            self.source = pack(read_arpa(path))

    def __reduce__(self) -> tuple[Any, ...]:
        """The file is opened again, since it may be far too large to copy. The bundled one may lie elsewhere."""
        return _reopened, (None if self.path == bundled_lm() else self._absolute_path, self.mark)

    def match(self, words: Sequence[str]) -> tuple[NDArray[np.int32], list[str]]:
        """Each word's id and its spelling in this model: as it is written, else in lower case, else in upper case.

        A model's words cannot hold spaces, so it has underscores there.
        """
        ids, spellings = self.source.find(words), list(words)
        for respell in (str, str.lower, str.upper):
            lacking = np.flatnonzero(ids == UNKNOWN_ID).tolist()
            for place in lacking:
                spellings[place] = respell(words[place]).replace(" ", "_")
            ids[lacking] = self.source.find([spellings[place] for place in lacking])
        return ids, spellings


def _reopened(path: Path | None, mark: tuple[int, int]) -> NgramFile:
    file = NgramFile(path or bundled_lm())
    if file.mark != mark:
        raise ModelError(f"{file.path} has changed since this decoder was pickled. Load the decoder again.")
    return file
