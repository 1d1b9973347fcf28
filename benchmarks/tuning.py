"""`tune` on a little dev data, several times over: what its options do to the test WER."""

import tempfile
from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate

import numpy as np

from common import data_parser, load_logits, print_table
from phonebeam import Decoder, Utterance
from phonebeam.training import evaluate, tune

WORD_COUNTS = (50, 200, 600, 2000)
SEEDS = 4


def rows(decoder: Decoder, dev: list[Utterance], test: list[Utterance]) -> Iterator[list[object]]:
    default_wer = evaluate(decoder, test).wer
    for words in WORD_COUNTS:
        wers = []
        changed = 0
        for seed in range(SEEDS):
            shuffled = [dev[index] for index in np.random.default_rng(seed).permutation(len(dev))]
            totals = accumulate(len((utterance.reference or "").split()) for utterance in shuffled)
            count = bisect_left(list(totals), words) + 1  # the fewest utterances that have this many words
            with tempfile.TemporaryDirectory() as work:
                options = tune(decoder, shuffled[:count], work, seed=seed).options
            if options:
                changed += 1
                wers.append(evaluate(decoder.with_options(**options), test).wer)
            else:
                wers.append(default_wer)
        yield [words, f"{changed} of {SEEDS}", default_wer, min(wers), max(wers)]


def main() -> None:
    data = data_parser(__doc__).parse_args().data
    decoder = Decoder.load()
    # Weights that are far off show that a real gain is still taken.
    starts = {"the defaults": decoder, "lm_weight 1.5": decoder.with_options(lm_weight=1.5)}
    for level, start in (("hard", "the defaults"), ("medium", "the defaults"), ("hard", "lm_weight 1.5")):
        dev = load_logits(data, "dev", level).utterances()
        test = load_logits(data, "test", level).utterances()
        header = [f"Words of dev-{level}, from {start}", "Options changed", "Test WER % before", "Lowest after"]
        print_table([*header, "Highest after"], rows(starts[start], dev, test))


if __name__ == "__main__":
    main()
