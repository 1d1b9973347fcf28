"""wav2vec2 through transformers' pipeline, with pyctcdecode and with its drop-in: the same n-gram and arguments.

pyctcdecode wants an older NumPy, so install it with `pip install --no-deps pyctcdecode pygtrie`.
"""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pyctcdecode
import soundfile
from transformers import pipeline

from common import LogitSet, data_parser, hotword_lists, one_by_one, print_table, take_turns
from letter_logits import MODEL, letter_logits
from phonebeam import Decoder
from phonebeam.pyctcdecode import build_ctcdecoder
from phonebeam.training.error_rates import word_error_rate

WEIGHTS = [(0.5, 1.5), (0.3, 0.0), (1.0, 1.0)]  # alpha and beta; the first are the defaults
FRAME_SECONDS = 0.02


def cached_rows(decoders: Sequence[Any], data: LogitSet, hotwords: dict[str, list[str]]) -> Iterator[list[object]]:
    """The call that the pipeline makes, on every utterance's cached logits."""

    def row(name: str, lists: dict[str, list[str]]) -> list[object]:
        def system(decoder: Any) -> Callable[[int], str]:
            return lambda index: decoder.decode_beams(data.logits[index], hotwords=lists.get(data.ids[index]))[0][0]

        runs = take_turns([one_by_one(system(decoder)) for decoder in decoders], list(range(len(data.ids))))
        rates = [word_error_rate(data.references, run.outputs) for run in runs]
        return [name, *rates, *(1000 * run.mean_seconds for run in runs)]

    for alpha, beta in reversed(WEIGHTS):
        for decoder in decoders:
            decoder.reset_params(alpha=alpha, beta=beta)
        yield row(f"alpha {alpha}, beta {beta}", {})
    yield row("Defaults, with hotwords", hotwords)


def pipeline_rows(decoders: Sequence[Any], data: LogitSet, folder: Path) -> Iterator[list[object]]:
    """The whole pipeline, from audio. The network runs once for all decoders."""
    greedy = pipeline("automatic-speech-recognition", MODEL)
    parts = {"model": greedy.model, "tokenizer": greedy.tokenizer, "feature_extractor": greedy.feature_extractor}
    pipes = [greedy, *(pipeline("automatic-speech-recognition", **parts, decoder=decoder) for decoder in decoders)]  # type: ignore[call-overload]
    forward = greedy.model.forward
    latest: list[Any] = []

    def forward_once(**inputs: Any) -> Any:
        if not latest:
            latest.append(forward(**inputs))
        return latest[0]

    greedy.model.forward = forward_once
    outputs: list[list[Any]] = []
    for name in data.ids:
        latest.clear()
        samples, _ = soundfile.read(folder / f"{name}.opus", dtype="float32")
        outputs.append([pipe(samples, return_timestamps="word") for pipe in pipes])
    for index, name in enumerate(["Greedy", "pyctcdecode", "Phonebeam"]):
        rate = word_error_rate(data.references, [output[index]["text"] for output in outputs])
        gaps = [gap for output in outputs for gap in time_gaps(output[0], output[index])]
        yield [name, rate, len(gaps), 100 * sum(gap < 1.5 * FRAME_SECONDS for gap in gaps) / len(gaps)]


def time_gaps(greedy: Any, other: Any) -> Iterator[float]:
    """If the texts agree: for each word, how far its start or its end is from the greedy path's, at most."""
    if greedy["text"].lower() == other["text"].lower():
        for first, second in zip(greedy["chunks"], other["chunks"], strict=True):
            yield max(abs(a - b) for a, b in zip(first["timestamp"], second["timestamp"], strict=True))


def saved_folder_wer(peer: Any, data: LogitSet) -> float:
    """`Decoder.load` on the folder that pyctcdecode saves."""
    with tempfile.TemporaryDirectory() as folder:
        peer.save_to_dir(folder)
        results = Decoder.load(folder).decode_batch(data.logits, workers=1)
        return word_error_rate(data.references, [result.text for result in results])


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("cache", type=Path, help="a folder that keeps the logits")
    parser.add_argument("--every", type=int, default=5, help="run the network on one utterance in this many; 0: none")
    args = parser.parse_args()
    labels, data = letter_logits(args.data, args.split, args.cache)
    labels = [label.lower() for label in labels]  # pyctcdecode needs the n-gram's letter case
    model = Decoder.load().model
    words = [word for word in model.lexicon.words if word.islower()]
    decoders = [
        build(labels, str(model.ngram.path), words) for build in (pyctcdecode.build_ctcdecoder, build_ctcdecoder)
    ]
    header = [args.split, "pyctcdecode's WER %", "Ours", "Its ms an utterance", "Ours"]
    print_table(header, cached_rows(decoders, data, hotword_lists(args.data, args.split)))
    print(f"\nDecoder.load on its saved folder: {saved_folder_wer(decoders[0], data):.2f}%")
    if args.every:
        header = ["Pipeline", "WER %", "Words compared", "% timed within a frame of greedy's"]
        print_table(header, pipeline_rows(decoders, data.every(args.every), args.data / "speech" / args.split))


if __name__ == "__main__":
    main()
