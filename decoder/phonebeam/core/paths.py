"""Paths as users give them, and the files that ship with Phonebeam."""

import os
from importlib import resources
from pathlib import Path

StrPath = str | os.PathLike[str]


def user_path(path: StrPath) -> Path:
    """Return `path` as a `Path`, with a leading "~" replaced by the home folder."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path's own raises for a name such as ~draft.txt)


def asset_path(name: str) -> Path:
    """A file or folder that ships with Phonebeam."""
    return Path(str(resources.files("phonebeam_assets"))) / name
