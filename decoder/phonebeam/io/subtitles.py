"""Sentences as SRT and WebVTT subtitles."""

import html
import textwrap
from collections.abc import Iterable, Iterator

from phonebeam.core.transcript import Sentence

_LINE_CHARACTERS = 42
_CUE_LINES = 2
_CUE_SECONDS = 7.0
_LINGER_SECONDS = 0.4  # a word's end is where its last phoneme was spotted, a little before the sound stops


def to_srt(sentences: Iterable[Sentence]) -> str:
    """Return a transcript's sentences as the text of an SRT file. A cue has at most two lines and seven seconds."""
    # SRT cannot escape, and players read <i> and {\an8} as markup, so those characters get look-alikes.
    harmless = str.maketrans("<>{}", "\u2039\u203a()")
    return "".join(
        f"{number}\n{_clock(start, ',')} --> {_clock(end, ',')}\n{text.translate(harmless)}\n\n"
        for number, (start, end, text) in enumerate(_cues(sentences), 1)
    )


def to_vtt(sentences: Iterable[Sentence]) -> str:
    """Return a transcript's sentences as the text of a WebVTT file. A cue has at most two lines and seven seconds."""
    return "WEBVTT\n\n" + "".join(
        f"{_clock(start, '.')} --> {_clock(end, '.')}\n{html.escape(text, quote=False)}\n\n"
        for start, end, text in _cues(sentences)
    )


def _cues(sentences: Iterable[Sentence]) -> Iterator[tuple[float, float, str]]:
    cues: list[tuple[float, float, str]] = []
    for sentence in sentences:
        cues += _cues_of(sentence)
    for index, (start, end, text) in enumerate(cues):
        shown_until = end + _LINGER_SECONDS
        if index + 1 < len(cues):
            shown_until = min(shown_until, cues[index + 1][0])
        if shown_until <= start:
            shown_until = end
        yield start, shown_until, "\n".join(_wrapped(text))


def _cues_of(sentence: Sentence) -> list[tuple[float, float, str]]:
    cues: list[tuple[float, float, str]] = []
    for word, written in zip(sentence.words, sentence.display.split(), strict=True):
        if cues:
            start, _, text = cues[-1]
            if len(_wrapped(f"{text} {written}")) <= _CUE_LINES and word.end - start <= _CUE_SECONDS:
                cues[-1] = (start, word.end, f"{text} {written}")
                continue
        cues.append((word.start, word.end, written))
    return cues


def _wrapped(text: str) -> list[str]:
    return textwrap.wrap(text, _LINE_CHARACTERS, break_long_words=False, break_on_hyphens=False)


def _clock(seconds: float, decimal_mark: str) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds // 1000:02}{decimal_mark}{milliseconds % 1000:03}"
