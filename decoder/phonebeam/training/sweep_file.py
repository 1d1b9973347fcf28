"""phoneme_to_words_lm's sweep file, as the arguments of `tune`."""

from dataclasses import fields
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml

from phonebeam.core.errors import OptionError
from phonebeam.core.paths import StrPath, user_path
from phonebeam.io.files import read_text
from phonebeam.io.yaml_nodes import (
    MAX_CONFIG_BYTES,
    NULLS,
    document_pairs,
    items_of,
    line_of,
    located,
    pairs,
    text_of,
    value_of,
)
from phonebeam.options.ctc import Options

_PATHS = {"lexicon_path": "lexicon", "tokens_path": "tokens", "kenlm_model_path": "lm", "llm_lora_path": "llm_adapter"}
_SAMPLERS = {"nsga2": "tpe"}
_TIME_WEIGHT = 0.002  # where the file gives WER and time equal weights
_MAX_POINTS = 1000


class Sweep(NamedTuple):
    """A sweep file of phoneme_to_words_lm, in the terms of `tune`.

    Attributes:
        settings: Keyword arguments for `Decoder.load`.
        files: The files of logits to tune on.
        every: Only every n-th utterance is used.
        options: Fields of `TuneOptions`.
        space: Each option's values or range, as in the `space` file of `tune`.
        notices: Messages about settings that have no effect here.
    """

    settings: dict[str, Any]
    files: list[Path]
    every: int
    options: dict[str, Any]
    space: dict[str, Any]
    notices: tuple[str, ...]


def read_sweep(path: StrPath) -> Sweep | None:
    """Read a sweep file of phoneme_to_words_lm. Return None if the YAML file at `path` is not one.

    Raises:
        OptionError: The file is not a YAML mapping, or a setting is invalid.
    """
    file = user_path(path)
    with located(f"{file}, ", OptionError):
        nodes = dict(document_pairs(read_text(file, OptionError, MAX_CONFIG_BYTES), OptionError))
        if "parameters" not in nodes:
            return None
        return _sweep(nodes, file.parent)


def _sweep(nodes: dict[str, yaml.Node], folder: Path) -> Sweep:
    nodes = {name: node for name, node in nodes.items() if node.value not in NULLS}
    space = {name: _values(node) for name, node in pairs(nodes.pop("parameters"), OptionError)}
    settings: dict[str, Any] = {"preset": "phoneme-to-words-lm"}
    settings |= {setting: _path(nodes.pop(name), folder) for name, setting in _PATHS.items() if name in nodes}
    files = []
    if "logits_pkl_path" in nodes:
        files = [_path(node, folder) for node in items_of(nodes.pop("logits_pkl_path"))]
    names = space.pop("llm_model_name", [])
    is_rescored = True in space.pop("do_llm_rescoring", [True])
    if len(names) > 1:
        raise OptionError("llm_model_name has several values. Tune for one LLM at a time.")
    if names and is_rescored:
        settings["llm"] = names[0]
    if "alpha_range" in nodes:
        space["llm_alpha"] = _numbers(nodes.pop("alpha_range"))

    options: dict[str, Any] = {}
    if "search_strategy" in nodes:
        sampler = text_of(nodes.pop("search_strategy"), OptionError)
        options["sampler"] = _SAMPLERS.get(sampler, sampler)
    if "n_trials" in nodes:
        options["trials"] = value_of(nodes.pop("n_trials"), OptionError)
    if "objective_weights" in nodes:
        weights = _numbers(nodes.pop("objective_weights"))
        options |= {"wer_weight": weights.get("wer", 1), "time_weight": _TIME_WEIGHT * weights.get("time", 1)}
    every = value_of(nodes.pop("eval_every_nth"), OptionError) if "eval_every_nth" in nodes else 1
    if type(every) is not int or every < 1:
        raise OptionError(f"eval_every_nth must be a whole number from 1, not {every!r}.")
    ignored = [*nodes, *(name for name in space if name not in {option.name for option in fields(Options)})]
    notices = (f"These have no effect here: {', '.join(ignored)}.",) if ignored else ()
    return Sweep(settings, files, every, options, {name: space[name] for name in space if name not in ignored}, notices)


def _path(node: yaml.Node, folder: Path) -> Path:
    """Relative to the working directory, as in phoneme_to_words_lm; or else to the file's folder."""
    path = user_path(text_of(node, OptionError))
    return path if path.exists() else folder / path


def _values(node: yaml.Node) -> Any:
    given = dict(pairs(node, OptionError))
    kind = text_of(given.pop("type"), OptionError) if "type" in given else ""
    if kind in ("int_range", "float_range"):
        limits: dict[str, Any] = {name: value_of(value, OptionError) for name, value in given.items()}
        count = limits.pop("n_grid_points", None)
        if count is None or "step" in limits:
            return limits
        try:
            spread = np.geomspace if limits.get("log") else np.linspace
            points = spread(limits["low"], limits["high"], min(count, _MAX_POINTS))
        except (KeyError, TypeError, ValueError):
            raise OptionError(f"line {line_of(node)}: n_grid_points needs a count, and numbers low and high.") from None
        return [round(point) if kind == "int_range" else point for point in points.tolist()]
    if kind == "boolean":
        return [True, False]
    if listed := given.get({"choice": "values", "fixed": "value"}.get(kind, "")):
        return [value_of(item, OptionError) for item in items_of(listed)]
    raise OptionError(
        f"line {line_of(node)}: give a type of int_range, float_range, choice, boolean or fixed, and its values."
    )


def _numbers(node: yaml.Node) -> dict[str, Any]:
    numbers = {name: value_of(value, OptionError) for name, value in pairs(node, OptionError)}
    if any(isinstance(value, str) for value in numbers.values()):
        raise OptionError(f"line {line_of(node)}: expected numbers.")
    return numbers
