"""Suggestions for wrong words: how often six of them hold the right one, beside six rivals from the n-best list."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

from common import data_parser, load_logits, load_strings, print_table
from phonebeam import Decoder, Replacement, Result, load_llm
from phonebeam.text.corrections import differences

COUNT = 6


class WrongWord(NamedTuple):
    """A word of a result that stands in place of another word of the reference."""

    source: Any
    result: Result
    word_index: int
    reference: list[str]
    right_word: str

    def is_named_by(self, change: Replacement) -> bool:
        return self.right_word in change.text.lower().split()

    def is_mended_by(self, change: Replacement) -> bool:
        """Whether the change has the right word, and leaves the sentence with fewer errors."""
        words = self.result.text.lower().split()
        changed = [*words[: change.first], *change.text.lower().split(), *words[change.end :]]
        errors_before = Levenshtein.distance(self.reference, words)
        return self.is_named_by(change) and Levenshtein.distance(self.reference, changed) < errors_before


def sets(data: Path, split: str) -> dict[str, list[tuple[Any, str]]]:
    """Each set's inputs, with their references."""
    hard = load_logits(data, split, "hard")
    t15 = [(item.phonemes, item.reference or "") for item in load_strings(data, "t15", split)]
    return {"t15": t15, "hard": list(zip(hard.logits, hard.references, strict=True))}


def wrong_words(decoder: Decoder, inputs: Sequence[tuple[Any, str]]) -> Iterator[WrongWord]:
    for source, text in inputs:
        result = decoder.decode_phonemes(source) if isinstance(source, str) else decoder.decode(source)
        reference = list(decoder.normaliser(text))
        for edit in Levenshtein.editops(result.text.lower().split(), reference):
            if edit.tag == "replace":
                yield WrongWord(source, result, edit.src_pos, reference, reference[edit.dest_pos])


def rivals(result: Result, index: int) -> list[Replacement]:
    """The first different texts that the n-best list has in place of a word."""
    found: dict[str, Replacement] = {}
    for hypothesis in result.nbest:
        for first, end, words in differences(result.text.split(), hypothesis.text.split()):
            if first <= index < end:
                change = Replacement(first, end, " ".join(words))
                if len(words) == end - first:
                    change = Replacement(index, index + 1, words[index - first])
                found.setdefault(change.text, change)
    return list(found.values())[:COUNT]


def measure(decoder: Decoder, inputs: Sequence[tuple[Any, str]]) -> list[object]:
    hits = []
    seconds = []
    for wrong in wrong_words(decoder, inputs):
        began = (time.process_time(), time.perf_counter())
        suggestions = decoder.suggest(wrong.source, wrong.result, wrong.word_index, COUNT)
        seconds.append((time.process_time() - began[0], time.perf_counter() - began[1]))
        changes = [Replacement(text.first, text.end, text) for text in suggestions]
        listed = rivals(wrong.result, wrong.word_index)
        hits.append(
            [
                any(map(wrong.is_named_by, listed)),
                any(map(wrong.is_named_by, changes)),
                any(map(wrong.is_named_by, changes[:1])),
                any(map(wrong.is_mended_by, listed)),
                any(map(wrong.is_mended_by, changes)),
            ]
        )
    return [len(hits), *(100 * np.mean(hits, axis=0)), *np.median(seconds, axis=0)]


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("--llm", default="default", help='a model, or "none"')
    parser.add_argument("--every", type=int, default=1, help="with the LLM, take every nth utterance")
    args = parser.parse_args()
    plain = Decoder.load()
    systems = [("no", plain, 1)]
    if args.llm != "none":
        systems.append(("yes", plain.with_llm(load_llm(args.llm)), args.every))
    header = ["Set", "LLM", "Wrong words", "Right word in six rivals, %", "In six suggestions", "In the first"]
    header += ["Fewer errors by a rival, %", "By a suggestion", "Median CPU seconds", "Median seconds"]
    inputs = sets(args.data, args.split)
    rows = (
        [name, label, *measure(decoder, items[::step])]
        for label, decoder, step in systems
        for name, items in inputs.items()
    )
    print_table(header, rows)


if __name__ == "__main__":
    main()
