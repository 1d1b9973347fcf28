"""Synthesise the sample clips: python assets/build_samples.py VOICE.onnx

VOICE is en_US-ljspeech-medium from rhasspy/piper-voices, with its .json beside it. `piper` must be on PATH.
"""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import soundfile
import soxr

CLIPS = {
    "synthetic_greeting": "Good morning, how are you feeling today?",
    "synthetic_name": "Please ask Kavita to call me this evening.",
    "synthetic_two_sentences": "I would like a glass of water. Could you open the window a little?",
}
RATE = 16_000


def synthesise(text: str, voice: str) -> Any:
    with tempfile.TemporaryDirectory() as scratch:
        wav = Path(scratch) / "clip.wav"
        command = ["piper", "--model", voice, "--sentence-silence", "1.2", "--output-file", str(wav)]
        subprocess.run(command, input=text, text=True, check=True)
        wave, rate = soundfile.read(wav)
    return 0.7 * soxr.resample(wave, rate, RATE)


if __name__ == "__main__":
    for name, text in CLIPS.items():
        soundfile.write(Path(__file__).parent / "samples" / f"{name}.flac", synthesise(text, sys.argv[1]), RATE)
