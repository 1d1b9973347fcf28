import pytest

from phonebeam import PRESETS, Decoder
from phonebeam.io import parse_config
from phonebeam_app.web.state.configs import loaded_config, saved_config
from phonebeam_app.web.state.models import Models
from phonebeam_app.web.state.visitors import Visitor
from phonebeam_app.web.wiring.settings import SettingsControls


class Panel:
    """The settings of one visitor, without a browser."""

    def __init__(self, decoder):
        self.visitor = Visitor(Models(decoder), None)
        self.controls = SettingsControls(self.visitor.models)
        self.values = {control: control.value for control in self.controls.inputs}

    def change(self, values):
        self.values |= values
        self.controls.apply(self.visitor, self.values)
        return self.visitor.decoder.options

    def move(self, **sliders):
        return self.change({self.controls.sliders[name]: value for name, value in sliders.items()})

    def load(self, text):
        return self.change(self.controls.controls_for(loaded_config(text, {}).choices))


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_means_what_it_does_in_a_command_up_to_the_beam_limit(english, name):
    panel = Panel(english)
    expected = Decoder.load(preset=name)
    if expected.options.beam_size > 2000:
        expected = expected.with_options(beam_size=2000)
    assert panel.change(panel.controls.controls_for_preset(name)) == expected.options


@pytest.mark.parametrize(
    "text",
    [
        "preset: default",
        "lm_weight: 3",
        "lm_weight: 3\nadapt: true",
        "lm_weight: 3\nkeep_estimates: true",
        "adapt: false",
        "acoustic_scale: 0.5",
        "temperature: 1.5\nmerge_weights: [1, 2]",
        "preset: brain-to-text\nblank_penalty: 9",
    ],
)
def test_a_config_means_what_it_does_in_a_command_and_so_does_the_saved_one(english, text):
    panel = Panel(english)
    expected = Decoder.load(**parse_config(text)).options
    assert panel.load(text) == expected
    assert Decoder.load(**parse_config(saved_config(panel.visitor, {}))).options == expected


def test_a_config_that_replaces_an_estimate_widens_the_beam(english):
    assert Panel(english).load("lm_weight: 3").beam_size == 250


def test_a_config_takes_back_the_servers_choices(english):
    panel = Panel(english.with_options(word_score=3, n_best=7))
    assert panel.load("preset: default") == english.options


def test_only_a_moved_control_is_a_choice_and_it_keeps_the_estimates(english):
    panel = Panel(english)
    assert panel.move() == english.options
    assert panel.visitor.choices == {}
    options = panel.move(lm_weight=4.6)
    assert options.adapts_scale
    assert options.beam_size == 150


def test_a_slider_does_not_bring_back_an_estimate_that_the_server_replaced(english):
    assert not Panel(english.with_options(lm_weight=3)).move(lm_weight=3.1).adapts_scale


def test_an_uploaded_model_keeps_its_defaults_for_what_nobody_chose(english):
    letters = Decoder.load(tokens=["<blank>", "|", *"abc"], lm="none")
    panel = Panel(english.with_options(n_best=7))
    panel.move(word_score=2)
    options = panel.visitor.models.uploaded_decoder(letters, panel.visitor.choices, uses_llm=False).options
    assert options == letters.with_options(n_best=7, word_score=2).options
    assert options.lm_weight != english.options.lm_weight
