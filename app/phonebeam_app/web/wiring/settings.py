"""The controls for the context, the LLM and the search, and the choices that they amount to."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import gradio as gr

from phonebeam import PRESETS, OptionError, Options
from phonebeam.io import config_text, parse_config
from phonebeam_app.web.state import limits
from phonebeam_app.web.state.configs import LoadedConfig
from phonebeam_app.web.state.models import Choices, Models
from phonebeam_app.web.state.speaker import Speaker

Settings = Mapping[str, Any]  # the values of the controls that the user has set, by name


class _Slider(NamedTuple):
    label: str
    low: float
    high: float
    step: float
    help: str


_SLIDERS = {
    "llm_alpha": _Slider("LLM weight", 0, 5, 0.05, "How much the LLM's opinion counts."),
    "beam_size": _Slider("Beam size", 1, limits.OPTIONS["beam_size"], 1, "More is slower and safer."),
    "lm_weight": _Slider("N-gram weight", 0, 10, 0.1, "Higher trusts common wording over the frames."),
    "word_score": _Slider("Word score", -10, 10, 0.1, "Higher gives more, shorter words."),
    "blank_penalty": _Slider("Blank penalty", 0.1, 100, 0.1, "Higher makes a dropped sound less likely."),
    "hotword_bonus": _Slider("Hotword bonus", -10, 10, 0.5, "For hotwords that have none of their own."),
}
_SWITCHES = {
    "adapt": ("Adapt to the frames", "Their scale, blanks and silences. Live speech needs none."),
    "llm_commas": ("Let the LLM add commas", None),
    "numbers_as_words": ("Keep numbers as words", None),
    "spoken_punctuation": ("Spoken punctuation", "Say “comma”, “question mark” or “new paragraph”."),
}


class SettingsControls:
    """A control that the user has set is a choice, like a command's flag. The others show the values in use.

    Options without a control are typed as YAML.
    """

    def __init__(self, models: Models, hosted: bool, server_settings: Mapping[str, Any]) -> None:
        self._models = models
        start = models.base.options
        widest_beam = max(start.beam_size, limits.OPTIONS["beam_size"])
        if not hosted:
            widest_beam = max(widest_beam, *(values.get("beam_size", 0) for values in PRESETS.values()))
        self._allowed = start.with_changes({"beam_size": widest_beam})
        self.context = gr.Textbox(
            server_settings.get("context", ""),
            label="Context",
            info="A topic, keywords or earlier sentences. Only the LLM reads it.",
            placeholder="We are planning dinner.",
            lines=2,
            render=False,
        )
        rolls = server_settings.get("rolling_context", True)
        self.rolls_context = gr.Checkbox(rolls, label="Roll earlier sentences in", render=False)
        self.uses_llm = gr.Checkbox(models.starts_with_llm, label="Rerank with the LLM", render=False)
        self.preset = gr.Radio(list(PRESETS), label="Preset", render=False)
        self.switches = {
            name: gr.Checkbox(getattr(start, name), label=label, info=help_text, render=False)
            for name, (label, help_text) in _SWITCHES.items()
        }
        sliders = _SLIDERS | {"beam_size": _SLIDERS["beam_size"]._replace(high=widest_beam)}
        self.sliders = {name: _new_slider(slider, getattr(start, name)) for name, slider in sliders.items()}
        self.others = gr.Textbox(
            label="Other options", info="As in a config file.", placeholder="temperature: 1.5", lines=2, render=False
        )
        self.by_name: dict[str, Any] = {"context": self.context, "rolls": self.rolls_context, "llm": self.uses_llm}
        self.by_name |= {"preset": self.preset, **self.switches, **self.sliders, "other_options": self.others}

    def apply(self, speaker: Speaker, settings: Settings) -> None:
        """After an error, the choices in use remain."""
        speaker.rolls_context = settings.get("rolls", self.rolls_context.value)
        speaker.uses_llm = settings.get("llm", self.uses_llm.value)
        context = settings.get("context", self.context.value) or ""
        speaker.context = limits.check_length(context, limits.CONTEXT_CHARACTERS, "The context")
        speaker.choices = self._choices(settings)

    def in_use(self, speaker: Speaker) -> dict[str, Any]:
        """The value in use of each option that has a control."""
        has_llm = speaker.uses_llm and self._models.llm.is_ready
        options = self._models.decoder(speaker.choices, has_llm).options
        return {name: getattr(options, name) for name in (*self.switches, *self.sliders)}

    def settings_for(self, config: LoadedConfig) -> dict[str, Any]:
        """The value of every control that makes the config mean what it does in a command. None is not set."""
        options = self._options(config.choices)
        typed = {name: value for name, value in config.choices.items() if name != "preset"}
        for name, slider in self.sliders.items():
            if name in typed and not slider.minimum <= typed[name] <= slider.maximum:
                raise OptionError(f"{name} must be from {slider.minimum:g} to {slider.maximum:g} here.")
        settings = {name: typed.pop(name, None) for name in (*self.switches, *self.sliders)}
        if options.replaces_an_estimate:
            typed["keep_estimates"] = False
        settings["other_options"] = config_text(typed).strip() if typed else None
        settings |= {"preset": config.choices["preset"], "llm": config.uses_llm, "context": config.context}
        if config.rolls_context is not None:
            settings["rolls"] = config.rolls_context
        self.apply(Speaker(self._models, None), {name: value for name, value in settings.items() if value is not None})
        return settings

    def _choices(self, settings: Settings) -> Choices:
        chosen = {name: settings[name] for name in self.switches if name in settings}
        chosen |= {name: _in_range(slider, settings[name]) for name, slider in self.sliders.items() if name in settings}
        chosen |= self._typed_options(settings.get("other_options", ""))
        checked = limits.check_options(Options().with_changes(chosen), self._allowed)
        start = {}
        if "preset" in settings:
            start["preset"] = settings["preset"]
        choices = start | {name: getattr(checked, name) for name in chosen}  # in their declared types
        options = self._options(choices)
        if options.beam_size > self._allowed.beam_size:  # a preset's
            choices["beam_size"] = self._allowed.beam_size
        if options.replaces_an_estimate and not self._options(start).replaces_an_estimate:
            # Moving a slider a little must change the words a little.
            choices.setdefault("keep_estimates", True)
        return choices

    def _options(self, choices: Choices) -> Options:
        """Raises if the model cannot take them."""
        return self._models.decoder(choices, False).options

    def _typed_options(self, text: str) -> Choices:
        try:
            typed = parse_config(limits.check_length(text, limits.SETTINGS_CHARACTERS, "That"))
            if twice := typed.keys() & self.sliders.keys():
                raise OptionError(f"{min(twice)} has a slider.")
            if twice := typed.keys() & {*self.switches, "preset", "acoustic_scale"}:
                raise OptionError(f"{min(twice)} has a control of its own.")
            Options().with_changes(typed)  # refuses a setting that is no option, such as `model`
        except OptionError as error:
            raise OptionError(f"Other options: {error}") from None
        return typed


def _new_slider(declared: _Slider, value: float) -> gr.Slider:
    return gr.Slider(
        min(declared.low, value),
        max(declared.high, value),
        value,
        step=declared.step,
        label=declared.label,
        info=declared.help,
        buttons=[],
        render=False,
    )


def _in_range(slider: gr.Slider, value: float) -> float:
    """On the way to 0.5 a slider's box holds 0. It is brought into range on leaving."""
    inside: float = min(max(value, slider.minimum), slider.maximum)
    return round(inside) if slider.step == 1 else inside
