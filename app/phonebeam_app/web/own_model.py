"""A visitor's own tokens, lexicon and LM."""

import os
import shutil
import tempfile
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Self

from phonebeam import Decoder
from phonebeam.io import asset_path
from phonebeam_app.web.limits import Problem

_BINARY_START = b"mmap lm "


class OwnModel:
    """Uploaded files stay in a private folder, since the LM is read as needed. It goes when this object does."""

    def __init__(self, decoder: Decoder, name: str, folder: tempfile.TemporaryDirectory[str] | None = None) -> None:
        self.name, self.notices, self._folder = name, decoder.notices, folder
        self.with_engine = lru_cache(decoder.with_engine)

    @classmethod
    def from_uploads(cls, paths: Sequence[str], hosted: bool) -> Self:
        """The bundled model supplies whichever of the three is not given."""
        folder = tempfile.TemporaryDirectory(dir=os.environ.get("GRADIO_TEMP_DIR"))
        try:
            for file in map(Path, paths):
                target = Path(folder.name, _role(file, hosted))
                if target.exists():
                    raise Problem(f"Two of the files would be {target.name}. Give one each of tokens, lexicon and LM.")
                shutil.move(file, target)
            for name in ("tokens.txt", "lexicon.txt"):
                if not Path(folder.name, name).exists():
                    shutil.copyfile(asset_path("english") / name, Path(folder.name, name))
            lm = None if any(Path(folder.name).glob("lm.*")) else asset_path("english") / "lm.bin"
            return cls(Decoder.load(folder.name, lm=lm), ", ".join(Path(path).name for path in paths), folder)
        except BaseException:
            folder.cleanup()
            raise
        finally:
            for path in paths:
                Path(path).unlink(missing_ok=True)


def _role(file: Path, hosted: bool) -> str:
    name = file.name.lower()
    if name.endswith((".arpa", ".arpa.gz", ".bin", ".binary", ".klm")):
        with file.open("rb") as stream:
            start = stream.read(len(_BINARY_START))
        # KenLM trusts a binary's offsets, and unpacks an archive of any size.
        if hosted and (start == _BINARY_START or not start.lstrip().startswith((b"\\", b"#"))):
            raise Problem("A hosted app takes an LM only as a plain ARPA file.")
        return "lm.bin" if start == _BINARY_START else "lm.arpa"
    for role, hints in (
        ("tokens.txt", ("token", "letters", "phones", "units")),
        ("lexicon.txt", ("lex", "dict", "words")),
    ):
        if any(hint in name for hint in hints):
            return role
    raise Problem(f"What is {file.name}? Name the files tokens.txt, lexicon.txt, and lm.arpa or lm.bin.")
