"""Merged models: what they gain, what one failed model costs, and the time that ten models take."""

import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from common import data_parser, load_logits, print_table
from phonebeam import Decoder, Utterance, read_utterances
from phonebeam.training import evaluate, tune
from phonebeam.training.error_rates import word_errors

TIMED = 60
# The stretch of its output that a cut model keeps.
CUTS = {
    "first 10%": (0, 0.1),
    "first 50%": (0, 0.5),
    "first 80%": (0, 0.8),
    "first 93%": (0, 0.93),
    "last 50%": (0.5, 1),
    "last 80%": (0.2, 1),
    "last 93%": (0.07, 1),
}
FAILURES = (*CUTS, "a gap of 40%", "noise", "untrained", "blank", "another utterance")

Output = str | NDArray[np.float32]


def files_of(data: Path, person: str, split: str) -> dict[str, list[Utterance]]:
    return {end: read_utterances(data / "brain_to_text" / f"{person}-{split}{end}") for end in (".tsv", "-second.tsv")}


def model_sets(data: Path, split: str) -> dict[str, tuple[list[list[Output]], list[str]]]:
    """For each set, every utterance's outputs, and the references."""
    ten = [read_utterances(data / "brain_to_text" / "t12-ten" / f"{split}-{number}.tsv") for number in range(10)]
    strings = {f"{person}, 2": list(files_of(data, person, split).values()) for person in ("t15", "t12")}
    strings |= {"t12, 3": ten[:3], "t12, 10": ten}
    sets: dict[str, tuple[list[list[Output]], list[str]]] = {}
    for name, files in strings.items():
        rows: list[list[Output]] = [[one.phonemes or "" for one in row] for row in zip(*files, strict=True)]
        sets[name] = (rows, [one.reference or "" for one in files[0]])
    medium, hard = (load_logits(data, split, level) for level in ("medium", "hard"))
    sets["logits, 2"] = ([list(pair) for pair in zip(medium.logits, hard.logits, strict=True)], medium.references)
    return sets


def failed(output: Output, failure: str, another: Output, decoder: Decoder, rng: np.random.Generator) -> Output:
    """A synthetic failure of a real output. An untrained model repeats a few tokens, whatever is said."""
    if failure == "another utterance":
        return another
    is_string = isinstance(output, str)
    steps: Any = output.split() if isinstance(output, str) else output
    if failure in CUTS:
        start, end = (round(share * len(steps)) for share in CUTS[failure])
        return " ".join(steps[start:end]) if is_string else steps[start:end]
    if failure == "a gap of 40%":
        kept = [*steps[: round(0.3 * len(steps))], *steps[round(0.7 * len(steps)) :]]
        return " ".join(kept) if is_string else np.array(kept)
    tokens = decoder.model.tokens
    logits = rng.normal(0, 1, (len(steps), len(tokens))).astype(np.float32)
    if failure == "noise":
        logits *= rng.uniform(1, 5)
    elif failure == "untrained":
        logits = 0.1 * logits + rng.normal(0, 0.2, len(tokens)).astype(np.float32)
    else:
        logits[:, tokens.blank] += 20
    return " ".join(tokens.names[token] for token in logits.argmax(axis=1)) if is_string else logits


def measured(decoder: Decoder, rows: Sequence[Sequence[Output | None]], references: Sequence[str]) -> list[float]:
    """The WER, and the share of utterances in which a model is left out, both in percent."""
    errors = words = noticed = 0
    for row, reference in zip(rows, references, strict=True):
        result = decoder.decode_merged(row, columns="model")
        spoken = decoder.normaliser(reference)
        errors += word_errors(spoken, result.text, decoder.normaliser)
        words += len(spoken)
        noticed += any("left out" in notice for notice in result.notices)
    return [100 * errors / words, 100 * noticed / len(rows)]


def ordinary(decoder: Decoder, data: Path, split: str) -> Iterator[list[object]]:
    for name, (rows, references) in model_sets(data, split).items():
        yield [name, *measured(decoder, rows, references)]


def failures(decoder: Decoder, data: Path, split: str, every: int) -> Iterator[list[object]]:
    """The last model of each set fails, and takes each position in turn."""
    for name, (rows, references) in model_sets(data, split).items():
        step = every * max(len(rows[0]) // 3, 1)  # ten models are slow
        rows = rows[::step]
        references = references[::step]
        without, _ = measured(decoder, [[*row[:-1], None] for row in rows], references)
        cells = []
        for failure in FAILURES:
            rng = np.random.default_rng(0)
            spoiled = [row[:-1] for row in rows]
            for index, row in enumerate(rows):
                output = failed(row[-1], failure, rows[index - 1][-1], decoder, rng)
                spoiled[index].insert(index % len(row), output)
            wer, noticed = measured(decoder, spoiled, references)
            cells.append(f"{wer - without:+.2f} ({noticed:.0f}%)")
        yield [name, without, *cells]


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
    parser = data_parser(__doc__)
    parser.add_argument("table", nargs="?", choices=["ordinary", "failures", "tuned", "times"], help="by default, all")
    parser.add_argument("--every", type=int, default=1, help="for failures, take every nth utterance")
    args = parser.parse_args()
    decoder = Decoder.load()
    decoder.decode_merged(["AY", "AY"])  # compiles
    given = (decoder, args.data, args.split)
    tables = {
        "ordinary": (["Set, models", "WER %", "A model is left out, %"], ordinary(*given)),
        "failures": (["Set, models", "Without it, WER %", *FAILURES], failures(*given, args.every)),
        "tuned": ([args.split, "First, WER %", "Second", "Merged", "Weights from dev", "With those"], accuracy(*given)),
        "times": (["Ten models", "One, ms", "Merged, ms", "Ratio"], times(*given)),
    }
    for name, (header, rows) in tables.items():
        if args.table in (None, name):
            print_table(header, rows)


if __name__ == "__main__":
    main()
