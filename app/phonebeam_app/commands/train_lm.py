"""Build a model folder from text and ARPAs, or mix a person's text into an existing model."""

import argparse
from dataclasses import fields, replace
from pathlib import Path

from phonebeam import OptionError
from phonebeam.training import Corpus, NgramOptions, Recipe, read_recipe, train_lm
from phonebeam_app.commands.decoder_arguments import add_option_flags, given_flags
from phonebeam_app.commands.output import tell


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "texts", nargs="*", type=Path, metavar="TEXT", help="text, a folder of it, or an ARPA to mix in"
    )
    parser.add_argument("--output", required=True, type=Path, metavar="DIR")
    parser.add_argument("--overwrite", action="store_true", help="replace a model folder that exists")
    parser.add_argument("--base", metavar="DIR", help='mix the text into this model folder, or into "bundled"')
    parser.add_argument("--base-lm", type=Path, metavar="FILE", help="the base's LM, if it has several or none")
    parser.add_argument("--weights", nargs="+", type=float, metavar="W", help="estimate each TEXT apart, and mix them")
    parser.add_argument("--orders", nargs="+", type=int, metavar="N", help="the same, with an order for each")
    parser.add_argument(
        "--language", metavar="CODE", help="such as es: espeak-ng then gives the tokens and the lexicon"
    )
    parser.add_argument("--tokens", type=Path, metavar="FILE", help="default: the bundled model's")
    parser.add_argument("--lexicon", type=Path, metavar="FILE", help="default: the bundled model's")
    parser.add_argument("--word-list", type=Path, metavar="FILE", help="more words for the lexicon")
    parser.add_argument("--held-out", type=Path, metavar="TEXT", help="report the perplexity on this")
    parser.add_argument("--leave-out", type=Path, metavar="TEXT", help="learn none of these sentences")
    parser.add_argument("--config", type=Path, metavar="YAML", help="a recipe; the command line overrides it")
    parser.add_argument("--data", type=Path, metavar="DIR", help="where the recipe's files are (default: beside it)")
    add_option_flags(parser, NgramOptions)


def run(args: argparse.Namespace) -> int:
    recipe = Recipe()
    if args.config:
        recipe = read_recipe(args.config, args.data)
    recipe = replace(
        recipe,
        corpora=_corpora(args) or recipe.corpora,
        options=recipe.options.with_changes(given_flags(args, (option.name for option in fields(NgramOptions)))),
        **given_flags(args, ("base", "base_lm", "tokens", "lexicon", "held_out", "leave_out", "word_list", "language")),
    )
    train_lm(recipe, args.output, overwrite=args.overwrite, tell=tell)
    tell(f"Done. Use --model {args.output}.")
    return 0


def _corpora(args: argparse.Namespace) -> tuple[Corpus, ...]:
    if not (args.weights or args.orders):
        return (Corpus(tuple(args.texts)),) if args.texts else ()
    weights = args.weights or [1.0] * len(args.texts)
    orders = args.orders or [None] * len(args.texts)
    if not len(args.texts) == len(weights) == len(orders):
        raise OptionError(f"--weights and --orders need one number for each of the {len(args.texts)} texts.")
    return tuple(
        Corpus((text,), weight, order) for text, weight, order in zip(args.texts, weights, orders, strict=True)
    )
