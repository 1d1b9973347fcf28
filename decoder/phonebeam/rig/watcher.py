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
from phonebeam.core.result import Hypothesis, Partial, Rescoring, Result, ScoreParts, Status, Word
from phonebeam.rig.connection import Inbox, StreamEntry, entries_by_stream, latest_entry, place_of
from phonebeam.rig.protocol import Streams, frames_in

_KEPT_FRAMES = 5000
_ANSWER_MILLISECONDS = 4000


class Heard(NamedTuple):
    """A finished sentence, with its frames if they were all seen."""

    result: Result
    frames: Frames | None


class Watcher:
    """`partial`, `frames` and `error` are those of the sentence under way. Without Redis, calls raise OptionError."""

    def __init__(self, client: redis.Redis, width: int, streams: Streams | None = None) -> None:
        self._client, self._width, self._streams = client, width, streams or Streams()
        own = self._streams
        self._order = own.reset, own.input, own.finalize, own.errors, own.partial, own.final
        self._inbox = Inbox(client, self._order, own.args, time.monotonic())
        self.place, self.partial, self.error = place_of(client), Partial(), ""
        self.frames: deque[Frames] = deque(maxlen=_KEPT_FRAMES)
        self._finalized: deque[Frames] = deque(maxlen=1)
        self._last_final = ""

    def poll(self) -> Iterator[Heard]:
        """Wait up to a tenth of a second, and give the sentences that have ended."""
        with self._reporting():
            self._inbox.fetch()
        while tied := self._inbox.earliest():
            entry = next(tied[stream] for stream in self._order if stream in tied)
            self._inbox.remove(entry)
            if heard := self._see(entry):
                yield heard

    def hotwords(self) -> str:
        """The service's, as the text of a hotword file."""
        with self._reporting():
            args = latest_entry(self._client, self._streams.args)
        return args.fields.get("hotwords", b"").decode(errors="replace") if args else ""

    def set_hotwords(self, text: str) -> None:
        """Ask the service to use these from its next sentence, and wait for its answer."""
        done = self._streams.hotwords_done
        with self._reporting():
            request: Any = self._client.xadd(self._streams.hotwords, {"hotwords": text})
            cursor = request
            while found := self._client.xread({done: cursor}, count=1, block=_ANSWER_MILLISECONDS):
                [answer] = entries_by_stream(found)[done]
                cursor = answer.name
                if answer.fields.get("request") != request:
                    continue
                if "error" in answer.fields:
                    raise HotwordError(answer.fields["error"].decode(errors="replace"))
                return
        raise HotwordError("No answer yet. Only `phonebeam serve` takes hotwords, and it may be busy.")

    def _see(self, entry: StreamEntry) -> Heard | None:
        own = self._streams
        texts = {name: value.decode(errors="replace") for name, value in entry.fields.items() if name != "logits"}
        if entry.stream == own.input:
            with suppress(LogitsError):  # the service reports it
                frames = frames_in(entry.fields, self._width)
                self.frames.extend(frames if np.isfinite(frames).all() else ())
        elif entry.stream in (own.reset, own.finalize):
            self._finalized.append(np.array(self.frames))
            self.frames.clear()
            self.partial = Partial() if entry.stream == own.reset else self.partial
        elif entry.stream == own.errors:
            self.error = texts.get("error", "")
        elif entry.stream == own.partial:
            text, stable = texts.get("lm_response_partial", ""), texts.get("stable", "")
            self.partial = Partial(stable, text.removeprefix(stable).strip())
        elif (request := texts.get("request", entry.name)) != self._last_final:  # a restart can repeat an answer
            self._last_final = request
            result, self.partial, self.error = _result_in(texts), Partial(), ""
            return Heard(result, next((one for one in self._finalized if len(one) == result.frames), None))
        return None

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except redis.RedisError as error:
            raise OptionError(f"Redis at {self.place} does not answer: {error}") from None


def _result_in(texts: dict[str, str]) -> Result:
    """Another decoder sends only the text."""
    with suppress(KeyError, TypeError, ValueError):
        stored = json.loads(texts["result"])
        nbest = tuple(
            Hypothesis(
                one["text"],
                one["score"],
                ScoreParts(**one["parts"]),
                one["rescoring"] and Rescoring(**one["rescoring"]),
            )
            for one in stored["nbest"]
        )
        if words := tuple(Word(**word) for word in stored["words"]):
            notices = tuple(stored["notices"])
            return Result(stored["text"], words, nbest, Status.OK, stored["frames"], notices, written=stored["display"])
    plain = tuple(Word(text, at, at + 1, 0.0) for at, text in enumerate(texts.get("lm_response_final", "").split()))
    return Result(" ".join(word.text for word in plain), plain, (), Status.OK if plain else Status.NO_WORDS, len(plain))
