"""Decode a transducer's encoder outputs, or audio."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from phonebeam import AudioError, LogitsError, MissingFileError, OptionError, Result, Sentence, Utterance
from phonebeam_app.commands.audio_arguments import SUBTITLES
from phonebeam_app.commands.decoder_arguments import add_session_arguments, add_transducer_arguments, settings_of
from phonebeam_app.commands.output import print_result, refuse_to_replace, remarks, tell
from phonebeam_app.commands.transducer_inputs import TransducerInputs

if TYPE_CHECKING:
    from phonebeam.transducer import TransducerDecoder

_BATCH = 16


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files", nargs="+", type=Path, metavar="FILE", help='a transducer file, encoder outputs, audio, or "sample"'
    )
    parser.add_argument(
        "--format",
        choices=["text", "display", "json", *SUBTITLES],
        default="text",
        help="id<TAB>text; the same with the LLM's capitals and punctuation; JSON lines with everything; subtitles",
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
    inputs, failed = TransducerInputs(settings_of(args, transducer=True)), False
    outputs: dict[str, Any] = {}
    for path in args.files:
        try:
            decoder, utterances = inputs.read(path)
        except (AudioError, LogitsError, MissingFileError) as error:
            tell(f"phonebeam: {error}")
            if len(args.files) == 1 or str(path) not in str(error):  # the model's fault, not this file's
                return 1
            failed = True
            continue
        if args.format in SUBTITLES and (len(args.files) + len(utterances) > 2 or not decoder.model.frame_seconds):
            raise OptionError("Subtitles need a single utterance, and a model that states its frame_seconds.")
        usable = _usable(path, decoder, utterances)
        failed |= len(usable) < len(utterances)
        for start in range(0, len(usable), _BATCH):
            _decode(decoder, usable[start : start + _BATCH], args)
        for one in usable if args.save_outputs else ():
            outputs[f"{path.stem}/{one.id}" if one.id in outputs else one.id] = one.logits
    if outputs:
        save_transducer_file(args.save_outputs, outputs)
    return int(failed)


def _usable(path: Path, decoder: "TransducerDecoder", utterances: Sequence[Utterance]) -> list[Utterance]:
    usable, refused = [], 0
    for utterance in utterances:
        try:
            decoder.model.checked(utterance.logits)
            usable.append(utterance)
        except LogitsError as error:
            if refused < 3:
                tell(f"phonebeam: {path}, {utterance.id}: {error}")
            refused += 1
    if refused > 3:
        tell(f"phonebeam: {path}: {refused - 3:,} more utterances were refused.")
    return usable


def _decode(decoder: "TransducerDecoder", batch: Sequence[Utterance], args: argparse.Namespace) -> None:
    contexts = [one.context or args.context for one in batch]
    results = decoder.decode_batch([one.logits for one in batch], hotwords=args.hotwords, contexts=contexts)
    for utterance, result in zip(batch, results, strict=True):
        if args.format in SUBTITLES:
            _print_subtitles(result, decoder.model.frame_seconds or 0, args.format)
        else:
            print_result(utterance.id, result, args.format)


def _print_subtitles(result: Result, frame_seconds: float, output_format: str) -> None:
    sys.stdout.write(SUBTITLES[output_format]([Sentence.from_result(result, 0, frame_seconds)]))
    for remark in remarks(result):
        tell(remark)
