import json

import numpy as np
import pytest
import soundfile

from phonebeam_app.cli import main
from phonebeam_app.commands import transcribe

pytestmark = pytest.mark.slow

GREETING = "good morning how are you feeling today"


@pytest.fixture(autouse=True)
def recordings(tmp_path, monkeypatch, clips, transcriber):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(transcribe, "load_transcriber", lambda args: transcriber)
    soundfile.write("hello.wav", clips["greeting"], 16_000)
    soundfile.write("two.flac", clips["two_sentences"], 16_000)


def test_a_file_is_one_line_and_a_bad_one_costs_nothing(tmp_path, capsys):
    soundfile.write("empty.wav", np.zeros(0), 16_000)
    assert main(["transcribe", "absent.wav", "hello.wav", "empty.wav", "--stream"]) == 1
    out, err = capsys.readouterr()
    assert out == f"hello\t{GREETING}\nempty\t\n"
    assert err == "phonebeam: absent.wav does not exist.\nempty: No text: no speech was heard.\n"


def test_saved_logits_decode_to_the_same_words(capsys):
    assert main(["transcribe", "hello.wav", "--save-logits", "logits", "--format", "json"]) == 0
    record = json.loads(capsys.readouterr().out)
    assert (record["id"], record["text"]) == ("hello", GREETING)
    assert 0 <= record["sentences"][0]["words"][0]["start"] < record["sentences"][0]["end"] < 3
    assert main(["decode", "logits/hello.npy"]) == 0
    assert capsys.readouterr().out == f"hello\t{GREETING}\n"


def test_subtitles_go_to_files_and_never_replace_one_unasked(tmp_path, capsys):
    command = ["transcribe", "hello.wav", "two.flac", "--format", "srt"]
    assert main(command) == 1
    assert "need --output-dir" in capsys.readouterr().err
    assert main([*command, "--output-dir", "out"]) == 0
    assert (tmp_path / "out/two.srt").read_text().count(" --> ") == 2
    assert main([*command, "--output-dir", "out"]) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert main(["transcribe", "hello.wav", "other/hello.mp3", "--output-dir", "out"]) == 1
    assert "would both be written" in capsys.readouterr().err


def test_a_truncated_file_keeps_its_first_words(tmp_path, capsys):
    whole = (tmp_path / "two.flac").read_bytes()
    (tmp_path / "two.flac").write_bytes(whole[: len(whole) * 4 // 5])
    assert main(["transcribe", "two.flac"]) == 1
    out, err = capsys.readouterr()
    assert out.startswith("two\ti would like a glass of water")
    assert "two.flac is truncated or damaged" in err
