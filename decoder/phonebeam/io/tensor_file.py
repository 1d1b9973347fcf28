"""safetensors files with JSON metadata. Loading one runs no code, and every error names the file and the tensor."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from phonebeam.core.errors import ModelError
from phonebeam.io.files import MAX_UNPACKED_BYTES, require_file
from phonebeam.io.outputs import replacing

VERSION = 1


class Weights(dict[str, Tensor]):
    def __init__(self, tensors: Mapping[str, Tensor]) -> None:
        super().__init__(tensors)
        self.taken: set[str] = set()

    def split_off(self, prefix: str) -> dict[str, Tensor]:
        """Remove the tensors whose names begin so, and return them under the rest of their names."""
        return {name.removeprefix(prefix): self.pop(name) for name in list(self) if name.startswith(prefix)}

    def take(self, name: str, *shape: int | None) -> Tensor:
        """A finite float32 tensor of this shape, in which None is any size."""
        if name not in self:
            raise ModelError(f"The tensor {name!r} is missing.")
        tensor = self[name]
        self.taken.add(name)
        fits = tensor.ndim == len(shape) and all(n in (None, size) for n, size in zip(shape, tensor.shape, strict=True))
        if not fits or not tensor.numel():
            wanted = ", ".join("any" if size is None else str(size) for size in shape)
            raise ModelError(f"The tensor {name!r} must have the shape [{wanted}], not {list(tensor.shape)}.")
        if not tensor.is_complex():
            tensor = tensor.detach().float()
        if tensor.is_complex() or not tensor.isfinite().all():
            raise ModelError(f"The tensor {name!r} holds values that are not finite real numbers.")
        return tensor


class Metadata(dict[str, str]):
    def value(self, name: str, kind: Any, default: Any = ...) -> Any:
        """An entry that is stored as JSON."""
        if name not in self:
            if default is ...:
                raise ModelError(f"The metadata has no {name!r}.")
            return default
        try:
            value = json.loads(self[name])
        except (ValueError, RecursionError):
            value = None
        if not isinstance(value, kind):
            raise ModelError(f"The metadata's {name!r} is not JSON of the right kind: {self[name][:40]!r}.")
        return value


@contextmanager
def opened(path: Path) -> Iterator[tuple[Weights, Metadata]]:
    require_file(path)
    try:
        if path.stat().st_size > MAX_UNPACKED_BYTES:
            raise ModelError(f"It is larger than the limit of {MAX_UNPACKED_BYTES:,} bytes. Split it.")
        try:
            with safe_open(path, "pt") as file:
                # Copied, so that nothing depends on the file once it is closed.
                tensors = Weights({name: file.get_tensor(name).clone() for name in file.offset_keys()})
                metadata = Metadata(file.metadata() or {})
        except (SafetensorError, RuntimeError) as error:
            raise ModelError(f"It is truncated, damaged or not a safetensors file ({error}).") from error
        if metadata.value("version", int, VERSION) > VERSION:
            raise ModelError("A later version of Phonebeam wrote it.")
        yield tensors, metadata
    except ModelError as error:
        raise ModelError(f"{path}: {error}") from None


def write(path: Path, tensors: Mapping[str, Tensor], metadata: Mapping[str, Any]) -> None:
    """Metadata that is not text is stored as JSON, and None is left out."""
    entries = {name: value for name, value in {"version": VERSION, **metadata}.items() if value is not None}
    texts = {name: value if isinstance(value, str) else json.dumps(value) for name, value in entries.items()}
    copies = {
        name: tensor.detach().cpu().clone(memory_format=torch.contiguous_format) for name, tensor in tensors.items()
    }
    with replacing(path) as scratch:
        scratch.write_bytes(save(copies, texts))
