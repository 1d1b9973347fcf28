"""Which files are taken as audio where encoder outputs are accepted too."""

from pathlib import Path

from phonebeam.io import UTTERANCE_ENDINGS

# Without an ending, it is the sample's name or a folder. A model's files get their own message from the other reader.
_OTHER_ENDINGS = (*UTTERANCE_ENDINGS, "", ".safetensors", ".onnx", ".nemo", ".ckpt")


def is_audio(path: Path) -> bool:
    """Whatever is not a file of tensors is left for PyAV to try."""
    return path.suffix.lower() not in _OTHER_ENDINGS
