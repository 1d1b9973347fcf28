"""Our n-gram estimator against KenLM's lmplz, which must be on PATH, on 5 million words of fiction."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import data_parser, print_table
from phonebeam import TextError
from phonebeam.ctc.model.model import Model
from phonebeam.io import read_lines
from phonebeam.training.corpus import sentences_of
from phonebeam.training.held_out import perplexity

WORDS = 5_000_000
HELD_OUT_EVERY = 500  # lines


def train(text: Path, estimator: str, held_out: list[str]) -> list[object]:
    """The whole command, from raw text to an ARPA in a model folder that has been loaded once."""
    output = text.with_name(estimator)
    only_lmplz = text.with_name("bin")  # so that build_binary rounds neither model
    command: list[str | Path] = [Path(sys.executable).with_name("phonebeam"), "train-lm", text, "--output", output]
    began = time.perf_counter()
    process = subprocess.Popen([*command, "--estimator", estimator], env=os.environ | {"PATH": str(only_lmplz)})
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - began
    if status:
        sys.exit(f"train-lm failed with {estimator}.")
    vocabulary = set(" ".join(sentences_of(read_lines(text, TextError))).split())
    # Ours also scores the lexicon's unseen words, so sentences that have any are left out for both.
    value, _ = perplexity(
        Model.from_folder(output).ngram, (line for line in held_out if vocabulary.issuperset(line.split()))
    )
    return [estimator, value, seconds, usage.ru_maxrss / 1000]


def main() -> None:
    args = data_parser(__doc__).parse_args()
    lmplz = shutil.which("lmplz")
    if not lmplz:
        sys.exit("lmplz is not on PATH.")
    with tempfile.TemporaryDirectory() as scratch:
        text = Path(scratch, "text.txt")
        word_count = 0
        held_out: list[str] = []
        Path(scratch, "bin").mkdir()
        Path(scratch, "bin", "lmplz").symlink_to(lmplz)
        with text.open("w", encoding="utf-8") as file:
            for number, line in enumerate(read_lines(args.data / "text" / "fiction_litbank.txt.gz", TextError)):
                if number % HELD_OUT_EVERY == 0:
                    held_out += sentences_of([line])
                elif word_count < WORDS:
                    word_count += len(line.split())
                    file.write(line)
        rows = [train(text, estimator, held_out) for estimator in ("own", "lmplz")]
    print_table(["Estimator", "Perplexity", "Seconds", "Peak MB"], rows)


if __name__ == "__main__":
    main()
