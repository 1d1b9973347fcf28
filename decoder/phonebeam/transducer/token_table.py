"""A token n-gram from a table of n-grams, as other tools' files list them."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from phonebeam.ngram.arcs import UNKNOWN, link
from phonebeam.transducer.token_ngram import FIRST_TOKEN, TokenNgram

Table = dict[tuple[int, ...], tuple[float, float]]  # symbols -> the score and the back-off, in log10

MAX_NGRAMS = 20_000_000
NEVER = -99.0

_UNSEEN = -7.0  # for all tokens together that a file without <unk> lacks


def ngram_from_table(table: Table, tokens: Sequence[str], blank: int) -> TokenNgram:
    unlisted = [(symbol,) for symbol in range(len(tokens) + FIRST_TOKEN) if (symbol,) not in table]
    unknown = table.get((UNKNOWN,), (NEVER, 0))[0]
    if unknown <= -20:
        unknown = _UNSEEN
    share = unknown - math.log10(max(len(unlisted), 1))
    table |= dict.fromkeys(unlisted, (share, 0.0))
    for ngram in list(table):
        _add_shorter(table, ngram)

    ngrams = sorted(table, key=lambda ngram: (len(ngram), ngram))
    extensions = Counter(ngram[:-1] for ngram in ngrams)
    values = np.array([(0.0, 0.0), *map(table.__getitem__, ngrams)])
    last = np.array([0, *(ngram[-1] for ngram in ngrams)])
    counts = np.array([extensions[ngram] for ngram in [(), *ngrams]])
    return TokenNgram(link(last, values[:, 0], values[:, 1], counts), tokens, blank)


def _add_shorter(table: Table, ngram: tuple[int, ...]) -> None:
    """Pruning may have dropped an n-gram's context or suffix, which arcs need. They get their backed-off scores."""
    for part in (ngram[:-1], ngram[1:]):
        if part and part not in table:
            _add_shorter(table, part)
            table[part] = table[part[:-1]][1] + table[part[1:]][0], 0.0
