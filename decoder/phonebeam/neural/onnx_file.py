"""Reading an ONNX file that may come from anyone: it can neither read other files nor load operators of its own."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx

from phonebeam.core.errors import ModelError
from phonebeam.io.files import require_file

MAX_BYTES = 2_000_000_000  # the format's own limit

_STANDARD_DOMAINS = ("", "ai.onnx")
# What ONNX Runtime's quantiser and optimiser write. Some of its other operators load files.
_RUNTIME_DOMAIN = "com.microsoft"
_RUNTIME_OPERATORS = (
    *("DynamicQuantizeLSTM", "DynamicQuantizeMatMul", "MatMulIntegerToFloat", "MatMulNBits", "GatherBlockQuantized"),
    *("QuantizeLinear", "DequantizeLinear", "QGemm", "QLinearAdd", "QLinearSigmoid"),
    *("FusedConv", "FusedGemm", "FusedMatMul", "Gelu", "BiasGelu", "FastGelu", "QuickGelu"),
)


class Input(NamedTuple):
    name: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]  # 0 where any size will do


class OnnxFile(NamedTuple):
    name: str
    graph: bytes
    inputs: list[Input]
    outputs: list[str]
    metadata: dict[str, str]


def read_onnx(path: Path) -> OnnxFile:
    require_file(path)
    if path.stat().st_size > MAX_BYTES:
        raise ModelError(f"{path} is larger than the limit of {MAX_BYTES:,} bytes.")
    try:
        model = onnx.load_model_from_string(path.read_bytes())
        stored = {tensor.name for tensor in model.graph.initializer}
        inputs = [_described(value) for value in model.graph.input if value.name not in stored]
    except Exception as error:  # protobuf's errors differ between its builds
        raise ModelError(f"{path} is truncated, damaged or not an ONNX model.") from error
    if not inputs or not model.graph.output:
        raise ModelError(f"{path} is truncated, damaged or not an ONNX model.")
    _refuse_outside_parts(model, path)
    _free_the_batch(model.graph)
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    # ONNX Runtime would take session settings from the metadata.
    del model.metadata_props[:]
    return OnnxFile(
        path.name, model.SerializeToString(), inputs, [value.name for value in model.graph.output], metadata
    )


def _described(value: onnx.ValueInfoProto) -> Input:
    tensor = value.type.tensor_type
    shape = tuple(max(size.dim_value, 0) for size in tensor.shape.dim)
    return Input(value.name, onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type), shape)


def _refuse_outside_parts(model: onnx.ModelProto, path: Path) -> None:
    local_functions = {
        (function.domain, function.name) for function in model.functions if function.domain != _RUNTIME_DOMAIN
    }
    for part in _parts(model):
        if isinstance(part, onnx.TensorProto) and (part.external_data or part.data_location):
            raise ModelError(
                f"{path} keeps weights in another file, which is never read. "
                "Put them inside it with onnx.save(onnx.load(FILE), FILE), if you trust it."
            )
        if isinstance(part, onnx.NodeProto) and part.domain not in _STANDARD_DOMAINS:
            is_known = part.domain == _RUNTIME_DOMAIN and part.op_type in _RUNTIME_OPERATORS
            if not is_known and (part.domain, part.op_type) not in local_functions:
                raise ModelError(f"{path} needs the custom operator {part.op_type!r:.60}, and none is ever loaded.")


def _parts(message: Any) -> Iterator[Any]:
    """Every message inside this one, down to those of subgraphs, functions and attributes."""
    yield message
    for field, value in message.ListFields():
        if field.message_type:
            for part in [value] if hasattr(value, "ListFields") else value:
                yield from _parts(part)


def _free_the_batch(graph: onnx.GraphProto) -> None:
    """Exports often declare the batch size of 1 that they were traced with, though they take any."""
    for value in graph.input:
        for size in value.type.tensor_type.shape.dim:
            if size.dim_value == 1:
                size.Clear()
    for value in graph.output:
        value.type.tensor_type.ClearField("shape")
    del graph.value_info[:]
