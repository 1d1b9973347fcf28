"""Train a language model over a transducer's tokens, for `transducer --lm` or `--lodr-lm`."""

import argparse
import itertools
from pathlib import Path

from phonebeam import OptionError
from phonebeam.io import read_prose, text_files
from phonebeam_app.commands.decoder_arguments import add_transducer_model, given_flags
from phonebeam_app.commands.output import refuse_to_replace, tell

_FLAGS = {"ngram": ("order", "max_ngrams"), "bigram": ("max_ngrams",), "lstm": ("width", "epochs", "device")}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("texts", nargs="+", type=Path, metavar="TEXT", help="plain or gzipped text, or folders of it")
    parser.add_argument("--output", required=True, type=Path, metavar="FILE", help="a .safetensors file")
    parser.add_argument("--overwrite", action="store_true", help="replace it if it exists")
    add_transducer_model(parser)
    parser.add_argument("--tokenizer", type=Path, metavar="FILE", help="the model's SentencePiece file, as bpe.model")
    parser.add_argument("--kind", choices=list(_FLAGS), default="ngram", help="a bigram is for LODR (default: ngram)")
    parser.add_argument("--order", type=int, metavar="N", help="of an n-gram, in tokens (default: 6)")
    parser.add_argument("--max-ngrams", type=int, metavar="N", help="prune to about this many (default: 5,000,000)")
    parser.add_argument("--width", type=int, metavar="N", help="of an LSTM (default: 256)")
    parser.add_argument("--epochs", type=int, metavar="N", help="of an LSTM (default: 4)")
    parser.add_argument("--device", help="for an LSTM (default: cuda if it works, else cpu)")


def run(args: argparse.Namespace) -> int:
    from phonebeam.transducer import load_transducer, train_token_lm

    details = given_flags(args, dict.fromkeys(itertools.chain(*_FLAGS.values())))
    for name in details:
        if name not in _FLAGS[args.kind]:
            raise OptionError(f"--{name.replace('_', '-')} does not apply to --kind {args.kind}.")
    if args.output.suffix != ".safetensors":
        raise OptionError("--output must end in .safetensors.")
    refuse_to_replace(args.output, args.overwrite)
    files = text_files(args.texts)
    pieces = load_transducer(args.model, "cpu").pieces
    if args.tokenizer:
        pieces.use_sentencepiece(args.tokenizer)
    if not pieces.has_tokenizer:
        tell("Without --tokenizer, the text is cut into the model's longest pieces. Its own cuts may differ.")
    lines = (line for file in files for line in read_prose(file))
    train_token_lm(lines, pieces, args.kind, **details).save(args.output)
    tell(f"Wrote {args.output}.")
    return 0
