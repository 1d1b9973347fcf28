"""The panels, a saved config and the command line agree."""

import itertools
import json
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from phonebeam import PRESETS, Decoder, OptionError, fake_logits, load_llm
from phonebeam.io import parse_config
from phonebeam_app.cli import main
from phonebeam_app.web.state.configs import loaded_config, saved_config
from phonebeam_app.web.state.disk_store import DiskStore
from phonebeam_app.web.state.models import Models
from phonebeam_app.web.state.visitors import Visitor
from phonebeam_app.web.wiring.settings import SettingsControls


class Panel:
    """The settings of one visitor, without a browser."""

    def __init__(self, decoder, hosted=False, llm=None):
        self.visitor = Visitor(Models(decoder), None)
        self.visitor.models.llm._load = lambda: llm
        self.controls = SettingsControls(self.visitor.models, hosted, {})
        self.settings = {}

    def set(self, **values):
        self.settings = {name: value for name, value in (self.settings | values).items() if value is not None}
        self.controls.apply(self.visitor, self.settings)
        return self.visitor.decoder.options

    def load(self, text):
        return self.set(**self.controls.settings_for(loaded_config(text, {})))

    def saved(self):
        return saved_config(self.visitor, {})


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_means_what_it_does_in_a_command(english, name):
    expected = Decoder.load(preset=name).options
    assert Panel(english).set(preset=name) == Panel(english).load(f"preset: {name}") == expected


def test_a_hosted_app_cuts_a_presets_beam_and_refuses_a_wide_one(english):
    panel = Panel(english, hosted=True)
    assert panel.load("preset: wfst-t15") == Decoder.load(preset="wfst-t15", beam_size=2000).options
    with pytest.raises(OptionError, match="beam_size must be from 1 to 2000"):
        panel.load("beam_size: 7000")


@pytest.mark.parametrize(
    "text",
    [
        "preset: default",
        "lm_weight: 3",
        "lm_weight: 3\nadapt: true",
        "lm_weight: 3\nkeep_estimates: true",
        "lm_weight: 3\nbeam_size: 150",
        "adapt: false",
        "acoustic_scale: 0.5",
        "temperature: 1.5\nmerge_weights: [1, 2]\nnumbers_as_words: true",
        "preset: brain-to-text\nblank_penalty: 9",
    ],
)
def test_a_config_means_what_it_does_in_a_command_whatever_was_chosen_before(english, text):
    panel = Panel(english.with_options(word_score=3, n_best=7, beam_size=40))
    panel.set(preset="torchaudio", blank_penalty=2, other_options="sil_score: -1")
    expected = Decoder.load(**parse_config(text)).options
    assert panel.load(text) == expected
    assert Decoder.load(**parse_config(panel.saved())).options == expected


@pytest.mark.parametrize(("uses_llm", "adapts"), list(itertools.product([False, True], [False, None])))
def test_a_saved_config_gives_the_same_list_on_a_new_visit_and_in_a_command(
    with_llm, tmp_path, monkeypatch, capsys, uses_llm, adapts
):
    frames = fake_logits("the flour", with_llm, 2.0)
    first = Panel(with_llm.without_llm(), llm=with_llm.llm)
    first.set(llm=uses_llm, adapt=adapts, lm_weight=4.2, context="I bake bread.", other_options="n_best: 5")
    second = Panel(with_llm.with_options(beam_size=9))
    second.load(first.saved())
    lists = []
    for visitor in (first.visitor, second.visitor):
        assert (visitor.decoder.options, visitor.uses_llm) == (first.visitor.decoder.options, uses_llm)
        result = visitor.decoder.decode(frames, context=visitor.context)
        lists.append({hypothesis.text: hypothesis.score for hypothesis in result.nbest})

    np.save(tmp_path / "x.npy", frames)
    (tmp_path / "saved.yaml").write_text(first.saved())
    monkeypatch.setattr("phonebeam.ctc.decoder.load_llm", lambda name, *_: load_llm(name and with_llm.llm))
    assert main(["decode", str(tmp_path / "x.npy"), "--config", str(tmp_path / "saved.yaml"), "--format", "json"]) == 0
    printed = {one["text"]: one["score"] for one in json.loads(capsys.readouterr().out)["nbest"]}
    assert len(printed) > 1 and lists == [pytest.approx(printed, abs=0.01)] * 2


def test_the_servers_preset_is_saved_by_name_so_that_the_llm_still_widens_its_beam(english):
    assert parse_config(Panel(english.with_preset("torchaudio")).saved()) == {"preset": "torchaudio", "llm": None}


def test_a_config_that_does_not_name_an_llm_switches_it_off(with_llm):
    panel = Panel(with_llm)
    panel.load("beam_size: 20")
    assert panel.visitor.decoder.llm is None


def test_only_a_control_that_is_set_is_a_choice_also_at_its_starting_value(with_llm):
    panel = Panel(with_llm)
    assert panel.set() == with_llm.options and panel.visitor.choices == {}
    assert panel.controls.in_use(panel.visitor)["beam_size"] == 800
    assert panel.set(beam_size=panel.controls.sliders["beam_size"].value).beam_size == 150


def test_a_slider_keeps_the_estimates_unless_the_server_replaced_them(english):
    options = Panel(english).set(lm_weight=4.6)
    assert options.adapts_scale and options.beam_size == 150
    assert not Panel(english.with_options(lm_weight=3)).set(lm_weight=3.1).adapts_scale


def test_an_uploaded_model_keeps_its_defaults_for_what_nobody_chose(english):
    letters = Decoder.load(tokens=["<blank>", "|", *"abc"], lm="none")
    panel = Panel(english.with_options(n_best=7))
    panel.set(word_score=2)
    options = panel.visitor.models.uploaded_decoder(letters, panel.visitor.choices, uses_llm=False).options
    assert options == letters.with_options(n_best=7, word_score=2).options
    assert options.lm_weight != english.options.lm_weight


def test_controls_that_an_older_version_stored_untouched_are_no_choices(tmp_path, monkeypatch):
    monkeypatch.setenv("PHONEBEAM_DATA_DIR", str(tmp_path))
    with closing(sqlite3.connect(tmp_path / "kept.sqlite")) as database:
        database.executescript(
            "CREATE TABLE panels (name TEXT PRIMARY KEY, value TEXT NOT NULL); PRAGMA user_version = 1;"
            "INSERT INTO panels VALUES ('beam_size', '150'), ('adapt', 'true'), ('word_score', '2');"
        )
    store = DiskStore()
    assert store.read() == {("panels", "word_score"): 2}
    store.write({("panels", "beam_size"): 150})
    assert store.read()["panels", "beam_size"] == 150
