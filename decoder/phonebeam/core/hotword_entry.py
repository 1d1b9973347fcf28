"""Hotwords as users give them, checked but not yet tied to a model."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import islice
from numbers import Real
from types import NoneType
from typing import Any, NamedTuple

from phonebeam.core.errors import HotwordError

MAX_HOTWORDS = 50_000
REMEMBERED_HOTWORDS = 60_000  # for caches, which must hold the longest list and its lessons at once
MAX_CHARACTERS = 200
MAX_PRONUNCIATIONS = 10

# What other toolkits call the parts of an entry.
FIELD_NAMES = {
    **dict.fromkeys(("text", "word", "phrase", "name", "hotword", "keyword", "term", "value"), "text"),
    **dict.fromkeys(("bonus", "boost", "weight", "score"), "bonus"),
    **dict.fromkeys(("pronunciation", "pronunciations", "phonemes"), "pronunciation"),
}
_FIELDS = ("bonus", "pronunciation", "heard")
# What is left of `name: 3` when it is given as one text.
_STRAY_BONUS = re.compile(r"([=,;\t]|(?<!\d):)\s*[-+]?\d+([.,]\d+)?$")
_THOUSANDS = re.compile(r"\d,\d{3}$")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1b\x7f\ud800-\udfff]")


class HotwordEntry(NamedTuple):
    """A bonus of None stands for the default. `location` begins any message about the entry."""

    text: str
    bonus: float | None = None
    pronunciations: tuple[str, ...] = ()
    location: str = ""
    heard: tuple[str, ...] = ()  # for a lesson: the sounds of utterances that were corrected to this text

    @property
    def is_only_sentence(self) -> bool:
        """Whether it is a corrected sentence, which does nothing as a hotword."""
        return bool(self.heard) and not self.bonus


def make_entry(text: Any, value: Any = None, location: str = "") -> HotwordEntry:
    """Return a checked entry. `value` is a bonus, or a mapping with `bonus` and `pronunciation`."""
    if isinstance(text, str) and len(text) <= MAX_CHARACTERS and type(value) in (NoneType, int, float):
        return _remembered_entry(text, value, location)
    return _checked_entry(text, value, location)


def _checked_entry(text: Any, value: Any, location: str) -> HotwordEntry:
    if not isinstance(text, str) or not 0 < len(text.strip()) <= MAX_CHARACTERS:
        raise HotwordError(f"{location}a hotword must be text of 1 to {MAX_CHARACTERS} characters, not {text!r:.40}.")
    if _CONTROL.search(text):
        raise HotwordError(f"{location}{text!r} holds a character that is not text.")
    if value is None and _STRAY_BONUS.search(text) and not _THOUSANDS.search(text):
        raise HotwordError(
            f"{location}{text!r} seems to end in a bonus. Write it as `word: 3`, with a colon and a space."
        )
    text = " ".join(unicodedata.normalize("NFC", text).split())
    if value is None:
        return HotwordEntry(text, None, (), location)
    fields = {"bonus": value}
    if isinstance(value, Mapping):
        fields = {str(name).lower(): item for name, item in value.items()}
    if unknown := [name for name in fields if name not in _FIELDS]:
        raise HotwordError(f"{location}{text!r} has {unknown[0]!r}; an entry can have only bonus and pronunciation.")
    bonus = fields.get("bonus")
    if bonus is not None and (isinstance(bonus, bool) or not isinstance(bonus, Real) or not math.isfinite(bonus)):
        raise HotwordError(f"{location}the bonus of {text!r} must be a number such as 3 or -1.5, not {bonus!r:.40}.")
    pronunciations = _checked_sounds(fields.get("pronunciation", ()), f"{location}the pronunciation of {text!r}")
    heard = _checked_sounds(fields.get("heard", ()), f"{location}what was heard for {text!r}")
    return HotwordEntry(text, None if bonus is None else float(bonus), pronunciations, location, heard)


_remembered_entry = lru_cache(REMEMBERED_HOTWORDS)(_checked_entry)  # a long list comes again with every change


def _checked_sounds(value: Any, subject: str) -> tuple[str, ...]:
    variants = tuple(value) if isinstance(value, list | tuple) else (value,)
    if len(variants) > MAX_PRONUNCIATIONS or not all(isinstance(item, str) and item.strip() for item in variants):
        raise HotwordError(
            f"{subject} must be text such as `SH IH V AO N`, or a list of up to {MAX_PRONUNCIATIONS} of those."
        )
    return variants


def limited(entries: Iterable[HotwordEntry]) -> tuple[HotwordEntry, ...]:
    """Return the entries as a tuple, or raise as soon as there are more than `MAX_HOTWORDS`."""
    checked = tuple(islice(entries, MAX_HOTWORDS + 1))
    if len(checked) > MAX_HOTWORDS:
        raise HotwordError(f"{checked[-1].location}there are more hotwords than the limit of {MAX_HOTWORDS:,}.")
    return checked
