"""Open the app in a browser. Only this computer can reach it."""

import argparse
from importlib.util import find_spec

from phonebeam import Decoder, MissingExtraError, OptionError
from phonebeam_app.commands.decoder_arguments import (
    add_decoder_arguments,
    add_rolling_argument,
    add_session_arguments,
    given_flags,
    settings_of,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--port", type=int, metavar="N", help="default: the first free one from 7860")
    parser.add_argument("--no-browser", action="store_true", help="only print the address")
    parser.add_argument(
        "--hosted", action="store_true", help="behind a proxy, for strangers: no paths, model names or microphone"
    )
    add_session_arguments(parser)
    add_rolling_argument(parser)
    add_decoder_arguments(parser)


def run(args: argparse.Namespace) -> int:
    if args.port is not None and not 0 < args.port < 65536:
        raise OptionError(f"--port must be from 1 to 65535, not {args.port}.")
    if find_spec("gradio") is None:
        raise MissingExtraError("The app", "app")
    from phonebeam_app.web.server import serve

    settings = settings_of(args)
    serve(
        Decoder.load(**settings),
        settings=settings | given_flags(args, ("context", "rolling_context")),
        port=args.port,
        open_browser=not args.no_browser,
        hosted=args.hosted,
    )
    return 0
