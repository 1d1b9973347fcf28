"""Real brain-to-text phoneme strings: what each step of adapting gains. Everything is fitted on dev and train.txt."""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from common import load_strings, print_table
from phonebeam import Decoder, Utterance
from phonebeam.llm.loading import load_llm
from phonebeam.training import Corpus, Recipe, Source, evaluate, fit_confusions, train_lm, tune
from phonebeam.training.finetuning import finetune

TRIALS = 16
LONGER_LISTS: Any = {"llm_threshold": 17, "n_best": 250, "beam_size": 2000, "beam_threshold": 42}
LLM_WEIGHTS = """
llm_alpha: {low: 0.5, high: 3, step: 0.25}
llm_length_penalty: {low: -3, high: 0, step: 1}
llm_ngram_discount: {low: 1, high: 2.5, step: 0.25}
"""


def steps(args: argparse.Namespace, person: str) -> Iterator[list[object]]:
    folder = args.data / "brain_to_text"
    work = args.work
    dev = load_strings(args.data, person, "dev")
    test = load_strings(args.data, person, "test")

    def row(name: str, decoder: Decoder, utterances: Sequence[Utterance] = test) -> list[object]:
        evaluation = evaluate(decoder, utterances)
        low, high = evaluation.wer_interval
        return [
            name,
            evaluation.wer,
            f"{low:.1f} to {high:.1f}",
            evaluation.oracle_wer,
            evaluation.milliseconds["mean"],
        ]

    plain = Decoder.load()
    yield row("bundled model, defaults", plain)
    confusions = fit_confusions(dev, plain.model)
    yield row("+ fitted confusions", Decoder.load(confusions=confusions))
    if not (work / "model").exists():
        train_lm(Recipe((Corpus((folder / "train.txt",)),), base="bundled"), work / "model")
    mixed = Decoder.load(work / "model", confusions=confusions)
    yield row("+ train.txt mixed in", mixed)
    weights = tune(mixed, dev, work / person, trials=TRIALS, study="search").options
    yield row(f"+ tuned search: {weights}", mixed.with_options(**weights))
    if not (work / "adapter").exists():
        print(finetune([Source("train", folder / "train.txt")], work / "adapter"))
    llm = load_llm("default", work / "adapter")
    rescored = Decoder.load(work / "model", confusions=confusions, llm=llm, **weights, **LONGER_LISTS)
    (work / "weights.yaml").write_text(LLM_WEIGHTS)
    tuned = tune(rescored, dev, work / person, space=work / "weights.yaml").options
    decoder = rescored.with_options(**tuned)
    yield row(f"+ finetuned LLM: {tuned}", decoder)
    second = load_strings(args.data, person, "test", "-second")
    yield row("+ the second model, merged", decoder, decoder.merged({"first": test, "second": second}).utterances)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path, help="a folder that keeps the model, the adapter and the studies")
    parser.add_argument("--people", nargs="+", default=["t15", "t12"])
    args = parser.parse_args()
    for person in args.people:
        print_table([f"{person}-test", "WER %", "95% interval", "Oracle WER %", "ms an utterance"], steps(args, person))


if __name__ == "__main__":
    main()
