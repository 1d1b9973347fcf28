"""The text around an utterance: the context, the sentences so far, and the LLM that reads them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple, cast

from phonebeam.core.errors import OptionError
from phonebeam.core.result import Calibration, Hypothesis, Result, Status, Word
from phonebeam.llm.rescoring import Prompt, Reranked, Rescorer, index_before_rescoring
from phonebeam.options.ctc import LlmOptions
from phonebeam.text.display import SentenceStyle

CONTEXT_UNUSED = "The context had no effect: it conditions the LLM, and none is loaded."

# Gives the words of the best sentence, from that sentence's index in the search's list and from the final list.
WordReader = Callable[[int, Sequence[Hypothesis]], tuple[Word, ...]]


class Decision(NamedTuple):
    """An utterance's final list, and the words of its first sentence."""

    ranked: Reranked
    words: tuple[Word, ...]


class Conversation:
    """The context and the finished sentences of one stream. With `rolls`, those join the next one's context."""

    def __init__(self, options: LlmOptions, style: SentenceStyle, rescorer: Rescorer | None, rolls: bool) -> None:
        self.rescorer = rescorer
        self.sentences: list[str] = []
        self._context_tokens = options.llm_context_tokens
        self._style = style
        self._rolls = rolls
        self._context = ""

    def set_context(self, context: str | None) -> None:
        if not isinstance(context, str | None):
            raise OptionError(f"A context must be text, not {type(context).__name__}.")
        self._context = context or ""

    def replace_sentence(self, old: str, new: str) -> None:
        """Replace the latest sentence with this text, if there is one."""
        if old in self.sentences:
            index = len(self.sentences) - 1 - self.sentences[::-1].index(old)
            self.sentences[index : index + 1] = filter(None, [new])

    def prompt(self) -> Prompt:
        # A sentence has at least one token, so no more than these can fit.
        earlier = self.sentences[-self._context_tokens :] if self._rolls else []
        return Prompt(self._context, earlier)

    def decide(self, hypotheses: Sequence[Hypothesis], words_of: WordReader, prunes: bool = False) -> Decision:
        """Let the LLM rank a search's list, if there is an LLM."""
        ranked = Reranked(hypotheses, ())
        if self.rescorer:
            with self.saving_if_interrupted(lambda: hypotheses[0].text):
                ranked = self.rescorer.finish(hypotheses, self.prompt(), prunes)
        return Decision(ranked, words_of(index_before_rescoring(ranked.hypotheses[0]), ranked.hypotheses))

    @contextmanager
    def saving_if_interrupted(self, text_so_far: Callable[[], str]) -> Iterator[None]:
        """Add the text so far to `sentences` if the block raises, so that an interrupted LLM loses no sentence."""
        try:
            yield
        except BaseException:
            self.sentences += filter(None, [text_so_far()])
            raise

    def conclude(
        self,
        decision: Decision,
        frames: int,
        notices: tuple[str, ...],
        calibration: Calibration | None = None,
        heard: Iterable[tuple[str, int]] = (),
    ) -> Result:
        """The utterance's result. Its sentence joins the others."""
        best = decision.ranked.hypotheses[0]
        notices += decision.ranked.notices
        if not self.rescorer and (self._context.strip() or self._rolls):
            notices += (CONTEXT_UNUSED,)
        written = best.rescoring.display if best.rescoring else self._style.written(best.text)
        if best.text:
            self.sentences.append(written)
        # A result makes tuples of its list and of what was heard only when they are read.
        return Result(
            text=best.text,
            words=decision.words,
            nbest=cast(tuple[Hypothesis, ...], decision.ranked.hypotheses),
            status=Status.OK if best.text else Status.NO_WORDS,
            frames=frames,
            notices=notices,
            calibration=calibration,
            written=written,
            llm_context=decision.ranked.context,
            heard=cast(tuple[tuple[str, int], ...], heard),
        )
