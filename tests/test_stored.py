"""Files that a released version wrote. Never regenerate them: add a folder for a new format version."""

import json
import shutil
from pathlib import Path

import numpy as np
import optuna
import pytest

from phonebeam import Decoder, Result, fake_logits, read_config, read_utterances
from phonebeam.io import read_session_config
from phonebeam.training import read_recipe, train_lm
from phonebeam.transducer import TransducerDecoder, load_token_lm, read_transducer_file
from phonebeam_app.cli import main
from phonebeam_app.web.state.disk_store import DiskStore
from phonebeam_app.web.state.models import Models
from phonebeam_app.web.state.visitors import Visitors

from_0_3 = pytest.mark.parametrize("folder", ["0.3"], indirect=True)


@pytest.fixture
def folder(request, tmp_path, monkeypatch):
    """A copy of a version's files, since opening a study writes to it. Later versions have only what changed."""
    version = getattr(request, "param", "0.2")
    copy = shutil.copytree(Path(__file__).parent / "stored" / version, tmp_path / "stored")
    monkeypatch.chdir(copy)
    return copy


def assert_same(result, stored, acoustic_tolerance=0.2):
    """The default tolerance is for a phoneme string, whose frames depend on each sound's neighbours."""
    now = result.to_dict()
    then = json.loads(stored.read_text())
    assert now.keys() >= then.keys() and now["words"][0].keys() >= then["words"][0].keys()
    # Exact sounds keep their negation, so that rival is no longer listed.
    texts = [entry["text"] for entry in then["nbest"] if (then["text"], entry["text"]) != ("no go", "go go")]
    assert [entry["text"] for entry in now["nbest"]][: len(texts)] == texts
    parts, stored_parts = (data["nbest"][0]["parts"] for data in (now, then))
    assert parts.pop("acoustic") == pytest.approx(stored_parts.pop("acoustic"), abs=acoustic_tolerance)
    assert parts == pytest.approx(stored_parts, abs=1e-3)


def test_a_model_folder_with_its_config_and_confusions(folder):
    decoder = Decoder.load(**read_config(folder / "lexicon.yaml"), word_score=1, confusion_weight=1.6)
    assert_same(decoder.decode_phonemes("N OW | G OW"), folder / "lexicon_result.json")


def test_a_transducer_file_with_its_config_and_token_lms(folder):
    [utterance], _ = read_transducer_file(folder / "transducer.safetensors")
    decoder = TransducerDecoder.load(**read_config(folder / "transducer.yaml", transducer=True))
    assert (utterance.reference, decoder.model.frame_seconds) == ("a b", 0.04)
    assert_same(decoder.decode(utterance.logits), folder / "transducer_result.json", 1e-3)


@pytest.mark.parametrize("name", ["trie", "probing"])
def test_kenlm_binaries(folder, name):
    decoder = Decoder.load("model", lm=f"{name}.bin", n_best=3)
    assert_same(decoder.decode_phonemes("N OW | G OW"), folder / f"{name}_result.json")


def test_a_mixture_that_names_the_bundled_model_takes_todays(folder):
    decoder = Decoder.load("model", lm="with_bundled/mixture.yaml", n_best=3)
    then = json.loads((folder / "with_bundled_result.json").read_text())
    now = decoder.decode_phonemes("N OW | G OW")
    assert now.text == then["text"] and now.nbest[0].score == pytest.approx(then["nbest"][0]["score"], abs=0.5)


def test_an_adapter(folder):
    decoder = Decoder.load(
        "model", llm="llm", llm_adapter="adapter", n_best=3, llm_length_penalty=-2, llm_ngram_discount=1.25
    )
    assert_same(decoder.decode_phonemes("N OW | G OW"), folder / "adapter_result.json")


def test_a_tuned_config_keeps_its_arithmetic(folder):
    stored = read_config("tuned.yaml")
    options = Decoder.load(**stored).options
    assert not (options.adapts_scale or options.adapts_blank or options.adapts_sil_score)
    assert (options.lm_weight, options.llm_alpha) == (stored["lm_weight"], stored["llm_alpha"])


def trials():
    study = optuna.load_study(study_name="phonebeam", storage="sqlite:///tuned.yaml.study/study.db")
    return [(trial.value, trial.user_attrs) for trial in study.trials]


def test_a_study_goes_on_with_its_trials(folder, capsys):
    before = trials()
    command = ["tune", "trials.npz", "--model", "model", "--llm", "llm", "--output", "tuned.yaml", "--trials"]
    assert main([*command, "4"]) == 0
    assert "Trial 3:" in capsys.readouterr().err and trials()[:-1] == before
    assert main([*command, "5", "--beam-size", "9"]) == 1 and "other model or options" in capsys.readouterr().err


def test_a_study_of_phoneme_strings_goes_on(folder, capsys):
    study = ["--study", "strings", "--storage", "sqlite:///tuned.yaml.study/study.db"]
    assert main(["tune", "strings.tsv", "--model", "model", "--output", "new.yaml", "--trials", "4", *study]) == 0
    assert "Trial 3:" in capsys.readouterr().err


def test_saved_encoder_outputs(folder):
    [saved], model = read_transducer_file("outputs.safetensors")
    [original], _ = read_transducer_file("transducer.safetensors")
    assert model is None and saved.id == original.id and np.array_equal(saved.logits, original.logits)


def test_hotwords(folder, capsys):
    assert main(["hotwords", "hotwords.yaml", "--model", "model"]) == 0
    assert capsys.readouterr().out == (folder / "hotwords.tsv").read_text()


def test_a_recipe_trains_the_same_model(folder):
    train_lm(read_recipe("recipe.yaml"), "trained")
    assert (folder / "trained" / "lm.arpa").read_text() == (folder / "recipe_lm.arpa").read_text()


@from_0_3
def test_a_config_that_adapts_and_its_result(folder):
    decoder = Decoder.load(**read_config("adapting.yaml"))
    result = decoder.decode(read_utterances("trials.npz")[0].logits)
    stored = folder / "adapting_result.json"
    assert decoder.options.adapt and decoder.options.acoustic_scale == pytest.approx(0.5)
    assert_same(result, stored, 1e-3)
    assert result.to_dict()["calibration"].keys() >= json.loads(stored.read_text())["calibration"].keys()


@pytest.mark.parametrize("folder", ["0.3", "0.4", "0.5", "0.6"], indirect=True)
def test_a_cross_validated_study_goes_on_with_its_trials(folder, capsys):
    before = trials()
    assert main(["tune", "trials.npz", "--model", "model", "--output", "tuned.yaml", "--trials", "4"]) == 0
    assert "Trial 3:" in capsys.readouterr().err and trials()[:-1] == before


def kept_profile(folder, english, monkeypatch):
    monkeypatch.setenv("PHONEBEAM_DATA_DIR", str(folder))
    profile = Visitors(Models(english), DiskStore()).arrive("key", "page", None, {}).profile
    assert profile.is_kept and not profile.unreadable
    return profile


@pytest.mark.parametrize("folder", ["0.6"], indirect=True)
def test_what_the_app_kept_with_a_turn_and_a_deleted_line(folder, english, monkeypatch):
    profile = kept_profile(folder, english, monkeypatch)
    lines = [(entry.result.display, entry.is_other, entry.is_confirmed) for entry in profile.transcript]
    assert lines == [("Who is it for?", True, False), ("Give Jon $5.", False, True)]
    assert len(profile.deleted) == 1 and "give jon" in str(profile.learned) and profile.settings["speaks"] is True


@pytest.mark.parametrize("folder", ["0.4", "0.5"], indirect=True)
def test_what_the_app_kept(folder, english, monkeypatch):
    for _ in range(2):  # the first opening brings the file up to date
        profile = kept_profile(folder, english, monkeypatch)
        [entry] = profile.transcript
        assert (entry.decoded.text, entry.result.display, entry.is_corrected) == ("go to the sea", "Go to Anaya!", True)
        assert len(entry.decoded.nbest) > 1 and profile.settings["beam_size"] == 77
        assert [(hotword.text, hotword.bonus) for hotword in profile.hotwords] == [("Anaya", 5)]
        assert bool(profile.learned) == ("learned" in profile.settings)


@pytest.mark.parametrize("folder", ["0.4"], indirect=True)
def test_a_config_with_hotwords(folder):
    assert read_config("hotwords.yaml")["hotwords"][0][:3] == ("Anaya", 5, ("AH N AY AH",))


@pytest.mark.parametrize("folder", ["0.4"], indirect=True)
def test_a_closed_model_merge_weights_and_lessons(folder):
    decoder = Decoder.load("model", **read_config("merging.yaml"))
    assert decoder.options.closed_vocabulary and decoder.options.merge_weights == (0.7, 0.4)
    now = decoder.decode_merged(["N OW | G OW", "N OW | N OW"])
    then = json.loads((folder / "merging_result.json").read_text())
    assert now.text == then["text"]
    assert {entry.text for entry in now.nbest} >= {entry["text"] for entry in then["nbest"]}
    session = decoder.session()
    session.set_learned("learned.yaml")
    assert [lesson.pronunciations[0] for lesson in session.get_learned() if lesson.text == "Noh"] == ["N OW"]


@pytest.mark.parametrize("folder", ["0.4", "0.5"], indirect=True)
def test_lessons_keep_what_is_true_and_overrule_nothing(folder, english):
    session = english.session()
    session.set_learned("english_lessons.yaml")
    assert len(session.get_learned()) == len(Path("english_lessons.yaml").read_text().splitlines())
    assert session.finish(fake_logits("call kweeva", english)).text == "call Caoimhe"
    for text in ("i am allergic to morphine", "i picked a flower for you", "i need a new key", "i can go"):
        assert session.finish(fake_logits(text, english)).text == text


@pytest.mark.parametrize("folder", ["0.5"], indirect=True)
def test_a_corrected_sentence_and_a_config_that_spells_aloud(folder, english):
    decoder = english.with_options(**read_config("spelling.yaml"))
    assert decoder.options.spell_aloud and decoder.options.adapts_scale
    session = decoder.session()
    session.set_learned("english_lessons.yaml")
    assert "Where is the flour?" in [lesson.text for lesson in session.get_learned()]
    assert session.finish(fake_logits("where is the flower", english)).display == "Where is the flour?"


@pytest.mark.parametrize("folder", ["0.6"], indirect=True)
def test_a_config_with_a_context_and_a_merged_result_with_digits(folder):
    assert read_session_config("talking.yaml") == {"context": "Are you in pain?", "rolling_context": True}
    options = Decoder.load("model", **read_config("talking.yaml")).options
    assert options.numbers_as_words and options.spoken_punctuation and options.beam_size == 1000
    stored = json.loads(Path("merged_result.json").read_text())
    result = Result.from_dict(stored)
    assert result.display == "Take 5 ml." and result.to_dict().items() >= stored.items()


@pytest.mark.parametrize("folder", ["0.7"], indirect=True)
def test_a_result_with_a_confidence_and_a_kept_label(folder, english, monkeypatch):
    stored = json.loads(Path("result.json").read_text())
    result = Result.from_dict(stored)
    assert result.to_dict()["words"] == stored["words"]
    assert result.confidence == pytest.approx(stored["confidence"], abs=0.02)  # it is worked out from the words
    [entry] = kept_profile(folder, english, monkeypatch).transcript
    assert entry.requests == ("1-0", "2-0") and entry.training_label["words"][-1] == ["water", 19, 30]


def test_a_token_ngram_that_stores_only_its_contexts_backoffs(folder):
    model = TransducerDecoder.load("transducer.safetensors").model
    full = load_token_lm("ngram.safetensors", model)
    short = load_token_lm(Path(__file__).parent / "stored" / "0.7" / "ngram.safetensors", model)
    assert all(map(np.array_equal, full.arcs, short.arcs))
