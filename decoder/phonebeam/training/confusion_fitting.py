"""Line up predicted phonemes with their references, and fit a confusion model to the differences."""

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np
from rapidfuzz.distance import Levenshtein

from phonebeam.core.errors import LogitsError, PronunciationError
from phonebeam.core.utterance import Utterance
from phonebeam.ctc.inputs.confusions import Confusions, parse_phonemes
from phonebeam.ctc.model.model import Model
from phonebeam.ctc.model.pronouncing import pronounce

_PRIOR_COUNT = 250  # of each phoneme; rare ones stay close to what similarity says
_MAX_VARIED_WORDS = 200


def reference_phonemes(reference: str, predicted: Sequence[int], model: Model) -> list[int]:
    """Return the reference's tokens, with each word in the pronunciation that is closest to the prediction."""
    by_word = [word.pronunciations for text in model.normaliser(reference) for word in pronounce(text, model)]
    chosen = [variants[0] for variants in by_word]

    def errors_with(index: int, variant: tuple[int, ...]) -> int:
        return Levenshtein.distance(sum([*chosen[:index], variant, *chosen[index + 1 :]], ()), predicted)

    for index, variants in enumerate(by_word):
        if len(variants) > 1 and len(by_word) <= _MAX_VARIED_WORDS:
            chosen[index] = min(variants, key=partial(errors_with, index))
    return [token for variant in chosen for token in variant]


def fit_confusions(utterances: Iterable[Utterance], model: Model) -> Confusions:
    """Estimate how often a model confuses, drops and inserts each phoneme.

    Args:
        utterances: Phoneme strings with references. Others are left out, as are those that cannot be pronounced.
        model: `decoder.model`, for its tokens and lexicon.

    Returns:
        A confusion model, for the `confusions` of `Decoder.load`.

    Raises:
        LogitsError: No utterance can be used, or one has an unknown phoneme.
    """
    tokens = model.tokens
    blank = model.tokens.blank
    counts = np.zeros((len(tokens), len(tokens)))
    for utterance in utterances:
        if utterance.phonemes is None or not utterance.reference:
            continue
        try:
            predicted = parse_phonemes(utterance.phonemes, tokens)
            reference = reference_phonemes(utterance.reference, predicted, model)
        except LogitsError as error:
            raise LogitsError(f"{utterance.id}: {error}") from None
        except PronunciationError:
            continue
        if tokens.silence not in predicted[1:-1]:  # boundaries were not asked for, so none is missing
            reference = [token for token in reference if token != tokens.silence]
            predicted = [token for token in predicted if token != tokens.silence]
        elif predicted[-1] != tokens.silence:
            reference = reference[:-1]
        for true, guess in _aligned(reference, predicted, blank):
            counts[true, guess] += 1
        counts[blank, blank] += len(reference)
    total = counts[blank, blank]
    if not total:
        raise LogitsError("Fitting confusions needs phoneme strings that have references.")

    deleted = counts[:, blank].sum() - total
    inserted = counts[blank].sum() - total
    replaced = 2 * total - np.trace(counts) - deleted
    rates = (min((count + 1) / (total + 20), 0.45) for count in (replaced, deleted, inserted))
    counts += _PRIOR_COUNT * Confusions.from_similarity(model, *rates).table
    counts[blank] += 0.5
    return Confusions(tokens, counts / counts.sum(axis=1, keepdims=True))


def _aligned(reference: list[int], predicted: list[int], gap: int) -> Iterable[tuple[int, int]]:
    for edit in Levenshtein.opcodes(reference, predicted):
        true = reference[edit.src_start : edit.src_end]
        guessed = predicted[edit.dest_start : edit.dest_end]
        yield from zip(true or [gap] * len(guessed), guessed or [gap] * len(true), strict=True)
