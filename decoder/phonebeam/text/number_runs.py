"""Runs of number words in a sentence, and their values."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from text_to_num import text2num

from phonebeam.text.number_names import ONES, ORDINALS, SCALES, TENS, cardinal_name
from phonebeam.text.reading_back import plain_words
from phonebeam.text.word_classes import EDGE, MONTHS, word_set

ZEROS = word_set("zero oh o nought naught")
DIGITS = {name: str(value) for value, name in enumerate(ONES[:10])} | dict.fromkeys(ZEROS, "0")
CARDINALS = {ordinal: name for name, ordinal in ORDINALS.items()}
NUMBER_WORDS = frozenset({*ORDINALS, *CARDINALS})
DECADES = {f"{name[:-1]}ies": name for name in TENS} | {"tens": "ten", "hundreds": "hundred"}

_FRACTIONS = {f"{ordinal}s" for ordinal in CARDINALS} - {"seconds"} | {"halves"}
_IN_RUN = NUMBER_WORDS | ZEROS | _FRACTIONS | DECADES.keys()
_MAX_GROUP_WORDS = 2


@dataclass(frozen=True)
class Run:
    """The number words from `start` up to `end` of a sentence, which is in lower case."""

    sentence: Sequence[str]
    start: int
    end: int

    @property
    def words(self) -> Sequence[str]:
        return self.sentence[self.start : self.end]

    def before(self, distance: int = 1) -> str:
        if self.start < distance:
            return EDGE
        return self.sentence[self.start - distance]

    def after(self, distance: int = 1) -> str:
        if self.end + distance > len(self.sentence):
            return EDGE
        return self.sentence[self.end + distance - 1]

    def near(self, reach: int) -> set[str]:
        return set(self.sentence[max(self.start - reach, 0) : self.end + reach])

    def cut(self, count: int) -> tuple["Run", "Run"]:
        """The first `count` words, and the others."""
        return Run(self.sentence, self.start, self.start + count), Run(self.sentence, self.start + count, self.end)


def number_runs(sentence: Sequence[str]) -> Iterator[Run]:
    """Each run is as long as it can be, so that no part of a number is ever read as a number of its own."""
    start = 0
    for end in range(len(sentence) + 1):
        if end == len(sentence) or not _is_in_run(sentence, end):
            if end > start:
                yield from _without_stray_words(Run(sentence, start, end))
            start = end + 1


def cardinal(words: Sequence[str]) -> int | None:
    """The value of words that are exactly one whole number."""
    if not words or not all(word in ORDINALS or word in ("a", "and") for word in words):
        return None
    name = " ".join(plain_words(words))
    try:
        value = int(text2num(name, "en"))
    except ValueError:
        return None
    # The parser also takes "zero five" and a bare "hundred".
    hundreds, rest = divmod(value, 100)
    in_hundreds = f"{cardinal_name(hundreds)} hundred {cardinal_name(rest)}".removesuffix(" zero")
    if name not in (cardinal_name(value), in_hundreds):
        return None
    return value


def ordinal(words: Sequence[str]) -> int | None:
    if not words or words[-1] not in CARDINALS:
        return None
    return cardinal([*words[:-1], CARDINALS[words[-1]]])


def two_digits(words: Sequence[str]) -> str | None:
    """As the minutes of a time or the end of a year are said: "oh five" or "thirty seven"."""
    if len(words) == 2 and words[0] in ("oh", "o") and words[1] in ONES[1:10]:
        return f"0{DIGITS[words[1]]}"
    value = cardinal(words)
    if value is None or not 10 <= value < 100:
        return None
    return str(value)


def digit_groups(words: Sequence[str]) -> list[str] | None:
    """The digits of each group, as in "five five five twelve thirty four"."""
    words = plain_words(words)
    groups = []
    while words:
        sizes = (size for size in range(_MAX_GROUP_WORDS, 0, -1) if cardinal(words[:size]) is not None)
        size = next(sizes, 0)
        if not size:
            return None
        groups.append(str(cardinal(words[:size])))
        words = words[size:]
    return groups


def _is_number(word: str) -> bool:
    """Also with digits, a hyphen or a mark, as a hotword or a model may write it. Such a run has no value."""
    return word in _IN_RUN or any(part in NUMBER_WORDS or part.isdigit() for part in re.findall(r"[\w']+", word))


def _is_in_run(sentence: Sequence[str], index: int) -> bool:
    around = Run(sentence, index, index + 1)
    match sentence[index]:
        case "a":
            return around.after() in SCALES
        case "and":
            return around.before() in SCALES and _is_number(around.after())
        case "point":
            return _is_number(around.after()) and around.after() not in CARDINALS
        case "double" | "triple":
            return around.after() in DIGITS
        case "o":
            return around.after() != "clock"
    return _is_number(sentence[index])


def _without_stray_words(run: Run) -> Iterator[Run]:
    words = run.words
    if len(words) > 1 and words[0] == "oh" and words[1] not in DIGITS and words[1] != "point":
        yield from _without_stray_words(run.cut(1)[1])
    elif len(words) > 1 and words[0] in CARDINALS and run.before() not in MONTHS:  # "the first twenty minutes"
        yield from run.cut(1)
    elif words.count("and") == 1 and _is_two_limits(run):
        first, rest = run.cut(words.index("and"))
        yield from (first, rest.cut(1)[1])
    else:
        yield run


def _is_two_limits(run: Run) -> bool:
    """As in "between one hundred and two hundred", where the words cannot be one number."""
    first, rest = run.cut(run.words.index("and"))
    low = cardinal(first.words)
    high = cardinal(rest.words[1:])
    return (
        run.before() == "between"
        and cardinal(run.words) is None
        and low is not None
        and high is not None
        and low < high
    )
