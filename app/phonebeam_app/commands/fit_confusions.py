"""Learn which mistakes your model makes, from its phoneme strings and their references."""

import argparse
from pathlib import Path

from phonebeam import Decoder, read_utterances, with_references
from phonebeam.training import fit_confusions
from phonebeam_app.commands.output import refuse_to_replace, tell


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
    parser.add_argument("--output", required=True, type=Path, metavar="JSON")
    parser.add_argument("--overwrite", action="store_true", help="replace it if it exists")
    parser.add_argument("--references", type=Path, metavar="FILE", help="the right texts, if the files hold none")
    parser.add_argument("--model", metavar="DIR", help="the model folder (default: English)")
    parser.add_argument("--tokens", metavar="FILE", help="its tokens, if they are elsewhere")
    parser.add_argument("--lexicon", metavar="FILE", help="its lexicon, if that is elsewhere")
    parser.add_argument("--lm", metavar="FILE", help="its LM, if it has several or none")


def run(args: argparse.Namespace) -> int:
    refuse_to_replace(args.output, args.overwrite)
    utterances = [utterance for file in args.files for utterance in read_utterances(file)]
    if args.references:
        utterances = with_references(utterances, args.references)
    decoder = Decoder.load(args.model, tokens=args.tokens, lexicon=args.lexicon, lm=args.lm)
    fit_confusions(utterances, decoder.model).save(args.output)
    used = sum(bool(utterance.reference) and utterance.phonemes is not None for utterance in utterances)
    tell(f"Fitted to {used:,} of {len(utterances):,} utterances. Use --confusions {args.output}.")
    return 0
