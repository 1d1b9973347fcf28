"""Tune on the dev sets, one value at a time, until none improves the mean WER.

The weights are tuned on the frames as they are. With --targets, it is what adapting brings frames to, on the same
frames and on copies with a biased blank or without silences.
"""

from collections.abc import Callable
from functools import cache
from statistics import mean
from typing import Any
from unittest import mock

from common import data_parser, load_logits
from phonebeam import Decoder
from phonebeam.ctc.inputs import emissions
from phonebeam.training import word_error_rate
from robustness import moved, without_silences

WEIGHTS = {
    "lm_weight": [3.0, 3.5, 4.0, 4.5, 5.0, 5.5],
    "word_score": [0.0, 1.0, 2.0, 3.0, 4.0],
    "sil_score": [0.0, -1.0, -2.0, -3.0, -4.0],
    "blank_penalty": [1.0, 1.5, 2.0, 3.0, 4.0, 6.0],
}
TARGETS = {
    "spread": [3.8, 4.15, 4.5, 4.9],  # a lower one makes the search slower
    "deepest": [16.0, 18.0, 21.0],
    "lead_gain": [1.0, 1.4, 1.7, 2.0],
    "blank_score": [0.0, -0.4, -0.8],
    "sil_score": [-1.0, -1.5, -2.5],
    "missing_sil_score": [-0.5, -1.3, -3.0],
}


def descend(error: Callable[..., float], start: Any, choices: dict[str, list[float]]) -> None:
    best, previous = {name: getattr(start, name) for name in choices}, None
    while best != previous:
        previous = best
        for name, values in choices.items():
            best = min([best, *(best | {name: value} for value in values)], key=lambda tried: error(**tried))
            print(f"{error(**best):.2f}% {best}", flush=True)


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("--targets", action="store_true")
    args = parser.parse_args()
    sets, decoder = [load_logits(args.data, "dev", level) for level in ("hard", "medium")], Decoder.load(n_best=1)
    changes: list[Callable[[Any], Any]] = [lambda logits: logits]
    if args.targets:
        changes += [lambda logits: moved(logits, 3), lambda logits: moved(logits, -3), without_silences]

    def mean_error(tried: Decoder) -> float:
        runs = ((data, tried.decode_batch(list(map(change, data.logits)))) for data in sets for change in changes)
        return mean(word_error_rate(data.references, (result.text for result in results)) for data, results in runs)

    def error_with_targets(**targets: float) -> float:
        with mock.patch.object(emissions, "TARGETS", emissions.TARGETS._replace(**targets)):
            return mean_error(decoder)

    def error_with_weights(**weights: Any) -> float:
        return mean_error(decoder.with_options(**weights))

    if args.targets:
        descend(cache(error_with_targets), emissions.TARGETS, TARGETS)
    else:
        descend(cache(error_with_weights), decoder.options, WEIGHTS)


if __name__ == "__main__":
    main()
