"""What `transcribe` and `listen` share."""

import argparse
from typing import TYPE_CHECKING

from phonebeam import (
    ACOUSTIC_MODELS,
    DEFAULT_ACOUSTIC_MODEL,
    DEFAULT_PAUSE_SECONDS,
    Decoder,
    Transcript,
    to_srt,
    to_vtt,
)
from phonebeam_app.commands.decoder_arguments import add_decoder_arguments, add_session_arguments, settings_of
from phonebeam_app.commands.output import text_line

if TYPE_CHECKING:
    from phonebeam.audio import Transcriber

SUBTITLES = {"srt": to_srt, "vtt": to_vtt}


def add_audio_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--format",
        choices=["text", "display", "json", *SUBTITLES],
        default="text",
        help="id<TAB>text; the same with capitals and punctuation; JSON lines with everything; subtitles",
    )
    add_session_arguments(parser)
    downloads = ", ".join(f"{name} (a download of {model.size})" for name, model in ACOUSTIC_MODELS.items())
    parser.add_argument(
        "--acoustic-model",
        metavar="NAME",
        help=f"{downloads}, or any transformers CTC model (default: {DEFAULT_ACOUSTIC_MODEL})",
    )
    parser.add_argument(
        "--phonemes-only",
        action="store_true",
        help="use the phoneme search alone, without the accurate model's own decoder",
    )
    parser.add_argument(
        "--pause",
        type=float,
        default=DEFAULT_PAUSE_SECONDS,
        metavar="SECONDS",
        help="silence that ends a sentence (%(default)s)",
    )
    add_decoder_arguments(parser)


def load_transcriber(args: argparse.Namespace) -> "Transcriber":
    # This imports torch, which the other commands should not wait for.
    from phonebeam.audio import Transcriber, spelling_tokens

    settings = settings_of(args)
    if args.acoustic_model and settings.keys().isdisjoint(("model", "tokens")):
        settings["tokens"] = spelling_tokens(args.acoustic_model)
    return Transcriber.load(Decoder.load(**settings), args.acoustic_model, args.pause, phonemes_only=args.phonemes_only)


def formatted(name: str, transcript: Transcript, output_format: str) -> str:
    if output_format in SUBTITLES:
        return SUBTITLES[output_format](transcript.sentences)
    return text_line(name, transcript, output_format) + "\n"
