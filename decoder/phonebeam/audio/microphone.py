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
    """A microphone, with the number that `Microphone` takes for it."""

    number: int
    name: str
    is_default: bool


def input_devices() -> list[InputDevice]:
    """Return this computer's microphones, each with its `number`, `name` and `is_default`.

    Raises:
        MicrophoneError: There is none, or the PortAudio library is missing.
    """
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
    """Records inside a `with` block. Audio waits in a queue for as long as it takes, and is never dropped here.

    Args:
        device: A number or part of a name from `input_devices`. By default, the system's choice.

    Attributes:
        name: The device's name.
        rate: Its sample rate, in Hz.
        overflows: How often the system lost audio before it reached the queue.

    Raises:
        MicrophoneError: The device cannot be opened.
    """

    def __init__(self, device: int | str | None = None) -> None:
        sounddevice = _sounddevice()
        devices = input_devices()
        self._queue: queue.SimpleQueue[Wave] = queue.SimpleQueue()
        self._stopping = False
        self.overflows = 0
        try:
            if isinstance(device, str):
                device = _number_of(device)
            info = sounddevice.query_devices(device, "input")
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
        """The seconds of audio that wait to be taken from `chunks`."""
        return self._queue.qsize() * _CHUNK_SECONDS

    def stop(self) -> None:
        """End the recording; `chunks` still gives all that came before. Safe in a signal handler or another thread."""
        self._stopping = True

    def chunks(self) -> Iterator[Wave]:
        """Yield the audio as [samples, channels] arrays, until `stop` is called.

        Raises:
            MicrophoneError: The device stopped sending audio.
        """
        waited = 0.0
        while True:
            try:
                yield self._queue.get(timeout=_POLL_SECONDS)
                waited = 0.0
            except queue.Empty:
                waited += _POLL_SECONDS
                if self._stream.active and waited <= _STALL_SECONDS:
                    continue
                if not self._stopping:
                    raise MicrophoneError(f"{self.name} stopped sending audio. Was it unplugged?") from None
                if self._queue.empty():
                    return

    def _receive(self, samples: Wave, count: int, time: Any, status: Any) -> None:
        if status.input_overflow:
            self.overflows += 1
        self._queue.put(samples.copy())
        if self._stopping:
            raise _sounddevice().CallbackStop


def _number_of(name: str) -> int:
    """Windows lists a device once for each of its sound systems. The default system's is taken."""
    sounddevice = _sounddevice()
    words = name.lower().split()
    systems = sounddevice.query_hostapis()
    inputs = [device for device in sounddevice.query_devices() if device["max_input_channels"] > 0]
    matches = [device for device in inputs if device["name"].lower().split() == words]
    if not matches:
        for device in inputs:
            description = f"{device['name']} {systems[device['hostapi']]['name']}".lower()
            if all(word in description for word in words):
                matches.append(device)
    if not matches:
        raise ValueError(f"none is called {name!r}")
    system = min((device["hostapi"] for device in matches), key=lambda number: number != sounddevice.default.hostapi)
    matches = [device for device in matches if device["hostapi"] == system]
    if len({device["name"] for device in matches}) > 1:
        raise ValueError(f"several match {name!r}")
    return int(matches[0]["index"])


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
