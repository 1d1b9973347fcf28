"""From normalised text to KenLM files: by our own estimator, or by KenLM's programs where they are on PATH."""

import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from phonebeam.core.errors import ModelError, OptionError, TextError
from phonebeam.io.model_folder import Parts
from phonebeam.ngram import backoff, kneser_ney
from phonebeam.ngram.arcs import SPECIAL_WORDS
from phonebeam.ngram.counts import count_ngrams, encode
from phonebeam.training.recipe import NgramOptions

MAX_OWN_WORDS = 100_000_000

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


def estimate(texts: Sequence[Text], vocabulary: Mapping[str, str], options: NgramOptions, folder: Path) -> Parts:
    """Write one model, or with lmplz one for each text. `vocabulary` maps the text's words to the lexicon's."""
    words = sum(text.words for text in texts)
    can_use_lmplz = shutil.which("lmplz") and not options.max_ngrams and min(text.order for text in texts) > 1
    if options.estimator == "lmplz" and not can_use_lmplz:
        raise OptionError("The estimator lmplz must be on PATH. It needs orders of 2 or more, and prunes by min_count.")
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
    write_own_estimate(texts, vocabulary, options, folder / "lm.arpa")
    return [(_compacted(folder / "lm.arpa"), 1.0)]


def write_own_estimate(texts: Sequence[Text], vocabulary: Mapping[str, str], options: NgramOptions, path: Path) -> None:
    ids = {word: index for index, word in enumerate((*SPECIAL_WORDS, *vocabulary))}
    corpora = [encode(map(str.split, text.sentences()), ids) for text in texts]
    levels = count_ngrams(corpora, len(ids), max(2, *(text.order for text in texts)))
    weights = [text.weight for text in texts]
    probabilities = kneser_ney.mix(levels, weights, [text.order for text in texts])
    min_counts = [0, 0] + [options.min_count] * (len(levels) - 2)  # unigrams and bigrams are never pruned by count
    masks = [np.sum(level.counts, axis=0) >= count for level, count in zip(levels, min_counts, strict=True)]
    if options.max_ngrams:
        useful = backoff.most_useful(levels, probabilities, weights, options.max_ngrams)
        masks = [frequent & worthy for frequent, worthy in zip(masks, useful, strict=True)]
    order = max(2, sum(bool(mask.any()) for mask in masks))  # KenLM refuses an order with no n-grams
    backoff.write_arpa(path, [*SPECIAL_WORDS, *vocabulary.values()], levels[:order], probabilities, masks[:order])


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
