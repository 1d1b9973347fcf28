"""The example service, through a client that knows only the protocol in docs/streaming.md."""

import json
import runpy
import threading
from pathlib import Path

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from phonebeam import fake_logits

EXAMPLE = Path(__file__).parent.parent / "examples" / "websocket_service.py"


@pytest.fixture
def address(english):
    with runpy.run_path(str(EXAMPLE))["service"](english, "127.0.0.1", 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"ws://127.0.0.1:{server.socket.getsockname()[1]}"


def ask(client, message):
    client.send(message if isinstance(message, bytes | str) else json.dumps(message))
    return json.loads(client.recv())


def test_each_client_has_its_own_sentence_and_a_bad_message_loses_none_of_it(address, english):
    frames = fake_logits("Please ask Xiomara.", english).astype("<f4")
    with connect(address, proxy=None) as client, connect(address, proxy=None) as other:
        assert json.loads(client.recv()) == json.loads(other.recv()) == {"type": "ready", "tokens": [*english.tokens]}
        assert ask(client, {"type": "hotwords", "hotwords": ["Xiomara"]}) == {"type": "ok"}
        assert ask(client, frames[:20].tobytes())["frames"] == 20
        mistakes = [b"123", (frames * float("nan")).tobytes(), "{", [], {"type": "hotwords", "hotwords": "names.txt"}]
        assert [ask(client, message)["type"] for message in mistakes] == ["error"] * 5
        assert ask(other, frames.tobytes())["text"].startswith("please ask")
        assert ask(other, {"type": "discard"}) == {"type": "ok"}
        assert ask(other, {"type": "finish"})["status"] == "no_frames"
        assert ask(client, frames[20:].tobytes())["type"] == "partial"
        final = ask(client, {"type": "finish"})
        assert (final["type"], final["display"]) == ("final", "Please ask Xiomara.")


def test_a_web_page_that_is_not_listed_is_refused(address):
    with pytest.raises(InvalidStatus, match="403"), connect(address, origin="http://localhost:1", proxy=None):
        pass
