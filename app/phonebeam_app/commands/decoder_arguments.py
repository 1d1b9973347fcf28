"""The arguments that choose a model and its options."""

import argparse
from collections.abc import Collection, Iterable, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from phonebeam import (
    COLUMN_ORDERS,
    DEFAULT_LLM,
    ENGINES,
    PRESETS,
    TRANSDUCER_PRESETS,
    Decoder,
    Merged,
    OptionError,
    Options,
    TransducerOptions,
    Utterance,
    read_config,
)
from phonebeam.io import read_session_config
from phonebeam_app.commands.output import tell

_GUESSES_SHOWN = 10
_SHARED = ("model", "lm", "hotwords", "llm", "llm_adapter", "llm_device", "llm_dtype")
_LEXICON = (
    "tokens",
    "lexicon",
    "engine",
    "preset",
    "confusions",
    "blank_token",
    "sil_token",
    "acoustic_scale",
    *(option.name for option in fields(Options)),
)
_TRANSDUCER = ("preset", "lodr_lm", "device", *(option.name for option in fields(TransducerOptions)))


def add_decoder_arguments(parser: argparse.ArgumentParser, presets: Iterable[str] = PRESETS) -> None:
    model = parser.add_argument_group("model")
    model.add_argument(
        "--model",
        metavar="DIR",
        help="folder with tokens.txt, lexicon.txt and an LM, or a transformers folder or Hub name (default: English)",
    )
    model.add_argument("--tokens", metavar="FILE", help="token list or tokenizer's file to use instead of the folder's")
    model.add_argument("--lexicon", metavar="FILE", help="lexicon to use instead of the folder's")
    model.add_argument(
        "--lm", metavar="FILE", help="KenLM binary or ARPA to use instead of the folder's; or bundled, or none"
    )
    model.add_argument("--blank-token", metavar="NAME", help="the blank in tokens.txt, if its name is unusual")
    model.add_argument("--sil-token", metavar="NAME", help="the token between words, if its name is unusual")
    model.add_argument("--engine", choices=ENGINES, help="default: numba")
    model.add_argument("--preset", choices=list(presets), help="a starting point for the options")
    model.add_argument("--confusions", metavar="JSON", help="for phoneme strings, from fit-confusions")
    _add_shared(model)
    options = parser.add_argument_group("options")
    add_option_flags(options, Options)
    options.add_argument(
        "--acoustic-scale", type=float, metavar="N", help="as in a WFST decoder: lm_weight is 2.303 / N"
    )


def add_transducer_arguments(parser: argparse.ArgumentParser) -> None:
    model = parser.add_argument_group("model")
    add_transducer_model(model)
    model.add_argument("--lm", metavar="FILE", help="a token LM, ARPA or text FST; or bundled-ngram or bundled-lstm")
    model.add_argument("--preset", choices=list(TRANSDUCER_PRESETS), help="a starting point for the options")
    _add_shared(model)
    _add_transducer_only(parser.add_argument_group("options"), known=())


def add_transducer_model(group: argparse._ActionsContainer) -> None:
    group.add_argument(
        "--model", metavar="NAME", help="an ONNX export's folder, a Parakeet model or a transducer file (default: ours)"
    )


def add_either_decoders_arguments(parser: argparse.ArgumentParser) -> None:
    add_decoder_arguments(parser, [*PRESETS, *TRANSDUCER_PRESETS])
    group = parser.add_argument_group("transducers", "--model, --lm and shared options then mean what they do there")
    group.add_argument("--transducer", action="store_true", help="use the decoder of `phonebeam transducer`")
    _add_transducer_only(group, known=_LEXICON)


def add_option_flags(group: argparse._ActionsContainer, options: Any, known: Collection[str] = ()) -> None:
    """A flag for each field of a class of options. Its value is None unless it is given."""
    for option in fields(options):
        if option.name in known:
            continue
        flag = f"--{option.name.replace('_', '-')}"
        help_text = f"{option.metadata['help']} (default: {option.default})"
        if isinstance(option.default, bool):
            group.add_argument(flag, action=argparse.BooleanOptionalAction, help=help_text)
        elif isinstance(option.default, tuple):
            group.add_argument(flag, type=numbers, metavar="N,N", help=help_text)
        elif isinstance(option.default, str):
            group.add_argument(flag, type=str.lower, choices=option.metadata["choices"], help=help_text)
        else:
            group.add_argument(flag, type=type(option.default), metavar="N", help=help_text)


def numbers(text: str) -> list[float]:
    return [float(part) for part in text.split(",")]


def given_flags(args: argparse.Namespace, names: Iterable[str]) -> dict[str, Any]:
    return {name: getattr(args, name) for name in names if getattr(args, name, None) is not None}


def settings_of(args: argparse.Namespace, transducer: bool = False) -> dict[str, Any]:
    """The config file's settings, overridden by the flags. Its context goes into `args`, if no flag gave one."""
    names = _TRANSDUCER if transducer else _LEXICON
    if "transducer" in args:  # only then are both decoders' flags there; `listen` has another --device
        for stray in given_flags(args, sorted({*_LEXICON, *_TRANSDUCER} - set(names))):
            relation = "cannot go with" if transducer else "needs"
            raise OptionError(f"--{stray.replace('_', '-')} {relation} --transducer.")
    config = {}
    if args.config:
        config = read_config(args.config, transducer=transducer)
        session = read_session_config(args.config, transducer=transducer)
        for name, value in session.items():
            if name not in args:
                tell(f"This command does not take the {name} of {args.config}.")
            elif getattr(args, name) is None:
                setattr(args, name, value)
        if not config and not session:
            section = "under" if transducer else "outside"
            tell(f"{args.config} has no effect: it has no settings {section} `transducer:`.")
    return config | given_flags(args, (*_SHARED, *names))


def load_decoder(args: argparse.Namespace) -> Decoder:
    return Decoder.load(**settings_of(args))


def _add_shared(group: argparse._ActionsContainer) -> None:
    group.add_argument("--config", metavar="YAML", help="any of these settings; the command line overrides it")
    group.add_argument("--hotwords", type=Path, metavar="FILE", help="words and phrases to favour")
    group.add_argument(
        "--llm", metavar="NAME", help=f'a causal LM on the Hub or in a folder; "default" is {DEFAULT_LLM}'
    )
    group.add_argument("--llm-adapter", metavar="NAME", help="a LoRA adapter for the LLM")
    group.add_argument("--llm-device", metavar="DEVICE", help="default: cuda if it works, else cpu")
    group.add_argument(
        "--llm-dtype",
        choices=["float32", "float16", "bfloat16", "int8"],
        help="default: int8 on a CPU, bfloat16 on a GPU that has it",
    )


def _add_transducer_only(group: argparse._ActionsContainer, known: Collection[str]) -> None:
    group.add_argument("--lodr-lm", metavar="FILE", help="for lodr: a bigram of the model's training transcripts")
    group.add_argument("--device", help="default: cuda if it works, else cpu")
    add_option_flags(group, TransducerOptions, known)


def add_columns_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--columns",
        default="auto",
        metavar="ORDER",
        help=f"of the logits: auto (the default), model, {', '.join(COLUMN_ORDERS)}, or a file that lists their tokens",
    )


def add_merge_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--merge", action="store_true", help="the files hold the same utterances, from several models")


def merged_utterances(args: argparse.Namespace, decoder: Decoder, files: Sequence[Sequence[Utterance]]) -> Merged:
    if len(set(args.files)) < len(args.files):
        raise OptionError("--merge was given a file twice.")
    return decoder.merged(dict(zip(map(str, args.files), files, strict=True)), args.columns)


def add_workers_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--workers", type=int, metavar="N", help="utterances decoded at once (default: one a core)")


def add_session_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--context", metavar="TEXT", help="earlier sentences, a topic or keywords, for the LLM")


def add_rolling_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--rolling-context", action=argparse.BooleanOptionalAction, help="add each sentence to the context of the next"
    )


def tell_guesses(decoder: Decoder) -> None:
    """Show the hotwords' pronunciations that were guessed."""
    hotwords = decoder.resolve_hotwords(decoder.hotwords)
    guessed = [hotword for hotword in hotwords if hotword.source == "guessed"]
    for hotword in guessed[:_GUESSES_SHOWN]:
        tell(f"Guessed how to say {hotword.text}: {' or '.join(hotword.pronunciations[:3])}")
    if len(guessed) > _GUESSES_SHOWN:
        tell(f"... and {len(guessed) - _GUESSES_SHOWN} more. `phonebeam hotwords FILE` lists them all.")


def usable_context(args: argparse.Namespace, decoder: Decoder) -> str | None:
    """The context, if there is an LLM to read it. Otherwise say so once, instead of with every result."""
    context: str | None = args.context
    if decoder.llm:
        return context
    if context:
        tell("--context has no effect without --llm.")
    return None
