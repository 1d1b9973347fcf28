"""Sentences as SRT and WebVTT subtitles."""

import html
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from phonebeam.core.transcript import Sentence
from phonebeam.text.alignment import DisplayWord, display_words
from phonebeam.text.word_classes import word_set

_LINE_CHARACTERS = 42
_CUE_SECONDS = 7.0
_LINGER_SECONDS = 0.4  # a word's end is where its last phoneme was spotted, a little before the sound stops

_CUE_COST = 1.5
_PLAIN_BREAK_COST = 2.0
_LONE_WORD_COST = 3.0
_LAST_LONE_WORD_COST = 100.0
_IMBALANCE_COST = 3.0
_PAUSE_GAIN = 5.0  # for each second
_USUAL_GAP_SECONDS = 0.15
_LONG_PAUSE_SECONDS = 1.0
_LEANING_WORDS = word_set("a an the my your our their of to in on at for with and or i mr. mrs. dr.")
_CLAUSE_STARTS = word_set("and but or so because that which who when while if")


class _Timed(NamedTuple):
    """A word or a cue, with its times in seconds."""

    start: float
    end: float
    text: str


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


def _cues(sentences: Iterable[Sentence]) -> Iterator[_Timed]:
    cues: list[_Timed] = []
    for sentence in sentences:
        words = [_timed(word, sentence) for word in display_words(sentence.result)]
        for start, end in pairwise(_cue_breaks(words)):
            cues.append(_Timed(words[start].start, words[end - 1].end, _in_lines(words[start:end])))
    for index, (start_seconds, end_seconds, text) in enumerate(cues):
        shown_until = end_seconds + _LINGER_SECONDS
        if index + 1 < len(cues):
            shown_until = min(shown_until, cues[index + 1].start)
        if shown_until <= start_seconds:
            shown_until = end_seconds
        yield _Timed(start_seconds, shown_until, text)


def _timed(word: DisplayWord, sentence: Sentence) -> _Timed:
    spoken = sentence.words[word.first : word.end] or [sentence.words[max(word.first - 1, 0)]]
    return _Timed(spoken[0].start, spoken[-1].end, word.text)


def _cue_breaks(words: Sequence[_Timed]) -> list[int]:
    """The index of each cue's first word, and the number of words. Of all ways to fit them, this costs least."""
    costs = [0.0]
    starts = [0]
    for end in range(1, len(words) + 1):
        options = []
        for start in range(end - 1, -1, -1):
            cue = words[start:end]
            if len(cue) > 1 and not _fits(cue):
                break
            options.append((costs[start] + _cue_cost(cue, is_last=end == len(words)), start))
        cost, start = min(options)
        costs.append(cost + (_break_cost(words[end - 1], words[end]) if end < len(words) else 0))
        starts.append(start)
    breaks = [len(words)]
    while breaks[-1]:
        breaks.append(starts[breaks[-1]])
    return breaks[::-1]


def _fits(cue: Sequence[_Timed]) -> bool:
    return cue[-1].end - cue[0].start <= _CUE_SECONDS and (_width(cue) <= _LINE_CHARACTERS or bool(_line_breaks(cue)))


def _cue_cost(cue: Sequence[_Timed], is_last: bool) -> float:
    """Cues should be few and of like length."""
    cost = _CUE_COST + (1 - min(_width(cue) / (2 * _LINE_CHARACTERS), 1)) ** 2
    if len(cue) == 1:
        cost += _LAST_LONE_WORD_COST if is_last else _LONE_WORD_COST
    return cost


def _break_cost(before: _Timed, after: _Timed) -> float:
    """Lowest after punctuation and in a pause, and highest where a word leans on the next."""
    cost = _PLAIN_BREAK_COST
    ending = before.text.rstrip('"\u201d)')[-1:]
    if before.text.lower() in _LEANING_WORDS or (ending.isdigit() and after.text[0].isalpha()):
        cost *= 2
    elif ending in ".?!":
        cost = -_CUE_COST
    elif ending in ",;:\u2013":
        cost = 0.0
    elif after.text in _CLAUSE_STARTS:
        cost *= 0.7
    return cost - _PAUSE_GAIN * min(max(after.start - before.end - _USUAL_GAP_SECONDS, 0), _LONG_PAUSE_SECONDS)


def _line_breaks(cue: Sequence[_Timed]) -> list[int]:
    """Where the cue can be cut into two lines that fit."""
    ends = accumulate(len(word.text) + 1 for word in cue[:-1])
    total = _width(cue)
    return [index for index, end in enumerate(ends, 1) if max(end - 1, total - end) <= _LINE_CHARACTERS]


def _in_lines(cue: Sequence[_Timed]) -> str:
    texts = [word.text for word in cue]
    if _width(cue) <= _LINE_CHARACTERS or len(cue) == 1:
        return " ".join(texts)

    def cost(index: int) -> float:
        imbalance = abs(_width(cue[:index]) - _width(cue[index:])) / _LINE_CHARACTERS
        is_lone = index in (1, len(cue) - 1)
        return _break_cost(cue[index - 1], cue[index]) + _IMBALANCE_COST * imbalance + _LONE_WORD_COST * is_lone

    index = min(_line_breaks(cue), key=cost)
    return f"{' '.join(texts[:index])}\n{' '.join(texts[index:])}"


def _width(words: Sequence[_Timed]) -> int:
    return sum(len(word.text) + 1 for word in words) - 1


def _clock(seconds: float, decimal_mark: str) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds // 1000:02}{decimal_mark}{milliseconds % 1000:03}"
