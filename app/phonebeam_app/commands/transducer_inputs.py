"""The files of a transducer command, each with a decoder for the model that it needs."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from phonebeam import (
    AudioError,
    AudioFileError,
    LogitsError,
    MissingFileError,
    ModelError,
    OptionError,
    PhonebeamError,
    Utterance,
)
from phonebeam_app.shared.audio_files import is_audio

if TYPE_CHECKING:
    from phonebeam.transducer import Transducer, TransducerDecoder

SAMPLE = Path("sample")


class BadInputError(PhonebeamError):
    """One file cannot be read. Unlike a fault of the model, this need not stop the others."""


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (AudioFileError, LogitsError, MissingFileError) as error:
        raise BadInputError(str(error)) from error
    except AudioError as error:
        raise BadInputError(f"{path}: {error}") from error


class TransducerInputs:
    """A file's own model decodes it, unless the settings name one. Otherwise it is the bundled RNN-T."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self._settings = dict(settings)
        self._named_model_decoder: TransducerDecoder | None = None

    def read(self, path: Path) -> "tuple[TransducerDecoder, list[Utterance]]":
        from phonebeam.transducer import read_transducer_file, sample_file

        if is_audio(path):
            return self._read_audio(path)
        file = path
        if path == SAMPLE and not path.is_file():
            file = sample_file()
        with _reading(file):
            utterances, model = read_transducer_file(file, self._settings.get("device"))
        if model and "model" not in self._settings:
            return self._load(model), utterances
        decoder = self._named_decoder()
        if model and (difference := decoder.model.pieces.difference_from(model.tokens, model.pieces.blank)):
            raise ModelError(f"The vocabulary of {path} is not that of {self._settings['model']}: {difference}.")
        if not model and "model" not in self._settings:
            raise OptionError(f"{path} holds only encoder outputs. Name their model with --model.")
        return decoder, utterances

    def _read_audio(self, path: Path) -> "tuple[TransducerDecoder, list[Utterance]]":
        from phonebeam.audio import AudioFile

        with _reading(path):
            file = AudioFile(path)
        decoder = self._named_decoder()
        with _reading(path):
            outputs = decoder.model.encode_chunks(file.chunks(1), file.rate)
        return decoder, [Utterance(path.stem, np.asarray(outputs))]

    def _named_decoder(self) -> "TransducerDecoder":
        if self._named_model_decoder is None:
            self._named_model_decoder = self._load(self._settings.get("model"))
        return self._named_model_decoder

    def _load(self, model: "Transducer | str | None") -> "TransducerDecoder":
        from phonebeam.transducer import TransducerDecoder

        decoder = TransducerDecoder.load(
            model, **{name: value for name, value in self._settings.items() if name != "model"}
        )
        if decoder.llm:  # for the next file's decoder
            unused = ("llm_adapter", "llm_device", "llm_dtype")
            self._settings = {name: value for name, value in self._settings.items() if name not in unused}
            self._settings["llm"] = decoder.llm
        return decoder
