"""Uploaded files: checked, read once, and deleted."""

import os
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from phonebeam.io import read_lines
from phonebeam_app.web import limits
from phonebeam_app.web.limits import Problem


@contextmanager
def uploaded(path: str) -> Iterator[Path]:
    file = Path(path)
    try:
        with suppress(zipfile.BadZipFile, ValueError, NotImplementedError, OSError), zipfile.ZipFile(file) as archive:
            if sum(member.file_size for member in archive.infolist()) > limits.UNPACKED_MB * 1e6:
                raise Problem(f"{file.name} unpacks to more than {limits.UNPACKED_MB} MB. Use the command line.")
        yield file
    finally:
        file.unlink(missing_ok=True)


def uploaded_text(path: str, limit: int) -> str:
    lines, size = [], 0
    with uploaded(path) as file:
        for line in read_lines(file, Problem):
            if (size := size + len(line)) > limit:
                raise Problem(f"{file.name} is longer than the limit of {limit:,} characters.")
            lines.append(line)
    return "".join(lines)


def without_server_paths(message: str) -> str:
    """A visitor knows an upload by its name alone."""
    folder = os.environ.get("GRADIO_TEMP_DIR")
    return re.sub(rf"{re.escape(folder)}[/\\]\w+[/\\]?", "", message) if folder else message
