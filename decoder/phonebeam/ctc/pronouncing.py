"""From written words to a model's tokens: by its lexicon where it can, and otherwise by guessing."""

from contextlib import suppress
from typing import NamedTuple

from phonebeam.core.errors import PronunciationError
from phonebeam.core.vocabulary import Dictionary, Pronunciation
from phonebeam.ctc import g2p

_GUESSES = 3
_GUESS_MARGIN = 1.5  # log10
_LONGEST_WORD = 60
_LONGEST_ACRONYM = 5


class SpokenWord(NamedTuple):
    text: str
    word_id: int | None  # None if the lexicon lacks it
    pronunciations: tuple[Pronunciation, ...]


def pronounce(written: str, model: Dictionary) -> list[SpokenWord]:
    """The words that a piece of text without spaces is said as: one for "Zoë", three for "1984", none for "-"."""
    texts = [written] if model.lexicon.find(written) is not None else model.normaliser(written)
    return [look_up(text, model) or _guess(text, written.isupper(), model) for text in texts]


def look_up(text: str, model: Dictionary) -> SpokenWord | None:
    word_id = model.lexicon.find(text)
    return None if word_id is None else SpokenWord(text, word_id, model.lexicon.pronunciations[word_id])


def _guess(word: str, in_capitals: bool, model: Dictionary) -> SpokenWord:
    if len(word) > _LONGEST_WORD:
        raise PronunciationError(f"{word[:20]!r}... is longer than the limit of {_LONGEST_WORD} letters.")
    tokens, guesser = model.tokens, g2p.english()
    guesses = [tuple(word)]  # a model that spells has letters for tokens
    if guesser.phonemes <= tokens.unstressed_names:
        guesses = guesser.guess(word, _GUESSES, _GUESS_MARGIN)
        letters = [look_up(letter, model) for letter in word] if in_capitals else []
        if 0 < len(letters) <= _LONGEST_ACRONYM and all(letters):
            # A letter's name is its last pronunciation: "a" is AH, then EY.
            guesses.append(sum((tokens.spell(letter.pronunciations[-1]) for letter in letters if letter), ()))
    with suppress(KeyError):
        if guesses:
            ways = (way for guess in guesses for way in tokens.stress_patterns(guess))
            return SpokenWord(word, None, tuple(dict.fromkeys(ways)))
    raise PronunciationError(f"{word!r} is not in the lexicon, and its pronunciation cannot be guessed.")
