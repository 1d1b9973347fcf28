"""What every kind of session does: hotwords, context, finished sentences, the LLM, and closing."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Generic, Self, cast

from phonebeam.core.errors import ClosedSessionError, OptionError
from phonebeam.core.result import Calibration, Hypothesis, Partial, Result, Status, Word
from phonebeam.decoding.hotwords import Hotword, HotwordCache, HotwordSource, Prepared
from phonebeam.llm.rescoring import Previewable, Prompt, Reranked, Rescorer
from phonebeam.options.ctc import LlmOptions
from phonebeam.text.display import SentenceStyle

CONTEXT_UNUSED = "The context had no effect: it conditions the LLM, and none is loaded."

# Gives the words of the best sentence, from that sentence's place in the search's list and from the final list.
WordReader = Callable[[int, Sequence[Hypothesis]], tuple[Word, ...]]


class BaseSession(ABC, Generic[Prepared]):
    """Feed an utterance's frames in chunks of any size, then finish it. The next feed starts another."""

    style = SentenceStyle({})  # the decoder sets its own

    def __init__(
        self, options: LlmOptions, hotwords: HotwordCache[Prepared], rescorer: Rescorer | None, rolling_context: bool
    ) -> None:
        self._rescorer, self._rolling_context = rescorer, rolling_context
        self._hotword_cache, self._hotwords = hotwords, hotwords.prepared(None)
        self._context_tokens = options.llm_context_tokens
        self._lock = threading.Lock()
        self._context = ""
        self._sentences: list[str] = []
        self._is_closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def sentences(self) -> tuple[str, ...]:
        """The display text of every utterance finished so far, without the empty ones."""
        return tuple(self._sentences)

    def get_hotwords(self) -> tuple[Hotword, ...]:
        """The hotwords of the next utterance, with the bonuses and pronunciations in use."""
        return tuple(self._hotwords.active)

    def set_hotwords(self, hotwords: HotwordSource) -> tuple[Hotword, ...]:
        """Replace this session's hotwords, from its next utterance on. After an error the old ones remain."""
        self._hotwords = self._hotword_cache.prepared(hotwords)
        return self.get_hotwords()

    def clear_hotwords(self) -> None:
        self.set_hotwords(None)

    def set_context(self, context: str | None) -> None:
        """Replace the text that conditions the LLM. It applies at once, also to an utterance under way."""
        if not isinstance(context, str | None):
            raise OptionError(f"A context must be text, not {type(context).__name__}.")
        self._context = context or ""

    def set_sentences(self, sentences: Iterable[str]) -> None:
        """Replace the finished sentences, as when the user has corrected one. A rolling context then uses these."""
        with self._lock:
            self._sentences = list(filter(None, sentences))

    def feed(self, chunk: Any) -> Partial:
        """Decode some more frames, and return the text so far. A refused chunk leaves the session as it was."""
        with self._lock:
            self._require_open()
            self._advance(self._checked(chunk))
            return self._partial()

    def finish(self, last_chunk: Any = None) -> Result:
        """End the utterance. With no frames since the last finish, the result is empty and says so."""
        with self._lock:
            self._require_open()
            if last_chunk is not None:
                self._advance(self._checked(last_chunk))
            return self._finish()

    def close(self) -> None:
        """Stop the LLM's thread and free the search's memory. An utterance under way still joins `sentences`."""
        with self._lock:
            self._is_closed = True
            rescorer, self._rescorer = self._rescorer, None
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

    def _improved(self, partial: Partial, search: Previewable) -> Partial:
        return self._rescorer.improve(partial, search, self._prompt()) if self._rescorer else partial

    def _conclude(
        self,
        hypotheses: Sequence[Hypothesis],
        words_of: WordReader,
        frames: int,
        notices: tuple[str, ...],
        calibration: Calibration | None = None,
        heard: Iterable[tuple[str, int]] = (),
        prunes: bool = False,
    ) -> Result:
        prompt, best = self._prompt(), hypotheses[0]
        with self._keeping(lambda: best.text):
            ranked = self._rescorer.finish(hypotheses, prompt, prunes) if self._rescorer else Reranked(hypotheses, ())
        best = ranked.hypotheses[0]
        words = words_of(best.rescoring.rank_before - 1 if best.rescoring else 0, ranked.hypotheses)
        return self._result(ranked, words, frames, notices, calibration, heard)

    @contextmanager
    def _keeping(self, text_so_far: Callable[[], str]) -> Iterator[None]:
        """The sentence is safe even if the LLM is interrupted."""
        try:
            yield
        except BaseException:
            self._sentences += filter(None, [text_so_far()])
            raise

    def _result(
        self,
        ranked: Reranked,
        words: tuple[Word, ...],
        frames: int,
        notices: tuple[str, ...],
        calibration: Calibration | None,
        heard: Iterable[tuple[str, int]],
    ) -> Result:
        best, notices = ranked.hypotheses[0], notices + ranked.notices
        if not self._rescorer and (self._context.strip() or self._rolling_context):
            notices += (CONTEXT_UNUSED,)
        status = Status.OK if best.text else Status.NO_WORDS
        written = best.rescoring.display if best.rescoring else self.style.written(best.text)
        nbest, sounds = cast(tuple[Hypothesis, ...], ranked.hypotheses), cast(tuple[tuple[str, int], ...], heard)
        if best.text:
            self._sentences.append(written)
        return Result(best.text, words, nbest, status, frames, notices, calibration, written, ranked.context, sounds)

    def _prompt(self) -> Prompt:
        # A sentence has at least one token, so no more than these can fit.
        return Prompt(self._context, self._sentences[-self._context_tokens :] if self._rolling_context else [])
