"""The speech and the other sounds that the data folder lists."""

import csv
from pathlib import Path
from typing import NamedTuple

import numpy as np

from phonebeam.audio.files import AudioFile
from phonebeam.neural.speech.samples import SAMPLE_RATE, Resampler, Wave

_NOISE_FOLDS = {"train": "123", "dev": "4", "test": "5"}


class Recording(NamedTuple):
    path: Path
    text: str

    def read(self) -> Wave:
        """One channel at 16 kHz."""
        file = AudioFile(self.path)
        return Resampler(file.rate, SAMPLE_RATE).push(np.concatenate(list(file.chunks(10))), last=True)


def audiobooks(data: Path, split: str) -> list[Recording]:
    folder = data / "speech"
    rows = read_table(folder / f"{split}.tsv")
    return [Recording(folder / split / f"{row['id']}.opus", row["text"]) for row in rows]


def everyday_speech(data: Path, split: str) -> list[Recording]:
    rows = read_table(data / "everyday_speech" / f"{split}.tsv")
    return [Recording(data / "repositories" / row["repository"] / row["path"], row["text"]) for row in rows]


def single_words(data: Path, split: str) -> list[Recording]:
    return [Recording(path, path.stem) for path in sorted((data / "single_words" / split).iterdir())]


def household_sounds(data: Path, split: str) -> list[Recording]:
    folder = data / "repositories" / "karolpiczak" / "ESC-10"
    return [Recording(path, "") for path in sorted(folder.glob(f"*/[{_NOISE_FOLDS[split]}]-*.ogg"))]


def read_table(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8") as table:
        return list(csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE))
