"""Tune on the dev sets, one value at a time, until none improves the mean WER.

The weights are tuned on the frames as they are. With --targets, the targets of adapting are tuned, on the same
frames and on copies with a biased blank or without silences.
"""

import itertools
from collections.abc import Callable
from functools import cache
from statistics import mean
from typing import Any
from unittest import mock

from common import batch_texts, data_parser, load_logits
from phonebeam import Decoder
from phonebeam.ctc.inputs import emissions
from phonebeam.training import word_error_rate
from robustness import with_blank_bias, without_silences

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


def coordinate_descent(error: Callable[..., float], start: Any, choices: dict[str, list[float]]) -> None:
    best = {name: getattr(start, name) for name in choices}
    previous = None
    while best != previous:
        previous = best
        for name, values in choices.items():
            candidates = [best, *(best | {name: value} for value in values)]
            best = min(candidates, key=lambda candidate: error(**candidate))
            print(f"{error(**best):.2f}% {best}", flush=True)


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("--targets", action="store_true")
    args = parser.parse_args()
    sets = [load_logits(args.data, "dev", level) for level in ("hard", "medium")]
    decoder = Decoder.load(n_best=1)
    changes: list[Callable[[Any], Any]] = [lambda logits: logits]
    if args.targets:
        changes += [
            lambda logits: with_blank_bias(logits, 3),
            lambda logits: with_blank_bias(logits, -3),
            without_silences,
        ]

    def mean_error(system: Decoder) -> float:
        wers = []
        for data, change in itertools.product(sets, changes):
            texts = batch_texts(system, [change(logits) for logits in data.logits])
            wers.append(word_error_rate(data.references, texts))
        return mean(wers)

    def error_with_targets(**targets: float) -> float:
        with mock.patch.object(emissions, "TARGETS", emissions.TARGETS._replace(**targets)):
            return mean_error(decoder)

    def error_with_weights(**weights: Any) -> float:
        return mean_error(decoder.with_options(**weights))

    if args.targets:
        coordinate_descent(cache(error_with_targets), emissions.TARGETS, TARGETS)
    else:
        coordinate_descent(cache(error_with_weights), decoder.options, WEIGHTS)


if __name__ == "__main__":
    main()
