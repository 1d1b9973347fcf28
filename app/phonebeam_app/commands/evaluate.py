"""Measure the word error rate on utterances that have references."""

import argparse
import json
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

from phonebeam.io import write_text
from phonebeam.training import evaluate, group_names, to_html, to_table
from phonebeam_app.commands.decoder_arguments import add_workers_argument
from phonebeam_app.commands.output import refuse_to_replace, tell
from phonebeam_app.commands.scored_inputs import add_scored_arguments, load_scored


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", choices=["table", "json"], default="table")
    parser.add_argument("--by", metavar="KEY", help='add the rates for each value of a key, such as "day" or "file"')
    parser.add_argument("--html", type=Path, metavar="FILE", help="also write a report")
    parser.add_argument("--overwrite", action="store_true", help="replace that file if it exists")
    add_workers_argument(parser)
    add_scored_arguments(parser)


def run(args: argparse.Namespace) -> int:
    if args.html:
        refuse_to_replace(args.html, args.overwrite)
        args.html.parent.mkdir(parents=True, exist_ok=True)
    decoder, utterances, _, notices = load_scored(args, strict=False)
    if args.by is not None:
        group_names((utterance.metadata for utterance in utterances), args.by)  # a wrong key is refused before the work
    evaluation = evaluate(
        decoder,
        utterances,
        context=args.context,
        columns="model",
        workers=args.workers,
        progress=True,
    )
    for notice in evaluation.notices[bool(evaluation.failed) :]:  # that of failures is logged
        tell(notice)
    evaluation = replace(evaluation, notices=notices + evaluation.notices)
    counts = Counter(notice for utterance in evaluation.utterances for notice in utterance.notices)
    for notice, count in counts.items():
        tell(f"For {count:,} of the utterances: {notice}")
    if args.format == "json":
        print(json.dumps(evaluation.to_dict(args.by)))
    else:
        sys.stdout.write(to_table(evaluation, args.by))
    if args.html:
        write_text(args.html, to_html(evaluation, args.by))
    return 0
