"""Every search, LM and kind of fusion on the bundled RNN-T. `tune` finds each row's weights on dev."""

import itertools
import time
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from common import print_table
from phonebeam.training import word_error_rate
from phonebeam.transducer import TokenModel, TransducerDecoder, load_token_lm, load_transducer
from transducer_data import Speech, cached_parser, load_speech, texts_of


class System(NamedTuple):
    search: str
    lm: str | None = None
    lm_type: str = "shallow"
    blank_scoring: str = "scaled"
    lm_alpha: float = 0.0
    lm_beta: float = 0.0
    beam_size: int = 4


SYSTEMS = [
    System("greedy"),
    System("greedy", "ngram", lm_alpha=0.5),
    System("greedy", "lstm", lm_alpha=0.5),
    System("alsd"),
    System("aes"),
    System("alsd", "ngram", "shallow", "scaled", 1.0),
    System("alsd", "ngram", "shallow", "plain", 0.5),
    System("alsd", "ngram", "ilme", "scaled", 1.2, 0.7),
    System("alsd", "ngram", "ilme", "plain", 0.8, 0.3),
    System("alsd", "ngram", "lodr", "scaled", 1.6, 0.7),
    System("alsd", "ngram", "lodr", "plain", 1.2, 1.0),
    System("alsd", "lstm", "shallow", "scaled", 0.6),
    System("alsd", "lstm", "ilme", "scaled", 1.4, 0.7),
    System("alsd", "lstm", "lodr", "scaled", 1.4, 1.1),
    System("aes", "ngram", "shallow", "scaled", 0.4),
    System("aes", "ngram", "ilme", "scaled", 1.2, 0.7),
    System("aes", "ngram", "lodr", "scaled", 1.0, 0.7),
    System("aes", "lstm", "shallow", "scaled", 0.4),
    System("alsd", "ngram", "lodr", "scaled", 1.6, 0.7, beam_size=16),
]
STEP = 0.2
TURN = 48  # utterances, after which the next system has its turn

MODEL = load_transducer()


@cache
def lm_named(name: str | None) -> TokenModel | None:
    return load_token_lm(f"bundled-{name}", MODEL) if name else None


def decoder_of(system: System) -> TransducerDecoder:
    options: dict[str, Any] = system._asdict()
    return TransducerDecoder.load(MODEL, lm=lm_named(options.pop("lm"))).with_options(**options)


def tuned(system: System, speech: Speech) -> list[object]:
    """Step to a better neighbour until there is none."""
    tried: dict[System, float] = {}
    while True:
        moves = [(0, 0), (1, 0), (-1, 0), *([(0, 1), (0, -1), (1, 1), (-1, -1)] * (system.lm_type != "shallow"))]
        for more_alpha, more_beta in moves:
            alpha, beta = round(system.lm_alpha + STEP * more_alpha, 2), round(system.lm_beta + STEP * more_beta, 2)
            if min(alpha, beta) >= 0 and (other := system._replace(lm_alpha=alpha, lm_beta=beta)) not in tried:
                tried[other] = word_error_rate(speech.references, texts_of(decoder_of(other), speech.outputs, 100))
                if tried[other] < tried[system]:
                    break
        if (best := min(tried, key=tried.__getitem__)) == system:
            return [*system, tried[system]]
        system = best


def measured(speech: Speech) -> Iterator[list[object]]:
    decoders = [decoder_of(system) for system in SYSTEMS]
    texts: list[list[str]] = [[] for _ in SYSTEMS]
    seconds = [0.0] * len(SYSTEMS)
    for decoder in decoders:
        decoder.decode(speech.outputs[0])
    for start, place in itertools.product(range(0, len(speech.ids), TURN), range(len(SYSTEMS))):
        began = time.process_time()
        texts[place] += texts_of(decoders[place], speech.outputs[start : start + TURN])
        seconds[place] += time.process_time() - began
    for system, own, spent in zip(SYSTEMS, texts, seconds, strict=True):
        yield [*system, word_error_rate(speech.references, own), 1000 * spent / len(own)]


def main() -> None:
    parser = cached_parser(__doc__)
    parser.add_argument("task", choices=["table", "tune"])
    args = parser.parse_args()
    speech = load_speech(args, MODEL, "dev" if args.task == "tune" else args.split)
    if args.task == "tune":
        print_table([*System._fields, "dev WER %"], (tuned(system, speech) for system in SYSTEMS if system.lm))
    else:
        print_table([*System._fields, "WER %", "ms an utterance"], measured(speech))


if __name__ == "__main__":
    main()
