"""What `evaluate` and `tune` share: files with references, and either kind of decoder."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from phonebeam import Decoder, OptionError, Utterance, read_utterances, with_references
from phonebeam.training import scorable
from phonebeam_app.commands.decoder_arguments import (
    add_columns_argument,
    add_either_decoders_arguments,
    add_merge_argument,
    add_session_arguments,
    merged_utterances,
    settings_of,
)
from phonebeam_app.commands.output import tell
from phonebeam_app.commands.transducer_inputs import TransducerInputs

if TYPE_CHECKING:
    from phonebeam.transducer import TransducerDecoder


class ScoredInputs(NamedTuple):
    """The utterances have references, and their columns are in the model's order."""

    decoder: "Decoder | TransducerDecoder"
    utterances: list[Utterance]
    settings: dict[str, Any]
    notices: tuple[str, ...]


def add_scored_arguments(parser: argparse.ArgumentParser, needs_files: bool = True) -> None:
    parser.add_argument("files", nargs="+" if needs_files else "*", type=Path, metavar="FILE")
    parser.add_argument("--references", type=Path, metavar="FILE", help="the right texts, if the files hold none")
    add_merge_argument(parser)
    add_columns_argument(parser)
    add_session_arguments(parser)
    add_either_decoders_arguments(parser)


def load_scored(args: argparse.Namespace, defaults: dict[str, Any] | None = None) -> ScoredInputs:
    settings = (defaults or {}) | settings_of(args, args.transducer)
    decoder: Decoder | TransducerDecoder
    if args.transducer and args.merge:
        raise OptionError("--merge cannot go with --transducer.")
    if args.transducer:
        inputs = TransducerInputs(settings)
        decoders, files = zip(*map(inputs.read, args.files), strict=True)
        if len(set(decoders)) > 1:
            raise OptionError("Several transducer files need one model for all: name it with --model.")
        decoder = decoders[0]
    elif stray := next((path for path in args.files if path.suffix.lower() == ".safetensors"), None):
        raise OptionError(f"{stray} is for a transducer. Add --transducer.")
    else:
        files = tuple(map(read_utterances, args.files))
        decoder = Decoder.load(**settings)
    names, utterances, notices = args.files, [], []
    if args.merge and isinstance(decoder, Decoder):
        merged = merged_utterances(args, decoder, files)
        names, files, notices = ["the merged files"], (merged.utterances,), list(merged.notices)
    every = [one for file in files for one in file]
    remaining = iter(with_references(every, args.references) if args.references else every)
    for path, file in zip(names, files, strict=True):
        own = [next(remaining) for _ in file]
        if len(files) > 1 and all(one.reference is None for one in own):
            notices.append(f"{path} has no references, and is left out.")
        else:
            usable, said = scorable(decoder, own, args.columns)
            utterances += usable
            notices += [f"{path}: {notice}" for notice in said]
    if not decoder.llm and (args.context or any(one.context for one in utterances)):
        notices.append("Contexts have no effect without --llm.")
    for notice in notices:
        tell(notice)
    return ScoredInputs(decoder, utterances, settings, tuple(notices))
