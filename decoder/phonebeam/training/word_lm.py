"""Text to a ready model folder."""

import io
import itertools
import re
import shutil
import string
import tempfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein

from phonebeam.core.errors import OptionError, PronunciationError, TextError
from phonebeam.core.paths import StrPath, user_path
from phonebeam.ctc.model.model import Model, model_folder, read_capitals, read_dictionary, read_written_forms
from phonebeam.ctc.model.pronouncing import (
    Dictionary,
    SpokenWord,
    acronym_sounds,
    is_acronym,
    letter_names,
    look_up,
    pronounce,
)
from phonebeam.io.model_folder import CLOSED_FILE, Parts, find_lm, lm_parts, write_mixture
from phonebeam.io.outputs import check_replaceable, replacing_folder
from phonebeam.io.prose import is_arpa, read_prose, text_files
from phonebeam.ngram.scorer import START_STATE, NgramScorer
from phonebeam.ngram.scoring import MISSING, SENTENCE_END
from phonebeam.ngram.word_model import WordModel
from phonebeam.text.abbreviations import SAID_AS_WRITTEN
from phonebeam.text.names import count_names
from phonebeam.text.normalising import Normaliser
from phonebeam.training.corpus import sentences_of, spelled, write_normalised
from phonebeam.training.estimators import ReadyMade, Text, estimate, write_own_estimate
from phonebeam.training.language_check import check_english, english_words
from phonebeam.training.recipe import MAX_ORDER, Corpus, NgramOptions, Recipe
from phonebeam.training.written_forms import WrittenForms
from phonebeam.vocabulary.arpabet import is_arpabet
from phonebeam.vocabulary.tokens import Pronunciation, Tokens

_MODEL_FILES = re.compile(
    r"(tokens|lexicon|capitals|guessed|closed_vocabulary)\.txt|lm\d*\.(arpa|bin)|mixture\.yaml|LICENSE\.(cmudict|scowl|ngram)"
)
_LICENCES = ("LICENSE.cmudict", "LICENSE.scowl", "LICENSE.ngram")
_CLOSED = "While this file is here, the decoder writes only the lexicon's words and your hotwords."
_FITTING_SENTENCES = 100_000
_MIN_HELD_OUT = 20
_SAME_SOUNDS_SHARE = 0.35  # of them may differ between two ways to say one word
_RARE_SCORE = -5.0  # log10, in the bundled n-gram
_DEFAULT_WEIGHT = 0.2
_MIN_WEIGHT = 0.05
_MAX_WEIGHT = 0.7

Entries = dict[str, tuple[Pronunciation, ...]]


def train_lm(
    recipe: Recipe, output: StrPath, *, overwrite: bool = False, tell: Callable[[str], None] = lambda _: None
) -> None:
    """Build a model folder, with tokens, a lexicon and an n-gram, from texts and ready-made ARPAs.

    Args:
        recipe: The texts and ARPAs, and how to estimate from them.
        output: The folder to write. An existing one is replaced only once the new one is complete.
        overwrite: Whether an existing model folder may be replaced.
        tell: Called with each progress message.

    Raises:
        OptionError: The recipe contradicts itself, or `output` may not be replaced.
        TextError: The text cannot be read or has no usable words.
    """
    folder = user_path(output)
    options = recipe.options
    source = model_folder(recipe.base)
    base_parts = lm_parts(recipe.base_lm or find_lm(source)) if recipe.base else []
    _check(recipe, folder, base_parts)
    check_replaceable(folder, overwrite, _MODEL_FILES)
    settings = [recipe.held_out, recipe.leave_out, recipe.tokens, recipe.lexicon, recipe.word_list, recipe.capitals]
    excluded = [folder, *filter(None, settings)]
    files = [text_files(corpus.files, but=excluded) for corpus in recipe.corpora]
    held_out = text_files(filter(None, [recipe.held_out]))
    dictionary = read_dictionary(source, recipe.tokens, recipe.lexicon)
    tokens = dictionary.tokens

    with replacing_folder(folder) as new, ExitStack() as open_files:
        texts = []
        models = []
        prose_files = []
        counts = Counter[str]()
        forms = WrittenForms(dictionary)
        for corpus, corpus_files in zip(recipe.corpora, files, strict=True):
            if any(map(is_arpa, corpus_files)):
                models.append(_ready_made(corpus, dictionary.normaliser))
                counts.update(set(models[-1].vocabulary()))
                continue
            scratch = open_files.enter_context(_nameless_file(new.parent))
            corpus_counts = write_normalised(corpus_files, recipe, dictionary.normaliser, scratch, forms)
            texts.append(Text(scratch, corpus_counts.total(), corpus.weight, corpus.order or options.order))
            prose_files += corpus_files
            counts += corpus_counts
            tell(f"{corpus_counts.total():,} words in {', '.join(file.name or str(file) for file in corpus.files)}")
        if texts and options.kind == "words" and dictionary.normaliser.is_english and is_arpabet(tokens.sounds):
            check_english(texts, dictionary.lexicon, tell)
        entries, guessed = _lexicon_for(counts, dictionary, recipe, tell)
        names = forms.usual(counts)
        if dictionary.normaliser.is_english and options.kind == "words":
            names |= {name.lower(): name for name in count_names(prose_files, read_prose)}
        if recipe.lexicon is None:
            names = _owners_forms(names, forms, guessed)
            entries |= _acronyms(names, entries, dictionary)
            names = read_capitals(source, dictionary) | names
        if recipe.capitals:
            names |= read_written_forms(recipe.capitals, dictionary)
        form_of = dictionary.normaliser.form_of
        written = {form_of(word): word for word in sorted(entries, key=lambda word: word == form_of(word))}
        # Beside a base, the model need know only its own words.
        vocabulary = {word: written[word] for word in sorted(written) if word in counts or not recipe.base}
        if counts.keys().isdisjoint(vocabulary):
            raise TextError("None of the text's words is in the lexicon, or can be pronounced.")

        parts = estimate(texts, models, vocabulary, options, new)
        if recipe.base:
            base = WordModel.load(recipe.base_lm or find_lm(source), dictionary.lexicon.words)
            weight = options.personal_weight or _fitted_weight(texts, vocabulary, options, base, new.parent)
            tell(f"The text gets a weight of {weight:.2f} beside the base model.")
            total = sum(share for _, share in base_parts)
            parts = [(path, weight * share) for path, share in parts]
            parts += [(path, (1 - weight) * share / total) for path, share in base_parts]
        if len(parts) > 1:
            write_mixture(new, parts)

        shown = sorted(name for name, form in names.items() if form != name and written.keys() >= set(name.split()))
        _write_lines(new / "tokens.txt", tokens.names)
        _write_lines(new / "lexicon.txt", _lexicon_lines(entries, tokens))
        _write_lines(new / "capitals.txt", map(names.__getitem__, shown))
        if guessed:
            _write_lines(new / "guessed.txt", _lexicon_lines({word: entries[word] for word in guessed}, tokens))
        if options.closed_vocabulary or (source / CLOSED_FILE).exists():
            _write_lines(new / CLOSED_FILE, [_CLOSED])
        for name in _LICENCES:
            if (source / name).exists():
                shutil.copyfile(source / name, new / name)
        model = Model.from_folder(new)
        if recipe.held_out:
            value, unknown = perplexity(model.ngram, _sentences_in(held_out, dictionary.normaliser, options))
            tell(f"Perplexity on {recipe.held_out.name}: {value:.1f}, without its {unknown:,} unknown words.")


def perplexity(ngram: WordModel, sentences: Iterable[str]) -> tuple[float, int]:
    """Return the perplexity, with sentence ends and without unknown words, and the count of unknown words."""
    probabilities = _word_probabilities(ngram, sentences)
    known = probabilities[probabilities > 0]
    if not len(known):
        raise TextError("The held-out text has no words.")
    return float(np.exp(-np.log(known).mean())), len(probabilities) - len(known)


def _check(recipe: Recipe, folder: Path, base_parts: Parts) -> None:
    options = recipe.options
    if not recipe.corpora:
        raise OptionError("There is no text to train on.")
    if not recipe.base and (options.personal_weight or recipe.base_lm):
        raise OptionError("personal_weight and base_lm need a base model.")
    if recipe.base and (options.kind == "spelling" or options.closed_vocabulary or recipe.tokens or recipe.lexicon):
        raise OptionError("A base model brings its own tokens and lexicon, and its vocabulary stays open.")
    if any(path.resolve().is_relative_to(folder.resolve()) for path, _ in base_parts):
        raise OptionError(f"The new model reads its base's LM, which is in {folder}. Choose another output.")


def _ready_made(corpus: Corpus, normaliser: Normaliser) -> ReadyMade:
    if len(corpus.files) > 1:
        raise OptionError("An ARPA is a part of its own in a mixture. Give each file a weight, with --weights.")
    return ReadyMade.read(corpus.files[0], corpus.weight, corpus.order or MAX_ORDER, normaliser)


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


def _fitted_weight(
    texts: Sequence[Text], vocabulary: dict[str, str], options: NgramOptions, base: WordModel, scratch: Path
) -> float:
    """The likeliest weight for a tenth of the sentences, under a model of the others.

    It is capped, since a person must still be able to say what they have never written.
    """
    rest = []
    held_out = []
    seen = set[str]()
    for text in texts:
        sentences = list(itertools.islice(text.sentences(), _FITTING_SENTENCES))
        held_out += [line for line in sentences if zlib.crc32(line.encode()) % 10 == 0]
        others = "".join(line for line in sentences if zlib.crc32(line.encode()) % 10)
        rest.append(text._replace(file=io.StringIO(others)))
        seen.update(others.split())
    personal_words = {word: written for word, written in vocabulary.items() if word in seen}
    if len(set(held_out)) < _MIN_HELD_OUT or not personal_words:
        return _DEFAULT_WEIGHT
    write_own_estimate(rest, [], personal_words, options, scratch / "rest.arpa")
    personal = _word_probabilities(WordModel.load(scratch / "rest.arpa", list(personal_words.values())), held_out)
    general = _word_probabilities(base, held_out)
    is_known = personal + general > 0
    personal = personal[is_known]
    general = general[is_known]
    weights = np.arange(_MIN_WEIGHT, _MAX_WEIGHT + 0.005, 0.01)
    return float(max(weights, key=lambda weight: np.log(weight * personal + (1 - weight) * general).sum()))


def _word_probabilities(ngram: WordModel, sentences: Iterable[str]) -> NDArray[np.float64]:
    """Of each word and sentence end; 0 for a word that the model lacks."""
    scorer = NgramScorer(ngram)
    probabilities = []
    for sentence in sentences:
        state = START_STATE
        for word in [*ngram.add_words(sentence.split()), SENTENCE_END]:
            [score], [state] = scorer.score([state], [word])
            probabilities.append(0.0 if word == MISSING else 10**score)
    return np.array(probabilities)


def _sentences_in(files: Sequence[Path], normaliser: Normaliser, options: NgramOptions) -> Iterable[str]:
    sentences = sentences_of(itertools.chain.from_iterable(map(read_prose, files)), normaliser)
    if options.kind == "spelling":
        return itertools.chain.from_iterable(map(spelled, sentences))
    return sentences


def _nameless_file(folder: Path) -> IO[str]:
    """For the user's text. The system frees it even if this process is killed."""
    return tempfile.TemporaryFile("w+", encoding="utf-8", newline="\n", dir=folder)


def _lexicon_lines(entries: Entries, tokens: Tokens) -> Iterable[str]:
    for word, variants in entries.items():
        for variant in variants:
            yield " ".join([word, *(tokens.names[token] for token in variant)])


def _write_lines(path: Path, lines: Iterable[str]) -> None:
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8", newline="\n")
