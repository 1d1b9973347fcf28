"""Whether a sentence's frames hold speech at all.

The search writes its best sentence for any frames, and a word's posterior only compares it with other words. So two
logistic models compare the sentence with no speech: one with noise, and one with stray spikes in rest.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from operator import mul
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from phonebeam.core.result import Hypothesis, Result, Word
from phonebeam.ctc.engines.protocols import Engine
from phonebeam.ctc.engines.readout.confidence import WordEvidence
from phonebeam.ctc.inputs.column_evidence import pair_log_odds
from phonebeam.ctc.inputs.columns import GUESSED_ORDER
from phonebeam.ctc.inputs.confusions import FRAMES_PER_PHONEME
from phonebeam.ctc.inputs.emissions import EmissionStream
from phonebeam.ctc.inputs.sounds import SoundTotals, sound_totals
from phonebeam.ctc.model.model import Model
from phonebeam.vocabulary.lexicon import Lexicon

NO_SPEECH = "The frames look more like rest or noise than like speech, so any words here may be wrong."

# One weight for each of the features, from `benchmarks/rest_frames.py --fit`.
_NOISE_WEIGHTS = (-3.23, -7.77, 2.49, 0.72, 5.65, -1.59)
_REST_WEIGHTS = (-6.84, 3.58, 1.3, 3.93, -1.22, -10.22, -7.09, 1.99, -3.7)
_EVEN_CHANCE = 0.5
_CLEAR_PROMINENCE = 3.8  # on average; noise stays below it
_MIN_REST = 3  # frames; a phoneme string's pauses have two
# The log10 probabilities of an ordinary word and of an ordinary ending. A rarer sentence loses nothing.
_USUAL_WORD = -3.5
_USUAL_END = -2.5
_MAX_PHONEMES = 500
_NO_PAIRS = np.zeros((2, 0, 0))

# A model cannot be a key, so its lexicon stands for it.
_pair_odds_of: WeakKeyDictionary[Lexicon, NDArray[np.float64]] = WeakKeyDictionary()


class SpeechFeatures(NamedTuple):
    """The inputs of each logistic model. They are empty if its kind of non-speech is ruled out."""

    against_noise: tuple[float, ...] = ()
    against_rest: tuple[float, ...] = ()


def with_fit(result: Result, best: Hypothesis, stream: EmissionStream, engine: Engine) -> Result:
    """The result with a notice if `best`, the search's sentence, fits badly; and less confident if it is no speech."""
    odds = speech_odds(result.words, best, stream, engine)
    if odds < 0:
        return _with_less_confidence(result, (1 + math.tanh(odds / 2)) / 2, (NO_SPEECH,))
    if notices := stream.notices(best.parts.acoustic):
        # If no word shows where the fault is, it may be in any.
        is_located = any(word.confidence < _EVEN_CHANCE for word in result.words)
        result = _with_less_confidence(result, 1.0 if is_located else _EVEN_CHANCE, notices)
    return with_order_doubt(result)


def with_order_doubt(result: Result) -> Result:
    """The result with less confidence if a notice says that its column order was a guess."""
    if any(notice.endswith(GUESSED_ORDER) for notice in result.notices):
        return _with_less_confidence(result, _EVEN_CHANCE, ())
    return result


def speech_odds(
    words: Sequence[Word | WordEvidence], best: Hypothesis, stream: EmissionStream, engine: Engine
) -> float:
    """The log-odds that the frames of these words are speech: infinite for a model with too few tokens to tell."""
    if not stream.shows_spread:
        return math.inf
    if not words:
        return -math.inf
    totals = totals_within(words[0].start, words[-1].end, stream, engine)
    if not totals.sounds:
        return -math.inf
    odds = math.inf
    features = speech_features(totals, len(words), best, stream, engine)
    for weights, row in zip((_NOISE_WEIGHTS, _REST_WEIGHTS), features, strict=True):
        if row:
            odds = min(odds, sum(map(mul, weights, row)))
    return odds


def totals_within(start: int, end: int, stream: EmissionStream, engine: Engine) -> SoundTotals:
    model = engine.model
    boundary = model.tokens.blank if model.tokens.silence is None else model.tokens.silence
    totals: SoundTotals = sound_totals(stream.sounds, start, end, stream.unpadded_frames, boundary, _pair_odds(model))
    return totals


def speech_features(
    totals: SoundTotals, words: int, best: Hypothesis, stream: EmissionStream, engine: Engine
) -> SpeechFeatures:
    """None depends on the frames' scale. Sums are divided by the root of the count, as evidence grows with that."""
    count = totals.sounds
    mismatch = max(stream.offset - best.parts.acoustic - totals.stray_cost, 0.0)

    def row(*sums: float) -> tuple[float, ...]:
        return (1.0, *(value / math.sqrt(count) for value in (count, *sums)))

    features = SpeechFeatures()
    if totals.prominence < _CLEAR_PROMINENCE * count and not _is_phoneme_string(stream):
        overruled = mismatch * count / totals.lead
        features = features._replace(against_noise=row(totals.prominence, totals.clarity, totals.word_ends, overruled))
    if totals.longest_pause >= _MIN_REST and _has_phonemes(engine.model):
        invented = mismatch * count / totals.depth
        familiarity = _familiarity(words, best, engine)
        is_lone = count == 1 and not totals.word_ends
        sums = totals.language, totals.word_ends, totals.gaps, invented, totals.strays, familiarity
        features = features._replace(against_rest=(*row(*sums), float(is_lone)))
    return features


def _is_phoneme_string(stream: EmissionStream) -> bool:
    """Whether the frames have a string's rhythm. Their shape is then the confusion table's, and shows no noise."""
    starts = np.arange(1, stream.frames, FRAMES_PER_PHONEME)
    if len(starts) != len(stream.sounds):
        return False
    return np.array_equal(stream.sounds["start"], starts) and np.array_equal(stream.sounds["end"], starts + 1)


def _with_less_confidence(result: Result, factor: float, notices: tuple[str, ...]) -> Result:
    words = tuple(word._replace(confidence=factor * word.confidence) for word in result.words)
    return replace(result, words=words, notices=result.notices + notices)


def _familiarity(words: int, best: Hypothesis, engine: Engine) -> float:
    """How much likelier the n-gram finds the sentence than an ordinary one of its length, in log10."""
    if not engine.options.lm_weight or engine.model.ngram.is_empty:
        return 0.0
    score = best.parts.ngram / engine.options.lm_weight
    return max(score - _USUAL_WORD * words - _USUAL_END, 0.0)


def _pair_odds(model: Model) -> NDArray[np.float64]:
    if not _has_phonemes(model):
        return _NO_PAIRS
    if model.lexicon not in _pair_odds_of:
        _pair_odds_of[model.lexicon] = pair_log_odds(model)
    return _pair_odds_of[model.lexicon]


def _has_phonemes(model: Model) -> bool:
    """Letters and word pieces have another rhythm."""
    return not model.alphabet and bool(model.lexicon) and len(model.tokens) <= _MAX_PHONEMES
