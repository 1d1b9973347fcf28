"""Decode logits or phoneme strings to words."""

import argparse
from collections.abc import Iterable, Iterator
from pathlib import Path

from phonebeam import Decoder, LogitsError, MissingFileError, OptionError, Result, Utterance, read_utterances
from phonebeam_app.commands.decoder_arguments import (
    add_columns_argument,
    add_decoder_arguments,
    add_merge_argument,
    add_rolling_argument,
    add_session_arguments,
    add_workers_argument,
    load_decoder,
    merged_utterances,
    tell_guesses,
    usable_context,
)
from phonebeam_app.commands.output import print_result, report_outcomes, tell
from phonebeam_app.commands.submission import SUBMISSION_FORMATS, Submission
from phonebeam_app.shared.remarks import remarks


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="*", type=Path, metavar="FILE")
    parser.add_argument("--phonemes", metavar="STRING", help='decode this instead, such as "HH AY SIL DH EH R"')
    parser.add_argument(
        "--format",
        choices=["text", "display", "json", *SUBMISSION_FORMATS],
        default="text",
        help="id<TAB>text; the same with capitals and punctuation; JSON lines with everything; a submission",
    )
    add_merge_argument(parser)
    add_columns_argument(parser)
    add_workers_argument(parser)
    add_session_arguments(parser)
    add_rolling_argument(parser)
    add_decoder_arguments(parser)


def run(args: argparse.Namespace) -> int:
    """A bad file or utterance is reported, and the others are still decoded."""
    if bool(args.files) == (args.phonemes is not None):
        raise OptionError("Give either files or --phonemes.")
    decoder = load_decoder(args)
    tell_guesses(decoder)
    context = usable_context(args, decoder)
    earlier: list[str] | None = [] if args.rolling_context else None
    sources = _sources(args, decoder)
    if decoder.options.merge_weights and not args.merge:
        tell("merge_weights has no effect without --merge.")
    submission = None
    if args.format in SUBMISSION_FORMATS:
        submission = Submission(args.format, decoder.normaliser)

    def show(utterance: Utterance, result: Result) -> None:
        if submission:
            submission.add(result.text)
            for remark in remarks(result):
                tell(f"{utterance.id}: {remark}")
        else:
            print_result(utterance.id, result, args.format)
        if earlier is not None and result.text:  # a rolling context goes on from file to file
            earlier.append(result.display)

    def skip() -> None:
        if submission:
            submission.add("")

    all_decoded = True
    for source, utterances in sources:
        if utterances is None:
            all_decoded = False
            continue
        decoding = decoder.decode_utterances(
            utterances, context=context, earlier=earlier, columns=args.columns, workers=args.workers
        )
        all_decoded &= report_outcomes(decoding, len(utterances), source, show, skip)
    return int(not all_decoded)


def _sources(args: argparse.Namespace, decoder: Decoder) -> Iterable[tuple[str, list[Utterance] | None]]:
    """Each source's name and its utterances, or None for a file that cannot be read."""
    if args.merge:
        utterances, notices = merged_utterances(args, decoder, list(map(read_utterances, args.files)))
        for notice in notices:
            tell(notice)
        return [("the merged files", utterances)]
    if args.phonemes is not None:
        return [("--phonemes", [Utterance.from_phonemes("typed", args.phonemes)])]
    if args.format in SUBMISSION_FORMATS:
        # Without one file's rows, those of the next would have the wrong numbers. So all are read first.
        return [(str(file), read_utterances(file)) for file in args.files]
    return _read_each(args.files)


def _read_each(files: list[Path]) -> Iterator[tuple[str, list[Utterance] | None]]:
    for file in files:
        try:
            yield str(file), read_utterances(file)
        except (LogitsError, MissingFileError) as error:
            tell(f"phonebeam: {error}")
            yield str(file), None
