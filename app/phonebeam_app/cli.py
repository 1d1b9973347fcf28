"""The `phonebeam` command."""

import argparse
import io
import logging
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from phonebeam import PhonebeamError, __version__
from phonebeam_app.commands.interrupt import tidy_termination

_COMMANDS = (
    *("decode", "transcribe", "listen", "transducer", "app", "hotwords", "options", "evaluate", "tune"),
    *("fit-confusions", "train-lm", "train-token-lm", "finetune", "download", "export-space", "serve", "align"),
)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="phonebeam", description="Turn a model's phoneme outputs into words.")
    parser.add_argument("--version", action="version", version=f"phonebeam {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    if arguments is None:
        arguments = sys.argv[1:]
    # The other commands' modules would only slow the start.
    chosen = [name for name in arguments[:1] if name in _COMMANDS]
    for name in chosen or _COMMANDS:
        command = import_module(f"phonebeam_app.commands.{name.replace('-', '_')}")
        subparser = commands.add_parser(name, help=command.__doc__, description=command.__doc__)
        command.add_arguments(subparser)
        subparser.set_defaults(run=command.run)
    args = parser.parse_args(arguments)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A file gets UTF-8 on every system. A name that a terminal cannot show must not end the run.
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")
    logging.basicConfig(format="%(message)s")
    try:
        with tidy_termination():
            return int(args.run(args))
    except BrokenPipeError:
        # The reader has left, as `head` does. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (PhonebeamError, OSError) as error:
        print(f"phonebeam: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
