"""Hotwords as one more scorer.

They are matched on characters, so a hotword is found in any letter case and however the model cuts it into tokens.
"""

import re
import sys
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phonebeam.core.errors import HotwordError
from phonebeam.core.hotword_entry import REMEMBERED_HOTWORDS, HotwordEntry
from phonebeam.core.scripts import UNSPACED
from phonebeam.decoding.hotwords import Hotword, bonus_in_use
from phonebeam.options.transducer import TransducerOptions
from phonebeam.text.normalising import folded, spoken_words
from phonebeam.transducer.pieces import Pieces

START = " "  # a state is the text that may still become a hotword; inside any other word it is empty

_SEPARATOR = re.compile(rf"[^\w'{UNSPACED}]+")
_UNSPACED = re.compile(f"(?=[{UNSPACED}])")  # scripts in which any character can begin a word
_CORE = re.compile(r"\w.*\w|\w")  # a word without the punctuation around it
_MAX_CACHED_SCORES = 8_000_000
_CACHED_STATES = 100_000
_MAX_NOTICES = 3
_LAST_CHARACTER = chr(sys.maxunicode)


def plain(text: str) -> str:
    """The text without case and accents, and with one space for any punctuation."""
    return _SEPARATOR.sub(" ", _UNSPACED.sub(" ", folded(text)))


class TokenIndex:
    """A vocabulary's tokens by their plain text."""

    def __init__(self, pieces: Pieces) -> None:
        self.texts = [plain(text.decode(errors="replace").replace("\ufffd", "_")) for text in pieces.texts]
        self.by_text: dict[str, list[int]] = {}
        for token, text in enumerate(self.texts):
            self.by_text.setdefault(text, []).append(token)
        self.prefixes = {text[:size] for text in self.by_text for size in range(len(text) + 1)}
        self.characters = set("".join(self.by_text)) | {" "}
        self.ends_word = np.array([text.startswith(" ") for text in self.texts], np.float32)
        # No shortcut covers tokens that spell nothing, or that have a word boundary after their start.
        self.irregular = [text for text in self.by_text if " " in text[1:] or not text]
        # These remember each hotword, so that a list with one more spells only that one.
        self.forms_of = lru_cache(REMEMBERED_HOTWORDS)(partial(_forms_of, self.characters))
        self.spelled = lru_cache(REMEMBERED_HOTWORDS)(partial(_spelled, self))


@lru_cache(maxsize=2)
def token_index(pieces: Pieces) -> TokenIndex:
    """The index of a vocabulary, which is cached because a large one is slow to build."""
    return TokenIndex(pieces)


class _Spelled(NamedTuple):
    """One hotword for one vocabulary."""

    key: str
    hotword: Hotword
    scores: tuple[tuple[str, float], ...]  # of its forms, each between spaces
    spellings: tuple[tuple[tuple[str, ...], list[str]], ...]  # its plain words, and how the user wrote them
    notices: tuple[str, ...]


def _spelled(index: TokenIndex, entry: HotwordEntry, default_bonus: float, weight: float, is_greedy: bool) -> _Spelled:
    key, forms, spelling = index.forms_of(entry.text)
    if not forms:
        raise HotwordError(f"{entry.location}{entry.text!r} cannot be spelled with this model's tokens.")
    notices: list[str] = []
    bonus = bonus_in_use(entry, default_bonus, notices)
    score = bonus * weight
    if bonus < 0 and is_greedy:
        notices.append(f"The bonus of {entry.text!r} has no effect: suppressing a word needs a beam search.")
        score = 0.0
    scores = tuple((f" {form} ", score) for form in forms if score)
    spellings = ((spelling, entry.text.split()),) if bonus > 0 and spelling else ()
    return _Spelled(key, Hotword(entry.text, bonus, (), "spelled", entry), scores, spellings, tuple(notices))


def _forms_of(characters: set[str], text: str) -> tuple[str, list[str], tuple[str, ...]]:
    """The plain text, the forms that these characters can spell, and the plain words if they can be respelled."""
    key = plain(text).strip()
    spoken = plain(" ".join(spoken_words(text))).strip()
    forms = [key, spoken]
    if re.search(r"\w[+#]", text):  # without its signs, C++ would be a plain "c"
        forms = [spoken]
    usable = [form for form in dict.fromkeys(forms) if form and set(form) <= characters]
    if all(map(_CORE.fullmatch, text.split())):
        return key, usable, tuple(map(plain, text.split()))
    return key, usable, ()


class Booster:
    """Scores tokens for the hotwords that they continue. Only its caches change, so sessions can share one.

    The states are the prefixes of a sorted list of forms, so a new list needs no automaton to be built.
    """

    def __init__(self, entries: Sequence[HotwordEntry], index: TokenIndex, options: TransducerOptions) -> None:
        self._index = index
        self._bonuses: dict[str, float] = {}
        self._spellings: dict[tuple[str, ...], list[str]] = {}
        self.hotwords: list[Hotword] = []
        self.notices: list[str] = []
        settings = (options.hotword_bonus, options.hotword_weight, options.search == "greedy")
        seen: dict[str, HotwordEntry] = {}
        for entry in entries:
            key, hotword, scores, spellings, notices = index.spelled(entry, *settings)
            if earlier := seen.get(key):
                if earlier[:3] == entry[:3]:
                    continue
                raise HotwordError(f"{entry.location}{entry.text!r} repeats {earlier.text!r}. Keep one of them.")
            seen[key] = entry
            self.hotwords.append(hotword)
            self._bonuses.update(scores)
            self._spellings.update(spellings)
            self.notices += notices
        if any(entry.pronunciations for entry in entries):
            self.notices.insert(0, "Pronunciations have no effect: a transducer's hotwords are matched by spelling.")
        if not options.hotword_weight:
            self.notices.insert(0, "The hotwords have no effect: hotword_weight is 0.")
        del self.notices[_MAX_NOTICES:]
        self._forms = sorted(self._bonuses)
        self.is_active = bool(self._forms)
        self.longest_phrase = max(map(len, self._spellings), default=1)
        self.scores = lru_cache(_MAX_CACHED_SCORES // len(index.texts))(self._scores)
        self.step = lru_cache(_CACHED_STATES)(self._step)
        self._forms_with = lru_cache(_CACHED_STATES)(self._find_forms)
        self._own_credit = lru_cache(_CACHED_STATES)(self._find_credit)

    def totals(self, tokens: Sequence[int]) -> tuple[float, float]:
        """What the search has added for these tokens, and what they earn if the utterance ends there."""
        advanced = 0.0
        state = START
        for token in tokens:
            gained, state = self.step(state, token)
            advanced += gained
        last_bonus, _ = self._read(state, " ")
        return advanced, advanced + last_bonus - self._credit(state)

    def respelled(self, words: list[str]) -> list[str]:
        """The words, with hotwords as the user wrote them. The model's punctuation stays."""
        keys = [plain(word).strip() for word in words]
        words = list(words)
        for start in range(len(words)):
            for end in range(start + 1, min(start + self.longest_phrase, len(words)) + 1):
                for index, written in enumerate(self._spellings.get(tuple(keys[start:end]), ()), start):
                    if written.casefold() != written or written.casefold() not in words[index].casefold():
                        words[index] = re.sub(_CORE, written.replace("\\", r"\\"), words[index], count=1)
        return words

    def _find_forms(self, prefix: str) -> range:
        """The indices of the forms that begin so."""
        return range(bisect_left(self._forms, prefix), bisect_left(self._forms, prefix + _LAST_CHARACTER))

    def _find_credit(self, state: str) -> float:
        """Advanced for the hotwords under way, so that pruning spares them. It grows in step with their length."""
        if state == START:
            return 0.0
        forms = (self._forms[index] for index in self._forms_with(state))
        shares = (self._bonuses[form] * (len(state) - 1) / (len(form) - 2) for form in forms if form != state)
        return max([0.0, *shares])

    def _following(self, state: str) -> Iterator[str]:
        """The characters that go on from a state."""
        indices = self._forms_with(state)
        index = indices.start + (state in self._bonuses)
        while index < indices.stop:
            character = self._forms[index][len(state)]
            yield character
            index = self._forms_with(state + character).stop

    def _endings(self, text: str) -> Iterator[str]:
        """The states that the text ends in, longest first."""
        starts = (index for index, character in enumerate(text) if character == " ")
        return (text[start:] for start in starts if text[start:] == START or self._forms_with(text[start:]))

    def _credit(self, state: str) -> float:
        return max(map(self._own_credit, self._endings(state)), default=0.0)

    def _read(self, state: str, text: str) -> tuple[float, str]:
        """The bonuses of the hotwords that `text` completes, and the state after it."""
        bonus = 0.0
        for character in text:
            if character != " " or not state.endswith(" "):
                endings = list(self._endings(state + character))
                bonus += sum(self._bonuses.get(ending, 0.0) for ending in endings)
                state = endings[0] if endings else ""
        return bonus, state

    def _step(self, state: str, token: int) -> tuple[float, str]:
        bonus, following = self._read(state, self._index.texts[token])
        return bonus + self._credit(following) - self._credit(state), following

    def _scores(self, state: str) -> NDArray[np.float32]:
        """`step` for the whole vocabulary. Most tokens act as they do in no hotword, so only the rest are read."""
        index = self._index
        if state:
            completed, _ = self._read(state, " ")
            scores: NDArray[np.float32] = self.scores("") + np.float32(completed) * index.ends_word
            scores -= np.float32(self._credit(state))
            texts = {text for ending in self._endings(state) for text in self._continuations(ending, "")}
            if state.endswith(" "):  # a second space is skipped
                texts |= {f" {text}" for text in ("", *texts)}
        else:
            scores = np.zeros(len(index.texts), np.float32)
            texts = set(self._continuations("", ""))
        groups = [index.by_text[text] for text in (*texts, *index.irregular) if text in index.by_text]
        tokens: list[int] = []
        values: list[float] = []
        for group in groups:
            value, _ = self._step(state, group[0])
            tokens += group
            values += [value] * len(group)
        scores[tokens] = values
        return scores

    def _continuations(self, state: str, text: str) -> Iterator[str]:
        """The prefixes of tokens that go on from `state` within a hotword."""
        for character in self._following(state + text):
            longer = text + character
            if longer in self._index.prefixes or f" {longer}" in self._index.prefixes:
                yield longer
                yield from self._continuations(state, longer)
