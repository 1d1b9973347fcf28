"""Model folders on the Hugging Face Hub. Needs the "download" extra."""

import glob
import hashlib
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple

from tqdm import tqdm

from phonebeam.core.errors import MissingExtraError, MissingFileError, ModelError, OptionError, PhonebeamError
from phonebeam.io.model_folder import (
    ARPA_ENDINGS,
    BINARY_ENDINGS,
    CLOSED_FILE,
    LEXICON_FILES,
    MIXTURE_FILE,
    TOKEN_FILES,
    choose_lm,
)

_FIVE_GRAM = "nckcard/phoneme-lm-5gram"
SHORTCUTS = {"5gram": (_FIVE_GRAM, "5gram_unpruned.bin"), "5gram-pruned": (_FIVE_GRAM, "5gram_pruned.bin")}

_PARTIAL = ".partial"
_REQUEST_BYTES = 1 << 30  # the Hub refuses to send 50 GB at once
_TIMEOUT_SECONDS = 30
_WAITS = (0, 1, 2, 5, 15)  # seconds before each further try that follows one without progress


class Download(NamedTuple):
    """The files of one commit, with their sizes in bytes and, for large ones, their SHA-256."""

    repository: str
    revision: str | None
    sizes: dict[str, int]
    checksums: dict[str, str]

    def fetch(self, folder: Path, overwrite: bool = False) -> None:
        """An interrupted download goes on where it stopped. The LM comes first, so no folder loads half-made."""
        present = [name for name in self.sizes if (folder / name).exists()]
        other = [name for name in present if (folder / name).stat().st_size != self.sizes[name]]
        if other and not overwrite:
            raise OptionError(f"{folder / other[0]} exists, and differs. Add --overwrite to replace it.")
        wanted = [
            name for name in self.sizes if name not in present or (overwrite and not self._is_intact(folder, name))
        ]
        folder.mkdir(parents=True, exist_ok=True)
        parts = {name: self._partial_file(folder, name) for name in wanted}
        needed = sum(self.sizes[name] - part.stat().st_size for name, part in parts.items())
        if needed > (free := shutil.disk_usage(folder).free):
            raise ModelError(f"The download needs {needed / 1e9:.1f} GB, and {folder} has {free / 1e9:.1f} GB free.")
        for name, part in parts.items():
            with _hub_errors(self.repository, " Run the command again to go on from there."):
                self._complete(name, part)
            if part.stat().st_size != self.sizes[name] or self.checksums.get(name) not in (None, _checksum(part)):
                part.unlink()
                raise ModelError(f"{name} arrived damaged, and was deleted. Run the command again.")
            part.replace(folder / name)

    def _is_intact(self, folder: Path, name: str) -> bool:
        return name in self.checksums and _checksum(folder / name) == self.checksums[name]

    def _partial_file(self, folder: Path, name: str) -> Path:
        """It is named after its content, so that the start of another version is never continued."""
        part = folder / f"{name}.{(self.checksums.get(name) or self.revision or '')[:12]:0<12}{_PARTIAL}"
        for stale in set(folder.glob(f"{glob.escape(name)}.{'?' * 12}{_PARTIAL}")) - {part}:
            stale.unlink()
        part.touch()
        return part

    def _complete(self, name: str, part: Path) -> None:
        from huggingface_hub.utils import httpx  # type: ignore[attr-defined]

        size, waits = self.sizes[name], iter(_WAITS)
        layout = {"unit": "B", "unit_scale": True, "disable": None, "leave": False}
        with part.open("ab") as file, tqdm(desc=name, total=size, initial=file.tell(), **layout) as bar:  # type: ignore[call-overload]
            while (had := file.tell()) < size:
                try:
                    self._append(name, file, bar)
                    cause = "the server sent too little"
                except httpx.HTTPError as error:
                    if 400 <= getattr(getattr(error, "response", None), "status_code", 0) < 429:
                        raise
                    cause = str(error)
                if file.tell() > had:
                    waits = iter(_WAITS)
                elif (wait := next(waits, None)) is None:
                    raise ConnectionError(f"{name} stopped at {file.tell():,} of {size:,} bytes ({cause}).")
                else:
                    time.sleep(wait)

    def _append(self, name: str, file: IO[bytes], bar: "tqdm[None]") -> None:
        from huggingface_hub import get_session, hf_hub_url
        from huggingface_hub.utils import build_hf_headers, hf_raise_for_status  # type: ignore[attr-defined]

        last = min(file.tell() + _REQUEST_BYTES, self.sizes[name]) - 1
        headers = build_hf_headers() | {"Range": f"bytes={file.tell()}-{last}", "Accept-Encoding": "identity"}
        address = hf_hub_url(self.repository, name, revision=self.revision)
        with get_session().stream("GET", address, headers=headers, timeout=_TIMEOUT_SECONDS) as response:
            hf_raise_for_status(response)
            known = file.tell() if response.status_code == 200 else 0  # a server may ignore the range
            for chunk in response.iter_bytes():
                bar.update(file.write(chunk[known:]))
                file.flush()
                known = max(known - len(chunk), 0)


def plan_download(name: str, lm: str | None = None, revision: str | None = None) -> Download:
    """Look up a repository, or one of `SHORTCUTS`, without fetching its files. `lm` chooses among several LMs."""
    try:
        from huggingface_hub import HfApi
    except ImportError as error:
        raise MissingExtraError("Downloading", "download") from error
    repository, usual_lm = SHORTCUTS.get(name, (name, None))
    with _hub_errors(repository):
        info = HfApi().model_info(repository, revision=revision, files_metadata=True)
    files = [file for file in info.siblings or () if not set(file.rfilename) & set("/\\:")]
    sizes = {file.rfilename: file.size or 0 for file in files}
    if MIXTURE_FILE in sizes and not lm:
        lms = [*(name for name in sizes if name.lower().endswith(BINARY_ENDINGS + ARPA_ENDINGS)), MIXTURE_FILE]
    else:
        lms = [lm or usual_lm or choose_lm(list(sizes), repository)]
    lexicon, tokens = (next(filter(sizes.__contains__, names), names[0]) for names in (LEXICON_FILES, TOKEN_FILES))
    wanted = [*lms, lexicon, *(sizes.keys() & {"capitals.txt", CLOSED_FILE, "added_tokens.json"}), tokens]
    if lacking := [name for name in wanted if name not in sizes]:
        raise MissingFileError(f"{repository} has no {lacking[0]}. It has: {', '.join(list(sizes)[:20])}.")
    checksums = {file.rfilename: file.lfs.sha256 for file in files if file.lfs}
    return Download(repository, info.sha, {name: sizes[name] for name in wanted}, checksums)


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def _hub_errors(repository: str, advice: str = "") -> Iterator[None]:
    try:
        yield
    except PhonebeamError:
        raise
    except Exception as error:  # the Hub's client raises its own errors, and those of its HTTP library
        raise ModelError(f"Cannot download {repository}: {' '.join(str(error).split())[:300]}{advice}") from error
