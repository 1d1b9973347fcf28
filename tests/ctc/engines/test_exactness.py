"""With pruning off, the search must equal independent decoders."""

import numpy as np
import pytest

from phonebeam import Decoder
from toy import EXHAUSTIVE, PLAIN, brute_force, require, write_random_model


@pytest.mark.parametrize("log_add", [False, True])
@pytest.mark.parametrize("tokens", [("BLANK", "SIL", "A", "B"), ("A", "B", "SIL", "BLANK"), ("A", "BLANK", "B")])
@pytest.mark.parametrize("seed", range(6))
def test_every_sentence_has_its_brute_force_score(tmp_path, seed, tokens, log_add):
    entries = write_random_model(tmp_path, seed, tokens)
    rng = np.random.default_rng(seed)
    decoder = Decoder.load(
        tmp_path,
        **EXHAUSTIVE,
        n_best=10_000,
        log_add=log_add,
        adapt=False,
        lm_weight=rng.uniform(0, 3),
        word_score=rng.uniform(-1, 2),
        sil_score=rng.uniform(-1, 1),
        temperature=rng.uniform(0.5, 2),
        blank_penalty=rng.uniform(0.5, 5),
        blank_skip_threshold=1,
    )
    logits = rng.normal(0, 2, (7 if "SIL" in tokens else 5, len(tokens))).astype(np.float32)
    expected = brute_force(logits, tokens, entries, tmp_path / "lm.arpa", decoder.options)

    assert {entry.text: entry.score for entry in decoder.decode(logits).nbest} == pytest.approx(expected, abs=1e-4)
    top = decoder.with_options(n_best=3).decode(logits).nbest
    assert [entry.score for entry in top] == pytest.approx(sorted(expected.values(), reverse=True)[:3], abs=1e-4)


@pytest.mark.parametrize("log_add", [False, True])
@pytest.mark.parametrize("seed", range(5))
def test_agrees_with_flashlight_at_wide_beams(tmp_path, seed, log_add):
    require("flashlight")
    tokens = ("BLANK", "SIL", "A", "B", "C", "D")
    write_random_model(tmp_path, seed, tokens, words=8)
    options = PLAIN | {
        "beam_size": 100_000,
        "beam_threshold": 1000,
        "n_best": 10,
        "log_add": log_add,
        "word_score": 0.5,
    }
    logits = np.random.default_rng(seed).normal(0, 2, (9, len(tokens)))

    ours, theirs = (Decoder.load(tmp_path, engine=name, **options).decode(logits) for name in ("numba", "flashlight"))

    assert [entry.text for entry in ours.nbest] == [entry.text for entry in theirs.nbest]
    for mine, other in zip(ours.nbest, theirs.nbest, strict=True):
        assert mine.parts == pytest.approx(other.parts, abs=1e-3)
    if not log_add:
        assert [word[:3] for word in ours.words] == [word[:3] for word in theirs.words]
