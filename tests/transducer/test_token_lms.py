import math
import random

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from phonebeam import ModelError, TextError
from phonebeam.ngram import backoff, kneser_ney
from phonebeam.ngram.arcs import SPECIAL_WORDS
from phonebeam.ngram.counts import count_ngrams, frequencies
from phonebeam.transducer import Transducer, load_token_lm, train_token_lm
from phonebeam.transducer.token_lm_training import symbols_of
from stub_transducer import Scripted, rows_along
from toy import require, write_arpa

MODEL = Transducer(Scripted(["▁a", "▁b", "▁", "a", "b", "c", "x"]))
LABELS = MODEL.tokens[1:]
_rng = random.Random(0)
LINES = [
    " ".join(_rng.choices(["ab", "ba", "cab", "a", "bcc"], [8, 4, 2, 1, 1], k=_rng.randint(1, 6))) for _ in range(300)
]


def assert_agrees_with_kenlm(lm, arpa, labels=LABELS):
    peer = require("kenlm").Model(str(arpa))
    rng = random.Random(1)
    for _ in range(20):
        history = rng.choices(labels, k=6)
        for length, row in enumerate(rows_along(lm, map(MODEL.tokens.index, history))):
            theirs = [list(peer.full_scores(" ".join([*history[:length], label])))[-2][0] for label in labels]
            ours = row[[MODEL.tokens.index(label) for label in labels]]
            theirs = np.array(theirs) * math.log(10)
            assert ours - np.logaddexp.reduce(ours) == pytest.approx(theirs - np.logaddexp.reduce(theirs), abs=1e-4)


@pytest.mark.parametrize("max_ngrams", [40, 10_000])
def test_counted_and_read_ngrams_agree_with_kenlm(tmp_path, max_ngrams):
    levels = count_ngrams([symbols_of(LINES, MODEL.pieces)], len(MODEL.tokens) + 3, 4)
    probabilities = kneser_ney.estimate(levels, 0)
    kept = backoff.most_useful(levels, probabilities, frequencies(levels), max_ngrams)
    backoff.write_arpa(tmp_path / "lm.arpa", [*SPECIAL_WORDS, *MODEL.tokens], levels, probabilities, kept)
    assert_agrees_with_kenlm(train_token_lm(LINES, MODEL.pieces, order=4, max_ngrams=max_ngrams), tmp_path / "lm.arpa")
    assert_agrees_with_kenlm(load_token_lm(tmp_path / "lm.arpa", MODEL), tmp_path / "lm.arpa")


def test_an_arpa_with_missing_suffixes_and_tokens(tmp_path):
    (tmp_path / "lm.arpa").write_text(
        "\\data\\\nngram 1=5\nngram 2=4\nngram 3=1\n\n\\1-grams:\n-2\t<unk>\n-99\t<s>\t-0.2\n-1\t</s>\n-0.4\t▁a\t-0.3\n"
        "-0.6\tb\t-0.1\n\n\\2-grams:\n-0.2\t<s> ▁a\t-0.5\n-0.3\tb b\t-0.2\n"
        "-0.7\tb ▁a\t0\n-0.9\t▁a ▁a\t0\n\n\\3-grams:\n-0.1\t<s> ▁a b\n\n\\end\\\n"
    )
    lm = load_token_lm(tmp_path / "lm.arpa", MODEL)
    assert_agrees_with_kenlm(lm, tmp_path / "lm.arpa", ["▁a", "b"])
    assert np.isfinite(rows_along(lm, [7, 1])[:, 1:]).all()


@pytest.mark.parametrize("kind", ["ngram", "bigram", "lstm"])
def test_every_state_sums_to_one_and_survives_saving(tmp_path, kind):
    lm = train_token_lm(LINES, MODEL.pieces, kind, width=16, epochs=12)
    lm.save(tmp_path / "lm.safetensors")
    tokens = random.Random(2).choices(range(1, 8), k=200)
    rows = rows_along(lm, tokens)
    assert np.exp(rows[:, 1:]).sum(axis=1) == pytest.approx(1, abs=1e-5)
    assert rows_along(load_token_lm(tmp_path / "lm.safetensors", MODEL), tokens) == pytest.approx(rows, abs=0.02)
    after_a = rows_along(lm, [1])[-1]
    assert MODEL.tokens[after_a.argmax()] == "b"


@pytest.mark.parametrize("words", [["hello", "world"], ["a", "b"]])
def test_a_word_level_arpa_is_refused_with_the_command(tmp_path, words):
    write_arpa(tmp_path / "words.arpa", dict.fromkeys(words, -1))
    with pytest.raises(ModelError, match=r"over words.*phonebeam train-token-lm"):
        load_token_lm(tmp_path / "words.arpa", MODEL)


def test_damaged_arcs_never_reach_compiled_code(tmp_path):
    path = tmp_path / "lm.safetensors"
    rng = random.Random(3)
    train_token_lm(LINES, MODEL.pieces, order=3).save(path)
    with safe_open(path, "pt") as file:
        metadata = file.metadata()
        whole = {name: tensor.clone() for name, tensor in load_file(path).items()}
    refused = 0
    for _ in range(200):
        tensors = {name: tensor.clone() for name, tensor in whole.items()}
        column = tensors[rng.choice(["symbol", "extensions"])]
        first, second = rng.sample(range(len(column)), 2)
        column[[first, second]] = column[[second, first]]
        save_file(tensors, path, metadata)
        try:
            rows = rows_along(load_token_lm(path, MODEL), rng.choices(range(1, 8), k=10))
            assert np.exp(rows).sum(axis=1) == pytest.approx(1, abs=1e-5)
        except ModelError:
            refused += 1
    assert refused


def test_text_is_written_as_the_model_would_and_nothing_is_an_error():
    assert MODEL.pieces.as_written("A cab, 2!") == "a cab two"
    assert Transducer(Scripted(["▁A", "b"])).pieces.as_written("\u201cIt\u2019s  A.\u201d") == "It's A."
    with pytest.raises(TextError, match="nothing"):
        train_token_lm(["", "?!"], MODEL.pieces)
