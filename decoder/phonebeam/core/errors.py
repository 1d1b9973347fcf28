"""Every error that Phonebeam raises on purpose. Each message names its cause."""

import sys

_AFTER_PYTHON_3_12 = {
    "flashlight": 'flashlight-text has no wheel after Python 3.12, so "all" leaves it out, and pip must compile it',
    "kenlm": "kenlm does not compile after Python 3.12, so use that Python, or a trie: build_binary trie ARPA OUTPUT",
}


class PhonebeamError(Exception):
    """The base class of every error that Phonebeam raises for bad input. Its message names the cause."""


class LogitsError(PhonebeamError, ValueError):
    """Frames or lengths that cannot be decoded, or a file that does not hold any."""


class OptionError(PhonebeamError, ValueError):
    """An unknown option, a value out of range, or options that contradict each other."""


class ModelError(PhonebeamError, ValueError):
    """A token list, lexicon or language model that cannot be used."""


class PronunciationError(PhonebeamError, ValueError):
    """Text that cannot be turned into the model's tokens."""


class HotwordError(PhonebeamError, ValueError):
    """A hotword that cannot be used. For YAML, the message names the line."""


class TextError(PhonebeamError, ValueError):
    """Text that a model cannot be trained or measured on."""


class AudioError(PhonebeamError, ValueError):
    """Samples or an audio file that cannot be decoded."""


class AudioFileError(AudioError):
    """An audio file that is damaged or of an unknown kind. The message names the file."""


class MicrophoneError(PhonebeamError, OSError):
    """A microphone that cannot be found, opened or read."""


class ClosedSessionError(PhonebeamError, ValueError):
    """A session that is used after `close`."""


class MissingFileError(PhonebeamError, FileNotFoundError):
    """A file or folder that does not exist."""


class MissingExtraError(PhonebeamError, ImportError):
    """A feature whose optional dependencies are not installed. The message says how to install them.

    Args:
        feature: What was asked for.
        extra: The name of the extra that provides it.
    """

    def __init__(self, feature: str, extra: str) -> None:
        message = f'{feature} needs the "{extra}" extra. In the Phonebeam folder: pip install ".[{extra}]"'
        if sys.version_info >= (3, 13) and extra in _AFTER_PYTHON_3_12:
            message += f" ({_AFTER_PYTHON_3_12[extra]})"
        super().__init__(message)
        self._arguments = feature, extra

    def __reduce__(self) -> tuple[type, tuple[str, str]]:
        return type(self), self._arguments
