"""Run as a script: reads an HDF5 file, and writes its values to stdout as a pickle.

The HDF5 library can crash or loop for ever on a damaged file, so it gets a process of its own.
"""

import faulthandler
import math
import pickle
import re
import sys
from collections.abc import Collection
from typing import Any

import h5py
import numpy as np

_MAX_LINKS = 5_000_000
_PATIENCE_SECONDS = 20  # for one step, and as much again for each of these bytes
_PATIENCE_BYTES = 100_000_000


class _RefusedError(Exception):
    pass


def _read(file: h5py.File, max_bytes: int, skipped: Collection[str]) -> list[tuple[str, Any, dict[str, Any]]]:
    """Each group's and dataset's path, value and attributes."""
    items: list[tuple[str, Any, dict[str, Any]]] = [("", None, _attributes(file))]
    total = 0
    for path in _paths(file):
        _allow_time()
        item = file[path]
        value = None
        if isinstance(item, h5py.Dataset) and re.sub(r"[\W_]", "", path.rpartition("/")[2].lower()) not in skipped:
            if item.is_virtual or item.external:
                raise _outside(path)
            size = max(item.size or 0, math.prod(item.chunks or ())) * item.dtype.itemsize
            total += size
            if total > max_bytes:
                raise _RefusedError(f"It unpacks to more than the limit of {max_bytes:,} bytes. Split it.")
            _allow_time(size)
            value = _plain(item[()])
        items.append((path, value, _attributes(item)))
    return items


def _paths(file: h5py.File) -> list[str]:
    """All are checked before any is followed, since a link inside the file can lead to one that leaves it."""
    paths: list[str] = []

    def note(path: str) -> bool | None:
        _allow_time()
        paths.append(path)
        return len(paths) > _MAX_LINKS or None  # anything but None ends the visit

    file.visit_links(note)
    if len(paths) > _MAX_LINKS:
        raise _RefusedError(f"It has more groups and datasets than the limit of {_MAX_LINKS:,}.")
    for path in paths:
        _allow_time()
        if isinstance(file.get(path, getlink=True), h5py.ExternalLink):
            raise _outside(path)
    return paths


def _attributes(item: h5py.HLObject) -> dict[str, Any]:
    return {str(name): _plain(value) for name, value in item.attrs.items()}


def _plain(value: Any) -> Any:
    """Text, numbers, and arrays or lists of them. Anything else is None."""
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, str):
        return str(value)
    if not isinstance(value, np.ndarray | np.generic) or value.dtype.kind not in "OSfiub":
        return None
    if not value.ndim:
        return _plain(value.item()) if value.dtype.kind in "OS" else value.item()
    if value.dtype.kind in "OS":
        return [_plain(item) for item in np.asarray(value)]
    return value.view(value.dtype.str)


def _allow_time(size: int = 0) -> None:
    faulthandler.dump_traceback_later(_PATIENCE_SECONDS * (1 + size / _PATIENCE_BYTES), exit=True)


def _outside(path: str) -> _RefusedError:
    return _RefusedError(f"{path[:60]!r} is kept in another file, which is never opened. Copy its data into this one.")


def _main(max_bytes: str, *skipped: str) -> None:
    _allow_time()
    try:
        with h5py.File(sys.stdin.buffer, "r") as file:
            answer: object = _read(file, int(max_bytes), skipped)
    except _RefusedError as error:
        answer = str(error)
    faulthandler.cancel_dump_traceback_later()
    pickle.dump(answer, sys.stdout.buffer, protocol=4)


if __name__ == "__main__":
    _main(*sys.argv[1:])
