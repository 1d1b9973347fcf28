"""A KenLM model, addressed by word ids."""

import re
import threading
from collections.abc import Hashable, Iterable, Sequence
from itertools import repeat, starmap
from pathlib import Path
from typing import TypeAlias

import kenlm
import numpy as np

from phonebeam.errors import ModelError
from phonebeam.io.arpa import promised_ngrams
from phonebeam.io.files import require_file

State: TypeAlias = Hashable

MISSING, SENTENCE_END = 0, 1

_LOWEST_REAL_SCORE = -10.0  # toolkits write -99 or -100 for "never"
_MISSING_WORD_MARGIN = 1.0


class NgramModel:
    """Scores are log10. A word that the model lacks is ten times rarer than its rarest lexicon word.

    The model's own <unk> score is not used for those: it is often the mass of all unseen words together,
    and giving that to each of them would flood the output.
    """

    def __init__(self, path: Path, words: Sequence[str]) -> None:
        self.path = path
        self._model = _load(path)
        self.start: State = kenlm.State()
        self._model.BeginSentenceWrite(self.start)
        self._no_context = kenlm.State()
        self._model.NullContextWrite(self._no_context)

        self.spellings = ["<unk>", "</s>"]
        self._added: dict[str, int] = {}
        self._lock = threading.Lock()
        self.word_ids = np.array([self._register(word) for word in words], np.int32)
        if not self.word_ids.any():
            raise ModelError(f"{path} has none of the lexicon's words. Is it a word-level model of this language?")
        scratch = kenlm.State()
        scores = np.array(list(map(self._model.BaseScore, repeat(self._no_context), self.spellings, repeat(scratch))))
        missing_score = max(scores[SENTENCE_END + 1 :].min(), _LOWEST_REAL_SCORE) - _MISSING_WORD_MARGIN
        self._missing_offset = float(missing_score - scores[MISSING])
        scores[MISSING] = missing_score
        self.unigrams = scores[self.word_ids]

    def score(self, states: Iterable[State], word_ids: Sequence[int]) -> tuple[list[float], list[State]]:
        """Each word's score after its state, and the states that follow."""
        # The search spends much of its time here, so the loops are left to C.
        following = list(starmap(kenlm.State, repeat((), len(word_ids))))
        scores = list(map(self._model.BaseScore, states, map(self.spellings.__getitem__, word_ids), following))
        if MISSING in word_ids:
            # Only the back-off cost counts: n-grams that hold <unk> must not make every missing word likely.
            ceiling = self.unigram(MISSING)
            for index, word_id in enumerate(word_ids):
                if word_id == MISSING:
                    scores[index] = min(scores[index] + self._missing_offset, ceiling)
        return scores, following

    def unigram(self, word_id: int) -> float:
        score: float = self._model.BaseScore(self._no_context, self.spellings[word_id], kenlm.State())
        return score + self._missing_offset if word_id == MISSING else score

    def add_word(self, word: str) -> int:
        """The id of a word from outside the lexicon, which a large model may well know."""
        with self._lock:
            word_id = self._added.get(word) or self._register(word)
            if word_id != MISSING:
                self._added[word] = word_id
            return word_id

    def _register(self, word: str) -> int:
        if word not in self._model:
            word = word.lower() if word.lower() in self._model else word.upper()
            if word not in self._model:
                return MISSING
        self.spellings.append(word)
        return len(self.spellings) - 1


def _load(path: Path) -> kenlm.Model:
    require_file(path)
    if 4 * promised_ngrams(path) > path.stat().st_size:  # KenLM would allocate for them all
        raise ModelError(f"{path} is truncated or damaged: it is too short for the n-grams that it announces.")
    config = kenlm.Config()
    config.load_method = kenlm.LoadMethod.LAZY
    config.show_progress = False
    config.arpa_complain = kenlm.ARPALoadComplain.NONE
    try:
        return kenlm.Model(str(path), config)
    except (OSError, UnicodeDecodeError) as error:
        # KenLM's message starts with C++ source locations; the cause follows them.
        cause = re.sub(r"(?s)^.* threw \w+(?: because `.*?')?\.\s*", "", str(error)).removesuffix(")")
        detail = cause[:200] if isinstance(error, OSError) else "neither a KenLM binary nor UTF-8 ARPA text"
        raise ModelError(f"{path} is truncated, damaged or not a KenLM model: {detail}") from error
