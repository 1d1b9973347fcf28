import json
import re
from pathlib import Path

import numpy as np
import pytest
import torch

from phonebeam import read_config
from phonebeam.audio import sample_clips
from phonebeam.transducer import save_transducer_file
from phonebeam_app.cli import main
from stub_transducer import TOKENS, Plain

pytestmark = pytest.mark.slow


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: (main([str(argument) for argument in arguments]), *capsys.readouterr())


def test_audio_its_saved_outputs_and_subtitles(run):
    status, heard, _ = run("transducer", sample_clips()[0], "--save-outputs", "out.safetensors")
    assert status == 0 and heard.startswith("synthetic_greeting\tgood morning how are you")
    assert "Name their model" in run("transducer", "out.safetensors")[2]
    assert run("transducer", "out.safetensors", "--model", "bundled")[1] == heard
    assert run("transducer", "out.safetensors", "--model", "bundled", "--format", "srt")[1].startswith("1\n00:00:00,")
    assert "--overwrite" in run("transducer", "sample", "--save-outputs", "out.safetensors")[2]


def test_a_trained_lm_and_hotwords_change_the_text(run):
    Path("text.txt").write_text("Their journey through the mountains lasted nearly a fortnight.\n" * 20)
    Path("names.yaml").write_text("kettle: 4\n")
    Path("transcripts.txt").write_text("The quick brown fox jumps over the lazy dog.\n")
    for kind, text in (("ngram", "text.txt"), ("bigram", "transcripts.txt")):
        assert run("train-token-lm", text, "--kind", kind, "--output", f"{kind}.safetensors")[0] == 0
    flags = ["--lm", "ngram.safetensors", "--lodr-lm", "bigram.safetensors", "--lm-type", "lodr", "--format", "json"]
    assert "their journey" not in run("transducer", "sample")[1]
    assert (
        "their journey" in json.loads(run("transducer", "sample", *flags, "--lm-alpha", "1")[1].split("\n")[5])["text"]
    )
    assert "the kettle was" in run("transducer", "sample", "--hotwords", "names.yaml")[1]
    assert "does not apply" in run("train-token-lm", "text.txt", "--width", "8", "--output", "x.safetensors")[2]


def test_mismatches_are_named_and_other_files_still_decode(run):
    save_transducer_file("own.safetensors", {"u": torch.ones(3, 4)}, Plain().state_dict(), tokens=TOKENS, blank=5)
    np.savez("wide.npz", wide=np.zeros((4, 9)), fine=np.zeros((0, 256)))
    assert "vocabulary of own.safetensors is not" in run("transducer", "own.safetensors", "--model", "bundled")[2]
    assert "vocabulary of this LM is not" in run("transducer", "own.safetensors", "--lm", "bundled-ngram")[2]
    status, out, err = run("transducer", "absent.npy", "wide.npz", "--model", "bundled")
    assert (status, out) == (1, "fine\t\n") and "wide: Encoder outputs must have the shape [frames, 256]" in err


def test_tune_writes_a_config_for_transducer_and_evaluate(run):
    flags = ["--transducer", "--lm", "bundled-ngram", "--lm-type", "ilme", "--lm-alpha", "0", "--lm-beta", "3"]
    status, _, log = run("tune", "sample", *flags, "--trials", "3", "--output", "best.yaml")
    assert status == 0 and {"lm", "lm_type", "lm_alpha", "lm_beta"} == set(read_config("best.yaml", transducer=True))
    measured = json.loads(run("evaluate", "sample", "--transducer", "--config", "best.yaml", "--format", "json")[1])
    assert measured["wer"] <= float(re.search(r"([\d.]+)% with the present", log)[1]) + 0.01 and "held-out" in log
    assert measured["utterances"][0]["text"] in run("transducer", "sample", "--config", "best.yaml")[1]
    assert "has no effect" in run("decode", "--phonemes", "N OW", "--config", "best.yaml")[2]
    assert "Add --transducer" in run("evaluate", "own.safetensors")[2]
