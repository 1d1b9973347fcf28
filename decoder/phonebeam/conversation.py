"""What every kind of session keeps between utterances: context, finished sentences and the LLM's cache."""

import threading
from collections.abc import Callable, Iterable, Sequence

from phonebeam.errors import OptionError
from phonebeam.options import LlmOptions
from phonebeam.rescoring import Previewable, Rescorer
from phonebeam.result import Hypothesis, Partial, Result, Status, Word

_CONTEXT_UNUSED = "The context had no effect: it conditions the LLM, and none is loaded."

# From a sentence's place in the search's list, and the final list.
WordReader = Callable[[int, Sequence[Hypothesis]], tuple[Word, ...]]


class Conversation:
    def __init__(self, options: LlmOptions, rescorer: Rescorer | None, rolling_context: bool) -> None:
        self._rescorer, self._rolling_context = rescorer, rolling_context
        self._context_tokens = options.llm_context_tokens
        self._lock = threading.Lock()
        self._context = ""
        self._sentences: list[str] = []

    @property
    def sentences(self) -> tuple[str, ...]:
        """The display text of every utterance finished so far, without the empty ones."""
        return tuple(self._sentences)

    def set_context(self, context: str | None) -> None:
        """Replace the text that conditions the LLM. It applies at once, also to an utterance under way."""
        if not isinstance(context, str | None):
            raise OptionError(f"A context must be text, not {type(context).__name__}.")
        self._context = context or ""

    def set_sentences(self, sentences: Iterable[str]) -> None:
        """Replace the finished sentences, as when the user has corrected one. A rolling context then uses these."""
        with self._lock:
            self._sentences = list(filter(None, sentences))

    def _improved(self, partial: Partial, search: Previewable) -> Partial:
        return self._rescorer.improve(partial, search, self._context, self._earlier()) if self._rescorer else partial

    def _conclude(
        self, hypotheses: Sequence[Hypothesis], words_of: WordReader, frames: int, notices: tuple[str, ...]
    ) -> Result:
        earlier = self._earlier()
        if hypotheses[0].text:
            self._sentences.append(hypotheses[0].text)  # safe even if the LLM is interrupted
        if self._rescorer:
            hypotheses, llm_notices = self._rescorer.finish(hypotheses, self._context, earlier)
            notices += llm_notices
        elif self._context.strip() or self._rolling_context:
            notices += (_CONTEXT_UNUSED,)
        best = hypotheses[0]
        words = words_of(best.rescoring.rank_before - 1 if best.rescoring else 0, hypotheses)
        status = Status.OK if best.text else Status.NO_WORDS
        result = Result(best.text, words, tuple(hypotheses), status, frames, notices)
        if result.text:
            self._sentences[-1] = result.display
        return result

    def _earlier(self) -> list[str]:
        # A sentence has at least one token, so no more than these can fit.
        return self._sentences[-self._context_tokens :] if self._rolling_context else []


def one_context_each(contexts: Sequence[str | None] | None, items: int) -> Sequence[str | None]:
    if contexts is not None and (isinstance(contexts, str) or len(contexts) != items):
        raise OptionError(f"contexts must be a list with one text for each of the {items} items.")
    return [None] * items if contexts is None else contexts
