import json

import numpy as np
import pytest

from phonebeam import Decoder, LogitsError, OptionError, Status, Utterance, fake_logits, read_config
from phonebeam.training import evaluate, tune
from phonebeam_app.cli import main
from toy import EXHAUSTIVE, PLAIN, brute_force, clean, write_random_model

TEXTS = ["could you open the window", "my back hurts today", "i would like some water", "please call my sister"]


def file_of(decoder, noise, seed, texts=TEXTS):
    return [Utterance(f"u{n}", fake_logits(text, decoder, noise, 100 * seed + n), text) for n, text in enumerate(texts)]


@pytest.mark.parametrize("seed", range(4))
def test_each_sentence_has_the_weighted_brute_force_score(tmp_path, seed):
    tokens, rng = ("BLANK", "SIL", "A", "B"), np.random.default_rng(seed)
    entries = write_random_model(tmp_path, seed, tokens)
    decoder = Decoder.load(tmp_path, **EXHAUSTIVE, **PLAIN, merge_weights=[0.7, 0.4], n_best=1000)
    arrays = [rng.normal(0, 2, (length, 4)).astype(np.float32) for length in (5, 6)]
    whole = brute_force(arrays[0], tokens, entries, tmp_path / "lm.arpa", decoder.options)
    no_lm = decoder.with_options(lm_weight=0).options
    first, second = (brute_force(one, tokens, entries, tmp_path / "lm.arpa", no_lm) for one in arrays)
    expected = {text: whole[text] - 0.3 * first[text] + 0.4 * second[text] for text in first.keys() & second.keys()}
    found = {entry.text: entry.score for entry in decoder.decode_merged(arrays).nbest if entry.text in expected}
    assert found == pytest.approx({text: expected[text] for text in found}, abs=1e-3)
    assert next(iter(found)) == max(expected, key=expected.get)


def test_models_outvote_each_others_mistakes_in_any_form(each_english):
    decoder, text = each_english, "please pass me the red ball"
    first = fake_logits("please pass me the red bell", decoder)
    other_order = np.delete(fake_logits("please pass me the rod ball", decoder), np.s_[1::3], axis=0)
    other_order = other_order[:, [0, *range(2, 41), 1]]
    string = "P L IY Z | P AE S | M IY | DH AH | R EH D | B AO L"
    result = decoder.decode_merged([first, other_order, string])
    assert result.text == text and [word.text for word in result.words] == text.split()
    assert result.frames == len(first) and result.words[-1].end <= len(first)
    assert any(notice.startswith("Model 2") for notice in result.notices)


def test_hotwords_guesses_and_spelled_words_survive(english):
    arrays = [fake_logits("tell Xiomara and zorblat J-O-N-A-S", english, 1.0, seed) for seed in range(2)]
    result = english.decode_merged(arrays, hotwords=["Xiomara"])
    assert result.text == english.decode(arrays[0], hotwords=["Xiomara"]).text
    assert result.words[1].text == "Xiomara" and result.words[3].guessed


def test_a_missing_or_silent_model_never_silences_the_others(english):
    logits, blank = fake_logits(TEXTS[0], english), clean(english, "_ _ _", 40)
    for other in (None, blank, ""):
        result = english.decode_merged([other, logits])
        assert result.text == TEXTS[0] and result.notices
    assert english.decode_merged([blank, blank]).status == Status.ONLY_BLANK
    assert "different utterances" in english.decode_merged([logits, fake_logits("bananas", english)]).notices[-1]


def test_what_cannot_be_merged_is_refused(english):
    logits = fake_logits("go", english)
    with pytest.raises(OptionError, match="2 to 30 models, not 31"):
        english.decode_merged([logits] * 31)
    with pytest.raises(OptionError, match="each of the 2 models"):
        english.with_options(merge_weights=[1, 1, 1]).decode_merged([logits] * 2)
    with pytest.raises(LogitsError, match="Model 2: "):
        english.decode_merged([logits, logits * np.nan])
    with pytest.raises(LogitsError, match="hold different utterances, or hold them in another order"):
        english.merged({"a": file_of(english, 1, 0), "b": file_of(english, 1, 1, TEXTS[::-1])})
    with pytest.raises(LogitsError, match="their ids and counts differ"):
        english.merged({"a": file_of(english, 1, 0), "b": [Utterance("other", logits)]})


def test_files_are_paired_by_id_and_may_lack_an_utterance(english):
    first, second = file_of(english, 1, 0), file_of(english, 1, 1)
    second[0] = second[0]._replace(logits=second[0].logits * np.nan)
    utterances, notices = english.merged({"a": first[:3], "b": second[::-1]})
    assert [outcome.required().text for outcome in english.decode_utterances(utterances).outcomes] == TEXTS
    assert "a lacks 1 of the utterances" in notices[0] and "b lacks 1" in notices[1]
    assert evaluate(english, utterances).wer == 0


def test_tune_finds_that_one_model_is_weak(english, tmp_path):
    files = {
        name: file_of(english, noise, seed, TEXTS * 15)
        for seed, (name, noise) in enumerate({"a": 2.5, "b": 4.5}.items())
    }
    decoder = english.with_options(merge_weights=[0.001, 1])
    tuned = tune(decoder, decoder.merged(files).utterances, tmp_path, trials=1)
    good, weak = tuned.options["merge_weights"]
    assert good >= weak


def test_the_llm_sees_the_pool_once(with_llm, monkeypatch):
    judge, calls = with_llm.llm.judge, []
    monkeypatch.setattr(with_llm.llm, "judge", lambda *given: calls.append(1) or judge(*given))
    arrays = [fake_logits("where is the flour", with_llm, 1.0, seed) for seed in range(3)]
    result = with_llm.with_options(llm_search=False).decode_merged(arrays, context="I am baking bread with yeast.")
    assert (result.display, len(calls)) == ("Where is the flour?", 1)


def test_the_commands(english, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate("ab"):
        np.savez(name, **{one.id: one.logits for one in file_of(english, 2, seed)})
    (tmp_path / "texts.tsv").write_text("".join(f"u{n}\t{text}\n" for n, text in enumerate(TEXTS)))
    assert main(["decode", "a.npz", "b.npz", "--merge", "--merge-weights", "0.7,0.5"]) == 0
    assert capsys.readouterr().out == (tmp_path / "texts.tsv").read_text()
    scored = ["a.npz", "b.npz", "--merge", "--references", "texts.tsv"]
    assert main(["evaluate", *scored, "--format", "json"]) == 0
    assert json.loads(capsys.readouterr().out)["words"] == 18
    assert main(["tune", *scored, "--output", "tuned.yaml", "--trials", "1", "--merge-weights", "1,0.5"]) == 0
    assert read_config("tuned.yaml")["merge_weights"] == [1, 0.5]
    assert main(["decode", "a.npz", "--merge"]) == 1 and "2 to 30" in capsys.readouterr().err
