"""What the benchmarks share: the data folder's layout, timing, and tables."""

import argparse
import json
import socket
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from phonebeam import Decoder, Utterance, read_logits, read_utterances
from phonebeam.ngram.scorer import START_STATE, NgramScorer
from phonebeam.ngram.word_model import WordModel
from phonebeam_assets.building.recordings import read_table

Input = TypeVar("Input")
Output = TypeVar("Output")

DOCS = Path(__file__).parent.parent / "docs"


class LogitSet(NamedTuple):
    ids: list[str]
    logits: list[NDArray[np.float32]]
    references: list[str]

    def every(self, step: int) -> "LogitSet":
        return LogitSet(self.ids[::step], self.logits[::step], self.references[::step])

    def utterances(self) -> list[Utterance]:
        return list(map(Utterance, self.ids, self.logits, self.references))


@dataclass
class Run(Generic[Output]):
    """One system's outputs, and the time that they took."""

    outputs: list[Output] = field(default_factory=list)
    seconds: float = 0.0

    @property
    def mean_seconds(self) -> float:
        return self.seconds / len(self.outputs)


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


def load_strings(data: Path, person: str, split: str, suffix: str = "") -> list[Utterance]:
    """A brain-to-text model's phoneme strings. The suffix "-second" selects the second model."""
    return read_utterances(data / "brain_to_text" / f"{person}-{split}{suffix}.tsv")


def hotword_records(data: Path, split: str) -> list[dict[str, Any]]:
    lines = (data / "hotwords" / f"{split}.jsonl").read_text().splitlines()
    return [json.loads(line) for line in lines]


def hotword_lists(data: Path, split: str) -> dict[str, list[str]]:
    return {record["id"]: record["hotwords"] for record in hotword_records(data, split)}


def rare_words(data: Path, split: str) -> set[str]:
    return {word for record in hotword_records(data, split) for word in record["spoken"]}


def batch_texts(decoder: Decoder, inputs: Sequence[Any]) -> list[str]:
    return [result.text for result in decoder.decode_batch(inputs)]


def ngram_scores(ngram: WordModel, word_ids: Iterable[int]) -> list[float]:
    """Each word's score after those before it, from the start of a sentence."""
    scorer = NgramScorer(ngram)
    state = START_STATE
    scores = []
    for word_id in word_ids:
        [score], [state] = scorer.score([state], [word_id])
        scores.append(score)
    return scores


def take_turns(
    systems: Sequence[Callable[[list[Input]], Iterable[Output]]],
    inputs: list[Input],
    block_size: int = 1,
    clock: Callable[[], float] = time.process_time,
) -> list[Run[Output]]:
    """Time each system on a block of inputs in turn, so that changes in the machine's speed affect all alike."""
    runs = [Run[Output]() for _ in systems]
    for start in range(0, len(inputs), block_size):
        for system, run in zip(systems, runs, strict=True):
            began = clock()
            run.outputs += system(inputs[start : start + block_size])
            run.seconds += clock() - began
    return runs


def one_by_one(decode: Callable[[Input], Output]) -> Callable[[list[Input]], Iterable[Output]]:
    """A system for `take_turns`, from a function that takes one input."""
    return lambda block: map(decode, block)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A Markdown table, printed row by row as the rows are measured."""
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        cells = (f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)
