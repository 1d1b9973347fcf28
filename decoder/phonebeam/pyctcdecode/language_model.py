"""An n-gram's file, with pyctcdecode's weights."""

import os
import shutil
from collections.abc import Collection
from pathlib import Path
from typing import Any, Self

from phonebeam.core.paths import StrPath, user_path
from phonebeam.io.lexicon import NOT_WORDS
from phonebeam.io.model_folder import BUNDLED, bundled_lm, find_lm
from phonebeam.io.saved_lm import LmWeights, saved_unigrams, saved_weights, write_lm_settings
from phonebeam.ngram.model_file import NgramFile

DEFAULTS = LmWeights()


class LanguageModel:
    """An n-gram with its known words and its weights. A weight that is changed acts from the next call.

    Args:
        kenlm_model: A `kenlm.Model`, the path of an ARPA or a KenLM binary, or "bundled".
        unigrams: The known words. By default, all of the n-gram's.
        alpha: The weight of the n-gram's score, as a natural log.
        beta: Added for each word.
        unk_score_offset: Added to the log10 score of a word that is not known.
        score_boundary: Whether a sentence's start and end are scored.
    """

    def __init__(
        self,
        kenlm_model: Any,
        unigrams: Collection[str] | None = None,
        alpha: float = DEFAULTS.alpha,
        beta: float = DEFAULTS.beta,
        unk_score_offset: float = DEFAULTS.unk_score_offset,
        score_boundary: bool = DEFAULTS.score_boundary,
    ) -> None:
        name = os.fsdecode(getattr(kenlm_model, "path", kenlm_model))
        self.path = bundled_lm() if name == BUNDLED else user_path(name).absolute()
        self.unigrams = [] if unigrams is None else list(unigrams)
        self.alpha = alpha
        self.beta = beta
        self.unk_score_offset = unk_score_offset
        self.score_boundary = score_boundary

    @property
    def weights(self) -> LmWeights:
        """The present `alpha`, `beta`, `unk_score_offset` and `score_boundary`, as a named tuple."""
        return LmWeights(float(self.alpha), float(self.beta), float(self.unk_score_offset), bool(self.score_boundary))

    def reset_params(self, **params: Any) -> None:
        """Change any of `alpha`, `beta`, `unk_score_offset` and `score_boundary`. None leaves one as it is."""
        for name in LmWeights._fields:
            if params.get(name) is not None:
                setattr(self, name, params[name])

    def save_to_dir(self, filepath: StrPath, unigram_encoding: str | None = None) -> None:
        """Write a copy of the n-gram, attrs.json and unigrams.txt into the folder `filepath`, always as UTF-8."""
        folder = user_path(filepath)
        if self.path.parent != folder.absolute():
            shutil.copyfile(self.path, folder / self.path.name)
        write_lm_settings(folder, self.weights, self.unigrams or _words_of(self.path))

    @classmethod
    def load_from_dir(cls, filepath: StrPath, unigram_encoding: str | None = None) -> Self:
        """Return the model that was saved in the folder `filepath`. The encoding of its words is recognised."""
        file = find_lm(user_path(filepath))
        return cls(file, saved_unigrams(file), *(saved_weights(file) or DEFAULTS))


def _words_of(path: Path) -> list[str]:
    """pyctcdecode would take an empty list to mean that no word is known."""
    return [word for word in NgramFile(path).words() if word not in NOT_WORDS]
