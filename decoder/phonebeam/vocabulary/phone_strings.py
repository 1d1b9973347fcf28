"""A string of English sounds in IPA or in TIMIT's names, as ARPAbet."""

import re
from collections.abc import Sequence
from itertools import pairwise

from phonebeam.core.errors import LogitsError
from phonebeam.vocabulary.arpabet import VOWELS
from phonebeam.vocabulary.phone_symbols import (
    NOTHING,
    PAUSES,
    SILENCE,
    SPLIT_SOUNDS,
    STOPS,
    WORD_ENDS,
    Choice,
    arpabet_reading,
    ipa_readings,
    ipa_symbols,
)
from phonebeam.vocabulary.tokens import Tokens

_IPA_LETTER = re.compile("[æðŋθ\u0250-\u02ff\u1d00-\u1d7f]")
# Signs that no usual alphabet has, or a run of short names.
_NO_WORDS = re.compile(r"[ɪʊʌɹɾɑɒɚɝɜɡˈˌː]|(?<!\S)(\S{1,3}\s+){3}")
_MARKUP = re.compile(r"<(unk|spn|pad|/?s|blank)>|\[(unk|pad|spn)\]|\([a-z]{2}(-[a-z]+)?\)", re.IGNORECASE)
_LIST_PUNCTUATION = re.compile(r"""[,;'"]|^\s*\[(?!sil\])|(?<!\[sil)\]\s*$""", re.IGNORECASE)
_MIN_LONE_SHARE = 0.75
_MIN_VOWELS = 6  # beside so many of a, e and o, English has a vowel that the Latin alphabet lacks
_MIN_STOPS = 4
_MAX_NAME_LENGTH = 6
_OTHER_LANGUAGE = "For another language, use a model of that language."


def english_sounds(text: str) -> list[Choice] | None:
    """Each sound as the phonemes that it can be. None if the text is neither IPA nor TIMIT's or ARPAbet's names.

    Raises:
        LogitsError: It is IPA, but not of English.
    """
    text = _MARKUP.sub("", text).replace("|", " | ")
    names = _LIST_PUNCTUATION.sub(" ", text).lower().split()
    if all(name in PAUSES | WORD_ENDS or arpabet_reading(name) for name in names):
        return _from_arpabet(names)
    return _from_ipa(text)


def are_sounds(strings: Sequence[str]) -> bool:
    """Whether most of these strings are phones, and not words. A short one, such as "oh", can be either."""
    filled = [text for text in strings if text.strip()]
    count = 0
    for text in filled:
        try:
            sounds = english_sounds(text) or ()
        except LogitsError:
            continue
        count += any(choice[0] in VOWELS for choice in sounds) and bool(_NO_WORDS.search(text))
    return 2 * count > len(filled)


def cut_into(text: str, tokens: Tokens) -> list[str]:
    """IPA as the names of tokens, the longest first and without marks that they lack. Empty if they lack a phone."""
    names = []
    while text:
        size = next((size for size in range(_MAX_NAME_LENGTH, 0, -1) if text[:size] in tokens.names), 0)
        if size and text[:size] != tokens.names[tokens.blank]:
            names.append(text[:size])
        elif ipa_symbols(text[0]):
            return []
        text = text[size or 1 :]
    return names


def ipa_in_tokens(text: str, tokens: Tokens) -> list[str] | None:
    """A string of IPA as the names of a model's own phones, with | between words. None if they lack one."""
    items = [
        [item] if item.lower() in ("sil", "|") else cut_into(item, tokens) for item in text.replace("|", " | ").split()
    ]
    if not all(items):
        return None
    has_ends = any(item[0].lower() in ("sil", "|") for item in items)
    is_spaced = sum(len(item) == 1 for item in items) >= _MIN_LONE_SHARE * len(items)
    between = [] if has_ends or is_spaced or tokens.silence is None else ["|"]
    return [name for item in items for name in (*item, *between)]


def has_silent_closures(names: Sequence[str]) -> bool:
    """Whether this is a string of TIMIT's 39, which have a silence before each stop."""
    before_stops = [before for before, name in pairwise(["sil", *names]) if name.upper() in STOPS]
    enough = 1 if "dx" in names else _MIN_STOPS
    return len(before_stops) >= enough and set(before_stops) == {"sil"} and not {"|", "ao", "zh"} & set(names)


def _from_arpabet(names: Sequence[str]) -> list[Choice]:
    is_folded = has_silent_closures(names)
    # TIMIT's pauses are too few to be the ends of its words.
    is_timit = is_folded or any(name in ("h#", "pau") or name.endswith("cl") for name in names)
    sounds: list[Choice] = []
    for name, following in pairwise([*names, ""]):
        is_released = name.endswith("cl") and (following == name[0] or name[0] + following in ("tch", "djh"))
        if name in WORD_ENDS or (name in PAUSES and not is_timit):
            sounds.append((SILENCE,))
        elif is_folded and name in ("aa", "sh"):
            sounds.append((name.upper(), {"aa": "AO", "sh": "ZH"}[name]))
        elif not is_released:
            sounds += arpabet_reading(name) or ()
    return [choice for choice in sounds if choice != (NOTHING,)]


def _from_ipa(text: str) -> list[Choice] | None:
    words = _ipa_words(text)
    if words is None:
        return None
    used = {symbol for word in words for symbol in word}
    table = ipa_readings(used, may_be_british="ː" in text and not _has_final_r(words))
    if unknown := sorted(used - table.keys()):
        if not _IPA_LETTER.search(text):
            return None
        raise LogitsError(f"The string is IPA, but {unknown[0]!r} is not a sound of English. {_OTHER_LANGUAGE}")
    vowels = [symbol for word in words for symbol in word if table[symbol][0][0] in VOWELS]
    is_plain = all(vowel[0] in "aeiou" for vowel in vowels) and "ː" not in text
    if is_plain and sum(vowel in ("a", "e", "o") for vowel in vowels) >= _MIN_VOWELS:
        raise LogitsError(f"The string is IPA, but its vowels are not those of English. {_OTHER_LANGUAGE}")
    sounds: list[Choice] = []
    for word in words:
        if sounds:
            sounds.append((SILENCE,))
        for choice in (choice for symbol in word for choice in table[symbol]):
            # espeak writes a vowel's R again before the next vowel.
            if choice == ("R",) and sounds and sounds[-1][0] in ("ER", "R"):
                sounds.append(("R", NOTHING))
            else:
                sounds.append(choice)
    return sounds


def _ipa_words(text: str) -> list[list[str]] | None:
    """Each word's symbols. Spaces stand either between words or between sounds."""
    ends = PAUSES | WORD_ENDS
    items = [ipa_symbols(item) for item in text.split() if item.lower() not in ends]
    lone = sum(len(symbols) <= 1 for symbols in items)
    if lone < len(items) and not _IPA_LETTER.search(text):
        return None  # plain words
    is_spaced = lone >= _MIN_LONE_SHARE * len(items)
    if len(items) < len(text.split()):
        groups = " ".join("\n" if item.lower() in ends else item for item in text.split()).split("\n")
    elif is_spaced:
        groups = re.split(r"\s{2,}", text)
    else:
        groups = text.split()
    words = [[symbol for item in group.split() for symbol in ipa_symbols(item)] for group in groups]
    return [_joined(word, {symbol for symbols in items for symbol in symbols}) for word in words if word]


def _joined(symbols: list[str], used: set[str]) -> list[str]:
    """With one symbol for a sound that is written as two, unless the string also has it as one."""
    joined: list[str] = []
    for symbol in symbols:
        pair = "".join([*joined[-1:], symbol])
        if joined and pair in SPLIT_SOUNDS and pair not in used and _may_join(pair, used):
            joined[-1] = pair
        else:
            joined.append(symbol)
    return joined


def _may_join(pair: str, used: set[str]) -> bool:
    if SPLIT_SOUNDS[pair] == "ER":
        return not {"ɚ", "ɝ"} & used
    return pair[1] not in "jw"  # those more often begin the next syllable


def _has_final_r(words: Sequence[Sequence[str]]) -> bool:
    """Whether an R is said that no vowel follows."""
    return any(re.search("[rɹ]([^aeiouæɑɒɔəɛɜɪʊʌɐᵻ]|$)", "".join(word)) for word in words)
