"""What the benchmarks share: the data folder's layout, and tables."""

import argparse
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phonebeam import read_logits
from phonebeam_assets.building.recordings import read_table

DOCS = Path(__file__).parent.parent / "docs"


class LogitSet(NamedTuple):
    ids: list[str]
    logits: list[NDArray[np.float32]]
    references: list[str]


def data_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the data folder that docs/benchmarks.md describes")
    parser.add_argument("--split", choices=["dev", "test"], default="test")
    return parser


def load_logits(data: Path, split: str, level: str) -> LogitSet:
    references = {row["id"]: row["text"] for row in read_table(data / "logits" / f"{split}.tsv")}
    utterances = read_logits(data / "logits" / f"{split}-{level}.npz")
    return LogitSet(
        [utterance.id for utterance in utterances],
        [utterance.logits.astype(np.float32) for utterance in utterances],
        [references[utterance.id] for utterance in utterances],
    )


def hotword_lists(data: Path, split: str) -> dict[str, list[str]]:
    lines = (data / "hotwords" / f"{split}.jsonl").read_text().splitlines()
    return {record["id"]: record["hotwords"] for record in map(json.loads, lines)}


def rare_words(data: Path, split: str) -> set[str]:
    lines = (data / "hotwords" / f"{split}.jsonl").read_text().splitlines()
    return {word for record in map(json.loads, lines) for word in record["spoken"]}


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A Markdown table, printed row by row as the rows are measured."""
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        cells = (f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)
