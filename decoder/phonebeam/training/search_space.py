"""The options that tuning may change, and their ranges."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import yaml

from phonebeam.core.errors import OptionError
from phonebeam.core.paths import StrPath, user_path
from phonebeam.io.files import read_text
from phonebeam.io.yaml_nodes import MAX_CONFIG_BYTES, document_pairs, items_of, line_of, located, pairs, value_of
from phonebeam.options.ctc import LlmOptions
from phonebeam.options.transducer import TransducerOptions
from phonebeam.training.sweep_file import read_sweep

LLM_WEIGHTS = ("llm_alpha", "llm_length_penalty", "llm_ngram_discount")
MAX_GRID = 100_000

_GRID_POINTS = 5


class Range(NamedTuple):
    low: float
    high: float
    step: float | None = None
    log: bool = False


class Measurement(NamedTuple):
    """What one choice of options gave."""

    errors: list[int]  # of each utterance
    milliseconds: float  # for one, on average


Space = dict[str, Range | list[Any]]


def default_space(options: LlmOptions, *, phonemes: bool, spells: bool, has_lm: bool, has_llm: bool) -> Space:
    """The weights that matter for this kind of input. Beam sizes stay, since a wider beam is never less accurate."""
    space: Space = {}
    if isinstance(options, TransducerOptions):
        if has_lm:
            space["lm_alpha"] = Range(0, 2)
        if options.lm_type != "shallow":
            space["lm_beta"] = Range(0, 1.2)
        if not has_lm and options.search != "greedy":
            space["beam_size"] = [2, 4, 8, 16]
        weights: Space = {"llm_alpha": Range(0, 1.5, 0.1), "llm_length_penalty": Range(-5, 1, 1)}
    else:
        space = {"lm_weight": Range(1, 7), "word_score": Range(-4, 7)}
        if spells:
            space = {"lm_weight": Range(0.2, 3), "word_score": Range(-3, 4), "guess_score": Range(-12, 0)}
        elif not phonemes:
            space |= {"blank_penalty": Range(0.5, 30, log=True), "sil_score": Range(-4, 1)}
        weights = {
            "llm_alpha": Range(0, 3, 0.25),
            "llm_length_penalty": Range(-4, 1, 1),
            "llm_ngram_discount": Range(0, 2, 0.5),
        }
    if has_llm:
        space |= weights
    return space


def read_space(path: StrPath, options: LlmOptions, has_llm: bool = True) -> Space:
    """`name: [values]`, `name: value`, or `name: {low, high}` with `step` or `log` if wanted. Or a sweep file."""
    file = user_path(path)
    text = read_text(file, OptionError, MAX_CONFIG_BYTES)
    space = Space()
    if sweep := read_sweep(file):
        usable = {name: values for name, values in sweep.space.items() if has_llm or not name.startswith("llm_")}
        text = yaml.safe_dump(usable)
    with located(f"{file}, ", OptionError):
        for name, node in document_pairs(text, OptionError, settings=True):
            if isinstance(node, yaml.MappingNode):
                space[name] = _range(node)
                to_check: Sequence[Any] = space[name][:2]
            else:
                space[name] = [value_of(item, OptionError) for item in items_of(node)]
                to_check = space[name] or ["nothing"]
            with located(f"line {line_of(node)}: ", OptionError):
                for value in to_check:
                    options.with_changes({name: value})
    if not space:
        raise OptionError(f"{file} names no option to tune.")
    return space


def grid(space: Space, options: LlmOptions) -> dict[str, list[Any]]:
    """Every value to try. A range without a step gets five."""
    points = {name: _points(values, type(getattr(options, name))) for name, values in space.items()}
    if math.prod(map(len, points.values())) > MAX_GRID:
        raise OptionError(f"The grid has more points than the limit of {MAX_GRID:,}. Take larger steps.")
    return points


def _points(values: Range | list[Any], kind: type) -> list[Any]:
    if not isinstance(values, Range):
        return values
    if values.step:
        count = int(min((values.high - values.low) / values.step + 1e-9, MAX_GRID)) + 1
        spread = values.low + values.step * np.arange(count)
    elif values.log:
        spread = np.geomspace(values.low, values.high, _GRID_POINTS)
    else:
        spread = np.linspace(values.low, values.high, _GRID_POINTS)
    return list(dict.fromkeys(round(value) if kind is int else round(value, 6) for value in spread.tolist()))


def _range(node: yaml.Node) -> Range:
    given: dict[str, Any] = {name: value_of(value, OptionError) for name, value in pairs(node, OptionError, True)}
    log = given.pop("log", False)
    if (
        not {"low", "high"} <= given.keys() <= {"low", "high", "step"}
        or not all(type(value) in (int, float) and abs(value) < 1e9 for value in given.values())
        or not (given["low"] < given["high"] and given.get("step", 1) > 0 and isinstance(log, bool))
        or (log and (given["low"] <= 0 or "step" in given))
    ):
        raise OptionError(
            f"line {line_of(node)}: a range needs numbers low and high, in that order, and may have a step above 0 "
            "or, if low is above 0, `log: true`."
        )
    return Range(**given, log=log)
