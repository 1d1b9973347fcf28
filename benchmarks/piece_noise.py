"""Time and memory of the search on noise, where nothing can be pruned early, for many word pieces and an n-gram."""

import argparse
import string
import time
import tracemalloc
from collections import Counter

import numpy as np

from common import print_table
from phonebeam import Decoder

LONGEST_PIECE = 6
SPREADS = (0.1, 1.0, 3.0)  # of the logits


def common_pieces(words: list[str], count: int) -> list[str]:
    """A blank, the letters, and the commonest stretches of these words."""
    stretches = Counter(
        text[start : start + length]
        for text in (f"▁{word}" for word in words if word.isalpha() and word.islower())
        for length in range(2, LONGEST_PIECE + 1)
        for start in range(len(text) - length + 1)
    )
    singles = ["<blk>", "▁", "'", *string.ascii_lowercase]
    return singles + [piece for piece, _ in stretches.most_common(count - len(singles))]


def measure(decoder: Decoder, frames: int, spread: float) -> tuple[float, float]:
    """CPU seconds, and the most megabytes that decoding and reading the result add to the logits."""
    logits = spread * np.random.default_rng(0).standard_normal((frames, len(decoder.tokens)), np.float32)
    began = time.process_time()
    decoder.with_options().decode(logits).to_dict()
    seconds = time.process_time() - began
    tracemalloc.start()
    decoder.with_options().decode(logits).to_dict()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pieces", type=int, default=8000)
    parser.add_argument("--frames", type=int, nargs="+", default=[200, 2000])
    args = parser.parse_args()
    words = Decoder.load().model.lexicon.words
    decoder = Decoder.load(tokens=common_pieces(words[::5], args.pieces), lm="bundled")
    rows = ((spread, frames, *measure(decoder, frames, spread)) for spread in SPREADS for frames in args.frames)
    print_table(["Spread", "Frames", "CPU seconds", "MB"], rows)


if __name__ == "__main__":
    main()
