"""`phonebeam listen` through real PortAudio, with a PulseAudio null sink as the microphone."""

import builtins
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile

from phonebeam import Partial, Sentence, Transcript, fake_logits
from phonebeam.audio import Update
from phonebeam_app.cli import main
from phonebeam_app.commands.listen import _Reporter
from phonebeam_app.commands.transcript_file import TranscriptFile

pytestmark = pytest.mark.slow

PHONEBEAM = Path(sys.executable).with_name("phonebeam")
needs_pulseaudio = pytest.mark.skipif(not shutil.which("pulseaudio"), reason="needs PulseAudio and its ALSA plugin")


@pytest.fixture(scope="module")
def sound_system():
    """An environment whose only sound device hears what `paplay` plays."""
    with tempfile.TemporaryDirectory() as folder:
        socket = Path(folder, "socket")
        Path(folder, "alsa.conf").write_text("pcm.virtual { type pulse }\npcm.default { type pulse }\n")
        private = {"PULSE_SERVER": f"unix:{socket}", "ALSA_CONFIG_PATH": f"{folder}/alsa.conf"}
        modules = ["module-null-sink norewinds=1", f"module-native-protocol-unix socket={socket} auth-anonymous=1"]
        server = subprocess.Popen(
            ["pulseaudio", "-n", "--exit-idle-time=-1", "--use-pid-file=no", *(f"--load={name}" for name in modules)],
            env=os.environ | {"HOME": folder, "XDG_RUNTIME_DIR": folder},
        )
        try:
            while not socket.exists():
                assert server.poll() is None
                time.sleep(0.1)
            yield os.environ | private
        finally:
            server.terminate()
            server.wait()


def listen(environment, *arguments):
    return subprocess.run(
        [PHONEBEAM, "listen", *arguments], env=environment, capture_output=True, text=True, timeout=120
    )


@needs_pulseaudio
def test_sentences_are_printed_and_ctrl_c_keeps_the_last(sound_system, clips, tmp_path):
    soundfile.write(
        tmp_path / "speech.wav", np.concatenate([np.zeros(8000), clips["two_sentences"], np.zeros(6000)]), 16_000
    )
    command = [PHONEBEAM, "listen", "--device", "virtual", "--acoustic-model", "light"]
    with subprocess.Popen(
        command, env=sound_system, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            assert any(line.startswith("Listening to virtual") for line in process.stderr)
            subprocess.run(["paplay", tmp_path / "speech.wav"], env=sound_system, check=True, timeout=60)
            process.send_signal(signal.SIGINT)
            out, _ = process.communicate(timeout=120)
        finally:
            process.kill()
    assert (process.returncode, out) == (0, "1\ti would like a glass of water\n2\tcould you open the window a little\n")


@needs_pulseaudio
def test_audio_waits_for_a_slow_reader(sound_system):
    script = (
        "import time; from phonebeam.audio import Microphone\n"
        "with Microphone() as microphone:\n"
        "    while microphone.backlog_seconds < 3: time.sleep(0.1)\n"
        "    microphone.stop()\n"
        "    print(sum(map(len, microphone.chunks())) / microphone.rate, microphone.overflows)"
    )
    seconds, overflows = subprocess.check_output([sys.executable, "-c", script], env=sound_system, timeout=120).split()
    assert float(seconds) >= 3 and int(overflows) == 0


@needs_pulseaudio
def test_devices_are_listed_and_a_wrong_one_names_the_others(sound_system, tmp_path):
    assert "\tvirtual\n" in listen(sound_system, "--list-devices").stdout
    wrong = listen(sound_system, "--device", "studio")
    assert wrong.returncode == 1 and "Choose one of" in wrong.stderr and "virtual" in wrong.stderr
    (tmp_path / "none.conf").write_text("pcm.absent { type hw card 31 }")
    absent = listen(os.environ | {"ALSA_CONFIG_PATH": str(tmp_path / "none.conf")})
    assert absent.returncode == 1 and "No microphone was found" in absent.stderr


def test_missing_portaudio_says_how_to_get_it(monkeypatch, capsys):
    real_import = builtins.__import__

    def without_portaudio(name, *arguments, **keywords):
        if name == "sounddevice":
            raise OSError("PortAudio library not found")
        return real_import(name, *arguments, **keywords)

    monkeypatch.setattr(builtins, "__import__", without_portaudio)
    assert main(["listen"]) == 1
    assert "apt install libportaudio2" in capsys.readouterr().err


def test_falling_behind_lost_audio_and_a_muted_input_are_each_told_once(capsys):
    microphone = SimpleNamespace(backlog_seconds=5.0, overflows=1)
    reporter = _Reporter(microphone, None, "text")
    for _ in range(10):
        reporter.check_level(1.0, has_signal=False)
        reporter.report(Update((), Partial(), None))
    told = capsys.readouterr().err
    assert [told.count(phrase) for phrase in ("fallen behind", "lost some audio", "muted")] == [1, 1, 1]


@pytest.mark.parametrize("output_format", ["display", "srt"])
def test_the_file_has_each_sentence_as_it_ends_and_recovers_from_a_failed_write(english, tmp_path, output_format):
    said = [Sentence.from_result(english.decode(fake_logits(text, english)), 9, 0.02) for text in ("go", "no", "yes")]
    file = TranscriptFile(tmp_path / "said.txt", output_format)
    stream = SimpleNamespace()
    reporter = _Reporter(SimpleNamespace(backlog_seconds=0, overflows=0), stream, output_format, file)
    for count, path in enumerate((file.path, file.path / "impossible", file.path), 1):
        stream.transcript = Transcript(tuple(said[:count]))
        file.path = path
        reporter.report(Update((said[count - 1],), Partial(), None))
        assert "Go." in (tmp_path / "said.txt").read_text()
    assert re.findall(r"[A-Z]\w+", file.path.read_text()) == ["Go", "No", "Yes"]
