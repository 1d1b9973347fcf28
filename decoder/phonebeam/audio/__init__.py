"""From sound to frames and sentences. Needs the "audio" extra."""

from importlib.util import find_spec

from phonebeam.core.errors import MissingExtraError

if not all(map(find_spec, ("av", "onnx", "sentencepiece", "silero_vad", "soxr", "torch", "transformers"))):
    raise MissingExtraError("Decoding audio", "audio")

from phonebeam.audio.files import AudioFile, sample_clips
from phonebeam.audio.microphone import Microphone, input_devices
from phonebeam.audio.transcriber import AudioStream, Transcriber, Update
from phonebeam.audio.windowed_model import spelling_tokens

__all__ = [
    "AudioFile",
    "AudioStream",
    "Microphone",
    "Transcriber",
    "Update",
    "input_devices",
    "sample_clips",
    "spelling_tokens",
]
