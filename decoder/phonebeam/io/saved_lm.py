"""What pyctcdecode and transformers save beside an n-gram: its known words and its tuned weights."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from phonebeam.core.errors import ModelError
from phonebeam.io.files import read_text
from phonebeam.io.model_folder import LM_FOLDER
from phonebeam.io.outputs import write_text
from phonebeam.io.tokenizer_files import read_settings

_WEIGHTS_FILE = "attrs.json"
_UNIGRAMS_FILE = "unigrams.txt"

LM_SETTINGS = (_WEIGHTS_FILE, _UNIGRAMS_FILE)
"""The files that are read with an n-gram, if they lie beside it."""


class LmWeights(NamedTuple):
    """pyctcdecode's weights, with its defaults."""

    alpha: float = 0.5
    beta: float = 1.5
    unk_score_offset: float = -10.0
    score_boundary: bool = True


def saved_weights(lm_file: Path) -> LmWeights | None:
    file = lm_file.with_name(_WEIGHTS_FILE)
    stored = {name: value for name, value in read_settings(file).items() if name in LmWeights._fields}
    if not stored:
        return None
    weights = LmWeights(**stored)
    are_numbers = all(type(value) in (int, float) and abs(value) < 1e6 for value in weights[:3])
    if not are_numbers or weights.alpha < 0 or not isinstance(weights.score_boundary, bool):
        raise ModelError(
            f"{file}: alpha must be a number of 0 or more, beta and unk_score_offset numbers, and score_boundary true "
            "or false."
        )
    return weights


def saved_unigrams(lm_file: Path) -> list[str]:
    """The words that were saved as known. With none, all of the n-gram's words are."""
    file = lm_file.with_name(_UNIGRAMS_FILE)
    is_saved_lm = lm_file.parent.name == LM_FOLDER or lm_file.with_name(_WEIGHTS_FILE).is_file()
    if not (is_saved_lm and file.is_file()):
        return []
    return read_text(file, ModelError).split()


def write_lm_settings(folder: Path, weights: LmWeights, unigrams: Iterable[str]) -> None:
    write_text(folder / _WEIGHTS_FILE, json.dumps(weights._asdict()))
    write_text(folder / _UNIGRAMS_FILE, "".join(f"{word}\n" for word in sorted(unigrams)))
