"""WER with and without the LLM, and how well word confidence finds wrong words."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from unittest import mock

import matplotlib.pyplot as plt
import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein

from common import DOCS, data_parser, load_logits, print_table
from phonebeam import DEFAULT_LLM, Decoder, Result
from phonebeam.ctc.engines.readout import confidence as model
from phonebeam.training.error_rates import word_error_rate

BINS = [0, 0.2, 0.4, 0.6, 0.7, 0.8, 0.9, 0.95, 1.01]
MIN_WORDS_IN_BIN = 20
RIDGE = 0.1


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


def fit(decoder: Decoder, data: Path, levels: Sequence[str]) -> list[float]:
    """The logistic regression's weights on dev."""
    sets = [load_logits(data, "dev", level) for level in levels]
    with mock.patch.object(model, "features", wraps=model.features) as spy:
        results = decoder.decode_batch([logits for part in sets for logits in part.logits], workers=1)
    rows = np.vstack([model.features(*call.args) for call in spy.call_args_list])
    _, right = confidence_and_correctness(results, [text for part in sets for text in part.references])
    return logistic_weights(rows, right, np.ones(len(rows)))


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
    parser.add_argument("--fit", action="store_true", help="print the confidence model's weights, fitted on dev")
    args = parser.parse_args()
    plain = Decoder.load()
    decoder = Decoder.load(llm=DEFAULT_LLM)
    if args.fit:
        print("Search:", fit(plain, args.data, ["hard", "medium"]))
        print("LLM:", fit(decoder, args.data, ["hard"]))
        return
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
