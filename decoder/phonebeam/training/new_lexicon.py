"""The words of a model that is being trained: their sounds, and how they are shown."""

import string
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from phonebeam.core.errors import PronunciationError
from phonebeam.ctc.model.model import model_folder, read_capitals, read_written_forms
from phonebeam.ctc.model.pronouncing import (
    Dictionary,
    SpokenWord,
    acronym_sounds,
    is_acronym,
    letter_names,
    look_up,
    pronounce,
)
from phonebeam.io.lexicon import LANGUAGE_LINE
from phonebeam.io.prose import read_prose
from phonebeam.text.abbreviations import SAID_AS_WRITTEN
from phonebeam.text.names import count_names
from phonebeam.training.language_check import english_words
from phonebeam.training.recipe import Recipe
from phonebeam.training.written_forms import WrittenForms
from phonebeam.vocabulary.tokens import Pronunciation, Tokens

_SAME_SOUNDS_SHARE = 0.35  # of them may differ between two ways to say one word
_RARE_SCORE = -5.0  # log10, in the bundled n-gram

Entries = dict[str, tuple[Pronunciation, ...]]


class NewLexicon(NamedTuple):
    entries: Entries
    guessed: list[str]  # the words whose pronunciation is a guess
    written: dict[str, str]  # the entry of each normalised word
    shown: list[str]  # the words and names that have capitals or accents
    language: str

    def write(self, folder: Path, tokens: Tokens) -> None:
        _write_lines(folder / "tokens.txt", tokens.names)
        header = [LANGUAGE_LINE + self.language] if self.language else []
        _write_lines(folder / "lexicon.txt", [*header, *_lexicon_lines(self.entries, tokens)])
        _write_lines(folder / "capitals.txt", self.shown)
        if self.guessed:
            guessed = {word: self.entries[word] for word in self.guessed}
            _write_lines(folder / "guessed.txt", _lexicon_lines(guessed, tokens))


def new_lexicon(
    counts: Counter[str],
    forms: WrittenForms,
    files: Sequence[Path],
    dictionary: Dictionary,
    recipe: Recipe,
    tell: Callable[[str], None],
) -> NewLexicon:
    """Extend the dictionary with the words of some text files, given their counts and written forms."""
    entries, guessed = _lexicon_for(counts, dictionary, recipe, tell)
    names = forms.usual(counts)
    if dictionary.normaliser.is_english and recipe.options.kind == "words":
        names |= {name.lower(): name for name in count_names(files, read_prose)}
    language = dictionary.lexicon.language
    if language and recipe.base:
        names = read_capitals(model_folder(recipe.base), dictionary) | names
    elif not language and recipe.lexicon is None:
        names = _owners_forms(names, forms, guessed)
        entries |= _acronyms(names, entries, dictionary)
        names = read_capitals(model_folder(recipe.base), dictionary) | names
    if recipe.capitals:
        names |= read_written_forms(recipe.capitals, dictionary)
    form_of = dictionary.normaliser.form_of
    written = {form_of(word): word for word in sorted(entries, key=lambda word: word == form_of(word))}
    shown = [form for name, form in sorted(names.items()) if form != name and written.keys() >= set(name.split())]
    return NewLexicon(entries, guessed, written, shown, language)


def _lexicon_for(
    counts: Counter[str], dictionary: Dictionary, recipe: Recipe, tell: Callable[[str], None]
) -> tuple[Entries, list[str]]:
    """The new lexicon, and the words whose pronunciation is a guess."""
    options = recipe.options
    form_of = dictionary.normaliser.form_of
    if options.kind == "spelling":
        letters = sorted({*string.ascii_lowercase, *counts})
        # A letter's name is its last pronunciation: "a" is AH, then EY.
        return {letter: variants[-1:] for letter in letters if (variants := _pronunciations(letter, dictionary))}, []
    entries = dict(zip(dictionary.lexicon.words, dictionary.lexicon.pronunciations, strict=True))
    if recipe.lexicon:  # normalised text cannot hold "a.m." or "well-known"
        entries = {
            word: variants for word, variants in entries.items() if dictionary.normaliser(word) == [form_of(word)]
        }
        if dictionary.normaliser.is_english and not dictionary.alphabet:
            entries |= {
                word: _abbreviation_sounds(word, dictionary) for word in entries if form_of(word) in SAID_AS_WRITTEN
            }
    if options.closed_vocabulary:
        entries = {word: variants for word, variants in entries.items() if form_of(word) in counts}
    present = set(map(form_of, entries))
    wanted = [
        word for word, count in counts.most_common() if word not in present and count >= options.new_word_count > 0
    ]
    if recipe.word_list:
        listed = (word for line in read_prose(recipe.word_list) for word in dictionary.normaliser(line))
        wanted += [word for word in listed if word not in present]
    guessed = {word: variants for word in wanted if (variants := _pronunciations(word, dictionary))}
    if guessed:
        tell(
            f"{len(guessed):,} new words got guessed pronunciations. guessed.txt lists them; mend them in lexicon.txt."
        )
    left_out = sum(count for word, count in counts.items() if word not in present and word not in guessed)
    if left_out:
        tell(f"{left_out / counts.total():.2%} of the text's words are not in the lexicon, and cannot be decoded.")
    return entries | guessed, list(guessed)


def _owners_forms(usual: dict[str, str], forms: WrittenForms, new_words: list[str]) -> dict[str, str]:
    """A small text's odd capital must not change a common word."""
    common = english_words(usual, _RARE_SCORE) - set(new_words)
    return {word: form for word, form in usual.items() if word not in common or forms.is_deliberate(form)}


def _acronyms(names: dict[str, str], entries: Entries, dictionary: Dictionary) -> Entries:
    """The words that the text writes as acronyms, which can then be said as their letters too."""
    return {
        word: tuple(dict.fromkeys((*entries[word], *acronym_sounds(word, dictionary))))
        for word, form in names.items()
        if is_acronym(form) and word in entries
    }


def _abbreviation_sounds(abbreviation: str, dictionary: Dictionary) -> tuple[Pronunciation, ...]:
    """Without the sounds of its full form, or else "television" would be written "tv"."""
    [written] = pronounce(abbreviation, dictionary)
    full_form = [look_up(word, dictionary) for word in SAID_AS_WRITTEN[abbreviation.lower()].split()]
    if not all(full_form):
        return written.pronunciations
    full_sounds = _run_together(filter(None, full_form), dictionary.tokens)
    distinct = [
        variant
        for variant in written.pronunciations
        if Levenshtein.normalized_distance(variant, full_sounds) > _SAME_SOUNDS_SHARE
    ]
    if distinct:
        return tuple(distinct)
    letters = letter_names(abbreviation.lower(), dictionary)
    if letters:
        return (_run_together(letters, dictionary.tokens),)
    return written.pronunciations


def _run_together(words: Iterable[SpokenWord], tokens: Tokens) -> Pronunciation:
    return tokens.pronunciation([sound for word in words for sound in tokens.spell(word.pronunciations[0])])


def _pronunciations(word: str, dictionary: Dictionary) -> tuple[Pronunciation, ...]:
    try:
        spoken = pronounce(word, dictionary)
    except PronunciationError:
        return ()
    return spoken[0].pronunciations if len(spoken) == 1 else ()


def _lexicon_lines(entries: Entries, tokens: Tokens) -> Iterable[str]:
    for word, variants in entries.items():
        for variant in variants:
            yield " ".join([word, *(tokens.names[token] for token in variant)])


def _write_lines(path: Path, lines: Iterable[str]) -> None:
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8", newline="\n")
