"""Models of letters and of word pieces, which need no lexicon."""

import itertools
import math
import pickle
import string
from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from phonebeam import Decoder, ModelError
from toy import EXHAUSTIVE, PLAIN, bigram_score, require, write_arpa

LETTERS = ["<pad>", "<s>", "</s>", "<unk>", "|", *string.ascii_uppercase, "'"]
SINGLES = [*string.ascii_lowercase, *(f"▁{letter}" for letter in string.ascii_lowercase)]
PIECES = ["<blk>", "▁the", "▁water", "▁wat", "at", "er", "ers", "▁tell", "ab", "en", "▁", *SINGLES]
TINY = {"letters": ["<blk>", "|", "a", "b"], "pieces": ["<blk>", "▁a", "a", "b", "▁ab", "▁"]}


def frames_of(decoder, tokens):
    blank = decoder.model.tokens.blank
    path = [column for token in tokens for column in (decoder.tokens.index(token), blank)]
    return 14 * np.eye(len(decoder.tokens))[path]


def written(tokens, path):
    text = "".join(tokens[token] for token, _ in itertools.groupby(path) if token)
    return " ".join(text.replace("|", " ").replace("▁", " ").split())


def acoustic_scores(logits, tokens):
    """Every text's score, summed over its alignments and its cuts."""
    scores = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
    found = defaultdict(list)
    for path in itertools.product(range(len(tokens)), repeat=len(logits)):
        found[written(tokens, path)].append(scores[np.arange(len(path)), path].sum())
    return {text: np.logaddexp.reduce(values) for text, values in found.items()}


@pytest.fixture(scope="module")
def pieces():
    return Decoder.load(tokens=PIECES, lm="bundled")


@pytest.mark.parametrize("kind", TINY)
@pytest.mark.parametrize("seed", range(4))
def test_without_an_lm_every_text_has_its_brute_force_score(kind, seed):
    tokens = TINY[kind]
    logits = np.random.default_rng(seed).normal(0, 2, (5, len(tokens)))
    decoder = Decoder.load(tokens=tokens, **EXHAUSTIVE, n_best=10_000, blank_skip_threshold=1)
    found = {entry.text: entry.score for entry in decoder.decode(logits).nbest}
    assert found == pytest.approx(acoustic_scores(logits, tokens), abs=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_with_an_lm_known_and_new_words_have_their_brute_force_scores(tmp_path, seed):
    tokens = TINY["pieces"][:5]
    known = ["a", "ab", "aab", "abb"]
    rng = np.random.default_rng(seed)
    write_arpa(tmp_path / "lm.arpa", {word: round(rng.uniform(-2, -0.3), 3) for word in known}, {"a ab": -0.1})
    decoder = Decoder.load(tokens=tokens, lm=tmp_path / "lm.arpa", **EXHAUSTIVE, **PLAIN, n_best=10_000, guess_score=-2)
    logits = rng.normal(0, 2, (4, len(tokens)))
    logits[0, [0, 2, 3]] = -1e3  # so that every text begins with a mark
    expected = {text: score for text, score in acoustic_scores(logits, tokens).items() if score > -500}
    found = {entry.text: entry for entry in decoder.decode(logits).nbest if entry.score > -500}
    assert {text: entry.parts.acoustic for text, entry in found.items()} == pytest.approx(expected, abs=1e-4)
    for text, entry in found.items():
        if set(text.split()) <= set(known):
            assert entry.parts.ngram == pytest.approx(bigram_score(tmp_path / "lm.arpa", text), abs=1e-4)
        else:
            assert entry.parts.ngram < -2 * sum(word not in known for word in text.split())


@pytest.mark.parametrize("kind", TINY)
@pytest.mark.parametrize("seed", range(10))
def test_greedy_takes_each_frames_best_token(kind, seed):
    tokens = TINY[kind]
    logits = np.random.default_rng(seed).normal(0, 3, (40, len(tokens)))
    assert Decoder.load(tokens=tokens, greedy=True).decode(logits).text == written(tokens, logits.argmax(axis=1))


@pytest.mark.parametrize("lm", [None, "bundled"])
def test_wav2vec2s_labels_need_one_call(lm):
    decoder = Decoder.load(tokens={name: column for column, name in enumerate(LETTERS)}, lm=lm)
    result = decoder.decode(frames_of(decoder, "TELL|KWABENA|IT'S|HERE"))
    assert (result.text, result.notices) == ("tell kwabena it's here", ())
    assert [word.guessed for word in result.words] == [False, bool(lm), False, False]
    assert pickle.loads(pickle.dumps(decoder)).decode(frames_of(decoder, "GO")).text == "go"


@pytest.mark.parametrize("cut", ["▁water", "▁w at er", "▁wat e r", "▁ w a t e r"])
def test_a_word_matches_however_it_is_cut(pieces, cut):
    result = pieces.decode(frames_of(pieces, ["▁the", *cut.split()]))
    assert [(word.text, word.guessed) for word in result.words] == [("the", False), ("water", False)]
    assert result.nbest[0].parts.ngram == pieces.decode(frames_of(pieces, ["▁the", "▁water"])).nbest[0].parts.ngram


@pytest.mark.parametrize("lm", [None, "bundled"])
@pytest.mark.parametrize("cut", ["▁k w ab en a", "▁k w a b e n a"])
def test_a_hotword_matches_however_it_is_cut(pieces, lm, cut):
    decoder = pieces if lm else Decoder.load(tokens=PIECES)
    frames = frames_of(decoder, ["▁tell", *cut.split()])
    frames[2, PIECES.index("▁c")] = 16
    assert decoder.decode(frames).text == "tell cwabena"
    assert decoder.decode(frames, hotwords=["Kwabena"]).text == "tell Kwabena"


@given(st.integers(0, 1000), st.lists(st.integers(0, 20), max_size=6))
def test_chunks_change_nothing(pieces, seed, cuts):
    logits = frames_of(pieces, "▁tell ▁k w ab en a ▁the ▁wat er".split())  # noqa: SIM905
    logits += np.random.default_rng(seed).normal(0, 3, logits.shape)
    session = pieces.session()
    for chunk in np.split(logits, sorted(cuts)):
        session.feed(chunk)
    assert session.finish() == pieces.decode(logits)


def test_the_first_word_may_lack_its_mark(pieces):
    result = pieces.decode(frames_of(pieces, ["t", "h", "e", "▁", "▁water", "▁"]))
    assert [(word.text, word.guessed) for word in result.words] == [("the", False), ("water", False)]


def test_a_list_of_words_can_be_closed():
    decoder = Decoder.load(tokens=LETTERS, lexicon=["yes", "no"], closed_vocabulary=True)
    assert decoder.decode(frames_of(decoder, "YEZ|NO")).text == "yes no"


def test_what_cannot_work_is_refused(tmp_path):
    write_arpa(tmp_path / "lm.arpa", {"да": -1.0})
    with pytest.raises(ModelError, match="can spell no word"):
        Decoder.load(tokens=LETTERS, lm=tmp_path / "lm.arpa")
    require("flashlight")
    with pytest.raises(ModelError, match="needs a lexicon or an LM"):
        Decoder.load(tokens=LETTERS, engine="flashlight")


def test_without_an_lm_nothing_is_scored_but_the_frames():
    best = Decoder.load(tokens=LETTERS).decode(np.log(np.full((1, 32), 1 / 32)) + 20 * np.eye(32)[[5]]).nbest[0]
    assert best.text == "a" and math.isclose(best.score, best.parts.acoustic)
