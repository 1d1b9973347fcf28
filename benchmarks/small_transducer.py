"""Every search, LM and kind of fusion on the bundled RNN-T, at its default weights. `tune` finds those on dev."""

import itertools
import time
from collections.abc import Iterator
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from common import print_table, take_turns
from phonebeam.training import word_error_rate
from phonebeam.transducer import TokenModel, TransducerDecoder, load_token_lm, load_transducer
from transducer_data import Speech, cached_parser, load_speech, texts_of


class System(NamedTuple):
    search: str
    lm: str | None = None
    lm_type: str = "shallow"
    blank_scoring: str = "scaled"
    beam_size: int = 4
    lm_alpha: float | None = None  # None is the default
    lm_beta: float | None = None


FUSIONS = ("shallow", "ilme", "lodr")
SYSTEMS = [
    *(System(search) for search in ("greedy", "alsd", "aes")),
    *(System(*row) for row in itertools.product(("greedy", "alsd", "aes"), ("ngram", "lstm"), FUSIONS)),
    *(System("alsd", "ngram", fusion, "plain") for fusion in FUSIONS),
    System("alsd", "ngram", "lodr", beam_size=16),
]
STEP = 0.2
BLOCK = 48  # utterances, after which the next system has its turn

MODEL = load_transducer()


@cache
def lm_named(name: str | None) -> TokenModel | None:
    return load_token_lm(f"bundled-{name}", MODEL) if name else None


def decoder_of(system: System) -> TransducerDecoder:
    options: dict[str, Any] = {name: value for name, value in system._asdict().items() if value is not None}
    return TransducerDecoder.load(MODEL, lm=lm_named(options.pop("lm", None))).with_options(**options)


def hill_climb(system: System, speech: Speech) -> list[object]:
    """Step to a better neighbour until there is none."""
    wers: dict[System, float] = {}
    while True:
        start = decoder_of(system).options
        system = system._replace(lm_alpha=start.lm_alpha, lm_beta=start.lm_beta)
        moves = [(0, 0), (1, 0), (-1, 0)]
        if system.lm_type != "shallow":
            moves += [(0, 1), (0, -1), (1, 1), (-1, -1)]
        for alpha_steps, beta_steps in moves:
            alpha = round(start.lm_alpha + STEP * alpha_steps, 2)
            beta = round(start.lm_beta + STEP * beta_steps, 2)
            neighbour = system._replace(lm_alpha=alpha, lm_beta=beta)
            if min(alpha, beta) < 0 or neighbour in wers:
                continue
            wers[neighbour] = word_error_rate(speech.references, texts_of(decoder_of(neighbour), speech.outputs, 100))
            if wers[neighbour] < wers[system]:
                break
        best = min(wers, key=wers.__getitem__)
        if best == system:
            return [*system, wers[system]]
        system = best


def measure(speech: Speech) -> Iterator[list[object]]:
    decoders = [decoder_of(system) for system in SYSTEMS]
    for decoder in decoders:
        decoder.decode(speech.outputs[0])
    runs = take_turns([partial(texts_of, decoder) for decoder in decoders], speech.outputs, BLOCK)
    for system, decoder, run in zip(SYSTEMS, decoders, runs, strict=True):
        weights = decoder.options.lm_alpha, decoder.options.lm_beta
        yield [*system[:-2], *weights, word_error_rate(speech.references, run.outputs), 1000 * run.mean_seconds]


def streaming(speech: Speech, minutes: int = 30) -> Iterator[list[object]]:
    """One long utterance in chunks of two frames."""
    session = decoder_of(System("alsd", "ngram")).session()
    frames = np.concatenate(speech.outputs)
    frames = np.resize(frames, (round(60 * minutes / (MODEL.frame_seconds or 1)), frames.shape[1]))
    for part, stretch in enumerate(np.array_split(frames, 6), 1):
        began = time.process_time()
        for start in range(0, len(stretch), 2):
            session.feed(stretch[start : start + 2])
        yield [part * minutes // 6, 2000 * (time.process_time() - began) / len(stretch)]


def main() -> None:
    parser = cached_parser(__doc__)
    parser.add_argument("task", choices=["table", "tune", "stream"])
    args = parser.parse_args()
    speech = load_speech(args, MODEL, "dev" if args.task == "tune" else args.split)
    if args.task == "tune":
        print_table([*System._fields, "dev WER %"], (hill_climb(system, speech) for system in SYSTEMS if system.lm))
    elif args.task == "stream":
        decoder_of(System("alsd", "ngram")).decode(speech.outputs[0])
        print_table(["Up to minute", "ms a feed"], streaming(speech))
    else:
        print_table([*System._fields, "WER %", "ms an utterance"], measure(speech))


if __name__ == "__main__":
    main()
