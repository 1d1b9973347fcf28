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
from phonebeam.options.resolving import AnyOptions, OptionChoices, OptionValue, resolve_options
from phonebeam.text.display import SentenceStyle
from phonebeam.text.normalising import Normaliser

if TYPE_CHECKING:
    from phonebeam.llm.language_model import LanguageModel

MAX_WORKERS = 1024

_GROUPS_PER_THREAD = 24
_MAX_GROUP_SIZE = 8


class _Loaded(Protocol):
    @property
    def hotwords(self) -> tuple[HotwordEntry, ...]: ...


AnyModels = TypeVar("AnyModels", bound=_Loaded)


class Outcome(NamedTuple):
    """One utterance of `decode_utterances`, with what became of it.

    Attributes:
        utterance: The utterance as it was given.
        result: Its result, or the error that refused it.
        seconds: The time that decoding it took.
    """

    utterance: Utterance
    result: Result | LogitsError
    seconds: float

    def required(self) -> Result:
        """Return the result.

        Raises:
            LogitsError: The utterance was refused. The message begins with its id.
        """
        if isinstance(self.result, LogitsError):
            raise LogitsError(f"{self.utterance.id}: {self.result}")
        return self.result


class Decoding(NamedTuple):
    """What `decode_utterances` returns.

    Attributes:
        outcomes: An iterator with an `Outcome` for each utterance, in order. It decodes as it is read.
        notices: What the user should be told about the utterances as a whole.
    """

    outcomes: Iterator[Outcome]
    notices: tuple[str, ...]


class Sharing(NamedTuple):
    """How many utterances are decoded at once: each of `threads` takes `group_size` of them together."""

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
        if not self.normaliser.is_english:
            reasons |= dict.fromkeys(("numbers_as_words", "spoken_punctuation"), "the model's words are not English")
        idle = (f"{name} has no effect: {reasons[name]}." for name in self._chosen_settings() if name in reasons)
        return (*self._limits(), *idle)

    @property
    def hotwords(self) -> tuple[HotwordEntry, ...]:
        """The hotwords that were given to `load`. They apply wherever a call or a session gives none."""
        return self._models.hotwords

    @property
    @abstractmethod
    def normaliser(self) -> Normaliser:
        """A callable that turns a written text into the words that this model would have for it."""

    def written(self, text: str, model_form: str | None = None) -> str:
        """Return spoken words with the capitals, digits and ending that `Result.display` has without an LLM.

        Args:
            text: The words as they are said.
            model_form: A written form of nearly the same words. Its capitals, punctuation and digits are kept
                wherever they agree with `text`.
        """
        return self._style_with_options().written(text, model_form)

    def with_llm(self, llm: "LanguageModel | None") -> Self:
        """Return a decoder that shares this one's models, and uses `llm`, an LLM from `load_llm` or None."""
        return type(self)(self._models, self._choices, llm)

    def without_llm(self) -> Self:
        """Return a decoder that shares this one's models, and uses no LLM."""
        return self.with_llm(None)

    def with_preset(self, name: str) -> Self:
        """Return a decoder that shares this one's models, and starts afresh from the preset of this name."""
        return type(self)(self._models, self._choices._replace(given={}, preset=name), self.llm)

    def resolve_hotwords(self, hotwords: HotwordSource) -> tuple[Hotword, ...]:
        """Check hotwords, and return the bonus and pronunciations that each would get.

        Args:
            hotwords: A list of texts, a mapping from text to bonus, or the path of a hotword file.

        Raises:
            HotwordError: One of them cannot be used.
        """
        return tuple(self._resolved_hotwords(as_entries(hotwords)))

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

        Args:
            utterances: The utterances, for example from `read_utterances`.
            hotwords: Hotwords to use instead of the decoder's.
            context: Text that conditions the LLM, for the utterances that have no context of their own.
            earlier: The sentences before the first utterance. If this is given, even as an empty list, each decoded
                sentence joins the context of the next.
            columns: The order of the logits' columns, as for `Decoder.decode`.
            workers: The number of utterances that are decoded at once.

        Returns:
            An iterator of outcomes, which decodes as it is read, and any notices about the whole file.
        """
        entries = self._entries(hotwords)
        sentences = list(earlier or ())
        read_input, notices = self._input_reader(utterances, columns)
        rolls = earlier is not None and self.llm is not None
        if not self.llm and (context or earlier is not None or any(item.context for item in utterances)):
            notices += (CONTEXT_UNUSED,)

        def conversation_for(utterance: Utterance) -> Conversation:
            conversation = self._conversation(None, rolls)
            if self.llm:
                conversation.set_context(utterance.context or context)
            conversation.set_history(sentences[-self.options.llm_context_tokens :])
            return conversation

        def decode_group(group: Sequence[Utterance]) -> list[Outcome]:
            began = time.perf_counter()
            results: dict[int, Result | LogitsError] = {}
            frames = {}
            for index, utterance in enumerate(group):
                try:
                    frames[index] = read_input(utterance)
                except LogitsError as error:
                    results[index] = error
            conversations = [conversation_for(group[index]) for index in frames]
            finished = self._decode_together(list(frames.values()), conversations, entries)
            results.update(zip(frames, finished, strict=True))
            if rolls:
                sentences.extend(result.display for result in finished if result.text)
            seconds = (time.perf_counter() - began) / len(group)
            return [Outcome(utterance, results[index], seconds) for index, utterance in enumerate(group)]

        workers = _checked_workers(workers)
        if rolls or len(utterances) == 1:
            workers = 1
        sharing = self._sharing(workers)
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

    def _resolved_hotwords(self, entries: tuple[HotwordEntry, ...]) -> Sequence[Hotword]:
        active: Sequence[Hotword] = self._hotwords.prepared(entries).active
        return active

    def _limits(self) -> tuple[str, ...]:
        return ()

    def _chosen_settings(self) -> Sequence[str]:
        return list(self._choices.given)

    def _idle_settings(self) -> dict[str, str]:
        """For each setting that cannot act, the reason."""
        return {}

    def _style(self) -> SentenceStyle:
        return SentenceStyle({}, self.normaliser.is_english)

    def _style_with_options(self) -> SentenceStyle:
        capitals, is_english, *_ = self._style()
        return SentenceStyle(capitals, is_english, self.options.numbers_as_words, self.options.spoken_punctuation)

    def _with_options(self, changes: Mapping[str, Any]) -> Self:
        given = {**self._choices.given, **self._option_group.by_own_names(changes)}
        return type(self)(self._models, self._choices._replace(given=given), self.llm)

    def _entries(self, hotwords: HotwordSource) -> tuple[HotwordEntry, ...]:
        if hotwords is None:
            return self.hotwords
        return as_entries(hotwords)

    def _announced(self) -> Self:
        self._hotwords.prepared(self.hotwords)  # a bad one is refused now
        for notice in self.notices:
            logging.getLogger("phonebeam").warning(notice)
        return self

    def _conversation(self, context: str | None, rolls: bool = False) -> Conversation:
        conversation = Conversation(self.options, self._style_with_options(), self.llm, rolls)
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

        def decode_group(indices: Sequence[int]) -> list[Result]:
            conversations = [self._conversation(texts[index]) for index in indices]
            return self._decode_together([items[index] for index in indices], conversations, entries)

        threads, group_size = self._sharing(_checked_workers(workers))
        if threads > 1:
            # Handing a thread its next group takes the GIL from the others, so a large batch goes in larger groups.
            group_size = max(group_size, min(len(items) // (_GROUPS_PER_THREAD * threads), _MAX_GROUP_SIZE))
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
