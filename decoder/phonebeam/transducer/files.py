"""Transducer files: encoder outputs alone, or together with the predictor and joint that read them."""

from collections.abc import Mapping, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import torch
from torch import Tensor

from phonebeam.core.errors import MissingFileError, ModelError, OptionError
from phonebeam.core.frames import as_array
from phonebeam.core.paths import StrPath, asset_path, user_path
from phonebeam.core.utterance import Utterance
from phonebeam.io.files import require_file
from phonebeam.io.logits import read_logits
from phonebeam.io.tensor_file import Metadata, Weights, opened, write
from phonebeam.neural.cpu_speed import speed_up_on_cpu
from phonebeam.neural.pretrained import loading, usable_device
from phonebeam.transducer.model import Transducer
from phonebeam.transducer.network import Network
from phonebeam.transducer.onnx_export import load_export
from phonebeam.transducer.parakeet import load_parakeet
from phonebeam.transducer.protocols import TransducerModel

if TYPE_CHECKING:
    from phonebeam.neural.speech.windows import FrameModel

ModelSource: TypeAlias = StrPath | Transducer | TransducerModel | None

_OUTPUTS = "encoder_outputs"
# Each step waits for the GPU. That loses with the bundled model's 0.2 million weights, and wins with
# Parakeet's 13 million.
_MIN_WEIGHTS_FOR_GPU = 4_000_000
_CHECKPOINT_ENDINGS = (".nemo", ".ckpt", ".h5", ".keras", ".tflite", ".pt", ".pth")
_HOW_TO_EXPORT = {
    ".nemo": 'In NeMo, run model.export("model.onnx"), and write model.joint.vocabulary to tokens.txt beside it.',
    ".pt": "For icefall, run the recipe's export-onnx.py, and put its tokens.txt beside the graphs.",
}


class TransducerFile(NamedTuple):
    """Each utterance's `logits` are its encoder outputs. `model` is None if the file holds nothing else."""

    utterances: list[Utterance]
    model: Transducer | None


def sample_file() -> Path:
    """Return the path of a transducer file: the bundled RNN-T, with its encoder outputs for some synthetic speech."""
    return asset_path("transducer") / "sample.safetensors"


def load_transducer(source: ModelSource = None, device: str | None = None) -> Transducer:
    """Load a transducer's predictor and joint.

    Args:
        source: A transducer file, an ONNX export's folder or one of its graphs, a Parakeet model's name or folder, or
            an object that meets `TransducerModel`. By default, the bundled RNN-T.
        device: A torch device. By default, CUDA if it works and the model is large. An ONNX export runs on the CPU.

    Raises:
        ModelError: The source is damaged, or is not a transducer.
    """
    if source is None or source == "bundled":
        source = asset_path("transducer") / "model.safetensors"
    if isinstance(source, Transducer):
        return source
    if not isinstance(source, str | PathLike):
        return Transducer(source)
    path = user_path(source)
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    if any(file.suffix.lower() == ".onnx" for file in files) and not (path / "model.safetensors").is_file():
        return _exported_model(path, device)
    if not (path / "config.json").is_file():
        for file in files:
            _refuse_checkpoint(file, _CHECKPOINT_ENDINGS)
    if path.is_file() or path.suffix.lower() == ".safetensors":
        with opened(path) as (weights, metadata):
            weights.split_off(_OUTPUTS)
            return _stored_model(weights, metadata, device)
    if path.is_dir():
        source = path
    elif path.is_absolute() or str(source).startswith("."):
        raise MissingFileError(f"{path} does not exist.")
    return load_parakeet(str(source), usable_device(device, "device"))


def read_transducer_file(path: StrPath, device: str | None = None) -> TransducerFile:
    """Read encoder outputs, and the model if the file holds one.

    Args:
        path: A safetensors file, or encoder outputs in any layout that `read_logits` takes.
        device: The model's torch device. By default, CUDA if it works and the model is large.

    Returns:
        `utterances`, whose `logits` are their encoder outputs, and `model`, which may be None.
    """
    file = user_path(path)
    _refuse_checkpoint(file, _CHECKPOINT_ENDINGS[:2])
    if file.suffix.lower() == ".onnx":
        raise ModelError(f"{file} is a model, not encoder outputs. Give its folder as the model.")
    if file.suffix.lower() != ".safetensors":
        return TransducerFile(read_logits(file), None)
    with opened(file) as (weights, metadata):
        outputs = {name.removeprefix(".") or file.stem: item for name, item in weights.split_off(_OUTPUTS).items()}
        if not outputs:
            raise ModelError(f"The tensor '{_OUTPUTS}', or one '{_OUTPUTS}.ID' for each utterance, is missing.")
        references = metadata.value("references", dict, {})
        if not all(isinstance(text, str) for text in references.values()):
            raise ModelError("The metadata's 'references' must map ids to text.")
        positions = {str(name): index for index, name in enumerate(metadata.value("order", list, []))}
        names = sorted(outputs, key=lambda name: (positions.get(name, len(positions)), name))
        utterances = [Utterance(name, as_array(outputs[name]), references.get(name)) for name in names]
        model = _stored_model(weights, metadata, device) if weights else None
        return TransducerFile(utterances, model)


def save_transducer_file(
    path: StrPath,
    encoder_outputs: Mapping[str, Any],
    weights: Mapping[str, Tensor] | None = None,
    *,
    tokens: Sequence[str] = (),
    blank: int = 0,
    durations: Sequence[int] = (),
    activation: str = "relu",
    frame_seconds: float | None = None,
    tokenizer: str | None = None,
    references: Mapping[str, str] | None = None,
) -> None:
    """Write encoder outputs to a safetensors file, with or without the model that reads them.

    Args:
        path: The file to write.
        encoder_outputs: Each utterance's [frames, width] outputs, by its id.
        weights: The predictor's and the joint's tensors, by name. Without them, only outputs and references are saved.
        tokens: Every token's name by id, the blank included.
        blank: The blank's id.
        durations: A TDT's frame counts, in the order of its duration logits.
        activation: The joint's activation: "relu", "tanh" or "sigmoid".
        frame_seconds: The length of an encoder frame.
        tokenizer: The text of a tokenizer.json, with which text is cut for training a token LM.
        references: What was said, by utterance id.

    Raises:
        ModelError: The weights could not be loaded again.
        LogitsError: The encoder outputs do not fit the model.
    """
    metadata: dict[str, Any] = {"order": list(encoder_outputs), "references": references and dict(references)}
    tensors = {f"{_OUTPUTS}.{name}": torch.as_tensor(item) for name, item in encoder_outputs.items()}
    if weights is not None:
        network_weights = Weights(weights)
        network_weights.split_off("adapter.")
        model = Transducer(
            Network(network_weights, tokens, blank, durations, activation).eval(), tokenizer, frame_seconds
        )
        for item in tensors.values():
            model.checked(item)
        metadata |= {"tokens": list(tokens), "blank": blank, "durations": list(durations), "activation": activation}
        metadata |= {"frame_seconds": frame_seconds, "tokenizer": tokenizer}
    write(user_path(path), {**(weights or {}), **tensors}, metadata)


def _refuse_checkpoint(file: Path, endings: Sequence[str]) -> None:
    if file.suffix.lower() in endings:
        advice = _HOW_TO_EXPORT.get(file.suffix.lower(), " ".join(_HOW_TO_EXPORT.values()))
        raise ModelError(
            f"{file} is a training checkpoint, which only its own toolkit can load. Export it to ONNX, and give that "
            f"folder. {advice} docs/transducers.md has the details."
        )


def _exported_model(path: Path, device: str | None) -> Transducer:
    if device not in (None, "cpu"):
        raise OptionError(f"An ONNX model runs on the CPU, so device cannot be {device!r}.")
    if path.is_dir():
        return load_export(sorted(path.iterdir()))
    require_file(path)
    return load_export(sorted(path.parent.iterdir()), path)


def _stored_model(weights: Weights, metadata: Metadata, device: str | None) -> Transducer:
    adapter = weights.split_off("adapter.")
    network = Network(
        weights,
        metadata.value("tokens", list),
        metadata.value("blank", int),
        metadata.value("durations", list, []),
        metadata.get("activation", "relu"),
    )
    if device is None and sum(weight.numel() for weight in network.parameters()) < _MIN_WEIGHTS_FOR_GPU:
        device = "cpu"
    return Transducer(
        speed_up_on_cpu(network.to(usable_device(device, "device")).eval()),
        metadata.get("tokenizer"),
        metadata.value("frame_seconds", int | float, None),
        partial(_load_small_encoder, adapter) if adapter else None,
    )


def _load_small_encoder(adapter: Mapping[str, Tensor]) -> "FrameModel":
    from phonebeam.transducer import small_encoder

    with loading("the transducer's encoder"):
        return small_encoder.load_encoder(adapter)
