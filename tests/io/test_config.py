import math

import pytest

from phonebeam import Decoder, OptionError, fake_logits, read_config, write_config
from phonebeam.io import read_session_config


def test_values_keep_their_meaning(tmp_path):
    path = tmp_path / "config.yaml"
    path.write_text("# mine\nmodel: 2024\nbeam_size: 50\nbeam_threshold: 1e2\nunk_score: -.inf\nlog_add: False\n")
    expected = {
        "model": tmp_path / "2024",
        "beam_size": 50,
        "beam_threshold": 100,
        "unk_score": -math.inf,
        "log_add": False,
    }
    assert read_config(path) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("n_best: 1\nbeam_sise: 5", "line 2: There is no option 'beam_sise'"),
        ("n_best: 1\nn_best: 2", "line 2: 'n_best' is already on line 1"),
        ("n_best: 1\nlm_weight: 2,5", "line 2: lm_weight must be a number"),
        ("n_best: 1\n\tlm_weight: 2", "line 2: .*tabs"),
        ("- n_best", "line 1: expected `name: value`"),
        ("n_best: !!python/object/apply:os.getpid []", "line 1: expected a single value"),
        ("n_best: " + "[" * 5000, "line 1: .*nest"),
    ],
)
def test_a_mistake_names_its_line(tmp_path, text, cause):
    (tmp_path / "config.yaml").write_text(text)
    with pytest.raises(OptionError, match=cause):
        read_config(tmp_path / "config.yaml")


@pytest.mark.parametrize("off", ["null", "false", "", "None", "~", "''"])
def test_an_empty_value_is_the_default(tmp_path, off):
    (tmp_path / "c.yaml").write_text(f"llm: {off}\nllm_device: cuda\nmodel: {off}\nbeam_size:\ntransducer:\n")
    assert read_config(tmp_path / "c.yaml") == {"llm": None}
    assert read_config(tmp_path / "c.yaml", transducer=True) == {}


@pytest.mark.parametrize("hotwords", ["[Xiomara]", "{Xiomara: {pronunciation: Z AY AH M AA R AH}}", "names.txt"])
def test_a_config_holds_hotwords(english, tmp_path, hotwords):
    (tmp_path / "names.txt").write_text("Xiomara\n")
    (tmp_path / "c.yaml").write_text(f"hotwords: {hotwords}\n")
    write_config(tmp_path / "other" / "c.yaml", read_config(tmp_path / "c.yaml"))
    decoder = Decoder.load(**read_config(tmp_path / "other" / "c.yaml"))
    frames = fake_logits("ask Xiomara", english)
    assert decoder.with_options(n_best=2).session().finish(frames).text == "ask Xiomara"
    assert decoder.decode(frames, hotwords=[]).text == english.decode(frames).text != "ask Xiomara"


def test_a_context_is_read_apart_from_the_decoders_settings(tmp_path):
    path = tmp_path / "config.yaml"
    write_config(path, {"beam_size": 50, "context": "No: # one\ntwo", "rolling_context": True})
    assert read_config(path) == {"beam_size": 50}
    assert read_session_config(path) == {"context": "No: # one\ntwo", "rolling_context": True}
    path.write_text("context:\nrolling-context: maybe\n")
    with pytest.raises(OptionError, match="line 2: rolling_context must be true or false"):
        read_session_config(path)
