"""Numbers read out in languages other than English, by the Unicode CLDR's rules."""

import re
from functools import cache, partial
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from unicode_rbnf import RbnfEngine

# Groups of exactly three digits are thousands, whichever mark a language puts between them.
_NUMBER = re.compile(
    r"(?P<whole>[1-9][0-9]{0,2}(?P<mark>[., '])[0-9]{3}((?P=mark)[0-9]{3})*(?![0-9])|[0-9]+)"
    r"([.,](?P<fraction>[0-9]+)(?![.,]?[0-9]))?"
)
_MAX_DIGITS = 12
_OTHER_CODES = {"nb": "no", "cmn": "zh"}  # espeak-ng's and the CLDR's


def has_number_rules(language: str) -> bool:
    return _rules(language) is not None


def with_numbers_read(text: str, language: str) -> str:
    """The text with its numbers as cardinals. They stay digits in a language that has no rules."""
    if not _NUMBER.search(text) or not (rules := _rules(language)):
        return text
    return _NUMBER.sub(partial(_reading, rules), text)


def _reading(rules: "RbnfEngine", match: re.Match[str]) -> str:
    whole = re.sub(r"\D", "", match["whole"])
    fraction = match["fraction"] or ""
    parts = [whole, *fraction]
    if len(whole) > _MAX_DIGITS or whole.startswith("0"):
        parts = [*whole, *fraction]
    words = [rules.format_number(int(part)).text for part in parts]
    if fraction:
        words.insert(-len(fraction), _decimal_mark(rules))
    return f" {' '.join(words)} "


def _decimal_mark(rules: "RbnfEngine") -> str:
    """What the rules say between the digits of 3.5, if they say both plainly."""
    three, five, both = (rules.format_number(number).text for number in (3, 5, "3.5"))
    match = re.fullmatch(f"{re.escape(three)}(.*){re.escape(five)}", both)
    return match[1] if match else ""


@cache
def _rules(language: str) -> "RbnfEngine | None":
    from unicode_rbnf import RbnfEngine

    main, _, region = language.lower().partition("-")
    known = RbnfEngine.get_supported_languages()
    codes = (f"{main}_{region.upper()}", _OTHER_CODES.get(main, main))
    return next((RbnfEngine.for_language(code) for code in codes if code in known), None)
