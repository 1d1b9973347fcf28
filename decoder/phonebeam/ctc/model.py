"""A model folder: tokens, a lexicon and an n-gram."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from phonebeam.core.errors import MissingFileError, ModelError
from phonebeam.core.paths import StrPath, asset_path, user_path
from phonebeam.core.vocabulary import Dictionary, Pronunciation
from phonebeam.io.files import read_text
from phonebeam.io.lexicon import read_lexicon
from phonebeam.io.model_folder import BUNDLED, find_lexicon, find_lm, find_tokens
from phonebeam.io.tokens import read_tokens
from phonebeam.ngram.scoring import MISSING
from phonebeam.ngram.word_model import WordModel

_COMMON_WORDS = 3000


@dataclass(frozen=True)
class Model(Dictionary):
    """What is large and read-only."""

    ngram: WordModel
    capitals: Mapping[str, str]  # how names are written, for the LLM and the display form

    @classmethod
    def from_folder(
        cls,
        folder: StrPath | None = None,
        lm: StrPath | None = None,
        blank: str | None = None,
        silence: str | None = None,
        tokens: StrPath | None = None,
        lexicon: StrPath | None = None,
    ) -> Self:
        """Load a folder, by default the bundled English one. `lm`, `tokens` and `lexicon` replace its files."""
        path = model_folder(folder)
        known = read_dictionary(path, tokens, lexicon, blank, silence)
        file = find_lm(path) if lm is None else user_path(lm)
        capitals = {} if lexicon is not None and folder is None else read_capitals(path)
        return cls(known.tokens, known.lexicon, WordModel.load(file, known.lexicon.words), capitals)

    @cached_property
    def token_pairs(self) -> NDArray[np.float64]:
        """How often one token follows another in common words, as [before, after] weights."""
        size, silence = len(self.tokens), self.tokens.silence
        counts = np.full((size, size), 1e-9)
        for sounds, weight in self._common_words:
            for pair in zip((self.tokens.blank if silence is None else silence, *sounds), sounds, strict=False):
                counts[pair] += weight
        return counts

    @cached_property
    def sound_sequences(self) -> frozenset[Pronunciation]:
        """Every pronunciation, without its silence."""
        end = None if self.tokens.silence is None else -1
        return frozenset(sounds[:end] for variants in self.lexicon.pronunciations for sounds in variants)

    @cached_property
    def word_endings(self) -> NDArray[np.float64]:
        """On the same scale, how often each token is a word's last sound."""
        counts = np.zeros(len(self.tokens))
        for sounds, weight in self._common_words:
            counts[sounds[-1 if self.tokens.silence is None else -2]] += weight
        return counts

    @cached_property
    def _common_words(self) -> list[tuple[Pronunciation, float]]:
        words = np.argsort(-self.ngram.unigrams, kind="stable")[:_COMMON_WORDS].tolist()
        # The weights are flattened, since rare words are said too.
        return [(self.lexicon.pronunciations[word][0], 10 ** (self.ngram.unigrams[word] / 2)) for word in words]

    @property
    def notices(self) -> tuple[str, ...]:
        missing = int((self.ngram.word_ids == MISSING).sum())
        if not missing:
            return ()
        return (
            f"{missing:,} of the lexicon's {len(self.lexicon):,} words are not in {self.ngram.path.name}; "
            f"each scores {self.ngram.missing_score:.1f} (log10) before back-off.",
        )


def model_folder(folder: StrPath | None) -> Path:
    path = asset_path("english") if folder in (None, BUNDLED) else user_path(folder or "")
    if not path.is_dir():
        raise MissingFileError(f"{path} is not a folder. A model is a folder with tokens.txt, lexicon.txt and an LM.")
    return path


def read_dictionary(
    folder: Path,
    tokens: StrPath | None = None,
    lexicon: StrPath | None = None,
    blank: str | None = None,
    silence: str | None = None,
) -> Dictionary:
    """`tokens` and `lexicon` are files to use instead of the folder's."""
    columns = read_tokens(find_tokens(folder) if tokens is None else user_path(tokens), blank, silence)
    return Dictionary(columns, read_lexicon(find_lexicon(folder) if lexicon is None else user_path(lexicon), columns))


def read_capitals(folder: Path) -> dict[str, str]:
    names = read_text(folder / "capitals.txt", ModelError).split() if (folder / "capitals.txt").exists() else []
    return {name.lower(): name for name in names}
