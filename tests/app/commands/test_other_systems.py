"""Full disks, Windows and unusable GPUs, as far as they can be had here."""

import io
import resource
import signal
import sys
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from phonebeam import MicrophoneError, OptionError
from phonebeam.audio import Microphone, microphone, sample_clips
from phonebeam.neural.pretrained import usable_device
from phonebeam_app.cli import main
from toy import write_model


@pytest.fixture
def strings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_model(tmp_path / "model", {"gö": "G OW", "no": "N OW"})
    Path("x.tsv").write_text("a\tG OW\tgö\n", encoding="utf-8")
    return ["x.tsv", "--model", "model"]


@contextmanager
def full_disk(room):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


@pytest.mark.parametrize(
    "command", [["evaluate", "--html"], ["fit-confusions", "--output"], ["tune", "--trials", "2", "--output"]]
)
def test_a_full_disk_leaves_the_earlier_output(strings, command, capsys):
    whole = [command[0], *strings, *command[1:], "out", "--overwrite"]
    assert main(whole) == 0
    before = Path("out").read_bytes()
    names = set(Path().iterdir())
    with full_disk(50):
        status = main([*whole, "--trials", "3"] if command[0] == "tune" else whole)
    assert status == 1 and Path("out").read_bytes() == before and set(Path().iterdir()) == names
    assert capsys.readouterr().err.splitlines()[-1].startswith("phonebeam: ")


def test_a_full_disk_costs_no_transcript_and_blocks_no_retry(transcriber, strings, capsys, monkeypatch):
    monkeypatch.setattr("phonebeam_app.commands.transcribe.load_transcriber", lambda _: transcriber)
    command = ["transcribe", str(sample_clips()[0]), "--output-dir", "out", "--save-logits", "out"]
    text = transcriber.transcribe(sample_clips()[0]).text
    with full_disk(10):
        status = main(command)
    assert status == 1 and text in capsys.readouterr().out and not any(Path("out").iterdir())
    assert main(command) == 0


def test_redirected_output_is_utf_8(strings, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252"))
    assert main(["decode", *strings]) == 0 and sys.stdout.buffer.getvalue() == "a\tgö\n".encode()


def test_a_microphone_that_several_sound_systems_list(monkeypatch):
    devices = [
        {"index": index, "name": name, "hostapi": system, "max_input_channels": 1, "default_samplerate": 8000}
        for index, (system, name) in enumerate([(0, "USB Mic"), (1, "Headset Mic"), (1, "USB Mic")])
    ]
    windows = SimpleNamespace(
        query_devices=lambda *asked: devices[asked[0]] if asked else devices,
        query_hostapis=lambda: [{"name": "WASAPI"}, {"name": "MME"}],
        default=SimpleNamespace(device=[1], hostapi=1),
        InputStream=lambda **settings: opened.append(settings["device"]),
        PortAudioError=OSError,
    )
    opened = []
    monkeypatch.setattr(microphone, "_sounddevice", lambda: windows)
    Microphone("usb"), Microphone("usb wasapi")
    assert opened == [2, 0]
    with pytest.raises(MicrophoneError, match="several match"):
        Microphone("mic")


@pytest.mark.skipif(torch.cuda.is_available(), reason="this GPU works")
def test_a_gpu_that_cannot_be_used_is_not_the_default(monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert usable_device(None, "device").type == "cpu" and "GPU cannot be used" in caplog.text
    with pytest.raises(OptionError, match="'cuda' cannot be used"):
        usable_device("cuda", "device")
