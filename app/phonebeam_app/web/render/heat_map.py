"""Token probabilities over time, with the words' spans on them, as SVG that follows the page's colours."""

import itertools
from collections.abc import Callable, Sequence
from html import escape
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from phonebeam import Decoder, Word

_SHOWN_PHONEMES = 36

_MOST_COLUMNS = 800
_MOST_ROWS = 45
_FAINTEST = 0.04
_ROW, _LEFT, _TOP, _BOTTOM = 14, 52, 42, 22  # pixels
_USUAL_WIDTH, _LEAST_WORD_WIDTH = 720, 52


class Heat(NamedTuple):
    """Percentages as [rows, columns]. A column holds the largest of `step` frames."""

    names: tuple[str, ...]
    percentages: NDArray[np.uint8]
    step: int

    @classmethod
    def of(cls, frames: NDArray[Any], tokens: Sequence[str]) -> Self | None:
        if not len(frames):
            return None
        shares = np.array(frames, np.float32)
        if shares.min() < 0 or not np.allclose(shares.sum(axis=1), 1, atol=0.02):
            np.exp(shares - shares.max(axis=1, keepdims=True), out=shares)
            shares /= shares.sum(axis=1, keepdims=True)
        step = -(-len(shares) // _MOST_COLUMNS)
        shares = np.maximum.reduceat(shares, np.arange(0, len(shares), step)).T
        peaks = shares.max(axis=1)
        rows = sorted(row for row in np.argsort(-peaks)[:_MOST_ROWS].tolist() if peaks[row] >= min(0.15, peaks.max()))
        return cls(tuple(tokens[row] for row in rows), np.round(100 * shares[rows]).astype(np.uint8), step)


def picture_of(frames: NDArray[Any], tokens: Sequence[str]) -> Callable[[], Heat | None]:
    """For an entry, which need not keep the frames then."""
    heat = Heat.of(frames, tokens)
    return lambda: heat


def heat_map(heat: Heat, words: Sequence[Word]) -> str:
    rows, columns = heat.percentages.shape
    width = min(max(_USUAL_WIDTH, _LEAST_WORD_WIDTH * len(words)), 10 * _USUAL_WIDTH)
    cell, bottom = width / columns, _TOP + _ROW * rows
    parts = []
    for row, name in enumerate(heat.names):
        top = _TOP + _ROW * row
        parts.append(f'<text x="{_LEFT - 6}" y="{top + 11}" text-anchor="end">{escape(name[:7])}</text>')
        if row % 2:
            parts.append(f'<rect class="pb-stripe" x="{_LEFT}" y="{top}" width="{width}" height="{_ROW}"/>')
    for row, column in np.argwhere(heat.percentages >= 100 * _FAINTEST).tolist():
        place = f'x="{_LEFT + column * cell:.1f}" y="{_TOP + _ROW * row + 1}" width="{cell:.2f}" height="{_ROW - 2}"'
        parts.append(f'<rect class="pb-cell" {place} opacity="{heat.percentages[row, column] / 100}"/>')
    for count, word in enumerate(words[: _MOST_COLUMNS // 2]):
        left, right = (_LEFT + frame / heat.step * cell for frame in (word.start, word.end))
        label = 14 + 16 * (count % 2)  # in two rows, so that short words do not collide
        box = f'x="{left:.1f}" y="{label + 4}" width="{right - left:.1f}" height="{bottom - label - 4}"'
        parts.append(
            f'<rect class="pb-span" {box}/><text class="pb-name" x="{left:.1f}" y="{label}">{escape(word.text)}</text>'
        )
    for column in range(0, columns, max(round(columns / 80) * 10, 5)):
        parts.append(f'<text x="{_LEFT + column * cell:.1f}" y="{bottom + 15}">{column * heat.step}</text>')
    spans = "; ".join(f"{word.text}, frames {word.start} to {word.end}" for word in words[:50])
    size = _LEFT + width + 40, bottom + _BOTTOM
    return (
        '<div class="pb-heat" tabindex="0" role="group" aria-label="Heat map">'
        f'<svg role="img" aria-label="{escape(spans or "No words")}" viewBox="0 0 {size[0]} {size[1]}" '
        f'style="min-width:{0.85 * size[0]:.0f}px">{"".join(parts)}</svg></div>'
    )


def likeliest_phonemes(frames: Any, decoder: Decoder) -> list[str]:
    """Of the latest frames, with | for a word's end."""
    tokens = decoder.model.tokens
    best = (token for token, _ in itertools.groupby(int(frame.argmax()) for frame in frames[-10 * _SHOWN_PHONEMES :]))
    names = ["|" if token == tokens.silence else tokens.names[token] for token in best if token != tokens.blank]
    return names[-_SHOWN_PHONEMES:]
