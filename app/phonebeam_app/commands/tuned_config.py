"""The config that `tune` writes. It replaces only what the same study wrote, and nobody has edited."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from phonebeam import OptionError, write_config
from phonebeam.io import write_text

DEFAULT_STUDY = "phonebeam"


class TunedConfig:
    def __init__(self, path: Path, study: str, overwrite: bool) -> None:
        self._path = path
        self._study = study
        self._overwrite = overwrite
        self.work = path.with_name(f"{path.name}.study")
        self._marks = self.work / "written"  # an empty file for each config that a study wrote
        if self.work.is_dir() and not self._marks.exists() and path.is_file():
            self._adopt()
        self._check()

    def begin(self) -> None:
        self._marks.mkdir(parents=True, exist_ok=True)

    def write(self, settings: Mapping[str, Any], transducer: bool) -> None:
        self._check()  # it may have been edited during the run
        write_config(self._path, settings, transducer=transducer)
        self._mark(self._study).touch()

    def _adopt(self) -> None:
        """A study of 0.2 or 0.3 has no marks. Its config may have been edited, so a copy is kept."""
        write_text(self.work / "earlier.yaml", self._path.read_text(encoding="utf-8", errors="replace"))
        self._marks.mkdir(exist_ok=True)
        self._mark(DEFAULT_STUDY).touch()

    def _check(self) -> None:
        if self._path.is_dir():
            raise OptionError(f"{self._path} is a folder, not a file.")
        if self._path.exists() and not self._overwrite and not self._mark(self._study).exists():
            raise OptionError(f"{self._path} exists, and is not as this study left it. Add --overwrite to replace it.")

    def _mark(self, study: str) -> Path:
        return self._marks / hashlib.sha256(ascii(study).encode() + self._path.read_bytes()).hexdigest()[:20]
