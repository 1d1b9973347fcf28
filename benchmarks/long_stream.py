"""Memory and time per chunk over one hour of frames in a single utterance."""

import itertools
import resource
import time
from collections.abc import Iterator

import numpy as np
import psutil

from common import data_parser, load_logits, print_table
from phonebeam import Decoder
from phonebeam.training.error_rates import word_error_rate

FRAMES_PER_MINUTE = 3000
CHUNK = 5  # 100 ms


def main() -> None:
    args = data_parser(__doc__).parse_args()
    data = load_logits(args.data, args.split, "hard")
    frames = np.concatenate(data.logits)
    chunks = itertools.cycle(frames[start : start + CHUNK] for start in range(0, len(frames), CHUNK))
    decoder = Decoder.load()
    session = decoder.session()

    def ten_minutes_at_a_time() -> Iterator[list[object]]:
        for minute in range(10, 61, 10):
            times = []
            for chunk in itertools.islice(chunks, 10 * FRAMES_PER_MINUTE // CHUNK):
                began = time.perf_counter()
                session.feed(chunk)
                times.append(1000 * (time.perf_counter() - began))
            yield [minute, np.mean(times), np.percentile(times, 99), psutil.Process().memory_info().rss // 10**6]

    print_table(["Minute", "Mean ms a chunk", "99th percentile", "Memory, MB"], ten_minutes_at_a_time())
    began = time.perf_counter()
    result = session.finish()
    print(f"\nfinish: {1000 * (time.perf_counter() - began):.0f} ms for {len(result.words):,} words")
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 // 10**6} MB")
    first_pass = " ".join(word.text for word in result.words if word.end <= len(frames))
    print(f"WER of the first pass through the set: {word_error_rate([' '.join(data.references)], [first_pass]):.2f}%")


if __name__ == "__main__":
    main()
