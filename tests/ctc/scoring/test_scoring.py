import math
import pickle

import numpy as np
import pytest

from phonebeam import Decoder, Hypothesis, OptionError, Utterance, fake_logits
from phonebeam.training import evaluate, to_html, to_table
from toy import EXHAUSTIVE, brute_force, clean, write_random_model


@pytest.mark.parametrize("log_add", [False, True])
@pytest.mark.parametrize("tokens", [("BLANK", "SIL", "A", "B"), ("A", "BLANK", "B")])
@pytest.mark.parametrize("seed", range(4))
def test_every_sentence_has_its_brute_force_score(tmp_path, seed, tokens, log_add):
    entries = write_random_model(tmp_path, seed, tokens)
    rng = np.random.default_rng(seed)
    options = {"lm_weight": 1.3, "missing_sil_score": -2 if seed % 2 else -math.inf, "blank_skip_threshold": 1}
    decoder = Decoder.load(tmp_path, log_add=log_add, adapt=False, **options)
    logits = rng.normal(0, 2, (6, len(tokens))).astype(np.float32)
    expected = brute_force(logits, tokens, entries, tmp_path / "lm.arpa", decoder.options)
    found = decoder.score(logits, list(expected))
    assert {entry.text: entry.score for entry in found} == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("tokens", [["<blk>", "|", "a", "b"], ["<blk>", "▁a", "a", "b", "▁ab", "▁b"]])
def test_letters_and_pieces_score_as_in_the_search(tokens):
    decoder = Decoder.load(tokens=tokens, **EXHAUSTIVE, blank_skip_threshold=1)
    logits = np.random.default_rng(0).normal(0, 2, (5, len(tokens)))
    logits[0, [0, 2, 3]] -= 100 * ("▁a" in tokens)
    nbest = decoder.decode(logits).nbest[:20]
    scored = decoder.score(logits, [entry.text for entry in nbest])
    assert [entry.score for entry in scored] == pytest.approx([entry.score for entry in nbest], abs=1e-3)


def test_it_agrees_with_the_search_on_parts_and_times(english):
    hotwords = {"Xiomara": 2, "call me": 1.5}
    logits = fake_logits("please ask Xiomara to call me", english, 2.0)
    result = english.decode(logits, hotwords=hotwords)
    wrong, right = english.score(logits, ["Police ask!", "Please ask Xiomara to call me."], hotwords=hotwords)
    assert isinstance(right, Hypothesis) and wrong.score < right.score == pytest.approx(sum(right.parts))
    assert right.parts == pytest.approx(result.nbest[0].parts, abs=0.05)
    assert [word[:3] for word in right.words] == [word[:3] for word in result.words]
    assert pickle.loads(pickle.dumps(right)).words == right.words


def test_strings_new_words_and_what_cannot_fit(english):
    said = "HH AW | AA R | Y UW"
    [entry] = english.score(said, ["how are you"])
    assert entry.score == pytest.approx(english.decode_phonemes(said).nbest[0].score, abs=0.05)
    logits = fake_logits("ask zorblat", english)
    [guess] = english.score(logits, ["ask zorblat"])
    best = english.decode(logits).nbest[0]
    assert guess.words[1].guessed and guess.parts[1:] == pytest.approx(best.parts[1:], abs=1e-3)
    assert guess.score >= best.score - 1e-3  # it sums over every guessed pronunciation
    [long, empty] = english.score(clean(english, "AY"), ["i want to go", ""])
    assert (long.score, long.words) == (-math.inf, ()) and math.isfinite(empty.score)
    with pytest.raises(OptionError, match="list of texts"):
        english.score(logits, "ask")


def test_the_llms_part_is_included(with_llm):
    logits = fake_logits("where is the flour", with_llm)
    result = with_llm.decode(logits, context="I am baking bread.")
    scored = with_llm.score(logits, [entry.text for entry in result.nbest[:3]], context="I am baking bread.")
    assert [entry.parts for entry in scored] == [pytest.approx(entry.parts, abs=0.05) for entry in result.nbest[:3]]


def test_a_report_tells_search_errors_from_model_errors(english):
    said = {"i want two go": "model", "tell zorblat": "lexicon", "good morning": None}
    data = [Utterance(text, fake_logits(text, english), text) for text in said]
    measured = evaluate(english.with_options(closed_vocabulary=True), data)
    assert [one.loss and one.loss.cause for one in measured.utterances] == list(said.values())
    assert "loses most on the n-gram" in to_html(measured) and "1 model, 1 lexicon errors" in to_table(measured)
    assert measured.to_dict()["utterances"][0]["loss"]["parts"]["ngram"] > 0
    text = "the elephant was eating vegetables"
    [one] = evaluate(english.with_options(beam_size=1), [Utterance("", fake_logits(text, english, 3), text)]).utterances
    assert one.loss.cause == "search" and one.loss.lead < 0
