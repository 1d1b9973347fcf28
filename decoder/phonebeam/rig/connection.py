"""Reading several streams in the order of their entries, through restarts and flushes of Redis."""

import time
from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from phonebeam.core.errors import OptionError
from phonebeam.rig.protocol import CONTEXT_KEY

RETRY_SECONDS = 0.1

_WAIT_MILLISECONDS = 100
_ENTRIES_AT_ONCE = 200
_TIMEOUT_SECONDS = 5

EntryId = tuple[int, int]  # Redis's clock in milliseconds, and a count within that


class StreamEntry(NamedTuple):
    stream: str
    id: EntryId
    fields: dict[str, bytes]

    @property
    def name(self) -> str:
        return f"{self.id[0]}-{self.id[1]}"


def redis_client(address: str = "127.0.0.1", port: int = 6379) -> redis.Redis:
    """`address` is a host, `host:port` or a Redis URL. Nothing is connected yet."""
    # A command that the library repeated by itself could add an answer twice.
    settings: dict[str, Any] = {"retry": Retry(NoBackoff(), 0), "protocol": 2, "socket_timeout": _TIMEOUT_SECONDS}
    try:
        if "://" in address or address.count(":") == 1:
            return redis.Redis.from_url(address if "://" in address else f"redis://{address}", **settings)
        return redis.Redis(address, port, **settings)
    except ValueError:  # its message can quote part of the password
        raise OptionError("A Redis URL looks like redis://:PASSWORD@HOST:6379/0, with signs percent-encoded.") from None


def place_of(client: redis.Redis) -> str:
    """Without any password."""
    known = client.get_connection_kwargs()
    return str(known.get("path") or f"{known.get('host')}:{known.get('port', 6379)}")


class Inbox:
    """It starts at the entries from `since`, a time of `time.monotonic`. `witness` is a stream that is never empty."""

    def __init__(self, client: redis.Redis, streams: Sequence[str], witness: str, since: float) -> None:
        self._client, self._witness, self._since = client, witness, since
        self._queues: dict[str, deque[StreamEntry]] = {stream: deque() for stream in streams}
        self._cursors: dict[str, EntryId] = {}
        self._clock = 0.0, 0.0  # Redis's in seconds, and ours just after it was read
        self._cut_short: list[str] = []  # streams that have more than was read
        self._has_seen_witness = False
        self.context, self.was_emptied = "", False

    def earliest(self) -> dict[str, StreamEntry]:
        """By stream, the next entries that share the earliest millisecond. Empty when it is time to `fetch`."""
        heads = [queue[0] for queue in self._queues.values() if queue]
        first = min((entry.id[0] for entry in heads), default=0)
        is_short = any(not self._queues[stream] for stream in self._cut_short)
        return {} if is_short else {entry.stream: entry for entry in heads if entry.id[0] == first}

    def remove(self, entry: StreamEntry) -> None:
        self._queues[entry.stream].popleft()

    def fetch(self) -> None:
        """Wait briefly for entries. They come from one snapshot, so a later one is never seen without an earlier."""
        if not self._cursors:
            self._read_clock(self._client.time())
            start = int(1000 * (self._clock[0] - (self._clock[1] - self._since)))
            self._cursors = dict.fromkeys(self._queues, (max(start, 0), 0))
        elif not any(self._queues.values()) and not self._cut_short:
            self._client.xread(self._positions(), count=1, block=_WAIT_MILLISECONDS)
        clock, length, context, found = self._snapshot()
        if not length and self._has_seen_witness:
            # Ids begin anew. But a restart may have brought old entries back, so only the latest moment is read again.
            latest = int(1000 * self._clock[0]) - 1 if self._clock[0] <= clock[0] + clock[1] / 1e6 else 0
            self._cursors = {stream: min(cursor, (latest, 0)) for stream, cursor in self._cursors.items()}
            clock, length, context, found = self._snapshot()
        self._read_clock(clock)
        self.was_emptied, self._has_seen_witness = not length, bool(length)
        self.context = context.decode(errors="replace").strip() if isinstance(context, bytes) else ""
        self._cut_short = [stream.decode() for stream, entries in found if len(entries) == _ENTRIES_AT_ONCE]
        for stream, entries in found:
            self._take(stream.decode(), entries)

    def wait_past(self, entry: StreamEntry) -> None:
        """A client that waits from Redis's present millisecond would never see an answer within that millisecond."""
        redis_now = self._clock[0] + time.monotonic() - self._clock[1]
        time.sleep(min(max((entry.id[0] + 1) / 1000 - redis_now, 0), 0.001))

    def _snapshot(self) -> list[Any]:
        commands: Any = self._client.pipeline()
        commands.time().xlen(self._witness).get(CONTEXT_KEY)
        replies: list[Any] = commands.xread(self._positions(), count=_ENTRIES_AT_ONCE).execute(raise_on_error=False)
        for reply in (replies[1], replies[3]):
            if isinstance(reply, Exception):
                raise reply
        return replies

    def _positions(self) -> Any:
        return {stream: "{}-{}".format(*cursor) for stream, cursor in self._cursors.items()}

    def _take(self, stream: str, entries: list[tuple[bytes, dict[bytes, bytes]]]) -> None:
        if len(self._queues[stream]) >= _ENTRIES_AT_ONCE:  # they are read again later, so that memory stays flat
            self._cut_short.append(stream)
            return
        for name, fields in entries:
            milliseconds, count = map(int, name.split(b"-"))
            named = {key.decode(errors="replace"): value for key, value in fields.items()}
            self._queues[stream].append(StreamEntry(stream, (milliseconds, count), named))
            self._cursors[stream] = milliseconds, count

    def _read_clock(self, clock: Any) -> None:
        self._clock = clock[0] + clock[1] / 1e6, time.monotonic()
