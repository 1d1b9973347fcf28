"""WER with and without the LLM, and how well confidence finds wrong words and right sentences."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from unittest import mock

import matplotlib.pyplot as plt
import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein

from common import DOCS, data_parser, load_logits, load_strings, print_table
from phonebeam import DEFAULT_LLM, Decoder, Result, Utterance
from phonebeam.core import sentence_chance
from phonebeam.ctc.engines.readout import confidence as model
from phonebeam.training.error_rates import word_error_rate, word_errors

LEVELS = ("hard", "medium")
BINS = [0, 0.2, 0.4, 0.6, 0.7, 0.8, 0.9, 0.95, 1.01]
MIN_WORDS_IN_BIN = 20
RIDGE = 0.1
THRESHOLDS = (0.9, 0.8)


def confidence_and_correctness(
    results: Sequence[Result], references: Sequence[str]
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Every decoded word's confidence, and whether it is right."""
    right = []
    for result, reference in zip(results, references, strict=True):
        edits = Levenshtein.editops(result.text.split(), reference.split())
        wrong = {edit.src_pos for edit in edits if edit.tag != "insert"}
        right += [index not in wrong for index in range(len(result.words))]
    return np.array([word.confidence for result in results for word in result.words]), np.array(right)


def area_under_roc(confidence: NDArray[np.float64], right: NDArray[np.bool_]) -> float:
    """The chance that a right word has more confidence than a wrong one."""
    return float((np.sign(confidence[right, None] - confidence[~right]).mean() + 1) / 2)


def fit(decoder: Decoder, data: Path, levels: Sequence[str], step: int = 1) -> list[float]:
    """The word model's weights on dev."""
    sets = [load_logits(data, "dev", level).every(step) for level in levels]
    rows = []
    results = []
    for logits in (logits for part in sets for logits in part.logits):
        with mock.patch.object(model, "features", wraps=model.features) as spy:
            results.append(decoder.decode(logits, columns="model"))
            words = results[-1].words
        # A steered search judges a word again and again, until it is settled.
        latest = {
            (word.text, word.end): row
            for call in spy.call_args_list
            for word, row in zip(call.args[0], model.features(*call.args), strict=True)
        }
        rows += [latest[word.text, word.end] for word in words]
    _, right = confidence_and_correctness(results, [text for part in sets for text in part.references])
    return logistic_weights(np.array(rows), right, np.ones(len(rows)))


def decoded(decoder: Decoder, utterances: Sequence[Utterance]) -> tuple[list[Result], NDArray[np.bool_]]:
    """The results, and whether each is wholly right."""
    results = [outcome.required() for outcome in decoder.decode_utterances(utterances, workers=1).outcomes]
    pairs = zip(utterances, results, strict=True)
    return results, np.array([not word_errors(utterance.reference or "", result.text) for utterance, result in pairs])


def fit_sentences(decoder: Decoder, data: Path) -> list[float]:
    """The sentence model's weights on dev."""
    utterances = [utterance for level in LEVELS for utterance in load_logits(data, "dev", level).utterances()]
    results, right = decoded(decoder, utterances)
    rows = [sentence_chance.features([word.confidence for word in result.words] or [0]) for result in results]
    return logistic_weights(np.array(rows), right, np.ones(len(rows)))


def sentence_rows(decoder: Decoder, data: Path, split: str, names: Sequence[str]) -> Iterator[list[object]]:
    for name in names:
        utterances = load_logits(data, split, name).utterances() if name in LEVELS else load_strings(data, name, split)
        results, right = decoded(decoder, utterances)
        chances = np.array([result.confidence for result in results])
        row: list[object] = [f"{name}, {split}", len(right), f"{right.mean():.1%}", f"{chances.mean():.1%}"]
        for threshold in THRESHOLDS:
            kept = right[chances >= threshold]
            row += [
                f"{len(kept) / len(right):.1%}",
                f"{kept.sum()} of {len(kept)}, {kept.sum() / max(len(kept), 1):.1%}",
            ]
        yield row


def logistic_weights(
    rows: NDArray[np.float64], labels: NDArray[np.bool_], sample_weights: NDArray[np.float64]
) -> list[float]:
    """A logistic regression by Newton's method, with a slight ridge."""
    weights = np.zeros(rows.shape[1])
    for _ in range(40):
        probability = (1 + np.tanh(rows @ weights / 2)) / 2
        hessian = (rows.T * sample_weights * probability * (1 - probability)) @ rows + RIDGE * np.eye(len(weights))
        weights += np.linalg.solve(hessian, rows.T @ (sample_weights * (labels - probability)) - RIDGE * weights)
    return [round(weight, 2) for weight in weights.tolist()]


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("--plot", action="store_true", help="redraw the calibration plot in docs/")
    parser.add_argument("--fit", action="store_true", help="print the models' weights, fitted on dev")
    parser.add_argument("--sentences", nargs="*", metavar="SET", help="measure the chance that a sentence is right")
    parser.add_argument("--llm", action="store_true", help="use the LLM for --fit or --sentences, which takes minutes")
    args = parser.parse_args()
    plain = Decoder.load()
    if args.fit and args.llm:
        print("Words, with the LLM:", fit(Decoder.load(llm=DEFAULT_LLM), args.data, ["hard"], step=2))
        return
    if args.fit:
        weights = fit(plain, args.data, LEVELS)
        print("Words:", weights)
        with mock.patch.object(model, "_SEARCH_WEIGHTS", weights):
            print("Sentences:", fit_sentences(plain, args.data))
        return
    if args.sentences is not None:
        header = ["Set", "Sentences", "Wholly right", "Mean chance"]
        header += [name for threshold in THRESHOLDS for name in (f"Kept at {threshold}", "Of those, right")]
        system = Decoder.load(llm=DEFAULT_LLM) if args.llm else plain
        print_table(header, sentence_rows(system, args.data, args.split, args.sentences or [*LEVELS, "t15", "t12"]))
        return
    decoder = Decoder.load(llm=DEFAULT_LLM)
    figure, axis = plt.subplots(figsize=(5, 4.6), layout="constrained")
    rows = []
    wide = plain.with_options(**asdict(decoder.options))
    curves = [
        ("medium", "n-gram", plain, "^:"),
        ("hard", "n-gram", plain, "s--"),
        ("hard", "n-gram at the LLM's beam", wide, "x-."),
        ("hard", "LLM", decoder, "o-"),
    ]
    for level, system_name, system, style in curves:
        data = load_logits(args.data, args.split, level)
        results = system.decode_batch(data.logits)
        confidence, right = confidence_and_correctness(results, data.references)
        bin_indices = np.digitize(confidence, BINS)
        masks = [bin_indices == index for index in range(len(BINS))]
        masks = [mask for mask in masks if mask.sum() >= MIN_WORDS_IN_BIN]
        claimed = [confidence[mask].mean() for mask in masks]
        observed = [right[mask].mean() for mask in masks]
        name = f"{args.split}-{level}, {system_name}"
        axis.plot(claimed, observed, style, label=name)
        gap = np.average(np.abs(np.subtract(claimed, observed)), weights=[mask.sum() for mask in masks])
        wer = word_error_rate(data.references, (result.text for result in results))
        rows.append([name, wer, f"{area_under_roc(confidence, right):.3f}", f"{gap:.3f}"])
    print_table(["Set", "WER %", "Area under ROC", "Calibration error"], rows)
    if args.plot:
        axis.plot([0, 1], [0, 1], color="grey", linewidth=0.8)
        axis.set(xlabel="Confidence", ylabel="Share of words that are right", xlim=(0, 1), ylim=(0, 1))
        axis.legend()
        figure.savefig(DOCS / "calibration.png", dpi=110)


if __name__ == "__main__":
    main()
