"""The latest sentences with their frames, so that a rig can still correct them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from phonebeam.core.errors import OptionError
from phonebeam.core.frames import Frames
from phonebeam.core.result import Result
from phonebeam.ctc.inputs.columns import Columns

_MAX_SENTENCES = 500
_MAX_FRAMES = 3000  # of one sentence


class Finished(NamedTuple):
    """`frames` are in the model's column order, and None if there were too many to keep."""

    result: Result
    frames: Frames | None
    first_request: str


class FinishedSentences:
    def __init__(self) -> None:
        self._by_request: dict[str, Finished] = {}
        self._open: list[Frames] = []
        self._open_frames = 0

    def begin(self) -> None:
        self._open = []
        self._open_frames = 0

    def feed(self, frames: Frames) -> None:
        self._open_frames += len(frames)
        if len(frames) and self._open_frames <= _MAX_FRAMES:
            self._open.append(frames)

    def finish(self, result: Result, columns: Columns, first_request: str, request: str) -> None:
        frames = None
        if 0 < self._open_frames <= _MAX_FRAMES:
            frames = columns.in_model_order(np.concatenate(self._open))
        self._by_request[request] = Finished(replace(result, nbest=(), heard=()), frames, first_request)
        if len(self._by_request) > _MAX_SENTENCES:
            del self._by_request[next(iter(self._by_request))]

    def find(self, request: str) -> Finished:
        if request not in self._by_request:
            raise OptionError(f"`sentence` must be the `request` of one of the last {_MAX_SENTENCES} finals.")
        return self._by_request[request]
