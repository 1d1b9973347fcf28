"""Writing files and folders so that each is whole, or else untouched."""

import glob
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from phonebeam.core.errors import OptionError, PhonebeamError

# Work in progress can hold the user's text, so it is never hidden: after a kill, they see it.
UNFINISHED = ".unfinished-"

# On Windows, what is made in a private folder would stay private to its owner once it is moved out.
_SCRATCH_MODE = 0o777 if os.name == "nt" else 0o700
_SYSTEM_FILES = (".DS_Store", "Thumbs.db", "__pycache__")


def write_text(path: Path, text: str) -> None:
    """Write `text` to `path` as UTF-8 with Unix line ends. If that fails, an existing file is left untouched."""
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="backslashreplace", newline="\n")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Write a file atomically, as a context manager.

    Yields:
        A temporary path to write to, which replaces `path` if the block ends without an error. If `path` is a pipe
        or a device, it is yielded itself.
    """
    if path.exists() and not path.is_file():  # a pipe or a device
        yield path
        return
    target = path.resolve()
    with _scratch_beside(target) as scratch:
        new = scratch / path.name
        yield new
        with new.open("r+b") as file:
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, new)
        new.replace(target)


def check_replaceable(folder: Path, overwrite: bool, own_names: re.Pattern[str]) -> None:
    """Check that `folder` may be replaced, and clear away what an interrupted write left beside it.

    Args:
        folder: The output folder, which need not exist.
        overwrite: Whether a folder that is not empty may be replaced.
        own_names: Matches the names of the files that the caller writes.

    Raises:
        OptionError: The folder holds another file, or it is not empty and `overwrite` is not set.
    """
    _clear_killed_runs(folder.resolve())
    if not folder.exists():
        return
    if not folder.is_dir():
        raise OptionError(f"{folder} is a file, not a folder.")
    names = sorted(path.name for path in folder.iterdir() if path.name not in _SYSTEM_FILES)
    if others := [name for name in names if not own_names.fullmatch(name)]:
        raise OptionError(f"{folder} holds {others[0]}, which would be lost. Choose a new or empty folder.")
    if names and not overwrite:
        raise OptionError(f"{folder} exists. Add --overwrite to replace it.")


@contextmanager
def replacing_folder(folder: Path) -> Iterator[Path]:
    """Write a folder atomically, as a context manager.

    Yields:
        An empty temporary folder, which replaces `folder` if the block ends without an error.
    """
    folder = folder.resolve()
    with _scratch_beside(folder) as scratch:
        new = scratch / "new"
        new.mkdir()
        try:
            yield new
            if folder.exists():
                shutil.copymode(folder, new)
                folder.rename(scratch / "old")
            new.rename(folder)
        finally:
            _restore_old(scratch, folder)


@contextmanager
def _scratch_beside(target: Path) -> Iterator[Path]:
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        scratch = target.with_name(_prefix(target) + os.urandom(4).hex())
        scratch.mkdir(_SCRATCH_MODE)
        try:
            yield scratch
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
    except PhonebeamError:
        raise
    except OSError as error:
        raise OSError(f"{target} was not written: {error}") from error


def _prefix(target: Path) -> str:
    return target.name[:60] + UNFINISHED


def _restore_old(scratch: Path, folder: Path) -> None:
    if (scratch / "old").exists() and not folder.exists():
        (scratch / "old").rename(folder)


def _clear_killed_runs(folder: Path) -> None:
    for scratch in folder.parent.glob(glob.escape(_prefix(folder)) + "?" * 8):
        if (scratch / "new").is_dir() or (scratch / "old").is_dir():
            _restore_old(scratch, folder)
            shutil.rmtree(scratch, ignore_errors=True)
