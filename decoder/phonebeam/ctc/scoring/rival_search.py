"""Finding what else a short stretch of frames may say: by a wide search, and by looking up words that sound alike."""

import math
from collections.abc import Sequence
from itertools import chain
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from phonebeam.core.hotword_entry import HotwordEntry
from phonebeam.ctc.engines.numba_engine import NumbaEngine
from phonebeam.ctc.engines.protocols import Engine, Vocabulary
from phonebeam.ctc.inputs.emissions import Emissions
from phonebeam.ctc.model.hotwords import resolve
from phonebeam.ctc.model.model import Model
from phonebeam.decoding.hotwords import HotwordCache
from phonebeam.vocabulary.lexicon import Lexicon, Pronunciations

_WIDE = {"beam_size": 1200, "beam_threshold": 70.0, "token_beam_size": 1000, "n_best": 200}
_NEAR_WORDS = 200
_EDIT_COST = 2.0  # against a word's log10 probability

_searches: "WeakKeyDictionary[Engine, RivalSearch]" = WeakKeyDictionary()
# Every pronunciation as a string, and the id of each one's word.
_sounds: "WeakKeyDictionary[Lexicon, tuple[list[str], NDArray[np.int64]]]" = WeakKeyDictionary()


class RivalSearch:
    """Lists real words and hotwords. Unlike the search of a sentence, it may contradict what was heard exactly."""

    def __init__(self, engine: Engine) -> None:
        self._model = engine.model
        plain = {"closed_vocabulary": bool(engine.model.lexicon), "unk_score": -math.inf, "greedy": False}
        trie = engine.trie if isinstance(engine, NumbaEngine) else None
        self._engine = NumbaEngine(engine.model, engine.options.with_changes(_WIDE | plain), trie)
        self._engine.settings = self._engine.settings._replace(clear_mismatch=math.inf)
        self._hotwords = HotwordCache(self._prepare)

    @classmethod
    def beside(cls, engine: Engine) -> "RivalSearch":
        """The one with this engine's model and weights. It is kept for as long as the engine is."""
        if engine not in _searches:
            _searches[engine] = cls(engine)
        return _searches[engine]

    def texts_in(self, frames: Emissions, lm_words: Sequence[int], hotwords: Sequence[HotwordEntry]) -> list[str]:
        """The likeliest texts of these frames, after words that have these ids in the n-gram."""
        if not len(frames.times):
            return []
        search = self._engine.start(self._hotwords.prepared(hotwords), reports_stable=False)
        search.start_after(lm_words)
        search.advance(frames)
        if self._model.tokens.silence is not None:  # a free silence ends the last word, and drops unfinished ones
            search.advance(Emissions(self._engine.closing_frames[:1], frames.times[-1:], frames.missing_silence[-1:]))
        return [hypothesis.text for hypothesis in search.finish_open(self._engine.max_frames).hypotheses]

    def _prepare(self, entries: Sequence[HotwordEntry]) -> Vocabulary:
        return self._engine.prepare(resolve(entries, self._model, self._engine.options.hotword_bonus))


def words_near(pronunciations: Sequence[Pronunciations], model: Model) -> list[str]:
    """The lexicon's words that are common, and near to the sounds of these words run together."""
    if not model.lexicon:
        return []
    if model.lexicon not in _sounds:
        by_word = [_keys_of(model.alignable(variants)) for variants in model.lexicon.pronunciations]
        word_ids = np.repeat(np.arange(len(by_word)), list(map(len, by_word)))
        _sounds[model.lexicon] = (list(chain.from_iterable(by_word)), word_ids)
    keys, word_ids = _sounds[model.lexicon]
    wanted = "".join(_keys_of(word)[0] for word in pronunciations)
    [distances] = process.cdist([wanted], keys, scorer=Levenshtein.distance)
    costs = _EDIT_COST * distances - model.ngram.unigrams[word_ids]
    nearest = np.argpartition(costs, min(_NEAR_WORDS, len(costs) - 1))[:_NEAR_WORDS]
    return [model.lexicon.words[word] for word in np.unique(word_ids[nearest]).tolist()]


def _keys_of(pronunciations: Pronunciations) -> list[str]:
    if isinstance(pronunciations, str):
        return [pronunciations]
    return ["".join(map(chr, tokens)) for tokens in pronunciations]
