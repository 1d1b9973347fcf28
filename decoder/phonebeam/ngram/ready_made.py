"""An ARPA's probabilities on an n-gram table, so that it can be mixed and pruned like a model of a text."""

from collections.abc import Mapping, Sequence

import numpy as np

from phonebeam.ngram.arcs import END, START, UNKNOWN
from phonebeam.ngram.arpa import Arpa, Ngrams
from phonebeam.ngram.counts import Level, rows_of
from phonebeam.ngram.kneser_ney import Floats
from phonebeam.ngram.mixing import Estimate, chain_probabilities

_DROPPED = -1
_RARE_SHARE = 0.25


def renumbered(arpa: Arpa, ids: Mapping[str, int]) -> list[Ngrams]:
    """The ARPA's n-grams under other word ids, less those with a word that has none.

    Of several words with one id, such as "the" and "The", only the likeliest is kept.
    """
    unigrams = arpa.orders[0]
    new_ids = np.full(len(arpa.words), _DROPPED, np.int32)
    taken = set[int]()
    by_score = unigrams.words[np.argsort(-unigrams.scores, kind="stable"), 0].tolist()
    for old_id in [*by_score, arpa.words.index("<s>"), arpa.words.index("</s>")]:
        new_id = ids.get(arpa.words[old_id], UNKNOWN)
        if new_id != UNKNOWN and new_id not in taken:
            new_ids[old_id] = new_id
            taken.add(new_id)
    orders = []
    for ngrams in arpa.orders:
        words = new_ids[ngrams.words]
        is_kept = (words != _DROPPED).all(axis=1) & (words[:, 1:] != START).all(axis=1)
        orders.append(Ngrams(words[is_kept], ngrams.scores[is_kept], ngrams.backoffs[is_kept]))
    return orders


def estimate(levels: Sequence[Level], orders: Sequence[Ngrams]) -> Estimate:
    """The model on every row of a table that holds its n-grams, as far as the table's order."""
    probabilities = [_unigram_probabilities(orders[0], len(levels[0]))]
    rows = orders[0].words[:, 0].astype(np.int64)
    for depth, level in enumerate(levels[1:], 1):
        backed_off = probabilities[-1][level.suffix]
        if depth < len(orders):
            backoffs = np.ones(len(levels[depth - 1]))
            backoffs[rows] = 10.0 ** orders[depth - 1].backoffs
            backed_off *= backoffs[level.context]
            rows = rows_of(orders[depth].words, levels)
            backed_off[rows] = 10.0 ** orders[depth].scores
        probabilities.append(backed_off)
    # There are no counts, so the model itself says how common each context is.
    return Estimate(probabilities, list(chain_probabilities(levels, probabilities, start=probabilities[0][END])))


def _unigram_probabilities(unigrams: Ngrams, vocabulary_size: int) -> Floats:
    """The words that the model lacks share what its other words leave, but none gets more than a rare word's."""
    probabilities = np.zeros(vocabulary_size)
    probabilities[unigrams.words[:, 0]] = 10.0**unigrams.scores
    probabilities[START] = 0
    is_lacking = probabilities == 0
    is_lacking[START] = False
    rare = np.quantile(probabilities[probabilities > 0], _RARE_SHARE) / 10
    # A model that leaves nothing must still allow every word.
    share = (1 - probabilities.sum()) / is_lacking.sum()
    probabilities[is_lacking] = np.clip(share, rare / 10, rare)
    probabilities[UNKNOWN] += max(0, 1 - probabilities.sum())
    return probabilities
