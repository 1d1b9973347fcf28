"""Running an ONNX graph. One that runs away is stopped."""

import os
import pickle
import subprocess
import sys
import threading
import time
import weakref
from collections.abc import Sequence
from functools import cache
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from phonebeam.core.concurrency import on_fork, usable_cores
from phonebeam.core.errors import ModelError
from phonebeam.neural import onnx_worker, watchdog
from phonebeam.neural.onnx_file import OnnxFile

# A graph has a time budget. Each call draws on it, and adds far more than a real predictor or joint needs.
MAX_SECONDS = 10.0
_SECONDS_PER_CALL = 0.1
_SECONDS_PER_ROW = 0.002

Arrays = list[NDArray[Any]]


class OnnxGraph:
    """Runs in this process, where it can only be stopped between two of its operators."""

    def __init__(self, file: OnnxFile) -> None:
        self.file = file
        self._seconds_left = MAX_SECONDS
        self._session: Any = None
        self._options = onnx_worker.run_options()
        self._process_id = 0
        self._inputs = [(index, declared.name, declared.dtype) for index, declared in enumerate(file.inputs)]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.file,)

    def run(self, arrays: Sequence[NDArray[Any]], rows: int) -> Arrays:
        """The outputs for these inputs, both in the graph's order."""
        inputs = {}
        for index, name, dtype in self._inputs:
            inputs[name] = np.ascontiguousarray(arrays[index], dtype)
        allowed = self._seconds_left + _SECONDS_PER_CALL + _SECONDS_PER_ROW * rows
        began = time.monotonic()
        try:
            outputs = self._outputs(inputs, allowed)
        except Exception as error:  # ONNX Runtime's errors share no narrower class
            if time.monotonic() - began > allowed:
                raise RunawayError(f"{self.file.name} takes far too long, and was stopped.") from error
            raise ModelError(f"{self.file.name} failed: {' '.join(str(error).split())[:300]}") from error
        self._seconds_left = min(max(allowed - (time.monotonic() - began), 0), MAX_SECONDS)
        for output in outputs:
            if type(output) is not np.ndarray or output.dtype.kind not in "fiu":
                raise ModelError(f"{self.file.name} gives something other than arrays of numbers.")
        return outputs

    def _outputs(self, inputs: dict[str, NDArray[Any]], seconds: float) -> Arrays:
        if self._process_id != _process_id():  # its threads do not survive a fork
            _inherited.append(self._session)
            self._session = onnx_worker.open_session(self.file.graph, usable_cores())
            self._process_id = _process_id()
        watchdog.watch(seconds, self._stop)
        try:
            # The public `run` checks its arguments again in Python, which is an eighth of a small graph's call.
            outputs: Arrays = self._session._sess.run(self.file.outputs, inputs, self._options)
        finally:
            watchdog.release()
        return outputs

    def _stop(self) -> None:
        stopped = self._options
        self._options = onnx_worker.run_options()
        stopped.terminate = True


class IsolatedGraph(OnnxGraph):
    """Runs in a process of its own, which is killed if need be. So even a crash costs its caller nothing."""

    def __init__(self, file: OnnxFile) -> None:
        super().__init__(file)
        self._lock = threading.Lock()
        self._worker = cast(Any, subprocess.Popen)(
            [sys.executable, "-P", onnx_worker.__file__], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        weakref.finalize(self, _end, self._worker)
        pickle.dump(file.graph, self._worker.stdin)

    def _outputs(self, inputs: dict[str, NDArray[Any]], seconds: float) -> Arrays:
        with self._lock:
            watchdog.watch(seconds, self._worker.kill)
            try:
                pickle.dump(inputs, self._worker.stdin)
                self._worker.stdin.flush()
                answer: Arrays | str = pickle.load(self._worker.stdout)
            except (OSError, EOFError, pickle.UnpicklingError):
                answer = "its process has ended. Load the model again."
            finally:
                watchdog.release()
        if isinstance(answer, str):
            raise RuntimeError(answer)
        return answer


class RunawayError(ModelError):
    """A graph has used up its time."""


_process_id = cache(os.getpid)  # asking the system costs a microsecond or two
on_fork(_process_id.cache_clear)

_inherited: list[Any] = []  # a forked child must not free its parent's sessions, which would wait for their threads


def _end(worker: "subprocess.Popen[bytes]") -> None:
    worker.kill()
    worker.communicate()
