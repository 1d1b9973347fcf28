"""A model folder: tokens, a lexicon and an n-gram."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from phonebeam.errors import MissingFileError, ModelError
from phonebeam.io.files import asset_path, read_text, user_path
from phonebeam.io.lexicon import read_lexicon, read_tokens
from phonebeam.io.model_folder import BUNDLED, find_lm, lm_parts
from phonebeam.lm.mixture import MixedNgram, WordModel
from phonebeam.lm.ngram import MISSING, NgramModel
from phonebeam.vocabulary import Lexicon, Tokens

StrPath = str | PathLike[str]

_COMMON_WORDS = 3000


@dataclass(frozen=True)
class Model:
    """What is large and read-only."""

    tokens: Tokens
    lexicon: Lexicon
    ngram: WordModel
    capitals: Mapping[str, str]  # how names are written, for the LLM and the display form

    @classmethod
    def from_folder(cls, folder: StrPath | None = None, lm: StrPath | None = None) -> Self:
        """Load a folder, by default the bundled English one. `lm` names an n-gram file to use instead of its own."""
        path = model_folder(folder)
        tokens = read_tokens(path / "tokens.txt")
        lexicon = read_lexicon(path / "lexicon.txt", tokens)
        file = find_lm(path) if lm is None else user_path(lm)
        return cls(tokens, lexicon, load_ngram(file, lexicon.words), read_capitals(path))

    @cached_property
    def token_pairs(self) -> NDArray[np.float64]:
        """How often one token follows another in common words, as [before, after] weights."""
        size, silence = len(self.tokens), self.tokens.silence
        counts = np.full((size, size), 1e-9)
        for word in np.argsort(-self.ngram.unigrams, kind="stable")[:_COMMON_WORDS].tolist():
            sounds = self.lexicon.pronunciations[word][0]
            for pair in zip((self.tokens.blank if silence is None else silence, *sounds), sounds, strict=False):
                counts[pair] += 10 ** (self.ngram.unigrams[word] / 2)  # flattened, since rare words are said too
        return counts

    @property
    def notices(self) -> tuple[str, ...]:
        missing = int((self.ngram.word_ids == MISSING).sum())
        if not missing:
            return ()
        return (
            f"{missing:,} of the lexicon's {len(self.lexicon):,} words are not in {self.ngram.path.name}; "
            f"each scores {self.ngram.unigram(MISSING):.1f} (log10) before back-off.",
        )


def model_folder(folder: StrPath | None) -> Path:
    path = asset_path("english") if folder in (None, BUNDLED) else user_path(folder or "")
    if not path.is_dir():
        raise MissingFileError(f"{path} is not a folder. A model is a folder with tokens.txt, lexicon.txt and an LM.")
    return path


def load_ngram(file: Path, words: Sequence[str]) -> WordModel:
    parts = lm_parts(file)
    return NgramModel(parts[0][0], words) if len(parts) == 1 else MixedNgram(file, parts, words)


def read_capitals(folder: Path) -> dict[str, str]:
    names = read_text(folder / "capitals.txt", ModelError).split() if (folder / "capitals.txt").exists() else []
    return {name.lower(): name for name in names}
