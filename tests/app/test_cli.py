import json
import sys

import numpy as np
import pytest

from phonebeam import Decoder, fake_logits
from phonebeam_app.cli import main
from toy import clean, write_model


@pytest.fixture
def toy(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    decoder = Decoder.load(write_model(tmp_path / "model", {"go": "G OW", "no": "N OW", "oh": "OW"}))
    np.save("go.npy", clean(decoder, "G OW"))
    return decoder


def test_decode_prints_an_id_and_text_a_line(english, tmp_path, capsys):
    np.save(tmp_path / "one.npy", fake_logits("good morning", english))
    np.savez(tmp_path / "two.npz", a=fake_logits("thank you", english), quiet=clean(english, "_ _"))
    assert main(["decode", str(tmp_path / "one.npy"), str(tmp_path / "two.npz")]) == 0
    out, err = capsys.readouterr()
    assert out == "one\tgood morning\na\tthank you\nquiet\t\n"
    assert err == "quiet: No text: every frame is blank or silence.\n"


def test_json_has_everything_and_the_command_line_overrides_the_config(toy, tmp_path, capsys):
    (tmp_path / "config.yaml").write_text("model: model\nn_best: 1\nword_score: 7\n")
    assert main(["decode", "go.npy", "--config", "config.yaml", "--n-best", "2", "--format", "json"]) == 0
    record = json.loads(capsys.readouterr().out)
    assert (record["id"], record["text"], record["status"], len(record["nbest"])) == ("go", "go", "ok", 2)
    assert record["nbest"][0]["parts"]["words"] == 7
    assert record["words"][0]["end"] == 2


def test_a_bad_utterance_does_not_cost_the_good_ones(toy, capsys):
    np.savez("mixed.npz", bad=np.zeros((3, 9)), worse=np.zeros((3, 9)), good=clean(toy, "N OW"))
    assert main(["decode", "mixed.npz", "absent.npy", "go.npy", "--model", "model"]) == 1
    out, err = capsys.readouterr()
    assert out == "good\tno\ngo\tgo\n"
    assert err.splitlines() == [
        "phonebeam: mixed.npz, bad and 1 more: Logits have 9 columns, but the model has 5 tokens.",
        "phonebeam: absent.npy does not exist.",
    ]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["--model", "absent"], "not a folder"), (["--beam-size", "0"], "beam_size must be")],
)
def test_bad_settings_give_one_message(toy, capsys, arguments, cause):
    assert main(["decode", "go.npy", *arguments]) == 1
    out, err = capsys.readouterr()
    assert out == "" and cause in err and len(err.splitlines()) == 1


def test_a_missing_extra_is_named(toy, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "phonebeam.ctc.engines.flashlight_engine", None)
    assert main(["decode", "go.npy", "--engine", "flashlight"]) == 1
    assert 'pip install ".[flashlight]"' in capsys.readouterr().err


@pytest.mark.slow
def test_hotwords_context_and_the_llm_work_together(english, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("ask.npy", fake_logits("xiomara i need the flour", english))
    (tmp_path / "words.yaml").write_text("Xiomara: 4")
    common = ["decode", "ask.npy", "--hotwords", "words.yaml", "--context", "I am baking bread with yeast."]
    assert main([*common, "--llm", "default", "--format", "display"]) == 0
    out, err = capsys.readouterr()
    assert out == "ask\tXiomara I need the flour.\n"
    assert "Guessed how to say Xiomara: Z" in err
    assert main(common) == 0
    assert "--context has no effect without --llm" in capsys.readouterr().err
    assert main(["hotwords", "words.yaml"]) == 0
    assert capsys.readouterr().out.startswith("Xiomara\t4\tguessed\tZ")
