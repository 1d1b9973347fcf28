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
    # SRT cannot escape, and players read <i> and {\an8} as markup, so those characters get look-alikes.
    harmless = str.maketrans("<>{}", "\u2039\u203a()")
    return "".join(
        f"{number}\n{_clock(start, ',')} --> {_clock(end, ',')}\n{text.translate(harmless)}\n\n"
        for number, (start, end, text) in enumerate(_cues(sentences), 1)
    )


def to_vtt(sentences: Iterable[Sentence]) -> str:
    return "WEBVTT\n\n" + "".join(
        f"{_clock(start, '.')} --> {_clock(end, '.')}\n{html.escape(text, quote=False)}\n\n"
        for start, end, text in _cues(sentences)
    )


def _cues(sentences: Iterable[Sentence]) -> Iterator[tuple[float, float, str]]:
    cues: list[tuple[float, float, str]] = []
    for sentence in sentences:
        first = len(cues)
        for word, written in zip(sentence.words, sentence.display.split(), strict=True):
            start, _, text = cues[-1] if len(cues) > first else (0.0, 0.0, "")
            if text and len(_wrapped(f"{text} {written}")) <= _CUE_LINES and word.end - start <= _CUE_SECONDS:
                cues[-1] = (start, word.end, f"{text} {written}")
            else:
                cues.append((word.start, word.end, written))
    for index, (start, end, text) in enumerate(cues):
        limit = cues[index + 1][0] if index + 1 < len(cues) else end + _LINGER_SECONDS
        lingering = min(end + _LINGER_SECONDS, limit)
        yield start, lingering if lingering > start else end, "\n".join(_wrapped(text))


def _wrapped(text: str) -> list[str]:
    return textwrap.wrap(text, _LINE_CHARACTERS, break_long_words=False, break_on_hyphens=False)


def _clock(seconds: float, decimal_mark: str) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds // 1000:02}{decimal_mark}{milliseconds % 1000:03}"
