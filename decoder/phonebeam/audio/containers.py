"""What FFmpeg passes over in silence: a WAV's wrong size, and the links and the end of an Ogg file."""

import io
import re
import struct
from typing import IO, NamedTuple

_OGG_PAGE = struct.Struct("<4sxB20xB")  # its mark, flags and count of segments
_FIRST_PAGE, _LAST_PAGE = 2, 4
_UNKNOWN_SIZE = 0x7F000000  # a recorder that cannot go back writes this much or more
_MOST_CHUNKS = 1000


class Part(NamedTuple):
    """Bytes that FFmpeg can read as one recording, and the options that it needs for them."""

    start: int
    end: int
    is_truncated: bool = False
    options: tuple[tuple[str, str], ...] = ()


def parts_of(file: IO[bytes]) -> list[Part]:
    size = file.seek(0, io.SEEK_END)
    start = _read_at(file, 0, 12)
    if start.startswith(b"OggS"):
        return _ogg_links(file, size)
    if start.startswith(b"RIFF") and start.endswith(b"WAVE"):
        return [_wav(file, size)]
    return [Part(0, size)]


def _ogg_links(file: IO[bytes], size: int) -> list[Part]:
    """Where a page is damaged, the rest is left to FFmpeg as one link."""
    links: list[Part] = []
    start, place, flags = 0, 0, _FIRST_PAGE
    while place + _OGG_PAGE.size <= size:
        mark, new_flags, segments = _OGG_PAGE.unpack(_read_at(file, place, _OGG_PAGE.size))
        if mark != b"OggS":
            return [*links, Part(start, size)]
        if new_flags & _FIRST_PAGE and not flags & _FIRST_PAGE:
            links.append(Part(start, place))
            start = place
        flags, place = new_flags, place + _OGG_PAGE.size + segments + sum(file.read(segments))
    return [*links, Part(start, size, is_truncated=place > size or not flags & _LAST_PAGE)]


def _wav(file: IO[bytes], size: int) -> Part:
    place = 12
    for _ in range(_MOST_CHUNKS):
        if place + 8 > size:
            break
        name, length = struct.unpack("<4sI", _read_at(file, place, 8))
        end = place + 8 + length
        place = end + length % 2
        if name == b"data":
            # A recorder that was stopped short leaves the size that it last wrote.
            goes_on = end + 8 < size and not _is_other_data(_read_at(file, end, 9), size - end)
            return Part(0, size, size < end and length < _UNKNOWN_SIZE, (("ignore_length", "1"),) if goes_on else ())
    return Part(0, size)


def _is_other_data(start: bytes, room: int) -> bool:
    """Whether a tag follows the samples, or a chunk that is not another recording."""
    start = start.removeprefix(b"\0")
    is_chunk = re.match(rb"[\w ]{4}", start) and int.from_bytes(start[4:8], "little") <= room
    return start.startswith((b"ID3", b"TAG")) or (bool(is_chunk) and not start.startswith(b"RIFF"))


def _read_at(file: IO[bytes], place: int, count: int) -> bytes:
    file.seek(place)
    return file.read(count)
