import os
import pickle
import re
import subprocess
import sys
import uuid
from pathlib import Path

import optuna
import pytest

from phonebeam import Decoder, OptionError, Utterance, fake_logits, read_config, read_utterances
from phonebeam.llm.language_model import LanguageModel
from phonebeam.training import evaluate, tune
from phonebeam_app.cli import main
from toy import clean, write_model

pytestmark = pytest.mark.slow

COMMAND = [
    Path(sys.executable).with_name("phonebeam"),
    "tune",
    "data.pkl",
    "--model",
    "model",
    "--output",
    "out/best.yaml",
]


@pytest.fixture
def toy(tmp_path, monkeypatch):
    """The LM much prefers "toe", so a low weight is best. A negation would not do: none overrules exact sounds."""
    monkeypatch.chdir(tmp_path)
    decoder = Decoder.load(write_model(tmp_path / "model", {"go": "G OW", "toe": "T OW"}, {"go": -3, "toe": -0.1}))
    records = [{"logits": clean(decoder, "G OW SIL", peak), "transcription": "go"} for peak in (7, 9, 11, 13)]
    Path("data.pkl").write_bytes(pickle.dumps(records))
    return decoder


def finished_trials(url="sqlite:///out/best.yaml.study/study.db", name="phonebeam"):
    return [trial for trial in optuna.load_study(study_name=name, storage=url).trials if trial.value is not None]


@pytest.mark.parametrize("sampler", ["tpe", "random", "grid"])
def test_the_config_that_it_writes_is_better(toy, sampler, tmp_path, monkeypatch):
    Path("space.yaml").write_text("lm_weight: {low: 0.5, high: 5}\nbeam-size: [10, 20]\n")
    assert main([*COMMAND[1:], "--space", "space.yaml", "--sampler", sampler, "--trials", "12"]) == 0
    assert len(finished_trials()) == (10 if sampler == "grid" else 12)
    monkeypatch.chdir(tmp_path / "model")
    data = read_utterances(tmp_path / "data.pkl")
    assert (
        evaluate(Decoder.load(**read_config(tmp_path / "out" / "best.yaml")), data).wer == 0 < evaluate(toy, data).wer
    )


def test_a_killed_run_goes_on_and_changed_data_or_models_are_refused(toy, tmp_path, capsys):
    with subprocess.Popen([*COMMAND, "--trials", "100000"], stderr=subprocess.PIPE, text=True) as worker:
        next(line for line in worker.stderr if line.startswith("Trial 2:"))
        worker.kill()
    earlier = finished_trials()
    assert main([*COMMAND[1:], "--trials", str(len(earlier) + 3)]) == 0
    assert finished_trials()[:-3] == earlier and len({str(t.params) for t in finished_trials()}) == len(earlier) + 3
    write_model(tmp_path / "model", {"go": "G OW", "toe": "T OW"}, {"go": -2, "toe": -0.5})
    assert main(COMMAND[1:]) == 1 and "begun with other model or options" in capsys.readouterr().err
    Path("data.pkl").write_bytes(pickle.dumps([{"logits": clean(toy, "T OW"), "text": "toe"}]))
    assert main(COMMAND[1:]) == 1 and "begun with other data" in capsys.readouterr().err


@pytest.mark.parametrize("url", ["sqlite:///shared.db", os.environ.get("PHONEBEAM_TEST_DATABASE")])
def test_two_workers_share_a_study(toy, url):
    if url is None:
        pytest.skip("set PHONEBEAM_TEST_DATABASE to a database's URL")
    name = uuid.uuid4().hex
    command = [*COMMAND, "--storage", url, "--study", name, "--trials", "60"]
    workers = [subprocess.Popen(command, stderr=subprocess.PIPE, text=True) for _ in range(2)]
    logs = [worker.communicate()[1] for worker in workers]
    assert [worker.returncode for worker in workers] == [0, 0], logs
    assert 60 <= sum(log.count("Trial ") for log in logs) == len(finished_trials(url, name)) <= 61


def test_llm_weights_are_swept_on_scores_that_are_made_once(with_llm, tmp_path, monkeypatch):
    texts = ["where is the flour", "i need some flour", "the night was cold", "we ate a pear"]
    data = [Utterance(text, fake_logits(text, with_llm), text, "I am baking bread.") for text in texts] * 4
    with_llm = with_llm.with_options(llm_alpha=0)
    (tmp_path / "space.yaml").write_text("llm_alpha: [0, 3]\n")
    judged = []
    answer = LanguageModel.answer
    monkeypatch.setattr(LanguageModel, "answer", lambda *arguments: judged.append(1) or answer(*arguments))
    tuned = tune(with_llm, data, tmp_path, space=tmp_path / "space.yaml")
    first = len(judged)
    assert tune(with_llm, data, tmp_path, space=tmp_path / "space.yaml") == tuned
    assert len(judged) - first == first - len(data)
    assert tuned.options["llm_alpha"] == 3
    assert evaluate(with_llm.with_options(**tuned.options), data).wer == tuned.wer


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ("lm_wieght: [1]", "line 1: There is no option"),
        ("lm_weight: {low: 2, high: 1}", "a range needs"),
        ("lm_weight: {low: -1, high: 1}", "lm_weight must be"),
        ("llm_alpha: [1]", "no LLM is loaded"),
        ("", "names no option"),
    ],
)
def test_a_bad_space_is_refused(toy, space, message):
    Path("space.yaml").write_text(space)
    with pytest.raises(OptionError, match=message):
        tune(toy, read_utterances("data.pkl"), "work", space="space.yaml")


def test_a_few_words_keep_the_present_options(english, tmp_path, capsys):
    texts = ["good morning to you", "the night was cold", "we ate a pear", "please call my sister"]
    records = [{"logits": fake_logits(text, english, 4.2, seed), "text": text} for seed, text in enumerate(texts)]
    (tmp_path / "data.pkl").write_bytes(pickle.dumps(records))
    assert main(["tune", str(tmp_path / "data.pkl"), "--n-best", "3", "--output", str(tmp_path / "best.yaml")]) == 0
    log = capsys.readouterr().err
    rates = [float(rate) for rate in re.findall(r"Trial \d+: WER ([\d.]+)", log)]
    assert min(rates) < rates[0] and "keeps the present options" in log
    assert read_config(tmp_path / "best.yaml") == {"n_best": 3}


def test_tuned_weights_go_on_adapting(toy):
    tuned = tune(toy, read_utterances("data.pkl"), "work", trials=15)
    assert tuned.options["adapt"] and "lm_weight" in tuned.options and tuned.held_out_wer < tuned.present_wer


def test_only_its_own_unedited_config_is_replaced(toy, capsys):
    output = Path("100%25 sure?/best.yaml")
    command = [*COMMAND[1:-1], str(output), "--trials", "2"]
    assert main(command) == main(command) == 0 and Path(f"{output}.study/study.db").stat().st_size
    assert main([*command, "--study", "second"]) == 1
    output.write_text("beam_size: 7\n")
    assert main(command) == 1 and "--overwrite" in capsys.readouterr().err and output.read_text() == "beam_size: 7\n"
    assert main([*command, "--overwrite"]) == 0
