"""Hotwords as one more scorer.

They are matched on characters, so a hotword is found in any letter case and however the model cuts it into tokens.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from phonebeam.core.errors import HotwordError
from phonebeam.core.hotword_entry import HotwordEntry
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
_MAX_NOTICES = 3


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


@lru_cache(maxsize=2)
def token_index(pieces: Pieces) -> TokenIndex:
    """The index of a vocabulary, which is cached because a large one is slow to build."""
    return TokenIndex(pieces)


@dataclass
class _Match:
    bonus: float = 0.0  # if a hotword ends here
    credit: float = 0.0  # advanced for hotwords under way, so that pruning spares them
    following: set[str] = field(default_factory=set)


class Booster:
    """Scores tokens for the hotwords that they continue. Only its caches change, so sessions can share one."""

    def __init__(self, entries: Sequence[HotwordEntry], index: TokenIndex, options: TransducerOptions) -> None:
        self._index = index
        self._matches = {"": _Match(following={START}), START: _Match()}
        self._spellings: dict[tuple[str, ...], list[str]] = {}
        self.hotwords: list[Hotword] = []
        self.notices: list[str] = []
        seen: dict[str, HotwordEntry] = {}
        for entry in entries:
            earlier = seen.setdefault(plain(entry.text).strip(), entry)
            if earlier is entry:
                self._add(entry, options)
            elif earlier[:3] != entry[:3]:
                raise HotwordError(f"{entry.location}{entry.text!r} repeats {earlier.text!r}. Keep one of them.")
        if any(entry.pronunciations for entry in entries):
            self.notices.insert(0, "Pronunciations have no effect: a transducer's hotwords are matched by spelling.")
        if not options.hotword_weight:
            self.notices.insert(0, "The hotwords have no effect: hotword_weight is 0.")
        del self.notices[_MAX_NOTICES:]
        self.is_active = len(self._matches) > 2
        self.longest_phrase = max(map(len, self._spellings), default=1)
        self.scores = lru_cache(_MAX_CACHED_SCORES // len(index.texts))(self._scores)
        self.step = lru_cache(100_000)(self._step)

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

    def _add(self, entry: HotwordEntry, options: TransducerOptions) -> None:
        spoken = plain(" ".join(spoken_words(entry.text))).strip()
        forms = [plain(entry.text).strip(), spoken]
        if re.search(r"\w[+#]", entry.text):  # without its signs, C++ would be a plain "c"
            forms = [spoken]
        usable = [form for form in dict.fromkeys(forms) if form and set(form) <= self._index.characters]
        if not usable:
            raise HotwordError(f"{entry.location}{entry.text!r} cannot be spelled with this model's tokens.")
        bonus = bonus_in_use(entry, options.hotword_bonus, self.notices)
        self.hotwords.append(Hotword(entry.text, bonus, (), "spelled", entry))
        if bonus < 0 and options.search == "greedy":
            self.notices.append(f"The bonus of {entry.text!r} has no effect: suppressing a word needs a beam search.")
            return
        written = entry.text.split()
        if bonus > 0 and all(_CORE.fullmatch(word) for word in written):
            self._spellings[tuple(plain(word) for word in written)] = written
        if score := bonus * options.hotword_weight:
            for form in usable:
                self._add_states(form, score)

    def _add_states(self, form: str, score: float) -> None:
        """Add a state for each prefix of the hotword, with a credit that grows in step with its length."""
        state = START
        for size, character in enumerate(form + " ", 1):
            self._matches[state].following.add(character)
            state += character
            match = self._matches.setdefault(state, _Match())
            if size <= len(form):
                match.credit = max(match.credit, score * size / len(form))
        self._matches[state].bonus = score

    def _endings(self, text: str) -> Iterator[str]:
        """The states that the text ends in, longest first."""
        starts = (index for index, character in enumerate(text) if character == " ")
        return (text[start:] for start in starts if text[start:] in self._matches)

    def _credit(self, state: str) -> float:
        return max((self._matches[ending].credit for ending in self._endings(state)), default=0.0)

    def _read(self, state: str, text: str) -> tuple[float, str]:
        """The bonuses of the hotwords that `text` completes, and the state after it."""
        bonus = 0.0
        for character in text:
            if character != " " or not state.endswith(" "):
                endings = list(self._endings(state + character))
                bonus += sum(self._matches[ending].bonus for ending in endings)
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
        for character in self._matches[state + text].following:
            longer = text + character
            if longer in self._index.prefixes or f" {longer}" in self._index.prefixes:
                yield longer
                yield from self._continuations(state, longer)
