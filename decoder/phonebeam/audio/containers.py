"""Faults that FFmpeg does not report: a WAV's wrong size, an Ogg file's links, and a missing end."""

import io
import re
import struct
from typing import IO, NamedTuple

_OGG_PAGE = struct.Struct("<4sxB20xB")  # its mark, flags and count of segments
_FIRST_PAGE = 2
_LAST_PAGE = 4
_UNKNOWN_SIZE = 0x7F000000  # a recorder that cannot go back writes this much or more
_MAX_CHUNKS = 1000
_MATROSKA = b"\x1a\x45\xdf\xa3"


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
    if start.startswith(_MATROSKA):
        header_end = _element_end(file, 0)
        return [Part(0, size, is_truncated=_element_end(file, header_end) > size)]
    return [Part(0, size)]


def _element_end(file: IO[bytes], offset: int) -> int:
    """Where a top-level element of a Matroska file ends. 0 if it does not say, as in a live recording."""
    offset += len(_MATROSKA)
    field = _read_at(file, offset, 8).ljust(8, b"\0")
    width = 9 - field[0].bit_length()  # the first bit that is set ends the leading zeros that count the bytes
    unknown = (1 << 7 * width) - 1
    length = int.from_bytes(field[:width], "big") & unknown
    if width > 8 or length == unknown:
        return 0
    return offset + width + length


def _ogg_links(file: IO[bytes], size: int) -> list[Part]:
    """Where a page is damaged, the rest is left to FFmpeg as one link."""
    links: list[Part] = []
    start = 0
    offset = 0
    flags = _FIRST_PAGE
    while offset + _OGG_PAGE.size <= size:
        mark, new_flags, segments = _OGG_PAGE.unpack(_read_at(file, offset, _OGG_PAGE.size))
        if mark != b"OggS":
            return [*links, Part(start, size)]
        if new_flags & _FIRST_PAGE and not flags & _FIRST_PAGE:
            links.append(Part(start, offset))
            start = offset
        flags = new_flags
        offset = offset + _OGG_PAGE.size + segments + sum(file.read(segments))
    return [*links, Part(start, size, is_truncated=offset > size or not flags & _LAST_PAGE)]


def _wav(file: IO[bytes], size: int) -> Part:
    offset = 12
    for _ in range(_MAX_CHUNKS):
        if offset + 8 > size:
            break
        name, length = struct.unpack("<4sI", _read_at(file, offset, 8))
        end = offset + 8 + length
        offset = end + length % 2
        if name == b"data":
            # A recorder that was stopped short leaves the size that it last wrote.
            goes_on = end + 8 < size and not _is_other_data(_read_at(file, end, 9), size - end)
            if goes_on:
                return Part(0, size, options=(("ignore_length", "1"),))
            return Part(0, size, is_truncated=size < end and length < _UNKNOWN_SIZE)
    return Part(0, size)


def _is_other_data(start: bytes, room: int) -> bool:
    """Whether a tag follows the samples, or a chunk that is not another recording."""
    start = start.removeprefix(b"\0")
    is_chunk = re.match(rb"[\w ]{4}", start) and int.from_bytes(start[4:8], "little") <= room
    return start.startswith((b"ID3", b"TAG")) or (bool(is_chunk) and not start.startswith(b"RIFF"))


def _read_at(file: IO[bytes], offset: int, count: int) -> bytes:
    file.seek(offset)
    return file.read(count)
