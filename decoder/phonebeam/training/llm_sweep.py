"""Choose the LLM's weights. It scores each sentence once, and every combination reuses those scores."""

import itertools
import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from phonebeam.core.errors import ModelError
from phonebeam.core.result import Result
from phonebeam.core.utterance import Utterance
from phonebeam.options.ctc import LlmOptions
from phonebeam.text.normalising import Normaliser
from phonebeam.training.error_rates import word_errors

# For each hypothesis: search score, LLM score, tokens, n-gram part, word errors.
Rows = list[list[float]]


def scored_lists(
    utterances: Sequence[Utterance],
    decode: Callable[[Utterance], Result],
    normaliser: Normaliser,
    cache: Path,
    key: str,
) -> list[Rows]:
    """Each list is added to `cache` as it is made, so a killed run resumes. `key` names the data and the settings."""
    cached: dict[int, Rows] = {}
    cache.parent.mkdir(parents=True, exist_ok=True)
    cache.touch()
    for line in cache.read_text(errors="replace").splitlines():
        with suppress(ValueError, TypeError):  # a line that was cut off
            stored_key, index, rows = json.loads(line)
            if stored_key == key:
                cached[index] = rows
    with cache.open("a") as file:
        for index, utterance in enumerate(tqdm(utterances, desc="LLM scores", disable=None, leave=False)):
            if index not in cached:
                cached[index] = _rows(decode(utterance), utterance.reference or "", normaliser)
                print(f"\n{json.dumps([key, index, cached[index]])}", end="", file=file, flush=True)
    return [cached[index] for index in range(len(utterances))]


def sweep(
    lists: Sequence[Rows], options: LlmOptions, points: Mapping[str, list[Any]]
) -> tuple[dict[str, Any], int, NDArray[np.int64]]:
    """The best weights, their row, and a row of each utterance's word errors for every combination of weights.

    Row 0 is for `options` as they are. Of equals, the best is the one whose neighbours do best.
    """
    table = np.zeros((len(lists), max(map(len, lists)), 5))
    table[:, :, 0] = -np.inf
    for padded, rows in zip(table, lists, strict=True):
        padded[: len(rows)] = rows
    search, llm, tokens, ngram, errors = (column.copy() for column in np.moveaxis(table, 2, 0))
    combinations = [dict(zip(points, values, strict=True)) for values in itertools.product(*points.values())]
    error_table = np.zeros((len(combinations) + 1, len(lists)), np.int64)
    for row, weights in enumerate([{}, *combinations]):
        best = (search + options.with_changes(weights).llm_term(llm, tokens, ngram)).argmax(axis=1)
        error_table[row] = errors[np.arange(len(lists)), best]
    totals = error_table[1:].sum(axis=1).reshape([len(values) for values in points.values()])
    neighbour_errors = np.zeros_like(totals)
    for axis, size in enumerate(totals.shape):
        for shift in (-1, 1):
            neighbour_errors += totals.take(np.arange(size) + shift, axis, mode="clip")
    chosen = int(np.lexsort([neighbour_errors.ravel(), totals.ravel()])[0])
    return combinations[chosen], chosen + 1, error_table


def _rows(result: Result, reference: str, normaliser: Normaliser) -> Rows:
    if result.text and not result.nbest[0].rescoring:
        raise ModelError(" ".join(result.notices))
    rows: Rows = []
    for entry in result.nbest:
        if scores := entry.rescoring:
            errors = word_errors(reference, entry.text, normaliser)
            rows.append([scores.search_score, scores.llm_score, scores.tokens, entry.parts.ngram, errors])
    return rows or [[0, 0, 0, 0, len(normaliser(reference))]]
