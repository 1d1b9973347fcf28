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
    tokens = ("BLANK", "SIL", "A", "B")
    rng = np.random.default_rng(seed)
    entries = write_random_model(tmp_path, seed, tokens)
    decoder = Decoder.load(tmp_path, **EXHAUSTIVE, **PLAIN, merge_weights=[0.7, 0.4], n_best=1000)
    arrays = [rng.normal(0, 2, (length, 4)).astype(np.float32) for length in (5, 6)]
    for array in arrays:  # the same likeliest sounds, so that both count in full
        path = [2, 1, 3, 0, 0, 0][: len(array)]
        array[np.arange(len(array)), path] = array.max(axis=1) + 0.1
    whole = brute_force(arrays[0], tokens, entries, tmp_path / "lm.arpa", decoder.options)
    no_lm = decoder.with_options(lm_weight=0).options
    first, second = (brute_force(one, tokens, entries, tmp_path / "lm.arpa", no_lm) for one in arrays)
    expected = {text: whole[text] - 0.3 * first[text] + 0.4 * second[text] for text in first.keys() & second.keys()}
    found = {entry.text: entry.score for entry in decoder.decode_merged(arrays).nbest if entry.text in expected}
    assert found == pytest.approx({text: expected[text] for text in found}, abs=1e-3)
    assert next(iter(found)) == max(expected, key=expected.get)


def test_models_outvote_each_others_mistakes_in_any_form(each_english):
    decoder = each_english
    text = "please pass me the red ball"
    first = fake_logits("please pass me the red bell", decoder)
    other_order = np.delete(fake_logits("please pass me the rod ball", decoder), np.s_[1::3], axis=0)
    other_order = other_order[:, [0, *range(2, 41), 1]]
    string = "P L IY Z | P AE S | M IY | DH AH | R EH D | B AO L"
    result = decoder.decode_merged([first, other_order, string])
    assert result.text == text and [word.text for word in result.words] == text.split()
    assert result.frames == len(first) and result.words[-1].end <= len(first)
    assert any(notice.startswith("Model 2") for notice in result.notices)


def test_strings_that_agree_on_a_sound_weigh_less_than_as_many_that_differ(english):
    def evidence(strings):
        """Against "bit", which none of them heard; and the same with each model scored alone."""
        merged, *alone = (english.score(one, ["bit", "bat"]) for one in (strings, *strings))
        costs = [bat.parts.acoustic - bit.parts.acoustic for bit, bat in (merged, *alone)]
        return costs[0] / sum(costs[1:])

    same = ["B AE T |"] * 4
    assert evidence(same) == pytest.approx(4**-0.75 * 1.35 * 4**-0.3, rel=0.02)
    assert evidence(["B AE T |", "B AA T |", "B AW T |", "B AY T |"]) > 1.3 * evidence(same)
    assert english.decode_merged([*same, "B IH T |"]).text == english.decode_phonemes(same[0]).text


def test_hotwords_guesses_and_spelled_words_survive(english):
    arrays = [fake_logits("tell Xiomara and zorblat J-O-N-A-S", english, 1.0, seed) for seed in range(2)]
    result = english.decode_merged(arrays, hotwords=["Xiomara"])
    assert result.text == english.decode(arrays[0], hotwords=["Xiomara"]).text
    assert result.words[1].text == "Xiomara" and result.words[3].guessed


def test_a_missing_or_silent_model_never_silences_the_others(english):
    logits = fake_logits(TEXTS[0], english)
    blank = clean(english, "_ _ _", 40)
    for other in (None, blank, ""):
        result = english.decode_merged([other, logits])
        assert result.text == TEXTS[0] and result.notices
    assert english.decode_merged([blank, blank]).status == Status.ONLY_BLANK


def clear_output(decoder, text, form, seed=0):
    logits = fake_logits(text, decoder, 0.5, seed)
    return logits if form == "logits" else string_of(decoder, logits[1::3])


def string_of(decoder, logits):
    return " ".join(decoder.model.tokens.names[token] for token in logits.argmax(axis=1))


def failed_outputs(decoder, text, form):
    words = text.split()
    rng = np.random.default_rng(0)
    for count in range(1, len(words)):
        yield clear_output(decoder, " ".join(words[:count]), form)
    for count in range(2, len(words)):
        yield clear_output(decoder, " ".join(words[count:]), form)
    noise = rng.normal(0, 3, (40, 41))
    for logits in (noise, 0.03 * noise + rng.normal(0, 0.2, 41), clean(decoder, "_ _ _", 40)):
        yield logits if form == "logits" else string_of(decoder, logits)


def left_out(result):
    return [notice.split(" is left out")[0] for notice in result.notices if " is left out" in notice]


@pytest.mark.parametrize("form", ["logits", "string"])
@pytest.mark.parametrize("count", [2, 3, 10])
def test_a_cut_or_failed_model_is_left_out_and_named(english, form, count):
    text = "i do not want it"
    good = [clear_output(english, text, form, seed) for seed in range(count - 1)]
    without = english.decode_merged([*good, None], columns="model")
    for failed in failed_outputs(english, text, form):
        for index in {0, count // 2, count - 1}:
            result = english.decode_merged([*good[:index], failed, *good[index:]], columns="model")
            assert (result.text, left_out(result)) == (text, [f"Model {index + 1}"])
            assert [word[:3] for word in result.words] == [word[:3] for word in without.words]
            assert result.nbest[0].score == pytest.approx(without.nbest[0].score, abs=1e-3)


@pytest.mark.parametrize("text", TEXTS)
def test_a_model_cut_at_any_frame_costs_no_word(english, text):
    whole, other = (fake_logits(text, english, 1.0, seed) for seed in range(2))
    for frame in range(1, len(other), 2):
        for cut in (other[:frame], other[frame:]):
            result = english.decode_merged([cut, whole], columns="model")
            assert result.text == text
            assert all(0 <= word.start < word.end <= result.frames for word in result.words)


@pytest.mark.parametrize("odd", ["i do want it", "i do not want it now", "i did not want it", "the bananas are ripe"])
def test_one_loud_model_cannot_replace_what_the_others_heard_clearly(english, odd):
    text = "i do not want it"
    clear = clear_output(english, text, "string")
    loud = english.with_options(merge_weights=[0.3, 5, 0.3])
    result = loud.decode_merged([clear, fake_logits(odd, english), clear], columns="model")
    assert (result.text, left_out(result)) == (text, ["Model 2"])


def test_two_models_with_different_sentences_give_one_of_them_and_quote_the_other(english):
    result = english.decode_merged([fake_logits(text, english) for text in TEXTS[:2]])
    [other] = set(TEXTS[:2]) - {result.text}
    assert any(other in notice for notice in result.notices)
    assert max(word.confidence for word in result.words) < 0.8


@pytest.mark.parametrize("text", ["i do care", "it does matter", "thank you not very much", "i do know what to do"])
def test_a_merge_keeps_the_negations_that_all_models_heard(english, text):
    string = clear_output(english, text, "string")
    assert english.decode_phonemes(string).text == text
    faint = english.with_options(merge_weights=[0.05, 0.05]).decode_merged([string, string]).text
    negations = [sum(word in ("no", "not") or word.endswith("n't") for word in one.split()) for one in (text, faint)]
    assert negations[0] == negations[1]


def test_a_model_that_marks_no_word_ends_is_not_left_out(english):
    string = clear_output(english, "i do not know if i am to go or to be at a zoo", "string")
    silence = english.model.tokens.names[english.model.tokens.silence]
    assert not left_out(english.decode_merged([string, string.replace(silence, "")]))


def test_score_and_evaluate_agree_with_the_search(english):
    text = "i do not want it"
    good = [fake_logits(text, english, 1.0, seed) for seed in range(2)]
    for failed in (good[0][:6], good[0][4:], np.random.default_rng(0).normal(0, 3, (50, 41))):
        models = tuple(Utterance("u", logits.astype(np.float32)) for logits in (failed, *good))
        utterance = models[0]._replace(reference=text, models=models)
        result = english.decode_merged([failed, *good], columns="model")
        scored = english.score(utterance, [entry.text for entry in result.nbest[:3]])
        assert [entry.score for entry in scored] == pytest.approx([entry.score for entry in result.nbest[:3]], abs=0.01)
        assert [word[:3] for word in scored[0].words] == [word[:3] for word in result.words]
        assert evaluate(english, [utterance]).wer == 0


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
    first = file_of(english, 1, 0)
    second = file_of(english, 1, 1)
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
    prompt = with_llm.llm.prompt
    calls = []
    monkeypatch.setattr(with_llm.llm, "prompt", lambda context, *rest: calls.append(context) or prompt(context, *rest))
    arrays = [fake_logits("where is the flour", with_llm, 1.0, seed) for seed in range(3)]
    context = "I am baking bread with yeast."
    result = with_llm.with_options(llm_search=False, llm_commas=False).decode_merged(arrays, context=context)
    assert (result.text, calls.count(context)) == ("where is the flour", 1)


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


def test_a_missing_model_does_not_shift_the_numbers_of_the_others(english):
    result = english.decode_merged([None, "AY |", fake_logits("i do not want it", english)])
    assert left_out(result) == ["Model 2"] and "Word times count the frames of model 3." in result.notices
    assert result.timed_model == 2


@pytest.mark.parametrize("prefix", ["u", "other"])
def test_files_whose_references_disagree_in_two_rows_are_refused(english, prefix):
    def named(texts):
        return [Utterance(f"{prefix}{n}", fake_logits(text, english), text) for n, text in enumerate(texts)]

    texts = [*TEXTS, "please turn the lights on", "please turn the lights off"]
    first = file_of(english, 1, 0, texts)
    with pytest.raises(LogitsError, match=r"the reference 'please turn the lights off' where .* lights on'"):
        english.merged({"a": first, "b": named([*TEXTS, texts[5], texts[4]])})
    assert len(english.merged({"a": first, "b": named([f"{text.title()}." for text in texts])}).utterances) == 6
