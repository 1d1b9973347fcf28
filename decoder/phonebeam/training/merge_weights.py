"""Try weights for merged models. Each model is searched once, and every candidate reuses its scores."""

import itertools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from phonebeam.core.hotword_entry import HotwordEntry
from phonebeam.core.utterance import Utterance
from phonebeam.ctc.decoder import Decoder, model_outputs
from phonebeam.ctc.scoring import merging
from phonebeam.training.error_rates import word_errors

# A weight for each of 30 models would fit the noise. So a model's own errors set its share, to one of these powers.
_POWERS = (0, 0.5, 1, 1.5, 2, 3, 5)
_SCALES = (1, 0.7, 0.85, 1.2, 1.4, 1.7)  # of the default total


def tried_weights(
    decoder: Decoder, data: Sequence[Utterance], hotwords: Sequence[HotwordEntry]
) -> tuple[list[list[float]], NDArray[np.int64]]:
    """Candidates, of which the first is the present one, and a row of each utterance's word errors for each."""
    count = len(data[0].models)
    equal = decoder.with_options(merge_weights=())
    pools = []
    model_errors = np.ones(count)
    model_words = np.ones(count)
    for utterance in data:
        reference = utterance.reference or ""
        present = [index for index, output in enumerate(utterance.models) if output]
        searches = merging.search_each(model_outputs(equal, utterance.models), hotwords)
        for index, search in zip(present, searches, strict=True):
            model_errors[index] += word_errors(reference, search.hypotheses[0].text, decoder.normaliser)
            model_words[index] += len(decoder.normaliser(reference))
        panel = merging.ensemble_of(searches)
        pool = panel.pool
        errors = [word_errors(reference, entry.text, decoder.normaliser) for entry in pool.hypotheses]
        other_scores = np.array([entry.score - entry.parts.acoustic for entry in pool.hypotheses])
        other_scores[np.logical_not(merging.permitted(list(panel.members.values()), pool))] = -np.inf
        pools.append(([present[member] for member in panel.members], pool.acoustic, other_scores, errors))

    total = sum(merging.weights_for([True] * count, ()))
    candidates = [merging.weights_for([True] * count, decoder.options.merge_weights)]
    for power, scale in itertools.product(_POWERS, _SCALES):
        shares = (model_words / model_errors) ** power
        candidates.append((scale * total * shares / shares.sum()).round(3).tolist())
    table = np.zeros((len(candidates), len(data)), np.int64)
    for row, weights in enumerate(candidates):
        for column, (members, acoustic, other_scores, errors) in enumerate(pools):
            used = np.array(merging.weights_for([index in members for index in range(count)], weights))[members]
            table[row, column] = errors[int(np.argmax(used @ acoustic + other_scores))]
    return candidates, table
