"""What every kind of decoder does: options, the LLM, hotwords, and decoding many utterances."""

import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, Protocol, Self, TypeVar

from phonebeam.core.concurrency import Item, Output, map_in_order
from phonebeam.core.errors import LogitsError, OptionError
from phonebeam.core.hotword_entry import HotwordEntry
from phonebeam.core.result import Result
from phonebeam.core.utterance import Utterance
from phonebeam.decoding.conversation import CONTEXT_UNUSED, Conversation
from phonebeam.decoding.hotwords import Hotword, HotwordCache, HotwordSource, as_entries
from phonebeam.llm.rescoring import Rescorer
from phonebeam.options.resolving import AnyOptions, OptionChoices, OptionValue, resolve_options
from phonebeam.text.display import SentenceStyle
from phonebeam.text.normalising import Normaliser

if TYPE_CHECKING:
    from phonebeam.llm.language_model import LanguageModel

MAX_WORKERS = 1024

_GROUPS_PER_THREAD = 24
_LARGEST_GROUP = 8


class _Loaded(Protocol):
    @property
    def hotwords(self) -> tuple[HotwordEntry, ...]: ...


AnyModels = TypeVar("AnyModels", bound=_Loaded)


class Outcome(NamedTuple):
    """What became of one utterance: its result, or else the error that refused it."""

    utterance: Utterance
    result: Result | LogitsError
    seconds: float

    def required(self) -> Result:
        """The result. If the utterance was refused, this raises the error, with the utterance's id."""
        if isinstance(self.result, LogitsError):
            raise LogitsError(f"{self.utterance.id}: {self.result}")
        return self.result


class Decoding(NamedTuple):
    """`outcomes` does the work as it is read. `notices` are about the utterances as a whole."""

    outcomes: Iterator[Outcome]
    notices: tuple[str, ...]


class Sharing(NamedTuple):
    """How many utterances are decoded at once: on so many threads, each of which takes a group together."""

    threads: int
    group_size: int


class BaseDecoder(ABC, Generic[AnyModels, AnyOptions]):
    """Holds what is large and read-only. Any number of threads and sessions can share one, and it can be pickled."""

    _option_group: type[AnyOptions]
    _hotwords: HotwordCache[Any]

    def __init__(self, models: AnyModels, choices: OptionChoices, llm: "LanguageModel | None") -> None:
        self._models = models
        self._choices = choices._replace(given=self._option_group.by_own_names(choices.given))
        self.llm = llm
        """The LLM in use, or None."""
        self._resolved = resolve_options(self._option_group, choices, self._model_defaults, llm is not None)
        self.options: AnyOptions = self._resolved.options
        """The options in use."""

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return type(self), (self._models, self._choices, self.llm)

    @property
    def option_values(self) -> tuple[OptionValue, ...]:
        """Each option's name, its value, and where that came from."""
        return self._resolved.values

    @property
    def notices(self) -> tuple[str, ...]:
        """What the user should know: limits of the model, and each chosen option that cannot act."""
        reasons = self._idle_settings()
        if not self.llm:
            reasons |= {name: "no LLM is loaded" for name in self._choices.given if name.startswith("llm_")}
        idle = (f"{name} has no effect: {reasons[name]}." for name in self._chosen_settings() if name in reasons)
        return (*self._limits(), *idle)

    @property
    def hotwords(self) -> tuple[HotwordEntry, ...]:
        """Those that were given to `load`. They apply wherever a call or a session gives none."""
        return self._models.hotwords

    @property
    @abstractmethod
    def normaliser(self) -> Normaliser:
        """Call it with a text for the words that this model would have for it."""

    def written(self, text: str) -> str:
        """The text with the capitals and the ending that `Result.display` has without an LLM."""
        return self._style().written(text)

    def with_llm(self, llm: "LanguageModel | None") -> Self:
        """The decoder that `load` would give with this LLM from `load_llm`. It shares this one's models."""
        return type(self)(self._models, self._choices, llm)

    def without_llm(self) -> Self:
        return self.with_llm(None)

    def resolve_hotwords(self, hotwords: HotwordSource) -> tuple[Hotword, ...]:
        """Check hotwords, and return the bonus and pronunciations that each would get."""
        return tuple(self._hotwords.prepared(hotwords).active)

    def decode_utterances(
        self,
        utterances: Sequence[Utterance],
        *,
        hotwords: HotwordSource = None,
        context: str | None = None,
        earlier: Sequence[str] | None = None,
        columns: Any = "auto",
        workers: int | None = None,
    ) -> Decoding:
        """Decode a file's utterances, in order. One that is refused does not stop the others.

        `context` is for those that have none of their own. With `earlier`, a list of sentences that may be empty,
        each sentence joins the context of the next. `workers` is the count of utterances decoded at once.
        """
        entries, said = self._entries(hotwords), list(earlier or ())
        read_input, notices = self._input_reader(utterances, columns)
        rolls = earlier is not None and self.llm is not None
        if not self.llm and (context or earlier is not None or any(one.context for one in utterances)):
            notices += (CONTEXT_UNUSED,)

        def conversation_for(utterance: Utterance) -> Conversation:
            conversation = self._conversation((utterance.context or context) if self.llm else None, rolls)
            conversation.sentences = list(filter(None, said[-self.options.llm_context_tokens :]))
            return conversation

        def decode_group(group: Sequence[Utterance]) -> list[Outcome]:
            began = time.perf_counter()
            results: dict[int, Result | LogitsError] = {}
            frames = {}
            for place, utterance in enumerate(group):
                try:
                    frames[place] = read_input(utterance)
                except LogitsError as error:
                    results[place] = error
            conversations = [conversation_for(group[place]) for place in frames]
            finished = self._decode_together(list(frames.values()), conversations, entries)
            results.update(zip(frames, finished, strict=True))
            if rolls:
                said.extend(result.display for result in finished if result.text)
            seconds = (time.perf_counter() - began) / len(group)
            return [Outcome(utterance, results[place], seconds) for place, utterance in enumerate(group)]

        sharing = self._sharing(1 if rolls else _checked_workers(workers))
        return Decoding(_in_groups(decode_group, utterances, sharing), notices)

    @abstractmethod
    def _model_defaults(self, chosen: AnyOptions) -> Mapping[str, Any]:
        """The values that suit the model, for the options that the user has chosen."""

    @abstractmethod
    def _input_reader(
        self, utterances: Sequence[Utterance], columns: Any
    ) -> tuple[Callable[[Utterance], Any], tuple[str, ...]]:
        """A function that gives each of these utterances' checked input, and any notices about them all."""

    @abstractmethod
    def _decode_together(
        self, inputs: Sequence[Any], conversations: Sequence[Conversation], hotwords: tuple[HotwordEntry, ...]
    ) -> list[Result]:
        """Decode whole utterances, each from its checked input."""

    @abstractmethod
    def _sharing(self, workers: int | None) -> Sharing: ...

    def _limits(self) -> tuple[str, ...]:
        return ()

    def _chosen_settings(self) -> Sequence[str]:
        return list(self._choices.given)

    def _idle_settings(self) -> dict[str, str]:
        """For each setting that cannot act, the reason."""
        return {}

    def _style(self) -> SentenceStyle:
        return SentenceStyle({}, self.normaliser.is_english)

    def _with_options(self, changes: Mapping[str, Any]) -> Self:
        given = {**self._choices.given, **self._option_group.by_own_names(changes)}
        return type(self)(self._models, self._choices._replace(given=given), self.llm)

    def _entries(self, hotwords: HotwordSource) -> tuple[HotwordEntry, ...]:
        return self.hotwords if hotwords is None else as_entries(hotwords)

    def _announced(self) -> Self:
        self._hotwords.prepared(self.hotwords)  # a bad one is refused now
        for notice in self.notices:
            logging.getLogger("phonebeam").warning(notice)
        return self

    def _conversation(self, context: str | None, rolls: bool = False) -> Conversation:
        style = self._style()
        rescorer = Rescorer(self.llm, self.options, style) if self.llm else None
        conversation = Conversation(self.options, style, rescorer, rolls)
        conversation.set_context(context)
        return conversation

    def _decode_checked(
        self,
        items: Sequence[Any],
        hotwords: HotwordSource,
        contexts: Sequence[str | None] | None,
        workers: int | None,
    ) -> list[Result]:
        if contexts is not None and (isinstance(contexts, str) or len(contexts) != len(items)):
            raise OptionError(f"contexts must be a list with one text for each of the {len(items)} items.")
        texts = [None] * len(items) if contexts is None else list(contexts)
        entries = self._entries(hotwords)
        self._hotwords.prepared(entries)  # once, and not by each thread

        def decode_group(places: Sequence[int]) -> list[Result]:
            conversations = [self._conversation(texts[place]) for place in places]
            return self._decode_together([items[place] for place in places], conversations, entries)

        threads, group_size = self._sharing(_checked_workers(workers))
        if threads > 1:
            # Handing a thread its next group takes the GIL from the others, so a large batch goes in larger groups.
            group_size = max(group_size, min(len(items) // (_GROUPS_PER_THREAD * threads), _LARGEST_GROUP))
        return list(_in_groups(decode_group, range(len(items)), Sharing(threads, group_size)))


def _checked_workers(workers: int | None) -> int | None:
    if workers is not None and (not isinstance(workers, int) or not 1 <= workers <= MAX_WORKERS):
        raise OptionError(f"workers must be a whole number from 1 to {MAX_WORKERS:,}, not {workers!r}.")
    return workers


def _in_groups(
    work: Callable[[Sequence[Item]], list[Output]], items: Sequence[Item], sharing: Sharing
) -> Iterator[Output]:
    groups = [items[start : start + sharing.group_size] for start in range(0, len(items), sharing.group_size)]
    return chain.from_iterable(map_in_order(work, groups, max(min(sharing.threads, len(groups)), 1)))
