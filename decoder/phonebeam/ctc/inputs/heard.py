"""The likeliest tokens of an utterance's frames, kept so that a correction can be learned from."""

from collections.abc import Iterator

import numpy as np

from phonebeam.ctc.inputs.emissions import Emissions
from phonebeam.vocabulary.tokens import Tokens


class HeardTokens:
    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens
        self._best = bytearray()
        self._times = bytearray()

    def add(self, emissions: Emissions) -> None:
        self._best += emissions.scores.argmax(axis=1).astype(np.int32).tobytes()
        self._times += emissions.times.tobytes()

    def __reduce__(self) -> tuple[type, tuple[object]]:
        return tuple, (tuple(self),)

    def __iter__(self) -> Iterator[tuple[str, int]]:
        """Each sound, and the frame in which it begins."""
        return self.from_row(0)

    @property
    def rows(self) -> int:
        return len(np.frombuffer(self._best, np.int32))

    def from_row(self, first: int) -> Iterator[tuple[str, int]]:
        """The sounds that were added after there were this many `rows`."""
        every_best = np.frombuffer(self._best, np.int32)
        before = every_best[first - 1] if first else -1
        best = every_best[first:]
        tokens = self._tokens
        is_sound = (np.diff(best, prepend=before) != 0) & (best != tokens.blank) & (best != tokens.silence)
        names = map(tokens.names.__getitem__, best[is_sound].tolist())
        return zip(names, np.frombuffer(self._times, np.int32)[first:][is_sound].tolist(), strict=True)
