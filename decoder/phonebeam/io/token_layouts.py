"""Token files with a layout of their own: those of SentencePiece, SpeechBrain, DeepSpeech, NeMo and ESPnet."""

import ast
import re
from pathlib import Path
from typing import Any

import yaml

from phonebeam.core.errors import ModelError
from phonebeam.io.tokenizer_files import TokenTable, listed_table, pieces_table

_SCORED_PIECE = re.compile(r"(.+?)[ \t]+(-?[0-9]+(?:[.,][0-9]+)?(?:[eE][-+]?[0-9]+)?)[ \t]*")
_ENCODED_LABEL = re.compile(r"""('.*'|".*") => ([0-9]{1,15})\s*""")
_BLANK_LABEL = re.compile(r"""^'blank_label' => ('.*'|".*")""", re.MULTILINE)
_NEMO_KEYS = (("aux_ctc", "decoder", "vocabulary"), ("decoder", "vocabulary"), ("labels",))


def text_table(text: str, path: Path) -> TokenTable | None:
    """None if the text has none of these layouts."""
    lines = [line for line in text.split("\n") if line]
    filled = [line for line in lines if line.strip()]
    if not filled:
        return None
    if path.suffix.lower() in (".yaml", ".yml"):
        return _config_table(text, path)
    if _ENCODED_LABEL.fullmatch(filled[0]):
        return _label_encoder_table(text, path)
    if filled[0].startswith("# ") and len(filled[0].split()) > 2:  # DeepSpeech's alphabet.txt begins with a comment
        names = [line.strip().replace("\\#", "#") or " " for line in lines if not line.startswith("#")]
        return listed_table(names)._replace(blank_follows=True)
    rows = list(filter(None, map(_SCORED_PIECE.fullmatch, filled)))
    # SentencePiece's scores are 0 or less, and an index or a count never is.
    scores = {row[2] for row in rows} - {"0"}
    if len(rows) == len(filled) and scores and all(score.startswith("-") for score in scores):
        return pieces_table([row[1] for row in rows])
    return None


def _label_encoder_table(text: str, path: Path) -> TokenTable:
    """SpeechBrain writes `'a' => 1` for each label, then a rule, and then which labels are special."""
    labels, _, special = text.partition("\n====")
    pairs = []
    for line in filter(str.strip, labels.split("\n")):
        row = _ENCODED_LABEL.fullmatch(line)
        if not row:
            raise ModelError(f"{path}: expected `'token' => index`, but found {line[:60]!r}.")
        pairs.append((_unquoted(row[1], path), int(row[2])))
    if blank := _BLANK_LABEL.search(special):
        return TokenTable(pairs, _unquoted(blank[1], path))
    return TokenTable(pairs)


def _unquoted(literal: str, path: Path) -> str:
    try:
        return str(ast.literal_eval(literal))
    except (ValueError, SyntaxError):
        raise ModelError(f"{path}: {literal[:60]} is not a token in quotes.") from None


def _config_table(text: str, path: Path) -> TokenTable:
    try:
        config = yaml.load(text, yaml.BaseLoader)  # it builds only texts, lists and dicts, so "no" stays a piece
    except (yaml.YAMLError, RecursionError) as error:
        raise ModelError(f"{path} is not YAML: {' '.join(str(error).split())[:200]}") from None
    if names := _names_at(config, ()) or _names_at(config, ("token_list",)):
        return listed_table(names)
    for keys in _NEMO_KEYS:
        if names := _names_at(config, keys):
            return listed_table(names)._replace(blank_follows=True)
    raise ModelError(f"{path} lists no tokens under token_list, labels or decoder.vocabulary.")


def _names_at(config: Any, keys: tuple[str, ...]) -> list[str]:
    for key in keys:
        if not isinstance(config, dict):
            return []
        config = config.get(key)
    if isinstance(config, list) and all(isinstance(name, str) for name in config):
        return config
    return []
