"""Catching a stream's entries at the moment that they are added."""

from typing import Any

import redis

from phonebeam.rig.connection import StreamEntry, entries_by_stream

_WAITING_READS = 16


class FinalCatcher:
    """Keeps blocking reads waiting in Redis, which answers one as an entry is added, before a client can flush it."""

    def __init__(self, client: redis.Redis, stream: str) -> None:
        pool = client.connection_pool
        self._client: Any = client
        self._connection: Any = pool.connection_class(**pool.connection_kwargs)
        self._stream = stream
        self._waiting = 0

    def take(self) -> list[StreamEntry]:
        """The entries that were caught since the last call. The first call begins the catching."""
        entries: list[StreamEntry] = []
        try:
            while self._waiting and self._connection.can_read():
                reply = self._client.parse_response(self._connection, "XREAD")
                self._waiting -= 1
                entries += entries_by_stream(reply).get(self._stream, [])
            while self._waiting < _WAITING_READS:
                self._connection.send_command("XREAD", "BLOCK", 0, "STREAMS", self._stream, "$", check_health=False)
                self._waiting += 1
        except redis.RedisError:  # the next call connects again, and the usual reads report the trouble
            self.close()
        return entries

    def close(self) -> None:
        self._connection.disconnect()
        self._waiting = 0
