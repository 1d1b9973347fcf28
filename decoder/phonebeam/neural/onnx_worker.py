"""An ONNX Runtime session with bounded memory. Run as a script, it serves one graph through its standard streams.

It imports nothing of Phonebeam's, so that such a process starts quickly.
"""

import pickle
import sys
from functools import cache
from typing import Any

import onnxruntime

MAX_WORKING_BYTES = 2_000_000_000

_ONLY_FATAL_ERRORS = 4
_THREADED_BYTES = 8_000_000  # a smaller graph is done before a second thread would wake
_DISABLED_OPTIMISERS = [
    "ConstantFolding",  # would run a part of the graph now, with no limit on its time or memory
    "MatmulTransposeFusion",  # would make NeMo's joint multiply each row by itself, with unpacked weights
]


@cache
def _bound_memory() -> None:
    memory = onnxruntime.OrtMemoryInfo(
        "Cpu", onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, onnxruntime.OrtMemType.DEFAULT
    )
    onnxruntime.create_and_register_allocator(memory, onnxruntime.OrtArenaCfg({"max_mem": MAX_WORKING_BYTES}))


def open_session(graph: bytes, threads: int) -> Any:
    _bound_memory()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _ONLY_FATAL_ERRORS
    options.intra_op_num_threads = threads if len(graph) > _THREADED_BYTES else 1
    options.add_session_config_entry("session.use_env_allocators", "1")
    options.add_session_config_entry("session.force_spinning_stop", "1")  # the other graph needs the cores next
    return onnxruntime.InferenceSession(
        graph, options, providers=["CPUExecutionProvider"], disabled_optimizers=_DISABLED_OPTIMISERS
    )


def run_options() -> Any:
    options = onnxruntime.RunOptions()
    options.log_severity_level = _ONLY_FATAL_ERRORS
    return options


def _serve() -> None:
    """The first message is the graph, and each later one its inputs. An answer is its outputs, or why it failed."""
    requests = sys.stdin.buffer
    answers = sys.stdout.buffer
    graph = pickle.load(requests)
    session = None
    while requests.peek():  # type: ignore[union-attr]
        inputs = pickle.load(requests)
        try:
            session = session or open_session(graph, 1)
            answer = session.run(None, inputs, run_options())
        except Exception as error:  # ONNX Runtime's errors share no narrower class
            answer = str(error)
        pickle.dump(answer, answers)
        answers.flush()


if __name__ == "__main__":
    _serve()
