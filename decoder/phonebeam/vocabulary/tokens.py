"""A model's tokens."""

import itertools
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from phonebeam.core.errors import ModelError
from phonebeam.vocabulary.alphabet import Alphabet
from phonebeam.vocabulary.arpabet import VOWELS, unstressed

Pronunciation = tuple[int, ...]

_MAX_STRESS_PATTERNS = 16


@dataclass(frozen=True)
class Tokens:
    """The columns of a frame. `silence` ends every word; it is None if the model has no such token."""

    names: tuple[str, ...]
    blank: int
    silence: int | None
    other_blanks: tuple[int, ...] = ()  # tokens that the model may use as its blank instead
    # A token file can list symbols that most logits lack. For logits that have them: their width, and our columns.
    wider_forms: tuple[tuple[int, tuple[int, ...]], ...] = ()
    alphabet: Alphabet | None = field(default=None, compare=False, repr=False)  # if the search is over its columns

    def __len__(self) -> int:
        return len(self.names)

    def as_letters(self) -> "Tokens":
        """These tokens, to be searched as the plain letters that they spell."""
        alphabet = self.alphabet or Alphabet(self.names, self.blank, self.silence)
        return replace(self, silence=alphabet.silence, alphabet=alphabet)

    @cached_property
    def spare_blanks(self) -> NDArray[np.int64]:
        """`other_blanks` for compiled code."""
        return np.array(self.other_blanks, np.int64)

    @cached_property
    def _ids(self) -> dict[str, int]:
        exact = {name: index for index, name in enumerate(self.names)}
        loose = {name.casefold(): index for name, index in exact.items()}
        if self.silence is not None:
            loose = dict.fromkeys(("sil", "|"), self.silence) | loose
        return loose | exact

    def pronunciation(self, names: Sequence[str]) -> Pronunciation:
        """Token ids, ending in one silence if the model has it. Raises KeyError for a name that is no token.

        Letter case and stress digits matter only where the token list itself tells them apart.
        """
        ids = list(map(self.id_of, names))
        if self.blank in ids:
            raise KeyError(names[ids.index(self.blank)])
        while ids and ids[-1] == self.silence:
            ids.pop()
        while ids and ids[0] == self.silence:
            ids.pop(0)
        if ids and self.silence is not None:
            ids.append(self.silence)
        return tuple(ids)

    def stress_patterns(self, names: Sequence[str]) -> list[Pronunciation]:
        """Return a pronunciation for each of the likeliest ways to stress the vowels that need a stress digit."""
        unmarked = [index for index, name in enumerate(names) if name.upper() in self._stresses]
        is_stressed = any(name.endswith("1") for name in names)
        # A word has one main stress, and seldom more than one other.
        primaries = [-1] if is_stressed or not unmarked else unmarked
        patterns: dict[Pronunciation, None] = {}
        for secondary, primary in itertools.product([-1, *unmarked], primaries):
            marked = list(names)
            for index in unmarked:
                preferred = {secondary: "210", primary: "120"}.get(index, "021")
                marked[index] += next(digit for digit in preferred if digit in self._stresses[names[index].upper()])
            patterns[self.pronunciation(marked)] = None
            if len(patterns) == _MAX_STRESS_PATTERNS:
                break
        return list(patterns)

    @cached_property
    def _stresses(self) -> dict[str, str]:
        """For each vowel that is a token only with a stress digit, its digits."""
        stresses = {}
        for vowel in VOWELS:
            digits = "".join(digit for digit in "012" if vowel.lower() + digit in self._ids)
            if digits and vowel.lower() not in self._ids:
                stresses[vowel] = digits
        return stresses

    @property
    def sounds(self) -> list[str]:
        """The names without the blank, the silence and marks such as <unk>."""
        special = (self.blank, self.silence)
        return [name for token, name in enumerate(self.names) if token not in special and name[0] not in "<["]

    @cached_property
    def unstressed_names(self) -> frozenset[str]:
        return frozenset(map(unstressed, self.names))

    def covers(self, names: frozenset[str]) -> bool:
        return names <= self._ids.keys() or all(name.casefold() in self._ids for name in names)

    def spell(self, pronunciation: Sequence[int]) -> tuple[str, ...]:
        """The names of these tokens, without silences."""
        return tuple(self.names[token] for token in pronunciation if token != self.silence)

    def id_of(self, name: str) -> int:
        if name in self._ids:
            return self._ids[name]
        for form in (name.casefold(), name.casefold().rstrip("012")):
            if form in self._ids:
                return self._ids[form]
        raise KeyError(name)


def matching_columns(name: str, available: Tokens, wanted: Tokens, optional: Collection[str] = ()) -> list[int]:
    """For each of the decoder's tokens, its column among `available`. Only `optional` ones may be left over."""
    by_name = {token.casefold(): column for column, token in enumerate(available.names)}
    by_name |= {token: column for column, token in enumerate(available.names)}
    matches = [by_name.get(token, by_name.get(token.casefold())) for token in wanted.names]
    matches[wanted.blank] = available.blank
    if wanted.silence is not None:
        matches[wanted.silence] = available.silence
    missing = [token for token, column in zip(wanted.names, matches, strict=True) if column is None]
    columns = [column for column in matches if column is not None]
    unused = [token for column, token in enumerate(available.names) if column not in columns and token not in optional]
    if missing or unused:
        sides = (("tokens.txt", missing), (name, unused))
        only = [f"only {source} has {' '.join(tokens[:8])}" for source, tokens in sides if tokens]
        raise ModelError(f"The tokens of {name} do not match the model folder's: {'; '.join(only)}.")
    return columns
