"""Speech as a transducer's encoder outputs, computed once."""

import argparse
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import soundfile
from tqdm import tqdm

from common import data_parser
from phonebeam.transducer import Transducer, TransducerDecoder
from phonebeam_assets.building.recordings import read_table

BATCH = 16


class Speech(NamedTuple):
    """Sorted by length, so that a batch's utterances end together."""

    ids: list[str]
    files: list[Path]
    outputs: list[Any]
    references: list[str]


def cached_parser(description: str | None) -> argparse.ArgumentParser:
    parser = data_parser(description)
    parser.add_argument("cache", type=Path, help="a folder that keeps this model's encoder outputs")
    parser.add_argument("--every", type=int, default=1, help="take every Nth utterance")
    return parser


def load_speech(args: argparse.Namespace, model: Transducer, split: str) -> Speech:
    args.cache.mkdir(parents=True, exist_ok=True)
    speech = Speech([], [], [], [])
    rows = read_table(args.data / "speech" / f"{split}.tsv")[:: args.every]
    for row in tqdm(sorted(rows, key=lambda row: float(row["seconds"])), desc="Encoding", disable=None):
        file = args.data / "speech" / split / f"{row['id']}.opus"
        cache_file = args.cache / f"{row['id']}.npy"
        if not cache_file.exists():
            np.save(cache_file, model.encode(*soundfile.read(file, dtype="float32")).numpy())
        speech.ids.append(row["id"])
        speech.files.append(file)
        speech.outputs.append(np.load(cache_file))
        speech.references.append(row["text"])
    return speech


def texts_of(decoder: TransducerDecoder, outputs: list[Any], batch: int = BATCH) -> list[str]:
    batches = (outputs[start : start + batch] for start in range(0, len(outputs), batch))
    return [result.text for items in batches for result in decoder.decode_batch(items)]
