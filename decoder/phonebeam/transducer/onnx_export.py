"""A transducer from the files of an ONNX export: finding them, and checking that they belong together."""

import json
import logging
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import cast

import numpy as np

from phonebeam.core.errors import ModelError
from phonebeam.io.files import read_text
from phonebeam.io.tokens import read_tokens
from phonebeam.neural.onnx_file import read_onnx
from phonebeam.neural.onnx_graph import IsolatedGraph, OnnxGraph, RunawayError
from phonebeam.transducer.model import Transducer
from phonebeam.transducer.onnx_networks import Array, FusedNemoNetwork, IcefallNetwork, OnnxNetwork, SplitNemoNetwork
from phonebeam.transducer.protocols import TransducerModel

# A file has the first role that its name has.
_ROLES = {
    "projection": re.compile(r"(en|de)coder_proj"),
    "fused": re.compile(r"decoder[_-]joint"),
    "joiner": re.compile(r"joiner|joint"),
    "decoder": re.compile(r"decoder"),
    "encoder": re.compile(r"encoder"),
}
_PRECISION = re.compile(r"[._-](u?int8|fp16|quant(ized)?)")
_TOKEN_FILES = re.compile(r"(.*[._-])?tokens\.txt|vocab\.txt")
_SENTENCEPIECE_FILES = re.compile(r".*(bpe|tokenizer|unigram).*\.model")
_MAX_DURATIONS = 16
_FEATURE_SECONDS = 0.01


def is_export_file(path: Path) -> bool:
    """Return whether a file of this name can be part of an ONNX export: a graph, tokens, a tokenizer or a config."""
    name = path.name.lower()
    is_named = _TOKEN_FILES.fullmatch(name) or _SENTENCEPIECE_FILES.fullmatch(name)
    return bool(is_named) or name.endswith(".onnx") or name == "config.json"


def load_export(files: Sequence[Path], chosen: Path | None = None, isolated: bool = False) -> Transducer:
    """Load a transducer from the files of an icefall or NeMo ONNX export.

    Args:
        files: The export's files. Others among them are ignored.
        chosen: One of its graphs. Of several versions of the others, the matching one is taken, or else the float one.
        isolated: Whether each graph runs in a process of its own, as is right for files from strangers.

    Raises:
        ModelError: A file is missing or damaged, or the files do not belong together.
    """
    network = _network(files, chosen, IsolatedGraph if isolated else OnnxGraph)
    config = _config(files)
    _fit_outputs(network, config)
    network.frame_seconds = _configured_frame_seconds(config) or network.frame_seconds
    model = Transducer(cast(TransducerModel, network))
    if tokenizers := [file for file in files if _SENTENCEPIECE_FILES.fullmatch(file.name.lower())]:
        model.pieces.use_sentencepiece(tokenizers[0])
    return model


def _network(files: Sequence[Path], chosen: Path | None, graph_class: type[OnnxGraph]) -> OnnxNetwork:
    roles = {_role(file) for file in files}
    if "projection" in roles:
        raise ModelError("This early icefall export keeps the joiner's projections apart. Export the model again.")
    is_split = {"decoder", "joiner"} <= roles and not (chosen and _role(chosen) == "fused")
    if not is_split and "fused" not in roles:
        raise ModelError("An ONNX export needs decoder*.onnx and joiner*.onnx, or decoder_joint*.onnx.")
    token_files = sorted(file for file in files if _TOKEN_FILES.fullmatch(file.name.lower()))
    if not token_files:
        raise ModelError("An ONNX export needs its tokens.txt or vocab.txt beside it.")
    tokens = read_tokens(token_files[0])
    with_blank_last = tokens.names
    if tokens.blank != len(tokens) - 1:
        with_blank_last = (*tokens.names, "<the blank>")

    needed_roles = ("decoder", "joiner") if is_split else ("fused",)
    graphs = [read_onnx(_version(files, role, chosen)) for role in needed_roles]
    interface = [len(file.inputs) for file in graphs]
    if interface == [5]:
        return FusedNemoNetwork(with_blank_last, *map(graph_class, graphs))
    if interface == [4, 2]:
        return SplitNemoNetwork(with_blank_last, *map(graph_class, graphs))
    if interface == [1, 2]:
        if tokens.blank != 0:
            raise ModelError(f"The first token of an icefall model is its blank, but not in {token_files[0].name}.")
        return IcefallNetwork(tokens.names, *map(graph_class, graphs))
    description = "; ".join(
        f"{file.name} takes {', '.join(value.name[:30] for value in file.inputs[:8])}" for file in graphs
    )
    raise ModelError(f"This is neither icefall's interface for a transducer nor NeMo's: {description}.")


def _role(file: Path) -> str | None:
    if file.suffix.lower() != ".onnx":
        return None
    return next((role for role, pattern in _ROLES.items() if pattern.search(file.stem.lower())), None)


def _version(files: Sequence[Path], role: str, chosen: Path | None) -> Path:
    def traits(file: Path) -> tuple[str, str]:
        """What the name says of the checkpoint, and of the precision."""
        name = _ROLES[_role(file) or role].sub("", file.stem.lower(), count=1)
        precision = _PRECISION.search(name)
        return _PRECISION.sub("", name), precision[1] if precision else ""

    candidates = sorted(file for file in files if _role(file) == role)
    checkpoint, precision = traits(chosen) if chosen else (None, "")
    candidates = [file for file in candidates if traits(file)[0] == checkpoint] or candidates
    if len({traits(file)[0] for file in candidates}) > 1:
        names = ", ".join(file.name for file in candidates[:4])
        raise ModelError(f"There are several models here: {names}. Give one of these files as the model.")
    return min(candidates, key=lambda file: (traits(file)[1] != precision, traits(file)[1]))


def _fit_outputs(network: OnnxNetwork, config: Mapping[str, object]) -> None:
    """Try the graphs: whether they take a batch, and whether they have the tokens' outputs and any more."""
    count = len(network.tokens)
    width = _logits(network, [network.blank]).shape[1]
    extra_outputs = width - count
    # A TDT has more outputs than tokens. So has a model whose list of tokens is cut short, but it can read more.
    may_be_tdt = 1 < extra_outputs <= _MAX_DURATIONS and not isinstance(network, IcefallNetwork)
    is_tdt = may_be_tdt and not _works(network, [count], width)
    if (extra_outputs and not is_tdt) or not _works(network, [count - 1], width):
        raise ModelError(f"The tokens are not this model's: {count} are listed, and its joint has {width} outputs.")
    if is_tdt:
        network.durations = _configured_durations(config, extra_outputs)
    network.takes_batches = _works(network, [network.blank, 1, 0], width)
    if not network.takes_batches:
        logging.getLogger("phonebeam").warning("This ONNX export takes only one row at a time, so it will be slower.")


def _logits(network: OnnxNetwork, tokens: Sequence[int]) -> Array:
    prediction, _ = network.predict(np.array(tokens), network.initial_state(len(tokens)))
    return network.joint(np.zeros((len(tokens), network.encoder_size), np.float32), prediction)


def _works(network: OnnxNetwork, tokens: Sequence[int], width: int) -> bool:
    try:
        return len(_logits(network, tokens)[0]) == width
    except RunawayError:
        raise
    except ModelError:
        return False


def _config(files: Sequence[Path]) -> dict[str, object]:
    for file in files:
        if file.name.lower() != "config.json":
            continue
        try:
            return dict(json.loads(read_text(file, ModelError)))
        except (ValueError, TypeError, RecursionError):
            raise ModelError(f"{file} is not a JSON object.") from None
    return {}


def _configured_durations(config: Mapping[str, object], count: int) -> tuple[int, ...]:
    """No export states them. Like sherpa-onnx and onnx-asr, we take 0, 1, 2 and so on, unless told otherwise."""
    durations = config.get("durations", list(range(count)))
    if not isinstance(durations, list) or len(durations) != count:
        raise ModelError(f"The durations in config.json must be a list of {count} numbers.")
    return tuple(durations)


def _configured_frame_seconds(config: Mapping[str, object]) -> float | None:
    factor = config.get("subsampling_factor")
    if isinstance(factor, int):
        return factor * _FEATURE_SECONDS
    return None
