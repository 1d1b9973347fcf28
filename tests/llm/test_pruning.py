"""Pruned rescoring against scoring every sentence, with a made-up LM."""

import itertools
import zlib

import numpy as np
import pytest

from phonebeam.core.result import Hypothesis, ScoreParts
from phonebeam.llm.pruning import rescore_pruned
from phonebeam.llm.sentence_score import Query, SentenceScore

CHOICES = [["a", "b"], ["c"], ["d", "e f", ""], ["g"], ["h"], ["i", "j"], ["k"], ["l", "m", ""]]


def trigram_score(query, seed):
    """The word before matters most, as it does to a real LM."""
    words = ["<s>", "<s>", *query.text.split(), *([] if query.is_open else ["."])]
    score = 0.0
    for end in range(3, len(words) + 1):
        for order, weight in ((2, 12), (3, 1)):
            score -= weight * zlib.crc32(" ".join([*words[end - order : end], str(seed)]).encode()) / 2**32
    return SentenceScore("" if query.is_open else ".", score, len(words) - 2)


@pytest.mark.parametrize("is_open", [False, True])
@pytest.mark.parametrize("seed", range(10))
def test_the_winner_and_its_score_are_exact_and_few_sentences_are_scored(seed, is_open):
    sentences = [Query(" ".join(" ".join(words).split()), is_open) for words in itertools.product(*CHOICES)]
    search_scores = -np.sort(np.random.default_rng(seed).uniform(0, 10, len(sentences)))
    asked = set()

    def judge(queries):
        scores = {query: trigram_score(query, seed) for query in queries}
        asked.update(scores)
        return scores

    def rescored(index, answer):
        return Hypothesis(sentences[index].text, search_scores[index] + answer.score, ScoreParts(*[0.0] * 5))

    entries = rescore_pruned(sentences, judge, rescored)
    exact = [rescored(index, trigram_score(sentence, seed)) for index, sentence in enumerate(sentences)]
    assert max(entries.values(), key=lambda entry: entry.score) == max(exact, key=lambda entry: entry.score)
    assert len(asked.intersection(sentences)) < len(sentences) / 2
    assert {word for entry in entries.values() for word in entry.text.split()} == set("abcdefghijklm")
