"""Transcribe audio and video files."""

import argparse
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from phonebeam import AudioError, AudioFileError, MissingFileError, OptionError
from phonebeam.io import replacing, write_text
from phonebeam_app.commands import live_line
from phonebeam_app.commands.audio_arguments import SUBTITLES, add_audio_arguments, formatted, load_transcriber
from phonebeam_app.commands.decoder_arguments import tell_guesses, usable_context
from phonebeam_app.commands.interrupt import on_interrupt
from phonebeam_app.commands.output import refuse_to_replace, tell
from phonebeam_app.shared.remarks import remarks

if TYPE_CHECKING:
    from phonebeam.audio import AudioFile, AudioStream

_ENDINGS = {"text": "txt", "display": "txt"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", type=Path, metavar="AUDIO")
    parser.add_argument("--track", type=int, metavar="N", help="the sound track, from 1, if not the default one")
    parser.add_argument("--stream", action="store_true", help="decode in 100 ms chunks, as the microphone does")
    parser.add_argument(
        "--output-dir", type=Path, metavar="DIR", help="write a file for each recording instead of printing"
    )
    parser.add_argument("--save-logits", type=Path, metavar="DIR", help="write each recording's logits as a .npy file")
    parser.add_argument("--overwrite", action="store_true", help="replace output files that exist")
    add_audio_arguments(parser)


def run(args: argparse.Namespace) -> int:
    """A bad file is reported and the others are still decoded. Damage or Ctrl-C keeps the text up to there."""
    from phonebeam.audio import AudioFile

    _check_outputs(args)
    files: list[AudioFile] = []
    for path in args.files:
        try:
            files.append(AudioFile(path, args.track))
        except (AudioError, MissingFileError) as error:
            tell(f"phonebeam: {error}")
    failed = len(files) < len(args.files)
    if not files:
        return 1

    transcriber = load_transcriber(args)
    tell_guesses(transcriber.decoder)
    context = usable_context(args, transcriber.decoder)
    stopped = threading.Event()
    with on_interrupt(stopped.set):
        for file in files:
            frames: list[NDArray[np.float32]] = []
            try:
                stream = transcriber.stream(file.rate, context=context, live=args.stream)
                try:
                    _feed(file, stream, args, frames, stopped)
                finally:
                    frames.append(stream.finish().frames)
                    _write(file.path, stream, frames, args)
                    for notice in file.notices:
                        tell(f"{file.path.stem}: {notice}")
            except AudioError as error:
                if isinstance(error, AudioFileError):  # it names the file
                    tell(f"phonebeam: {error}")
                else:
                    tell(f"phonebeam: {file.path}: {error}")
                failed = True
            if stopped.is_set():
                tell(f"Interrupted: the text of {file.path} may be incomplete.")
                return 130
    return int(failed)


def _feed(
    file: "AudioFile",
    stream: "AudioStream",
    args: argparse.Namespace,
    frames: list[NDArray[np.float32]],
    stopped: threading.Event,
) -> None:
    layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
    total = max(round(file.seconds * file.rate), 1)
    with tqdm(total=total, desc=file.path.name, bar_format=layout, disable=args.stream or None, leave=False) as bar:
        for chunk in file.chunks(0.1 if args.stream else 1.0):
            update = stream.feed(chunk)
            if args.save_logits:
                frames.append(update.frames)
            bar.update(min(len(chunk), total - bar.n))
            if args.stream:
                live_line.show(update.partial)
            if stopped.is_set():
                return


def _write(path: Path, stream: "AudioStream", frames: Sequence[NDArray[np.float32]], args: argparse.Namespace) -> None:
    live_line.clear()
    transcript = stream.transcript
    text = formatted(path.stem, transcript, args.format)
    is_saved = False
    try:
        if args.output_dir:
            write_text(_text_path(path, args), text)
            is_saved = True
    finally:
        if not is_saved:  # also when the disk is full
            sys.stdout.write(text)
            sys.stdout.flush()
    if args.save_logits:
        with replacing(_logits_path(path, args)) as scratch:
            np.save(scratch, np.concatenate(frames))
    notices = dict.fromkeys(notice for sentence in transcript.sentences for notice in remarks(sentence.result))
    for notice in notices:
        tell(f"{path.stem}: {notice}")
    if not transcript.sentences:
        tell(f"{path.stem}: No text: no speech was heard.")


def _text_path(path: Path, args: argparse.Namespace) -> Path:
    return Path(args.output_dir, f"{path.stem}.{_ENDINGS.get(args.format, args.format)}")


def _logits_path(path: Path, args: argparse.Namespace) -> Path:
    return Path(args.save_logits, f"{path.stem}.npy")


def _check_outputs(args: argparse.Namespace) -> None:
    """Check every output path before any work, so that an hour of decoding never ends in a refusal."""
    if args.format in SUBTITLES and len(args.files) > 1 and not args.output_dir:
        raise OptionError("Subtitles for several recordings need --output-dir.")
    sources: dict[Path, Path] = {}
    for folder, target_of in ((args.output_dir, _text_path), (args.save_logits, _logits_path)):
        if not folder:
            continue
        for path in args.files:
            target = target_of(path, args)
            if sources.setdefault(target, path) != path:
                raise OptionError(f"{sources[target]} and {path} would both be written to {target}.")
            refuse_to_replace(target, args.overwrite)
    for target in sources:
        target.parent.mkdir(parents=True, exist_ok=True)
