"""Decode for a brain-to-text rig, through its Redis streams."""

import argparse
import gc
import os
import time
from pathlib import Path
from typing import Any

from phonebeam import WFST_PARAMETERS, Decoder, OptionError
from phonebeam_app.commands.decoder_arguments import (
    add_columns_argument,
    add_decoder_arguments,
    given_flags,
    settings_of,
    tell_guesses,
)
from phonebeam_app.commands.interrupt import on_interrupt
from phonebeam_app.commands.output import tell
from phonebeam_app.commands.typist import add_type_argument, typing_if

_URL_VARIABLE = "PHONEBEAM_REDIS_URL"
_STREAMS = {"input_stream": "input", "partial_output_stream": "partial", "final_output_stream": "final"}
_WHOLE_NUMBERS = ("max_active", "min_active", "nbest", "top_candidates_to_augment")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    rig = parser.add_argument_group("Redis")
    rig.add_argument("--redis_ip", "--redis-ip", metavar="IP", help="default: 127.0.0.1")
    rig.add_argument("--redis_port", "--redis-port", type=int, metavar="N", help="default: 6379")
    rig.add_argument("--redis_url", "--redis-url", metavar="URL", help=f"instead of those; or set {_URL_VARIABLE}")
    for name in _STREAMS:
        rig.add_argument(f"--{name}", metavar="NAME", help="if it is not the usual one")
    wfst = parser.add_argument_group("the WFST decoder's flags")
    wfst.add_argument("--lm_path", type=Path, metavar="PATH", help="a model folder, or an ARPA or KenLM file")
    wfst.add_argument("--do_opt", action="store_true", help="use an LLM: that of --llm, or the default")
    wfst.add_argument("--gpu_number", type=int, metavar="N", help="for the LLM")
    wfst.add_argument("--opt_cache_dir", metavar="DIR", help="ignored")
    wfst.add_argument("--rescore", dest="wfst_rescore", action="store_const", const=1, help="ignored")
    for name in WFST_PARAMETERS:
        if name != "rescore":
            number_type = int if name in _WHOLE_NUMBERS else float
            wfst.add_argument(f"--{name}", dest=f"wfst_{name}", type=number_type, metavar="N")
    add_type_argument(parser)
    add_columns_argument(parser)
    add_decoder_arguments(parser)


def run(args: argparse.Namespace) -> int:
    began = time.monotonic()  # a client need not wait for the model to load
    from phonebeam.rig import Service, Streams, redis_client

    if args.redis_url and (args.redis_ip or args.redis_port):
        raise OptionError("Give either --redis_url, or --redis_ip and --redis_port.")
    address = args.redis_url or args.redis_ip
    if not address and not args.redis_port:
        address = os.environ.get(_URL_VARIABLE)
    client = redis_client(address or "127.0.0.1", args.redis_port or 6379)
    streams = Streams(**{_STREAMS[flag]: name for flag, name in given_flags(args, _STREAMS).items()})
    flags = given_flags(args, (f"wfst_{name}" for name in WFST_PARAMETERS))
    parameters = {name.removeprefix("wfst_"): value for name, value in flags.items()}
    with typing_if(args.type) as type_sentence:
        decoder = Decoder.load(**_settings(args))
        tell_guesses(decoder)
        service = Service(
            decoder,
            client,
            streams,
            columns=args.columns,
            parameters=parameters,
            since=began,
            on_sentence=type_sentence,
        )
        gc.freeze()  # or a frame would now and then wait while the collector looks through all that has loaded
        with on_interrupt(service.stop):
            service.run()
    return 0


def _settings(args: argparse.Namespace) -> dict[str, Any]:
    settings = settings_of(args)
    if args.lm_path and args.lm_path.expanduser().is_file():
        settings["lm"] = args.lm_path
    elif args.lm_path:
        settings["model"] = args.lm_path
    if args.do_opt and not settings.get("llm"):
        settings["llm"] = "default"
    if args.opt_cache_dir:
        tell("--opt_cache_dir is ignored. Models are kept in the Hugging Face cache, which HF_HOME moves.")
    if args.gpu_number is not None and settings.get("llm") and _has_gpu():
        settings.setdefault("llm_device", f"cuda:{args.gpu_number}")
    elif args.gpu_number is not None:
        tell("--gpu_number has no effect without an LLM and a GPU.")
    return settings


def _has_gpu() -> bool:
    try:
        import torch
    except ImportError:  # loading the LLM says what to install
        return False
    return torch.cuda.is_available()
