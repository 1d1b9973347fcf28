"""What the readers of binary files share: a size limit, zip archives, and one error for damage."""

import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, TypeVar

from phonebeam.core.errors import LogitsError, PhonebeamError
from phonebeam.io.files import MAX_UNPACKED_BYTES

BAD_COMPRESSION = (EOFError, OSError, lzma.LZMAError, zlib.error)

Content = TypeVar("Content")


class DamagedDataError(PhonebeamError):
    """Bytes that do not follow their format. The reader of the whole file turns this into a message."""


@contextmanager
def as_damage(*kinds: type[Exception]) -> Iterator[None]:
    """Report as damage what a library raises for bad bytes."""
    try:
        yield
    except PhonebeamError:
        raise
    except kinds as error:
        raise DamagedDataError(f"{type(error).__name__}: {error}"[:200]) from error


class ByteRange(io.RawIOBase):
    """A part of an open file, as a file of its own."""

    def __init__(self, file: IO[bytes], start: int, end: int) -> None:
        self._file = file
        self._start = start
        self._size = end - start
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origin = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._size}[whence]
        self._position = max(origin + offset, 0)
        return self._position

    def readinto(self, buffer: Any) -> int:
        self._file.seek(self._start + min(self._position, self._size))
        data = self._file.read(max(min(len(buffer), self._size - self._position), 0))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


def read_archives(path: Path, read: Callable[[zipfile.ZipFile], Content]) -> list[Content]:
    """Each zip archive of a file. Saving twice to one open file makes two, and zipfile sees only the last."""
    contents: list[Content] = []
    end = path.stat().st_size
    unpacked = 0
    # zipfile raises RuntimeError for encryption and unknown methods, and ValueError for a bad name or offset.
    with as_damage(zipfile.BadZipFile, RuntimeError, ValueError, *BAD_COMPRESSION), path.open("rb") as file:
        while end > 0 or not contents:
            with zipfile.ZipFile(io.BufferedReader(ByteRange(file, 0, end))) as archive:
                unpacked += sum(member.file_size for member in archive.infolist())
                check_size(unpacked)
                contents.append(read(archive))
                end = min(end - 1, min((member.header_offset for member in archive.infolist()), default=0))
    return contents[::-1]


def check_size(size: int) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise LogitsError(f"It unpacks to {size:,} bytes; the limit is {MAX_UNPACKED_BYTES:,}. Split it.")
