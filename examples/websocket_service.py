"""Decode for programs in any language, over a WebSocket. docs/streaming.md has the protocol.

It needs `pip install websockets`. Each connection is one session, and anyone who can reach the port can open one.
"""

import argparse
import json
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import Server, ServerConnection, serve

from phonebeam import Decoder, Session

MAX_MESSAGE_BYTES = 16_000_000


def answer(message: str | bytes, session: Session, width: int) -> dict[str, Any]:
    if isinstance(message, bytes):
        if len(message) % (4 * width):
            raise ValueError(f"Frames must be rows of {width} float32 values.")
        return {"type": "partial", **session.feed(np.frombuffer(message, "<f4").reshape(-1, width)).to_dict()}
    match json.loads(message):
        case {"type": "finish"}:
            return {"type": "final", **session.finish().to_dict()}
        case {"type": "discard"}:
            session.discard()
        case {"type": "hotwords", "hotwords": list() | dict() as hotwords}:  # a text would name a file of this computer
            session.set_hotwords(hotwords)
        case _:
            raise ValueError('Send frames, or the type "finish", "discard" or "hotwords" with a list or an object.')
    return {"type": "ok"}


def converse(decoder: Decoder, connection: ServerConnection) -> None:
    with decoder.session() as session, suppress(ConnectionClosed):
        connection.send(json.dumps({"type": "ready", "tokens": decoder.tokens}))
        for message in connection:
            try:
                reply = answer(message, session, len(decoder.tokens))
            except ValueError as error:  # a message that is refused changes nothing
                reply = {"type": "error", "message": str(error)}
            connection.send(json.dumps(reply))


def service(decoder: Decoder, host: str, port: int, origins: Sequence[Any] = ()) -> Server:
    """A browser names its page's origin, and only those listed get in. Other clients name none."""
    return serve(partial(converse, decoder), host, port, origins=[None, *origins], max_size=MAX_MESSAGE_BYTES)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="a model folder or Hub name (default: English)")
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=8765)
    parser.add_argument("--origin", action="append", default=[], help="of a web page that may connect")
    args = parser.parse_args()
    with service(Decoder.load(args.model), args.host, args.port, args.origin) as server, suppress(KeyboardInterrupt):
        print(f"Listening on ws://{args.host}:{server.socket.getsockname()[1]}", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main()
