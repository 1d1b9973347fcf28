"""A private Redis server, and a client that behaves as a rig's."""

import shutil
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress

import pytest
import redis

from common import free_port
from phonebeam.rig import Service, redis_client


class Server:
    def __init__(self, folder, *flags):
        if not shutil.which("redis-server"):
            pytest.skip("needs redis-server on PATH")
        self.port = free_port()
        self._command = [
            "redis-server",
            "--bind",
            "127.0.0.1",
            "--port",
            str(self.port),
            "--dir",
            folder,
            "--save",
            "",
            *flags,
        ]
        self._process = None

    def start(self):
        self._process = subprocess.Popen(self._command, stdout=subprocess.DEVNULL)
        for _ in range(500):
            with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
                return self
            time.sleep(0.01)
        raise TimeoutError

    def kill(self):
        if self._process:
            self._process.kill()
            self._process.wait()


class Rig:
    def __init__(self, port, may_see_repeats=False, **settings):
        self._may_see_repeats = may_see_repeats
        self.redis = redis.Redis("127.0.0.1", port, protocol=2, socket_timeout=90, **settings)
        self._cursors = {}

    def from_now(self):
        seconds, microseconds = self.redis.time()
        self._cursors = {"": 1000 * seconds + microseconds // 1000}

    def answer(self, stream):
        stream = f"remote_lm_{stream}"
        found = self.redis.xread({stream: self._cursors.get(stream, self._cursors.get("", 0))}, count=1, block=60_000)
        [(_, [(self._cursors[stream], fields)])] = found
        return {name.decode(): value.decode() for name, value in fields.items()}

    def ask(self, stream, answered_on, **fields):
        request = self.redis.xadd(f"remote_lm_{stream}", fields or {"done": 0}).decode()
        answer = self.answer(answered_on)
        # A Redis that is killed before it confirms an answer gets that answer again when it is back.
        while self._may_see_repeats and answer["request"] != request:
            answer = self.answer(answered_on)
        return answer

    def send(self, frames):
        return self.ask("input", "output_partial", logits=frames.tobytes())

    def finalize(self):
        final = self.ask("finalize", "output_final")
        assert self.answer("done_finalizing")["done"] == "1"
        return final

    def say(self, frames):
        self.send(frames)
        return self.finalize()

    def update(self, **parameters):
        return self.ask("update_params", "done_updating_params", **parameters)


@contextmanager
def serving(decoder, port, client=None, **settings):
    service = Service(decoder, client or redis_client("127.0.0.1", port), **settings)
    thread = threading.Thread(target=service.run)
    thread.start()
    try:
        yield service
    finally:
        service.stop()
        thread.join()
