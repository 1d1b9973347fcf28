"""How one hotword is said. That does not depend on the others, so a model works it out once."""

import itertools
from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from typing import Literal, NamedTuple, Self

from phonebeam.core.errors import HotwordError, PronunciationError
from phonebeam.core.hotword_entry import REMEMBERED_HOTWORDS, HotwordEntry
from phonebeam.ctc.model.model import Model
from phonebeam.ctc.model.pronouncing import (
    SpokenWord,
    guessed_variants,
    is_acronym,
    look_up,
    possessive,
    pronounce_text,
    with_letter_names,
)
from phonebeam.ctc.model.units import Runs
from phonebeam.decoding.hotwords import Hotword, bonus_in_use
from phonebeam.io.lexicon import MAX_PRONUNCIATION_TOKENS
from phonebeam.vocabulary.tokens import Pronunciation

Pieces = list[tuple[str, list[SpokenWord]]]  # each part of a text between spaces, with the words that it is said as


class FormWord(NamedTuple):
    """A `SpokenWord`, whose pronunciations are also packed for `Runs.joined`."""

    text: str
    word_id: int | None
    pronunciations: tuple[Pronunciation, ...]
    packed: bytes


class SpokenForm(NamedTuple):
    """One or more words. Each piece of the user's spelling stands for a count of them."""

    words: tuple[FormWord, ...]
    pieces: tuple[tuple[str, int], ...]

    @classmethod
    def of(cls, words: Iterable[SpokenWord], pieces: Iterable[tuple[str, int]]) -> Self:
        return cls(tuple(FormWord(*word, Runs.packed(word.pronunciations)) for word in words), tuple(pieces))


class _Sounds(NamedTuple):
    form: SpokenForm
    other_forms: tuple[SpokenForm, ...]
    shown: tuple[str, ...]  # its pronunciations as text
    source: Literal["lexicon", "given", "guessed"]


class PronouncedHotword(NamedTuple):
    hotword: Hotword
    form: SpokenForm
    other_forms: tuple[SpokenForm, ...]
    notices: tuple[str, ...]


class HotwordPronouncer:
    """Remembers its answers, so that a list with one more hotword pronounces only that one."""

    def __init__(self, model: Model) -> None:
        self.pronounce = lru_cache(REMEMBERED_HOTWORDS)(self._pronounce)
        # An entry changes with its bonus and its line in a file, and its sounds do not.
        self._sounds = lru_cache(REMEMBERED_HOTWORDS)(partial(_sounds, model))

    def _pronounce(self, entry: HotwordEntry, default_bonus: float) -> PronouncedHotword:
        notices: list[str] = []
        bonus = bonus_in_use(entry, default_bonus, notices)
        try:
            form, other_forms, shown, source = self._sounds(entry.text, entry.pronunciations, bonus > 0)
        except PronunciationError as error:
            hint = "" if entry.pronunciations else " Give its pronunciation."
            raise HotwordError(f"{entry.location}{error}{hint}") from None
        return PronouncedHotword(Hotword(entry.text, bonus, shown, source, entry), form, other_forms, tuple(notices))


def _sounds(model: Model, text: str, pronunciations: tuple[str, ...], is_favoured: bool) -> _Sounds:
    """Only a hotword that `is_favoured` gets other forms, and more pronunciations than the usual or given ones."""
    pieces = _given_pieces(text, pronunciations, model) if pronunciations else _looked_up_pieces(text, model)
    words = [word for _, spoken in pieces for word in spoken]
    if is_favoured and not pronunciations:
        names = {word.text for piece, spoken in pieces for word in spoken if len(words) == 1 or piece[0].isupper()}
        words = [_with_guessed_variants(word, model) if word.text in names else word for word in words]
        if len(words) == 1 and is_acronym(text):
            words = [with_letter_names(words[0], model)]
    form = SpokenForm.of(words, [(piece, len(spoken)) for piece, spoken in pieces])
    others: tuple[SpokenForm, ...] = ()
    if is_favoured and len(words) == 1:
        others = tuple(_other_forms(text, words[0], model))
    if pronunciations:
        return _Sounds(form, others, _shown(words, model), "given")
    is_guessed = any(word.word_id is None for word in words)
    return _Sounds(form, others, _shown(words, model), "guessed" if is_guessed else "lexicon")


def _other_forms(text: str, word: SpokenWord, model: Model) -> Iterator[SpokenForm]:
    """A name's possessive, and an acronym with its letters said apart."""
    if not model.normaliser.is_english or not text.isalpha():
        return
    if is_acronym(text):
        letters = list(filter(None, (look_up(letter, model) for letter in text.lower())))
        if len(letters) == len(text):
            yield SpokenForm.of(letters, [(text, len(letters))])
    # The possessive of Rose would replace "roses".
    has_plural = any(model.lexicon.find(text + ending) is not None for ending in ("s", "es"))
    if (text[0].isupper() or word.word_id is None) and not has_plural and (spoken := possessive(word, model)):
        yield SpokenForm.of([spoken], [(f"{text}'s", 1)])


def _with_guessed_variants(word: SpokenWord, model: Model) -> SpokenWord:
    """Add guessed pronunciations, since names vary. One that belongs to another word is left out."""
    if word.word_id is None:
        return word
    guesses = (guess for guess in guessed_variants(word, model) if guess not in word.pronunciations)
    unused = itertools.filterfalse(model.has_pronunciation, guesses)
    return word._replace(pronunciations=(*word.pronunciations, *unused))


def _looked_up_pieces(text: str, model: Model) -> Pieces:
    pieces = [(piece, spoken) for piece, spoken in pronounce_text(text, model) if spoken]
    if not pieces:
        raise PronunciationError(f"{text!r} has nothing to say aloud.")
    return pieces


def _given_pieces(text: str, pronunciations: tuple[str, ...], model: Model) -> Pieces:
    """A word of the lexicon keeps its usual pronunciations beside the given ones."""
    by_variant = [_split_words(phonemes, text, model) for phonemes in pronunciations]
    pieces = []
    for piece, given in zip(text.split(), zip(*by_variant, strict=True), strict=True):
        known = look_up(piece, model) or SpokenWord(piece.casefold(), None, ())
        variants = dict.fromkeys(itertools.chain(*given, known.pronunciations))
        pieces.append((piece, [known._replace(pronunciations=tuple(variants))]))
    return pieces


def _split_words(phonemes: str, text: str, model: Model) -> list[list[Pronunciation]]:
    """Each word's pronunciations. There are several only where the tokens need stress that `phonemes` lacks."""
    tokens = model.tokens
    count = len(text.split())
    names = phonemes.replace("|", " | ").split()
    if len(names) > MAX_PRONUNCIATION_TOKENS:
        raise PronunciationError(f"the pronunciation of {text!r} has more than {MAX_PRONUNCIATION_TOKENS} tokens.")
    groups = [names]
    if count > 1:
        runs = itertools.groupby(names, lambda name: name.upper() in ("|", "SIL"))
        groups = [list(run) for is_gap, run in runs if not is_gap]
    try:
        words = [variants for variants in map(tokens.stress_patterns, groups) if variants[0]]
    except KeyError as unknown:
        raise PronunciationError(
            f"the pronunciation of {text!r} uses {unknown}, which is not a sound of this model."
        ) from None
    if len(words) != count:
        raise PronunciationError(
            f"the pronunciation of {text!r} needs sounds for {count} word(s), with | between words."
        )
    return words


def _shown(words: list[SpokenWord], model: Model) -> tuple[str, ...]:
    """Enough rows to show each word's every pronunciation; the search takes any combination."""
    by_word = [list(dict.fromkeys(map(" ".join, map(model.tokens.spell, word.pronunciations)))) for word in words]
    return tuple(
        " | ".join(variants[min(row, len(variants) - 1)] for variants in by_word)
        for row in range(max(map(len, by_word)))
    )
