"""Line up predicted phonemes with their references, and fit a confusion model to the differences."""

from collections.abc import Iterable, Sequence

import numpy as np
from rapidfuzz.distance import Levenshtein

from phonebeam.core.errors import LogitsError, PronunciationError
from phonebeam.core.utterance import Utterance
from phonebeam.ctc.inputs.confusions import Confusions, parse_phonemes
from phonebeam.ctc.model.model import Model
from phonebeam.ctc.model.pronouncing import pronounce

_PRIOR_COUNT = 60  # of each phoneme; rare ones stay close to what similarity says
_MOST_VARIED_WORDS = 200


def reference_phonemes(reference: str, predicted: Sequence[int], model: Model) -> list[int]:
    """The reference's tokens, with each word said in the way that is closest to the prediction."""
    variants = [word.pronunciations for text in model.normaliser(reference) for word in pronounce(text, model)]
    chosen = [ways[0] for ways in variants]

    def errors_with(place: int, way: tuple[int, ...]) -> int:
        return Levenshtein.distance(sum([*chosen[:place], way, *chosen[place + 1 :]], ()), predicted)

    for place, ways in enumerate(variants):
        if len(ways) > 1 and len(variants) <= _MOST_VARIED_WORDS:
            _, _, chosen[place] = min((errors_with(place, way), rank, way) for rank, way in enumerate(ways))
    return [token for way in chosen for token in way]


def fit_confusions(utterances: Iterable[Utterance], model: Model) -> Confusions:
    """From phoneme strings that have references. A reference that cannot be pronounced is left out."""
    tokens, blank = model.tokens, model.tokens.blank
    counts = np.zeros((len(tokens), len(tokens)))
    for utterance in utterances:
        if utterance.phonemes is None or not utterance.reference:
            continue
        try:
            predicted = parse_phonemes(utterance.phonemes, tokens)
            said = reference_phonemes(utterance.reference, predicted, model)
        except LogitsError as error:
            raise LogitsError(f"{utterance.id}: {error}") from None
        except PronunciationError:
            continue
        if tokens.silence not in predicted[1:-1]:  # boundaries were not asked for, so none is missing
            said, predicted = ([token for token in ids if token != tokens.silence] for ids in (said, predicted))
        elif predicted[-1] != tokens.silence:
            said = said[:-1]
        for true, guess in _aligned(said, predicted, blank):
            counts[true, guess] += 1
        counts[blank, blank] += len(said)
    total = counts[blank, blank]
    if not total:
        raise LogitsError("Fitting confusions needs phoneme strings that have references.")

    deleted, inserted = counts[:, blank].sum() - total, counts[blank].sum() - total
    replaced = 2 * total - np.trace(counts) - deleted
    rates = (min((count + 1) / (total + 20), 0.45) for count in (replaced, deleted, inserted))
    counts += _PRIOR_COUNT * Confusions.from_similarity(model, *rates).table
    counts[blank] += 0.5
    return Confusions(tokens, counts / counts.sum(axis=1, keepdims=True))


def _aligned(said: list[int], predicted: list[int], nothing: int) -> Iterable[tuple[int, int]]:
    for edit in Levenshtein.opcodes(said, predicted):
        true, guessed = said[edit.src_start : edit.src_end], predicted[edit.dest_start : edit.dest_end]
        yield from zip(true or [nothing] * len(guessed), guessed or [nothing] * len(true), strict=True)
