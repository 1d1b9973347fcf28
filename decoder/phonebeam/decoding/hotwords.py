"""Hotwords as a caller gives them, and as a decoder reports them."""

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Any, Generic, Literal, Protocol, TypeAlias, TypeVar

from phonebeam.core.errors import HotwordError, MissingFileError
from phonebeam.core.hotword_entry import HotwordEntry, limited, make_entry
from phonebeam.core.paths import StrPath
from phonebeam.io.hotwords import read_hotwords

MAX_BONUS = 10.0  # ten billion times likelier; more could only drown out the frames
MIN_BONUS = -1e6

_CACHED_SETS = 4


@dataclass(frozen=True)
class Hotword:
    """A hotword or a lesson, as a decoder uses it.

    Attributes:
        text: The word or phrase, as it will be written.
        bonus: The bonus in use.
        pronunciations: The pronunciations in use. "|" separates a phrase's words.
        source: Where those came from, or "sentence" for a whole sentence that a correction taught.
        entry: The hotword as it was given.
    """

    text: str
    bonus: float
    pronunciations: tuple[str, ...]
    source: Literal["lexicon", "given", "guessed", "spelled", "sentence"]
    entry: HotwordEntry = field(repr=False, compare=False)


HotwordSource: TypeAlias = Mapping[str, Any] | Iterable[str | HotwordEntry | Hotword] | StrPath | None


class PreparedHotwords(Protocol):
    """What one kind of search makes of a set of hotwords."""

    @property
    def active(self) -> Sequence[Hotword]: ...


Prepared = TypeVar("Prepared", bound=PreparedHotwords)


def as_entries(source: HotwordSource) -> tuple[HotwordEntry, ...]:
    """Checked entries from a file, a mapping or a list."""
    if source is None:
        return ()
    if isinstance(source, str | PathLike):
        if isinstance(source, str) and not Path(source[:255]).suffix and not Path(source[:255]).is_file():
            raise MissingFileError(f"There is no hotword file {source[:60]!r}. Give words as a list or a mapping.")
        return read_hotwords(source)
    if isinstance(source, Mapping):
        return limited(itertools.starmap(make_entry, source.items()))
    if not isinstance(source, Iterable):
        raise HotwordError(f"Hotwords must be a mapping, a list or the path of a YAML file, not {source!r:.40}.")
    if isinstance(source, tuple) and set(map(type, source)) == {HotwordEntry}:  # as a decoder passes them on
        return limited(source)
    return limited(map(_as_entry, source))


def _as_entry(item: str | HotwordEntry | Hotword) -> HotwordEntry:
    if isinstance(item, Hotword):
        return item.entry
    if isinstance(item, HotwordEntry):
        return item
    return make_entry(item)


def bonus_in_use(entry: HotwordEntry, default: float, notices: list[str]) -> float:
    """The entry's bonus, within the limits. A notice is added if it was too large."""
    wanted = default if entry.bonus is None else entry.bonus
    if wanted > MAX_BONUS:
        notices.append(f"The bonus of {entry.text!r} acts as {MAX_BONUS:g}, the largest there is.")
    return min(max(wanted, MIN_BONUS), MAX_BONUS)


class HotwordCache(Generic[Prepared]):
    """Prepares hotwords for a search, and keeps the latest sets, since the same ones often come with every call."""

    def __init__(self, prepare: Callable[[tuple[HotwordEntry, ...]], Prepared]) -> None:
        self._none = prepare(())
        self._prepare = lru_cache(_CACHED_SETS)(prepare)

    def prepared(self, source: HotwordSource) -> Prepared:
        entries = as_entries(source)
        return self._prepare(entries) if entries else self._none
