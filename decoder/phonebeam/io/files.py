"""Reading a user's text files, with errors that name them."""

import gzip
import io
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from phonebeam.core.errors import MissingFileError, PhonebeamError

MAX_TEXT_BYTES = 500_000_000
MAX_UNPACKED_BYTES = 4_000_000_000
MAX_LINE_CHARACTERS = 10_000_000

_READ_WHOLE_BYTES = 50_000_000


def require_file(path: Path) -> None:
    if path.is_dir():
        raise MissingFileError(f"{path} is a folder, not a file.")
    if not path.is_file():
        raise MissingFileError(f"{path} does not exist.")


def read_text(path: Path, error: type[PhonebeamError], max_bytes: int = MAX_TEXT_BYTES) -> str:
    """UTF-8, UTF-16 with a byte order mark, or Windows-1252. Any kind of line end becomes a newline."""
    import ftfy  # slow, and logits need no text file

    require_file(path)
    if path.stat().st_size > max_bytes:
        raise error(f"{path} is larger than the limit of {max_bytes:,} bytes.")
    try:
        text, encoding = ftfy.guess_bytes(path.read_bytes())
    except UnicodeDecodeError as cause:
        raise error(f"{path} is truncated or damaged at byte {cause.start}.") from cause
    if not encoding.startswith("utf"):  # one stray byte in UTF-8 is enough for that
        text = ftfy.fix_encoding(text)
    # Files that were joined have a byte order mark in each part.
    return _without_nul(text.replace("\ufeff", "").replace("\r\n", "\n").replace("\r", "\n"), path, error)


def read_lines(path: Path, error: type[PhonebeamError]) -> Iterator[str]:
    """Yield the lines of a text file of any size, with their line ends.

    Args:
        path: The file, which is gzipped if its name ends in .gz. Gzipped text and text over 50 MB must be UTF-8.
        error: The exception class to raise if the file is damaged or is not text.
    """
    require_file(path)
    try:
        with _opened(path, error) as file:
            while line := file.readline(MAX_LINE_CHARACTERS + 1):
                if len(line) > MAX_LINE_CHARACTERS:
                    raise error(f"{path} has a line longer than the limit of {MAX_LINE_CHARACTERS:,} characters.")
                yield _without_nul(line, path, error)
    except UnicodeDecodeError as cause:
        raise error(f"{path} is not UTF-8 text. Save it as UTF-8.") from cause
    except (gzip.BadGzipFile, EOFError, zlib.error) as cause:
        raise error(f"{path} is truncated, damaged or not gzipped: {cause}") from cause


def _opened(path: Path, error: type[PhonebeamError]) -> TextIO:
    if path.suffix.lower() == ".gz":
        return gzip.open(path, "rt", encoding="utf-8-sig")
    if path.stat().st_size > _READ_WHOLE_BYTES:
        return path.open(encoding="utf-8-sig")
    return io.StringIO(read_text(path, error))


def _without_nul(text: str, path: Path, error: type[PhonebeamError]) -> str:
    if "\0" in text:
        raise error(f"{path} is not text: it holds zero bytes. Save it as UTF-8.")
    return text
