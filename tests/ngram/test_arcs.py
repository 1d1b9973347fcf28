import numpy as np
import pytest

from phonebeam.ctc.model import g2p_training
from phonebeam.ctc.model.g2p import LetterToSound
from phonebeam.ngram import backoff, kneser_ney
from phonebeam.ngram.arcs import END, SPECIAL_WORDS, START, follow, load_arcs, save_arcs
from phonebeam.ngram.counts import count_ngrams, encode, frequencies
from toy import require


def test_stored_arcs_score_as_kenlm_does(tmp_path):
    rng = np.random.default_rng(0)
    symbols = [*SPECIAL_WORDS, *"abcde"]
    ids = {symbol: index for index, symbol in enumerate(symbols)}
    sentences = [list(rng.choice(list("abcde"), rng.integers(1, 8))) for _ in range(220)]
    levels = count_ngrams([encode(sentences[:200], ids)], len(symbols), 4)
    probabilities = kneser_ney.estimate(levels, 0)
    kept = backoff.most_useful(levels, probabilities, frequencies(levels), 150)
    backoff.write_arpa(tmp_path / "lm.arpa", symbols, levels, probabilities, kept)
    save_arcs(tmp_path / "lm.npz", backoff.to_arcs(levels, probabilities, kept), symbols)

    arcs = load_arcs(tmp_path / "lm.npz")[0]
    reference = require("kenlm").Model(str(tmp_path / "lm.arpa"))
    for sentence in sentences[200:]:
        state = follow.py_func(arcs, 0, START)[1]
        expected = reference.full_scores(" ".join(sentence))
        for symbol, (wanted, _, _) in zip([*map(ids.get, sentence), END], expected, strict=True):
            score, state = follow.py_func(arcs, state, symbol)
            assert score == pytest.approx(wanted, abs=0.02)


def test_a_trained_guesser_learns_a_regular_spelling(tmp_path):
    rng = np.random.default_rng(0)
    rules = {"a": ["AA"], "b": ["B"], "x": ["K", "S"], "sh": ["SH"], "o": ["OW"]}
    words = [list(rng.choice(list(rules), rng.integers(2, 7))) for _ in range(420)]
    entries = [("".join(parts), [sound for part in parts for sound in rules[part]]) for parts in words]
    save_arcs(tmp_path / "model.npz", *g2p_training.train(entries[:400]))
    guesser = LetterToSound(*load_arcs(tmp_path / "model.npz"))
    assert [guesser.spell(said)[0][0] for _, said in entries[400:]] == [word for word, _ in entries[400:]]
    assert [guesser.guess(word, 1, 0) for word, _ in entries[400:]] == [[tuple(said)] for _, said in entries[400:]]
    assert guesser.guess("q", 1, 0) == []
