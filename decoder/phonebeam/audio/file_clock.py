"""Where a file's sound belongs on the file's own clock."""

from typing import Any

import av
from av.container import InputContainer

_TIMED_FORMATS = ("mov", "matroska", "mpegts", "mpeg", "flv", "asf", "ogg", "nut")  # others estimate their times
_COUNTED_FROM_ZERO = ("mov", "matroska")
_TIGHTLY_PACKED = ("matroska", "ogg")  # little lies between their packets
_MAX_HEADER_BYTES = 512

# All in seconds.
_JITTER = 0.1  # of a recorder's times; silence for less would only cut words
_MAX_LEAD_IN = 60.0  # a later start is that of a piece from a longer stream
_MAX_GAP = 3600.0  # beyond it, another clock has begun
_INTERLEAVING = 2.0  # how far apart the picture and its sound may be stored


def format_of(container: InputContainer) -> str:
    return container.format.name.partition(",")[0]


class FileClock:
    """Says how much silence keeps the sound at its time. Sound is never dropped.

    Attributes:
        seconds: Where the sound so far ends.
        may_jump: Whether the format is one for streams, which begin anywhere and may be joined.
        has_lost_sound: Whether a gap came with bytes that FFmpeg skipped as damaged.
    """

    def __init__(self, container: InputContainer) -> None:
        kind = format_of(container)
        is_cover = av.stream.Disposition.attached_pic
        pictures = [stream.index for stream in container.streams.video if not stream.disposition & is_cover]
        self._picture_index = min(pictures, default=None)
        self._is_timed = bool(pictures) or kind in _TIMED_FORMATS
        self._is_tightly_packed = kind in _TIGHTLY_PACKED
        self._origin = (container.start_time or 0) / av.time_base
        if kind in _COUNTED_FROM_ZERO and not pictures and 0 < self._origin <= _MAX_LEAD_IN:
            self._origin = 0.0
        self._picture_time = self._origin
        self._picture_seconds = 0.0  # without its jumps
        self._next_byte: int | None = None
        self._has_skipped_bytes = False
        self.seconds = 0.0
        self.may_jump = av.format.Flags.ts_discont in av.format.Flags(container.format.flags)
        self.has_lost_sound = False

    def see(self, packet: "av.Packet[Any]") -> None:
        """Take note of a packet of any stream."""
        if packet.stream_index == self._picture_index and packet.dts is not None and packet.time_base:
            time = float(packet.dts * packet.time_base)
            if 0 < time - self._picture_time < _MAX_GAP:
                self._picture_seconds += time - self._picture_time
            self._picture_time = time
        if self._is_tightly_packed and packet.pos is not None:
            expected = self._next_byte or packet.pos
            self._has_skipped_bytes |= packet.pos > expected + _MAX_HEADER_BYTES
            self._next_byte = max(expected, packet.pos) + packet.size

    def silence_before(self, frame: av.AudioFrame) -> float:
        """Return the seconds of silence that belong before this frame, and move on to its end."""
        gap = 0.0
        if self._is_timed and frame.time is not None:
            gap = self._gap_before(frame.time)
        if gap < _JITTER:
            gap = 0.0
        self.has_lost_sound |= bool(gap) and self._has_skipped_bytes
        self._has_skipped_bytes = False
        self.seconds += gap + frame.samples / frame.rate
        return gap

    def _gap_before(self, time: float) -> float:
        gap = time - self._origin - self.seconds
        picture_lead = self._picture_seconds - self.seconds
        has_jumped = gap > _MAX_GAP or (self.may_jump and gap < -_INTERLEAVING)
        if not has_jumped or (gap > 0 and abs(gap - picture_lead) < _INTERLEAVING):
            return gap
        # Recordings were joined here, so only the picture can tell how much time has passed.
        gap = picture_lead if picture_lead > _INTERLEAVING else 0.0
        self._origin = time - self.seconds - gap
        return gap
