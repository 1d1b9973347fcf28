"""The scores of given tokens under a transducer."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from phonebeam.transducer.model import Transducer

TokenIds = tuple[int, ...]


class Span(NamedTuple):
    """Tokens that are emitted between two frames, after those of `history`."""

    history: TokenIds
    tokens: TokenIds
    start: int
    end: int


@torch.inference_mode()
def span_scores(
    model: Transducer, outputs: Tensor, spans: Sequence[Span], threshold: float, floor: float
) -> list[float]:
    """Return each span's log-probability, summed over its alignments with the encoder outputs.

    A node is a span with some of its tokens emitted. Each round moves all alignments by one arc, and drops those that
    are below `floor`, or `threshold` below the best of their node. A span that is left with none scores minus infinity.
    """
    blank = model.pieces.blank
    sizes = [len(span.tokens) + 1 for span in spans]
    last_nodes = np.cumsum(sizes) - 1
    next_tokens = np.array([token for span in spans for token in (*span.tokens, blank)])
    end_frames = np.repeat([span.end for span in spans], sizes)
    prefixes = [span.history + span.tokens[:count] for span in spans for count in range(len(span.tokens) + 1)]
    predictions = _predictions(model, prefixes)
    frames = model.project(outputs)
    durations = np.array(model.durations or [0])

    best = np.full(len(prefixes), -np.inf)
    finished = np.full(len(prefixes), -np.inf)
    nodes = last_nodes + 1 - sizes
    times = np.array([span.start for span in spans])
    scores = np.zeros(len(spans))
    while len(nodes):
        token_scores, duration_scores = _arc_scores(model, frames[times], predictions[nodes])
        totals = scores[:, None] + duration_scores
        rows = np.flatnonzero(next_tokens[nodes] != blank)
        after_label = totals[rows] + token_scores[rows, next_tokens[nodes[rows]], None]
        after_blank = totals + token_scores[:, blank, None]
        nodes, times, scores = _merged(
            np.concatenate([nodes[rows] + 1, nodes]).repeat(len(durations)),
            np.concatenate([times[rows, None] + durations, times[:, None] + np.maximum(durations, 1)]).ravel(),
            np.concatenate([after_label, after_blank]).ravel(),
        )

        is_live = times < end_frames[nodes]
        np.logaddexp.at(finished, nodes[~is_live], scores[~is_live])
        np.maximum.at(best, nodes[is_live], scores[is_live])
        # After its last token, an alignment must cross the remaining frames whatever that costs.
        references = np.where(next_tokens[nodes] == blank, finished[nodes], best[nodes])
        is_live &= scores >= np.maximum(references - threshold, floor)
        nodes = nodes[is_live]
        times = times[is_live]
        scores = scores[is_live]
    return [float(finished[node]) for node in last_nodes]


def _arc_scores(
    model: Transducer, frames: Tensor, predictions: Tensor
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The log-probabilities of the tokens and of the durations. Plain RNN-T has one certain duration."""
    logits = model.network.joint(frames, predictions)
    token_scores = logits[:, : len(model.tokens)].log_softmax(1).numpy(force=True)
    if not model.durations:
        return token_scores, np.zeros((len(frames), 1), np.float32)
    return token_scores, logits[:, len(model.tokens) :].log_softmax(1).numpy(force=True)


def _merged(
    nodes: NDArray[np.int64], times: NDArray[np.int64], scores: NDArray[np.float64]
) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.float64]]:
    """Sum the alignments that have reached the same node and frame."""
    stride = times.max() + 1
    cells, indices = np.unique(nodes * stride + times, return_inverse=True)
    sums = np.full(len(cells), -np.inf)
    np.logaddexp.at(sums, indices, scores)
    return cells // stride, cells % stride, sums


def _predictions(model: Transducer, prefixes: Sequence[TokenIds]) -> Tensor:
    """The predictor's output after each prefix. It reads a shared beginning once, and all of one length together."""
    needed = {prefix[:length] for prefix in prefixes for length in range(len(prefix) + 1)}
    outputs: dict[TokenIds, Tensor] = {}
    state = model.network.initial_state(1)
    rows: dict[TokenIds, int] = {(): 0}
    for _, group in groupby(sorted(needed, key=lambda prefix: (len(prefix), prefix)), len):
        level = list(group)
        parents = [rows[prefix[:-1]] for prefix in level]
        tokens = torch.tensor([(model.pieces.blank, *prefix)[-1] for prefix in level], device=model.device)
        output, state = model.network.predict(tokens, tuple(part[parents] for part in state))
        outputs.update(zip(level, output, strict=True))
        rows = {prefix: row for row, prefix in enumerate(level)}
    return torch.stack([outputs[prefix] for prefix in prefixes])
