"""Tie hotwords to a model: word ids, pronunciations and bonuses."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from phonebeam.core.errors import HotwordError, PronunciationError
from phonebeam.core.hotword_entry import HotwordEntry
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
from phonebeam.decoding.hotwords import Hotword, bonus_in_use
from phonebeam.io.lexicon import MAX_PRONUNCIATION_TOKENS
from phonebeam.vocabulary.tokens import Pronunciation


class Phrase(NamedTuple):
    """One or more word ids. Each piece of the user's spelling stands for a count of them."""

    words: tuple[int, ...]
    bonus: float
    pieces: tuple[tuple[str, int], ...]


@dataclass
class HotwordSet:
    """Word ids count the lexicon's words, the unknown word, and then `new_words`."""

    hotwords: list[Hotword] = field(default_factory=list)
    phrases: list[Phrase] = field(default_factory=list)  # one for each hotword, and then their other forms
    new_words: dict[str, int] = field(default_factory=dict)
    pronunciations: dict[int, dict[Pronunciation, None]] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)

    def lm_words(self, model: Model) -> dict[int, int]:
        """The n-gram's id for each word of the hotwords."""
        added = dict(zip(self.new_words.values(), model.ngram.add_words(list(self.new_words)), strict=True))
        return {word: added[word] if word in added else int(model.ngram.word_ids[word]) for word in self.pronunciations}


def resolve(entries: Iterable[HotwordEntry], model: Model, default_bonus: float) -> HotwordSet:
    resolved = HotwordSet()
    seen: dict[tuple[int, ...], HotwordEntry] = {}
    forms: list[tuple[str, list[SpokenWord], float]] = []
    for entry in entries:
        if entry.is_only_sentence:
            continue
        try:
            pieces = _pieces(entry, model)
        except PronunciationError as error:
            hint = "" if entry.pronunciations else " Give its pronunciation."
            raise HotwordError(f"{entry.location}{error}{hint}") from None
        words = [word for _, spoken in pieces for word in spoken]
        requested_bonus = default_bonus if entry.bonus is None else entry.bonus
        if not entry.pronunciations and requested_bonus > 0:
            names = {word.text for text, spoken in pieces for word in spoken if len(words) == 1 or text[0].isupper()}
            words = [_with_guessed_variants(word, model) if word.text in names else word for word in words]
            if len(words) == 1 and is_acronym(entry.text):
                words = [with_letter_names(words[0], model)]
        ids = tuple(_add_word(resolved, word, model) for word in words)
        earlier = seen.setdefault(ids, entry)
        if earlier is not entry:
            if earlier[:3] == entry[:3]:
                continue
            raise HotwordError(f"{entry.location}{entry.text!r} repeats {earlier.text!r}. Keep one of them.")

        bonus = bonus_in_use(entry, default_bonus, resolved.notices)
        resolved.phrases.append(Phrase(ids, bonus, tuple((text, len(spoken)) for text, spoken in pieces)))
        resolved.hotwords.append(_describe(entry, bonus, words, model))
        if bonus > 0 and len(words) == 1:
            forms += ((text, spoken, bonus) for text, spoken in _other_forms(entry.text, words[0], model))
    for text, spoken, bonus in forms:
        ids = tuple(_add_word(resolved, word, model) for word in spoken)
        if ids not in seen:
            resolved.phrases.append(Phrase(ids, bonus, ((text, len(ids)),)))
    del resolved.notices[3:]
    return resolved


def _other_forms(text: str, word: SpokenWord, model: Model) -> Iterator[tuple[str, list[SpokenWord]]]:
    """A name's possessive, and an acronym with its letters said apart."""
    if not model.normaliser.is_english or not text.isalpha():
        return
    if is_acronym(text):
        letters = list(filter(None, (look_up(letter, model) for letter in text.lower())))
        if len(letters) == len(text):
            yield text, letters
    # The possessive of Rose would replace "roses".
    has_plural = any(model.lexicon.find(text + ending) is not None for ending in ("s", "es"))
    if (text[0].isupper() or word.word_id is None) and not has_plural and (spoken := possessive(word, model)):
        yield f"{text}'s", [spoken]


def _with_guessed_variants(word: SpokenWord, model: Model) -> SpokenWord:
    """Add guessed pronunciations, since names vary. One that belongs to another word is left out."""
    if word.word_id is None:
        return word
    guesses = [guess for guess in guessed_variants(word, model) if not model.has_pronunciation(guess)]
    return word._replace(pronunciations=(*word.pronunciations, *guesses))


def _pieces(entry: HotwordEntry, model: Model) -> list[tuple[str, list[SpokenWord]]]:
    """Each part of the hotword between spaces, with the words that it is said as."""
    if entry.pronunciations:
        return _given_pieces(entry, model)
    pieces = [(piece, spoken) for piece, spoken in pronounce_text(entry.text, model) if spoken]
    if not pieces:
        raise PronunciationError(f"{entry.text!r} has nothing to say aloud.")
    return pieces


def _given_pieces(entry: HotwordEntry, model: Model) -> list[tuple[str, list[SpokenWord]]]:
    """A word of the lexicon keeps its usual pronunciations beside the given ones."""
    texts = entry.text.split()
    by_variant = [_split_words(phonemes, entry.text, model) for phonemes in entry.pronunciations]
    pieces = []
    for text, given in zip(texts, zip(*by_variant, strict=True), strict=True):
        known = look_up(text, model) or SpokenWord(text.casefold(), None, ())
        variants = dict.fromkeys(itertools.chain(*given, known.pronunciations))
        pieces.append((text, [known._replace(pronunciations=tuple(variants))]))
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


def _add_word(resolved: HotwordSet, word: SpokenWord, model: Model) -> int:
    word_id = word.word_id
    if word_id is None:
        word_id = resolved.new_words.setdefault(word.text, len(model.lexicon) + 1 + len(resolved.new_words))
    resolved.pronunciations.setdefault(word_id, {}).update(dict.fromkeys(word.pronunciations))
    return word_id


def _describe(entry: HotwordEntry, bonus: float, words: list[SpokenWord], model: Model) -> Hotword:
    by_word = [list(dict.fromkeys(map(" ".join, map(model.tokens.spell, word.pronunciations)))) for word in words]
    # Enough rows to show each word's every pronunciation; the search takes any combination.
    rows = (
        " | ".join(variants[min(row, len(variants) - 1)] for variants in by_word)
        for row in range(max(map(len, by_word)))
    )
    if entry.pronunciations:
        return Hotword(entry.text, bonus, tuple(rows), "given", entry)
    is_guessed = any(word.word_id is None for word in words)
    return Hotword(entry.text, bonus, tuple(rows), "guessed" if is_guessed else "lexicon", entry)
