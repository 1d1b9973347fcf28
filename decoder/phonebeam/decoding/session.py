"""What every kind of session does: taking chunks, changing hotwords and the context, and closing."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, Generic, Self

from phonebeam.core.errors import ClosedSessionError
from phonebeam.core.result import Partial, Result
from phonebeam.decoding.conversation import Conversation, Turn
from phonebeam.decoding.hotwords import Hotword, HotwordCache, HotwordSource, Prepared


class BaseSession(ABC, Generic[Prepared]):
    """Feed an utterance's frames in chunks of any size, then finish it. The next feed starts another."""

    def __init__(self, conversation: Conversation, cache: HotwordCache[Prepared], hotwords: HotwordSource) -> None:
        self._conversation = conversation
        self._hotword_cache = cache
        self._hotwords = cache.prepared(hotwords)
        self._lock = threading.Lock()
        self._is_closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def sentences(self) -> tuple[str, ...]:
        """The display text of every utterance finished so far, without the empty ones."""
        return self._conversation.sentences

    def get_hotwords(self) -> tuple[Hotword, ...]:
        """Return the hotwords of the next utterance, with the bonuses and pronunciations in use."""
        return tuple(self._hotwords.active)

    def set_hotwords(self, hotwords: HotwordSource) -> tuple[Hotword, ...]:
        """Replace this session's hotwords, from its next utterance on, and return the new ones.

        Args:
            hotwords: A list of texts, a mapping from text to bonus, or the path of a hotword file.

        Raises:
            HotwordError: One of them cannot be used. The old ones then remain.
        """
        self._hotwords = self._hotword_cache.prepared(hotwords)
        return self.get_hotwords()

    def clear_hotwords(self) -> None:
        """Remove this session's hotwords, from its next utterance on."""
        self.set_hotwords(None)

    def set_context(self, context: str | None) -> None:
        """Replace the text that conditions the LLM. It applies at once, also to an utterance under way."""
        self._conversation.set_context(context)

    def add_turn(self, text: str) -> None:
        """Give the LLM what the other person has just said. It applies at once, also to an utterance under way.

        The next sentence is read as the reply. With a rolling context, the turn then stays among the sentences.
        """
        self._conversation.add_turn(text)

    def set_sentences(self, sentences: Iterable[str | Turn]) -> None:
        """Replace the finished sentences, as when the user has corrected one. A rolling context then uses these.

        The other person's turns are replaced too. Give each as a `Turn`, where it was said.
        """
        with self._lock:
            self._conversation.set_history(sentences)

    def feed(self, chunk: Any) -> Partial:
        """Decode some more frames of the utterance, and return its text so far.

        Args:
            chunk: Any number of frames, as a NumPy array, a torch tensor or nested lists.

        Raises:
            LogitsError: The chunk cannot be decoded. The session then stays as it was.
            ClosedSessionError: The session is closed.
        """
        with self._lock:
            self._require_open()
            self._advance(self._checked(chunk))
            return self._partial()

    def finish(self, last_chunk: Any = None) -> Result:
        """End the utterance, and return its result. With no frames since the last finish, the result is empty.

        Args:
            last_chunk: Frames to feed first.

        Raises:
            LogitsError: The chunk cannot be decoded. The session then stays as it was.
            ClosedSessionError: The session is closed.
        """
        with self._lock:
            self._require_open()
            if last_chunk is not None:
                self._advance(self._checked(last_chunk))
            return self._finish()

    def close(self) -> None:
        """Stop the LLM's thread and free the search's memory. An utterance under way still joins `sentences`."""
        with self._lock:
            self._is_closed = True
            rescorer = self._conversation.rescorer
            self._conversation.rescorer = None  # closing must not wait for the LLM
            self._finish()
            if rescorer:
                rescorer.close()

    @abstractmethod
    def _checked(self, chunk: Any) -> Any:
        """The chunk as frames that `_advance` can take. Raises LogitsError, and changes nothing."""

    @abstractmethod
    def _advance(self, frames: Any) -> None: ...

    @abstractmethod
    def _partial(self) -> Partial: ...

    @abstractmethod
    def _finish(self) -> Result: ...

    def _require_open(self) -> None:
        if self._is_closed:
            raise ClosedSessionError("This session is closed. Start another with `decoder.session()`.")
