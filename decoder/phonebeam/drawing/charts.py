"""The pictures of an evaluation, as SVG that follows the page's colours."""

import math
from collections import Counter
from collections.abc import Mapping
from html import escape

NOTHING = "∅"

_MAX_TOKENS = 60
_MAX_NAME = 24

# In pixels.
_CHARACTER = 6.2
_ROW = 18
_LONGEST_BAR = 420
_CELL = 15
_MARGIN = 46


def bar_chart(caption: str, bars: Mapping[str, tuple[float, float, float]]) -> str:
    """Each bar has a percentage, and then the two ends of its interval."""
    left = _CHARACTER * min(max(map(len, bars)), _MAX_NAME) + 10
    scale = _LONGEST_BAR / max(1, *map(max, bars.values()))
    parts = []
    for row, (name, (value, low, high)) in enumerate(bars.items()):
        middle = _ROW * (row + 0.5)
        shown = name if len(name) <= _MAX_NAME else f"…{name[1 - _MAX_NAME :]}"
        parts += [
            f'<text x="{left - 6:.0f}" y="{middle + 3}" text-anchor="end">{escape(shown)}</text>',
            f'<rect class="pb-cell" x="{left:.0f}" y="{middle - 6}" width="{scale * value:.1f}" height="12"/>',
            f'<path stroke="currentColor" d="M{left + scale * low:.1f} {middle}H{left + scale * high:.1f}"/>',
            f'<text x="{left + scale * max(value, high) + 6:.1f}" y="{middle + 3}">{value:.1f}%</text>',
        ]
    figures = "; ".join(f"{name}, {value:.1f}%" for name, (value, _, _) in bars.items())
    return _chart(f"{caption}: {figures}", left + _LONGEST_BAR + 50, _ROW * len(bars), parts)


def confusion_matrix(caption: str, counts: Mapping[tuple[str, str], int]) -> str:
    """`counts` is by what was said and what was heard. Only mistakes are drawn, since the rest would outshine them."""
    said = Counter[str]()
    mistakes = Counter[str]()
    for (true, heard), count in counts.items():
        said[true] += count
        mistakes.update(dict.fromkeys((true, heard), count * (true != heard)))
    names = [*sorted(name for name, _ in mistakes.most_common(_MAX_TOKENS) if name), ""]
    edges = {name: _MARGIN + _CELL * index for index, name in enumerate(names)}
    size = _CELL * len(names)
    parts = []
    for index, (name, edge) in enumerate(edges.items()):
        label = escape(name[:6] or NOTHING)
        parts.append(f'<text x="{_MARGIN - 4}" y="{edge + 11}" text-anchor="end">{label}</text>')
        parts.append(f'<text transform="translate({edge + 11} {_MARGIN - 4}) rotate(-90)">{label}</text>')
        if index % 2:
            parts.append(f'<rect class="pb-stripe" x="{_MARGIN}" y="{edge}" width="{size}" height="{_CELL}"/>')
            parts.append(f'<rect class="pb-stripe" x="{edge}" y="{_MARGIN}" width="{_CELL}" height="{size}"/>')
    drawn = {pair: count for pair, count in counts.items() if pair[0] != pair[1] and edges.keys() >= set(pair)}
    largest = max(drawn.values(), default=1)
    for (true, heard), count in drawn.items():
        box = f'x="{edges[heard] + 1}" y="{edges[true] + 1}" width="{_CELL - 2}" height="{_CELL - 2}"'
        title = f"{true or NOTHING} as {heard or NOTHING}: {count:,}"
        if true:
            title += f" of {said[true]:,}"
        opacity = math.sqrt(count / largest)
        parts.append(f'<rect class="pb-cell" {box} opacity="{opacity:.2f}"><title>{escape(title)}</title></rect>')
    return _chart(caption, _MARGIN + size, _MARGIN + size, parts)


def _chart(label: str, width: float, height: float, parts: list[str]) -> str:
    box = f'viewBox="0 0 {width:.0f} {height:.0f}" style="width:{width:.0f}px;max-width:none"'
    return f'<div class="pb-heat"><svg role="img" aria-label="{escape(label)}" {box}>{"".join(parts)}</svg></div>'
