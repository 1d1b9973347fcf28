"""Start a private redis-server and `phonebeam serve`, and play synthetic frames to them as a rig would."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import redis

from phonebeam import Decoder, fake_logits

FRAME_SECONDS = 0.04


def answer(client: Any, stream: str, cursors: dict[str, bytes]) -> dict[bytes, bytes]:
    [(_, entries)] = client.xread({stream: cursors.get(stream, 0)}, count=1, block=4000)
    entry_id, fields = entries[0]
    cursors[stream] = entry_id
    return dict(fields)


def play(client: Any, logits: Any) -> None:
    cursors = dict[str, bytes]()
    shown = b""
    for frame in logits:
        time.sleep(FRAME_SECONDS)
        client.xadd("remote_lm_input", {"logits": frame.tobytes()})
        text = answer(client, "remote_lm_output_partial", cursors)[b"lm_response_partial"]
        if text != shown:
            print("  ...", text.decode())
            shown = text
    client.xadd("remote_lm_finalize", {"done": 0})
    print("Final:", answer(client, "remote_lm_output_final", cursors)[b"display"].decode())


frames = fake_logits("Could you open the window?", Decoder.load(), noise_std=2.0)
with tempfile.TemporaryDirectory() as folder:
    socket = Path(folder, "redis")
    server = subprocess.Popen(
        ["redis-server", "--port", "0", "--unixsocket", socket, "--save", ""], stdout=subprocess.DEVNULL
    )
    service = subprocess.Popen(
        [Path(sys.executable).with_name("phonebeam"), "serve", "--redis_url", f"unix://{socket}"]
    )
    try:
        rig = redis.Redis(unix_socket_path=str(socket), protocol=2)
        while service.poll() is None and not (socket.exists() and rig.xlen("remote_lm_args")):
            time.sleep(0.1)
        play(rig, frames)
    finally:
        for process in (service, server):
            process.terminate()
            process.wait()
