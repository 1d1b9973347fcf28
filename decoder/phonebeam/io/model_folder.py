"""Which files of a model folder are its tokens, its lexicon and its language model."""

import math
from collections.abc import Sequence
from pathlib import Path

import yaml

from phonebeam.core.errors import MissingFileError, ModelError
from phonebeam.core.paths import asset_path
from phonebeam.io.files import read_text
from phonebeam.io.yaml_nodes import MAX_CONFIG_BYTES, document_pairs, line_of, located, value_of

BUNDLED = "bundled"
NO_LM = "none"
MIXTURE_FILE = "mixture.yaml"
CLOSED_FILE = "closed_vocabulary.txt"
MAX_MIXED = 16
LM_FOLDER = "language_model"  # where pyctcdecode and transformers save an n-gram
TOKEN_FILES = (
    *("tokens.txt", "tokenizer.json", "vocab.json", "units.txt", "alphabet.json", "labels.json", "tokenizer.vocab"),
    *("tokenizer.model", "bpe.model", "dict.ltr.txt", "alphabet.txt", "label_encoder.txt", "model_config.yaml"),
    "vocab.txt",
)
"""The names under which a model folder can have its tokens, in order of preference."""
LEXICON_FILES = ("lexicon.txt", "lexiconp.txt")
BINARY_ENDINGS = (".bin", ".binary", ".klm", ".kenlm", ".trie")
ARPA_ENDINGS = (".arpa", ".arpa.gz")

_WEIGHTS_STARTS = ("pytorch_model", "training_args", "adapter.", "adapter_model", "openvino_", "optimizer", "scheduler")
_WEIGHTS_ENDINGS = (".safetensors", ".h5", ".msgpack", ".onnx", ".pt", ".pth", ".ckpt")

Parts = list[tuple[Path, float]]


def find_tokens(folder: Path) -> Path:
    return _first_present(folder, TOKEN_FILES, "tokens")


def find_lexicon(folder: Path) -> Path:
    return _first_present(folder, LEXICON_FILES, "lexicon")


def _first_present(folder: Path, names: Sequence[str], kind: str) -> Path:
    for name in names:
        if (folder / name).exists():
            return folder / name
    raise MissingFileError(f"{folder / names[0]} does not exist. Add it, or name the {kind} file to use.")


def has_lexicon(folder: Path) -> bool:
    return any((folder / name).exists() for name in LEXICON_FILES)


def has_lm(folder: Path) -> bool:
    return (folder / LM_FOLDER).is_dir() or any(
        path.name.lower().endswith((MIXTURE_FILE, *BINARY_ENDINGS, *ARPA_ENDINGS)) and not is_weights(path.name)
        for path in folder.iterdir()
    )


def is_weights(name: str) -> bool:
    """Whether a file of this name in a transformers folder belongs to the network or to its training."""
    return name.startswith(_WEIGHTS_STARTS) or name.endswith(_WEIGHTS_ENDINGS)


def find_lm(folder: Path) -> Path:
    if (folder / LM_FOLDER).is_dir():
        folder /= LM_FOLDER
    return folder / choose_lm(sorted(path.name for path in folder.iterdir()), str(folder))


def choose_lm(names: Sequence[str], folder: str) -> str:
    """Prefer a mixture to a binary, a binary to an ARPA, and an unpruned copy to a pruned one."""
    for endings in ((MIXTURE_FILE,), BINARY_ENDINGS, ARPA_ENDINGS):
        candidates = [name for name in names if name.lower().endswith(endings) and not name.startswith(".")]
        candidates = [name for name in candidates if not is_weights(name)]
        candidates = [
            name
            for name in candidates
            if "_pruned" not in name or name.replace("_pruned", "_unpruned") not in candidates
        ]
        if len(candidates) > 1:
            raise ModelError(f"{folder} has several language models ({', '.join(candidates)}). Name the one to use.")
        if candidates:
            return candidates[0]
    raise MissingFileError(
        f"{folder} has no language model: no file ends in {', '.join(BINARY_ENDINGS + ARPA_ENDINGS)}."
    )


def lm_parts(path: Path) -> Parts:
    """A KenLM file alone, or the `file: weight` lines of a mixture."""
    if path.suffix.lower() not in (".yaml", ".yml"):
        return [(path, 1.0)]
    parts = []
    text = read_text(path, ModelError, MAX_CONFIG_BYTES)
    with located(f"{path}, ", ModelError):
        for name, node in document_pairs(text, ModelError):
            weight = value_of(node, ModelError)
            if isinstance(weight, str | bool) or not 1e-9 < weight < math.inf:
                raise ModelError(f"line {line_of(node)}: the weight of {name!r} must be a number above 0.")
            file = bundled_lm() if name.lower() == BUNDLED else path.parent / name
            parts.append((file, float(weight)))
    if not 0 < len(parts) <= MAX_MIXED:
        raise ModelError(f"{path} must list from 1 to {MAX_MIXED} models, each as `file: weight`.")
    return parts


def write_mixture(folder: Path, parts: Parts) -> None:
    """Files outside the folder are named, not copied: they may be tens of gigabytes."""
    names = {bundled_lm(): BUNDLED} | {path: path.name for path, _ in parts if path.parent == folder}
    weights = {names.get(path, str(path.absolute())): float(f"{weight:.4g}") for path, weight in parts}
    (folder / MIXTURE_FILE).write_text(yaml.safe_dump(weights, sort_keys=False, allow_unicode=True), encoding="utf-8")


def bundled_lm() -> Path:
    return asset_path("english") / "lm.bin"


def empty_lm() -> Path:
    return asset_path("no_lm.arpa")
