"""From normalised text and ARPAs to KenLM files, by our own estimator or by KenLM's programs."""

import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, NamedTuple, Self

import numpy as np

from phonebeam.core.errors import ModelError, OptionError, TextError
from phonebeam.io.model_folder import Parts
from phonebeam.ngram import backoff, kneser_ney, ready_made
from phonebeam.ngram.arcs import SPECIAL_WORDS
from phonebeam.ngram.arpa import Arpa, read_arpa
from phonebeam.ngram.counts import Ints, Level, count_ngrams, encode, frequencies, rows_of
from phonebeam.ngram.mixing import Estimate, mix
from phonebeam.text.normalising import Normaliser
from phonebeam.training.recipe import NgramOptions

MAX_OWN_WORDS = 100_000_000
MAX_READY_MADE_NGRAMS = 50_000_000

_LARGE_TEXT = 30_000_000  # words
_LARGE_ARPA = 5_000_000  # bytes; a smaller one loads at once, and is not worth rounding


class Text(NamedTuple):
    """An open file with a normalised sentence a line."""

    file: IO[str]
    words: int
    weight: float
    order: int

    def sentences(self) -> IO[str]:
        self.file.seek(0)
        return self.file


class ReadyMade(NamedTuple):
    """An ARPA to mix in. Its words are normalised, and are "" if that makes several of one, or if excluded."""

    arpa: Arpa
    weight: float
    order: int

    @classmethod
    def read(
        cls, path: Path, weight: float, order: int, normaliser: Normaliser, exclude: re.Pattern[str] | None = None
    ) -> Self:
        arpa = read_arpa(path, MAX_READY_MADE_NGRAMS)
        words = [word if word in SPECIAL_WORDS else _single(normaliser(word)) for word in arpa.words]
        if exclude:
            words = ["" if exclude.search(word) else word for word in words]
        return cls(arpa._replace(words=words), weight, min(order, len(arpa.orders)))

    def vocabulary(self) -> list[str]:
        return [word for word in self.arpa.words if word and word not in SPECIAL_WORDS]


def estimate(
    texts: Sequence[Text],
    models: Sequence[ReadyMade],
    vocabulary: Mapping[str, str],
    options: NgramOptions,
    folder: Path,
) -> Parts:
    """Write one model, or with lmplz one for each text. `vocabulary` maps the text's words to the lexicon's."""
    words = sum(text.words for text in texts)
    needs_own = models or options.max_ngrams or options.mixing == "contextual"
    can_use_lmplz = shutil.which("lmplz") and not needs_own and min(text.order for text in texts) > 1
    if options.estimator == "lmplz" and not can_use_lmplz:
        raise OptionError(
            "The estimator lmplz must be on PATH. It needs orders of 2 or more, prunes by min_count, "
            "and mixes only texts, linearly."
        )
    if options.estimator == "lmplz" or (options.estimator == "auto" and can_use_lmplz and words > _LARGE_TEXT):
        total = sum(text.weight for text in texts)
        paths = [folder / "lm.arpa"]
        if len(texts) > 1:
            paths = [folder / f"lm{number}.arpa" for number in range(1, len(texts) + 1)]
        for text, path in zip(texts, paths, strict=True):
            _run_lmplz(text, vocabulary, options, path)
        return [(_compacted(path), text.weight / total) for text, path in zip(texts, paths, strict=True)]
    if words > MAX_OWN_WORDS:
        raise TextError(
            f"The text has {words:,} words, and our own estimator takes {MAX_OWN_WORDS:,}. "
            "Put KenLM's lmplz on PATH, and prune by min_count."
        )
    write_own_estimate(texts, models, vocabulary, options, folder / "lm.arpa")
    return [(_compacted(folder / "lm.arpa"), 1.0)]


def write_own_estimate(
    texts: Sequence[Text],
    models: Sequence[ReadyMade],
    vocabulary: Mapping[str, str],
    options: NgramOptions,
    path: Path,
) -> None:
    ids = {word: index for index, word in enumerate((*SPECIAL_WORDS, *vocabulary))}
    corpora = [encode(map(str.split, text.sentences()), ids) for text in texts]
    model_ngrams = [ready_made.renumbered(model.arpa, ids)[: model.order] for model in models]
    listed = [ngrams.words for orders in model_ngrams for ngrams in orders[1:]]
    parts: list[Text | ReadyMade] = [*texts, *models]
    levels = count_ngrams(corpora, len(ids), max(2, *(part.order for part in parts)), listed)

    def estimates() -> Iterator[Estimate]:
        for corpus, text in enumerate(texts):
            yield Estimate(kneser_ney.estimate(levels, corpus, text.order), frequencies(levels, corpus))
        for orders in model_ngrams:
            yield ready_made.estimate(levels, orders)

    mixture = mix(levels, estimates(), [part.weight for part in parts], options.mixing == "contextual")
    masks = _frequent(levels, options.min_count, listed)
    if options.max_ngrams:
        useful = backoff.most_useful(levels, mixture.probabilities, mixture.frequencies, options.max_ngrams)
        masks = [frequent & worthy for frequent, worthy in zip(masks, useful, strict=True)]
    order = max(2, sum(bool(mask.any()) for mask in masks))  # KenLM refuses an order with no n-grams
    words = [*SPECIAL_WORDS, *vocabulary.values()]
    backoff.write_arpa(path, words, levels[:order], mixture.probabilities, masks[:order])


def _frequent(levels: Sequence[Level], min_count: int, listed: Sequence[Ints]) -> list[backoff.Mask]:
    """The rows that pruning by count keeps. It spares unigrams, bigrams, and an ARPA's n-grams with their parts."""
    masks = [np.full(len(level), depth < 2 or min_count == 1) for depth, level in enumerate(levels)]
    if min_count == 1:
        return masks
    for ngrams in listed:
        masks[ngrams.shape[1] - 1][rows_of(ngrams, levels)] = True
    for depth in range(len(levels) - 1, 1, -1):
        level = levels[depth]
        masks[depth] |= np.sum(level.counts, axis=0) >= min_count
        masks[depth - 1][level.context[masks[depth]]] = True
        masks[depth - 1][level.suffix[masks[depth]]] = True
    return masks


def _single(words: Sequence[str]) -> str:
    return words[0] if len(words) == 1 else ""


def _run_lmplz(text: Text, vocabulary: Mapping[str, str], options: NgramOptions, path: Path) -> None:
    """The words stay as they are normalised; loading matches them to the lexicon in any case."""
    allowed = path.with_suffix(".words")
    allowed.write_text("\n".join(vocabulary) + "\n", encoding="utf-8")
    pruning = []
    if options.min_count > 1 and text.order > 2:
        pruning = ["--prune", "0", "0", str(options.min_count - 1)]
    memory = f"{min(max(text.words // 20_000, 200), 4000)}M"
    _run(
        *("lmplz", "--order", text.order, "--discount_fallback", "--memory", memory, "--temp_prefix", path.parent),
        *("--limit_vocab_file", allowed, "--arpa", path, *pruning),
        text=text.sentences(),
    )
    allowed.unlink()


def _compacted(arpa: Path) -> Path:
    if arpa.stat().st_size < _LARGE_ARPA or not shutil.which("build_binary"):
        return arpa
    _run("build_binary", "-q", 8, "-b", 8, "-a", 255, "trie", arpa, arpa.with_suffix(".bin"))
    arpa.unlink()
    return arpa.with_suffix(".bin")


def _run(*command: object, text: IO[str] | None = None) -> None:
    process = subprocess.run(list(map(str, command)), stdin=text, capture_output=True, text=True, errors="replace")
    if process.returncode:
        raise ModelError(f"{command[0]} failed: {' '.join(process.stderr.split())[-300:]}")
