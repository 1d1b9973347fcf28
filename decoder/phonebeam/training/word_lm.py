"""Text to a ready model folder."""

import itertools
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import IO

from phonebeam.core.errors import OptionError, TextError
from phonebeam.core.paths import StrPath, user_path
from phonebeam.ctc.model.model import Model, model_folder, read_dictionary
from phonebeam.ctc.model.pronouncing import Dictionary
from phonebeam.io.lexicon import read_lexicon
from phonebeam.io.model_folder import CLOSED_FILE, Parts, find_lm, lm_parts, write_mixture
from phonebeam.io.outputs import check_replaceable, replacing_folder
from phonebeam.io.prose import is_arpa, read_prose, text_files
from phonebeam.io.tokens import given_tokens
from phonebeam.ngram.word_model import WordModel
from phonebeam.text.normalising import Normaliser
from phonebeam.text.other_numbers import has_number_rules
from phonebeam.training.corpus import sentences_of, spelled, write_normalised
from phonebeam.training.espeak import check_language
from phonebeam.training.estimators import ReadyMade, Text, estimate
from phonebeam.training.held_out import fitted_weight, perplexity
from phonebeam.training.language_check import check_english
from phonebeam.training.new_lexicon import Entries, new_lexicon
from phonebeam.training.recipe import MAX_ORDER, Corpus, NgramOptions, Recipe
from phonebeam.training.spoken_lexicon import NO_TOKENS, with_spoken_words
from phonebeam.training.written_forms import WrittenForms
from phonebeam.vocabulary.arpabet import is_arpabet
from phonebeam.vocabulary.lexicon import Lexicon

_MODEL_FILES = re.compile(
    r"(tokens|lexicon|capitals|guessed|closed_vocabulary)\.txt"
    r"|lm\d*\.(arpa|bin)|mixture\.yaml|LICENSE\.(cmudict|scowl|ngram)"
)
_LICENCES = ("LICENSE.cmudict", "LICENSE.scowl", "LICENSE.ngram")
_CLOSED = "While this file is here, the decoder writes only the lexicon's words and your hotwords.\n"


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
    dictionary = _first_dictionary(recipe, source, tell)

    with replacing_folder(folder) as new, ExitStack() as open_files:
        texts = []
        models = []
        prose_files = []
        counts = Counter[str]()
        forms = WrittenForms(dictionary)
        for corpus, corpus_files in zip(recipe.corpora, files, strict=True):
            if any(map(is_arpa, corpus_files)):
                models.append(_ready_made(corpus, recipe, dictionary.normaliser))
                counts.update(set(models[-1].vocabulary()))
                continue
            scratch = open_files.enter_context(_nameless_file(new.parent))
            corpus_counts = write_normalised(corpus_files, recipe, dictionary.normaliser, scratch, forms)
            texts.append(Text(scratch, corpus_counts.total(), corpus.weight, corpus.order or options.order))
            prose_files += corpus_files
            counts += corpus_counts
            tell(f"{corpus_counts.total():,} words in {', '.join(file.name or str(file) for file in corpus.files)}")
        if dictionary.lexicon.language:
            sentences = itertools.chain.from_iterable(text.sentences() for text in texts)
            dictionary = with_spoken_words(dictionary, _wanted_words(counts, recipe, dictionary.normaliser), sentences)
            tell(f"The lexicon has {len(dictionary.lexicon):,} words in {len(dictionary.tokens.sounds)} phones.")
        tokens = dictionary.tokens
        if texts and options.kind == "words" and dictionary.normaliser.is_english and is_arpabet(tokens.sounds):
            check_english(texts, dictionary.lexicon, tell)
        lexicon = new_lexicon(counts, forms, prose_files, dictionary, recipe, tell)
        # Beside a base, the model need know only its own words.
        vocabulary = {
            word: entry for word, entry in sorted(lexicon.written.items()) if word in counts or not recipe.base
        }
        if counts.keys().isdisjoint(vocabulary):
            raise TextError("None of the text's words is in the lexicon, or can be pronounced.")

        parts = estimate(texts, models, vocabulary, options, new)
        if recipe.base:
            base = WordModel.load(recipe.base_lm or find_lm(source), dictionary.lexicon.words)
            weight = options.personal_weight or fitted_weight(texts, vocabulary, options, base, new.parent)
            tell(f"The text gets a weight of {weight:.2f} beside the base model.")
            total = sum(share for _, share in base_parts)
            parts = [(path, weight * share) for path, share in parts]
            parts += [(path, (1 - weight) * share / total) for path, share in base_parts]
        if len(parts) > 1:
            write_mixture(new, parts)

        lexicon.write(new, tokens)
        if options.closed_vocabulary or (source / CLOSED_FILE).exists():
            (new / CLOSED_FILE).write_text(_CLOSED, encoding="utf-8")
        for name in _LICENCES:
            if (source / name).exists() and not recipe.language:
                shutil.copyfile(source / name, new / name)
        ngram = Model.from_folder(new).ngram
        if recipe.held_out:
            value, unknown = perplexity(ngram, _sentences_in(held_out, dictionary.normaliser, options))
            tell(f"Perplexity on {recipe.held_out.name}: {value:.1f}, without its {unknown:,} unknown words.")
        del ngram  # Windows cannot rename a folder while a file in it is mapped


def _check(recipe: Recipe, folder: Path, base_parts: Parts) -> None:
    options = recipe.options
    if not recipe.corpora:
        raise OptionError("There is no text to train on.")
    if not recipe.base and (options.personal_weight or recipe.base_lm):
        raise OptionError("personal_weight and base_lm need a base model.")
    if recipe.base and (options.kind == "spelling" or options.closed_vocabulary or recipe.tokens or recipe.lexicon):
        raise OptionError("A base model brings its own tokens and lexicon, and its vocabulary stays open.")
    if recipe.language and (recipe.base or options.kind == "spelling"):
        raise OptionError("A language is for a new model of words. A base model brings its own.")
    if recipe.language and recipe.lexicon and not recipe.tokens:
        raise OptionError("A lexicon in another language needs its tokens too.")
    if any(path.resolve().is_relative_to(folder.resolve()) for path, _ in base_parts):
        raise OptionError(f"The new model reads its base's LM, which is in {folder}. Choose another output.")


def _first_dictionary(recipe: Recipe, source: Path, tell: Callable[[str], None]) -> Dictionary:
    """The tokens and the words that there are before the text is read."""
    language = recipe.language and recipe.language.lower().replace("_", "-")
    if not language:
        return read_dictionary(source, recipe.tokens, recipe.lexicon)
    check_language(language)
    if not has_number_rules(language):
        tell(f"There are no rules for the numbers of {language}, so each is a word of its own, in digits.")
    tokens = given_tokens(recipe.tokens) if recipe.tokens else NO_TOKENS
    entries: Entries = {}
    if recipe.lexicon:
        given = read_lexicon(recipe.lexicon, tokens)
        entries.update(zip(given.words, given.pronunciations, strict=True))
    return Dictionary(tokens, Lexicon(entries, language))


def _wanted_words(counts: Counter[str], recipe: Recipe, normaliser: Normaliser) -> list[str]:
    words = [word for word, count in counts.items() if count >= recipe.options.new_word_count > 0]
    if recipe.word_list:
        words += (word for line in read_prose(recipe.word_list) for word in normaliser(line))
    return words


def _ready_made(corpus: Corpus, recipe: Recipe, normaliser: Normaliser) -> ReadyMade:
    if len(corpus.files) > 1:
        raise OptionError("An ARPA is a part of its own in a mixture. Give each file a weight, with --weights.")
    return ReadyMade.read(corpus.files[0], corpus.weight, corpus.order or MAX_ORDER, normaliser, recipe.exclude)


def _sentences_in(files: Sequence[Path], normaliser: Normaliser, options: NgramOptions) -> Iterable[str]:
    sentences = sentences_of(itertools.chain.from_iterable(map(read_prose, files)), normaliser)
    if options.kind == "spelling":
        return itertools.chain.from_iterable(map(spelled, sentences))
    return sentences


def _nameless_file(folder: Path) -> IO[str]:
    """For the user's text. The system frees it even if this process is killed."""
    return tempfile.TemporaryFile("w+", encoding="utf-8", newline="\n", dir=folder)
