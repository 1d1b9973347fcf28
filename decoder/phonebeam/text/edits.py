"""Edits to a sentence's words."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from phonebeam.text.corrections import differences

Words = tuple[str, ...]


class Edit(NamedTuple):
    """Words to put in place of those from `first` up to `end`."""

    first: int
    end: int
    words: Words

    def overlaps(self, other: "Edit") -> bool:
        """Words that are inserted also overlap an edit that they touch, since it may have the same ones."""
        if self.first == self.end or other.first == other.end:
            return self.first <= other.end and other.first <= self.end
        return self.first < other.end and other.first < self.end

    def words_in(self, span: range) -> tuple[str, ...]:
        """Those that stand in place of the span, if they pair off with the old ones, and otherwise all."""
        if len(self.words) != self.end - self.first:
            return self.words
        return self.words[span.start - self.first : span.stop - self.first]


def edited(words: Words, edits: Iterable[Edit]) -> Words:
    """The words after edits that do not overlap."""
    for first, end, new_words in sorted(edits, reverse=True):
        words = words[:first] + new_words + words[end:]
    return words


def edits_towards(words: Sequence[str], other: Sequence[str]) -> list[Edit]:
    """The edits that turn `words` into `other`."""
    return [Edit(first, end, tuple(new_words)) for first, end, new_words in differences(list(words), list(other))]
