"""Default options on logits as other people's models give them: scaled, biased, without silences, or padded."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein

from common import LogitSet, batch_texts, data_parser, load_logits, print_table
from phonebeam import PRESETS, Decoder, spoken_words
from phonebeam.training import word_error_rate

Logits = NDArray[np.float32]

BLANK = 0
SILENCE = 1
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


def with_blank_bias(logits: Logits, bias: float, scale: float = 1) -> Logits:
    offsets = np.zeros(logits.shape[1])
    offsets[BLANK] = bias
    return np.asarray((logits + offsets) * scale, np.float32)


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
    """Count the runs of four or more lost words that the unchanged logits got right."""
    count = 0
    for reference, text, before in zip(map(spoken_words, references), texts, unchanged, strict=True):
        blocks = Levenshtein.opcodes(reference, before.split())
        right = {index for block in blocks if block.tag == "equal" for index in range(block.src_start, block.src_end)}
        for block in Levenshtein.opcodes(reference, text.split()):
            lost = len(right.intersection(range(block.src_start, block.src_end))) - (block.dest_end - block.dest_start)
            count += block.tag != "equal" and lost >= LOST_RUN
    return count


def rows(decoder: Decoder, data: LogitSet) -> Iterator[list[object]]:
    unadapted = decoder.with_options(adapt=False)
    unchanged = {system: batch_texts(system, data.logits) for system in (decoder, unadapted)}

    def row(name: str, inputs: Sequence[Logits]) -> list[object]:
        cells: list[object] = [name]
        session = decoder.session()
        runs = [
            (decoder, batch_texts(decoder, inputs)),
            (decoder, [session.finish(logits).text for logits in inputs]),
            (unadapted, batch_texts(unadapted, inputs)),
        ]
        for system, texts in runs:
            cells += [word_error_rate(data.references, texts), lost_runs(data.references, texts, unchanged[system])]
        return cells

    for bias, scale in itertools.product(BIASES, SCALES):
        yield row(f"blank {bias:+g}, times {scale:g}", [with_blank_bias(logits, bias, scale) for logits in data.logits])
    for name, change in OTHER_FORMS.items():
        yield row(name, list(map(change, data.logits)))


def option_rows(decoder: Decoder, data: LogitSet) -> Iterator[list[object]]:
    """A changed option should leave the other estimates at work, and cost nothing against no adapting at all."""
    forms = data.logits, list(map(without_silences, data.logits))
    for changes in GIVEN_OPTIONS:
        cells: list[object] = [", ".join(f"{name} {value}" for name, value in changes.items())]
        configured = decoder.with_options(**changes)
        for inputs, system in itertools.product(forms, (configured, configured.with_options(adapt=False))):
            cells.append(word_error_rate(data.references, batch_texts(system, inputs)))
        yield cells


def main() -> None:
    args = data_parser(__doc__).parse_args()
    decoder = Decoder.load()
    sets = {level: load_logits(args.data, args.split, level) for level in ("hard", "medium")}
    for level, data in sets.items():
        header = ["WER % as a file", "Lost runs", "as a session", "Lost runs", "without adapt", "Lost runs"]
        print_table([f"{args.split}-{level}", *header], rows(decoder, data))

    header = ["Given, on hard logits", "WER %", "without adapt", "Silence turned into blank", "without adapt"]
    print_table(header, option_rows(decoder, sets["hard"]))

    trial = np.load(args.data / "brain_to_text" / "t15-one-trial.npy")

    def preset_row(name: str) -> list[object]:
        system = Decoder.load(preset=name)
        wers = [word_error_rate(data.references, batch_texts(system, data.logits)) for data in sets.values()]
        return [name, *wers, "right" if system.decode(trial).text == TRIAL_TEXT else "wrong"]

    print_table(["Preset", *sets, "The t15 trial"], map(preset_row, PRESETS))


if __name__ == "__main__":
    main()
