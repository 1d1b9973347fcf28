import re
from dataclasses import fields

import pytest

from phonebeam import Options
from phonebeam_app.cli import main


def table(capsys, *arguments):
    assert main(["options", *arguments]) == 0
    header, *rows = (re.split(" {2,}", line) for line in capsys.readouterr().out.splitlines())
    assert header == ["Option", "Value", "Source"]
    return {name: (value, source) for name, value, source in rows}


def test_each_option_is_printed_with_its_source(tmp_path, capsys):
    (tmp_path / "config.yaml").write_text("lm_weight: 3\nn_best: 5\n")
    rows = table(capsys, "--config", str(tmp_path / "config.yaml"), "--n-best", "7")
    assert rows.keys() == {option.name for option in fields(Options)}
    assert rows["lm_weight"] == ("3", "given")
    assert rows["n_best"] == ("7", "given")
    assert rows["beam_size"] == ("250", "unscaled frames")
    assert rows["adapt"] == ("true", "default")
    assert table(capsys, "--preset", "brain-to-text")["beam_size"] == ("1000", "preset brain-to-text")


@pytest.mark.slow
def test_the_llm_and_a_transducer(capsys):
    assert table(capsys, "--llm", "default")["beam_size"] == ("800", "LLM")
    assert table(capsys, "--transducer", "--search", "greedy")["search"] == ("greedy", "given")


def test_a_flag_of_the_other_decoder_is_refused(capsys):
    assert main(["options", "--search", "greedy"]) == 1
    assert "--search needs --transducer" in capsys.readouterr().err
