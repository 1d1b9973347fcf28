"""A lexicon in flat arrays, which load many times faster than a tuple for each pronunciation."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import overload

import numpy as np

from phonebeam.compiled.table_cache import TableCache
from phonebeam.vocabulary.lexicon import FlatPronunciations, Lexicon
from phonebeam.vocabulary.tokens import Pronunciation

Variants = tuple[Pronunciation, ...]


class PackedLexicon(Lexicon):
    """The same words and pronunciations as `lexicon`, with a cache for the tables that are made from them."""

    def __init__(self, lexicon: Lexicon, cache: TableCache) -> None:
        self.words = lexicon.words
        self.flat = lexicon.flat
        self.pronunciations = _Unpacked(lexicon.flat)
        self.cache = cache
        self._by_key = lexicon._by_key


class _Unpacked(Sequence[Variants]):
    """Each word's pronunciations, made when they are asked for."""

    def __init__(self, flat: FlatPronunciations) -> None:
        self._tokens = flat.tokens
        self._token_bounds = np.cumsum([0, *flat.lengths], dtype=np.int32)
        self._variant_bounds = np.cumsum([0, *flat.counts], dtype=np.int32)

    def __len__(self) -> int:
        return len(self._variant_bounds) - 1

    @overload
    def __getitem__(self, index: int) -> Variants: ...

    @overload
    def __getitem__(self, index: slice) -> list[Variants]: ...

    def __getitem__(self, index: int | slice) -> Variants | list[Variants]:
        if isinstance(index, slice):
            return [self[word] for word in range(len(self))[index]]
        word = range(len(self))[index]
        first, last = self._variant_bounds[word : word + 2].tolist()
        spans = pairwise(self._token_bounds[first : last + 1].tolist())
        return tuple([tuple(self._tokens[start:end].tolist()) for start, end in spans])

    def __iter__(self) -> Iterator[Variants]:
        tokens = tuple(self._tokens.tolist())
        variants = tuple([tokens[start:end] for start, end in pairwise(self._token_bounds.tolist())])
        return (variants[first:last] for first, last in pairwise(self._variant_bounds.tolist()))
