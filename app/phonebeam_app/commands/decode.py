"""Decode logits or phoneme strings to words."""

import argparse
from functools import partial
from pathlib import Path

from phonebeam import LogitsError, MissingFileError, OptionError, Result, Utterance, read_utterances
from phonebeam_app.commands.decoder_arguments import (
    add_columns_argument,
    add_decoder_arguments,
    add_merge_argument,
    add_session_arguments,
    add_workers_argument,
    load_decoder,
    merged_utterances,
    tell_guesses,
    usable_context,
)
from phonebeam_app.commands.output import print_result, report_outcomes, tell


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="*", type=Path, metavar="FILE")
    parser.add_argument("--phonemes", metavar="STRING", help='decode this instead, such as "HH AY SIL DH EH R"')
    parser.add_argument(
        "--format",
        choices=["text", "display", "json"],
        default="text",
        help="id<TAB>text; the same with capitals and punctuation; or a JSON object a line with everything",
    )
    add_merge_argument(parser)
    add_columns_argument(parser)
    add_workers_argument(parser)
    add_session_arguments(parser)
    parser.add_argument("--rolling-context", action="store_true", help="add each sentence to the context of the next")
    add_decoder_arguments(parser)


def run(args: argparse.Namespace) -> int:
    """A bad file or utterance is reported, and the others are still decoded."""
    if bool(args.files) == (args.phonemes is not None):
        raise OptionError("Give either files or --phonemes.")
    decoder = load_decoder(args)
    tell_guesses(decoder)
    context = usable_context(args, decoder)
    earlier: list[str] | None = [] if args.rolling_context else None

    def decode(utterances: list[Utterance], source: str) -> bool:
        decoding = decoder.decode_utterances(
            utterances, context=context, earlier=earlier, columns=args.columns, workers=args.workers
        )
        show = partial(_show, output_format=args.format, earlier=earlier)
        return report_outcomes(decoding, len(utterances), source, show)

    if args.merge:
        utterances, notices = merged_utterances(args, decoder, list(map(read_utterances, args.files)))
        for notice in notices:
            tell(notice)
        return int(not decode(utterances, "the merged files"))
    if decoder.options.merge_weights:
        tell("merge_weights has no effect without --merge.")
    if args.phonemes is not None:
        return int(not decode([Utterance.from_phonemes("typed", args.phonemes)], "--phonemes"))
    all_decoded = True
    for file in args.files:
        try:
            utterances = read_utterances(file)
        except (LogitsError, MissingFileError) as error:
            tell(f"phonebeam: {error}")
            all_decoded = False
        else:
            all_decoded &= decode(utterances, str(file))
    return int(not all_decoded)


def _show(utterance: Utterance, result: Result, output_format: str, earlier: list[str] | None) -> None:
    print_result(utterance.id, result, output_format)
    if earlier is not None and result.text:  # a rolling context goes on from file to file
        earlier.append(result.display)
