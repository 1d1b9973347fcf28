"""Find the times of references' words and phonemes."""

import argparse
import json
import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from urllib.parse import quote

from phonebeam import (
    Alignment,
    Decoder,
    LogitsError,
    OptionError,
    PronunciationError,
    Utterance,
    read_utterances,
    to_ctm,
    to_textgrid,
    with_references,
)
from phonebeam.io import check_replaceable, replacing_folder, write_text
from phonebeam_app.commands.decoder_arguments import add_columns_argument, add_decoder_arguments, load_decoder
from phonebeam_app.commands.output import one_line, tell

_TEXTGRID = re.compile(r".*\.TextGrid")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
    texts = parser.add_mutually_exclusive_group()
    texts.add_argument("--references", type=Path, metavar="FILE", help="the texts, if the files hold none")
    texts.add_argument("--text", help="the text of a single utterance")
    parser.add_argument("--format", type=str.lower, choices=["json", "ctm", "textgrid"], default="json")
    parser.add_argument("--frame-ms", type=float, metavar="N", help="for ctm and textgrid: often 20, 40 or 80")
    parser.add_argument("--level", choices=["words", "tokens"], default="words", help="what a line of ctm is")
    parser.add_argument("--output", type=Path, metavar="DIR", help="for textgrid: gets a file for each utterance")
    parser.add_argument("--overwrite", action="store_true", help="replace that folder if it exists")
    add_columns_argument(parser)
    add_decoder_arguments(parser)


def run(args: argparse.Namespace) -> int:
    """An utterance that cannot be aligned is reported, and the others still are."""
    files = _referenced_files(args)
    utterances = list(chain(*files))
    _check_format(args, utterances)
    decoder = load_decoder(args)
    alignments = chain.from_iterable(_aligned(decoder, file, args.columns) for file in files)
    written = 0
    if args.output:
        with replacing_folder(args.output) as folder:
            for name, alignment in alignments:
                write_text(folder / _file_name(name), _formatted(name, alignment, args))
                written += 1
            if not written:
                raise LogitsError(f"No utterance could be aligned, so {args.output} was not written.")
    else:
        for name, alignment in alignments:
            sys.stdout.write(_formatted(name, alignment, args))
            written += 1
    return int(written < len(utterances))


def _referenced_files(args: argparse.Namespace) -> list[list[Utterance]]:
    files = list(map(read_utterances, args.files))
    utterances = list(chain(*files))
    if args.text is not None:
        if len(utterances) != 1:
            raise OptionError(f"--text is for one utterance. For {len(utterances):,}, give --references.")
        return [[utterances[0]._replace(reference=args.text)]]
    if args.references:
        utterances = with_references(utterances, args.references)
    if all(utterance.reference is None for utterance in utterances):
        raise LogitsError("No utterance has a reference. Give --references or --text.")
    referenced = iter(utterances)
    return [[next(referenced) for _ in file] for file in files]


def _check_format(args: argparse.Namespace, utterances: Sequence[Utterance]) -> None:
    if args.format != "json" and not (args.frame_ms or 0) > 0:
        raise OptionError(f"{args.format} counts in seconds. Give the time from one frame to the next with --frame-ms.")
    if args.format == "json" and args.frame_ms:
        tell("--frame-ms has no effect: json counts in frames.")
    if args.output and args.format != "textgrid":
        raise OptionError(f"--output is for --format textgrid. Redirect {args.format} to a file instead.")
    if args.format == "textgrid" and len(utterances) > 1 and not args.output:
        raise OptionError("A TextGrid holds one utterance. Name a folder for them with --output.")
    if args.output:
        [(name, count)] = Counter(_file_name(utterance.id).lower() for utterance in utterances).most_common(1)
        if count > 1:
            raise OptionError(f"{count} utterances would be written to {name}. Align their files one at a time.")
        check_replaceable(args.output, args.overwrite, _TEXTGRID)


def _aligned(decoder: Decoder, utterances: Sequence[Utterance], columns: str) -> Iterator[tuple[str, Alignment]]:
    order = decoder.find_columns([item.logits for item in utterances if item.phonemes is None], columns)
    for notice in order.notices:
        tell(notice)
    for utterance in utterances:
        name = one_line(utterance.id)
        if utterance.reference is None:
            tell(f"phonebeam: {name}: It has no reference.")
            continue
        try:
            alignment = decoder.align(utterance, utterance.reference, columns=order._replace(notices=()))
        except (LogitsError, PronunciationError) as error:
            tell(f"phonebeam: {name}: {error}")
            continue
        for notice in alignment.notices:
            tell(f"{name}: {notice}")
        yield utterance.id, alignment


def _formatted(name: str, alignment: Alignment, args: argparse.Namespace) -> str:
    if args.format == "ctm":
        return to_ctm(name, alignment, args.frame_ms / 1000, args.level)
    if args.format == "textgrid":
        return to_textgrid(alignment, args.frame_ms / 1000)
    return json.dumps({"id": name} | alignment.to_dict()) + "\n"


def _file_name(name: str) -> str:
    return re.sub(r"[^\w .-]", lambda match: quote(match[0], safe=""), name) + ".TextGrid"
