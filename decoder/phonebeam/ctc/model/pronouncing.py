"""From written words to a model's tokens: by its lexicon where it can, and otherwise by guessing."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from phonebeam.core.errors import PronunciationError
from phonebeam.core.scripts import has_unspaced, split_characters
from phonebeam.ctc.model.respelling import Respeller
from phonebeam.text.alignment import read_in_context
from phonebeam.text.corrections import PUNCTUATION
from phonebeam.vocabulary.alphabet import Alphabet
from phonebeam.vocabulary.lexicon import WordList
from phonebeam.vocabulary.plain_text import plain_letters
from phonebeam.vocabulary.tokens import Pronunciation, Tokens

_GUESSES = 3
_GUESS_MARGIN = 1.5  # log10
_VARIANT_MARGIN = 2.0
_MAX_WORD_LENGTH = 60
_MAX_ACRONYM_LENGTH = 5
_MAX_UNSPACED_LENGTH = 20
_SPELLED_ALOUD = re.compile(r"\W*[A-Za-z](-[A-Za-z]){2,}\W*")


class Dictionary(WordList):
    """A word list that can also guess at other words."""

    @cached_property
    def respeller(self) -> Respeller:
        return Respeller(self)


class SpokenWord(NamedTuple):
    text: str
    word_id: int | None  # None if the lexicon lacks it
    pronunciations: tuple[Pronunciation, ...]


def pronounce_text(text: str, model: Dictionary) -> list[tuple[str, list[SpokenWord]]]:
    """Each piece of a text between spaces, and the words that it is said as there."""
    return [
        (written, [word for part in reading.split() for word in pronounce(part, model)])
        for written, reading in zip(text.split(), readings(text, model), strict=True)
    ]


def readings(text: str, model: Dictionary) -> list[str]:
    """Each piece of a text between spaces, spelled out where its neighbours change how it is said."""
    return read_in_context(without_shouting(text, model), model.normaliser)


def without_shouting(text: str, model: Dictionary) -> str:
    """In a sentence that is all capitals, "US" is the word "us"."""
    pieces = text.split()
    if len(pieces) < 2 or not text.isupper():
        return text
    return " ".join(
        piece.lower() if model.lexicon.is_homograph(piece.strip(PUNCTUATION)) else piece for piece in pieces
    )


def pronounce(written: str, model: Dictionary) -> list[SpokenWord]:
    """The words that a piece of text without spaces is said as: one for "Zoë", three for "1984", none for "-"."""
    if _SPELLED_ALOUD.fullmatch(written) and (names := letter_names(re.sub(r"\W", "", written).lower(), model)):
        return names
    if model.lexicon.find(written) is not None:
        texts = [written]
    elif model.lexicon.is_homograph(written.strip(PUNCTUATION)):
        texts = [written.strip(PUNCTUATION)]
    elif model.alphabet and _has_own_digits(written, model.alphabet):
        texts = [plain_letters(written)]
    else:
        texts = [part for text in model.normaliser(written) for part in _unspaced_words(text, model)]
    words = [look_up(text, model) or _guess(text, written.isupper(), model) for text in texts]
    if model.alphabet and len(words) == 1 and not written.isascii():  # the model may write accents that the LM lacks
        variants = filter(None, (*words[0].pronunciations, model.alphabet.cut(written)))
        return [words[0]._replace(pronunciations=tuple(dict.fromkeys(variants)))]
    return words


def _has_own_digits(written: str, alphabet: Alphabet) -> bool:
    """Whether a text has digits, and the model writes digits."""
    return any(map(str.isdecimal, written)) and alphabet.has_digits and not has_unspaced(written)


def _unspaced_words(text: str, model: Dictionary) -> Iterator[str]:
    """A run in a script without spaces as the longest known words. Pieces of several characters could cross those."""
    if not has_unspaced(text) or (model.alphabet and model.alphabet.has_unspaced_pieces):
        yield text
        return
    parts = split_characters(text)
    start = 0
    while start < len(parts):
        ends = range(min(start + _MAX_UNSPACED_LENGTH, len(parts)), start, -1)
        end = next((end for end in ends if model.lexicon.find("".join(parts[start:end])) is not None), start + 1)
        yield "".join(parts[start:end])
        start = end


def letter_names(letters: str, model: Dictionary) -> list[SpokenWord]:
    """Empty unless the lexicon has them all. A letter's name is its last pronunciation: "a" is AH, then EY."""
    names = []
    for letter in letters:
        word = look_up(letter, model)
        if word is None:
            return []
        names.append(word._replace(pronunciations=word.pronunciations[-1:]))
    return names


def is_acronym(text: str) -> bool:
    return text.isupper() and text.isalpha() and 1 < len(text) <= _MAX_ACRONYM_LENGTH


def with_letter_names(word: SpokenWord, model: Dictionary) -> SpokenWord:
    """The word, which can also be said as its letters' names in one run."""
    pronunciations = (*word.pronunciations, *acronym_sounds(word.text, model)[:1])
    return word._replace(pronunciations=tuple(dict.fromkeys(pronunciations)))


def acronym_sounds(letters: str, model: Dictionary) -> tuple[Pronunciation, ...]:
    """The letters' names in one run, and then with pauses between them. Empty unless the model can say them."""
    if model.alphabet:
        return ()
    apart = tuple(token for name in letter_names(letters.lower(), model) for token in name.pronunciations[0])
    together = model.tokens.pronunciation(model.tokens.spell(apart))
    return tuple(dict.fromkeys(filter(None, (together, apart))))


def possessive(word: SpokenWord, model: Dictionary) -> SpokenWord | None:
    """An English word with 's, if the model's tokens can say that."""
    text = f"{word.text}'s"
    pronunciations = []
    if model.alphabet:
        pronunciations.append(model.alphabet.cut(text))
    elif model.respeller.is_english:
        pronunciations += (with_s_ending(pronunciation, model.tokens) for pronunciation in word.pronunciations)
    if not any(pronunciations):
        return None
    known = look_up(text, model) or SpokenWord(text, None, ())
    return known._replace(pronunciations=tuple(dict.fromkeys([*known.pronunciations, *pronunciations])))


def with_s_ending(pronunciation: Pronunciation, tokens: Tokens) -> Pronunciation:
    """The sounds of an English word's possessive or regular plural. Pauses inside it stay."""
    sounds = [tokens.names[token] for token in pronunciation]
    if tokens.silence is not None:
        sounds.pop()
    return tokens.stress_patterns([*sounds, *_s_ending(sounds[-1])])[0]


def _s_ending(last_sound: str) -> list[str]:
    if last_sound.upper() in ("S", "Z", "SH", "ZH", "CH", "JH"):
        return ["IH", "Z"]
    if last_sound.upper() in ("P", "T", "K", "F", "TH"):
        return ["S"]
    return ["Z"]


def guessed_variants(word: SpokenWord, model: Dictionary) -> tuple[Pronunciation, ...]:
    """Guessed pronunciations of a word that the lexicon has."""
    if model.alphabet or not model.respeller.is_english or len(word.text) > _MAX_WORD_LENGTH:
        return ()
    return tuple(model.respeller.pronunciations(word.text.lower(), _GUESSES + 1, _VARIANT_MARGIN))


def look_up(text: str, model: Dictionary) -> SpokenWord | None:
    word_id = model.lexicon.find(text)
    if word_id is None:
        return None
    return SpokenWord(text, word_id, model.lexicon.pronunciations[word_id])


def _guess(word: str, in_capitals: bool, model: Dictionary) -> SpokenWord:
    if len(word) > _MAX_WORD_LENGTH:
        raise PronunciationError(f"{word[:20]!r}... is longer than the limit of {_MAX_WORD_LENGTH} letters.")
    if model.alphabet:
        variants = [model.alphabet.cut(word)]
    else:
        variants = model.respeller.pronunciations(word, _GUESSES, _GUESS_MARGIN)
    guess = SpokenWord(word, None, tuple(dict.fromkeys(variants)))
    if in_capitals and len(word) <= _MAX_ACRONYM_LENGTH:
        guess = with_letter_names(guess, model)
    if any(guess.pronunciations):
        return guess
    raise PronunciationError(f"{word!r} is not in the lexicon, and its pronunciation cannot be guessed.")
