"""Kaldi's FasterDecoder on the bundled lexicon and n-gram. It needs `pip install kaldi-decoder kaldifst`."""

import time
from pathlib import Path
from typing import NamedTuple

import kaldi_decoder
import kaldifst
import numpy as np
from numpy.typing import NDArray

from common import LogitSet
from kaldi_graph import write_graph
from phonebeam.ctc.model.model import Model
from phonebeam.training.error_rates import word_error_rate


class Weights(NamedTuple):
    """The penalties are natural logs, before the scale. A run of blanks above `skip_threshold` keeps one frame."""

    acoustic_scale: float = 0.5
    blank_penalty: float = 2.6
    silence_penalty: float = 2.0
    skip_threshold: float = 0.98


_STEPS = {"acoustic_scale": 0.05, "blank_penalty": 0.7, "silence_penalty": 0.7}


class Kaldi:
    def __init__(self, model: Model, cache: Path) -> None:
        """The graph is read from the folder `cache`, and first built there if need be."""
        path = cache / "TLG.fst"
        if not path.exists():
            cache.mkdir(parents=True, exist_ok=True)
            write_graph(model, path)
        self._model = model
        self._graph = kaldifst.StdConstFst.read(str(path))

    def decoder(self, beam: float, max_active: int) -> kaldi_decoder.FasterDecoder:
        return kaldi_decoder.FasterDecoder(self._graph, kaldi_decoder.FasterDecoderOptions(beam, max_active))

    def decode(
        self, decoder: kaldi_decoder.FasterDecoder, weights: Weights, logits: NDArray[np.float32]
    ) -> tuple[float, str]:
        """The CPU seconds of the search and of reading its best path, and that path's text."""
        frames = kaldi_decoder.DecodableCtc(self._scores(logits, weights))
        began = time.process_time()
        decoder.decode(frames)
        _, path = decoder.get_best_path()
        labels = kaldifst.get_linear_symbol_sequence(path)[2]
        seconds = time.process_time() - began
        return seconds, " ".join(self._model.lexicon.words[label - 1] for label in labels)

    def tuned(self, data: LogitSet, beam: float, max_active: int) -> Weights:
        """Move one weight at a time, for as long as that lowers the WER."""
        decoder = self.decoder(beam, max_active)
        rates: dict[Weights, float] = {}

        def rate(weights: Weights) -> float:
            if weights not in rates:
                texts = [self.decode(decoder, weights, logits)[1] for logits in data.logits]
                rates[weights] = word_error_rate(data.references, texts)
            return rates[weights]

        best = Weights()
        while True:
            neighbours = [
                best._replace(**{name: round(getattr(best, name) + sign * step, 2)})
                for name, step in _STEPS.items()
                for sign in (-1, 1)
            ]
            if rate(better := min(neighbours, key=rate)) >= rate(best):
                return best
            best = better

    def _scores(self, logits: NDArray[np.float32], weights: Weights) -> NDArray[np.float32]:
        tokens = self._model.tokens
        scores = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
        is_blank = scores[:, tokens.blank] > np.log(weights.skip_threshold)
        scores = scores[~(is_blank & np.concatenate([[False], is_blank[:-1]]))]
        scores[:, tokens.blank] -= weights.blank_penalty
        scores[:, tokens.silence] -= weights.silence_penalty
        closing = np.where(np.arange(len(tokens)) == tokens.silence, 0, -1e4)  # ends a last word that has no silence
        return np.asarray(weights.acoustic_scale * np.vstack([scores, closing]), np.float32)
