"""The loop that answers a rig's requests, each once and in order."""

import logging
import threading
import time
from collections.abc import Callable, Mapping
from typing import Any

import redis
from redis.exceptions import NoPermissionError

from phonebeam.core.errors import OptionError
from phonebeam.ctc.decoder import Decoder
from phonebeam.ctc.inputs.columns import ColumnSource
from phonebeam.rig.connection import (
    NO_ID,
    RETRY_SECONDS,
    EntryId,
    Inbox,
    StreamEntry,
    address_of,
    latest_entry,
    parse_id,
)
from phonebeam.rig.protocol import Fields, Streams
from phonebeam.rig.recovery import plan_recovery
from phonebeam.rig.responder import Answers, Responder

_log = logging.getLogger("phonebeam")


class Service:
    """Answers a rig's requests through Redis, each once and in order. It takes up an earlier service's sentence.

    Args:
        decoder: Decodes the rig's frames.
        client: From `redis_client`.
        streams: The streams' names, if they are not the usual ones.
        columns: The order of the frames' columns, as `Decoder.session` takes it.
        parameters: Starting values for the WFST decoder's parameters, such as `acoustic_scale`.
        since: The moment from which requests are answered, as a time of `time.monotonic`. By default, now.
        on_sentence: Is called once with the `display` of each finished sentence that has words. It must be quick,
            since the answer waits for it. An error in it is logged, and the answer is still sent.
    """

    def __init__(
        self,
        decoder: Decoder,
        client: redis.Redis,
        streams: Streams | None = None,
        *,
        columns: ColumnSource = "auto",
        parameters: Mapping[str, float] | None = None,
        since: float | None = None,
        on_sentence: Callable[[str], object] | None = None,
    ) -> None:
        self._client = client
        self._on_sentence = on_sentence
        self._streams = streams or Streams()
        if len(set(self._streams)) < len(self._streams):
            raise OptionError("Each stream needs a name of its own.")
        if since is None:
            since = time.monotonic()
        streams = self._streams
        requests = (streams.input, streams.finalize, streams.reset, streams.update, streams.hotwords, streams.correct)
        self._inbox = Inbox(client, requests, streams.args, since)
        self._responder = Responder(decoder, streams, columns, parameters or {})
        self._stopping = threading.Event()
        self._unsent: Answers = []
        self._may_be_sent = False
        self._may_use_transactions = True
        self._was_served: bool | None = None  # whether a decoder used these streams before us
        self._has_started = False
        self._answered: dict[str, EntryId] = {}  # by an earlier service
        self._failure: str | None = None  # the last error's type; None before any contact, and empty while all is well

    def run(self) -> None:
        """Answer requests until `stop` is called. If Redis goes away, wait for it.

        Raises:
            OptionError: At the start, Redis refuses the password or forbids one of the streams.
        """
        try:
            while not self._stopping.is_set():
                try:
                    self._step()
                except redis.RedisError as error:
                    self._wait_after(error)
        finally:
            self._responder.close()

    def stop(self) -> None:
        """Make `run` return. It is safe to call from another thread."""
        self._stopping.set()

    def _step(self) -> None:
        if not self._has_started:
            self._start()
        while self._unsent:
            self._send()
        if waiting := self._inbox.earliest():
            self._answer(self._first_of(waiting))
            return
        self._inbox.fetch()
        if self._inbox.was_emptied:
            self._answered = {}
            self._unsent = [(self._streams.args, self._responder.args())]
        if self._failure != "":
            self._failure = ""
            _log.warning(f"Serving through Redis at {address_of(self._client)}.")

    def _start(self) -> None:
        """Publish our parameters, and go back to where an earlier service stopped."""
        streams = self._streams
        if self._was_served is None:
            self._was_served = bool(self._client.xlen(streams.args))
        for stream, what in ((streams.hotwords, "hotwords"), (streams.correct, "corrections")):
            try:
                self._client.xlen(stream)
            except NoPermissionError:  # an ACL that was written for the WFST decoder
                self._inbox.leave_out(stream)
                _log.warning(f"Redis forbids reading {stream}, so {what} cannot be set through it.")
        added: Any = self._client.xadd(streams.args, dict[Any, Any](self._responder.args()))
        start = self._inbox.start_id(parse_id(added))
        recovery = plan_recovery(self._client, streams, start, self._was_served)
        self._inbox.start_at(start, recovery.cursors)
        self._answered = recovery.answered
        if recovery.notice:
            self._responder.add_notice(recovery.notice)
        self._has_started = True

    def _answer(self, request: StreamEntry) -> None:
        answers = self._responder.answer(request, self._inbox.context)
        self._inbox.remove(request)
        if request.id > self._answered.get(request.stream, NO_ID):
            self._unsent = answers
            self._announce(answers)
            self._inbox.wait_past(request)
            self._send()

    def _announce(self, answers: Answers) -> None:
        display = dict(answers).get(self._streams.final, {}).get("display")
        if display and self._on_sentence:
            try:
                self._on_sentence(str(display))
            except Exception:
                _log.exception("on_sentence failed.")

    def _first_of(self, tied: Mapping[str, StreamEntry]) -> StreamEntry:
        """Ids do not order two streams within a millisecond. This order loses no frame."""
        streams = self._streams
        order = [streams.reset, streams.update, streams.hotwords, streams.input, streams.finalize, streams.correct]
        if streams.finalize in tied and self._responder.has_sentence:
            order = [streams.input, streams.finalize]
        return next(tied[stream] for stream in order if stream in tied)

    def _send(self) -> None:
        """A request's answers go as one transaction. Unconfirmed, they are added again only if Redis lacks them."""
        if self._may_be_sent:
            self._unsent = [answer for answer in self._unsent if not self._has_arrived(*answer)]
        if self._unsent:
            self._may_be_sent = True
            commands = self._client.pipeline(transaction=self._may_use_transactions)
            for stream, fields in self._unsent:
                commands.xadd(stream, dict[Any, Any](fields))
            try:
                replies = commands.execute(raise_on_error=False)
            except NoPermissionError:  # an ACL forbids transactions, or one of these streams
                if not self._may_use_transactions:
                    raise
                self._may_use_transactions = False
                return
            for reply in replies:
                if isinstance(reply, Exception):  # such as a key of another type, which trying again cannot mend
                    _log.error(f"Redis refused an answer: {reply}")
        self._unsent = []
        self._may_be_sent = False

    def _has_arrived(self, stream: str, fields: Fields) -> bool:
        try:
            latest = latest_entry(self._client, stream)
        except redis.ResponseError:  # a stream that is forbidden, or a key of another type
            return False
        return latest is not None and latest.fields.get("request", b"").decode() == fields.get("request", "")

    def _wait_after(self, error: redis.RedisError) -> None:
        if isinstance(error, redis.AuthenticationError) and self._failure is None:
            raise OptionError(f"Redis at {address_of(self._client)} wants another password.") from None
        if isinstance(error, NoPermissionError) and self._failure is None:
            raise OptionError(f"Redis at {address_of(self._client)} must allow the rig's streams: {error}") from None
        if not self._failure:
            self._failure = type(error).__name__
            _log.warning(f"Waiting for Redis at {address_of(self._client)}: {error}")
        self._stopping.wait(RETRY_SECONDS)
