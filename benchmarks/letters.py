"""wav2vec2's letters: greedy search, pyctcdecode and Phonebeam, with the bundled n-gram. Both are tuned on dev.

pyctcdecode wants an older NumPy, so install it with `pip install --no-deps pyctcdecode pygtrie`.
"""

import itertools
import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from pyctcdecode import build_ctcdecoder

from common import LogitSet, data_parser, print_table
from letter_logits import letter_logits
from phonebeam import Decoder
from phonebeam.training.error_rates import word_error_rate

ROUNDS = 3
THEIR_GRID = {"alpha": (0.3, 0.5, 0.7), "beta": (-1.0, 0.0, 1.5), "unk_score_offset": (-6.0, -10.0, -14.0)}
OUR_GRID = {"lm_weight": (0.6, 0.9, 1.2), "word_score": (-2.0, -1.0, 0.0), "guess_score": (-4.0, -7.0, -10.0)}

Decode = Callable[[Any], str]


def wer(decode: Decode, data: LogitSet) -> float:
    return word_error_rate(data.references, map(decode, data.logits))


def grid_search(
    with_weights: Callable[..., Decode], grid: Mapping[str, tuple[float, ...]], dev: LogitSet
) -> dict[str, float]:
    points = [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]
    return min(points, key=lambda weights: wer(with_weights(**weights), dev))


def row(name: str, decode: Decode, data: LogitSet) -> list[object]:
    seconds = []
    rate = 0.0
    for _ in range(ROUNDS):
        began = time.process_time()
        texts = list(map(decode, data.logits))
        seconds.append(time.process_time() - began)
        rate = word_error_rate(data.references, texts)
    return [name, rate, 1000 * min(seconds) / len(data.logits)]


def rows(labels: list[str], dev: LogitSet, data: LogitSet) -> Iterator[list[object]]:
    plain = Decoder.load(tokens=labels)
    with_lm = Decoder.load(tokens=labels, lm="bundled")
    peer = build_ctcdecoder(
        [label.lower() for label in labels], str(with_lm.model.ngram.path), with_lm.model.lexicon.words
    )

    def ours(decoder: Decoder, **options: Any) -> Decode:
        configured = decoder.with_options(**options)
        return lambda logits: configured.decode(logits).text

    def theirs(**weights: float) -> Decode:
        peer.reset_params(**weights)
        return peer.decode  # type: ignore[no-any-return]

    yield row("Greedy", ours(plain, greedy=True), data)
    yield row("No LM", ours(plain), data)
    yield row("Phonebeam, defaults", ours(with_lm), data)
    our_weights = grid_search(partial(ours, with_lm), OUR_GRID, dev)
    their_weights = grid_search(theirs, THEIR_GRID, dev)
    yield row(f"Phonebeam, {our_weights}", ours(with_lm, **our_weights), data)
    yield row(f"pyctcdecode, {their_weights}", theirs(**their_weights), data)


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("cache", type=Path, help="a folder that keeps the logits")
    args = parser.parse_args()
    labels, dev = letter_logits(args.data, "dev", args.cache)
    _, data = letter_logits(args.data, args.split, args.cache)
    print_table([args.split, "WER %", "ms an utterance"], rows(labels, dev, data))


if __name__ == "__main__":
    main()
