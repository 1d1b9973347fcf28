"""Encoder outputs for the Transducer tab, with the model that reads them and its language models."""

from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from phonebeam import LogitsError, ModelError, Utterance
from phonebeam_app.commands.transducer_inputs import AUDIO_ENDINGS
from phonebeam_app.web import limits
from phonebeam_app.web.limits import Problem

if TYPE_CHECKING:
    from phonebeam.transducer import TokenModel, Transducer

_MOST_AUDIO_SECONDS = 300


class Outputs:
    def __init__(self, name: str, model: "Transducer", utterances: list[Utterance]) -> None:
        self.name, self.model, self.utterances = name, model, utterances
        frames = sum(len(np.atleast_1d(one.logits)) for one in utterances)
        if len(utterances) > limits.TRANSDUCER_UTTERANCES or frames > limits.TRANSDUCER_FRAMES:
            raise Problem(
                f"{name} is over the limit of {limits.TRANSDUCER_UTTERANCES} utterances or "
                f"{limits.TRANSDUCER_FRAMES:,} frames. Use `phonebeam transducer`."
            )
        for one in utterances:
            try:
                model.checked(one.logits)
            except LogitsError as error:
                raise Problem(f"{name}, {one.id}: {error}") from None

    def bundled_lm(self, name: str, advice: str) -> "TokenModel":
        from phonebeam.transducer import load_token_lm

        try:
            return load_token_lm(_bundled_lm(name), self.model)
        except ModelError:
            raise Problem(
                f"The bundled LMs are for the bundled model's tokens, and {self.name} has others. {advice}"
            ) from None

    def lm_from(self, text: str, kind: str) -> "TokenModel":
        from phonebeam.transducer import train_token_lm

        return train_token_lm(text.splitlines(), self.model.pieces, kind)


@cache
def sample_outputs() -> Outputs:
    from phonebeam.transducer import read_transducer_file, sample_file

    return Outputs(
        "the bundled sample of synthetic speech",
        _named_model("bundled"),
        read_transducer_file(sample_file()).utterances,
    )


def read_outputs(file: Path, model_name: str) -> Outputs:
    """`model_name` is for a file that holds no model. It is empty when the app is hosted."""
    from phonebeam.transducer import read_transducer_file

    if file.suffix.lower() in AUDIO_ENDINGS:
        from phonebeam.audio import AudioFile

        audio, model = AudioFile(file), _named_model(model_name or "bundled")
        if audio.seconds > _MOST_AUDIO_SECONDS:
            raise Problem(f"{file.name} is longer than the limit of {_MOST_AUDIO_SECONDS // 60} minutes.")
        return Outputs(
            file.name, model, [Utterance(file.stem, model.encode_chunks(audio.chunks(1), audio.rate).numpy())]
        )
    utterances, own = read_transducer_file(file)
    if not own and not model_name:
        raise Problem(
            f"{file.name} holds only encoder outputs. Save the predictor and joint with them, "
            "or run the app on your own computer and name their Parakeet model."
        )
    return Outputs(file.name, own or _named_model(model_name), utterances)


@lru_cache(2)
def _named_model(name: str) -> "Transducer":
    from phonebeam.transducer import load_transducer

    return load_transducer(name)


@cache
def _bundled_lm(name: str) -> "TokenModel":
    from phonebeam.transducer import load_token_lm

    return load_token_lm(name, _named_model("bundled"))
