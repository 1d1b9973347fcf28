"""The parameters of the rigs' WFST decoder, as our options."""

import math
from collections.abc import Mapping
from typing import Any

from phonebeam.core.errors import OptionError
from phonebeam.options.ctc import ROUNDING, Options
from phonebeam.options.group import checked_value

WFST_PARAMETERS = (
    *("acoustic_scale", "blank_penalty", "alpha", "beam", "max_active", "nbest", "ctc_blank_skip_threshold"),
    *("length_penalty", "min_active", "lattice_beam", "rescore", "top_candidates_to_augment", "score_penalty_percent"),
)
"""The parameter names of the brain-to-text rigs' WFST decoder, which `phonebeam serve` accepts."""

_RENAMED = {
    "acoustic_scale": "acoustic_scale",
    "blank_penalty": "blank_penalty",
    "max_active": "beam_size",
    "nbest": "n_best",
    "ctc_blank_skip_threshold": "blank_skip_threshold",
    "length_penalty": "llm_length_penalty",
}
_SCALED = ("alpha", "beam")
MEANINGFUL = (*_RENAMED, *_SCALED)

# The usual 7,000 is a limit on a WFST's states. More hypotheses than this seldom change a word, and cost a wait.
_ENOUGH_HYPOTHESES = 1000


def options_for(parameters: Mapping[str, float], current: Options) -> dict[str, Any]:
    """Return the changes to `current` that a WFST decoder's parameters stand for.

    Its total is acoustic_scale * acoustic + (1 - alpha) * n-gram + alpha * LLM. Ours is that over the scale.
    """
    changes: dict[str, Any] = {ours: parameters[name] for name, ours in _RENAMED.items() if name in parameters}
    wanted = current.with_changes(changes)
    scale = min(wanted.acoustic_scale, 1000)
    if "max_active" in parameters:
        changes["beam_size"] = min(wanted.beam_size, max(current.beam_size, _ENOUGH_HYPOTHESES))
    if "beam" in parameters:
        changes["beam_threshold"] = checked_value("beam", parameters["beam"], float, {"low": 0.01, "high": 1e6}) / scale
    if "alpha" in parameters:
        alpha = checked_value("alpha", parameters["alpha"], float, {"low": 0, "high": 1})
        # A rig that sends back the value that it was shown asks for no change.
        if not math.isclose(alpha / scale, current.llm_alpha, rel_tol=ROUNDING):
            changes |= {"llm_alpha": alpha / scale, "llm_ngram_discount": math.log(10)}
    return changes


def parameters_of(options: Options) -> dict[str, float]:
    """Return the options as a WFST decoder's parameters."""
    scale = min(options.acoustic_scale, 1000)
    renamed = {name: getattr(options, ours) for name, ours in _RENAMED.items()}
    return renamed | {"alpha": options.llm_alpha * scale, "beam": options.beam_threshold * scale}


def number_in(name: str, text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        raise OptionError(f"{name} must be a number, not {text[:40]!r}.") from None
    return int(number) if number.is_integer() else number
