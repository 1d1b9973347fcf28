"""Print the value that each option has with these arguments, and where that value comes from."""

import argparse

from phonebeam_app.commands.decoder_arguments import add_either_decoders_arguments, load_decoder, settings_of
from phonebeam_app.shared.option_table import OPTION_HEADER, option_rows


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_either_decoders_arguments(parser)


def run(args: argparse.Namespace) -> int:
    if args.transducer:
        from phonebeam.transducer import TransducerDecoder

        options = TransducerDecoder.load(**settings_of(args, transducer=True)).option_values
    else:
        options = load_decoder(args).option_values
    rows = [OPTION_HEADER, *option_rows(options)]
    name_width = max(len(name) for name, _, _ in rows)
    value_width = max(len(value) for _, value, _ in rows)
    for name, value, source in rows:
        print(f"{name:{name_width}}  {value:{value_width}}  {source}")
    return 0
