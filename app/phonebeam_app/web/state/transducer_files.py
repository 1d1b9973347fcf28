"""Encoder outputs for the Transducer tab, with the model that reads them and its language models."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from phonebeam import LogitsError, ModelError, Utterance, with_references
from phonebeam_app.shared.audio_files import is_audio
from phonebeam_app.web.state import limits
from phonebeam_app.web.state.limits import Problem
from phonebeam_app.web.state.uploaded_audio import chunks_within

if TYPE_CHECKING:
    from phonebeam.transducer import TokenModel, Transducer

_MAX_AUDIO_MINUTES = 5
_SAMPLE_NAME = "the bundled sample of synthetic speech"
_BIGRAM_NAME = re.compile("bigram|2-?gram|lodr", re.IGNORECASE)
_REFERENCE_ENDINGS = (".txt", ".tsv", ".csv", ".jsonl")


class Outputs:
    def __init__(self, name: str, model: "Transducer", utterances: list[Utterance]) -> None:
        self.name = name
        self.model = model
        self.utterances = [self._checked(utterance) for utterance in utterances]
        self.notices: tuple[str, ...] = ()
        self.is_export = False  # whether the model came by itself, and so can take other outputs
        self.lm: TokenModel | None = None
        self.bigram: TokenModel | None = None
        frames = sum(len(utterance.logits) for utterance in self.utterances)
        if len(utterances) > limits.TRANSDUCER_UTTERANCES or frames > limits.TRANSDUCER_FRAMES:
            raise Problem(
                f"{name} is over the limit of {limits.TRANSDUCER_UTTERANCES} utterances or "
                f"{limits.TRANSDUCER_FRAMES:,} frames. Use `phonebeam transducer`."
            )

    @property
    def is_sample(self) -> bool:
        """Whether it is the bundled sample, with nothing uploaded for it."""
        return self.name == _SAMPLE_NAME and self is sample_outputs()

    def references(self) -> set[tuple[str, str]]:
        return {(utterance.id, utterance.reference) for utterance in self.utterances if utterance.reference}

    def _checked(self, utterance: Utterance) -> Utterance:
        """With time first."""
        try:
            return utterance._replace(logits=self.model.checked(utterance.logits).float().numpy(force=True))
        except LogitsError as error:
            raise Problem(f"{self.name}, {utterance.id}: {error}") from None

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
        _SAMPLE_NAME,
        _named_model("bundled"),
        read_transducer_file(sample_file()).utterances,
    )


def read_upload(files: Sequence[Path], model_name: str, before: Outputs | None) -> Outputs:
    """The files of one upload. What they lack of an export, its outputs and its LMs is kept from `before`.

    `model_name` is for outputs that come without a model. It is empty when the app is hosted.
    """
    from phonebeam.transducer import is_export_file, load_export, load_token_lm

    export = [file for file in files if is_export_file(file)]
    by_role = _by_role([file for file in files if file not in export])
    if export:
        before = Outputs("the ONNX export", load_export(export, isolated=True), [])
        before.is_export = True
    if "outputs" in by_role:
        exported_model = None
        if before and before.is_export and (export or not model_name):
            exported_model = before.model
        outputs = _read_outputs(by_role["outputs"], model_name, exported_model)
    elif before:
        outputs = Outputs(before.name, before.model, before.utterances)
    else:
        raise Problem("Upload the model and its encoder outputs first, or together with these files.")
    if before and outputs.model is before.model:
        outputs.is_export = before.is_export
        outputs.lm = before.lm
        outputs.bigram = before.bigram
    if "LM" in by_role:
        outputs.lm = load_token_lm(by_role["LM"], outputs.model)
    if "bigram" in by_role:
        outputs.bigram = load_token_lm(by_role["bigram"], outputs.model)
    if "references" in by_role:
        outputs.utterances = with_references(outputs.utterances, by_role["references"])
    return outputs


def _by_role(files: Sequence[Path]) -> dict[str, Path]:
    by_role: dict[str, Path] = {}
    for file in files:
        role = _role(file)
        if by_role.setdefault(role, file) != file:
            raise Problem(f"{by_role[role].name} and {file.name} would both be the {role}. Upload one of them.")
    return by_role


def _role(file: Path) -> str:
    from phonebeam.transducer import is_token_arpa, is_token_fst

    if is_token_fst(file):
        return "bigram"
    if is_token_arpa(file):
        return "LM"
    if _is_saved_lm(file):
        return "bigram" if _BIGRAM_NAME.search(file.name) else "LM"
    if file.suffix.lower() in _REFERENCE_ENDINGS:
        return "references"
    return "outputs"


def _is_saved_lm(file: Path) -> bool:
    """Whether `phonebeam train-token-lm` wrote it."""
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(file, "np") as tensors:
            return str((tensors.metadata() or {}).get("kind")).startswith("token-")
    except SafetensorError:
        return False


def _read_outputs(file: Path, model_name: str, export: "Transducer | None") -> Outputs:
    from phonebeam.transducer import read_transducer_file

    if is_audio(file):
        if export:
            raise Problem(
                "An ONNX export takes encoder outputs, not audio. For audio, press “Use the bundled sample” first."
            )
        from phonebeam.audio import AudioFile

        audio = AudioFile(file)
        model = _named_model(model_name or "bundled")
        encoded = model.encode_chunks(chunks_within(audio, _MAX_AUDIO_MINUTES), audio.rate)
        outputs = Outputs(file.name, model, [Utterance(file.stem, encoded.numpy())])
        outputs.notices = audio.notices
        return outputs
    utterances, file_model = read_transducer_file(file)
    if not file_model and not export and not model_name:
        raise Problem(
            f"{file.name} holds only encoder outputs. Upload their model's ONNX export with them: its decoder, "
            "joiner and tokens.txt. Or run the app on your own computer, and name their model."
        )
    return Outputs(file.name, file_model or export or _named_model(model_name), utterances)


@lru_cache(2)
def _named_model(name: str) -> "Transducer":
    from phonebeam.transducer import load_transducer

    return load_transducer(name)


@cache
def _bundled_lm(name: str) -> "TokenModel":
    from phonebeam.transducer import load_token_lm

    return load_token_lm(name, _named_model("bundled"))
