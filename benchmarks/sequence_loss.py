"""What the sequence loss gains a small phoneme head on real speech, beside as many more steps of CTC.

CACHE keeps the encoder's states and the heads, so that an interrupted run resumes.
"""

import copy
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from common import data_parser, print_table
from phonebeam import Decoder
from phonebeam.audio.head import HeadShape, PhonemeHead
from phonebeam.neural.eight_bits import in_eight_bits
from phonebeam.neural.speech.encoder import load_wav2vec2
from phonebeam.training import align
from phonebeam_assets.building.phoneme_features import wav2vec2_states
from phonebeam_assets.building.phoneme_head import SEQUENCE_STAGE, Example, Stage, new_head, train
from phonebeam_assets.building.recordings import Recording, read_table

SHAPE = HeadShape(layers=(4,), hidden=768, width=96, convolutions=2, frames_per_state=1)
UTTERANCES = {"train": 560, "dev": 200, "test": 300}  # the shortest of each split
SEEDS = (0, 1, 2)
FIRST_STAGE = Stage(epochs=10, learning_rate=3e-3)
FURTHER = {"more CTC": SEQUENCE_STAGE._replace(sequence_weight=0.0), "sequence loss": SEQUENCE_STAGE}
WEIGHTS = {
    "blank_penalty": (0.25, 0.6, 1.6, 4.0, 10.0, 25.0, 60.0, 150.0),
    "lm_weight": (1.5, 2.25, 3.0, 3.75, 4.5, 5.25, 6.0, 6.75),
    "word_score": (-5.0, -3.0, -1.0, 1.0, 3.0, 5.0, 7.0),
}


def examples_of(data: Path, split: str, folder: Path, decoder: Decoder) -> list[Example]:
    """With wav2vec2's states, pooled to 40 ms."""
    rows = sorted(read_table(data / "speech" / f"{split}.tsv"), key=lambda row: float(row["seconds"]))
    rows = rows[: UTTERANCES[split]]
    file = folder / f"{split}.pt"
    if not file.exists():
        encoder = in_eight_bits(load_wav2vec2(max(SHAPE.layers)))
        pooled = []
        for row in rows:
            wave = Recording(data / "speech" / split / f"{row['id']}.opus", row["text"]).read()
            states = wav2vec2_states(encoder, SHAPE.layers, wave, 0)
            pooled.append(states[: len(states) // 2 * 2].unflatten(0, (-1, 2)).mean(1).half())
        torch.save(pooled, file)
    pairs = zip(torch.load(file), rows, strict=True)
    return [Example.of(states, row["text"], decoder) for states, row in pairs]


def trained(start: PhonemeHead, examples: list[Example], decoder: Decoder, stage: Stage, file: Path) -> PhonemeHead:
    head = copy.deepcopy(start)
    if not file.exists():
        train(head, examples, decoder, stage)
        torch.save(head.state_dict(), file)
    head.load_state_dict(torch.load(file))
    return head.eval()


def heads_of(seed: int, examples: list[Example], decoder: Decoder, folder: Path) -> dict[str, PhonemeHead]:
    """The head after each further stage. They start from one head, and see the same batches, with the same dropout."""
    torch.manual_seed(seed)
    examples = [example._replace(states=example.states.clone()) for example in examples]
    untrained = new_head(examples, SHAPE, len(decoder.tokens))
    start = trained(untrained, examples, decoder, FIRST_STAGE, folder / f"{seed} CTC.pt")
    heads = {}
    for name, stage in FURTHER.items():
        torch.manual_seed(len(SEEDS) + seed)
        heads[name] = trained(start, examples, decoder, stage, folder / f"{seed} {name}.pt")
    return heads


@torch.no_grad()
def logits_of(head: PhonemeHead, examples: Sequence[Example]) -> list[Tensor]:
    return [head(example.states[None].float())[0] for example in examples]


def errors_of(decoder: Decoder, logits: Sequence[Tensor], examples: Sequence[Example]) -> NDArray[np.int64]:
    """Each utterance's word errors."""
    results = decoder.with_options(n_best=1).decode_batch(logits, columns="model")
    edits = (
        align(decoder.normaliser(example.text), decoder.normaliser(result.text))
        for example, result in zip(examples, results, strict=True)
    )
    return np.array([sum(edit.kind != "equal" for edit in utterance) for utterance in edits])


def tuned(decoder: Decoder, logits: Sequence[Tensor], examples: Sequence[Example]) -> dict[str, Any]:
    """From the defaults, move to the best neighbour on the grid until none is better."""

    @cache
    def errors(**weights: Any) -> int:
        return int(errors_of(decoder.with_options(**weights), logits, examples).sum())

    best = {"keep_estimates": True} | {name: getattr(decoder.options, name) for name in WEIGHTS}
    while True:
        start = best
        for name, values in WEIGHTS.items():
            index = values.index(best[name])
            neighbours = [best | {name: value} for value in values[max(index - 1, 0) : index + 2]]
            best = min([best, *neighbours], key=lambda weights: errors(**weights))
        if best == start:
            return best


def gain_with_interval(before: NDArray[np.int64], after: NDArray[np.int64]) -> str:
    """The relative fall in errors, with a 95% interval from resampling both the seeds and the utterances."""
    rng = np.random.default_rng(0)
    gains = []
    for _ in range(2000):
        sample = np.ix_(*(rng.integers(size, size=size) for size in before.shape))
        gains.append(1 - after[sample].sum() / before[sample].sum())
    low, high = np.percentile(gains, [2.5, 97.5])
    return f"{1 - after.sum() / before.sum():.1%} ({low:.1%} to {high:.1%})"


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("cache", type=Path)
    args = parser.parse_args()
    args.cache.mkdir(parents=True, exist_ok=True)
    decoder = Decoder.load()
    read = partial(examples_of, args.data, folder=args.cache, decoder=decoder)
    training = read("train")
    dev = read("dev")
    reported = read(args.split)
    words = sum(len(decoder.normaliser(example.text)) for example in reported)
    errors: dict[tuple[str, str], list[NDArray[np.int64]]] = {}
    for seed in SEEDS:
        for name, head in heads_of(seed, training, decoder, args.cache).items():
            logits = logits_of(head, reported)
            weights = tuned(decoder, logits_of(head, dev), dev)
            for setting, options in (("default", {}), ("tuned", weights)):
                counts = errors_of(decoder.with_options(**options), logits, reported)
                errors.setdefault((setting, name), []).append(counts)
                print(f"Seed {seed}, {name}, {options}: {counts.sum() / words:.2%}", flush=True)
    rows = []
    for (setting, name), seeds in sorted(errors.items()):
        rates = [100 * counts.sum() / words for counts in seeds]
        gain = gain_with_interval(np.array(errors[setting, "more CTC"]), np.array(seeds))
        rows.append([setting, name, *rates, float(np.mean(rates)), gain])
    print_table(["Weights", "Training", *(f"WER, seed {seed}" for seed in SEEDS), "Mean", "Below more CTC"], rows)


if __name__ == "__main__":
    main()
