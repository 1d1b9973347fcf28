"""The loop that answers a rig's requests, each once and in order."""

import logging
import threading
import time
from collections.abc import Mapping
from typing import Any

import redis

from phonebeam.core.errors import OptionError
from phonebeam.ctc.columns import ColumnSource
from phonebeam.ctc.decoder import Decoder
from phonebeam.rig.connection import RETRY_SECONDS, Inbox, StreamEntry, place_of
from phonebeam.rig.protocol import Streams
from phonebeam.rig.responder import Answers, Responder

_log = logging.getLogger("phonebeam")


class Service:
    """`parameters` are the WFST decoder's. Requests from before `since`, a time of `time.monotonic`, are ignored."""

    def __init__(
        self,
        decoder: Decoder,
        client: redis.Redis,
        streams: Streams | None = None,
        *,
        columns: ColumnSource = "auto",
        parameters: Mapping[str, float] | None = None,
        since: float | None = None,
    ) -> None:
        self._client, self._streams = client, streams or Streams()
        if len(set(self._streams)) < len(self._streams):
            raise OptionError("Each stream needs a name of its own.")
        own = self._streams
        requests = own.input, own.finalize, own.reset, own.update, own.hotwords
        self._inbox = Inbox(client, requests, own.args, time.monotonic() if since is None else since)
        self._responder = Responder(decoder, own, columns, parameters or {})
        self._stopping = threading.Event()
        self._unsent: Answers = []
        self._may_be_sent = False
        self._trouble: str | None = None  # empty while all is well

    def run(self) -> None:
        """Serve until `stop`. Only a wrong password at the start raises an error."""
        try:
            while not self._stopping.is_set():
                try:
                    self._step()
                except redis.RedisError as error:
                    self._wait_after(error)
        finally:
            self._responder.close()

    def stop(self) -> None:
        self._stopping.set()

    def _step(self) -> None:
        self._send()
        if waiting := self._inbox.earliest():
            request = self._first_of(waiting)
            self._unsent = self._responder.answer(request, self._inbox.context)
            self._inbox.remove(request)
            self._inbox.wait_past(request)
            self._send()
            return
        self._inbox.fetch()
        if self._inbox.was_emptied:
            self._unsent = [(self._streams.args, self._responder.args())]
        if self._trouble != "":
            self._trouble = ""
            _log.warning(f"Serving through Redis at {place_of(self._client)}.")

    def _first_of(self, tied: Mapping[str, StreamEntry]) -> StreamEntry:
        """Ids do not order two streams within a millisecond. This order loses no frame."""
        own = self._streams
        order = [own.reset, own.update, own.hotwords, own.input, own.finalize]
        if own.finalize in tied and self._responder.has_sentence:
            order = [own.input, own.finalize]
        return next(tied[stream] for stream in order if stream in tied)

    def _send(self) -> None:
        """A request's answers go as one transaction. Unconfirmed, they are added again only if Redis lacks them."""
        if self._unsent and not (self._may_be_sent and self._has_arrived()):
            commands, self._may_be_sent = self._client.pipeline(), True
            for stream, fields in self._unsent:
                commands.xadd(stream, dict[Any, Any](fields))
            for reply in commands.execute(raise_on_error=False):
                if isinstance(reply, Exception):  # such as a key of another type, which trying again cannot mend
                    _log.error(f"Redis refused an answer: {reply}")
        self._unsent, self._may_be_sent = [], False

    def _has_arrived(self) -> bool:
        stream, fields = self._unsent[-1]
        latest: Any = self._client.xrevrange(stream, count=1)
        return any(stored.get(b"request", b"").decode() == fields.get("request", "") for _, stored in latest)

    def _wait_after(self, error: redis.RedisError) -> None:
        if isinstance(error, redis.AuthenticationError) and self._trouble is None:
            raise OptionError(f"Redis at {place_of(self._client)} wants another password.") from None
        if not self._trouble:
            self._trouble = type(error).__name__
            _log.warning(f"Waiting for Redis at {place_of(self._client)}: {error}")
        self._stopping.wait(RETRY_SECONDS)
