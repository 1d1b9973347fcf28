"""Decode logits or phoneme strings to words."""

import argparse
from collections.abc import Callable
from functools import cache
from pathlib import Path

from tqdm import tqdm

from phonebeam import Decoder, LogitsError, MissingFileError, OptionError, Result, Utterance, read_utterances
from phonebeam_app.commands.decoder_arguments import (
    add_columns_argument,
    add_decoder_arguments,
    add_session_arguments,
    load_decoder,
    load_hotwords,
    usable_context,
)
from phonebeam_app.commands.output import print_result, tell

_CAUSES_SHOWN = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="*", type=Path, metavar="FILE")
    parser.add_argument("--phonemes", metavar="STRING", help='decode this instead, such as "HH AY SIL DH EH R"')
    parser.add_argument(
        "--format",
        choices=["text", "display", "json"],
        default="text",
        help="id<TAB>text; the same with the LLM's capitals and punctuation; or a JSON object a line with everything",
    )
    add_columns_argument(parser)
    add_session_arguments(parser)
    parser.add_argument("--rolling-context", action="store_true", help="add each sentence to the context of the next")
    add_decoder_arguments(parser)


def run(args: argparse.Namespace) -> int:
    """A bad file or utterance is reported, and the others are still decoded."""
    if bool(args.files) == (args.phonemes is not None):
        raise OptionError("Give either files or --phonemes.")
    reader = _Reader(load_decoder(args), args)
    if args.phonemes is not None:
        typed = Utterance.from_phonemes("typed", args.phonemes)
        print_result(typed.id, reader.decoding([typed], "typed")(typed), args.format)
    failed = False
    for file in args.files:
        try:
            utterances = read_utterances(file)
        except (LogitsError, MissingFileError) as error:
            tell(f"phonebeam: {error}")
            failed = True
            continue
        decode = reader.decoding(utterances, str(file))
        refused: dict[str, list[str]] = {}
        # The bar shows on a terminal only.
        for utterance in tqdm(utterances, desc=file.name, unit=" utterances", disable=None, leave=False):
            try:
                print_result(utterance.id, decode(utterance), args.format)
            except LogitsError as error:
                refused.setdefault(str(error), []).append(utterance.id)
        for cause, names in list(refused.items())[:_CAUSES_SHOWN]:
            others = f" and {len(names) - 1} more" if len(names) > 1 else ""
            tell(f"phonebeam: {file}, {names[0]}{others}: {cause}")
        if len(refused) > _CAUSES_SHOWN:
            tell(f"phonebeam: {file}: {sum(map(len, refused.values())):,} utterances were refused in all.")
        failed |= bool(refused)
    return int(failed)


class _Reader:
    """One session for logits and one for phoneme strings, so that a rolling context goes on from file to file."""

    def __init__(self, decoder: Decoder, args: argparse.Namespace) -> None:
        self._decoder, self._columns = decoder, args.columns
        hotwords, self._context = load_hotwords(args, decoder), usable_context(args, decoder)
        self._session = cache(
            lambda phonemes: (decoder.for_phonemes if phonemes else decoder).session(
                hotwords=hotwords, rolling_context=args.rolling_context, columns="model"
            )
        )

    def decoding(self, utterances: list[Utterance], source: str) -> Callable[[Utterance], Result]:
        """Says once what there is to say about the whole file."""
        decoder = self._decoder
        order = decoder.find_columns([one.logits for one in utterances], self._columns)
        unused = not decoder.llm and any(one.context for one in utterances)
        for notice in (*order.notices, *["Its contexts have no effect without --llm."] * unused):
            tell(f"{source}: {notice}")

        def decode(utterance: Utterance) -> Result:
            session = self._session(utterance.phonemes is not None)
            session.set_context((utterance.context or self._context) if decoder.llm else None)
            return session.finish(decoder.frames_of(utterance, order))

        return decode
