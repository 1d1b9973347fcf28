"""Seconds from launching `phonebeam decode` to its result, beside those that `import numba` takes."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from common import data_parser, load_logits, print_table

STARTS = 15


def seconds_to_first_line(command: list[str], variables: dict[str, str]) -> float:
    began = time.perf_counter()
    with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout and process.stdout.readline()
        return time.perf_counter() - began


def main() -> None:
    args = data_parser(__doc__).parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        sample = Path(scratch) / "sample.npy"
        np.save(sample, load_logits(args.data, args.split, "hard").logits[0])
        # An installed package has its bytecode, so a checkout must be allowed to write it.
        variables = os.environ | {"NUMBA_CACHE_DIR": scratch, "PYTHONDONTWRITEBYTECODE": ""}
        decode = [str(Path(sys.executable).with_name("phonebeam")), "decode"]
        commands = {
            "import numba": [sys.executable, "-c", "import numba; print(flush=True)"],
            "decode, logits": [*decode, str(sample)],
            "decode, a phoneme string": [*decode, "--phonemes", "HH AW | AA R | Y UW"],
        }
        first = seconds_to_first_line(commands["decode, logits"], variables)
        times: dict[str, list[float]] = {name: [] for name in commands}
        for _ in range(STARTS):
            for name, command in commands.items():
                times[name].append(seconds_to_first_line(command, variables))
    medians = {name: statistics.median(seconds) for name, seconds in times.items()}
    medians["the first start, which compiles"] = first
    rows = [[name, seconds, seconds / medians["import numba"]] for name, seconds in medians.items()]
    print_table(["Command", "Seconds", "Times the import"], rows)


if __name__ == "__main__":
    main()
