"""Merged models: what they gain, what one failed model costs, and the time that ten models take."""

import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from common import data_parser, load_logits, load_strings, print_table
from phonebeam import Decoder, Utterance, read_utterances
from phonebeam.training import evaluate, tune
from phonebeam.training.error_rates import word_errors

TIMED_UTTERANCES = 60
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
GAP = "a gap of 40%"
FAILURES = (*CUTS, GAP, "noise", "untrained", "blank", "another utterance")

Output = str | NDArray[np.float32]


def files_of(data: Path, person: str, split: str) -> dict[str, list[Utterance]]:
    return {f"{suffix}.tsv": load_strings(data, person, split, suffix) for suffix in ("", "-second")}


def model_sets(data: Path, split: str) -> dict[str, tuple[list[list[Output]], list[str]]]:
    """For each set, every utterance's outputs, and the references."""
    ten = [read_utterances(data / "brain_to_text" / "t12-ten" / f"{split}-{number}.tsv") for number in range(10)]
    strings = {f"{person}, 2": list(files_of(data, person, split).values()) for person in ("t15", "t12")}
    strings |= {"t12, 3": ten[:3], "t12, 10": ten}
    sets: dict[str, tuple[list[list[Output]], list[str]]] = {}
    for name, files in strings.items():
        rows: list[list[Output]] = [[utterance.phonemes or "" for utterance in row] for row in zip(*files, strict=True)]
        sets[name] = (rows, [utterance.reference or "" for utterance in files[0]])
    medium, hard = (load_logits(data, split, level) for level in ("medium", "hard"))
    sets["logits, 2"] = ([list(pair) for pair in zip(medium.logits, hard.logits, strict=True)], medium.references)
    return sets


def cut(steps: Any, failure: str) -> list[Any]:
    """The frames or phonemes that are left after a cut or a gap."""
    if failure == GAP:
        return [*steps[: round(0.3 * len(steps))], *steps[round(0.7 * len(steps)) :]]
    start, end = CUTS[failure]
    return list(steps[round(start * len(steps)) : round(end * len(steps))])


def failed(output: Output, failure: str, another: Output, decoder: Decoder, rng: np.random.Generator) -> Output:
    """A synthetic failure of a real output. An untrained model repeats a few tokens, whatever is said."""
    if failure == "another utterance":
        return another
    if failure in (*CUTS, GAP):
        if isinstance(output, str):
            return " ".join(cut(output.split(), failure))
        return output[cut(range(len(output)), failure)]
    tokens = decoder.model.tokens
    length = len(output.split()) if isinstance(output, str) else len(output)
    logits = rng.normal(0, 1, (length, len(tokens))).astype(np.float32)
    if failure == "noise":
        logits *= rng.uniform(1, 5)
    elif failure == "untrained":
        logits = 0.1 * logits + rng.normal(0, 0.2, len(tokens)).astype(np.float32)
    else:
        logits[:, tokens.blank] += 20
    if isinstance(output, str):
        return " ".join(tokens.names[token] for token in logits.argmax(axis=1))
    return logits


def measure(decoder: Decoder, rows: Sequence[Sequence[Output | None]], references: Sequence[str]) -> list[float]:
    """The WER, and the share of utterances in which a model is left out, both in percent."""
    errors = 0
    words = 0
    noticed = 0
    for row, reference in zip(rows, references, strict=True):
        result = decoder.decode_merged(row, columns="model")
        spoken = decoder.normaliser(reference)
        errors += word_errors(reference, result.text, decoder.normaliser)
        words += len(spoken)
        noticed += any("left out" in notice for notice in result.notices)
    return [100 * errors / words, 100 * noticed / len(rows)]


def ordinary(decoder: Decoder, data: Path, split: str) -> Iterator[list[object]]:
    for name, (rows, references) in model_sets(data, split).items():
        yield [name, *measure(decoder, rows, references)]


def failures(decoder: Decoder, data: Path, split: str, every: int) -> Iterator[list[object]]:
    """The last model of each set fails, and takes each position in turn."""
    for name, (rows, references) in model_sets(data, split).items():
        step = every * max(len(rows[0]) // 3, 1)  # ten models are slow
        rows = rows[::step]
        references = references[::step]
        without, _ = measure(decoder, [[*row[:-1], None] for row in rows], references)
        cells = []
        for failure in FAILURES:
            rng = np.random.default_rng(0)
            with_failure = [row[:-1] for row in rows]
            for index, row in enumerate(rows):
                output = failed(row[-1], failure, rows[index - 1][-1], decoder, rng)
                with_failure[index].insert(index % len(row), output)
            wer, noticed = measure(decoder, with_failure, references)
            cells.append(f"{wer - without:+.2f} ({noticed:.0f}%)")
        yield [name, without, *cells]


def accuracy(decoder: Decoder, data: Path, split: str) -> Iterator[list[object]]:
    for person in ("t15", "t12"):
        files = files_of(data, person, split)
        merged = decoder.merged(files).utterances
        dev = decoder.merged(files_of(data, person, "dev")).utterances
        with tempfile.TemporaryDirectory() as work:
            tuned = decoder.with_options(**tune(decoder, dev, work, trials=1).options)
        alone = [evaluate(decoder, utterances).wer for utterances in files.values()]
        yield [person, *alone, evaluate(decoder, merged).wer, tuned.options.merge_weights, evaluate(tuned, merged).wer]


def times(decoder: Decoder, data: Path, split: str) -> Iterator[list[object]]:
    """The ten are synthetic: the two sets of logits in turn with noise added, and the two sets of strings in turn."""
    rng = np.random.default_rng(0)
    medium, hard = (load_logits(data, split, level).logits[:TIMED_UTTERANCES] for level in ("medium", "hard"))
    noisy_logits = []
    for pair in zip(medium, hard, strict=True):
        noisy_logits.append([frames + rng.normal(0, 0.5, frames.shape) for frames in 5 * pair])
    first, second = (file[:TIMED_UTTERANCES] for file in files_of(data, "t15", split).values())
    strings = [[utterance.phonemes for utterance in 5 * pair] for pair in zip(first, second, strict=True)]
    cases: list[tuple[str, list[list[Any]], Callable[[Any], object]]] = [
        ("logits", noisy_logits, decoder.decode),
        ("strings", strings, decoder.decode_phonemes),
    ]
    for name, groups, decode_alone in cases:
        seconds = np.zeros(2)
        for group in groups:
            began = time.process_time()
            decoder.decode_merged(group)
            between = time.process_time()
            list(map(decode_alone, group))
            seconds += (time.process_time() - between) / len(group), between - began
        yield [name, *(1000 * seconds / TIMED_UTTERANCES), seconds[1] / seconds[0]]


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("table", nargs="?", choices=["ordinary", "failures", "tuned", "times"], help="by default, all")
    parser.add_argument("--every", type=int, default=1, help="for failures, take every nth utterance")
    args = parser.parse_args()
    decoder = Decoder.load()
    decoder.decode_merged(["AY", "AY"])  # compiles
    inputs = (decoder, args.data, args.split)
    tables = {
        "ordinary": (["Set, models", "WER %", "A model is left out, %"], ordinary(*inputs)),
        "failures": (["Set, models", "Without it, WER %", *FAILURES], failures(*inputs, args.every)),
        "tuned": (
            [args.split, "First, WER %", "Second", "Merged", "Weights from dev", "With those"],
            accuracy(*inputs),
        ),
        "times": (["Ten models", "One, ms", "Merged, ms", "Ratio"], times(*inputs)),
    }
    for name, (header, rows) in tables.items():
        if args.table in (None, name):
            print_table(header, rows)


if __name__ == "__main__":
    main()
