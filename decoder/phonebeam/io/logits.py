"""Logits from NumPy files, pickles and torch files."""

import io
import math
import pickle
import struct
import zipfile
import zlib
from functools import partial
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

from numpy.lib import format as npy

from phonebeam.errors import LogitsError
from phonebeam.io.files import require_file, user_path
from phonebeam.io.layouts import utterances_in
from phonebeam.io.pickles import check_size, load_pickle, load_torch_archive
from phonebeam.model import StrPath
from phonebeam.utterance import Utterance

LOGITS_ENDINGS = (".npy", ".npz", ".pt", ".pth", ".pkl", ".pickle", ".p")

_HEADER_BYTES = 20_000  # NumPy refuses a longer header, but only after allocating for it
# A damaged pickle can fail in any of its steps.
_DAMAGE = (
    *(OSError, EOFError, ValueError, RuntimeError, SyntaxError, TokenError, zipfile.BadZipFile, zlib.error),
    *(pickle.UnpicklingError, struct.error, LookupError, TypeError, AttributeError, OverflowError, AssertionError),
)


def read_logits(path: StrPath) -> list[Utterance]:
    """Every utterance of a file, in any layout of docs/formats.md. Nothing in the file is run."""
    file = user_path(path)
    require_file(file)
    if file.suffix.lower() not in LOGITS_ENDINGS:
        raise LogitsError(f"{file} is not a logits file: those end in {', '.join(LOGITS_ENDINGS)}.")
    try:
        check_size(file.stat().st_size)
        return utterances_in(_content(file), file.stem)
    except LogitsError as error:
        raise LogitsError(f"{file}: {error}") from None
    except _DAMAGE as error:
        cause = f"{type(error).__name__}: {error}"[:200]
        raise LogitsError(f"{file} is truncated, damaged or not a {file.suffix} file ({cause}).") from error


def _content(file: Path) -> Any:
    ending = file.suffix.lower()
    if ending == ".npy":
        return _read_array(partial(file.open, "rb"), file.stat().st_size)
    if ending == ".npz":
        with zipfile.ZipFile(file) as archive:
            members = archive.infolist()
            check_size(sum(member.file_size for member in members))
            return {
                member.filename.removesuffix(".npy"): _read_array(partial(archive.open, member), member.file_size)
                for member in members
            }
    with file.open("rb") as stream:
        is_archive = stream.read(4) == b"PK\3\4"
    return load_torch_archive(file) if is_archive else load_pickle(file.read_bytes())


def _read_array(opener: "partial[IO[bytes]]", size: int) -> Any:
    """Check the header first: NumPy allocates whatever it claims."""
    with opener() as stream:
        start = io.BytesIO(stream.read(_HEADER_BYTES))
        read_header = npy.read_array_header_1_0 if npy.read_magic(start) == (1, 0) else npy.read_array_header_2_0
        shape, _, dtype = read_header(start)
        if dtype.hasobject:
            return load_pickle(start.read() + stream.read())
        if math.prod(shape) * max(dtype.itemsize, 1) > size:
            raise EOFError(f"too short for an array of shape {list(shape)}")
        stream.seek(0)
        return npy.read_array(stream, allow_pickle=False)
