"""Token probabilities over time, with the words' spans on them, as SVG that follows the page's colours."""

import math
from collections.abc import Sequence
from html import escape
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

_MAX_COLUMNS = 800
_MAX_ROWS = 45
_MIN_PEAK = 0.15  # of a token that gets a row
_MIN_PERCENTAGE = 4

# In pixels.
_ROW = 14
_LEFT = 52
_TOP = 42
_BOTTOM = 22
_USUAL_WIDTH = 720
_MIN_WORD_WIDTH = 52


class TimedWord(Protocol):
    @property
    def text(self) -> str: ...
    @property
    def start(self) -> int: ...
    @property
    def end(self) -> int: ...
    @property
    def confidence(self) -> float: ...
    @property
    def guessed(self) -> bool: ...


class Heat(NamedTuple):
    """What a heat map needs of an utterance's frames, which is far less than the frames.

    Attributes:
        names: The token of each row.
        percentages: Probabilities, as [rows, columns].
        step: The number of frames in a column, which holds the largest of their probabilities.
    """

    names: tuple[str, ...]
    percentages: NDArray[np.uint8]
    step: int

    @classmethod
    def from_probabilities(cls, probabilities: NDArray[Any], tokens: Sequence[str]) -> Self | None:
        """Return the heat of [frames, tokens] probabilities, whose columns `tokens` names. No frames give None."""
        if not len(probabilities):
            return None
        step = math.ceil(len(probabilities) / _MAX_COLUMNS)
        by_token = np.maximum.reduceat(probabilities, np.arange(0, len(probabilities), step)).T
        peaks = by_token.max(axis=1)
        threshold = min(_MIN_PEAK, peaks.max())
        rows = sorted(row for row in np.argsort(-peaks)[:_MAX_ROWS].tolist() if peaks[row] >= threshold)
        return cls(tuple(tokens[row] for row in rows), np.round(100 * by_token[rows]).astype(np.uint8), step)

    @classmethod
    def from_spans(cls, spans: Sequence[tuple[str, int, int, float]], frames: int) -> Self | None:
        """Return the heat of tokens that each have a name, a start, an end and a probability. No tokens give None."""
        if not spans:
            return None
        rows = {name: row for row, name in enumerate(dict.fromkeys(name for name, *_ in spans))}
        step = math.ceil(frames / _MAX_COLUMNS)
        percentages = np.zeros((len(rows), math.ceil(frames / step)), np.uint8)
        for name, start, end, probability in spans:
            percentages[rows[name], start // step : math.ceil(end / step)] = round(100 * probability)
        return cls(tuple(rows)[:_MAX_ROWS], percentages[:_MAX_ROWS], step)


def heat_map(heat: Heat, words: Sequence[TimedWord]) -> str:
    """Return `heat` as a picture with a row for each token, and a box around the frames of each of `words`."""
    rows, columns = heat.percentages.shape
    width = min(max(_USUAL_WIDTH, _MIN_WORD_WIDTH * len(words)), 10 * _USUAL_WIDTH)
    cell = width / columns
    bottom = _TOP + _ROW * rows
    parts = []
    for row, name in enumerate(heat.names):
        top = _TOP + _ROW * row
        parts.append(f'<text x="{_LEFT - 6}" y="{top + 11}" text-anchor="end">{escape(name[:7])}</text>')
        if row % 2:
            parts.append(f'<rect class="pb-stripe" x="{_LEFT}" y="{top}" width="{width}" height="{_ROW}"/>')
    for row, column in np.argwhere(heat.percentages >= _MIN_PERCENTAGE).tolist():
        box = f'x="{_LEFT + column * cell:.1f}" y="{_TOP + _ROW * row + 1}" width="{cell:.2f}" height="{_ROW - 2}"'
        parts.append(f'<rect class="pb-cell" {box} opacity="{heat.percentages[row, column] / 100}"/>')
    for index, word in enumerate(words[: _MAX_COLUMNS // 2]):
        left = _LEFT + word.start / heat.step * cell
        right = _LEFT + word.end / heat.step * cell
        label = 14 + 16 * (index % 2)  # in two rows, so that short words do not collide
        box = f'x="{left:.1f}" y="{label + 4}" width="{right - left:.1f}" height="{bottom - label - 4}"'
        parts.append(f'<rect class="pb-span" {box}/>')
        parts.append(f'<text class="pb-name" x="{left:.1f}" y="{label}">{escape(word.text)}</text>')
    for column in range(0, columns, max(round(columns / 80) * 10, 5)):
        parts.append(f'<text x="{_LEFT + column * cell:.1f}" y="{bottom + 15}">{column * heat.step}</text>')
    spans = "; ".join(f"{word.text}, frames {word.start} to {word.end}" for word in words[:50])
    full_width = _LEFT + width + 40
    return (
        '<div class="pb-heat" tabindex="0" role="group" aria-label="Heat map">'
        f'<svg role="img" aria-label="{escape(spans or "No words")}" viewBox="0 0 {full_width} {bottom + _BOTTOM}" '
        f'style="min-width:{0.85 * full_width:.0f}px">{"".join(parts)}</svg></div>'
    )
