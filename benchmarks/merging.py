"""Two brain-to-text models merged, and the time that ten models take."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from common import data_parser, load_logits, print_table
from phonebeam import Decoder, Utterance, read_utterances
from phonebeam.training import evaluate, tune

TIMED = 60


def files_of(data: Path, person: str, split: str) -> dict[str, list[Utterance]]:
    return {end: read_utterances(data / "brain_to_text" / f"{person}-{split}{end}") for end in (".tsv", "-second.tsv")}


def accuracy(decoder: Decoder, data: Path, split: str) -> Iterator[list[object]]:
    for person in ("t15", "t12"):
        files = files_of(data, person, split)
        merged, dev = (decoder.merged(own).utterances for own in (files, files_of(data, person, "dev")))
        with tempfile.TemporaryDirectory() as work:
            tuned = decoder.with_options(**tune(decoder, dev, work, trials=1).options)
        alone = [evaluate(decoder, utterances).wer for utterances in files.values()]
        yield [person, *alone, evaluate(decoder, merged).wer, tuned.options.merge_weights, evaluate(tuned, merged).wer]


def times(decoder: Decoder, data: Path, split: str) -> Iterator[list[object]]:
    """The ten are synthetic: the two sets of logits in turn with noise added, and the two sets of strings in turn."""
    rng = np.random.default_rng(0)
    logits = zip(*(load_logits(data, split, level).logits[:TIMED] for level in ("medium", "hard")), strict=True)
    strings = zip(*(file[:TIMED] for file in files_of(data, "t15", split).values()), strict=True)
    for name, groups, alone in (
        ("logits", [[x + rng.normal(0, 0.5, x.shape) for x in 5 * pair] for pair in logits], decoder.decode),
        ("strings", [[one.phonemes for one in 5 * pair] for pair in strings], decoder.decode_phonemes),
    ):
        seconds = np.zeros(2)
        for group in groups:
            began = time.process_time()
            decoder.decode_merged(group)
            between = time.process_time()
            list(map(alone, group))
            seconds += (time.process_time() - between) / len(group), between - began
        yield [name, *(1000 * seconds / TIMED), seconds[1] / seconds[0]]


def main() -> None:
    args, decoder = data_parser(__doc__).parse_args(), Decoder.load()
    decoder.decode_merged(["AY", "AY"])  # compiles
    print_table(["Ten models", "One, ms", "Merged, ms", "Ratio"], times(decoder, args.data, args.split))
    header = [args.split, "First, WER %", "Second", "Merged", "Weights tuned on dev", "With those"]
    print_table(header, accuracy(decoder, args.data, args.split))


if __name__ == "__main__":
    main()
