"""The sound of audio and video files, read block by block so that their length does not matter."""

import io
import itertools
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer

from phonebeam.audio.containers import Part, parts_of
from phonebeam.audio.file_clock import FileClock, format_of
from phonebeam.core.errors import AudioFileError
from phonebeam.core.paths import StrPath, asset_path, user_path
from phonebeam.io.containers import ByteRange
from phonebeam.io.files import require_file
from phonebeam.neural.speech.samples import Wave

_OPTIONS = {
    "protocol_whitelist": "none",  # so that a playlist can open no other file, and no address
    # Some formats do not list their tracks, and the sound may begin long after the picture.
    "analyzeduration": str(600 * av.time_base),
    "probesize": str(50_000_000),
}
_EXACT_LENGTHS = ("flac", "ogg", "mov", "matroska", "aiff")  # the others' are estimates
_SLACK_SECONDS = 0.25
_NOTABLE_GAP_SECONDS = 1.0
_TAGS = (b"ID3", b"TAG", b"APETAGEX")
_ASIDES = av.stream.Disposition.comment | av.stream.Disposition.visual_impaired
# Before version 19, which needs Python 3.12 and lacks this argument, PyAV fails on a tag that is not UTF-8.
_ANY_TAGS: dict[str, Any] = {}
if int(av.__version__.split(".")[0]) < 19:
    _ANY_TAGS["metadata_errors"] = "ignore"


class AudioFile:
    """The sound of any audio or video file that PyAV can open, in chunks.

    The chunks follow the file's own clock: where the sound starts late or has gaps, they hold silence.

    Args:
        path: The file. Nothing else is opened, so a playlist is refused.
        track: Which sound track to read, counted from 1. By default, the one that the file marks as its default.

    Attributes:
        path: The file.
        rate: Its sample rate, in Hz.
        seconds: The length that the file states, or an estimate.

    Raises:
        AudioFileError: The file has no sound, or its start is damaged.
    """

    def __init__(self, path: StrPath, track: int | None = None) -> None:
        self.path = user_path(path)
        require_file(self.path)
        with self.path.open("rb") as file:
            self._parts = parts_of(file)
        self._track = track
        self._track_notices: tuple[str, ...] = ()
        self._gaps: list[tuple[float, float]] = []  # the start and length of each
        try:
            with self._opened(self._parts[0]) as (container, stream):
                self.rate: int = stream.codec_context.sample_rate or _first_rate(container, stream)
                seconds = (container.duration or 0) / av.time_base
                tracks = container.streams.audio
                if len(tracks) > 1 and track is None:
                    number = tracks.index(stream) + 1
                    self._track_notices = (f"Of its {len(tracks)} sound tracks, only track {number} was read.",)
        except av.FFmpegError as error:
            raise AudioFileError(
                f"{path} is truncated, damaged, or not audio or video. A playlist is not read: give its files."
            ) from error
        if self.rate <= 0:
            raise AudioFileError(f"{path} is damaged, or has no sound that can be read.")
        self.seconds: float = seconds * self._parts[-1].end / max(self._parts[0].end, 1)

    @property
    def notices(self) -> tuple[str, ...]:
        """What to tell the user after reading: that there are other sound tracks, or gaps in the sound."""
        if not self._gaps:
            return self._track_notices
        first = self._gaps[0][0]
        total = sum(length for _, length in self._gaps)
        return (*self._track_notices, f"Its sound has gaps of {total:.1f} s in all, the first at {first:.1f} s.")

    def chunks(self, seconds: float) -> Iterator[Wave]:
        """Yield the audio as [samples, channels] arrays of this many seconds.

        Raises:
            AudioFileError: The file is truncated or damaged. All the audio that can be read is yielded first.
        """
        faults: list[str] = []
        for _, waves in itertools.groupby(self._waves(faults), lambda wave: wave.shape[1]):
            yield from _in_chunks(waves, max(round(seconds * self.rate), 1))
        if faults:
            raise AudioFileError(f"{self.path} {faults[0]}")

    def _waves(self, faults: list[str]) -> Iterator[Wave]:
        self._gaps = []
        done = 0.0
        for part in self._parts:
            start = done
            stated = 0.0
            is_incomplete = False
            try:
                with self._opened(part) as (container, stream):
                    stated = _stated_seconds(container, stream)
                    for piece in _decoded(container, stream, self.rate):
                        if piece is None:
                            is_incomplete = True
                            continue
                        wave, is_gap = piece
                        if is_gap and done and len(wave) > _NOTABLE_GAP_SECONDS * self.rate:
                            self._gaps.append((done, len(wave) / self.rate))
                        done += len(wave) / self.rate
                        yield wave
            except av.FFmpegError as error:
                faults.append(f"is damaged after {done:.1f} s: {error.strerror}")
            if done - start < stated - _SLACK_SECONDS:
                faults.append(f"is truncated or damaged: {done:.1f} s of its {start + stated:.1f} s could be read.")
            elif part.is_truncated:
                faults.append(f"is truncated: it breaks off after {done:.1f} s.")
            elif is_incomplete:
                faults.append(f"is truncated or damaged: some of its {done:.1f} s of sound is missing.")

    @contextmanager
    def _opened(self, part: Part) -> Iterator[tuple[InputContainer, av.AudioStream]]:
        with self.path.open("rb") as file:
            source = _Source(ByteRange(file, part.start, part.end), self.path.suffix)
            with av.open(source, "r", container_options=_OPTIONS | dict(part.options), **_ANY_TAGS) as container:
                if container.format.long_name.startswith("PCM"):  # FFmpeg would assume 44.1 kHz
                    raise AudioFileError(
                        f"{self.path} has bare samples, and does not state their rate. Save it as WAV."
                    )
                yield container, self._chosen(container.streams.audio)

    def _chosen(self, tracks: tuple[av.AudioStream, ...]) -> av.AudioStream:
        if self._track is not None:
            if not 1 <= self._track <= len(tracks):
                raise AudioFileError(f"{self.path} has no sound track {self._track}: it has {len(tracks)}.")
            tracks = (tracks[self._track - 1],)
        readable = [track for track in tracks if track.codec_context]
        if not readable:
            raise AudioFileError(f"{self.path} has no sound that can be read.")
        return max(readable, key=_preference)


class _Source(io.BufferedReader):
    """FFmpeg knows a format that has no header, such as GSM, only by the ending of the file's name."""

    def __init__(self, raw: ByteRange, ending: str) -> None:
        super().__init__(raw)
        self._ending = "".join(filter(str.isalnum, ending))

    @property
    def name(self) -> str:
        return f"sound.{self._ending}"


def sample_clips() -> list[Path]:
    """Return the paths of the short clips of synthetic speech that ship with Phonebeam."""
    return sorted(asset_path("samples").glob("*.flac"))


def _preference(track: av.AudioStream) -> tuple[bool, bool, bool]:
    """Several tracks may be marked as the default, or none. A track that is listed but empty has no rate."""
    is_default = bool(track.disposition & av.stream.Disposition.default)
    return is_default, not track.disposition & _ASIDES, bool(track.codec_context.sample_rate)


def _first_rate(container: InputContainer, stream: av.AudioStream) -> int:
    """For sound that begins too late for FFmpeg to have seen it. 0 if there is none."""
    for packet in container.demux(stream):
        with suppress(av.FFmpegError):
            for frame in packet.decode():
                return frame.rate
    return 0


def _stated_seconds(container: InputContainer, stream: av.AudioStream) -> float:
    """0 if the file states no length."""
    kind = format_of(container)
    # The header that states an MP3's length also states its encoder's delay.
    if kind not in _EXACT_LENGTHS and not (kind == "mp3" and stream.start_time):
        return 0.0
    if len(container.streams) > 1 and kind == "matroska":  # it states only the longest track's
        return 0.0
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    if len(container.streams) > 1:
        return 0.0
    return ((container.duration or 0) - (container.start_time or 0)) / av.time_base


def _decoded(container: InputContainer, stream: av.AudioStream, rate: int) -> Iterator[tuple[Wave, bool] | None]:
    """Each wave, and whether it is the silence of a gap. None stands for sound that is lost."""
    clock = FileClock(container)
    resampler = av.AudioResampler()
    layout_key = None
    for frame in _frames(container, stream, clock):
        if frame is None:
            yield None
            continue
        gap = clock.silence_before(frame)
        if gap or layout_key != (frame.format.name, frame.layout.name, frame.rate):
            yield from map(_as_piece, resampler.resample(None))
            layout_key = frame.format.name, frame.layout.name, frame.rate
            resampler = av.AudioResampler("flt", rate=rate)
        if gap:
            # A view of one number, so that a long gap takes no memory.
            yield np.broadcast_to(np.float32(0), (round(gap * rate), frame.layout.nb_channels)), True
        yield from map(_as_piece, resampler.resample(frame))
    yield from map(_as_piece, resampler.resample(None))
    if clock.has_lost_sound:
        yield None


def _frames(container: InputContainer, stream: av.AudioStream, clock: FileClock) -> Iterator[av.AudioFrame | None]:
    """None stands for a packet that is lost."""
    for packet in container.demux():
        clock.see(packet)
        if packet.stream is not stream:
            continue
        try:
            yield from stream.decode(packet)
        except av.FFmpegError:
            is_cut_in = clock.may_jump and not clock.seconds  # a broadcast is recorded from the middle of a packet
            is_tag = any(tag in bytes(packet) for tag in _TAGS)  # files that were joined have tags between them
            if not is_cut_in and not is_tag:
                yield None


def _as_piece(frame: av.AudioFrame) -> tuple[Wave, bool]:
    return np.asarray(frame.to_ndarray(), np.float32).reshape(-1, frame.layout.nb_channels), False


def _in_chunks(waves: Iterable[Wave], size: int) -> Iterator[Wave]:
    waiting: list[Wave] = []
    room = size
    for wave in waves:
        while len(wave) >= room:
            yield np.concatenate([*waiting, wave[:room]])
            wave = wave[room:]
            waiting = []
            room = size
        waiting.append(wave)
        room -= len(wave)
    if room < size:
        yield np.concatenate(waiting)
