"""Logits from NumPy files, HDF5 files, pickles and torch files."""

import io
import math
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

from numpy.lib import format as npy

from phonebeam.core.errors import LogitsError
from phonebeam.core.paths import StrPath, user_path
from phonebeam.core.utterance import Utterance
from phonebeam.io.containers import DamagedDataError, as_damage, check_size, read_archives
from phonebeam.io.files import require_file
from phonebeam.io.hdf5 import read_hdf5
from phonebeam.io.layouts import utterances_in
from phonebeam.io.pickles import load_pickle, load_torch_archive

_HDF5_ENDINGS = (".h5", ".hdf5", ".hdf")
LOGITS_ENDINGS = (".npy", ".npz", *_HDF5_ENDINGS, ".pt", ".pth", ".pkl", ".pickle", ".p")

_HEADER_BYTES = 20_000  # NumPy refuses a longer header, but only after allocating for it
_STRAY_BYTES = 4096  # of padding or line ends after the last object
_BAD_HEADER = (ValueError, SyntaxError, TokenError, TypeError)  # NumPy reads a header as a Python literal


def read_logits(path: StrPath) -> list[Utterance]:
    """Read every utterance of a .npy, .npz, HDF5, .pt or pickle file, with any ids, texts and other keys that it has.

    Padding is removed where the file gives lengths. No code in the file is run.

    Raises:
        LogitsError: The file is damaged, or its layout is not recognised.
    """
    file = user_path(path)
    require_file(file)
    if file.suffix.lower() not in LOGITS_ENDINGS:
        raise LogitsError(f"{file} is not a logits file: those end in {', '.join(LOGITS_ENDINGS)}.")
    with saved_objects(file) as contents:
        return utterances_in(contents, file.stem)


@contextmanager
def saved_objects(file: Path) -> Iterator[Iterable[Any]]:
    """All that was saved to the file, in order. An error inside the block gets the file's name."""
    require_file(file)
    try:
        check_size(file.stat().st_size)
        yield _contents(file)
    except LogitsError as error:
        raise LogitsError(f"{file}: {error}") from None
    except DamagedDataError as error:
        raise LogitsError(f"{file} is truncated, damaged or not a {file.suffix} file ({error}).") from error
    except OSError as error:
        raise LogitsError(f"{file} cannot be read: {error.strerror}.") from error


def _contents(file: Path) -> Iterator[Any]:
    ending = file.suffix.lower()
    with file.open("rb") as stream:
        if ending == ".npy":
            while not stream.tell() or _has_more(stream):
                yield _read_array(stream, file.stat().st_size)
        elif ending == ".npz":
            yield from read_archives(file, _read_arrays)
        elif ending in _HDF5_ENDINGS:
            yield read_hdf5(stream)
        elif stream.read(4) == b"PK\3\4":
            yield from read_archives(file, load_torch_archive)
        else:
            pickles = io.BytesIO(file.read_bytes())  # in memory, a length that it merely claims is never allocated
            while not pickles.tell() or _has_more(pickles):
                yield load_pickle(pickles)


def _has_more(stream: IO[bytes]) -> bool:
    position = stream.tell()
    rest = stream.read(_STRAY_BYTES)
    stream.seek(position)
    return len(rest) == _STRAY_BYTES or bool(rest.strip(b"\0\r\n "))


def _read_arrays(archive: zipfile.ZipFile) -> dict[str, Any]:
    arrays = {}
    for member in archive.infolist():
        with archive.open(member) as stream:
            arrays[member.filename.removesuffix(".npy")] = _read_array(stream, member.file_size)
    return arrays


def _read_array(stream: IO[bytes], size: int) -> Any:
    """Check the header first: NumPy allocates whatever it claims."""
    position = stream.tell()
    header = io.BytesIO(stream.read(_HEADER_BYTES))
    with as_damage(*_BAD_HEADER):
        read_header = npy.read_array_header_1_0 if npy.read_magic(header) == (1, 0) else npy.read_array_header_2_0
        shape, _, dtype = read_header(header)
    if dtype.hasobject:
        data_start = stream.seek(position + header.tell())
        rest = io.BytesIO(stream.read())
        content = load_pickle(rest)
        stream.seek(data_start + rest.tell())
        return content
    if math.prod(shape) * max(dtype.itemsize, 1) > size:
        raise DamagedDataError(f"too short for an array of shape {list(shape)}")
    stream.seek(position)
    with as_damage(ValueError, OverflowError):
        return npy.read_array(stream, allow_pickle=False)
