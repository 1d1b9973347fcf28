"""Several KenLM models, mixed linearly as they are asked. None has to be rewritten, however large it is."""

import math
import threading
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from phonebeam.lm.ngram import MISSING, SENTENCE_END, NgramModel, State


class MixedNgram:
    """Has `NgramModel`'s methods. A model that lacks a word gives it nothing, so a small one cannot flood the rest."""

    def __init__(self, path: Path, parts: Sequence[tuple[Path, float]], words: Sequence[str]) -> None:
        self.path = path
        self._models = [NgramModel(file, words) for file, _ in parts]
        total = sum(weight for _, weight in parts)
        self._weights = [weight / total for _, weight in parts]
        self._widest = max(self._models, key=lambda model: np.count_nonzero(model.word_ids))
        self._own_ids = [[MISSING, SENTENCE_END, *model.word_ids.tolist()] for model in self._models]
        self._added: dict[str, int] = {}
        self._lock = threading.Lock()

        self.start: State = tuple(model.start for model in self._models)
        known = np.any([model.word_ids for model in self._models], axis=0)
        self.word_ids = np.where(known, np.arange(len(words)) + SENTENCE_END + 1, MISSING).astype(np.int32)
        shares = [
            weight * 10**model.unigrams * (model.word_ids != MISSING)
            for model, weight in zip(self._models, self._weights, strict=True)
        ]
        self.unigrams = np.where(known, np.log10(np.sum(shares, axis=0) + 1e-300), self.unigram(MISSING))

    def score(self, states: Iterable[Any], word_ids: Sequence[int]) -> tuple[list[float], list[State]]:
        mixed, following = [1e-300] * len(word_ids), []
        by_model = zip(*states, strict=True)
        for model, weight, ids, own_states in zip(self._models, self._weights, self._own_ids, by_model, strict=False):
            own_ids = [ids[word] for word in word_ids]
            scores, after = model.score(own_states, own_ids)
            following.append(after)
            mixed = [
                total + weight * 10**score if own != MISSING or (word == MISSING and model is self._widest) else total
                for total, score, own, word in zip(mixed, scores, own_ids, word_ids, strict=True)
            ]
        return list(map(math.log10, mixed)), list(zip(*following, strict=True))

    def unigram(self, word_id: int) -> float:
        shares = (
            weight * 10 ** model.unigram(ids[word_id])
            for model, weight, ids in zip(self._models, self._weights, self._own_ids, strict=True)
            if ids[word_id] != MISSING or (word_id == MISSING and model is self._widest)
        )
        return math.log10(sum(shares) + 1e-300)

    def add_word(self, word: str) -> int:
        with self._lock:
            if word not in self._added and any(own := [model.add_word(word) for model in self._models]):
                self._added[word] = len(self._own_ids[0])
                for ids, own_id in zip(self._own_ids, own, strict=True):
                    ids.append(own_id)
            return self._added.get(word, MISSING)


WordModel = NgramModel | MixedNgram
