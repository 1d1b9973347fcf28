"""Following a rig's streams without taking part. The only thing that it ever adds is a request for hotwords."""

import json
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import numpy as np
import redis

from phonebeam.core.errors import HotwordError, LogitsError, OptionError
from phonebeam.core.frames import Frames
from phonebeam.core.result import Partial, Result, Status, Word
from phonebeam.rig.connection import Inbox, StreamEntry, address_of, entries_by_stream, latest_entry
from phonebeam.rig.final_catcher import FinalCatcher
from phonebeam.rig.protocol import Streams, frames_in

_MAX_FRAMES = 5000
_ANSWER_MILLISECONDS = 4000
_REMEMBERED_FINALS = 1000


class Heard(NamedTuple):
    """A finished sentence that a `Watcher` saw.

    Attributes:
        result: The decoder's answer. Only Phonebeam's has times, confidences and alternatives.
        frames: The sentence's [frames, tokens] logits in the model's column order, or None if they were not all seen.
    """

    result: Result
    frames: Frames | None


class Watcher:
    """Follows a rig's streams without answering them. Its methods raise OptionError if Redis does not answer.

    Args:
        client: From `redis_client`.
        width: The number of columns in a frame.
        streams: The streams' names, if they are not the usual ones.

    Attributes:
        partial: The text of the sentence under way.
        frames: Its most recent frames.
        error: The last error that the service reported during it.
        requests: The ids of the first input and of the finalize of the sentence that `poll` last yielded, or None if
            the decoder named none.
    """

    def __init__(self, client: redis.Redis, width: int, streams: Streams | None = None) -> None:
        self._client = client
        self._width = width
        self._streams = streams or Streams()
        streams = self._streams
        self._order = (streams.reset, streams.input, streams.finalize, streams.errors, streams.partial, streams.final)
        self._inbox = Inbox(client, self._order, streams.args, time.monotonic())
        self.address = address_of(client)
        self.partial = Partial()
        self.error = ""
        self.requests: tuple[str, str] | None = None
        self.frames: deque[Frames] = deque(maxlen=_MAX_FRAMES)
        self._finalized: deque[Frames] = deque(maxlen=1)
        self._catcher = FinalCatcher(client, streams.final)
        self._caught: deque[StreamEntry] = deque()
        self._seen_finals: deque[str] = deque(maxlen=_REMEMBERED_FINALS)
        self._asked_at: float | None = None

    @property
    def unanswered_seconds(self) -> float:
        """How long the rig has been waiting for its decoder. 0 if it is not waiting."""
        if self._asked_at is None:
            return 0.0
        return time.monotonic() - self._asked_at

    def poll(self) -> Iterator[Heard]:
        """Wait up to a tenth of a second for entries, and yield the sentences that have ended."""
        self._caught.extend(self._catcher.take())  # before the fetch, which then has all that came before them
        with self._reporting():
            self._inbox.fetch()
        while entry := self._next_entry():
            if heard := self._see(entry):
                yield heard

    def close(self) -> None:
        """Close the connection that waits for finished sentences."""
        self._catcher.close()

    def hotwords(self) -> str:
        """Return the service's hotwords, as the text of a hotword file."""
        with self._reporting():
            args = latest_entry(self._client, self._streams.args)
        if args:
            return args.fields.get("hotwords", b"").decode(errors="replace")
        return ""

    def set_hotwords(self, text: str) -> None:
        """Ask the service to use these hotwords from its next sentence, and wait for its answer.

        Args:
            text: The text of a hotword file.

        Raises:
            HotwordError: The service refused them, or did not answer.
        """
        done = self._streams.hotwords_done
        with self._reporting():
            request: Any = self._client.xadd(self._streams.hotwords, {"hotwords": text})
            cursor = request
            while reply := self._client.xread({done: cursor}, count=1, block=_ANSWER_MILLISECONDS):
                [answer] = entries_by_stream(reply)[done]
                cursor = answer.name
                if answer.fields.get("request") != request:
                    continue
                if "error" in answer.fields:
                    raise HotwordError(answer.fields["error"].decode(errors="replace"))
                return
        raise HotwordError("No answer yet. Only `phonebeam serve` takes hotwords, and it may be busy.")

    def _next_entry(self) -> StreamEntry | None:
        """A final that was caught takes its turn by its time. Unless it was flushed, the inbox has it too."""
        tied = self._inbox.earliest()
        entry = next((tied[stream] for stream in self._order if stream in tied), None)
        if self._caught and (entry is None or self._caught[0].id[0] < entry.id[0]):
            return self._caught.popleft()
        if entry:
            self._inbox.remove(entry)
        return entry

    def _see(self, entry: StreamEntry) -> Heard | None:
        streams = self._streams
        if entry.stream not in (streams.input, streams.finalize):
            self._asked_at = None
        elif self._asked_at is None:
            self._asked_at = time.monotonic()
        texts = {name: value.decode(errors="replace") for name, value in entry.fields.items() if name != "logits"}
        if entry.stream == streams.input:
            with suppress(LogitsError):  # the service reports it
                frames = frames_in(entry.fields, self._width)
                if np.isfinite(frames).all():
                    self.frames.extend(frames)
        elif entry.stream in (streams.reset, streams.finalize):
            self._finalized.append(np.array(self.frames))
            self.frames.clear()
            if entry.stream == streams.reset:
                self.partial = Partial()
        elif entry.stream == streams.errors:
            self.error = texts.get("error", "")
        elif entry.stream == streams.partial:
            text = texts.get("lm_response_partial", "")
            stable = texts.get("stable", "")
            self.partial = Partial(stable, text.removeprefix(stable).strip())
        elif (request := texts.get("request", entry.name)) not in self._seen_finals:  # a restart can repeat one too
            self._seen_finals.append(request)
            self.partial = Partial()
            self.error = ""
            self.requests = (texts["first_request"], request) if "first_request" in texts else None
            return self._heard_in(texts)
        return None

    def _heard_in(self, texts: dict[str, str]) -> Heard:
        result = _result_in(texts)
        frames = next((logits for logits in self._finalized if len(logits) == result.frames), None)
        columns = texts.get("columns", "").split()
        if frames is not None and len(frames) and sorted(columns) == sorted(map(str, range(self._width))):
            frames = frames[:, list(map(int, columns))]
        return Heard(result, frames)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except redis.RedisError as error:
            raise OptionError(f"Redis at {self.address} does not answer: {error}") from None


def _result_in(texts: dict[str, str]) -> Result:
    with suppress(AttributeError, KeyError, TypeError, ValueError):
        result = Result.from_dict(json.loads(texts["result"]))
        if result.words:
            return result
    # Another decoder sends only the text.
    spelled = texts.get("lm_response_final", "").split()
    words = tuple(Word(text, index, index + 1, 0.0) for index, text in enumerate(spelled))
    status = Status.OK if words else Status.NO_WORDS
    return Result(" ".join(spelled), words, (), status, len(words))
