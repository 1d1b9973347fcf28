"""Whether a written form says what was spoken. Nothing is written in digits unless it does."""

import re
from collections.abc import Sequence
from itertools import groupby, pairwise

from phonebeam.text.normalising import spoken_words
from phonebeam.text.number_names import ORDINALS, SCALES, TENS, cardinal_name, ordinal_name

_NAMES = {*ORDINALS, *ORDINALS.values()}
_SAME = {"oh": "zero", "o": "zero", "nought": "zero", "naught": "zero", "am": "a m", "pm": "p m", "pence": "penny"}
_REPEATS = {"double": 2, "triple": 3}
_MAX_DIGITS = 12
_MAX_GROUP_DIGITS = 4
_PHONE_DIGITS = 7


def reads_as(written: str, said: Sequence[str]) -> bool:
    """Whether `said` is one of the ways to read `written` aloud."""
    return read_alike(spoken_words(written), spoken_words(" ".join(said)), written)


def read_alike(usual: Sequence[str], said: Sequence[str], written: str) -> bool:
    """Whether two lists of normalised words differ only in how they read the numbers of `written`."""
    expected = _runs(usual)
    actual = _runs(said)
    if len(expected) != len(actual):
        return False
    numbers = [re.sub(r"\D", "", number) for number in re.findall(r"\d[\d,-]*", written)]
    return all(
        ours == theirs or any(spells(ours, digits) and spells(theirs, digits) for digits in numbers)
        for ours, theirs in zip(expected, actual, strict=True)
    )


def spells(words: Sequence[str], digits: str) -> bool:
    """Whether these words say the digits: as one number, or in groups as for a year or a telephone number."""
    return " ".join(words) in _names(digits) or _spells_in_groups(words, digits, len(digits) >= _PHONE_DIGITS)


def plain_words(words: Sequence[str]) -> list[str]:
    """The words without what varies between speakers: "a hundred and oh" becomes "one hundred zero"."""
    plain: list[str] = []
    for word, following in pairwise([*words, ""]):
        following = _SAME.get(following, following)
        follows_amount = bool(plain) and plain[-1].removesuffix("s") in (*SCALES, "dollar", "euro", "pound")
        if word == "a" and following in SCALES:
            plain.append("one")
        elif word in _REPEATS and following in ORDINALS:
            plain += [following] * (_REPEATS[word] - 1)
        elif not (word == "and" and follows_amount and following in _NAMES):
            plain += _SAME.get(word, word).split()
    return plain


def _runs(words: Sequence[str]) -> list[list[str]]:
    """Runs of number words, and of other words. Those lose what an abbreviation leaves open, such as a plural."""
    runs = []
    for is_number, group in groupby(plain_words(words), _NAMES.__contains__):
        run = list(group)
        if not is_number:
            run = [re.sub("tre$", "ter", word.removesuffix("s")) for word in run]
        runs.append(run)
    if runs[:2] == [["zero"], ["point"]]:
        del runs[0]
    if runs[-1:] in ([["cent"]], [["penny"]]) and len(runs) > 2:  # "three dollars fifty"
        del runs[-1]
    return runs


def _names(digits: str) -> set[str]:
    if not digits or len(digits) > _MAX_DIGITS or re.match("0.", digits):
        return set()
    number = int(digits)
    names = {cardinal_name(number), ordinal_name(number)}
    hundreds, rest = divmod(number, 100)
    if 10 < hundreds < 100:  # "twenty five hundred"
        names.add(f"{cardinal_name(hundreds)} hundred {cardinal_name(rest)}".removesuffix(" zero"))
    return names


def _spells_in_groups(words: Sequence[str], digits: str, allows_hundreds: bool) -> bool:
    if not digits or not words:
        return not digits and not words
    for size in range(1, min(len(digits), _MAX_GROUP_DIGITS) + 1):
        for name in map(str.split, _names(digits[:size])):
            rest = words[len(name) :]
            is_whole = allows_hundreds or size <= 2
            # "twenty three" is never 203.
            joins_next = name[-1] in TENS and digits[size:] and rest and rest[0] in _names(digits[size]) - {"zero"}
            is_group = list(words[: len(name)]) == name and is_whole and not joins_next
            if is_group and _spells_in_groups(rest, digits[size:], allows_hundreds):
                return True
    return False
