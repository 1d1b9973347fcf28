"""Adapt the rescoring LLM to a person's text, as a LoRA adapter."""

import argparse
from dataclasses import fields
from pathlib import Path

from phonebeam import MissingExtraError, OptionError
from phonebeam.io import user_path
from phonebeam.training import FinetuneOptions, Source
from phonebeam_app.commands.decoder_arguments import add_option_flags, given_flags
from phonebeam_app.commands.output import tell


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sources", nargs="+", metavar="[NAME=]TEXT", help="plain or gzipped text, or folders of it")
    parser.add_argument("--output", required=True, type=Path, metavar="DIR")
    parser.add_argument("--overwrite", action="store_true", help="replace an adapter that exists")
    parser.add_argument(
        "--upsample", action="append", default=[], metavar="NAME=N", help="see a source N times in each epoch"
    )
    parser.add_argument("--llm", default="default", metavar="NAME", help="a causal LM on the Hub or in a folder")
    parser.add_argument("--model", metavar="DIR", help="the model folder that you decode with, for its spelling")
    parser.add_argument("--device", help="default: cuda if it works, else cpu")
    add_option_flags(parser, FinetuneOptions)


def run(args: argparse.Namespace) -> int:
    sources = _sources(args)
    try:
        from phonebeam.training.finetuning import finetune
    except ImportError as error:
        raise MissingExtraError("Finetuning", "llm") from error
    result = finetune(
        sources,
        args.output,
        llm=args.llm,
        model=args.model,
        device=args.device,
        overwrite=args.overwrite,
        tell=tell,
        **given_flags(args, (option.name for option in fields(FinetuneOptions))),
    )
    print(f"Held-out perplexity: {result.before:.1f} before, {result.after:.1f} after.")
    tell(f"Use --llm {args.llm} --llm-adapter {args.output}.")
    return 0


def _sources(args: argparse.Namespace) -> list[Source]:
    paths = []
    for given in args.sources:
        name, _, path = given.partition("=")
        if path and not Path(given).exists():
            paths.append((name, user_path(path)))
        else:
            paths.append((Path(given).absolute().name.split(".")[0], Path(given)))
    times = {}
    for given in args.upsample:
        name, _, count = given.partition("=")
        if name not in dict(paths) or not count.isdecimal():
            raise OptionError(f"--upsample takes NAME=N, where NAME is one of: {', '.join(dict(paths))}.")
        times[name] = int(count)
    return [Source(name, path, times.get(name, 1)) for name, path in paths]
