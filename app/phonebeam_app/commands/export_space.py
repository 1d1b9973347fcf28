"""Write a folder that runs the app on Hugging Face Spaces."""

import argparse
from importlib.util import find_spec
from pathlib import Path

from phonebeam import MissingExtraError
from phonebeam_app.commands.output import tell
from phonebeam_app.commands.space import export_space


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier export, and any edits to it")


def run(args: argparse.Namespace) -> int:
    if find_spec("gradio") is None:
        raise MissingExtraError("Exporting a Space", "app")
    export_space(args.folder, args.overwrite)
    tell(f"Done. Upload it with: hf upload YOUR_NAME/phonebeam {args.folder} . --repo-type space")
    return 0
