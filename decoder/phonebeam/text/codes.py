"""Numbers that are said in digits or groups: telephone numbers, codes, rooms and addresses."""

import re
from itertools import pairwise

from phonebeam.text.number_runs import Run, cardinal, digit_groups
from phonebeam.text.pieces import Piece
from phonebeam.text.word_classes import DETERMINERS, PHRASE_ENDS, is_plural, word_set

_CODE_WORDS = word_set("call called calling dial dialed ring text phone number code pin zip extension password account")
_LABELS = word_set("room ward apartment suite flight route highway gate platform channel page chapter extension type")
_STREETS = word_set("street avenue road drive lane boulevard way court place")
_PRESSURE_LINK = "over"
_EMERGENCIES = ("911",)
_MIN_DIGITS = 3
_MIN_DIGITS_WITHOUT_CUE = 5
# Where the hyphens go, by the number of digits.
_PHONE_CUTS = {7: (3,), 10: (3, 6), 11: (1, 4, 7)}


def code(run: Run) -> list[Piece]:
    """Counting and lists of numbers stay in words."""
    has_label = run.before() in _LABELS
    value = cardinal(run.words)
    if value is not None:
        is_pronoun = value == 1 and run.after() not in PHRASE_ENDS
        if has_label and run.before(2) not in DETERMINERS and not is_pronoun and not is_plural(run.after()):
            return [Piece(run.start, run.end, str(value))]
        return []
    groups = digit_groups(run.words) or []
    digits = "".join(groups)
    is_address = not _STREETS.isdisjoint([run.after(2), run.after(3)]) and run.after() not in PHRASE_ENDS
    if len(digits) < _MIN_DIGITS or (is_plural(run.after()) and not is_address):
        return []
    has_cue = not _CODE_WORDS.isdisjoint(run.before(distance) for distance in range(1, 5))
    if all(len(group) == 1 for group in groups):
        is_clear = digits in _EMERGENCIES or (len(digits) >= _MIN_DIGITS_WITHOUT_CUE and not _is_counting(groups))
        is_clear = is_clear or has_cue or has_label or is_address
    elif len(digits) in _PHONE_CUTS:
        # Elsewhere, "two hundred sixteen" could be 216 or 200 16.
        is_clear = has_cue and all(len(group) < 3 or group == "800" for group in groups[:-1])
    else:
        is_pressure = run.after() == _PRESSURE_LINK and len(digits) == 3 and cardinal([run.after(2)]) is not None
        is_short = len(digits) <= 4 and "hundred" not in run.words
        is_named = run.before() == "is" and run.before(2) in _CODE_WORDS
        is_clear = is_short and (has_label or is_address or is_pressure or is_named)
    if not is_clear:
        return []
    return [Piece(run.start, run.end, _with_hyphens(digits, run))]


def _is_counting(groups: list[str]) -> bool:
    return len({int(second) - int(first) for first, second in pairwise(groups)}) == 1


def _with_hyphens(digits: str, run: Run) -> str:
    """As North Americans write a telephone number. Other numbers stay in one piece."""
    is_other = not re.fullmatch(r"(1?[2-9]\d\d)?[2-9]\d{6}", digits)
    if is_other or not {"account", "code", "pin", "password"}.isdisjoint(run.near(4)):
        return digits
    cuts = [0, *_PHONE_CUTS.get(len(digits), ()), len(digits)]
    return "-".join(digits[start:end] for start, end in pairwise(cuts))
