"""Model folders on the Hugging Face Hub. Needs the "download" extra."""

import glob
import hashlib
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

from tqdm import tqdm

from phonebeam.core.errors import MissingExtraError, MissingFileError, ModelError, OptionError, PhonebeamError
from phonebeam.io.model_folder import (
    ARPA_ENDINGS,
    BINARY_ENDINGS,
    CLOSED_FILE,
    LEXICON_FILES,
    LM_FOLDER,
    MIXTURE_FILE,
    NO_LM,
    TOKEN_FILES,
    choose_lm,
    is_weights,
)
from phonebeam.io.saved_lm import LM_SETTINGS
from phonebeam.io.tokenizer_files import TOKENIZER_SETTINGS

_FIVE_GRAM = "nckcard/phoneme-lm-5gram"
SHORTCUTS = {"5gram": (_FIVE_GRAM, "5gram_unpruned.bin"), "5gram-pruned": (_FIVE_GRAM, "5gram_pruned.bin")}

_HUB_NAME = re.compile(r"\w[\w.-]{0,95}/\w[\w.-]{0,95}", re.ASCII)
_FILE_NAME = re.compile(rf"({LM_FOLDER}/)?[^/\\:]+")
_MAX_UNASKED_BYTES = 20_000_000_000
_PARTIAL = ".partial"
_REQUEST_BYTES = 1 << 30  # the Hub refuses to send 50 GB at once
_TIMEOUT_SECONDS = 30
_WAITS = (0, 1, 2, 5, 15)  # seconds before each further try that follows one without progress


class Download(NamedTuple):
    """A planned download of one commit of a Hub repository.

    Attributes:
        repository: The repository's name.
        revision: The commit.
        sizes: The size in bytes of each file to fetch.
        checksums: The SHA-256 of each large file.
    """

    repository: str
    revision: str | None
    sizes: dict[str, int]
    checksums: dict[str, str]

    def fetch(self, folder: Path, overwrite: bool = False) -> None:
        """Download the files into `folder`, and resume any that were interrupted.

        The LM comes first, so an incomplete folder never loads. Files that are there already are kept, unless
        `overwrite` is set and their checksum does not show them to be intact.

        Raises:
            OptionError: A file exists with another size, and `overwrite` is not set.
            ModelError: The disk is too full, the connection failed, or a file arrived damaged.
        """
        present = [name for name in self.sizes if (folder / name).exists()]
        differing = [name for name in present if (folder / name).stat().st_size != self.sizes[name]]
        if differing and not overwrite:
            raise OptionError(f"{folder / differing[0]} exists, and differs. Add --overwrite to replace it.")
        wanted = [
            name for name in self.sizes if name not in present or (overwrite and not self._is_intact(folder, name))
        ]
        folder.mkdir(parents=True, exist_ok=True)
        parts = {name: self._partial_file(folder, name) for name in wanted}
        needed = sum(self.sizes[name] - part.stat().st_size for name, part in parts.items())
        free = shutil.disk_usage(folder).free
        if needed > free:
            raise ModelError(f"The download needs {needed / 1e9:.1f} GB, and {folder} has {free / 1e9:.1f} GB free.")
        for name, part in parts.items():
            with _hub_errors(self.repository, " Run the command again to go on from there."):
                self._download(name, part)
            if part.stat().st_size != self.sizes[name] or self.checksums.get(name) not in (None, _checksum(part)):
                part.unlink()
                raise ModelError(f"{name} arrived damaged, and was deleted. Run the command again.")
            part.replace(folder / name)

    def _is_intact(self, folder: Path, name: str) -> bool:
        return name in self.checksums and _checksum(folder / name) == self.checksums[name]

    def _partial_file(self, folder: Path, name: str) -> Path:
        """The name includes the checksum, so that a part of another version is never resumed."""
        part = folder / f"{name}.{(self.checksums.get(name) or self.revision or '')[:12]:0<12}{_PARTIAL}"
        for stale in set(folder.glob(f"{glob.escape(name)}.{'?' * 12}{_PARTIAL}")) - {part}:
            stale.unlink()
        part.parent.mkdir(exist_ok=True)
        part.touch()
        return part

    def _download(self, name: str, part: Path) -> None:
        from huggingface_hub.utils import httpx  # type: ignore[attr-defined]

        size = self.sizes[name]
        waits = iter(_WAITS)
        layout = {"unit": "B", "unit_scale": True, "disable": None, "leave": False}
        with part.open("ab") as file, tqdm(desc=name, total=size, initial=file.tell(), **layout) as bar:  # type: ignore[call-overload]
            while file.tell() < size:
                size_before = file.tell()
                try:
                    self._request_range(name, file, bar)
                    cause = "the server sent too little"
                except httpx.HTTPError as error:
                    if 400 <= getattr(getattr(error, "response", None), "status_code", 0) < 429:
                        raise
                    cause = str(error)
                if file.tell() > size_before:
                    waits = iter(_WAITS)
                    continue
                wait = next(waits, None)
                if wait is None:
                    raise ConnectionError(f"{name} stopped at {file.tell():,} of {size:,} bytes ({cause}).")
                time.sleep(wait)

    def _request_range(self, name: str, file: IO[bytes], bar: "tqdm[None]") -> None:
        from huggingface_hub import get_session, hf_hub_url
        from huggingface_hub.utils import build_hf_headers, hf_raise_for_status  # type: ignore[attr-defined]

        last = min(file.tell() + _REQUEST_BYTES, self.sizes[name]) - 1
        headers = build_hf_headers() | {"Range": f"bytes={file.tell()}-{last}", "Accept-Encoding": "identity"}
        address = hf_hub_url(self.repository, name, revision=self.revision)
        with get_session().stream("GET", address, headers=headers, timeout=_TIMEOUT_SECONDS) as response:
            hf_raise_for_status(response)
            to_skip = file.tell() if response.status_code == 200 else 0  # a server may ignore the range
            for chunk in response.iter_bytes():
                bar.update(file.write(chunk[to_skip:]))
                file.flush()
                to_skip = max(to_skip - len(chunk), 0)


def plan_download(name: str, lm: str | None = None, revision: str | None = None) -> Download:
    """Look up a model folder on the Hugging Face Hub, without fetching its files.

    Args:
        name: A repository, or one of the shortcuts "5gram" and "5gram-pruned".
        lm: The LM file to take, if the repository has several.
        revision: A branch, tag or commit. By default, the newest.

    Returns:
        A plan with the files' `sizes` in bytes. Its `fetch(folder)` downloads them.

    Raises:
        ModelError: The repository cannot be reached, or has several LMs and none was named.
        MissingFileError: It lacks the tokens, or has a lexicon and no LM.
    """
    repository, usual_lm = SHORTCUTS.get(name, (name, None))
    return _chosen_files(_listing(repository, revision), lm or usual_lm)


def is_hub_name(name: object) -> bool:
    """Whether this is an `owner/repository`, and cannot be meant as a folder below the working one."""
    return isinstance(name, str) and bool(_HUB_NAME.fullmatch(name)) and not Path(name).parent.exists()


def cached_folder(repository: str, with_lm: bool) -> Path:
    """A repository's tokens, lexicon and n-gram in the Hub's cache, without its network. They are fetched once."""
    try:
        from huggingface_hub import snapshot_download
    except ImportError as error:
        raise MissingExtraError(f"{repository} is not a folder, and loading it from the Hub", "download") from error
    try:
        listing = _listing(repository, None)
    except ModelError as error:
        # Asking for the LM's weights makes the client refuse a copy that was cached without its LM.
        patterns = [f"{LM_FOLDER}/{name}" for name in LM_SETTINGS if with_lm]
        with suppress(OSError):
            return Path(snapshot_download(repository, allow_patterns=patterns, local_files_only=True))
        raise MissingFileError(f"{repository} is not a folder, nor a model that is cached whole. {error}") from error
    sizes = _chosen_files(listing, None if with_lm else NO_LM).sizes
    if sum(sizes.values()) > _MAX_UNASKED_BYTES:
        raise ModelError(f"{repository} has {sum(sizes.values()) / 1e9:.0f} GB. Fetch it with `phonebeam download`.")
    with _hub_errors(repository):
        return Path(snapshot_download(repository, allow_patterns=list(map(glob.escape, sizes))))


def _listing(repository: str, revision: str | None) -> Download:
    """The files at the top of a repository and in its LM's folder. No other name can lead out of the target."""
    try:
        from huggingface_hub import HfApi
    except ImportError as error:
        raise MissingExtraError("Downloading", "download") from error
    with _hub_errors(repository):
        info = HfApi().model_info(repository, revision=revision, files_metadata=True, timeout=_TIMEOUT_SECONDS)
    files = [file for file in info.siblings or () if _FILE_NAME.fullmatch(file.rfilename)]
    sizes = {file.rfilename: file.size or 0 for file in files}
    return Download(repository, info.sha, sizes, {file.rfilename: file.lfs.sha256 for file in files if file.lfs})


def _chosen_files(listing: Download, lm: str | None) -> Download:
    sizes = listing.sizes
    lexicons = [name for name in LEXICON_FILES if name in sizes]
    tokens = next((name for name in TOKEN_FILES if name in sizes), TOKEN_FILES[0])
    optional = [name for name in ("capitals.txt", CLOSED_FILE, *TOKENIZER_SETTINGS) if name in sizes]
    wanted = [*_lm_files(listing, lm, is_required=bool(lexicons)), *lexicons[:1], *optional, tokens]
    if missing := [name for name in wanted if name not in sizes]:
        raise MissingFileError(f"{listing.repository} has no {missing[0]}. It has: {', '.join(list(sizes)[:20])}.")
    return listing._replace(sizes={name: sizes[name] for name in wanted})


def _lm_files(listing: Download, lm: str | None, is_required: bool) -> list[str]:
    """The n-gram, and what is read with it."""
    if lm == NO_LM:
        return []
    prefix = f"{LM_FOLDER}/"
    is_at_top = lm in listing.sizes and not lm.startswith(prefix)
    if is_at_top or not any(name.startswith(prefix) for name in listing.sizes):
        prefix = ""
    names = [name.removeprefix(prefix) for name in listing.sizes if name.rpartition("/")[0] == prefix.rstrip("/")]
    lms = [name for name in names if name.lower().endswith(BINARY_ENDINGS + ARPA_ENDINGS) and not is_weights(name)]
    if lm:
        lms = [lm.removeprefix(prefix)]
    elif MIXTURE_FILE in names:
        lms.append(MIXTURE_FILE)
    elif lms or prefix or is_required:
        lms = [choose_lm(names, listing.repository)]
    return [prefix + name for name in (*lms, *(name for name in LM_SETTINGS if name in names))]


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
