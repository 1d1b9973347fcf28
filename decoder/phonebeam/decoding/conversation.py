"""The text around an utterance: the context, the sentences so far, and the LLM that reads them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import groupby, takewhile
from typing import TYPE_CHECKING, NamedTuple, cast

from phonebeam.core.errors import OptionError
from phonebeam.core.result import Calibration, Hypothesis, LazyText, Result, Status, Word
from phonebeam.llm.punctuation import Punctuator
from phonebeam.llm.rescoring import Prompt, Reranked, Rescorer, index_before_rescoring
from phonebeam.options.ctc import LlmOptions
from phonebeam.text.display import SentenceStyle

if TYPE_CHECKING:
    from phonebeam.llm.language_model import LanguageModel

CONTEXT_UNUSED = "The context had no effect: it conditions the LLM, and none is loaded."

# Gives the words of the best sentence, from that sentence's index in the search's list and from the final list.
WordReader = Callable[[int, Sequence[Hypothesis]], tuple[Word, ...]]


class Decision(NamedTuple):
    """An utterance's final list, and the words of its first sentence."""

    ranked: Reranked
    words: tuple[Word, ...]


class Turn(NamedTuple):
    """What the other person said, for `set_sentences`.

    Attributes:
        text: Their words, as they are written.
    """

    text: str


class Conversation:
    """The context, the finished sentences and the other person's turns of one stream.

    With `rolls`, they all join the next sentence's context. Otherwise only the turns that it replies to do.
    """

    def __init__(self, options: LlmOptions, style: SentenceStyle, llm: "LanguageModel | None", rolls: bool) -> None:
        self.rescorer = Rescorer(llm, options, style) if llm else None
        self._punctuator = Punctuator(llm, options, style) if llm else None
        self._history: list[str | LazyText | Turn] = []
        self._options = options
        self._style = style
        self._rolls = rolls
        self._context = ""

    @property
    def sentences(self) -> tuple[str, ...]:
        return tuple(str(entry) for entry in self._history if not isinstance(entry, Turn))

    def set_context(self, context: str | None) -> None:
        if not isinstance(context, str | None):
            raise OptionError(f"A context must be text, not {type(context).__name__}.")
        self._context = context or ""

    def set_history(self, entries: Iterable[str | Turn]) -> None:
        self._history = [entry for entry in entries if entry and (not isinstance(entry, Turn) or entry.text.strip())]

    def add_turn(self, text: str) -> None:
        if not isinstance(text, str):
            raise OptionError(f"A turn must be text, not {type(text).__name__}.")
        if text.strip():
            self._history.append(Turn(text))

    def replace_sentence(self, old: str, new: str) -> None:
        """Replace the latest sentence with this text, if there is one."""
        for index, entry in reversed(list(enumerate(self._history))):
            if not isinstance(entry, Turn) and str(entry) == old:
                self._history[index : index + 1] = filter(None, [new])
                return

    def prompt(self) -> Prompt:
        # A sentence has at least one token, so no more than these can fit.
        entries = self._history[-self._options.llm_context_tokens :] if self._rolls else self._open_turns()
        if any(isinstance(entry, Turn) for entry in entries):
            return Prompt(self._context, [_dialogue(entries)])
        return Prompt(self._context, list(map(str, entries)))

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
            self._history += filter(None, [text_so_far()])
            raise

    def conclude(
        self,
        decision: Decision,
        frames: int,
        notices: tuple[str, ...],
        calibration: Calibration | None = None,
        heard: Iterable[tuple[str, int]] = (),
        model_form: str | None = None,
        heard_by: tuple[tuple[str, str], ...] = (),
    ) -> Result:
        """The utterance's result. Its sentence joins the others. `model_form` is how a model wrote it."""
        best = decision.ranked.hypotheses[0]
        notices += decision.ranked.notices
        if not self.rescorer and (self._context.strip() or self._rolls or self._open_turns()):
            notices += (CONTEXT_UNUSED,)
        write = partial(self._style.written, best.text, model_form)
        if self._punctuator and best.rescoring:
            ending = best.rescoring.display[-1]
            write = partial(self._punctuator.written, best.text, model_form, ending, bool(decision.ranked.context))
        written = LazyText(write)
        if best.text:
            self._history.append(written)
        # A result makes its display text, and tuples of its list and of what was heard, only when they are read.
        return Result(
            text=best.text,
            words=decision.words,
            nbest=cast(tuple[Hypothesis, ...], decision.ranked.hypotheses),
            status=Status.OK if best.text else Status.NO_WORDS,
            frames=frames,
            notices=notices,
            calibration=calibration,
            written=cast(str, written),
            llm_context=decision.ranked.context,
            heard=cast(tuple[tuple[str, int], ...], heard),
            heard_by=heard_by,
            conventions=self._style.conventions,
        )

    def _open_turns(self) -> list[Turn]:
        """What the other person has said since the last sentence."""
        latest = takewhile(lambda entry: isinstance(entry, Turn), reversed(self._history))
        return cast(list[Turn], list(latest)[::-1])


def _dialogue(entries: Sequence[str | LazyText | Turn]) -> str:
    """A line for each speaker in turn. The last is the user's, which the next sentence goes on with."""
    lines = []
    for is_turn, group in groupby([*entries, ""], lambda entry: isinstance(entry, Turn)):
        text = " ".join(entry.text if isinstance(entry, Turn) else str(entry) for entry in group)
        lines.append(" ".join(["Friend:" if is_turn else "Me:", *text.split()]))
    return "\n".join(lines)
