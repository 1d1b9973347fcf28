"""This computer's microphones, through PortAudio."""

import queue
from collections.abc import Iterator
from types import TracebackType
from typing import Any, NamedTuple, Self

from phonebeam.core.errors import MicrophoneError, MissingExtraError
from phonebeam.neural.speech.samples import Wave

_CHUNK_SECONDS = 0.05
_POLL_SECONDS = 0.1
_STALL_SECONDS = 5.0


class InputDevice(NamedTuple):
    number: int
    name: str
    is_default: bool


def input_devices() -> list[InputDevice]:
    sounddevice = _sounddevice()
    default = sounddevice.default.device[0]
    devices = [
        InputDevice(device["index"], device["name"], device["index"] == default)
        for device in sounddevice.query_devices()
        if device["max_input_channels"] > 0
    ]
    if not devices:
        raise MicrophoneError(
            "No microphone was found. Connect one, and let this program use it in the system's settings."
        )
    return devices


class Microphone:
    """Records inside a `with` block. Audio waits in a queue for as long as it takes, and is never dropped here."""

    def __init__(self, device: int | str | None = None) -> None:
        """`device` is a number or part of a name from `input_devices`; by default the system's choice."""
        sounddevice, devices = _sounddevice(), input_devices()
        self._queue: queue.SimpleQueue[Wave] = queue.SimpleQueue()
        self._stopping = False
        self.overflows = 0  # times that the system lost audio before it reached us
        try:
            info = sounddevice.query_devices(_number_of(device) if isinstance(device, str) else device, "input")
            self.name: str = info["name"]
            self.rate: float = info["default_samplerate"]
            self._stream = sounddevice.InputStream(
                device=info["index"],
                # An interface with two inputs may have its microphone on either.
                channels=min(info["max_input_channels"], 2),
                samplerate=self.rate,
                blocksize=round(self.rate * _CHUNK_SECONDS),
                dtype="float32",
                latency="high",
                callback=self._receive,
            )
        except (ValueError, sounddevice.PortAudioError) as error:
            choices = "; ".join(f"{device.number}: {device.name}" for device in devices)
            cause = " ".join(str(error).split())
            raise MicrophoneError(f"Cannot open the microphone ({cause}). Choose one of: {choices}.") from error

    def __enter__(self) -> Self:
        try:
            self._stream.start()
        except _sounddevice().PortAudioError as error:
            raise MicrophoneError(f"Cannot record from {self.name}: {error}") from error
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self._stream.close()

    @property
    def backlog_seconds(self) -> float:
        """How much audio is waiting to be taken."""
        return self._queue.qsize() * _CHUNK_SECONDS

    def stop(self) -> None:
        """End the recording; `chunks` still gives all that came before. Safe in a signal handler or another thread."""
        self._stopping = True

    def chunks(self) -> Iterator[Wave]:
        """[samples, channels] arrays, until `stop`. Raises MicrophoneError if the device goes away."""
        waited = 0.0
        while True:
            try:
                yield self._queue.get(timeout=_POLL_SECONDS)
                waited = 0.0
            except queue.Empty:
                waited += _POLL_SECONDS
                if self._stopping and (not self._stream.active or waited > _STALL_SECONDS) and self._queue.empty():
                    return
                if not self._stopping and (not self._stream.active or waited > _STALL_SECONDS):
                    raise MicrophoneError(f"{self.name} stopped sending audio. Was it unplugged?") from None

    def _receive(self, samples: Wave, count: int, time: Any, status: Any) -> None:
        self.overflows += bool(status.input_overflow)
        self._queue.put(samples.copy())
        if self._stopping:
            raise _sounddevice().CallbackStop


def _number_of(name: str) -> int:
    """Windows lists a device once for each of its sound systems. The default system's is taken."""
    sounddevice, words = _sounddevice(), name.lower().split()
    systems = sounddevice.query_hostapis()
    inputs = [device for device in sounddevice.query_devices() if device["max_input_channels"] > 0]
    found = [one for one in inputs if one["name"].lower().split() == words] or [
        one
        for one in inputs
        if all(word in f"{one['name']} {systems[one['hostapi']]['name']}".lower() for word in words)
    ]
    if not found:
        raise ValueError(f"none is called {name!r}")
    system = min((one["hostapi"] for one in found), key=lambda number: number != sounddevice.default.hostapi)
    found = [one for one in found if one["hostapi"] == system]
    if len({one["name"] for one in found}) > 1:
        raise ValueError(f"several match {name!r}")
    return int(found[0]["index"])


def _sounddevice() -> Any:
    try:
        import sounddevice
    except ImportError as error:
        raise MissingExtraError("The microphone", "audio") from error
    except OSError as error:
        raise MicrophoneError(
            "The microphone needs the PortAudio library. On Debian or Ubuntu: sudo apt install libportaudio2"
        ) from error
    return sounddevice
