"""Accuracy and speed against flashlight-text called directly, on one thread, with the same lexicon and LM."""

import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
from flashlight.lib.text import decoder as flashlight
from numpy.typing import NDArray

from common import DOCS, LogitSet, data_parser, load_logits, one_by_one, print_table, take_turns
from phonebeam import Decoder
from phonebeam.ctc.engines.flashlight_model import FlashlightLexicon, build_lexicon
from phonebeam.ctc.inputs.emissions import EmissionStream
from phonebeam.training.error_rates import oracle_error_rate, word_error_rate

OURS = "Phonebeam"
PLAIN = "flashlight"
SKIPPING = "flashlight, blank skipping"
OUR_BEAMS = [(8, 14), (16, 17), (32, 20), (64, 22), (500, 28), (1500, 32)]
THEIR_BEAMS = [(10, 20), (30, 25), (100, 30), (300, 30)]
BLOCK = 20  # utterances that one system decodes before the next has its turn


class System(NamedTuple):
    family: str
    setting: str
    run: Callable[[NDArray[np.float32]], tuple[float, list[str]]]  # CPU seconds, and the 100-best


class Score(NamedTuple):
    family: str
    setting: str
    wer: float
    oracle: float
    milliseconds: float


def ours(base: Decoder, **changes: Any) -> System:
    decoder = base.with_options(**changes)  # starts with an empty n-gram cache

    def run(logits: NDArray[np.float32]) -> tuple[float, list[str]]:
        began = time.process_time()
        nbest = decoder.decode(logits).nbest  # reading the list is part of the work
        return time.process_time() - began, [entry.text for entry in nbest]

    setting = f"{decoder.options.beam_size}, {decoder.options.beam_threshold:g}"
    if "closed_vocabulary" in changes:
        return System(f"{OURS} (closed)", f"{setting} (closed)", run)
    if not changes:
        setting += " (default)"
    return System(OURS, setting, run)


def theirs(base: Decoder, lexicon: FlashlightLexicon, beam: int, threshold: float, skip: float = 1.0) -> System:
    """Only flashlight's own decode call is timed. It gets the weights that are tuned for these frames as they are."""
    options = base.options.with_changes({"blank_skip_threshold": skip, "adapt": False})
    tokens = base.model.tokens
    words = base.model.lexicon.words
    settings = flashlight.LexiconDecoderOptions(
        beam,
        15,
        threshold,
        options.lm_weight,
        options.word_score,
        -math.inf,
        0,
        options.log_add,
        flashlight.CriterionType.CTC,
    )
    decoder = flashlight.LexiconDecoder(
        settings, lexicon.trie, lexicon.native_lm, tokens.silence, tokens.blank, len(words), [], False
    )
    closing = np.where(np.arange(len(tokens)) == tokens.silence, 0, -1e6).astype(np.float32)

    def run(logits: NDArray[np.float32]) -> tuple[float, list[str]]:
        frames = np.vstack([EmissionStream(tokens, options).convert(logits).scores, closing])
        began = time.process_time()
        results = decoder.decode(frames.ctypes.data, *frames.shape)
        seconds = time.process_time() - began
        texts: dict[str, None] = {}
        for result in sorted(results, key=lambda result: -result.score):
            texts[" ".join(words[word] for word in result.words if word >= 0)] = None
            if len(texts) == options.n_best:
                break
        return seconds, list(texts)

    return System(PLAIN if skip == 1 else SKIPPING, f"{beam}, {threshold:g}", run)


def measure(systems: list[System], data: LogitSet) -> list[Score]:
    runs = take_turns([one_by_one(system.run) for system in systems], data.logits, BLOCK)
    scores = []
    for system, run in zip(systems, runs, strict=True):
        seconds, nbests = zip(*run.outputs, strict=True)  # each system times only its own decode call
        wer = word_error_rate(data.references, (texts[0] if texts else "" for texts in nbests))
        oracle = oracle_error_rate(data.references, nbests)
        scores.append(Score(system.family, system.setting, wer, oracle, 1000 * sum(seconds) / len(seconds)))
    return scores


def plot(scores: dict[str, list[Score]]) -> None:
    figure, axes = plt.subplots(1, len(scores), figsize=(10, 4), layout="constrained")
    for axis, (name, rows) in zip(axes, scores.items(), strict=True):
        for family, style in ((OURS, "o-"), (PLAIN, "s--"), (SKIPPING, "^:")):
            points = sorted((row.milliseconds, row.wer) for row in rows if row.family == family)
            axis.plot(*zip(*points, strict=True), style, label=family)
        axis.set(xscale="log", xlabel="CPU time per utterance (ms)", ylabel="Word error rate (%)", title=name)
        axis.set_xticks([1, 3, 10, 30, 100], ["1", "3", "10", "30", "100"])
        axis.xaxis.set_minor_formatter("")
        axis.grid(alpha=0.3)
    axes[0].legend()
    figure.savefig(DOCS / "wer_against_time.png", dpi=110)


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("--plot", action="store_true", help="try more beam sizes and redraw the plot in docs/")
    args = parser.parse_args()
    base = Decoder.load()
    lexicon = build_lexicon(base.model)
    scores = {}
    for level in ("hard", "medium"):
        systems = [ours(base), theirs(base, lexicon, 1000, 30), ours(base, closed_vocabulary=True)]
        if args.plot:
            systems += [ours(base, beam_size=beam, beam_threshold=threshold) for beam, threshold in OUR_BEAMS]
            systems += [theirs(base, lexicon, *beam) for beam in THEIR_BEAMS]
            systems += [theirs(base, lexicon, *beam, skip=0.98) for beam in [*THEIR_BEAMS, (1000, 30)]]
        rows = measure(systems, load_logits(args.data, args.split, level))
        scores[f"{args.split}-{level}"] = rows
        print_table([f"{args.split}-{level}", "Beam, threshold", "WER %", "Oracle WER %", "ms"], rows)
        print(f"\nThe default is {rows[1].milliseconds / rows[0].milliseconds:.1f} times as fast.")
    if args.plot:
        plot(scores)


if __name__ == "__main__":
    main()
