"""Other toolkits' language models, tokenizers and defaults."""

import math
import random

import numpy as np
import pytest
import sentencepiece
import torch

from phonebeam import ModelError, read_config
from phonebeam.ngram import backoff, kneser_ney
from phonebeam.ngram.arcs import SPECIAL_WORDS
from phonebeam.ngram.counts import count_ngrams, frequencies
from phonebeam.transducer import Transducer, TransducerDecoder, load_token_lm, save_transducer_file
from phonebeam.transducer.token_lm_training import symbols_of
from phonebeam_app.cli import main
from stub_transducer import EXHAUSTIVE, Scripted, StubTransducer, exact_scores, rows_along

WORDS = [first + second for first in "bcdfghj" for second in "abcdefghij"]
# Enough for NeMo's characters to include some that Unicode counts as spaces.
MODEL = Transducer(Scripted([f"▁{WORDS[number]}" for number in range(1, 70)]))
_rng = random.Random(0)
LINES = [" ".join(WORDS[_rng.choice([1, 2, 33, 60, _rng.randint(1, 69)])] for _ in range(6)) for _ in range(300)]
HISTORY = [1, 33, 60, 2, 2, 69, 33, 5, 60, 1]


def write_arpa(path, names, order):
    levels = count_ngrams([symbols_of(LINES, MODEL.pieces)], len(MODEL.tokens) + 3, order)
    probabilities = kneser_ney.estimate(levels, 0)
    kept = backoff.most_useful(levels, probabilities, frequencies(levels), 10_000)
    backoff.write_arpa(path, [*SPECIAL_WORDS, *names], levels, probabilities, kept)
    return path


@pytest.mark.parametrize("name_of", [str, lambda token: chr(token + 100)], ids=["TensorFlowASR", "NeMo"])
def test_an_arpa_over_ids_equals_one_over_names(tmp_path, name_of):
    by_name = load_token_lm(write_arpa(tmp_path / "names.arpa", MODEL.tokens, 3), MODEL)
    by_id = load_token_lm(write_arpa(tmp_path / "ids.arpa", map(name_of, range(70)), 3), MODEL)
    assert np.array_equal(rows_along(by_id, HISTORY), rows_along(by_name, HISTORY))
    with pytest.raises(ModelError, match="the model has no"):
        load_token_lm(tmp_path / "ids.arpa", Transducer(Scripted(["▁a", "b"])))


# State 0 is the start, 1 has no history, and 2 follows token 1. Label 3 is #0.
FST = "0\t1\t3\t0\t0.5\n0\t2\t1\t1\t0.25\n1\t2\t1\t1\t1\n1\t1\t2\t2\t2\n1\t3\n2\t1\t3\t0\t0.75\n2\t1\t2\t2\n2\t0.1\n"
TWO = Transducer(Scripted(["▁a", "b"]))


@pytest.mark.parametrize(
    "text", [FST, FST.replace("\t", " ").replace("\n", "\r\n\r\n"), FST.replace("3\t0\t", "0\t0\t")]
)
def test_icefalls_bigram_follows_its_back_off_arcs(tmp_path, text):
    (tmp_path / "2gram.fst.txt").write_bytes(text.encode())
    costs = np.array([[0.25, 0.5 + 2], [0.75 + 1, 0], [1, 2]])  # at the start, after token 1, and after token 2
    expected = -costs - np.logaddexp.reduce(-costs, axis=1, keepdims=True)
    assert rows_along(load_token_lm(tmp_path / "2gram.fst.txt", TWO), [1, 2])[:, 1:] == pytest.approx(
        expected, abs=1e-5
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not a back-off"),
        (FST + "1 1 9 9 1\n", "line 9: the label 9"),
        ("0 1 a\n", "line 1"),
        (FST[:48], "truncated"),
    ],
)
def test_a_bad_fst_is_named(tmp_path, text, message):
    (tmp_path / "2gram.fst.txt").write_text(text)
    with pytest.raises(ModelError, match=message):
        load_token_lm(tmp_path / "2gram.fst.txt", TWO)


def test_an_lm_is_trained_on_sentencepieces_own_cuts(tmp_path, capsys):
    lines = [" ".join(_rng.choices(["abab", "bab", "aab", "ba", "abba"], k=5)) for _ in range(200)]
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines), model_prefix=tmp_path / "bpe", vocab_size=12, model_type="bpe", minloglevel=2
    )
    theirs = sentencepiece.SentencePieceProcessor(model_file=str(tmp_path / "bpe.model"))
    tokens = ["<blk>", *map(theirs.id_to_piece, range(12))]
    weights = {name: torch.ones(13, 2) for name in ("embedding.weight", "output.weight")}
    model = tmp_path / "model.safetensors"
    save_transducer_file(model, {}, weights | {"context.weight": torch.ones(2, 1, 2)}, tokens=tokens)
    (tmp_path / "text.txt").write_text("\n".join(lines))
    command = ["train-token-lm", tmp_path / "text.txt", "--model", model, "--output", tmp_path / "lm.safetensors"]
    assert main([*map(str, command), "--tokenizer", str(tmp_path / "text.txt")])
    assert "not a SentencePiece model" in capsys.readouterr().err
    assert main([*map(str, command), "--tokenizer", str(tmp_path / "bpe.model")]) == 0

    pieces = TransducerDecoder.load(model, lm=tmp_path / "lm.safetensors").model.pieces
    longest = pieces.encode(lines)
    pieces.use_sentencepiece(tmp_path / "bpe.model")
    assert pieces.encode(lines) == [[token + 1 for token in line] for line in theirs.encode(lines)] != longest


def test_ilme_needs_no_external_lm():
    model = StubTransducer(0)
    frames = torch.randn(3, 3, generator=torch.Generator().manual_seed(0))
    decoder = TransducerDecoder.load(model, lm_type="ilme", lm_beta=0.4, max_tokens_per_frame=2, **EXHAUSTIVE)
    found = {entry.text: entry.score for entry in decoder.decode(frames).nbest}
    assert found == pytest.approx(exact_scores(model, frames, decoder.options), abs=1e-4)
    assert decoder.notices == ("aes_margin has no effect: the search is not aes.",)


def test_the_tensorflowasr_preset_is_a_starting_point(tmp_path):
    (tmp_path / "config.yaml").write_text("transducer:\n  preset: TensorFlowASR\n  beam_size: 6\n")
    options = TransducerDecoder.load(
        StubTransducer(0), **read_config(tmp_path / "config.yaml", transducer=True)
    ).options
    assert (options.beam_size, options.tokens_per_frame, options.score_norm, options.log_add) == (6, 3, True, False)


@pytest.mark.slow
def test_a_known_models_weights_follow_the_fusion_unless_they_are_given():
    shallow = TransducerDecoder.load(lm="bundled-ngram")
    assert shallow.with_options(lm_type="lodr").options.lm_alpha > shallow.options.lm_alpha > 0.3
    assert shallow.with_options(lm_type="lodr").with_options(lm_type="shallow").options == shallow.options
    assert math.isclose(shallow.with_options(lm_alpha=0.2).with_options(lm_type="lodr").options.lm_alpha, 0.2)
