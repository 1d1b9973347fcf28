"""Spoken amounts in digits: counts, ordinals, decimals, money, percentages and measures."""

from phonebeam.text.dates_and_times import ordinal_digits
from phonebeam.text.number_names import SCALES
from phonebeam.text.number_runs import DIGITS, Run, cardinal, number_runs, ordinal, two_digits
from phonebeam.text.pieces import Piece
from phonebeam.text.word_classes import DETERMINERS, EDGE, PHRASE_ENDS, is_plural, word_set

MAX_IN_WORDS = 10  # without a unit

_SIGNS = {"dollar": "$", "euro": "€", "pound": "£"}
_SYMBOLS = {
    **{"milligram": "mg", "microgram": "mcg", "gram": "g", "kilogram": "kg", "milliliter": "ml", "millilitre": "ml"},
    **{"millimeter": "mm", "centimeter": "cm", "kilometer": "km", "millimetre": "mm", "centimetre": "cm"},
    **{"kilometre": "km", "megabyte": "MB", "gigabyte": "GB"},
}
_SPEEDS = {"mile": "mph", "kilometer": "km/h", "kilometre": "km/h"}
_TEMPERATURES = {"celsius": "°C", "fahrenheit": "°F"}
# A number before one of these is in digits, however small.
_UNITS = {*_SIGNS, *_SYMBOLS, *word_set("percent unit ounce liter litre kilo inch inche mg ml kg cc mph")}
_PLURAL_UNITS = {f"{unit}s" for unit in _UNITS}
_MEASURES = _UNITS | word_set("cent year month week day hour minute foot mile meter metre page point")
_RANKED = word_set("century centuries birthday anniversary floor street avenue grade edition amendment percentile")
_BEFORE_BARE_POINT = {EDGE} | word_set(
    "take takes took give me him her them need of is was it's to by at about only just and or inject add minus"
)


def amount(run: Run, is_in_range: bool) -> list[Piece]:
    """The run as a quantity, with its unit. In a range, small numbers get digits too, and money keeps its word."""
    digits = _digits(run)
    if digits is None or _is_unclear(run):
        return []
    pieces = [Piece(run.start, run.end, digits)]
    if " " in digits:
        number, scale = digits.split()
        pieces = [Piece(run.start, run.end - 1, number), Piece(run.end - 1, run.end, scale)]
    unit = run.after().removesuffix("s")
    if unit in _SIGNS and not is_in_range and (money := _money(run, pieces)):
        return money
    if with_unit := _with_symbol(run, pieces):
        return with_unit
    is_small = len(run.words) == 1 and int(digits) <= MAX_IN_WORDS
    is_round = run.words[0] == "a" and len(run.words) == 2  # "a thousand thanks"
    is_negative = run.before() in ("minus", "negative") and unit == "degree"
    if unit in _UNITS or is_in_range or is_negative or not (is_small or is_round):
        return pieces
    return []


def rank(run: Run) -> list[Piece]:
    value = ordinal(run.words)
    if value is None or value <= MAX_IN_WORDS or run.words[0] in SCALES:
        return []
    is_definite = run.before() in DETERMINERS - {"a", "an"} or run.before().endswith("'s")
    # "The twenty second delay" lasts twenty seconds.
    is_clear = len(run.words) > 1 and run.words[-1] != "second" and run.words[-1][:-2] not in SCALES
    if run.after() in _RANKED or (is_definite and (is_clear or run.after() in PHRASE_ENDS)):
        return [Piece(run.start, run.end, ordinal_digits(value))]
    return []


def _digits(run: Run) -> str | None:
    """Such as "1,250", "0.5" or "2.5 million"."""
    words = list(run.words)
    scale = ""
    if words[-1] in ("million", "billion", "trillion") and SCALES.keys().isdisjoint(set(words[:-1]) - {"hundred"}):
        scale = f" {words.pop()}"
    if "point" not in words:
        value = cardinal(words)
        return None if value is None else f"{value:,}{scale}"
    whole = words[: words.index("point")]
    decimals = words[len(whole) + 1 :]
    value = cardinal(whole)
    if len(whole) == 1 and whole[0] in DIGITS:
        value = int(DIGITS[whole[0]])
    elif not whole and run.before() in _BEFORE_BARE_POINT and run.after().removesuffix("s") in _UNITS:
        value = 0  # a dose without its leading zero is easily misread
    fraction = two_digits(decimals)
    if all(word in DIGITS for word in decimals):
        fraction = "".join(DIGITS[word] for word in decimals)
    if value is None or not fraction:
        return None
    return f"{value:,}.{fraction}{scale}"


def _is_unclear(run: Run) -> bool:
    """Whether the words around the run allow another value."""
    words = run.words
    if words[0] == "a":  # "half a million", "a hundred dollar bill"
        return run.before() in ("half", "of", "quarter") or run.after() in _MEASURES - {"percent"}
    if words == ["one"]:
        return run.before() in ("no", "which", "the", "this", "that", "any", "every") or run.after() in _PLURAL_UNITS
    if [run.before(), *words[:2]] == ["at", "one", "point"]:
        return True
    has_time_cue = run.before() in ("at", "by", "until") and run.after() not in _PLURAL_UNITS
    may_be_time = has_time_cue or run.after() == "hours" or run.after() in PHRASE_ENDS
    if words[-1] == "hundred" and 12 < (cardinal(words[:-1]) or 0) < 24 and may_be_time:  # on the 24-hour clock
        return True
    if run.before() == "between" and "and" in words and run.after() != "and":  # it may hold both limits
        return True
    if run.before(2) == "a" and run.before() in _SIGNS:  # "a dollar fifty"
        return True
    # "twenty five milligram tablets" may be twenty tablets.
    is_attribute = run.after() in _MEASURES - {"percent", "mg", "ml", "kg"} and run.before() not in DETERMINERS
    has_count = len(words) > 1 and "point" not in words
    return is_attribute and has_count and any(is_plural(run.after(distance)) for distance in (2, 3))


def _money(run: Run, pieces: list[Piece]) -> list[Piece]:
    unit = run.after().removesuffix("s")
    first, *scale = pieces
    text = _SIGNS[unit] + first.text
    if scale:
        return [] if unit == "pound" else [first._replace(text=text), scale[0]._replace(end=run.end + 1)]
    start = run.end + 1 + (run.after(2) == "and")
    following = next(number_runs(run.sentence[start:]), None)
    cents = cardinal(following.words) if following and following.start == 0 else None
    if following and cents and cents < 100 and "." not in text:
        end = start + following.end
        if following.after() in ("cent", "cents", "pence", "penny"):
            return [Piece(run.start, end + 1, f"{text}.{cents:02}")]
        if cents > MAX_IN_WORDS and following.after() in PHRASE_ENDS and unit != "pound" and start == run.end + 1:
            return [Piece(run.start, end, f"{text}.{cents}")]
    if unit == "pound":  # it may be a weight
        return []
    return [Piece(run.start, run.end + 1, text)]


def _with_symbol(run: Run, pieces: list[Piece]) -> list[Piece]:
    unit = run.after().removesuffix("s")
    if len(pieces) > 1:
        return []
    [number] = pieces
    if run.after() == "percent":
        return [Piece(run.start, run.end + 1, f"{number.text}%")]
    if (run.after(), run.after(2)) == ("per", "cent"):
        return [Piece(run.start, run.end + 2, f"{number.text}%")]
    if unit == "degree" and run.after(2) in _TEMPERATURES:
        return [Piece(run.start, run.end + 2, number.text + _TEMPERATURES[run.after(2)])]
    if unit in _SPEEDS and (run.after(2), run.after(3)) == ("per", "hour"):
        return [number, Piece(run.end, run.end + 3, _SPEEDS[unit])]
    if unit in _SYMBOLS:
        return [number, Piece(run.end, run.end + 1, _SYMBOLS[unit])]
    return []
