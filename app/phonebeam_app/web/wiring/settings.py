"""The controls for the context, the LLM and the search, and the choices that they amount to."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import gradio as gr

from phonebeam import OptionError, Options
from phonebeam.io import config_text, parse_config
from phonebeam_app.web.state import limits
from phonebeam_app.web.state.models import Choices, Models
from phonebeam_app.web.state.visitors import Visitor


class _Slider(NamedTuple):
    label: str
    low: float
    high: float
    step: float
    help: str


_SLIDERS = {
    "llm_alpha": _Slider("LLM weight", 0, 5, 0.05, "How much the LLM's opinion counts."),
    "beam_size": _Slider(
        "Beam size",
        1,
        limits.OPTIONS["beam_size"],
        1,
        "More is slower and safer. The LLM raises the default to 800.",
    ),
    "lm_weight": _Slider("N-gram weight", 0, 10, 0.1, "Higher trusts common wording over the frames."),
    "word_score": _Slider("Word score", -10, 10, 0.1, "Higher gives more, shorter words."),
    "blank_penalty": _Slider("Blank penalty", 0.1, 100, 0.1, "Higher makes a dropped sound less likely."),
    "hotword_bonus": _Slider("Hotword bonus", -10, 10, 0.5, "For hotwords that have none of their own."),
}


class SettingsControls:
    """The controls start at the server's values. Only one that differs from its start counts as a choice.

    Options without a control are typed as YAML, and each of those counts.
    """

    def __init__(self, models: Models) -> None:
        self._models = models
        self._start = models.base.options
        self.context = gr.Textbox(
            label="Context",
            info="A topic, keywords or earlier sentences. Only the LLM reads it.",
            placeholder="We are planning dinner.",
            lines=2,
            render=False,
        )
        self.rolls_context = gr.Checkbox(True, label="Roll earlier sentences in", render=False)
        self.uses_llm = gr.Checkbox(models.starts_with_llm, label="Rerank with the LLM", render=False)
        self.adapts = gr.Checkbox(
            self._start.adapt,
            label="Adapt to the frames",
            info="Their scale, blanks and silences. Live speech needs none.",
            render=False,
        )
        self.sliders = {name: _new_slider(slider, getattr(self._start, name)) for name, slider in _SLIDERS.items()}
        self.others = gr.Textbox(
            label="Other options", info="As in a config file.", placeholder="temperature: 1.5", lines=2, render=False
        )
        self.option_controls = [self.adapts, *self.sliders.values(), self.others]
        self.by_name: dict[str, Any] = {"context": self.context, "rolls": self.rolls_context, "llm": self.uses_llm}
        self.by_name |= {"adapt": self.adapts, **self.sliders, "other_options": self.others}
        self.inputs = list(self.by_name.values())

    def apply(self, visitor: Visitor, values: Mapping[Any, Any]) -> None:
        """After an error, the choices in use remain."""
        visitor.rolls_context = bool(values[self.rolls_context])
        visitor.uses_llm = bool(values[self.uses_llm])
        visitor.context = limits.check_length(values[self.context] or "", limits.CONTEXT_CHARACTERS, "The context")
        choices = self.choices(values)
        self._models.decoder(choices, False)  # raises if the model cannot take them
        visitor.choices = choices

    def choices(self, values: Mapping[Any, Any]) -> Choices:
        """The options that these values of the controls choose."""
        shown = {name: _in_range(slider, values[slider]) for name, slider in self.sliders.items()}
        shown["adapt"] = bool(values[self.adapts])
        choices = {name: value for name, value in shown.items() if value != getattr(self._start, name)}
        choices |= self._typed_options(values[self.others] or "")
        options = limits.check_options(Options().with_changes(choices), self._start)
        choices = {name: getattr(options, name) for name in choices}  # in their declared types
        if options.replaces_an_estimate and not self._start.replaces_an_estimate:
            # Moving a slider a little must change the words a little.
            choices.setdefault("keep_estimates", True)
        return choices

    def controls_for(self, config: Choices) -> dict[Any, Any]:
        """The values of the controls that make a config's choices, and take back the server's others."""
        choices = {**self._models.default_choices, **config}
        options = limits.check_options(self._start.with_changes(choices), self._start)
        for name, slider in self.sliders.items():
            if not slider.minimum <= getattr(options, name) <= slider.maximum:
                raise OptionError(f"{name} must be from {slider.minimum:g} to {slider.maximum:g} here.")
        others = {name: value for name, value in choices.items() if name not in (*self.sliders, "adapt")}
        if Options().with_changes(config).replaces_an_estimate:
            # In a config it matters whether `adapt` is named, which a checkbox cannot show.
            others["keep_estimates"] = config.get("keep_estimates", "adapt" in config)
        shown = {slider: getattr(options, name) for name, slider in self.sliders.items()}
        return shown | {self.adapts: options.adapt, self.others: config_text(others).strip() if others else ""}

    def controls_for_preset(self, name: str) -> dict[Any, Any]:
        """A preset's beam is cut to the widest that the server allows."""
        choices = dict(Options.preset_values(name))
        if "beam_size" in choices:
            choices["beam_size"] = min(choices["beam_size"], int(self.sliders["beam_size"].maximum))
        return self.controls_for(choices)

    def _typed_options(self, text: str) -> Choices:
        try:
            typed = parse_config(limits.check_length(text, limits.SETTINGS_CHARACTERS, "That"))
            if twice := typed.keys() & self.sliders.keys():
                raise OptionError(f"{min(twice)} has a slider.")
            if twice := typed.keys() & {"adapt", "acoustic_scale"}:
                raise OptionError(f"{min(twice)} is set by a control above.")
            self._start.with_changes(typed)  # refuses a setting that is no option, such as `model`
        except OptionError as error:
            raise OptionError(f"Other options: {error}") from None
        return typed


def _new_slider(declared: _Slider, value: float) -> gr.Slider:
    slider = gr.Slider(
        min(declared.low, value),
        max(declared.high, value),
        value,
        step=declared.step,
        label=declared.label,
        info=declared.help,
        render=False,
    )
    # On the way to 0.5 its box holds 0, which Gradio would refuse. It is brought into range on leaving.
    slider.preprocess = partial(_in_range, slider)  # type: ignore[method-assign]
    return slider


def _in_range(slider: gr.Slider, value: object) -> Any:
    if not isinstance(value, int | float):
        return slider.value
    inside = min(max(value, slider.minimum), slider.maximum)
    return round(inside) if slider.step == 1 else inside
