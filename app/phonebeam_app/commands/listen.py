"""Transcribe this computer's microphone, live, until Ctrl-C."""

import argparse
import math
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from phonebeam import Transcript
from phonebeam_app.commands import live_line
from phonebeam_app.commands.audio_arguments import SUBTITLES, add_audio_arguments, formatted, load_transcriber
from phonebeam_app.commands.decoder_arguments import tell_guesses, usable_context
from phonebeam_app.commands.interrupt import on_interrupt
from phonebeam_app.commands.output import refuse_to_replace, tell
from phonebeam_app.commands.transcript_file import TranscriptFile
from phonebeam_app.commands.typist import add_type_argument, typing_if
from phonebeam_app.shared.remarks import remarks

if TYPE_CHECKING:
    from phonebeam.audio import AudioStream, Microphone, Update

_BEHIND_SECONDS = 2.0
_MUTED_SECONDS = 3.0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--list-devices", action="store_true", help="list the microphones, and stop")
    parser.add_argument("--device", help="a number or part of a name from --list-devices")
    parser.add_argument("--output", type=Path, metavar="FILE", help="also write each sentence there as it ends")
    parser.add_argument("--overwrite", action="store_true", help="replace that file if it exists")
    add_type_argument(parser)
    add_audio_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from phonebeam.audio import input_devices

    if args.list_devices:
        for device in input_devices():
            print(f"{device.number}\t{device.name}{' (default)' if device.is_default else ''}")
        return 0
    if args.output:
        refuse_to_replace(args.output, args.overwrite)
    if args.device and args.device.isdecimal():
        args.device = int(args.device)
    with typing_if(args.type) as type_sentence:
        _listen(args, type_sentence)
    return 0


def _listen(args: argparse.Namespace, type_sentence: Callable[[str], None]) -> None:
    from phonebeam.audio import Microphone

    microphone = Microphone(args.device)
    transcriber = load_transcriber(args)
    tell_guesses(transcriber.decoder)
    context = usable_context(args, transcriber.decoder)
    stream = transcriber.stream(microphone.rate, context=context)
    file = None
    if args.output:
        file = TranscriptFile(args.output, args.format)
        file.save(stream.transcript)  # a path that cannot be written is refused before anything is said
    advice = "" if str(args.acoustic_model).lower() == "light" else " --acoustic-model light is quicker."
    reporter = _Reporter(microphone, stream, args.format, file, type_sentence, advice)
    try:
        with on_interrupt(microphone.stop), microphone:
            tell(f"Listening to {microphone.name}. Ctrl-C stops.")
            for chunk in microphone.chunks():
                reporter.check_level(len(chunk) / microphone.rate, bool(chunk.any()))
                reporter.report(stream.feed(chunk))
    finally:
        reporter.report(stream.finish())
        reporter.close()


class _Reporter:
    """Prints each sentence as it ends, numbered from 1, and says what went wrong with the audio."""

    def __init__(
        self,
        microphone: "Microphone",
        stream: "AudioStream",
        output_format: str,
        file: TranscriptFile | None = None,
        type_sentence: Callable[[str], None] = lambda _: None,
        advice_if_behind: str = "",
    ) -> None:
        self._type_sentence = type_sentence
        self._advice_if_behind = advice_if_behind
        self._file = file
        self._microphone = microphone
        self._stream = stream
        self._format = output_format
        self._printed = 0
        self._overflows = 0
        self._behind = False
        self._muted_seconds = 0.0

    def check_level(self, seconds: float, has_signal: bool) -> None:
        """Warn once if the microphone has given only zeros since the start."""
        if has_signal:
            self._muted_seconds = math.inf
        elif self._muted_seconds < _MUTED_SECONDS <= self._muted_seconds + seconds:
            self._tell("The microphone gives only zeros. Is it muted, or is this program not allowed to use it?")
        self._muted_seconds += seconds

    def report(self, update: "Update") -> None:
        if update.sentences and self._file:
            try:
                self._file.save(self._stream.transcript)
            except OSError as error:  # the user must be able to go on speaking
                self._tell(f"{self._file.path} is not up to date ({error}). The next sentence tries again.")
        for sentence in update.sentences:
            self._printed += 1
            if self._format in SUBTITLES:
                self._tell(sentence.display)
            else:
                live_line.clear()
                print(formatted(str(self._printed), Transcript((sentence,)), self._format), end="", flush=True)
            self._type_sentence(sentence.display)
            for notice in remarks(sentence.result):
                self._tell(f"{self._printed}: {notice}")
        backlog = self._microphone.backlog_seconds
        if self._behind:
            self._behind = backlog > _BEHIND_SECONDS / 4
        elif backlog > _BEHIND_SECONDS:
            self._behind = True
            self._tell(f"This computer has fallen behind. The audio is waiting; none is lost.{self._advice_if_behind}")
        if self._microphone.overflows > self._overflows:
            self._overflows = self._microphone.overflows
            self._tell("The system lost some audio before it reached Phonebeam. Words may be missing here.")
        live_line.show(update.partial, f"[{backlog:.0f} s behind] " if self._behind else "")

    def close(self) -> None:
        live_line.clear()
        if self._format in SUBTITLES:
            sys.stdout.write(formatted("", self._stream.transcript, self._format))
        if self._microphone.backlog_seconds:
            tell(f"Stopped with {self._microphone.backlog_seconds:.1f} s of audio not yet decoded.")
        if not self._printed:
            tell("No text: no speech was heard.")

    def _tell(self, message: str) -> None:
        live_line.clear()
        tell(message)
