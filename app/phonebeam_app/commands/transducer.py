"""Decode a transducer's encoder outputs, or audio."""

import argparse
import sys
from functools import partial
from pathlib import Path
from typing import Any

from phonebeam import OptionError, Result, Sentence, Utterance
from phonebeam_app.commands.audio_arguments import SUBTITLES
from phonebeam_app.commands.decoder_arguments import add_session_arguments, add_transducer_arguments, settings_of
from phonebeam_app.commands.output import print_result, refuse_to_replace, report_outcomes, tell
from phonebeam_app.commands.transducer_inputs import BadInputError, TransducerInputs
from phonebeam_app.shared.remarks import remarks

_BATCH = 16


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files", nargs="+", type=Path, metavar="FILE", help='a transducer file, encoder outputs, audio, or "sample"'
    )
    parser.add_argument(
        "--format",
        choices=["text", "display", "json", *SUBTITLES],
        default="text",
        help="id<TAB>text; the same with capitals and punctuation; JSON lines with everything; subtitles",
    )
    parser.add_argument("--save-outputs", type=Path, metavar="FILE", help="write the encoder outputs as safetensors")
    parser.add_argument("--overwrite", action="store_true", help="replace that file if it exists")
    add_session_arguments(parser)
    add_transducer_arguments(parser)


def run(args: argparse.Namespace) -> int:
    """A bad file or utterance is reported, and the others are still decoded."""
    from phonebeam.transducer import save_transducer_file

    if args.save_outputs:
        refuse_to_replace(args.save_outputs, args.overwrite)
        if args.save_outputs.suffix != ".safetensors" or len({path.stem for path in args.files}) < len(args.files):
            raise OptionError("--save-outputs needs a name that ends in .safetensors, and files of different names.")
    inputs = TransducerInputs(settings_of(args, transducer=True))
    all_decoded = True
    outputs: dict[str, Any] = {}

    def show(utterance: Utterance, result: Result, path: Path, frame_seconds: float | None) -> None:
        if args.format in SUBTITLES:
            _print_subtitles(result, frame_seconds or 0, args.format)
        else:
            print_result(utterance.id, result, args.format)
        if args.save_outputs:
            name = utterance.id
            if name in outputs:
                name = f"{path.stem}/{name}"
            outputs[name] = utterance.logits

    for path in args.files:
        try:
            decoder, utterances = inputs.read(path)
        except BadInputError as error:
            tell(f"phonebeam: {error}")
            all_decoded = False
            continue
        frame_seconds = decoder.model.frame_seconds
        if args.format in SUBTITLES and (len(args.files) + len(utterances) > 2 or not frame_seconds):
            raise OptionError("Subtitles need a single utterance, and a model that states its frame_seconds.")
        decoding = decoder.decode_utterances(utterances, context=args.context, workers=_BATCH)
        show_one = partial(show, path=path, frame_seconds=frame_seconds)
        all_decoded &= report_outcomes(decoding, len(utterances), str(path), show_one)
    if outputs:
        save_transducer_file(args.save_outputs, outputs)
    return int(not all_decoded)


def _print_subtitles(result: Result, frame_seconds: float, output_format: str) -> None:
    sys.stdout.write(SUBTITLES[output_format]([Sentence.from_result(result, 0, frame_seconds)]))
    for remark in remarks(result):
        tell(remark)
