"""Reading several streams in the order of their entries, through restarts and flushes of Redis."""

import logging
import time
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import redis
from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.exceptions import NoPermissionError
from redis.retry import Retry

from phonebeam.core.errors import OptionError
from phonebeam.rig.protocol import CONTEXT_KEY

RETRY_SECONDS = 0.1
NO_ID = (0, 0)

_WAIT_MILLISECONDS = 100
_ENTRIES_AT_ONCE = 200
_TIMEOUT_SECONDS = 5
_MAX_SEQUENCE_NUMBER = 2**64 - 1

EntryId = tuple[int, int]  # Redis's clock in milliseconds, and a count within that
RawEntry = tuple[bytes, dict[bytes, bytes]]


class StreamEntry(NamedTuple):
    stream: str
    id: EntryId
    fields: dict[str, bytes]

    @property
    def name(self) -> str:
        return _format_id(self.id)


def redis_client(address: str = "127.0.0.1", port: int = 6379) -> redis.Redis:
    """Return a Redis client for a `Service` or a `Watcher`. It connects when it is first used.

    Args:
        address: A host, `host:port` or a Redis URL.
        port: The port, where the address is a host alone.

    Raises:
        OptionError: The URL cannot be read.
    """
    # A command that the library repeated by itself could add an answer twice.
    settings: dict[str, Any] = {"retry": Retry(NoBackoff(), 0), "protocol": 2, "decode_responses": False}
    if "://" not in address and address.count(":") != 1:
        return redis.Redis(address, port, socket_timeout=_TIMEOUT_SECONDS, **settings)
    url = address if "://" in address else f"redis://{address}"
    try:
        # A URL that other programs share may choose their form of replies, which must not replace ours.
        given = {"socket_timeout": _TIMEOUT_SECONDS} | parse_url(url)  # type: ignore[no-untyped-call]
        pool = redis.ConnectionPool(**given | settings)
        pool.connection_class(**pool.connection_kwargs)  # an unknown option fails only here
    except ValueError:  # its message can quote part of the password
        raise OptionError("A Redis URL looks like redis://:PASSWORD@HOST:6379/0, with signs percent-encoded.") from None
    except TypeError:
        raise OptionError("The Redis URL has an option after its `?` that redis-py does not know.") from None
    return redis.Redis.from_pool(pool)


def parse_id(name: bytes) -> EntryId:
    """An id as Redis writes it, such as `1700000000000-3`."""
    milliseconds, count = name.split(b"-")
    return int(milliseconds), int(count)


def _format_id(entry_id: EntryId) -> str:
    return f"{entry_id[0]}-{entry_id[1]}"


def end_of(millisecond: int) -> EntryId:
    """The last id that an entry of this millisecond can have."""
    return max(millisecond, 0), _MAX_SEQUENCE_NUMBER


def latest_entry(client: redis.Redis, stream: str, limit: EntryId | None = None) -> StreamEntry | None:
    """A stream's newest entry, or the newest whose id is at most `limit`."""
    max_id = _format_id(limit) if limit else "+"
    entries: Any = client.xrevrange(stream, max=max_id, count=1)
    return _entry_of(stream, entries[0]) if entries else None


def entries_by_stream(reply: Any) -> dict[str, list[StreamEntry]]:
    """The reply to XREAD, whose shape depends on the client's protocol."""
    streams = {}
    for name, entries in dict(reply or ()).items():
        if isinstance(entries[0], list):
            [entries] = entries
        streams[name.decode()] = [_entry_of(name.decode(), entry) for entry in entries]
    return streams


def _entry_of(stream: str, raw: RawEntry) -> StreamEntry:
    name, fields = raw
    return StreamEntry(stream, parse_id(name), {key.decode(errors="replace"): value for key, value in fields.items()})


def address_of(client: redis.Redis) -> str:
    """The server's host and port, or its socket, without any password."""
    settings = client.get_connection_kwargs()
    return str(settings.get("path") or f"{settings.get('host')}:{settings.get('port', 6379)}")


class Inbox:
    """Queues the entries of several streams from `since`, a time of `time.monotonic`.

    `sentinel` is a stream that is never empty, so that its emptiness shows that Redis was flushed or restarted.
    """

    def __init__(self, client: redis.Redis, streams: Sequence[str], sentinel: str, since: float) -> None:
        if client.get_connection_kwargs().get("decode_responses"):
            raise OptionError("Frames are bytes, so the Redis client must not have decode_responses.")
        self._client = client
        self._sentinel = sentinel
        self._since = since
        self._queues: dict[str, deque[StreamEntry]] = {stream: deque() for stream in streams}
        self._cursors: dict[str, EntryId] = {}
        self._clock_offset = time.time() - time.monotonic()  # from our monotonic clock to Redis's
        self._may_read_clock = True
        self._fetched_at = 0.0  # by Redis's clock
        self._cut_short: list[str] = []  # streams that have more than was read
        self._has_seen_sentinel = False
        self._may_read_context = True
        self.context = ""
        self.was_emptied = False

    def start_id(self, just_added: EntryId | None = None) -> EntryId:
        """The id that stands for `since`. Where an ACL forbids TIME, an entry `just_added` tells Redis's clock."""
        try:
            self._set_clock(self._client.time())
        except NoPermissionError:
            self._may_read_clock = False
            if just_added:
                self._clock_offset = just_added[0] / 1000 - time.monotonic()
        return max(int(1000 * (self._since + self._clock_offset)), 0), 0

    def start_at(self, start: EntryId, earlier: Mapping[str, EntryId]) -> None:
        """Read on from `start`, or from a stream's own id in `earlier`."""
        self._cursors = {stream: earlier.get(stream, start) for stream in self._queues}

    def leave_out(self, stream: str) -> None:
        """Do not read this stream. Call it before the start."""
        self._queues.pop(stream, None)

    def earliest(self) -> dict[str, StreamEntry]:
        """By stream, the next entries that share the earliest millisecond. Empty when it is time to `fetch`."""
        heads = [queue[0] for queue in self._queues.values() if queue]
        first = min((entry.id[0] for entry in heads), default=0)
        if any(not self._queues[stream] for stream in self._cut_short):
            return {}
        return {entry.stream: entry for entry in heads if entry.id[0] == first}

    def remove(self, entry: StreamEntry) -> None:
        self._queues[entry.stream].popleft()

    def fetch(self) -> None:
        """Wait briefly for entries. They come from one snapshot, so a later one is never seen without an earlier."""
        if not self._cursors:
            self.start_at(self.start_id(), {})
        elif not any(self._queues.values()) and not self._cut_short:
            self._client.xread(self._positions(), count=1, block=_WAIT_MILLISECONDS)
        new_entries, has_sentinel = self._snapshot()
        if not has_sentinel and self._has_seen_sentinel:
            # Ids begin anew. But a restart may have brought old entries back, so only the latest moment is read again.
            latest = int(1000 * self._fetched_at) - 1
            if self._fetched_at > self._now():  # Redis's clock has gone back
                latest = 0
            self._cursors = {stream: min(cursor, (latest, 0)) for stream, cursor in self._cursors.items()}
            new_entries, has_sentinel = self._snapshot()
        self._fetched_at = self._now()
        self.was_emptied = not has_sentinel
        self._has_seen_sentinel = has_sentinel
        self._cut_short = [stream for stream, entries in new_entries.items() if len(entries) == _ENTRIES_AT_ONCE]
        for stream, entries in new_entries.items():
            self._take(stream, entries)

    def wait_past(self, entry: StreamEntry) -> None:
        """A client that waits from Redis's present millisecond would never see an answer within that millisecond."""
        remaining = 0.001
        if self._may_read_clock:
            remaining = (entry.id[0] + 1) / 1000 - self._now()
        time.sleep(min(max(remaining, 0), 0.001))

    def _now(self) -> float:
        return time.monotonic() + self._clock_offset

    def _snapshot(self) -> tuple[dict[str, list[StreamEntry]], bool]:
        """The new entries, and whether the sentinel has any. It also reads the clock and the context."""
        commands: Any = self._client.pipeline(transaction=False)  # an ACL may forbid a transaction, or part of one
        commands.xread(self._positions(), count=_ENTRIES_AT_ONCE).xlen(self._sentinel).get(CONTEXT_KEY).time()
        new_entries, length, context, clock = commands.execute(raise_on_error=False)
        for reply in (new_entries, length):
            if isinstance(reply, Exception):
                raise reply
        if not isinstance(clock, Exception):
            self._set_clock(clock)
        if isinstance(context, NoPermissionError) and self._may_read_context:
            self._may_read_context = False
            logging.getLogger("phonebeam").warning(f"Redis forbids reading {CONTEXT_KEY}, so there is no context.")
        self.context = context.decode(errors="replace").strip() if isinstance(context, bytes) else ""
        return entries_by_stream(new_entries), bool(length)

    def _positions(self) -> Any:
        return {stream: _format_id(cursor) for stream, cursor in self._cursors.items()}

    def _take(self, stream: str, entries: list[StreamEntry]) -> None:
        if len(self._queues[stream]) >= _ENTRIES_AT_ONCE:  # they are read again later, so that memory stays flat
            self._cut_short.append(stream)
            return
        self._queues[stream].extend(entries)
        self._cursors[stream] = entries[-1].id

    def _set_clock(self, clock: Any) -> None:
        seconds, microseconds = clock
        self._clock_offset = seconds + microseconds / 1e6 - time.monotonic()
