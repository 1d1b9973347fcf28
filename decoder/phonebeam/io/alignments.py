"""Alignments as NIST CTM and Praat TextGrid files."""

import math
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from phonebeam.core.alignment import Alignment
from phonebeam.core.errors import OptionError


class _Span(NamedTuple):
    text: str
    start: int
    end: int
    confidence: float = 0.0


def to_ctm(name: str, alignment: Alignment, frame_seconds: float, level: Literal["words", "tokens"] = "words") -> str:
    """Return an alignment as CTM lines: the name, channel 1, start, duration, text and confidence.

    Args:
        name: The utterance's id. Spaces in it become underscores.
        alignment: From `Decoder.align`.
        frame_seconds: The time from one frame to the next.
        level: Whether a line is a word, or a token such as a phoneme.
    """
    _check(frame_seconds)
    return "".join(
        f"{'_'.join(name.split()) or '_'} 1 {start * frame_seconds:.3f} {(end - start) * frame_seconds:.3f} "
        f"{'_'.join(text.split()) or '_'} {confidence:.3f}\n"
        for text, start, end, confidence in _tiers(alignment)[level]
    )


def to_textgrid(alignment: Alignment, frame_seconds: float) -> str:
    """Return an alignment as the text of a Praat TextGrid, with the tiers "words" and "tokens".

    Args:
        alignment: From `Decoder.align`.
        frame_seconds: The time from one frame to the next.
    """
    _check(frame_seconds)
    frames = max(alignment.frames, 1)  # Praat refuses a file of no duration

    def times(start: int, end: int, indent: str) -> list[str]:
        return [f"{indent}xmin = {start * frame_seconds:.12g}", f"{indent}xmax = {end * frame_seconds:.12g}"]

    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", *times(0, frames, "")]
    lines += ["tiers? <exists>", "size = 2", "item []:"]
    for number, (name, spans) in enumerate(_tiers(alignment).items(), 1):
        intervals = list(_with_gaps(spans, frames))
        lines += [f"    item [{number}]:", '        class = "IntervalTier"', f'        name = "{name}"']
        lines += [*times(0, frames, 8 * " "), f"        intervals: size = {len(intervals)}"]
        for index, (text, start, end, _) in enumerate(intervals, 1):
            quoted = text.replace('"', '""')
            lines += [f"        intervals [{index}]:", *times(start, end, 12 * " "), f'            text = "{quoted}"']
    return "\n".join(lines) + "\n"


def _tiers(alignment: Alignment) -> dict[str, list[_Span]]:
    return {
        "words": [_Span(word.text, word.start, word.end, word.confidence) for word in alignment.words],
        "tokens": [_Span(token.token, token.start, token.end, token.confidence) for token in alignment.tokens],
    }


def _with_gaps(spans: Sequence[_Span], frames: int) -> Iterator[_Span]:
    """A tier's intervals must cover its whole time."""
    end = 0
    for span in spans:
        if span.start > end:
            yield _Span("", end, span.start)
        yield span
        end = span.end
    if end < frames:
        yield _Span("", end, frames)


def _check(frame_seconds: float) -> None:
    if not 0 < frame_seconds < math.inf:
        raise OptionError(f"A frame's duration must be above 0, not {frame_seconds}.")
