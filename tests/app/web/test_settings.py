from dataclasses import replace

import pytest

from phonebeam import PRESETS, Options
from phonebeam_app.web.settings import SettingsControls
from phonebeam_app.web.state.configs import loaded_config
from phonebeam_app.web.state.models import Models, changed_options


@pytest.mark.parametrize("name", PRESETS)
def test_every_preset_fits_the_controls(english, name):
    settings, preset = SettingsControls(Models(english)), Options.from_preset(name)
    chosen = settings.options(settings.controls_for_preset(name))
    assert chosen == replace(preset, beam_size=min(preset.beam_size, 2000), keep_estimates=True)


def test_a_slider_keeps_the_estimates_and_a_config_means_what_it_does_in_a_command(english):
    models = Models(english)
    settings = SettingsControls(models)
    moved = settings.controls_for(english.options) | {settings.sliders["lm_weight"]: 4.6}
    assert models.decoder(settings.options(moved), False).options.adapts_scale
    loaded = settings.options(settings.controls_for(loaded_config("lm_weight: 3", {}).options))
    assert models.decoder(loaded, False).options == english.with_options(lm_weight=3).options
    assert english.with_options(**changed_options(loaded, Options())).options == loaded
