"""Raw text as normalised sentences, and what it shows about words."""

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

UNKNOWN = "_"  # stands for a word that the text does not give; no vocabulary has it

_INSIDE_SENTENCE = re.compile(r"(?:(?<=[a-z] )|(?<=[a-z], )|(?<=Mr\. )|(?<=Mrs\. ))[A-Za-z]+(?:'[a-z]+)?")
_SENTENCE_MARK = re.compile("</?s>", re.IGNORECASE)
_UNKNOWN_MARK = re.compile(r"<unk>|\[unk\]", re.IGNORECASE)
_MAX_FORMS = 3_000_000


class Capitals:
    """Counts how words are written inside sentences."""

    def __init__(self) -> None:
        self._forms: Counter[str] = Counter()

    def see(self, line: str) -> None:
        # A line without any capital says nothing about them.
        if not line.islower() and not line.isupper() and len(self._forms) < _MAX_FORMS:
            self._forms.update(_INSIDE_SENTENCE.findall(line.replace("\u2019", "'")))

    def names(self) -> dict[str, str]:
        """The words that nearly always have capitals, each in its commonest form."""
        totals: Counter[str] = Counter()
        commonest: dict[str, str] = {}
        for form, count in self._forms.most_common():
            totals[form.lower()] += count
            commonest.setdefault(form.lower(), form)
        return {
            word: form
            for word, form in commonest.items()
            if len(word) > 1
            and self._forms[word] < min(0.1 * totals[word], 100)
            and (self._forms[form] > 2 or form[1:].islower())
        }


def sentences_of(lines: Iterable[str], normaliser: Normaliser = ENGLISH) -> Iterator[str]:
    """A line end always ends a sentence."""
    for line in lines:
        for part in _SENTENCE_MARK.split(line):
            for sentence in split_sentences(part):
                stretches = [" ".join(normaliser(stretch)) for stretch in _UNKNOWN_MARK.split(sentence)]
                if any(stretches):
                    yield " ".join(f" {UNKNOWN} ".join(stretches).split())


def write_normalised(
    files: Sequence[Path], recipe: Recipe, normaliser: Normaliser, output: IO[str], capitals: Capitals
) -> Counter[str]:
    """Write a sentence a line, and count the words. For a spelling LM, each word is a sentence of letters."""
    counts: Counter[str] = Counter()
    seen: set[int] = set()
    for sentence in _wanted_sentences(files, recipe, normaliser, capitals):
        if recipe.options.distinct:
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
    files: Sequence[Path], recipe: Recipe, normaliser: Normaliser, capitals: Capitals
) -> Iterator[str]:
    for file in files:
        thin = recipe.thin
        if thin and not fnmatch.fnmatch(file.name, thin.files):
            thin = None
        for line in read_prose(file):
            capitals.see(line)
            for sentence in sentences_of([line], normaliser):
                is_thinned = thin and thin.pattern.search(sentence) and zlib.crc32(sentence.encode()) % thin.keep_one_in
                if not is_thinned and not (recipe.exclude and recipe.exclude.search(sentence)):
                    yield sentence
