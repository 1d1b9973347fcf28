"""The controls for the context, the LLM and the search, and the options that they amount to."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import gradio as gr

from phonebeam import OptionError, Options
from phonebeam.io import config_text, parse_config
from phonebeam_app.web.state import limits
from phonebeam_app.web.state.models import Models, changed_options
from phonebeam_app.web.state.visitors import Visitor

# Label, lowest, highest, step and help.
_SLIDERS = {
    "llm_alpha": ("LLM weight", 0, 5, 0.05, "How much the LLM's opinion counts."),
    "beam_size": (
        "Beam size",
        1,
        limits.OPTIONS["beam_size"],
        1,
        "More is slower and safer. The LLM raises the default to 800.",
    ),
    "lm_weight": ("N-gram weight", 0, 10, 0.1, "Higher trusts common wording over the frames."),
    "word_score": ("Word score", -10, 10, 0.1, "Higher gives more, shorter words."),
    "blank_penalty": ("Blank penalty", 0.1, 100, 0.1, "Higher makes a dropped sound less likely."),
    "hotword_bonus": ("Hotword bonus", -10, 10, 0.5, "For hotwords that have none of their own."),
}


class SettingsControls:
    """Options without a slider are YAML, and differ from the server's only where that says so."""

    def __init__(self, models: Models) -> None:
        # Moving a slider a little must change the words a little, so it leaves the server's estimates at work.
        own = models.base.options
        self._own = own = replace(own, keep_estimates=not own.replaces_an_estimate)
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
            own.adapt,
            label="Adapt to the frames",
            info="Their scale, blanks and silences. Live speech needs none.",
            render=False,
        )
        self.sliders = {
            name: gr.Slider(min(low, value), max(high, value), value, step=step, label=label, info=info, render=False)
            for name, (label, low, high, step, info) in _SLIDERS.items()
            for value in [getattr(own, name)]
        }
        for slider in self.sliders.values():
            # On the way to 0.5 its box holds 0, which Gradio would refuse. It is brought into range on leaving.
            slider.preprocess = partial(_in_range, slider)  # type: ignore[method-assign]
        self.others = gr.Textbox(
            label="Other options", info="As in a config file.", placeholder="temperature: 1.5", lines=2, render=False
        )
        self.option_controls = [self.adapts, *self.sliders.values(), self.others]
        self.by_name: dict[str, Any] = {"context": self.context, "rolls": self.rolls_context, "llm": self.uses_llm}
        self.by_name |= {"adapt": self.adapts, **self.sliders, "other_options": self.others}
        self.inputs = list(self.by_name.values())

    def apply(self, visitor: Visitor, values: Mapping[Any, Any]) -> None:
        """After an error, the options in use remain."""
        visitor.rolls_context, visitor.uses_llm = bool(values[self.rolls_context]), bool(values[self.uses_llm])
        visitor.context = limits.check_length(values[self.context] or "", limits.CONTEXT_CHARACTERS, "The context")
        visitor.options = self.options(values)

    def options(self, values: Mapping[Any, Any]) -> Options:
        try:
            others = parse_config(limits.check_length(values[self.others] or "", limits.SETTINGS_CHARACTERS, "That"))
            if twice := others.keys() & self.sliders.keys():
                raise OptionError(f"{min(twice)} has a slider.")
            if twice := others.keys() & {"adapt", "acoustic_scale"}:
                raise OptionError(f"{min(twice)} is set by a control above.")
            options = self._own.with_changes(others)
        except OptionError as error:
            raise OptionError(f"Other options: {error}") from None
        options = options.with_changes(
            {name: _in_range(slider, values[slider]) for name, slider in self.sliders.items()}
        )
        options = options.with_changes({"adapt": bool(values[self.adapts])})
        return limits.check_options(options, self._own)

    def controls_for(self, options: Options) -> dict[Any, Any]:
        limits.check_options(options, self._own)
        for name, slider in self.sliders.items():
            if not slider.minimum <= getattr(options, name) <= slider.maximum:
                raise OptionError(f"{name} must be from {slider.minimum:g} to {slider.maximum:g} here.")
        changes = changed_options(options, self._own)
        others = {name: value for name, value in changes.items() if name not in (*self.sliders, "adapt")}
        if options.adapt and options.keep_estimates and not self._own.keep_estimates:
            others["keep_estimates"] = True
        shown = {slider: getattr(options, name) for name, slider in self.sliders.items()}
        return shown | {self.adapts: options.adapt, self.others: config_text(others).strip() if others else ""}

    def controls_for_preset(self, name: str) -> dict[Any, Any]:
        """Its beam is cut to the widest that the server allows."""
        options = Options.from_preset(name)
        widest = int(self.sliders["beam_size"].maximum)
        return self.controls_for(replace(options, beam_size=min(options.beam_size, widest)))


def _in_range(slider: gr.Slider, value: object) -> Any:
    if not isinstance(value, int | float):
        return slider.value
    inside = min(max(value, slider.minimum), slider.maximum)
    return round(inside) if slider.step == 1 else inside
