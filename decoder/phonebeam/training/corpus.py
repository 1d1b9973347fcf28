"""Raw text as normalised sentences."""

import fnmatch
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO

from phonebeam.core.errors import TextError
from phonebeam.io.prose import read_prose
from phonebeam.text.normalising import ENGLISH, Normaliser
from phonebeam.text.sentences import split_sentences
from phonebeam.training.recipe import Recipe
from phonebeam.training.written_forms import WrittenForms

UNKNOWN = "_"  # stands for a word that the text does not give; no vocabulary has it

_SENTENCE_MARK = re.compile("</?s>", re.IGNORECASE)
_UNKNOWN_MARK = re.compile(r"<unk>|\[unk\]", re.IGNORECASE)
_MAX_LONE_REPEATS = 50
_SHARED_RUN = 8  # words; chance seldom gives two sentences so many in a row


class LeftOut:
    """Holds the sentences of a text, and any that shares a long run of words with one. A lone word is no sentence."""

    def __init__(self, sentences: Iterable[str]) -> None:
        self._sentences = {sentence for sentence in sentences if " " in sentence}
        self._runs = {run for sentence in self._sentences for run in _runs(sentence)}

    def __contains__(self, sentence: str) -> bool:
        return sentence in self._sentences or (bool(self._runs) and not self._runs.isdisjoint(_runs(sentence)))


def sentences_of(lines: Iterable[str], normaliser: Normaliser = ENGLISH) -> Iterator[str]:
    """A line end always ends a sentence."""
    for line in lines:
        for part in _SENTENCE_MARK.split(line):
            for sentence in split_sentences(part):
                stretches = [" ".join(normaliser(stretch)) for stretch in _UNKNOWN_MARK.split(sentence)]
                if any(stretches):
                    yield " ".join(f" {UNKNOWN} ".join(stretches).split())


def write_normalised(
    files: Sequence[Path], recipe: Recipe, normaliser: Normaliser, output: IO[str], forms: WrittenForms
) -> Counter[str]:
    """Write a sentence a line, and count the words. For a spelling LM, each word is a sentence of letters."""
    counts: Counter[str] = Counter()
    seen: set[int] = set()
    lone_words: Counter[str] = Counter()
    for sentence in _wanted_sentences(files, recipe, normaliser, forms):
        if recipe.options.distinct and " " not in sentence:
            # Only its repeats tell a word that people say alone, such as "bye", from one that they do not.
            lone_words[sentence] += 1
            if lone_words[sentence] > _MAX_LONE_REPEATS:
                continue
        elif recipe.options.distinct:
            if hash(sentence) in seen:
                continue
            seen.add(hash(sentence))
        lines = spelled(sentence) if recipe.options.kind == "spelling" else [sentence]
        for line in lines:
            counts.update(line.split())
            output.write(line + "\n")
    del counts[UNKNOWN]
    if not counts:
        raise TextError(f"There are no words in {', '.join(map(str, files[:5]))}.")
    return counts


def spelled(sentence: str) -> list[str]:
    return [" ".join(word.replace("'", "")) for word in sentence.split() if word != UNKNOWN]


def _wanted_sentences(
    files: Sequence[Path], recipe: Recipe, normaliser: Normaliser, forms: WrittenForms
) -> Iterator[str]:
    left_out = LeftOut(sentences_of(read_prose(recipe.leave_out) if recipe.leave_out else [], normaliser))
    for file in files:
        thin = recipe.thin
        if thin and not fnmatch.fnmatch(file.name, thin.files):
            thin = None
        for line in read_prose(file):
            forms.see(line)
            for sentence in sentences_of([line], normaliser):
                is_thinned = thin and thin.pattern.search(sentence) and zlib.crc32(sentence.encode()) % thin.keep_one_in
                is_excluded = recipe.exclude and recipe.exclude.search(sentence)
                if not (is_thinned or is_excluded or sentence in left_out):
                    yield sentence


def _runs(sentence: str) -> Iterator[tuple[str, ...]]:
    words = sentence.split()
    return zip(*(words[start:] for start in range(_SHARED_RUN)), strict=False)
