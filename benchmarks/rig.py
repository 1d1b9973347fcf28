"""`phonebeam serve` behind a private redis-server: one frame's round trip, and a long run with faults."""

import itertools
import math
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import redis

from common import LogitSet, batch_texts, data_parser, free_port, load_logits, print_table
from phonebeam import Decoder

FRAME_SECONDS = 0.02
CHUNK = 20
SENTENCES_BETWEEN_FAULTS = 100


class Rig:
    """A private Redis server, and a client that sends to it as a rig does."""

    def __init__(self, folder: str) -> None:
        self.port = str(free_port())
        self._folder = folder
        self._cursors: dict[str, bytes] = {}
        self.client: Any = redis.Redis("127.0.0.1", int(self.port), protocol=2, socket_timeout=60)
        self.start_redis()

    def start_redis(self) -> None:
        command = ["redis-server", "--bind", "127.0.0.1", "--port", self.port, "--dir", self._folder, "--save", ""]
        self.server = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        self._cursors = {}
        while True:
            with suppress(OSError), socket.create_connection(("127.0.0.1", int(self.port))):
                return

    def kill_redis(self) -> None:
        self.server.kill()
        self.server.wait()

    def flush(self) -> None:
        self.client.flushall()
        self._cursors = {}

    def answer(self, stream: str) -> dict[bytes, bytes]:
        """Raises ValueError if none comes."""
        reply = self.client.xread({stream: self._cursors.get(stream, 0)}, count=1, block=50_000)
        [(_, [(entry_id, fields)])] = reply
        self._cursors[stream] = entry_id
        return dict(fields)

    def send(self, frames: Any) -> None:
        self.client.xadd("remote_lm_input", {"logits": frames.tobytes()})
        self.answer("remote_lm_output_partial")

    def finalize(self) -> str:
        self.client.xadd("remote_lm_finalize", {"done": 0})
        return self.answer("remote_lm_output_final")[b"lm_response_final"].decode()


@contextmanager
def served(*flags: str) -> Iterator[tuple[Rig, psutil.Process]]:
    with tempfile.TemporaryDirectory() as folder:
        rig = Rig(folder)
        command = [str(Path(sys.executable).with_name("phonebeam")), "serve", "--redis_port", rig.port, *flags]
        service = subprocess.Popen(command, stderr=subprocess.DEVNULL)
        try:
            rig.answer("remote_lm_args")
            yield rig, psutil.Process(service.pid)
        finally:
            service.terminate()
            rig.kill_redis()


def round_trips(data: LogitSet, *flags: str) -> list[object]:
    """Frames come one by one, in real time."""
    seconds = []
    with served(*flags) as (rig, _):
        for logits in data.logits[::40]:
            for frame in logits:
                began = time.perf_counter()
                rig.send(frame)
                seconds.append(time.perf_counter() - began)
                time.sleep(max(FRAME_SECONDS - seconds[-1], 0))
            rig.finalize()
    return [" ".join(flags) or "defaults", len(seconds), *(1000 * np.percentile(seconds, [50, 99, 100]))]


def long_run(data: LogitSet, hours: int) -> Iterator[list[object]]:
    """Faults come in mid-sentence. A request without an answer ends the run with an error."""
    expected = batch_texts(Decoder.load(), data.logits)
    frames = 0
    requests = 0
    differing = 0
    hour = 1
    with served() as (rig, service):
        for number, (logits, text) in enumerate(itertools.cycle(zip(data.logits, expected, strict=True)), 1):
            for start in range(0, len(logits), CHUNK):
                rig.send(logits[start : start + CHUNK])
                if start == CHUNK and number % (2 * SENTENCES_BETWEEN_FAULTS) == 0:
                    rig.kill_redis()
                    rig.start_redis()
                elif start == CHUNK and number % SENTENCES_BETWEEN_FAULTS == 0:
                    rig.flush()
            differing += rig.finalize() != text
            frames += len(logits)
            requests += math.ceil(len(logits) / CHUNK) + 1
            if frames * FRAME_SECONDS / 3600 >= hour:
                faults = number // SENTENCES_BETWEEN_FAULTS
                yield [hour, requests, faults, differing, service.memory_info().rss >> 20]
                if hour == hours:
                    return
                hour += 1


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("job", choices=["latency", "long"])
    args = parser.parse_args()
    data = load_logits(args.data, args.split, "hard")
    if args.job == "long":
        print_table(["Hours", "Requests, all answered", "Faults", "Texts unlike decode's", "MB"], long_run(data, 8))
    else:
        rows = (round_trips(data, *flags) for flags in ((), ("--beam", "17", "--max_active", "7000"), ("--do_opt",)))
        print_table(["Flags", "Frames", "Median ms", "99th percentile", "Slowest"], rows)


if __name__ == "__main__":
    main()
