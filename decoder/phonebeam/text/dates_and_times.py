"""Spoken dates, years and times of day in digits. Each needs a cue, since "seven thirty" can also be a price."""

from phonebeam.text.number_names import SCALES
from phonebeam.text.number_runs import CARDINALS, DECADES, Run, cardinal, ordinal, two_digits
from phonebeam.text.pieces import Piece
from phonebeam.text.word_classes import (
    DETERMINERS,
    EDGE,
    MONTHS,
    PHRASE_ENDS,
    SUBJECTS,
    WEEKDAYS,
    is_plural,
    word_set,
)

_ALSO_WORDS = word_set("march may august")
_ALSO_NAMES = word_set("april june")
_BEFORE_MONTH = word_set("in of since until till by from to through during before after early mid late next last")
_BEFORE_DATE = _BEFORE_MONTH - {"in", "to"} | WEEKDAYS | word_set("on is was it's for dated born due")
_BEFORE_YEAR = word_set("in since year during circa born spring summer autumn fall winter early mid late") | {*MONTHS}
_BEFORE_RECENT_YEAR = word_set("from until till by before after of around between through the a my his her our their")
_BEFORE_TIME = word_set("at by until till before after around from since between")
_CLOCK_WORDS = WEEKDAYS | word_set(
    "time alarm appointment meeting clock now already today tomorrow tonight morning afternoon evening reservation"
)
_MEASURING_WORDS = word_set(
    "bake baked oven cook degrees pressure sugar glucose pulse rate weigh weighs weighed weight score scored price "
    "priced cost costs pay paid sell sells sold buy bought dose live lives address"
)
_COUNTED = word_set("seconds minutes hours days weeks months years miles feet dollars pounds euros percent degrees")
_DEPARTURES = word_set("show showing screening train bus flight appointment meeting slot")
_LINKS = word_set("to and or until till through")
_PARTS_OF_DAY = word_set("morning afternoon evening night")
_MAX_DAY = 31
_MAX_DAY_WORDS = 2
_FIRST_RECENT_YEAR = 1700


def date(run: Run) -> list[Piece]:
    """A day after its month, with any year, or a day before "of" and its month."""
    if run.after() == "of" and run.after(2) in MONTHS and (run.before() in ("the", "on") or len(run.words) > 1):
        day = ordinal(run.words)
        if day and day <= _MAX_DAY:
            month = Piece(run.end + 1, run.end + 2, run.after(2).capitalize())
            return [Piece(run.start, run.end, ordinal_digits(day)), month]
    if run.before() not in MONTHS or (run.before(2) in SUBJECTS and run.before() in _ALSO_WORDS):
        return []
    month = Piece(run.start - 1, run.start, run.before().capitalize())
    if (digits := _year_digits(run)) and run.after() not in _COUNTED and int(digits) >= _FIRST_RECENT_YEAR:
        return [month, Piece(run.start, run.end, digits)]
    for size in range(min(len(run.words), _MAX_DAY_WORDS), 0, -1):
        first, rest = run.cut(size)
        day = ordinal(first.words) or cardinal(first.words)
        if not day or day > _MAX_DAY:
            continue
        if digits := _year_digits(rest):
            return [month, Piece(first.start, first.end, f"{day},"), Piece(rest.start, rest.end, digits)]
        if not rest.words and _is_day(run, day):
            return [month, Piece(run.start, run.end, str(day))]
    return []


def year(run: Run, follows_year: bool) -> list[Piece]:
    if run.words[-1] in DECADES:
        digits = _year_digits(Run([*run.words[:-1], DECADES[run.words[-1]]], 0, len(run.words)))
        if digits and run.before() in ("the", "early", "mid", "late"):
            return [Piece(run.start, run.end, f"{digits}s")]
        return []
    digits = _year_digits(run)
    if not digits or run.after() in _COUNTED:
        return []
    is_in_pairs = SCALES.keys().isdisjoint(run.words)
    may_be_count = not is_in_pairs or int(digits) < _FIRST_RECENT_YEAR or run.before() not in ("in", "since", "the")
    if is_plural(run.after()) and may_be_count:
        return []
    is_recent = int(digits) >= _FIRST_RECENT_YEAR and _MEASURING_WORDS.isdisjoint(run.near(4))
    has_weak_cue = run.before() in _BEFORE_RECENT_YEAR or "year" in run.near(3)
    if (
        run.before() in _BEFORE_YEAR
        or (follows_year and run.before() in _LINKS)
        or (is_recent and has_weak_cue and is_in_pairs)
        or (run.words[:2] == ["two", "thousand"] and digits != "2000")
    ):
        return [Piece(run.start, run.end, digits)]
    return []


def time_of_day(run: Run, follows_time: bool) -> list[Piece]:
    first, rest = run.cut(1)
    hour = cardinal(first.words)
    minutes = two_digits(rest.words)
    if not hour or hour > 12 or (rest.words and (minutes is None or int(minutes) >= 60)):
        return []
    digits = Piece(run.start, run.end, f"{hour}:{minutes}" if minutes else str(hour))
    has_cue = run.before() in _BEFORE_TIME or (follows_time and run.before() in _LINKS)
    if run.after() in ("a", "p") and run.after(2) == "m":
        return [digits, Piece(run.end, run.end + 2, f"{run.after()}.m.")]
    if run.after() == "pm" or (run.after() == "am" and run.after(2) != "i" and (has_cue or hour > 1 or minutes)):
        return [digits, Piece(run.end, run.end + 1, f"{run.after()[0]}.m.")]
    if not minutes:
        return [digits] if run.after() == "o'clock" else []
    if run.after() in ("in", "at", "this", "tomorrow") and not _PARTS_OF_DAY.isdisjoint([run.after(2), run.after(3)]):
        return [digits]
    if run.before() in DETERMINERS and run.after() in _DEPARTURES:
        return [digits]
    if minutes in ("15", "30", "45") and (run.before() == "it's" or (run.before(2), run.before()) == ("it", "is")):
        has_cue = True
    has_cue = has_cue or not _CLOCK_WORDS.isdisjoint(run.near(4))
    is_name = minutes == "11"  # "nine eleven", "seven eleven"
    if has_cue and not is_name and run.after() in PHRASE_ENDS and _MEASURING_WORDS.isdisjoint(run.near(6)):
        return [digits]
    return []


def lone_months(sentence: list[str]) -> list[Piece]:
    """Capitals for the months that are also common words, where they can only be months."""
    pieces = []
    for index, word in enumerate(sentence):
        if word in _ALSO_WORDS:
            run = Run(sentence, index, index + 1)
            has_cue = run.before() in _BEFORE_MONTH - {"to"} and run.before(2) not in DETERMINERS
            if (has_cue and run.after() in PHRASE_ENDS | {"of"}) or (word == "august" and run.before() != "an"):
                pieces.append(Piece(index, index + 1, word.capitalize()))
    return pieces


def ordinal_digits(number: int) -> str:
    if number % 100 in (11, 12, 13):
        return f"{number}th"
    return f"{number}{({1: 'st', 2: 'nd', 3: 'rd'}).get(number % 10, 'th')}"


def _is_day(run: Run, day: int) -> bool:
    """Not in "you may first ask", "in June second graders" or "they march twenty miles"."""
    has_cue = run.before(2) in _BEFORE_DATE
    ends_phrase = run.after() in PHRASE_ENDS
    if run.words[-1] not in CARDINALS:
        return run.before(2) == "on" and ends_phrase
    if day > 3:
        return run.before(2) != "in"
    if run.before() in _ALSO_WORDS | _ALSO_NAMES:
        return (has_cue and (ends_phrase or run.before(2) == "on")) or run.before(2) == run.after() == EDGE
    return run.before(2) != "in"


def _year_digits(run: Run) -> str | None:
    if not run.words:
        return None
    value = cardinal(run.words)
    if value is None:
        first, rest = run.cut(1)
        value = int(f"{two_digits(first.words) or 0}{two_digits(rest.words) or ''}")
    if run.words[0] == "a" or not 1000 < value < 2100:
        return None
    return str(value)
