"""Pickles and torch files, read without running them.

Every name that a pickle asks for is looked up in a short list of our own functions, which build plain data and
NumPy arrays. Neither NumPy's nor torch's unpickling code is reached, and torch need not be installed.
"""

import io
import math
import pickle
import struct
import zipfile
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from phonebeam.core.errors import LogitsError
from phonebeam.io.containers import as_damage, check_size

_TORCH_MAGIC = 0x1950A86A20F9469CFC6C
_BFLOAT16 = "bfloat16"
_STORAGE_TYPES = {
    **{"Double": "<f8", "Float": "<f4", "Half": "<f2", "BFloat16": _BFLOAT16, "Bool": "?"},
    **{"Long": "<i8", "Int": "<i4", "Short": "<i2", "Char": "i1", "Byte": "u1"},
}
_NEWER_TYPES = {"uint16": "<u2", "uint32": "<u4", "uint64": "<u8"}  # their storages have no type
_DEFAULT_TYPES = ("int", "long", "float", "str", "unicode", "bool", "tuple")  # of a defaultdict; never called


# A pickle is a program, so a damaged one can fail in any way. Only the steps that follow it catch everything.
@as_damage(Exception)
def load_pickle(stream: io.BytesIO) -> Any:
    """The next pickle, or what `torch.save` wrote before it used zip files. Use `unwrap` on each part of the result."""
    first = _Unpickler(stream).load()
    if type(first) is not int or first != _TORCH_MAGIC:
        return first
    storages: dict[str, _Storage] = {}
    _version, _system, content, keys = (_Unpickler(stream, storages).load() for _ in range(4))
    for key in keys:
        [count] = struct.unpack("<q", stream.read(8))
        dtype = storages[key].dtype
        item_size = 2 if dtype == _BFLOAT16 else np.dtype(dtype).itemsize
        storages[key].data = stream.read(count * item_size)
    return content


@as_damage(Exception)
def load_torch_archive(archive: zipfile.ZipFile) -> Any:
    folder = archive.namelist()[0].partition("/")[0]
    storages: dict[str, _Storage] = {}
    content = _Unpickler(io.BytesIO(archive.read(f"{folder}/data.pkl")), storages).load()
    for key, storage in storages.items():
        storage.data = archive.read(f"{folder}/data/{key}")
    return content


def unwrap(value: Any) -> Any:
    """Arrays and tensors come out of a pickle as descriptions. This builds one, and passes anything else on."""
    if not isinstance(value, _Array | _Tensor):
        return value
    with as_damage(Exception):
        return value.array()


class _Tuple(tuple[Any, ...]):
    """Hashed by identity: hashing a deeply nested tuple as a key would overflow the stack or take for ever."""

    __hash__ = object.__hash__


class _Dtype:
    def __init__(self, code: Any, *_: Any) -> None:
        if not isinstance(code, str) or code[:1] not in "fiubUSO" or not code[1:].isdecimal():
            raise LogitsError("It holds an array of something other than real numbers, text or plain data.")
        self.code = code
        self.byte_order = "="

    def restore(self, state: Any) -> None:
        self.byte_order = state[1] if state[1] in ("<", ">") else "="

    def numpy(self) -> np.dtype[Any]:
        if self.code[0] == "O":
            return np.dtype(object)
        return np.dtype(self.byte_order + self.code)


class _Array:
    def __init__(self, data: Any = b"", dtype: Any = None, shape: Any = (), order: Any = "C", axes: Any = None) -> None:
        self.data = data
        self.dtype = dtype
        self.shape = shape
        self.order = order
        self.axes = axes

    def restore(self, state: Any) -> None:
        _, self.shape, self.dtype, is_fortran, self.data = state
        self.order = "F" if is_fortran else "C"

    def array(self) -> Any:
        """An array of objects becomes a list."""
        dtype = _Dtype.numpy(self.dtype)
        if not dtype.itemsize:  # empty text
            return ""
        if not dtype.hasobject:
            data = self.data.encode("latin1") if isinstance(self.data, str) else self.data
            if self.axes is not None:
                return np.frombuffer(data, dtype).reshape(self.shape).transpose(self.axes)
            return np.frombuffer(data, dtype).reshape(self.shape, order=self.order)[()]
        if not self.shape:
            return unwrap(self.data[0])
        if not self.data:
            return []
        return np.fromiter(self.data, object).reshape(self.shape).tolist()


class _Storage:
    def __init__(self, dtype: str) -> None:
        if dtype not in _STORAGE_TYPES.values():
            raise pickle.UnpicklingError("a tensor has no type")
        self.dtype = dtype
        self.data = b""

    def values(self) -> NDArray[Any]:
        if self.dtype == _BFLOAT16:  # the upper half of a float32
            self.data = (np.frombuffer(self.data, "<u2").astype("<u4") << 16).tobytes()
            self.dtype = "<f4"
        return np.frombuffer(self.data, self.dtype)


class _Tensor:
    def __init__(self, storage: _Storage, offset: int, shape: Any, strides: Any, *_: Any, dtype: str = "") -> None:
        self.storage = storage
        self.offset = offset
        self.shape = shape
        self.strides = strides
        self.dtype = dtype

    def array(self) -> Any:
        values = _Storage.values(self.storage)
        values = values.view(self.dtype or values.dtype)
        if not all(type(number) is int and number >= 0 for number in (self.offset, *self.shape, *self.strides)):
            raise pickle.UnpicklingError("a tensor's shape is not made of whole numbers")
        check_size(math.prod(self.shape) * values.itemsize)
        reach = self.offset + sum((size - 1) * stride for size, stride in zip(self.shape, self.strides, strict=True))
        if reach >= len(values) and math.prod(self.shape):
            raise pickle.UnpicklingError("a tensor reaches beyond its data")
        strides = [stride * values.itemsize for stride in self.strides]
        return np.lib.stride_tricks.as_strided(values[self.offset :], self.shape, strides, writeable=False)[()]


def _tensor_of_type(storage: _Storage, offset: int, shape: Any, strides: Any, *details: Any) -> _Tensor:
    if details[2] not in _NEWER_TYPES.values():
        raise pickle.UnpicklingError("a tensor has no type")
    return _Tensor(storage, offset, shape, strides, dtype=details[2])


def _collection(items: Any = ()) -> Any:
    return items


def _empty_dict(_default_factory: Any = None) -> dict[Any, Any]:
    return {}


_NUMPY: dict[str, Any] = {
    "multiarray._reconstruct": lambda *_: _Array(),
    "multiarray.scalar": lambda dtype, data=b"": _Array(data, dtype).array(),
    "numeric._frombuffer": lambda *arguments: _Array(*arguments),
}
_ALLOWED: dict[str, Any] = {
    **{f"numpy.{core}.{name}": build for core in ("core", "_core") for name, build in _NUMPY.items()},
    **{f"torch.{name}Storage": dtype for name, dtype in _STORAGE_TYPES.items()},
    **{
        f"{module}.{name}": _collection
        for module in ("builtins", "__builtin__")
        for name in ("list", "set", "frozenset")
    },
    **{f"{module}.{name}": None for module in ("builtins", "__builtin__") for name in _DEFAULT_TYPES},
    "collections.deque": lambda *_: [],
    **{f"{module}.bytes": lambda: b"" for module in ("builtins", "__builtin__")},
    **dict.fromkeys(
        ("builtins.dict", "__builtin__.dict", "collections.OrderedDict", "collections.defaultdict"), _empty_dict
    ),
    "_codecs.encode": lambda text, _: str.encode(text, "latin1"),
    "numpy.ndarray": None,
    "numpy.dtype": lambda *arguments: _Dtype(*arguments),
    "torch.Size": _collection,
    "torch._utils._rebuild_tensor_v2": lambda *arguments: _Tensor(*arguments),
    "torch._utils._rebuild_parameter": lambda tensor, *_: tensor,
    "torch.storage._load_from_bytes": lambda data: load_pickle(io.BytesIO(data)),
    "torch.storage.UntypedStorage": "u1",
    "torch._utils._rebuild_tensor_v3": _tensor_of_type,
    **{f"torch.{name}": dtype for name, dtype in _NEWER_TYPES.items()},
}


def _then_wrap(load_tuple: Callable[[Any], None]) -> Callable[[Any], None]:
    def load(unpickler: Any) -> None:
        load_tuple(unpickler)
        unpickler.stack[-1] = _Tuple(unpickler.stack[-1])

    return load


def _build(unpickler: Any) -> None:
    """The usual step sets attributes on whatever is on the stack."""
    state = unpickler.stack.pop()
    if isinstance(unpickler.stack[-1], _Array | _Dtype):
        unpickler.stack[-1].restore(state)


def _bytearray(unpickler: Any) -> None:
    """The usual step allocates whatever length the file claims."""
    unpickler.append(unpickler.read(*struct.unpack("<Q", unpickler.read(8))))


class _Unpickler(pickle._Unpickler):
    """The Python unpickler, since the C one lets none of its steps be replaced."""

    dispatch: ClassVar[dict[int, Callable[[Any], None]]] = {
        **pickle._Unpickler.dispatch,
        **{code: _then_wrap(pickle._Unpickler.dispatch[code]) for code in b"t\x85\x86\x87"},
        pickle.BUILD[0]: _build,
        pickle.BYTEARRAY8[0]: _bytearray,
        pickle.READONLY_BUFFER[0]: lambda _: None,
    }

    def __init__(self, stream: io.BytesIO, storages: dict[str, _Storage] | None = None) -> None:
        super().__init__(stream, encoding="latin1")
        self._storages = {} if storages is None else storages

    def find_class(self, module: str, name: str) -> Any:
        if not (isinstance(module, str) and isinstance(name, str)):
            raise pickle.UnpicklingError("a name is not text")
        if f"{module}.{name}" not in _ALLOWED:
            asked = f"{module}.{name}"[:100]
            raise LogitsError(f"It asks for {asked!r}, which was not run. Only plain data, arrays and tensors load.")
        return _ALLOWED[f"{module}.{name}"]

    def persistent_load(self, identity: Any) -> _Storage:
        _, dtype, key, *_ = identity
        if not isinstance(key, str):
            raise pickle.UnpicklingError("a tensor's data has no name")
        return self._storages.setdefault(key, _Storage(dtype))
