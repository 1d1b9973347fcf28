"""Default options on logits as other people's models give them: scaled, biased, without silences, or padded."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein

from common import LogitSet, data_parser, load_logits, print_table
from phonebeam import PRESETS, Decoder, spoken_words
from phonebeam.training import word_error_rate

Logits = NDArray[np.float32]

BLANK, SILENCE = 0, 1
BIASES = (-3, -1.5, 0, 1.5, 3)
SCALES = (0.3, 1, 2, 5)
LOST_RUN = 4  # words
GIVEN_OPTIONS: tuple[dict[str, Any], ...] = (
    {"lm_weight": 4.5},
    {"lm_weight": 3.5},
    {"blank_penalty": 9},
    {"lm_weight": 3.6, "word_score": 0, "blank_penalty": 4.7, "sil_score": -1.8},
)
TRIAL_TEXT = "they can pretty much get everybody there"


def moved(logits: Logits, bias: float, scale: float = 1) -> Logits:
    return np.asarray((logits + bias * (np.arange(logits.shape[1]) == BLANK)) * scale, np.float32)


def without_silences(logits: Logits) -> Logits:
    """The silence's probability goes to the blank."""
    changed = logits.copy()
    changed[:, BLANK] = np.logaddexp(logits[:, BLANK], logits[:, SILENCE])
    changed[:, SILENCE] = logits.min(axis=1)
    return changed


OTHER_FORMS: dict[str, Callable[[Logits], Logits]] = {
    "silence turned into blank": without_silences,
    "padded with zeros": lambda logits: np.pad(logits, ((0, 100), (0, 0))),
    "sigmoids": lambda logits: 1 / (1 + np.exp(-logits)),
    "clamped 14 below the best": lambda logits: np.maximum(logits - logits.max(axis=1, keepdims=True), -14),
}


def lost_runs(references: Sequence[str], texts: Sequence[str], unchanged: Sequence[str]) -> int:
    """The places where four words in a row are gone that the unchanged logits got right."""
    count = 0
    for reference, text, before in zip(map(spoken_words, references), texts, unchanged, strict=True):
        blocks = Levenshtein.opcodes(reference, before.split())
        right = {place for block in blocks if block.tag == "equal" for place in range(block.src_start, block.src_end)}
        for block in Levenshtein.opcodes(reference, text.split()):
            gone = len(right.intersection(range(block.src_start, block.src_end))) - (block.dest_end - block.dest_start)
            count += block.tag != "equal" and gone >= LOST_RUN
    return count


def rows(decoder: Decoder, data: LogitSet) -> Iterator[list[object]]:
    fixed = decoder.with_options(adapt=False)
    unchanged = {one: [result.text for result in one.decode_batch(data.logits)] for one in (decoder, fixed)}

    def row(name: str, inputs: Sequence[Logits]) -> list[object]:
        cells: list[object] = [name]
        session = decoder.session()
        runs = [
            (decoder, [result.text for result in decoder.decode_batch(inputs)]),
            (decoder, [session.finish(logits).text for logits in inputs]),
            (fixed, [result.text for result in fixed.decode_batch(inputs)]),
        ]
        for one, texts in runs:
            cells += [word_error_rate(data.references, texts), lost_runs(data.references, texts, unchanged[one])]
        return cells

    for bias, scale in itertools.product(BIASES, SCALES):
        yield row(f"blank {bias:+g}, times {scale:g}", [moved(logits, bias, scale) for logits in data.logits])
    for name, change in OTHER_FORMS.items():
        yield row(name, list(map(change, data.logits)))


def option_rows(decoder: Decoder, data: LogitSet) -> Iterator[list[object]]:
    """A changed option should leave the other estimates at work, and cost nothing against no adapting at all."""
    forms = data.logits, list(map(without_silences, data.logits))
    for changes in GIVEN_OPTIONS:
        cells: list[object] = [", ".join(f"{name} {value}" for name, value in changes.items())]
        given = decoder.with_options(**changes)
        for inputs, chosen in itertools.product(forms, (given, given.with_options(adapt=False))):
            results = chosen.decode_batch(inputs)
            cells.append(word_error_rate(data.references, (result.text for result in results)))
        yield cells


def main() -> None:
    args, decoder = data_parser(__doc__).parse_args(), Decoder.load()
    sets = {level: load_logits(args.data, args.split, level) for level in ("hard", "medium")}
    for level, data in sets.items():
        header = ["WER % as a file", "Lost runs", "as a session", "Lost runs", "without adapt", "Lost runs"]
        print_table([f"{args.split}-{level}", *header], rows(decoder, data))

    header = ["Given, on hard logits", "WER %", "without adapt", "Silence turned into blank", "without adapt"]
    print_table(header, option_rows(decoder, sets["hard"]))

    trial = np.load(args.data / "brain_to_text" / "t15-one-trial.npy")

    def preset_row(name: str) -> list[object]:
        chosen = Decoder.load(preset=name)
        texts = ([result.text for result in chosen.decode_batch(data.logits)] for data in sets.values())
        rates = [word_error_rate(data.references, found) for data, found in zip(sets.values(), texts, strict=True)]
        return [name, *rates, "right" if chosen.decode(trial).text == TRIAL_TEXT else "wrong"]

    print_table(["Preset", *sets, "The t15 trial"], map(preset_row, PRESETS))


if __name__ == "__main__":
    main()
