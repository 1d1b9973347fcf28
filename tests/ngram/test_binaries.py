"""KenLM's binaries must score as in the kenlm package, and no damage to one may crash the process.

`build_binary` made the files in binaries/ from `random_table(0, 5, pruned=0.3)`, with `BINARY_FLAGS`.
"""

import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from phonebeam import Decoder, MissingExtraError, ModelError, fake_logits
from phonebeam.ngram.scorer import START_STATE, NgramScorer
from phonebeam.ngram.word_model import WordModel
from random_ngrams import BINARY_FLAGS, WORDS, arpa_text, kenlm_scores, our_scores, random_sentences, random_table
from toy import require, write_model

BINARIES = Path(__file__).parent / "binaries"
TRIES = [kind for kind in BINARY_FLAGS if kind != "probing"]
SENTENCES = random_sentences(0) + random_sentences(99)


@pytest.fixture
def folder(tmp_path):
    """A model folder for the words of the binaries."""
    sounds = {word: " ".join("ABCD"[index // 4**digit % 4] for digit in range(3)) for index, word in enumerate(WORDS)}
    return write_model(tmp_path / "model", sounds)


def noise(seed, frames=60):
    return np.random.default_rng(seed).normal(0, 2, (frames, 6))


@pytest.mark.parametrize("kind", BINARY_FLAGS)
def test_each_kind_scores_exactly_as_in_kenlm(kind):
    assert our_scores(BINARIES / f"{kind}.bin", SENTENCES) == kenlm_scores(BINARIES / f"{kind}.bin", SENTENCES)


@pytest.mark.skipif(not shutil.which("build_binary"), reason="needs KenLM's build_binary on PATH")
@pytest.mark.parametrize("kind", TRIES)
@pytest.mark.parametrize("order", [2, 3, 4, 6])
@pytest.mark.parametrize("flags", [[], ["-v"]], ids=["with words", "without words and <unk>"])
def test_random_models_score_exactly_as_in_kenlm(tmp_path, kind, order, flags):
    table = random_table(order, order, pruned=0.2)
    binary = tmp_path / "lm.bin"
    if flags:
        del table["<unk>",]
    (tmp_path / "lm.arpa").write_text(arpa_text(table), encoding="utf-8")
    subprocess.run(["build_binary", *flags, *BINARY_FLAGS[kind], tmp_path / "lm.arpa", binary], check=True)
    sentences = random_sentences(order) + SENTENCES
    assert our_scores(binary, sentences) == kenlm_scores(binary, sentences)


def test_the_bundled_model_scores_exactly_as_in_kenlm(english):
    rng = random.Random(0)
    model = english.model
    common = [model.lexicon.words[word] for word in np.argsort(-model.ngram.unigrams)[:60]]
    sentences = [rng.choices(rng.choice([common, model.lexicon.words]), k=8) for _ in range(500)]
    sentences.append(["i", "would", "like", "a", "glass", "of", "water", "please"])
    assert our_scores(model.ngram, sentences) == kenlm_scores(model.ngram.path, sentences)


def test_states_are_as_short_as_kenlms(tmp_path):
    """Otherwise fewer hypotheses would merge."""
    require("kenlm")
    (tmp_path / "lm.arpa").write_text(arpa_text(random_table(0, 5, pruned=0.3)), encoding="utf-8")

    def states_in(path):
        scorer = NgramScorer(WordModel.load(path, WORDS))
        states = [START_STATE]
        for word in scorer.model.add_words([word for sentence in SENTENCES for word in sentence]):
            states += scorer.score(states[-1:], [word])[1]
        return states

    assert states_in(BINARIES / "plain.bin") == states_in(tmp_path / "lm.arpa") == states_in(BINARIES / "probing.bin")


@pytest.mark.parametrize("other", ["array", "probing"])
def test_a_mixture_is_the_weighted_sum_of_its_models(tmp_path, other):
    (tmp_path / "own.arpa").write_text(arpa_text(random_table(1, 3)), encoding="utf-8")
    (tmp_path / "mixture.yaml").write_text(f"own.arpa: 1\n{BINARIES / other}.bin: 3\n")
    own, large = (
        np.array(kenlm_scores(path, SENTENCES)) for path in (tmp_path / "own.arpa", BINARIES / f"{other}.bin")
    )
    expected = np.log10(0.25 * 10**own + 0.75 * 10**large)
    assert our_scores(tmp_path / "mixture.yaml", SENTENCES) == pytest.approx(expected, abs=1e-5)


def test_a_hash_binary_gives_the_tries_results_however_often_states_are_forgotten(folder, monkeypatch):
    require("kenlm")
    trie, hashed = (Decoder.load(folder, lm=BINARIES / f"{kind}.bin", lm_weight=1) for kind in ("plain", "probing"))
    inputs = [noise(0), noise(1), fake_logits(" ".join(WORDS * 2), trie, 3)]
    expected = [trie.decode(logits) for logits in inputs]
    monkeypatch.setattr("phonebeam.ctc.engines.workspace._MAX_LM_STATES", 5)
    monkeypatch.setattr("phonebeam.ngram.scorer._FIRST_STATES", 2)
    for result, wanted in zip(map(hashed.with_options().decode, inputs), expected, strict=True):
        assert result.text == wanted.text
        assert [one.score for one in result.nbest] == pytest.approx([one.score for one in wanted.nbest], abs=1e-3)


def test_only_a_hash_binary_needs_the_kenlm_package(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "kenlm", None)
    assert Decoder.load(folder, lm=BINARIES / "both.bin").decode(noise(0)).nbest
    with pytest.raises(MissingExtraError, match=r'^\S*probing.bin is a KenLM hash binary.* pip install "\.\[kenlm\]"'):
        Decoder.load(folder, lm=BINARIES / "probing.bin")


@pytest.mark.parametrize("name", ["both.bin", "probing.bin", "lm.arpa"])
def test_a_path_with_other_letters(folder, engine, name):
    source = folder / name if name == "lm.arpa" else BINARIES / name
    copy = shutil.copy(source, folder.parent / f"modèle 語 {name}")
    results = [Decoder.load(folder, lm=path, engine=engine).decode(noise(0, 12)).text for path in (source, copy)]
    assert results[0] == results[1]


@pytest.mark.parametrize("kind", BINARY_FLAGS)
def test_a_binary_cut_anywhere_is_refused(tmp_path, kind):
    whole = (BINARIES / f"{kind}.bin").read_bytes()
    last = len(whole) if kind in TRIES else whole.rindex(b"<unk>")  # kenlm never reads the words
    for size in (*range(1, 200, 7), *range(200, last, 997), last - 1):
        (tmp_path / "lm.bin").write_bytes(whole[:size])
        with pytest.raises(ModelError, match=r"lm\.bin is truncated"):
            WordModel.load(tmp_path / "lm.bin", WORDS)


@pytest.mark.slow
@pytest.mark.parametrize("kind", TRIES)
def test_any_damage_gives_finite_scores_or_a_named_error(folder, kind):
    whole = (BINARIES / f"{kind}.bin").read_bytes()
    rng = random.Random(kind)
    refused = set()
    for attempt in range(int(os.environ.get("PHONEBEAM_FUZZ_ROUNDS", 400))):
        data = bytearray(whole)
        for _ in range(rng.choice([1, 3, 30])):
            size = rng.choice([1, 1, 8, 100])
            offset = rng.randrange(rng.choice([200, 2000, len(data), len(data), len(data), len(data)]) - size)
            data[offset : offset + size] = rng.choice([rng.randbytes(size), b"\xff" * size, bytes(size)])
        path = folder / f"{attempt}.bin"
        stage = "loading"
        path.write_bytes(data)
        try:
            decoder = Decoder.load(folder, lm=path, lm_weight=0.3)
            stage = "searching"
            assert np.isfinite([entry.score for entry in decoder.decode(noise(attempt, 30)).nbest]).all()
        except ModelError as error:
            assert str(path) in str(error)
            refused.add(stage)
        path.unlink()
    assert refused == {"loading", "searching"}
