"""Accuracy and speed against flashlight-text and Kaldi's FasterDecoder, on one thread, with the same lexicon and LM.

Each peer is called directly. A result works out its parts when they are read, so Phonebeam is timed three ways: read
whole; with only its 100-best, which is what flashlight gives; and with only its text, which is what Kaldi gives.
"""

import math
import time
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
from flashlight.lib.text import decoder as flashlight
from numpy.typing import NDArray
from PIL import Image

from common import DOCS, LogitSet, data_parser, load_logits, one_by_one, print_table, take_turns
from kaldi_peer import Kaldi, Weights
from phonebeam import Decoder, fake_logits
from phonebeam.ctc.engines.flashlight_model import FlashlightLexicon, build_lexicon
from phonebeam.ctc.inputs.emissions import EmissionStream
from phonebeam.training.error_rates import oracle_error_rate, word_error_rate

OURS = "Phonebeam"
OUR_LIST = "Phonebeam, 100-best only"
OUR_TEXT = "Phonebeam, text only"
KALDI = "Kaldi, text only"
PLAIN = "flashlight"
SKIPPING = "flashlight, blank skipping"
OUR_BEAMS = [(8, 14), (16, 17), (32, 20), (64, 22), (500, 28), (1500, 32)]
THEIR_BEAMS = [(10, 20), (30, 25), (100, 30), (300, 30)]
KALDI_BEAMS = [(8, 100), (10, 300), (12, 300), (12, 1000), (14, 300), (14, 1000), (16, 2000)]
# From --tune-kaldi: the best weights, and the quickest beams that reach the best WER and that come within 0.1 of it.
KALDI_TUNED = {
    "hard": (Weights(0.45, 4.0, 4.1), [(14, 1000), (12, 1000)]),
    "medium": (Weights(0.4, 1.9, 3.4), [(16, 2000), (14, 300)]),
}
COLUMNS = ("Beam, threshold", "WER %", "Oracle WER %", "ms")
WARM_UP = 20  # utterances of the other split, so that no system's time has what it does only once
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


def ours(base: Decoder, family: str, **changes: Any) -> System:
    decoder = base.with_options(**changes)  # with an n-gram cache of its own
    decoder.decode(fake_logits("i met zorbican today", decoder)).to_dict()  # the first guess builds an index, once

    def run(logits: NDArray[np.float32]) -> tuple[float, list[str]]:
        began = time.process_time()
        result = decoder.decode(logits)
        texts = [result.text] if family == OUR_TEXT else [hypothesis.text for hypothesis in result.nbest]
        if family not in (OUR_TEXT, OUR_LIST):
            _ = result.words, result.notices
        return time.process_time() - began, texts

    setting = f"{decoder.options.beam_size}, {decoder.options.beam_threshold:g}"
    return System(family, setting if changes else f"{setting} (default)", run)


def with_kaldi(kaldi: Kaldi, weights: Weights, beam: float, max_active: int) -> System:
    decode = partial(kaldi.decode, kaldi.decoder(beam, max_active), weights)

    def run(logits: NDArray[np.float32]) -> tuple[float, list[str]]:
        seconds, text = decode(logits)
        return seconds, [text]

    return System(KALDI, f"{max_active}, {beam:g}", run)


def with_flashlight(
    base: Decoder, lexicon: FlashlightLexicon, beam: int, threshold: float, skip: float = 1.0
) -> System:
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


def measure(systems: list[System], data: LogitSet, warm_up: LogitSet) -> list[Score]:
    take_turns([one_by_one(system.run) for system in systems], warm_up.logits[:WARM_UP], BLOCK)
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
        for family, style in ((OURS, "o-"), (PLAIN, "s--"), (SKIPPING, "^:"), (OUR_TEXT, ".-"), (KALDI, "d-.")):
            points = sorted((row.milliseconds, row.wer) for row in rows if row.family == family)
            axis.plot(*zip(*points, strict=True), style, label=family)
        axis.set(xscale="log", xlabel="CPU time per utterance (ms)", ylabel="Word error rate (%)", title=name)
        axis.set_xticks([1, 3, 10, 30, 100], ["1", "3", "10", "30", "100"])
        axis.xaxis.set_minor_formatter("")
        axis.grid(alpha=0.3)
    axes[0].legend()
    path = DOCS / "wer_against_time.png"
    figure.savefig(path, dpi=110)
    Image.open(path).convert("RGB").quantize(128).save(path)  # a third of the size


def tune_kaldi(kaldi: Kaldi, data: Path) -> None:
    for level in KALDI_TUNED:
        dev = load_logits(data, "dev", level)
        weights = kaldi.tuned(dev, 12, 500)
        rows = measure([with_kaldi(kaldi, weights, *beam) for beam in KALDI_BEAMS], dev, dev)
        print_table([f"dev-{level}, {weights}", *COLUMNS], rows)


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("cache", type=Path, help="a folder that keeps Kaldi's graph, of 1.4 GB")
    parser.add_argument("--plot", action="store_true", help="try more beam sizes and redraw the plot in docs/")
    parser.add_argument("--tune-kaldi", action="store_true", help="only find Kaldi's best weights and beam on dev")
    args = parser.parse_args()
    base = Decoder.load()
    kaldi = Kaldi(base.model, args.cache)
    if args.tune_kaldi:
        tune_kaldi(kaldi, args.data)
        return
    flashlight_at = partial(with_flashlight, base, build_lexicon(base.model))
    scores = {}
    for level, (weights, best_beams) in KALDI_TUNED.items():
        # Decoders of one model share the spellings of guesses, so the first to meet one pays for it.
        systems = [ours(base, OURS), ours(Decoder.load(), OUR_LIST), ours(Decoder.load(), OUR_TEXT)]
        systems.append(flashlight_at(1000, 30))
        systems += [with_kaldi(kaldi, weights, *beam) for beam in best_beams]
        systems.append(ours(base, f"{OURS}, closed", closed_vocabulary=True))
        if args.plot:
            for family in (OURS, OUR_TEXT):
                systems += [ours(base, family, beam_size=size, beam_threshold=width) for size, width in OUR_BEAMS]
            systems += [flashlight_at(*beam) for beam in THEIR_BEAMS]
            systems += [flashlight_at(*beam, skip=0.98) for beam in [*THEIR_BEAMS, (1000, 30)]]
            systems += [with_kaldi(kaldi, weights, *beam) for beam in KALDI_BEAMS if beam not in best_beams]
        warm_up = load_logits(args.data, "dev" if args.split == "test" else "test", level)
        rows = measure(systems, load_logits(args.data, args.split, level), warm_up)
        scores[f"{args.split}-{level}"] = rows
        print_table([f"{args.split}-{level}", *COLUMNS], rows)
        print()
        whole, listed, text, peer, *kaldi_rows = rows[: 4 + len(best_beams)]
        for our_row, their_row in [(whole, peer), (listed, peer), *product([whole, text], kaldi_rows)]:
            ratio = their_row.milliseconds / our_row.milliseconds
            print(f"{our_row.family}: {ratio:.1f} times as fast as {their_row.family}, at {their_row.setting}.")
    if args.plot:
        plot(scores)


if __name__ == "__main__":
    main()
