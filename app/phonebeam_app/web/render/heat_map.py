"""Token probabilities over time, with the words' spans on them, as SVG that follows the page's colours."""

from collections.abc import Sequence
from html import escape

import numpy as np

from phonebeam import Word
from phonebeam_app.web.state.pictures import MAX_COLUMNS, Heat

_MIN_PERCENTAGE = 4

# In pixels.
_ROW = 14
_LEFT = 52
_TOP = 42
_BOTTOM = 22
_USUAL_WIDTH = 720
_MIN_WORD_WIDTH = 52


def heat_map(heat: Heat, words: Sequence[Word]) -> str:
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
    for index, word in enumerate(words[: MAX_COLUMNS // 2]):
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
