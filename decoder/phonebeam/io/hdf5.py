"""An HDF5 file as one flat mapping, from each path to its array, number or text."""

import io
import posixpath
import subprocess
import sys
from pathlib import Path
from typing import IO, Any

from phonebeam.core.errors import LogitsError
from phonebeam.io import roles
from phonebeam.io.containers import DamagedDataError
from phonebeam.io.files import MAX_UNPACKED_BYTES
from phonebeam.io.pickles import load_pickle, unwrap

_WORKER = Path(__file__).with_name("hdf5_worker.py")


def read_hdf5(stream: IO[bytes]) -> dict[str, Any]:
    """An attribute's path is like that of a member. No other file is opened."""
    command = [sys.executable, "-P", str(_WORKER), str(MAX_UNPACKED_BYTES), *roles.MODEL_INPUTS]
    done = subprocess.run(command, stdin=stream, capture_output=True, check=False)
    if done.returncode:
        errors = [line for line in done.stderr.decode(errors="replace").splitlines() if "Error: " in line]
        raise DamagedDataError(errors[-1][:200] if errors else "the HDF5 library failed on it")
    items = load_pickle(io.BytesIO(done.stdout))
    if isinstance(items, str):
        raise LogitsError(items)
    content: dict[str, Any] = {}
    for path, value, attributes in items:
        folder, name = posixpath.split(path)
        owner = folder if roles.plain(name) in roles.LOGITS else path
        content |= {posixpath.join(owner, key): unwrap(attribute) for key, attribute in attributes.items()}
        if value is not None:
            content[path] = unwrap(value)
    return content
