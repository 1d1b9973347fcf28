"""What `evaluate` and `tune` share: files with references, and either kind of decoder."""

import argparse
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from phonebeam import Decoder, LogitsError, OptionError, Utterance, read_utterances, with_references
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


def load_scored(args: argparse.Namespace, defaults: dict[str, Any] | None = None, strict: bool = True) -> ScoredInputs:
    """`strict` is as for `scorable`."""
    settings = (defaults or {}) | settings_of(args, args.transducer)
    decoder, files = _load(args, settings)
    names = args.files
    notices: list[str] = []
    if args.merge and isinstance(decoder, Decoder):
        merged = merged_utterances(args, decoder, files)
        names = ["the merged files"]
        files = [merged.utterances]
        notices += merged.notices
    if args.references:
        referenced = iter(with_references(list(chain(*files)), args.references))
        files = [list(islice(referenced, len(file))) for file in files]
    utterances: list[Utterance] = []
    for name, file in zip(names, files, strict=True):
        if len(files) > 1 and all(utterance.reference is None for utterance in file):
            notices.append(f"{name} has no references, and is left out.")
        else:
            usable, file_notices = scorable(decoder, file, args.columns, strict)
            utterances += [item._replace(metadata={"file": str(name), **item.metadata}) for item in usable]
            notices += [f"{name}: {notice}" for notice in file_notices]
    if not utterances:
        raise LogitsError("No file has references. Give them with --references.")
    if not decoder.llm and (args.context or any(utterance.context for utterance in utterances)):
        notices.append("Contexts have no effect without --llm.")
    for notice in notices:
        tell(notice)
    return ScoredInputs(decoder, utterances, settings, tuple(notices))


def _load(
    args: argparse.Namespace, settings: dict[str, Any]
) -> "tuple[Decoder | TransducerDecoder, list[list[Utterance]]]":
    """The decoder, and each file's utterances."""
    if args.transducer:
        if args.merge:
            raise OptionError("--merge cannot go with --transducer.")
        decoders, files = zip(*map(TransducerInputs(settings).read, args.files), strict=True)
        if len(set(decoders)) > 1:
            raise OptionError("Several transducer files need one model for all: name it with --model.")
        return decoders[0], list(files)
    for path in args.files:
        if path.suffix.lower() == ".safetensors":
            raise OptionError(f"{path} is for a transducer. Add --transducer.")
    utterances = list(map(read_utterances, args.files))  # a bad file is refused before the model loads
    return Decoder.load(**settings), utterances
