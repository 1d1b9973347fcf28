import io
import itertools
import re
from pathlib import Path

import numpy as np
import pytest

from phonebeam.ngram.arcs import SPECIAL_WORDS
from phonebeam.ngram.arpa import read_arpa
from phonebeam.text.normalising import ENGLISH
from phonebeam.training import NgramOptions
from phonebeam.training.error_rates import oracle_error_rate, word_error_rate
from phonebeam.training.estimators import ReadyMade, Text, write_own_estimate
from toy import require

WORDS = "abcdefgh"
VOCABULARY = [*SPECIAL_WORDS, *WORDS]


def corpus(seed):
    rng = np.random.default_rng(seed)
    odds = rng.dirichlet(np.ones(7))
    return [list(rng.choice(list("abcdefg"), rng.integers(1, 7), p=odds)) for _ in range(150)]


def build(path, parts, weights, limit=0, order=3, **options):
    """Each part is a list of sentences, or the path of an ARPA."""
    texts = []
    models = []
    for part, weight in zip(parts, weights, strict=True):
        if isinstance(part, Path):
            models.append(ReadyMade.read(part, weight, 6, ENGLISH))
        else:
            texts.append(Text(io.StringIO("\n".join(map(" ".join, part))), 0, weight, order))
    write_own_estimate(texts, models, {word: word for word in WORDS}, NgramOptions(max_ngrams=limit, **options), path)
    return require("kenlm").Model(str(path)), sum(len(ngrams.scores) for ngrams in read_arpa(path).orders[1:])


def probability(model, context, word):
    return 10 ** list(model.full_scores(" ".join([*context, word]), eos=False))[-1][0]


@pytest.mark.parametrize("options", [{}, {"mixing": "contextual"}, {"min_count": 3}])
@pytest.mark.parametrize("limit", [40, 10**6])
def test_every_context_sums_to_one_in_kenlm(tmp_path, limit, options):
    build(tmp_path / "ready.arpa", [corpus(2)], [1], limit=150, order=4)
    parts = [corpus(0), corpus(1), tmp_path / "ready.arpa"]
    model, size = build(tmp_path / "lm.arpa", parts, [3, 1, 2], limit, **options)
    assert size <= limit + 3
    for context in ["", "a", "ab", "gg", "hc", "bcd"]:
        total = sum(probability(model, context, word) for word in VOCABULARY if word != "<s>")
        assert total == pytest.approx(1, abs=1e-4)


def test_a_mixture_is_the_weighted_mean_on_seen_ngrams(tmp_path):
    corpora = [corpus(0), corpus(1)]
    mixed, first, second = (
        build(tmp_path / f"{name}.arpa", *arguments)[0]
        for name, arguments in enumerate([(corpora, [3, 1]), (corpora[:1], [1]), (corpora[1:], [1])])
    )
    for *context, word in corpora[0][:20] + corpora[1][:20]:
        expected = 0.75 * probability(first, context, word) + 0.25 * probability(second, context, word)
        assert probability(mixed, context, word) == pytest.approx(expected, rel=1e-4)


def test_an_arpa_alone_keeps_its_probabilities(tmp_path):
    original, _ = build(tmp_path / "ready.arpa", [corpus(0)], [1], limit=60)
    copy, _ = build(tmp_path / "lm.arpa", [tmp_path / "ready.arpa"], [1], min_count=2)
    for *context, word in itertools.product(WORDS, repeat=3):
        assert probability(copy, context, word) == pytest.approx(probability(original, context, word), rel=1e-4)


def test_an_arpa_mixes_by_its_back_off_with_a_text_of_higher_order(tmp_path):
    ready, _ = build(tmp_path / "ready.arpa", [corpus(0)], [1], limit=20, order=2)
    own, _ = build(tmp_path / "own.arpa", [corpus(1)], [1])
    mixed, _ = build(tmp_path / "lm.arpa", [tmp_path / "ready.arpa", corpus(1)], [3, 1])
    for *context, word in corpus(1)[:40]:
        expected = 0.75 * probability(ready, context, word) + 0.25 * probability(own, context, word)
        assert probability(mixed, context, word) == pytest.approx(expected, rel=1e-4)


def test_contextual_mixing_weighs_each_part_by_the_root_of_the_contexts_probability(tmp_path):
    corpora = [corpus(0), corpus(1)]
    parts = [build(tmp_path / f"{index}.arpa", [sentences], [1])[0] for index, sentences in enumerate(corpora)]
    mixed, _ = build(tmp_path / "lm.arpa", corpora, [3, 1], mixing="contextual")
    for *context, word in corpora[0][:20] + corpora[1][:20]:
        history = " ".join(context[-2:])
        scores = np.array([part.score(history, bos=len(context) < 2, eos=False) for part in parts])
        expected = np.average([probability(part, context, word) for part in parts], weights=[3, 1] * 10 ** (scores / 2))
        assert probability(mixed, context, word) == pytest.approx(expected, rel=1e-4)


def test_an_arpa_in_capitals_with_other_words_and_missing_parts_is_mixed_whole(tmp_path):
    unigrams = "-0.6 </s>\n-99 <s> -0.1\n-0.6 A -0.1\n-0.6 B\n-2 b.\n-0.8 C\n-1.1 x-ray\n"
    trigrams = "-0.2 A B C\n-0.1 A b. A\n-0.1 x-ray A B\n"
    header = "\\data\\\nngram 1=7\nngram 2=1\nngram 3=3\n"
    (tmp_path / "odd.arpa").write_text(
        f"{header}\\1-grams:\n{unigrams}\\2-grams:\n-0.3 <s> A\n\\3-grams:\n{trigrams}\\end\\\n"
    )
    model, _ = build(tmp_path / "lm.arpa", [tmp_path / "odd.arpa"], [1])
    assert probability(model, "ab", "c") == pytest.approx(10**-0.2, rel=1e-4)
    assert 0 < probability(model, "ab", "h") < probability(model, "ab", "a") < 0.3
    assert sum(probability(model, "ab", word) for word in VOCABULARY if word != "<s>") == pytest.approx(1, abs=1e-4)


def test_an_arpas_excluded_words_are_dropped(tmp_path):
    build(tmp_path / "ready.arpa", [corpus(0)], [1])
    assert sorted(ReadyMade.read(tmp_path / "ready.arpa", 1, 3, ENGLISH, re.compile("[ab]")).vocabulary()) == [
        *"cdefgh"
    ]


def test_error_rates_count_each_kind_of_edit():
    assert word_error_rate(["a b c d", "e"], ["a x c", "e f"]) == 60
    assert oracle_error_rate(["a b", "c d"], [["x y", "A b"], []]) == 50
