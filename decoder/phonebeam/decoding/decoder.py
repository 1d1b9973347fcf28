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
from phonebeam.decoding.hotwords import Hotword, HotwordCache, HotwordSource, as_entries
from phonebeam.decoding.session import CONTEXT_UNUSED, BaseSession
from phonebeam.llm.rescoring import Rescorer
from phonebeam.options.ctc import LlmOptions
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
AnyOptions = TypeVar("AnyOptions", bound=LlmOptions)
AnySession = TypeVar("AnySession", bound=BaseSession[Any])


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


class BaseDecoder(ABC, Generic[AnyModels, AnyOptions, AnySession]):
    """Holds what is large and read-only. Any number of threads and sessions can share one, and it can be pickled."""

    _hotwords: HotwordCache[Any]

    def __init__(
        self, models: AnyModels, defaults: AnyOptions, given: Mapping[str, Any], llm: "LanguageModel | None"
    ) -> None:
        """`given` holds the options that the user chose. The defaults of the others depend on them and on the LLM."""
        self._models, self._defaults, self._given, self.llm = models, defaults, defaults.by_own_names(given), llm
        self.options: AnyOptions = defaults.as_defaults_for(self._given, llm is not None).with_changes(given)

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return type(self), (self._models, self._defaults, self._given, self.llm)

    @property
    def notices(self) -> tuple[str, ...]:
        """What the user should know: limits of the model, and each chosen option that cannot act."""
        reasons = self._idle_settings()
        if not self.llm:
            reasons |= {name: "no LLM is loaded" for name in self._given if name.startswith("llm_")}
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
        return type(self)(self._models, self._defaults, self._given, llm)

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
        frames_of, notices = self._frame_reader(utterances, columns)
        rolls = earlier is not None and self.llm is not None
        if not self.llm and (context or earlier is not None or any(one.context for one in utterances)):
            notices += (CONTEXT_UNUSED,)

        def session_for(utterance: Utterance) -> AnySession:
            own_context = (utterance.context or context) if self.llm else None
            session = self.suited_to(utterance)._session(entries, own_context, rolls)
            session.set_sentences(said[-self.options.llm_context_tokens :])
            return session

        def decode_group(group: Sequence[Utterance]) -> list[Outcome]:
            began = time.perf_counter()
            results: dict[int, Result | LogitsError] = {}
            frames = {}
            for place, utterance in enumerate(group):
                try:
                    frames[place] = frames_of(utterance)
                except LogitsError as error:
                    results[place] = error
            finished = self._finish_together([session_for(group[place]) for place in frames], list(frames.values()))
            results.update(zip(frames, finished, strict=True))
            if rolls:
                said.extend(result.display for result in finished if result.text)
            seconds = (time.perf_counter() - began) / len(group)
            return [Outcome(utterance, results[place], seconds) for place, utterance in enumerate(group)]

        sharing = self._sharing(1 if rolls else _checked_workers(workers))
        return Decoding(_in_groups(decode_group, utterances, sharing), notices)

    def suited_to(self, utterance: Utterance) -> Self:
        """The decoder whose sessions take this utterance's frames."""
        return self

    @abstractmethod
    def _new_session(self, rescorer: Rescorer | None, rolling_context: bool) -> AnySession: ...

    @abstractmethod
    def _frame_reader(
        self, utterances: Sequence[Utterance], columns: Any
    ) -> tuple[Callable[[Utterance], Any], tuple[str, ...]]:
        """A function that gives each of these utterances' checked frames, and any notices about them all."""

    @abstractmethod
    def _finish_together(self, sessions: Sequence[AnySession], checked: Sequence[Any]) -> list[Result]:
        """Give each new session a whole utterance's checked frames."""

    @abstractmethod
    def _sharing(self, workers: int | None) -> Sharing: ...

    def _limits(self) -> tuple[str, ...]:
        return ()

    def _chosen_settings(self) -> Sequence[str]:
        return list(self._given)

    def _idle_settings(self) -> dict[str, str]:
        """For each setting that cannot act, the reason."""
        return {}

    def _style(self) -> SentenceStyle:
        return SentenceStyle({}, self.normaliser.is_english)

    def _with_options(self, changes: Mapping[str, Any]) -> Self:
        return type(self)(self._models, self._defaults, self._given | self._defaults.by_own_names(changes), self.llm)

    def _entries(self, hotwords: HotwordSource) -> tuple[HotwordEntry, ...]:
        return self.hotwords if hotwords is None else as_entries(hotwords)

    def _announced(self) -> Self:
        self._hotwords.prepared(self.hotwords)  # a bad one is refused now
        for notice in self.notices:
            logging.getLogger("phonebeam").warning(notice)
        return self

    def _session(self, hotwords: HotwordSource, context: str | None, rolling_context: bool = False) -> AnySession:
        style = self._style()
        rescorer = Rescorer(self.llm, self.options, style) if self.llm else None
        session = self._new_session(rescorer, rolling_context)
        session.style = style
        session.set_hotwords(self.hotwords if hotwords is None else hotwords)
        session.set_context(context)
        return session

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
            sessions = [self._session(entries, texts[place]) for place in places]
            return self._finish_together(sessions, [items[place] for place in places])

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
