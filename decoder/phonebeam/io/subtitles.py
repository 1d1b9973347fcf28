"""Sentences as SRT and WebVTT subtitles."""

import html
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from phonebeam.core.scripts import split_words
from phonebeam.core.transcript import Sentence
from phonebeam.text.alignment import DisplayWord, display_words
from phonebeam.text.word_classes import word_set

_LINE_CHARACTERS = 42  # a wide one, as in Chinese, counts twice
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


class _Cue(NamedTuple):
    """A cue, with its times in seconds."""

    start: float
    end: float
    text: str


class _Word(NamedTuple):
    """A word with its times in seconds, the space before it if it has one, and its width in narrow characters."""

    start: float
    end: float
    text: str
    gap: str
    width: int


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


def _cues(sentences: Iterable[Sentence]) -> Iterator[_Cue]:
    cues: list[_Cue] = []
    for sentence in sentences:
        words = [part for word in display_words(sentence.result) for part in _timed(word, sentence)]
        for start, end in pairwise(_cue_breaks(words)):
            cues.append(_Cue(words[start].start, words[end - 1].end, _in_lines(words[start:end])))
    for index, (start_seconds, end_seconds, text) in enumerate(cues):
        shown_until = end_seconds + _LINGER_SECONDS
        if index + 1 < len(cues):
            shown_until = min(shown_until, cues[index + 1].start)
        if shown_until <= start_seconds:
            shown_until = end_seconds
        yield _Cue(start_seconds, shown_until, text)


def _timed(word: DisplayWord, sentence: Sentence) -> Iterator[_Word]:
    """The word, or in a script without spaces its characters. They share the time of a longer word evenly."""
    spoken = sentence.words[word.first : word.end] or [sentence.words[max(word.first - 1, 0)]]
    times: list[tuple[float, float]] = []
    for said in spoken:
        count = max(len(split_words(said.text)), 1)
        times += pairwise(said.start + (said.end - said.start) * step / count for step in range(count + 1))
    parts = split_words(word.text)
    for index, part in enumerate(parts):
        first = index * len(times) // len(parts)
        last = max((index + 1) * len(times) // len(parts) - 1, first)
        yield _Word(times[first][0], times[last][1], part, "" if index else " ", sum(map(_character_width, part)))


def _character_width(character: str) -> int:
    if unicodedata.category(character) == "Mn":
        return 0
    return 2 if unicodedata.east_asian_width(character) in ("W", "F") else 1


def _cue_breaks(words: Sequence[_Word]) -> list[int]:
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


def _fits(cue: Sequence[_Word]) -> bool:
    return cue[-1].end - cue[0].start <= _CUE_SECONDS and (_width(cue) <= _LINE_CHARACTERS or bool(_line_breaks(cue)))


def _cue_cost(cue: Sequence[_Word], is_last: bool) -> float:
    """Cues should be few and of like length."""
    cost = _CUE_COST + (1 - min(_width(cue) / (2 * _LINE_CHARACTERS), 1)) ** 2
    if len(cue) == 1:
        cost += _LAST_LONE_WORD_COST if is_last else _LONE_WORD_COST
    return cost


def _break_cost(before: _Word, after: _Word) -> float:
    """Lowest after punctuation and in a pause, and highest where a word leans on the next."""
    cost = _PLAIN_BREAK_COST
    ending = before.text.rstrip('"\u201d)\u300d')[-1:]
    if before.text.lower() in _LEANING_WORDS or (ending.isdigit() and after.text[0].isalpha()):
        cost *= 2
    elif ending in ".?!\u3002\uff1f\uff01":
        cost = -_CUE_COST
    elif ending in ",;:\u2013\u3001\uff0c\uff1b\uff1a":
        cost = 0.0
    elif after.text in _CLAUSE_STARTS:
        cost *= 0.7
    elif not after.gap:  # this may be the middle of a word
        cost *= 2
    return cost - _PAUSE_GAIN * min(max(after.start - before.end - _USUAL_GAP_SECONDS, 0), _LONG_PAUSE_SECONDS)


def _line_breaks(cue: Sequence[_Word]) -> list[int]:
    """Where the cue can be cut into two lines that fit."""
    ends = accumulate((len(word.gap) + word.width for word in cue[1:-1]), initial=cue[0].width)
    total = _width(cue)
    widths = ((end, total - end - len(after.gap)) for end, after in zip(ends, cue[1:], strict=False))
    return [index for index, lines in enumerate(widths, 1) if max(lines) <= _LINE_CHARACTERS]


def _in_lines(cue: Sequence[_Word]) -> str:
    if _width(cue) <= _LINE_CHARACTERS or len(cue) == 1:
        return _line(cue)

    def cost(index: int) -> float:
        imbalance = abs(_width(cue[:index]) - _width(cue[index:])) / _LINE_CHARACTERS
        is_lone = index in (1, len(cue) - 1)
        return _break_cost(cue[index - 1], cue[index]) + _IMBALANCE_COST * imbalance + _LONE_WORD_COST * is_lone

    index = min(_line_breaks(cue), key=cost)
    return f"{_line(cue[:index])}\n{_line(cue[index:])}"


def _line(words: Sequence[_Word]) -> str:
    return "".join(word.gap + word.text for word in words).lstrip()


def _width(words: Sequence[_Word]) -> int:
    return sum(len(word.gap) + word.width for word in words) - len(words[0].gap)


def _clock(seconds: float, decimal_mark: str) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds // 1000:02}{decimal_mark}{milliseconds % 1000:03}"
