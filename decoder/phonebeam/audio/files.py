"""Audio files, read block by block so that their length does not matter."""

import io
import itertools
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer

from phonebeam.audio.containers import Part, parts_of
from phonebeam.core.errors import AudioFileError
from phonebeam.core.paths import StrPath, asset_path, user_path
from phonebeam.io.containers import ByteRange
from phonebeam.io.files import require_file
from phonebeam.neural.speech.samples import Wave

# FFmpeg also knows playlists, which would read other files and addresses.
_FORMATS = "wav,w64,flac,mp3,ogg,mov,aac,matroska,aiff,caf,au,amr,asf,avi,nistsphere,wv,ape,voc,ircam"
_EXACT_LENGTHS = ("flac", "ogg", "mov", "matroska", "aiff")  # the others' are estimates
_SLACK_SECONDS = 0.25
_TAGS = (b"ID3", b"TAG", b"APETAGEX")
# Before version 19, which needs Python 3.12 and lacks this argument, PyAV fails on a tag that is not UTF-8.
_ANY_TAGS: dict[str, Any] = {}
if int(av.__version__.split(".")[0]) < 19:
    _ANY_TAGS["metadata_errors"] = "ignore"


class AudioFile:
    """An audio file that is read in chunks: WAV, FLAC, MP3, M4A, OGG, Opus, WebM and others.

    Attributes:
        path: The file.
        rate: Its sample rate, in Hz.
        seconds: The length that the file states, or an estimate.

    Raises:
        AudioFileError: The file is not audio, or its start is damaged.
    """

    def __init__(self, path: StrPath) -> None:
        self.path = user_path(path)
        require_file(self.path)
        with self.path.open("rb") as file:
            self._parts = parts_of(file)
        try:
            with self._opened(self._parts[0]) as container:
                self.rate: int = container.streams.audio[0].codec_context.sample_rate
                seconds = (container.duration or 0) / av.time_base
        except av.FFmpegError as error:
            raise AudioFileError(
                f"{path} is truncated, damaged, or not audio such as WAV, FLAC, MP3, M4A or OGG: {error.strerror}"
            ) from error
        self.seconds: float = seconds * self._parts[-1].end / self._parts[0].end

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
        done = 0.0
        for part in self._parts:
            start = done
            stated = 0.0
            bad_packets = 0
            try:
                with self._opened(part) as container:
                    stated = _stated_seconds(container)
                    for wave in _decoded(container, self.rate):
                        if wave is None:
                            bad_packets += 1
                        else:
                            done += len(wave) / self.rate
                            yield wave
            except av.FFmpegError as error:
                faults.append(f"is damaged after {done:.1f} s: {error.strerror}")
            if done - start < stated - _SLACK_SECONDS:
                faults.append(f"is truncated or damaged: {done:.1f} s of its {start + stated:.1f} s could be read.")
            elif part.is_truncated:
                faults.append(f"is truncated: it breaks off after {done:.1f} s.")
            elif bad_packets:
                faults.append(f"is truncated or damaged: {done:.1f} s could be read, and some is missing.")

    @contextmanager
    def _opened(self, part: Part) -> Iterator[InputContainer]:
        options = {"format_whitelist": _FORMATS, **dict(part.options)}
        with self.path.open("rb") as file:
            source = io.BufferedReader(ByteRange(file, part.start, part.end))
            with av.open(source, "r", container_options=options, **_ANY_TAGS) as container:
                if not container.streams.audio or not container.streams.audio[0].codec_context:
                    raise AudioFileError(f"{self.path} has no sound that can be read.")
                yield container


def sample_clips() -> list[Path]:
    """Return the paths of the short clips of synthetic speech that ship with Phonebeam."""
    return sorted(asset_path("samples").glob("*.flac"))


def _stated_seconds(container: InputContainer) -> float:
    """0 if the file states no length."""
    stream = container.streams.audio[0]
    kind = container.format.name.partition(",")[0]
    # The header that states an MP3's length also states its encoder's delay.
    if kind not in _EXACT_LENGTHS and not (kind == "mp3" and stream.start_time):
        return 0.0
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    if len(container.streams) > 1:
        return 0.0
    return ((container.duration or 0) - (container.start_time or 0)) / av.time_base


def _decoded(container: InputContainer, rate: int) -> Iterator[Wave | None]:
    """None stands for a packet that is lost."""
    resampler = av.AudioResampler()
    layout_key = None
    for packet in container.demux(container.streams.audio[0]):
        try:
            frames = packet.decode()
        except av.FFmpegError:
            if not any(tag in bytes(packet) for tag in _TAGS):  # files that were joined have tags between them
                yield None
            continue
        for frame in frames:
            if layout_key != (frame.format.name, frame.layout.name, frame.rate):
                yield from map(_as_wave, resampler.resample(None))
                layout_key = frame.format.name, frame.layout.name, frame.rate
                resampler = av.AudioResampler("flt", rate=rate)
            yield from map(_as_wave, resampler.resample(frame))
    yield from map(_as_wave, resampler.resample(None))


def _as_wave(frame: av.AudioFrame) -> Wave:
    return np.asarray(frame.to_ndarray(), np.float32).reshape(-1, frame.layout.nb_channels)


def _in_chunks(waves: Iterable[Wave], size: int) -> Iterator[Wave]:
    waiting = []
    count = 0
    for wave in waves:
        waiting.append(wave)
        count += len(wave)
        if count >= size:
            *whole, rest = np.split(np.concatenate(waiting), range(size, count + 1, size))
            yield from whole
            waiting = [rest]
            count = len(rest)
    if count:
        yield np.concatenate(waiting)
