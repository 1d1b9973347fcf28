"""Find the best options for your data, and write them as a config file. Run it again to go on, or to add a worker."""

import argparse
from dataclasses import fields
from pathlib import Path

from phonebeam import OptionError
from phonebeam.training import Sweep, TuneOptions, read_sweep, tune
from phonebeam_app.commands.decoder_arguments import add_option_flags, given_flags
from phonebeam_app.commands.output import tell
from phonebeam_app.commands.scored_inputs import add_scored_arguments, load_scored
from phonebeam_app.commands.tuned_config import DEFAULT_STUDY, TunedConfig


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--output", required=True, type=Path, metavar="YAML", help="the config to write")
    parser.add_argument(
        "--overwrite", action="store_true", help="replace a config that was edited, or is another study's"
    )
    parser.add_argument(
        "--space",
        "--sweep_config",
        type=Path,
        metavar="YAML",
        help="options and their ranges, or phoneme_to_words_lm's sweep file (default: the weights)",
    )
    parser.add_argument("--storage", metavar="URL", help="a database for the study (default: SQLite in OUTPUT.study)")
    parser.add_argument("--study", default=DEFAULT_STUDY, metavar="NAME", help="its name there")
    add_option_flags(parser, TuneOptions)
    add_scored_arguments(parser, needs_files=False)


def run(args: argparse.Namespace) -> int:
    config = TunedConfig(args.output, args.study, args.overwrite)
    sweep = (args.space and read_sweep(args.space)) or Sweep({}, [], 1, {}, {}, ())
    args.files = args.files or sweep.files
    if not args.files:
        raise OptionError("Give the files to tune on.")
    for notice in sweep.notices:
        tell(f"{args.space}: {notice}")
    decoder, utterances, settings, _ = load_scored(args, sweep.settings)
    config.begin()
    tuned = tune(
        decoder,
        utterances[:: sweep.every],
        config.work,
        space=args.space,
        storage=args.storage,
        study=args.study,
        context=args.context,
        columns="model",
        tell=tell,
        **sweep.options | given_flags(args, (option.name for option in fields(TuneOptions))),
    )
    if "lm_weight" in tuned.options:
        settings.pop("acoustic_scale", None)
    if "acoustic_scale" in tuned.options:
        settings.pop("lm_weight", None)
    for name, value in tuned.options.items():
        print(f"{name}: {value}")
    config.write(settings | tuned.options, args.transducer)
    tell(
        f"After {tuned.trials} trials, WER on held-out utterances is {tuned.held_out_wer:.2f}% with tuned options, "
        f"and {tuned.present_wer:.2f}% with the present ones."
    )
    if tuned.options:
        tell(f"Use --config {args.output}.")
    else:
        tell(f"That shows no gain beyond chance, so {args.output} keeps the present options.")
    return 0
