"""The one place that decides a decoder's options, and that knows where each value came from."""

import math
from collections.abc import Callable, Mapping
from dataclasses import fields
from enum import Enum
from typing import Any, Generic, NamedTuple, TypeVar

from phonebeam.options.ctc import LlmOptions, Options

AnyOptions = TypeVar("AnyOptions", bound=LlmOptions)

_FOR_GREEDY = {"adapt": False, "blank_penalty": 1.0, "sil_score": 0.0, "beam_threshold": math.inf}
# Frames that are taken as they come can be sharper than the default beam is meant for.
_MIN_UNSCALED = {"beam_size": 250, "beam_threshold": 30.0}
# An LLM can choose only what the search kept, and beside it the search costs little.
_MIN_WITH_LLM = {"beam_size": 800, "beam_threshold": 34.0, "token_beam_size": 41}
# A string does not show where its model was unsure, so more alternatives must be kept. It is short, so that is cheap.
_MIN_FOR_PHONEMES = {"beam_size": 800, "beam_threshold": 38.0}
# A phoneme string's frames are exact likelihoods, and any of their tokens may be the right one.
_FOR_PHONEMES = {
    "adapt": False,
    "temperature": 1.0,
    "blank_penalty": 1.0,
    "sil_score": 0.0,
    "blank_skip_threshold": 1.0,
    "token_beam_size": 1000,
}


class OptionValue(NamedTuple):
    """One of a decoder's options, as in `decoder.option_values`.

    Attributes:
        name: The option's name.
        value: The value in use.
        source: What decided it, such as "default", "given", "model", "LLM" or "preset brain-to-text".
    """

    name: str
    value: Any
    source: str


class InputKind(Enum):
    FRAMES = "frames"
    PHONEME_STRINGS = "phoneme strings"
    BUNDLED_ACOUSTIC_MODEL = "acoustic model"


class OptionChoices(NamedTuple):
    """What the user asked for."""

    given: Mapping[str, Any]
    preset: str | None = None
    input_kind: InputKind = InputKind.FRAMES


class ResolvedOptions(Generic[AnyOptions]):
    """Options that are built up in layers, each over the ones before."""

    def __init__(self, group: type[AnyOptions]) -> None:
        self.options = group()
        self._sources = {option.name: "default" for option in fields(group)}

    @property
    def values(self) -> tuple[OptionValue, ...]:
        return tuple(OptionValue(name, getattr(self.options, name), source) for name, source in self._sources.items())

    def set(self, source: str, values: Mapping[str, Any]) -> None:
        self.options = self.options.with_changes(values)
        self._sources |= dict.fromkeys(self.options.by_own_names(values), source)

    def adjust(self, source: str, values: Mapping[str, Any]) -> None:
        """Set those values that differ."""
        self.set(source, {name: value for name, value in values.items() if value != getattr(self.options, name)})

    def raise_to(self, source: str, minimums: Mapping[str, float]) -> None:
        self.set(source, {name: value for name, value in minimums.items() if value > getattr(self.options, name)})


def resolve_options(
    group: type[AnyOptions],
    choices: OptionChoices,
    model_defaults: Callable[[AnyOptions], Mapping[str, Any]] = lambda _: {},
    has_llm: bool = False,
) -> ResolvedOptions[AnyOptions]:
    """Decide each option: by its default, the model, the preset, what the other choices call for, and the user.

    `model_defaults` gives the values that suit the model, for the options that the user has chosen.
    """
    preset = group.preset_values(choices.preset)
    from_model = model_defaults(group().with_changes(preset).with_changes(choices.given))
    resolved = ResolvedOptions(group)
    resolved.adjust("model", from_model)
    resolved.set(f"preset {choices.preset}", preset)
    if "closed_vocabulary" in from_model:  # a preset knows nothing of the lexicon
        resolved.adjust("model", {"closed_vocabulary": from_model["closed_vocabulary"]})
    if issubclass(group, Options):
        _adjust_search(resolved, choices, has_llm)
    resolved.set("given", choices.given)
    if choices.input_kind is InputKind.PHONEME_STRINGS:
        resolved.adjust(choices.input_kind.value, _FOR_PHONEMES)
    return resolved


def _adjust_search(resolved: ResolvedOptions[Any], choices: OptionChoices, has_llm: bool) -> None:
    """The lexicon search's defaults that depend on other choices."""
    adapts_by_default = resolved.options.adapt
    if choices.input_kind is InputKind.BUNDLED_ACOUSTIC_MODEL:
        # The weights were tuned on its frames, and adapting would make a word of a faint noise.
        resolved.adjust(choices.input_kind.value, {"adapt": False})
    if choices.given.get("greedy", resolved.options.greedy):
        resolved.adjust("greedy", _FOR_GREEDY)
    else:
        if choices.given.get("adapt"):
            resolved.adjust("adapt", {"keep_estimates": True})
        chosen: Options = resolved.options.with_changes(choices.given)
        if chosen.unk_score > -math.inf:
            resolved.adjust("unk_score", {"closed_vocabulary": True})
        if adapts_by_default and not chosen.adapts_scale:
            resolved.raise_to("unscaled frames", _MIN_UNSCALED)
        if has_llm:
            resolved.raise_to("LLM", _MIN_WITH_LLM)
    if choices.input_kind is InputKind.PHONEME_STRINGS:
        resolved.raise_to(choices.input_kind.value, _MIN_FOR_PHONEMES)
