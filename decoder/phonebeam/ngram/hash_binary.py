"""KenLM's hash ("probing") binaries, which only the kenlm package reads."""

import os
from collections.abc import Hashable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from phonebeam.core.errors import MissingExtraError, ModelError
from phonebeam.ngram.word_hashes import UNKNOWN_ID


class HashBinary:
    """Gives a word an id when it is first found. A state is the package's own object."""

    def __init__(self, path: Path) -> None:
        try:
            import kenlm
        except ImportError as error:
            raise MissingExtraError(f"{path} is a KenLM hash binary, not a trie, so it", "kenlm") from error
        config = kenlm.Config()
        config.load_method = kenlm.LoadMethod.LAZY
        config.show_progress = False
        try:
            self._model = kenlm.Model(os.fsencode(path), config)
        except (OSError, UnicodeDecodeError) as error:
            raise ModelError(f"{path} is truncated or damaged, or its order is too high for kenlm.") from error
        self._new_state = kenlm.State
        self.start: Hashable = kenlm.State()
        self._model.BeginSentenceWrite(self.start)
        self._words = ["<unk>"]
        self._ids: dict[str, int] = {}

    def find(self, words: Sequence[str]) -> NDArray[np.int32]:
        """The id of each word exactly as it is written."""
        for word in words:
            if word not in self._ids and word in self._model:
                self._ids[word] = len(self._words)
                self._words.append(word)
        return np.array([self._ids.get(word, UNKNOWN_ID) for word in words], np.int32)

    def unigram_scores(self, ids: NDArray[np.int32]) -> NDArray[np.float64]:
        no_context = self._new_state()
        self._model.NullContextWrite(no_context)
        return np.array(self.score([no_context] * len(ids), ids.tolist())[0])

    def score(self, states: Sequence[Hashable], ids: Sequence[int]) -> tuple[list[float], list[Hashable]]:
        """Each word's score after its state, and the states that follow."""
        following = [self._new_state() for _ in ids]
        return list(map(self._model.BaseScore, states, map(self._words.__getitem__, ids), following)), following
