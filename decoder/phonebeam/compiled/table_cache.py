"""Tables that are the same at every start, kept on disk beside the compiled code."""

import os
import pickle
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TypeVar, cast

import numpy as np
from numba.core.caching import FunctionCache

from phonebeam.compiled.jit import package_sources
from phonebeam.core.paths import asset_path

Table = TypeVar("Table")


@dataclass(frozen=True)
class TableCache:
    """Builds each table once, and reads it back at later starts. Without a `key`, it keeps nothing.

    Only tables of the bundled model are kept, since those of a user's model would hold their words. They are pickles,
    as Numba's own files in that folder are.
    """

    key: str = ""

    def get(self, name: str, build: Callable[[], Table]) -> Table:
        folder = _folder()
        if not (self.key and folder):
            return build()
        path = folder / f"{name}.{self.key}.table"
        with suppress(OSError, EOFError, pickle.UnpicklingError), path.open("rb") as file:
            return cast(Table, pickle.load(file))
        table = build()
        with suppress(OSError):  # a full disk must not stop a start
            for outdated in folder.glob(f"{name}.*"):
                outdated.unlink()
            _write(table, path)
        return table


NO_CACHE = TableCache()


@cache
def bundled_cache() -> TableCache:
    """For tables that depend on the bundled model alone. Any change to it or to the code starts a new one."""
    files = [*sorted(asset_path("english").glob("*.*")), asset_path("letter_to_sound.npz")]
    stamps = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    checksum = zlib.crc32(repr((stamps, sys.version, np.__version__)).encode())
    for source in package_sources().values():
        checksum = zlib.crc32(source, checksum)
    return TableCache(f"{checksum:08x}")


def _write(table: object, path: Path) -> None:
    """Other processes find the whole file or none."""
    unfinished = path.with_suffix(f".{os.urandom(4).hex()}")
    with unfinished.open("wb") as file:
        pickle.dump(table, file, pickle.HIGHEST_PROTOCOL)
        file.flush()
        os.fsync(file.fileno())
    unfinished.replace(path)


@cache
def _folder() -> Path | None:
    """Where Numba would keep this module's compiled code, if anywhere is writable."""
    try:
        return Path(FunctionCache(_write).cache_path)
    except RuntimeError:
        return None
