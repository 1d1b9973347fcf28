"""Another phone set's columns, as the phonemes of an English lexicon."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

from phonebeam.vocabulary.arpabet import SOUNDS, VOWELS
from phonebeam.vocabulary.phone_symbols import (
    MERGED_SOUNDS,
    NOTHING,
    PAUSES,
    SILENCE,
    SPLIT_SOUNDS,
    STOPS,
    WORD_ENDS,
    Reading,
    arpabet_reading,
    ipa_readings,
    ipa_symbols,
    is_rare,
)
from phonebeam.vocabulary.spelling import word_mark
from phonebeam.vocabulary.tokens import Tokens

_MAX_SYMBOLS = 1000
_MAX_SYMBOLS_WITH_MARKS = 300
_MIN_ARPABET_SHARE = 0.9
_MAX_FOREIGN_LETTERS = 0.25
_MIN_IPA_SIGNS = 3
# Many alphabets have ɛ, ɔ, ŋ or ʃ as letters, but hardly any has these.
_IPA_SIGNS = "ːˈˌɡɹɾʁʎʝɲʊɪʌɑɐɚɜβθðɣɕʑʂʐ\u0361"
_SURE_IPA_SIGNS = "ːˈˌɡɹɾʁʎʝɚɜ\u0361"
_CLOSURES = {"bcl": "B", "dcl": "D JH", "gcl": "G", "pcl": "P", "tcl": "T CH", "kcl": "K"}

Joins = dict[tuple[int, int], str]


@dataclass(frozen=True)
class PhoneSet:
    """A model's tokens that are English sounds under other names, or cut in other ways."""

    tokens: Tokens
    readings: tuple[Reading, ...]  # of each column; empty for one that stands for nothing English
    # Two columns in a row that can be one phoneme. NOTHING means that the first can be a part of the second.
    joins: Mapping[tuple[int, int], str]
    foreign: tuple[str, ...]
    marks_words: bool  # whether some column can stand between all words

    @property
    def is_renaming(self) -> bool:
        """Whether each phoneme and the silence has one column, and the others are blanks or markup."""
        blanks = (self.tokens.blank, *self.tokens.other_blanks)
        sounds = [reading for column, reading in enumerate(self.readings) if reading and column not in blanks]
        is_whole = sorted(sounds) == [((name,),) for name in sorted({*SOUNDS, SILENCE})]
        return is_whole and not self.foreign

    @property
    def notices(self) -> tuple[str, ...]:
        if not self.foreign:
            return ()
        return (
            f"The tokens are read as English sounds, but {len(self.foreign):,} of them are not usual in English "
            f"({' '.join(self.foreign[:8])}). For another language, give its lexicon.",
        )


def english_phone_set(tokens: Tokens) -> PhoneSet | None:
    """None unless the tokens are IPA, TIMIT's or ARPAbet, and can say every phoneme of English."""
    if len(tokens) > _MAX_SYMBOLS or _are_pieces(tokens):
        return None
    special = _special_readings(tokens)
    names = {column: name for column, name in enumerate(tokens.names) if column not in special}
    known = {column: reading for column, name in names.items() if (reading := arpabet_reading(name))}
    if len(known) >= _MIN_ARPABET_SHARE * len(names):
        foreign = [name for column, name in names.items() if column not in known]
        joins = _closure_joins(names, known)
    else:
        symbols = {column: ipa_symbols(name) for column, name in names.items()}
        known = _ipa_columns(symbols)
        foreign = [name for column, name in names.items() if column not in known or any(map(is_rare, symbols[column]))]
        if _is_alphabet(names.values(), foreign):
            return None
        joins = _ipa_joins(symbols, known)
    if (renamed := _renamed(known)) is not None:
        known = renamed
        joins = {}
    lacking = SOUNDS - _phonemes(known.values()) - set(joins.values())
    if not all(MERGED_SOUNDS.get(phoneme) in SOUNDS - lacking for phoneme in lacking):
        return None
    readings = special | {column: _with_merged(reading, lacking) for column, reading in known.items()}
    silences = [tokens.names[column].lower() for column, reading in special.items() if reading == ((SILENCE,),)]
    if lacking >= {"AO", "ZH"}:
        joins |= _silent_closures(tokens, known)
    by_column = tuple(readings.get(column, ()) for column in range(len(tokens)))
    is_timit = not set(names.values()).isdisjoint(_CLOSURES)
    marks_words = not WORD_ENDS.isdisjoint(silences) or (bool(silences) and not is_timit)
    return PhoneSet(tokens, by_column, joins, tuple(foreign), marks_words)


def is_ipa(tokens: Tokens) -> bool:
    """Whether these are sounds of some language in IPA, and not its letters."""
    text = "".join(tokens.sounds)
    if len(tokens) > _MAX_SYMBOLS_WITH_MARKS or _are_pieces(tokens):
        return False
    return sum(sign in text for sign in _IPA_SIGNS) >= _MIN_IPA_SIGNS and any(sign in text for sign in _SURE_IPA_SIGNS)


def _are_pieces(tokens: Tokens) -> bool:
    """A word mark that is only ever a token of its own is a separator."""
    return word_mark([name for name in tokens.names if name not in WORD_ENDS]) is not None


def _special_readings(tokens: Tokens) -> dict[int, Reading]:
    readings: dict[int, Reading] = {}
    for column, name in enumerate(tokens.names):
        if column == tokens.blank or column in tokens.other_blanks:
            readings[column] = ((NOTHING,),)
        elif column == tokens.silence or name.lower() in PAUSES | WORD_ENDS:
            readings[column] = ((SILENCE,),)
        elif name[0] + name[-1] in ("<>", "[]") or name.lower() in ("spn", "nsn", "unk"):
            readings[column] = ()
        elif not ipa_symbols(name) or name in ("\u0329", "\u032c"):
            readings[column] = ((NOTHING,),)
    return readings


def _ipa_columns(symbols: Mapping[int, Sequence[str]]) -> dict[int, Reading]:
    table = ipa_readings({symbol for parts in symbols.values() for symbol in parts})
    return {
        column: tuple(choice for symbol in parts for choice in table[symbol])
        for column, parts in symbols.items()
        if all(symbol in table for symbol in parts)
    }


def _is_alphabet(names: Collection[str], foreign: Collection[str]) -> bool:
    """The letters of many languages together include all of English's IPA."""
    has_marks = len(names) <= _MAX_SYMBOLS_WITH_MARKS and "ɹ" in names and "ɾ" in names
    has_long_symbols = sum(len(name) > 1 for name in names) > len(names) / 10
    return len(foreign) > _MAX_FOREIGN_LETTERS * len(names) and not (has_marks or has_long_symbols)


def _renamed(known: Mapping[int, Reading]) -> dict[int, Reading] | None:
    """With one symbol for each phoneme, no symbol is in doubt."""
    firsts = {column: reading[0][0] for column, reading in known.items()}
    if sorted(firsts.values()) != sorted(SOUNDS):
        return None
    return {column: ((phoneme,),) for column, phoneme in firsts.items()}


def _closure_joins(names: Mapping[int, str], known: Mapping[int, Reading]) -> Joins:
    """TIMIT writes a stop as its closure and then its release, and either can be missing."""
    return {
        (first, second): reading[0][0]
        for (first, name), (second, reading) in product(names.items(), known.items())
        if reading[0][0] in _CLOSURES.get(name.lower(), "").split() and names[second].lower() == reading[0][0].lower()
    }


def _silent_closures(tokens: Tokens, known: Mapping[int, Reading]) -> Joins:
    """TIMIT's 39 call a stop's closure a silence."""
    pauses = [column for column, name in enumerate(tokens.names) if name.lower() in PAUSES]
    stops = [column for column, reading in known.items() if reading[0] in [(stop,) for stop in STOPS]]
    return dict.fromkeys(product(pauses, stops), NOTHING)


def _ipa_joins(symbols: Mapping[int, Sequence[str]], known: Mapping[int, Reading]) -> Joins:
    single = {column: parts[0] for column, parts in symbols.items() if len(parts) == 1 and column in known}
    whole = {known[column][0][0] for column, symbol in single.items() if symbol not in ("e", "o", "ɜ")}
    joins = {}
    for (first, before), (second, after) in product(single.items(), repeat=2):
        phoneme = SPLIT_SOUNDS.get(before + after)
        if phoneme and phoneme not in whole:
            joins[first, second] = phoneme
    # espeak writes a vowel's R again before the next vowel.
    plain_rs = [column for column, reading in known.items() if reading == (("R",),)]
    for (first, reading), second in product(known.items(), plain_rs):
        if reading[0][0] in VOWELS and reading[-1] in (("ER",), ("R",)):
            joins[first, second] = reading[-1][0]
    return joins


def _phonemes(readings: Collection[Reading]) -> set[str]:
    return {phoneme for reading in readings if reading for phoneme in reading[0]}


def _with_merged(reading: Reading, lacking: Collection[str]) -> Reading:
    return tuple(
        (*choice, *(phoneme for phoneme in sorted(lacking) if MERGED_SOUNDS[phoneme] == choice[0]))
        for choice in reading
    )
