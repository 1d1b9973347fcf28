"""The n-gram of a lexicon's words: one file, or several that are mixed linearly as they are asked."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.table_cache import NO_CACHE, TableCache
from phonebeam.core.concurrency import fork_safe_lock
from phonebeam.core.errors import ModelError
from phonebeam.io.model_folder import empty_lm, lm_parts
from phonebeam.ngram.kenlm_binary import damaged
from phonebeam.ngram.model_file import NgramFile
from phonebeam.ngram.packed_trie import LEVEL, PackedTrie, TrieLevel
from phonebeam.ngram.scoring import MISSING, NO_PROBABILITY, PART, SCORE_LIMIT, SENTENCE_END, NgramTables
from phonebeam.ngram.word_hashes import UNKNOWN_ID

_FIRST_WORD = SENTENCE_END + 1
_LOWEST_REAL_SCORE = -10.0  # toolkits write -99 or -100 for "never"
_MISSING_WORD_MARGIN = 1.0
_RARE_SHARE = 0.25
_MAX_LACKING = 200_000


class WordModel:
    """An n-gram, or a mixture, matched to a lexicon's words.

    Scores are log10. A word that no file has is ten times rarer than a rare word of the lexicon.

    A file's own <unk> score is not used for those: it is often the mass of all unseen words together, and giving that
    to each of them would flood the output. For the same reason, a file of a mixture gives nothing to a word it lacks.
    """

    def __init__(
        self,
        path: Path,
        files: Sequence[NgramFile],
        weights: Sequence[float],
        words: Sequence[str],
        cache: TableCache = NO_CACHE,
    ) -> None:
        self.path = path
        self.files = tuple(files)
        self._weights = weights
        self._words = words
        self._added: dict[str, int] = {}
        self._lacking: set[str] = set()  # words that were looked up in vain
        self._lock = fork_safe_lock()
        file_ids = cache.get("ngram_ids", lambda: self._file_ids(["<unk>", "</s>", *words]))
        self._rows = len(file_ids)
        levels, states = zip(*map(_levels_and_start, files), strict=True)
        self.start_state: NDArray[np.int32] = np.concatenate(states)

        parts = np.zeros(len(files), PART)
        parts["level_end"] = np.cumsum([*map(len, levels)])
        parts["column_end"] = np.cumsum([*map(len, states)])
        parts["first_level"][1:] = parts["level_end"][:-1]
        parts["first_column"][1:] = parts["column_end"][:-1]
        parts["weight"] = np.divide(weights, sum(weights))
        parts["scores_missing"][np.count_nonzero(file_ids, axis=0).argmax()] = True
        for part, file, ids in zip(parts, files, file_ids.T, strict=True):
            part["missing_score"], part["missing_offset"] = _missing_word_scores(file, ids)
        self.tables = NgramTables(parts, np.concatenate(levels, dtype=LEVEL), file_ids)

        is_known = file_ids[_FIRST_WORD:].any(axis=1)
        self.word_ids = np.where(is_known, np.arange(_FIRST_WORD, len(file_ids)), MISSING).astype(np.int32)
        self.unigrams = self.unigram_scores(self.word_ids)

    @classmethod
    def load(cls, path: Path, words: Sequence[str], cache: TableCache = NO_CACHE) -> Self:
        """From a KenLM binary, an ARPA, or a YAML file that lists several of those with their weights."""
        paths, weights = zip(*lm_parts(path), strict=True)
        return cls(path, list(map(NgramFile, paths)), weights, words, cache)

    def for_words(self, words: Sequence[str]) -> Self:
        """The same files, which are not read again."""
        return type(self)(self.path, self.files, self._weights, words)

    @cached_property
    def is_empty(self) -> bool:
        """Whether it stands for no LM at all."""
        return self.path.name == empty_lm().name

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.path, self.files, self._weights, self._words)

    @property
    def has_hash_binary(self) -> bool:
        return not all(isinstance(file.source, PackedTrie) for file in self.files)

    @property
    def missing_score(self) -> float:
        """The score of a word that the model lacks, before back-off."""
        return float(self.unigram_scores([MISSING])[0])

    @property
    def rare_score(self) -> float:
        """The score, with no context, that a quarter of the lexicon's words do not exceed."""
        return _rare_score(self.unigrams)

    def unigram_scores(self, word_ids: Sequence[int] | NDArray[np.int32]) -> NDArray[np.float64]:
        """The score of each word with no context."""
        word_ids = np.asarray(word_ids, np.int32)
        probabilities = np.full(len(word_ids), NO_PROBABILITY)
        for part, file, ids in zip(self.tables.parts, self.files, self.tables.file_ids[word_ids].T, strict=True):
            scores = np.where(ids == UNKNOWN_ID, part["missing_score"], _checked_unigrams(file, ids))
            if len(self.files) == 1:
                return scores
            is_scored = (ids != UNKNOWN_ID) | ((word_ids == MISSING) & part["scores_missing"])
            probabilities[is_scored] += part["weight"] * 10 ** scores[is_scored]
        return np.asarray(np.log10(probabilities))

    def add_words(self, words: Sequence[str]) -> list[int]:
        """Ids for words from outside the lexicon, which a large model may well know. The others get `MISSING`."""
        with self._lock:
            if len(self._lacking) > _MAX_LACKING:
                self._lacking.clear()
            new = [word for word in dict.fromkeys(words) if word not in self._lacking and word not in self._added]
            file_ids = self._file_ids(new)
            for word, row, ids in zip(new, file_ids, file_ids.tolist(), strict=True):
                if any(ids):
                    self._added[word] = self._append(row)
                else:
                    self._lacking.add(word)
            return [self._added.get(word, MISSING) for word in words]

    def _file_ids(self, words: Sequence[str]) -> NDArray[np.int32]:
        return np.stack([file.match(words)[0] for file in self.files], axis=1)

    def _append(self, file_ids: NDArray[np.int32]) -> int:
        """Searches under way keep the table that they began with, whose rows never change."""
        table = self.tables.file_ids
        if self._rows == len(table):
            self.tables = self.tables._replace(file_ids=np.concatenate([table, np.zeros_like(table)]))
        self.tables.file_ids[self._rows] = file_ids
        self._rows += 1
        return self._rows - 1


def _levels_and_start(file: NgramFile) -> tuple[NDArray[TrieLevel], NDArray[np.int32]]:
    if isinstance(file.source, PackedTrie):
        return file.source.levels, file.source.start_state()
    return np.zeros(0, LEVEL), np.zeros(1, np.int32)


def _missing_word_scores(file: NgramFile, ids: NDArray[np.int32]) -> tuple[float, float]:
    """The score of a word that the file lacks, and how far that is from the score of its <unk>."""
    is_known = ids[_FIRST_WORD:] != UNKNOWN_ID
    if not len(is_known) or file.path == empty_lm():
        return 0.0, 0.0
    if not is_known.any():
        raise ModelError(f"{file.path} has none of the lexicon's words. Is it a word-level model of this language?")
    scores = _checked_unigrams(file, ids)
    missing_score = max(_rare_score(scores[_FIRST_WORD:][is_known]), _LOWEST_REAL_SCORE) - _MISSING_WORD_MARGIN
    return missing_score, missing_score - scores[MISSING]


def _rare_score(scores: NDArray[np.float64]) -> float:
    """Not the lowest, since a model's few rarest words can lie far below all the others."""
    return float(np.quantile(scores, _RARE_SHARE, method="lower"))


def _checked_unigrams(file: NgramFile, ids: NDArray[np.int32]) -> NDArray[np.float64]:
    with np.errstate(invalid="ignore"):
        scores = file.source.unigram_scores(ids)
    if not (scores < SCORE_LIMIT).all():
        raise damaged(file.path, "one of its words has an impossible score")
    return np.maximum(scores, -SCORE_LIMIT)
