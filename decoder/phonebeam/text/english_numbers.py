"""Numbers and symbols as an American says them: money, times, dates, fractions, units and the rest."""

import re
from collections.abc import Callable
from functools import partial

from phonebeam.text.number_names import cardinal_name, ordinal_name
from phonebeam.text.word_classes import MONTHS

_MAX_CARDINAL_DIGITS = 12
# The singular and the plural of the unit, and then of its hundredth.
_CURRENCIES = {
    "$": ("dollar", "dollars", "cent", "cents"),
    "£": ("pound", "pounds", "penny", "pence"),
    "€": ("euro", "euros", "cent", "cents"),
    "₹": ("rupee", "rupees", "paisa", "paise"),
    "¥": ("yen", "yen", "sen", "sen"),
    "¢": ("cent", "cents", "", ""),
}
_SCALES = {"k": "thousand", "m": "million", "b": "billion", "bn": "billion"}
_UNITS = {
    **{"kg": "kilogram", "g": "gram", "mg": "milligram", "mcg": "microgram", "lb": "pound", "lbs": "pound"},
    **{"oz": "ounce", "ml": "milliliter", "km": "kilometer", "cm": "centimeter", "mm": "millimeter", "ft": "foot"},
    **{"hr": "hour", "hrs": "hour", "min": "minute", "mins": "minute", "sec": "second", "ms": "millisecond"},
    **{"mph": "mile per hour", "km/h": "kilometer per hour", "mb": "megabyte", "gb": "gigabyte"},
    **{"tsp": "teaspoon", "tbsp": "tablespoon", "bpm": "beat per minute", "mmhg": "millimeter of mercury"},
    **{"dl": "deciliter", "mmol": "millimole", "\u03bcg": "microgram", "kb": "kilobyte", "kph": "kilometer per hour"},
    **{"°c": "degree celsius", "°f": "degree fahrenheit", "°": "degree"},
}
_DENOMINATORS = (2, 3, 4, 5, 6, 8, 10, 16)

_AMOUNT = r"(?:\d+(?:,\d{3}(?!\d))*(?:\.\d+)?|(?<![\w.])\.\d+)"
_WHOLE_AMOUNT = rf"(?<![\d.])(?<!\d,)({_AMOUNT})"
_SIGN = f"[{''.join(_CURRENCIES)}]"
_SCALE = r"(?: ?(thousand|million|billion|trillion|k|bn|m|b)\b)?"
# In lower case, "may" and "march" are verbs.
_MONTH = (
    r"\b((?-i:M)(?:ay|arch|ar)|jan(?:uary)?|feb(?:ruary)?|apr(?:il)?|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b"
)
_DAY = r"(3[01]|[12]\d|0?[1-9])(?:st|nd|rd|th)?"
_UNIT = f"((?-i:g)|{'|'.join(sorted(_UNITS.keys() - {'g'}, reverse=True))})"  # 5G is no weight
_PER_UNIT = rf"(?:/({_UNIT[1:-1]}|hour|day|week|dose|l|h)\b)?"
_PER_NAMES = _UNITS | {"l": "liter", "h": "hour"}
# What comes before a number that is said digit by digit.
_CODE = r"\b((?:dial\w*|code|pin|zip|extension|ext\.|(?:phone|account|card|my|your) number)(?: is| was| to|:)? )"
_VULGAR_FRACTION = re.compile("(?=[\xbc-\xbe\u2150-\u215e])")
_SYMBOLS = str.maketrans({"&": " and ", "%": " percent ", "+": " plus "})
_SHARP = re.compile(r"\b([A-Ga-g])#(?!\w)")

Match = re.Match[str]


def spelled_out(text: str) -> str:
    """The text with words in place of its digits and symbols."""
    if "#" in text:
        text = _SHARP.sub(r"\1 sharp", text)
    if re.search("[0-9]", text):
        for pattern, say in _READINGS:
            text = pattern.sub(partial(_padded, say), text)
    return text.translate(_SYMBOLS)


def with_fractions_apart(text: str) -> str:
    """Put a space before each fraction sign, or NFKC normalisation would turn one and a half into eleven halves."""
    return _VULGAR_FRACTION.sub(" ", text)


def _padded(say: Callable[[Match], str], match: Match) -> str:
    return f" {say(match)} "


def _cardinal(number: str, ordinal: bool = False) -> str:
    whole, point, decimals = number.replace(",", "").partition(".")
    if point:
        return f"{whole and _cardinal(whole)} point {_digits(decimals)}"
    if len(whole) > _MAX_CARDINAL_DIGITS or re.match("0[0-9]", whole):
        return _digits(whole)
    if ordinal:
        return ordinal_name(int(whole))
    return cardinal_name(int(whole))


def _digits(number: str) -> str:
    return " ".join(_cardinal(digit) for digit in number if digit.isdigit())


def _two_digits(number: str) -> str:
    """As in a year or a time."""
    if number[0] == "0":
        return f"oh {_cardinal(number[1])}"
    return _cardinal(number)


def _number_or_year(number: str) -> str:
    if not (len(number) == 4 and number.isdigit() and 1100 <= int(number) < 2100 and number[1:3] != "00"):
        return _cardinal(number)
    if number.endswith("00"):
        return f"{_cardinal(number[:2])} hundred"
    return f"{_cardinal(number[:2])} {_two_digits(number[2:])}"


def _money(sign: str, amount: str, scale: str | None) -> str:
    singular, plural, part_singular, part_plural = _CURRENCIES[sign]
    if scale:
        return f"{_cardinal(amount)} {_SCALES.get(scale.lower(), scale)} {plural}"
    whole, _, part = amount.partition(".")
    if len(part) != 2:
        return f"{_cardinal(amount)} {singular if amount == '1' else plural}"
    words = []
    if whole.strip("0") or part == "00":
        words += [_cardinal(whole or "0"), singular if whole == "1" else plural]
    if part != "00":
        words += [_cardinal(part.lstrip("0")), part_singular if part == "01" else part_plural]
    return " ".join(words)


def _time(match: Match) -> str:
    hour, minutes, seconds, half_day = match.groups()
    words = [_cardinal(str(int(hour)))]
    if minutes not in (None, "00"):
        words.append(_two_digits(minutes))
    elif not half_day:
        words.append("o'clock" if 0 < int(hour) <= 12 else "hundred")
    if seconds not in (None, "00"):
        words.append(_two_digits(seconds))
    if half_day:
        words += [half_day, "m"]
    return " ".join(words)


def _month(name: str) -> str:
    return next(month for month in MONTHS if month.startswith(name.lower()))


def _day(number: str) -> str:
    return _cardinal(number.lstrip("0"), ordinal=True)


def _iso_date(match: Match) -> str:
    return f"{MONTHS[int(match[2]) - 1]} {_day(match[3])} {_number_or_year(match[1])}"


def _numeric_date(match: Match) -> str:
    """Where either number could be the month, both are said as they stand."""
    first = int(match[1])
    second = int(match[3])
    year = _number_or_year(match[4])
    if 0 < first <= 12 < second:
        return f"{MONTHS[first - 1]} {_day(match[3])} {year}"
    if 0 < second <= 12 < first:
        return f"the {_day(match[1])} of {MONTHS[second - 1]} {year}"
    return f"{_cardinal(str(first))} {_cardinal(str(second))} {year}"


def _fraction(match: Match) -> str:
    whole, numerator, denominator = match.groups()
    if int(denominator) not in _DENOMINATORS or not 0 < int(numerator) < int(denominator):
        return f"{whole or ''} {numerator} {denominator}"
    name = {"2": "half", "4": "quarter"}.get(denominator) or _cardinal(denominator, ordinal=True)
    if numerator != "1":
        part = f"{_cardinal(numerator)} {name}s"
    elif not whole:
        part = f"one {name}"
    elif denominator == "8":
        part = f"an {name}"
    else:
        part = f"a {name}"
    return f"{_cardinal(whole)} and {part}" if whole else part


def _decade(match: Match) -> str:
    words = _number_or_year(match[1])
    return f"{words[:-1]}ies" if words.endswith("y") else f"{words}s"


def _measure(match: Match) -> str:
    noun, _, rest = _UNITS[match[2].lower()].partition(" ")
    if match[1] != "1":
        noun = "feet" if noun == "foot" else f"{noun}s"
    if match[3]:
        rest += f" per {_PER_NAMES.get(match[3].lower(), match[3])}"
    return f"{_cardinal(match[1])} {noun} {rest}"


# In this order. A reading that leaves digits in its result leaves them for a later one.
_RULES: list[tuple[str, Callable[[Match], str]]] = [
    (rf"(?<![^\s(])[-\u2212](?={_SIGN}?\.?\d)", lambda _: "minus"),
    (r"(?:(?<!\w)#|\b(?-i:N)o\. ?)(?=\d)", lambda _: "number"),
    (rf"\b([12]\d\d\d)[-/](1[0-2]|0[1-9])[-/]{_DAY}\b", _iso_date),
    (r"\b([0-3]?\d)([-/.])([0-3]?\d)\2([12]\d\d\d)\b", _numeric_date),
    (r"(?<![\d-])(?:1-)?(?:\(\d{3}\) ?|\d{3}[-.])\d{3}[-.]\d{4}\b", lambda m: _digits(m[0])),
    (r"\b\d{3}-(?!\d\d00)\d{4}\b", lambda m: _digits(m[0])),
    (rf"{_CODE}(\d{{3}}-\d{{4}}|\d{{3,}})\b(?![.,-]\d)", lambda m: m[1] + _digits(m[2])),
    (rf"(?:(?<=\d)|(?<=\d[ap]m))(?<!-\d)(?<!-\d\d)[-\u2013](?={_SIGN}?\d+(?![\d-]))", lambda _: "to"),
    (rf"(?:\bUS)?({_SIGN}) ?({_AMOUNT}){_SCALE}", lambda m: _money(m[1], m[2], m[3])),
    (rf"{_WHOLE_AMOUNT}{_SCALE} ?({_SIGN})", lambda m: _money(m[3], m[1], m[2])),
    (r"\b(1[0-2]|0?[1-9])(?:[:.]([0-5]\d))?(?::([0-5]\d))? ?([ap])\.?m\b", _time),
    (r"\b(2[0-4]|[01]?\d):([0-5]\d)(?::([0-5]\d))?\b(?: o'clock)?()", _time),
    (rf"{_MONTH}\.? {_DAY}\b(?![.,]\d|%)", lambda m: f"{_month(m[1])} {_day(m[2])}"),
    (rf"(?:\bthe )?\b{_DAY} (?:of )?{_MONTH}", lambda m: f"the {_day(m[1])} of {_month(m[2])}"),
    (rf"{_MONTH}\.? (?=[12]\d\d\d\b)", lambda m: _month(m[1])),
    (r"(?<![\d/])([12]\d\d|[7-9]\d)/(1\d\d|[4-9]\d)(?<!100)(?![\d/])", lambda m: f"{m[1]} over {m[2]}"),
    (r"(?<![\d/])(?:(\d+) +)?(\d\d?)[/\u2044](\d\d?)(?![\d/])", _fraction),
    (r"\b(\d\d\d0|[1-9]0)'?s\b", _decade),
    (rf"{_WHOLE_AMOUNT} ?{_UNIT}(?![a-z']){_PER_UNIT}", _measure),
    (r"(?<![\d.])\d+(?:\.\d+){2,}", lambda m: m[0].replace(".", " point ")),
    (r"(?<!\d)(?<!\d,)(\d+(?:,\d{3})*)(?:st|nd|rd|th)\b", lambda m: _cardinal(m[1], ordinal=True)),
    (r"\b(call\w* |ring |phone )(999|[1-8]11|112)\b(?![.,]\d)", lambda m: m[1] + _digits(m[2])),
    (r"(?<![\d.,])(?:911|\d{7,}(?<!000))(?![\d%]|[.,]\d)", lambda m: _digits(m[0])),
    (_AMOUNT, lambda m: _number_or_year(m[0])),
]
_READINGS = [(re.compile(pattern, re.IGNORECASE | re.ASCII), say) for pattern, say in _RULES]
