"""ONNX exports of the bundled RNN-T and of Parakeet: against the torch model, and against sherpa-onnx."""

import itertools
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import sherpa_onnx
import torch
from torch import Tensor, nn

from common import print_table
from onnx_exports import export, export_nemo
from phonebeam.training import word_error_rate
from phonebeam.transducer import Transducer, TransducerDecoder, load_transducer
from transducer_data import Speech, cached_parser, load_speech, texts_of

RATE = 16_000
BEAM = 4
_FEATURES_PER_UTTERANCE = 4
_SAMPLES_PER_FEATURE = 160


class CachedEncoder(nn.Module):
    """sherpa-onnx only takes audio. This gives it utterance n's encoder outputs for a silence whose length says n."""

    table: Tensor
    starts: Tensor

    def __init__(self, outputs: Sequence[Any]) -> None:
        super().__init__()
        self.register_buffer("table", torch.from_numpy(np.concatenate(outputs)))
        self.register_buffer("starts", torch.tensor([0, *itertools.accumulate(map(len, outputs))]))

    def forward(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        index = lengths[0] // _FEATURES_PER_UTTERANCE - 1
        start = self.starts[index]
        end = self.starts[index + 1]
        return self.table[start:end].T[None] + 0 * features[0, 0, 0], (end - start)[None]

    @staticmethod
    def silence_for(index: int) -> Any:
        return np.zeros(int((index + 1.5) * _FEATURES_PER_UTTERANCE) * _SAMPLES_PER_FEATURE, np.float32)


def sherpa_recogniser(model: Transducer, folder: Path, outputs: Sequence[Any], method: str, threads: int) -> Any:
    network: Any = model.network
    export(
        CachedEncoder(outputs),
        folder / "encoder.onnx",
        [torch.zeros(1, 80, 6), torch.tensor([6])],
        {"audio_signal": [0, 2], "length": [0], "outputs": [0, 2], "encoded_lengths": [0]},
        vocab_size=len(model.tokens) - 1,
        subsampling_factor=8,
        normalize_type="",
        pred_rnn_layers=len(network.predictor.gates),
        pred_hidden=network.predictor.width,
        url="tdt" if model.durations else "rnnt",
        feat_dim=80,
    )
    files = [str(folder / name) for name in ("encoder.onnx", "decoder.onnx", "joiner.onnx", "tokens.txt")]
    return sherpa_onnx.OfflineRecognizer.from_transducer(
        *files, num_threads=threads, decoding_method=method, max_active_paths=BEAM, model_type="nemo_transducer"
    )


def sherpa_text(recogniser: Any, index: int) -> tuple[str, float]:
    stream = recogniser.create_stream()
    stream.accept_waveform(RATE, CachedEncoder.silence_for(index))
    began = time.perf_counter()
    recogniser.decode_stream(stream)
    return stream.result.text.strip(), time.perf_counter() - began


def parity(model: Transducer, folder: Path, speech: Speech) -> Iterator[list[object]]:
    export_nemo(model.network, folder / "fused", fused=True)
    for search in ("greedy", "alsd"):
        expected = texts_of(TransducerDecoder.load(model, search=search), speech.outputs)
        for name, path in (("split", folder), ("fused", folder / "fused")):
            texts = texts_of(TransducerDecoder.load(path, search=search), speech.outputs)
            yield [search, name, sum(map(str.__eq__, texts, expected)), len(texts)]


def against_sherpa(model: Transducer, folder: Path, speech: Speech) -> Iterator[list[object]]:
    ours = TransducerDecoder.load(folder, beam_size=BEAM)
    ours.decode(speech.outputs[0])
    theirs = {}
    for threads in {1, torch.get_num_threads()}:
        recogniser = sherpa_recogniser(model, folder, speech.outputs, "modified_beam_search", threads)
        theirs[f"sherpa-onnx, threads: {threads}"] = recogniser
    runs: dict[str, list[tuple[str, float]]] = {name: [] for name in ("Phonebeam", *theirs)}
    for index, outputs in enumerate(speech.outputs):
        began = time.perf_counter()
        runs["Phonebeam"].append((ours.decode(outputs).text, time.perf_counter() - began))
        for name, recogniser in theirs.items():
            runs[name].append(sherpa_text(recogniser, index))
    for name, run in runs.items():
        texts, seconds = zip(*run, strict=True)
        yield [name, word_error_rate(speech.references, texts), 1000 * sum(seconds) / len(seconds)]


def main() -> None:
    parser = cached_parser(__doc__)
    parser.add_argument("task", choices=["parity", "sherpa"])
    parser.add_argument("--model", default="bundled")
    args = parser.parse_args()
    model = load_transducer(args.model, "cpu")
    speech = load_speech(args, model, args.split)
    with tempfile.TemporaryDirectory() as folder:
        export_nemo(model.network, Path(folder))
        if args.task == "parity":
            print_table(["Search", "Export", "Same text", "Utterances"], parity(model, Path(folder), speech))
        else:
            print_table(["Beam search", "WER %", "ms an utterance"], against_sherpa(model, Path(folder), speech))


if __name__ == "__main__":
    main()
