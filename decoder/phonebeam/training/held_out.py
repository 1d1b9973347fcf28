"""What held-out sentences say about an n-gram: its perplexity, and its best weight beside a base model."""

import io
import itertools
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from phonebeam.core.errors import TextError
from phonebeam.ngram.scorer import START_STATE, NgramScorer
from phonebeam.ngram.scoring import MISSING, SENTENCE_END
from phonebeam.ngram.word_model import WordModel
from phonebeam.training.estimators import Text, write_own_estimate
from phonebeam.training.recipe import NgramOptions

_FITTING_SENTENCES = 100_000
_MIN_HELD_OUT = 20
_DEFAULT_WEIGHT = 0.2
_MIN_WEIGHT = 0.05
_MAX_WEIGHT = 0.7


def perplexity(ngram: WordModel, sentences: Iterable[str]) -> tuple[float, int]:
    """Return the perplexity, with sentence ends and without unknown words, and the count of unknown words."""
    probabilities = _word_probabilities(ngram, sentences)
    known = probabilities[probabilities > 0]
    if not len(known):
        raise TextError("The held-out text has no words.")
    return float(np.exp(-np.log(known).mean())), len(probabilities) - len(known)


def fitted_weight(
    texts: Sequence[Text], vocabulary: dict[str, str], options: NgramOptions, base: WordModel, scratch: Path
) -> float:
    """The likeliest weight for a tenth of the sentences, under a model of the others.

    It is capped, since a person must still be able to say what they have never written.
    """
    rest = []
    held_out = []
    seen = set[str]()
    for text in texts:
        sentences = list(itertools.islice(text.sentences(), _FITTING_SENTENCES))
        held_out += [line for line in sentences if zlib.crc32(line.encode()) % 10 == 0]
        others = "".join(line for line in sentences if zlib.crc32(line.encode()) % 10)
        rest.append(text._replace(file=io.StringIO(others)))
        seen.update(others.split())
    personal_words = {word: written for word, written in vocabulary.items() if word in seen}
    if len(set(held_out)) < _MIN_HELD_OUT or not personal_words:
        return _DEFAULT_WEIGHT
    write_own_estimate(rest, [], personal_words, options, scratch / "rest.arpa")
    personal = _word_probabilities(WordModel.load(scratch / "rest.arpa", list(personal_words.values())), held_out)
    general = _word_probabilities(base, held_out)
    is_known = personal + general > 0
    personal = personal[is_known]
    general = general[is_known]
    weights = np.arange(_MIN_WEIGHT, _MAX_WEIGHT + 0.005, 0.01)
    return float(max(weights, key=lambda weight: np.log(weight * personal + (1 - weight) * general).sum()))


def _word_probabilities(ngram: WordModel, sentences: Iterable[str]) -> NDArray[np.float64]:
    """Of each word and sentence end; 0 for a word that the model lacks."""
    scorer = NgramScorer(ngram)
    probabilities = []
    for sentence in sentences:
        state = START_STATE
        for word in [*ngram.add_words(sentence.split()), SENTENCE_END]:
            [score], [state] = scorer.score([state], [word])
            probabilities.append(0.0 if word == MISSING else 10**score)
    return np.array(probabilities)
