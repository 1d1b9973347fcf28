"""Whether a model's tokens must be mapped onto its lexicon's."""

from dataclasses import replace
from pathlib import Path

from phonebeam.core.errors import ModelError
from phonebeam.io.files import read_text
from phonebeam.io.lexicon import read_word_list
from phonebeam.ngram.word_model import WordModel
from phonebeam.vocabulary.arpabet import SOUNDS, is_arpabet, unstressed
from phonebeam.vocabulary.phone_sets import PhoneSet, english_phone_set, is_ipa
from phonebeam.vocabulary.phone_symbols import NOTHING, SILENCE, Reading
from phonebeam.vocabulary.tokens import Tokens


def phone_set_to_map(tokens: Tokens, lexicon: Path | None, lm: Path | None, lists_words: bool) -> PhoneSet | None:
    """None if the tokens can be used as they are. `lexicon` and `lm` are the user's own files.

    Raises:
        ModelError: They are the sounds of another language, and nothing says how its words sound.
    """
    names = [name.upper() for name in tokens.sounds]
    if sorted(names) == sorted(SOUNDS) and tokens.silence is not None:
        return None
    phone_set = english_phone_set(tokens)
    if phone_set is None:
        if lexicon is None and lm is None and is_ipa(tokens):
            raise ModelError(
                f"The tokens are IPA ({' '.join(tokens.sounds[-6:])}), but lack sounds of English. Give a lexicon in "
                "them, or build a model with `phonebeam train-lm --language`. To get the bare sounds, set lm to none."
            )
        return None
    if lexicon is not None and read_word_list(lexicon, tokens) is None:
        return phone_set if _needs_mapping(lexicon, tokens) else None
    if (lists_words or lexicon) and set(map(unstressed, names)) == SOUNDS and len(names) > len(SOUNDS):
        return None  # listed words get the tokens' own stress marks
    if lexicon is None and lm is not None and _has_words_in_ipa(lm):
        return None
    return phone_set


def tokens_for(phone_set: PhoneSet, english: Tokens) -> Tokens:
    """The tokens to search in: the set's own under ARPAbet's names, or else those that it is folded onto.

    The second differ from the set's in number, so that a frame's width tells which it has.
    """
    if phone_set.is_renaming:
        renamed = tuple(map(_arpabet_name, phone_set.tokens.names, phone_set.readings))
        return replace(phone_set.tokens, names=renamed, silence=renamed.index(SILENCE))
    widths = (len(phone_set.tokens), *(width for width, _ in phone_set.tokens.wider_forms))
    names = english.names
    while len(names) in widths:
        names += (f"<unused{len(names)}>",)
    return replace(english, names=names)


def _arpabet_name(name: str, reading: Reading) -> str:
    if reading and reading[0][0] != NOTHING:
        return reading[0][0]
    if reading or name[0] in "<[":
        return name
    return f"<{name}>"


def _needs_mapping(lexicon: Path, tokens: Tokens) -> bool:
    """Whether the lexicon is plain ARPAbet, and the tokens have fewer or other sounds."""
    lines = (line.partition(" #")[0].split() for line in read_text(lexicon, ModelError).split("\n"))
    uses = [name for fields in lines if fields and fields[0] != ";;;" for name in fields[1:] if name[0].isalpha()]
    used = frozenset(uses)
    if not is_arpabet(uses[:10_000]) or not set(map(unstressed, used)) <= SOUNDS | {"SIL"}:
        return False
    return not tokens.covers(used) or not set(map(unstressed, tokens.sounds)) <= SOUNDS


def _has_words_in_ipa(lm: Path) -> bool:
    words = [word for part in WordModel.load(lm, []).files for word in part.words()]
    return 2 * sum(map(str.isascii, words)) < len(words)
