"""One session decodes a whole set, and every sentence is corrected. What do the later sentences gain?"""

import json
from collections import Counter
from pathlib import Path

from common import LogitSet, data_parser, load_logits, print_table
from phonebeam import Decoder, spoken_words
from phonebeam.training import align


def rare_words(data: Path, split: str) -> set[str]:
    lines = (data / "hotwords" / f"{split}.jsonl").read_text().splitlines()
    return {word for record in map(json.loads, lines) for word in record["spoken"]}


def measure(decoder: Decoder, data: LogitSet, rare: set[str]) -> list[object]:
    """A rare word counts when it is next said after its first correction. "Other words" are all that are not rare."""
    session, waiting, corrected, counts = decoder.session(columns="model"), set[str](), set[str](), Counter[str]()
    for logits, reference in zip(data.logits, data.references, strict=True):
        words, result = spoken_words(reference), session.finish(logits)
        texts = {"plain": decoder.decode(logits, columns="model").text, "taught": result.text}
        edits = {name: align(words, spoken_words(text)) for name, text in texts.items()}
        counts["again"] += sum(word in waiting for word in words)
        counts["others"] += sum(word not in rare for word in words)
        for name, own in edits.items():
            counts[name] += sum(edit.kind == "equal" and edit.reference in waiting for edit in own)
            counts[f"{name} errors"] += sum(edit.kind != "equal" and edit.reference not in rare for edit in own)
        wrong = {edit.reference for edit in edits["taught"] if edit.kind != "equal"} & rare
        waiting = (waiting - set(words)) | (wrong - corrected)
        corrected |= wrong
        session.learn(result, reference)
    right = (100 * counts[name] / counts["again"] for name in ("plain", "taught"))
    errors = (100 * counts[f"{name} errors"] / counts["others"] for name in ("plain", "taught"))
    return [counts["again"], *right, *errors, len(session.get_learned())]


def main() -> None:
    args = data_parser(__doc__).parse_args()
    decoder, rare = Decoder.load(), rare_words(args.data, args.split)
    print_table(
        [args.split, "Said again", "Right %, untaught", "Taught", "Others' WER %, untaught", "Taught", "Lessons"],
        ([level, *measure(decoder, load_logits(args.data, args.split, level), rare)] for level in ("medium", "hard")),
    )


if __name__ == "__main__":
    main()
