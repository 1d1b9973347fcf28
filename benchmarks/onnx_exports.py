"""Our own predictors and joints, exported in NeMo's and icefall's interfaces. The tests use this too."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import onnx
import torch
from onnxruntime.quantization import QuantType, quantize_dynamic
from torch import Tensor, nn

from phonebeam.neural.stepped_layers import linear

Axes = dict[str, list[int]]  # the axes of any size, by the name of an input or output


def export(module: nn.Module, file: Path, example: Sequence[Tensor], axes: Axes, **metadata: object) -> None:
    """`axes` names the inputs and then the outputs."""
    names = list(axes)
    dynamic = {name: {axis: f"{name}_{axis}" for axis in dimensions} for name, dimensions in axes.items()}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module.eval(),
            tuple(example),
            file,
            input_names=names[: len(example)],
            output_names=names[len(example) :],
            dynamic_axes=dynamic,
            opset_version=17,
            dynamo=False,
        )
    model = onnx.load(file)
    onnx.helper.set_model_props(model, {name: str(value) for name, value in metadata.items()})
    onnx.save(model, file)


def add_int8_twin(file: Path) -> None:
    quantize_dynamic(file, file.with_suffix(".int8.onnx"), weight_type=QuantType.QInt8)


def write_tokens(file: Path, tokens: Sequence[str]) -> None:
    file.write_text("".join(f"{name} {token}\n" for token, name in enumerate(tokens)), encoding="utf-8")


def _unpacked(layer: Any, rows: Sequence[int] | slice = slice(None)) -> nn.Module:
    """Convert a layer that was packed for speed to a plain torch layer."""
    if isinstance(layer, nn.Identity):
        return layer
    return linear(layer.weight[rows].clone(), None if layer.bias is None else layer.bias[rows].clone())


def nemo_order(network: Any) -> list[int]:
    """Our ids in NeMo's order, with the blank last."""
    return [*(token for token in range(len(network.tokens)) if token != network.blank), network.blank]


class _NemoDecoder(nn.Module):
    def __init__(self, network: Any) -> None:
        super().__init__()
        gates = network.predictor.gates
        width = network.predictor.width
        self.embedding = nn.Embedding.from_pretrained(network.embedding[nemo_order(network)])  # type: ignore[no-untyped-call]
        self.lstm = nn.LSTM(network.embedding.shape[1], width, len(gates))
        weights: dict[str, Tensor] = {}
        for number, layer in enumerate(gates):
            weights[f"weight_ih_l{number}"] = layer.weight[:, :-width]
            weights[f"weight_hh_l{number}"] = layer.weight[:, -width:]
            weights[f"bias_ih_l{number}"] = layer.bias
            weights[f"bias_hh_l{number}"] = torch.zeros_like(layer.bias)
        self.lstm.load_state_dict(weights)

    def forward(self, targets: Tensor, lengths: Tensor, hidden: Tensor, cell: Tensor) -> tuple[Tensor, ...]:
        outputs, (hidden, cell) = self.lstm(self.embedding(targets).transpose(0, 1), (hidden, cell))
        return outputs.permute(1, 2, 0), lengths + 0, hidden, cell  # an output needs a node of its own


class _NemoJoint(nn.Module):
    def __init__(self, network: Any) -> None:
        super().__init__()
        count = len(network.tokens)
        self.output = _unpacked(network.output, [*nemo_order(network), *range(count, count + len(network.durations))])
        self.encoder = _unpacked(network.encoder_projection)
        self.prediction = _unpacked(network.prediction_projection)
        self.activation = network.activation

    def forward(self, frames: Tensor, predictions: Tensor) -> Tensor:
        projected_frames = self.encoder(frames.transpose(1, 2))[:, :, None]
        projected_predictions = self.prediction(predictions.transpose(1, 2))[:, None]
        logits: Tensor = self.output(self.activation(projected_frames + projected_predictions))
        return logits.log_softmax(-1)


class _NemoFused(nn.Module):
    def __init__(self, network: Any) -> None:
        super().__init__()
        self.decoder = _NemoDecoder(network)
        self.joint = _NemoJoint(network)

    def forward(self, frames: Tensor, *inputs: Tensor) -> tuple[Tensor, ...]:
        predictions, *others = self.decoder(*inputs)
        return self.joint(frames, predictions), *others


def export_nemo(network: Any, folder: Path, fused: bool = False) -> None:
    """From a `Network` with an LSTM: as sherpa-onnx's scripts write it, or fused as NeMo does."""
    folder.mkdir(parents=True, exist_ok=True)
    names = [*(network.tokens[token] for token in nemo_order(network)[:-1]), "<blk>"]
    write_tokens(folder / ("vocab.txt" if fused else "tokens.txt"), names)
    width = network.predictor.width
    frame = torch.zeros(1, network.encoder_size, 1)
    state = torch.zeros(len(network.predictor.gates), 1, width)
    example = [torch.zeros(1, 1, dtype=torch.int32), torch.ones(1, dtype=torch.int32), state, state.clone()]
    axes: Axes = {"targets": [0, 1], "target_length": [0], "input_states_1": [1], "input_states_2": [1]}
    axes |= {"outputs": [0, 1, 2], "prednet_lengths": [0], "output_states_1": [1], "output_states_2": [1]}
    if fused:
        file = folder / "decoder_joint-model.onnx"
        export(_NemoFused(network), file, [frame, *example], {"encoder_outputs": [0, 2], **axes})
        return
    # sherpa-onnx's exports declare a batch of one for the second state.
    export(_NemoDecoder(network), folder / "decoder.onnx", example, axes | {"input_states_2": [], "outputs": [0, 2]})
    axes = {"encoder_outputs": [0, 2], "decoder_outputs": [0, 2], "outputs": [0, 1, 2]}
    export(_NemoJoint(network), folder / "joiner.onnx", [frame, torch.zeros(1, width, 1)], axes)


class _IcefallDecoder(nn.Module):
    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network

    def forward(self, recent: Tensor) -> Tensor:
        network = self.network
        kernel = self.network.predictor.weight
        embedded = network.embedding[recent.clamp(min=0)] * (recent >= 0)[:, :, None]
        outputs = torch.conv1d(embedded.transpose(1, 2), kernel, groups=len(kernel) // kernel.shape[1])
        projected: Tensor = network.prediction_projection(outputs[:, :, 0].relu())
        return projected


class _IcefallJoiner(nn.Module):
    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network

    def forward(self, frames: Tensor, predictions: Tensor) -> Tensor:
        logits: Tensor = self.network.joint(frames, predictions)
        return logits


def export_icefall(network: Any, folder: Path) -> None:
    """From a stateless `Network` whose blank is 0. The encoder's projection belongs to the encoder there."""
    folder.mkdir(parents=True, exist_ok=True)
    write_tokens(folder / "tokens.txt", ["<blk>", *network.tokens[1:], "#0", "#1"])
    context = network.predictor.weight.shape[2]
    width = network.output.in_features
    recent = torch.zeros(2, context, dtype=torch.long)
    axes = {"y": [0], "decoder_out": [0]}
    sizes: Mapping[str, int] = {"context_size": context, "vocab_size": len(network.tokens)}
    export(_IcefallDecoder(network), folder / "decoder-epoch-9-avg-1.onnx", [recent], axes, **sizes)
    example = [torch.zeros(2, width), torch.zeros(2, width)]
    axes = {"encoder_out": [0], "decoder_out": [0], "logit": [0]}
    export(_IcefallJoiner(network), folder / "joiner-epoch-9-avg-1.onnx", example, axes, joiner_dim=width)
