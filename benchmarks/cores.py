"""`decode_batch` on two cores against one, in wall-clock time."""

import time
from collections.abc import Iterator
from statistics import median

from common import data_parser, load_logits, print_table
from phonebeam import Decoder

ROUNDS = 15


def main() -> None:
    args = data_parser(__doc__).parse_args()
    base = Decoder.load()

    def rows() -> Iterator[list[object]]:
        for level in ("hard", "medium"):
            logits = load_logits(args.data, args.split, level).logits
            assert base.decode_batch(logits, workers=1) == base.decode_batch(logits, workers=2)
            seconds: dict[int, list[float]] = {1: [], 2: []}
            for _ in range(ROUNDS):
                for workers, times in seconds.items():
                    decoder = base.with_options()  # starts with an empty n-gram cache
                    began = time.perf_counter()
                    decoder.decode_batch(logits, workers=workers)
                    times.append(time.perf_counter() - began)
            one_core = median(seconds[1])
            two_cores = median(seconds[2])
            yield [f"{args.split}-{level}", one_core, two_cores, one_core / two_cores]

    print_table(["Set", "Seconds on one core", "on two", "Times as fast"], rows())


if __name__ == "__main__":
    main()
