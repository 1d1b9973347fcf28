"""Rescoring with the real default LLM."""

import copy
import json
import threading
from dataclasses import asdict

import numpy as np
import pytest
import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, AutoTokenizer

from phonebeam import DEFAULT_LLM, Decoder, ModelError, OptionError, Status, fake_logits, load_llm
from phonebeam.llm.language_model import LanguageModel
from phonebeam.llm.prefix_tree import PrefixTree
from phonebeam.neural.rounded_weights import working_engine
from toy import clean

pytestmark = pytest.mark.slow

BAKING = "I am baking bread. I have the yeast and the salt."
GARDEN = "I picked a rose in the garden. It has red petals."


@pytest.fixture(scope="module")
def reference():
    model = AutoModelForCausalLM.from_pretrained(DEFAULT_LLM, dtype=torch.float32)
    return model, AutoTokenizer.from_pretrained(DEFAULT_LLM)


@pytest.fixture
def flour(with_llm):
    return fake_logits("where is the flour", with_llm)


def plain_score(reference, context, sentence):
    model, tokenizer = reference
    before = [tokenizer.bos_token_id, *tokenizer.encode(context)]
    ids = [tokenizer.bos_token_id, *tokenizer.encode(f"{context} {sentence}".strip())]
    with torch.no_grad():
        scores = model(torch.tensor([ids])).logits[0].log_softmax(-1)
    return sum(scores[index - 1, ids[index]].item() for index in range(len(before), len(ids))), len(ids) - len(before)


@pytest.mark.parametrize("context", ["", BAKING, BAKING + " ", BAKING + "\n"])
def test_only_the_candidate_is_scored_and_the_searchs_own_total_is_used(with_llm, reference, context):
    decoder = with_llm.with_llm(LanguageModel(*reference)).with_options(
        llm_alpha=0.7, llm_length_penalty=0.5, llm_ngram_discount=2, llm_threshold=np.inf, n_best=6
    )
    logits = fake_logits("there is no flour here", decoder, 2.5)
    same_search = decoder.with_options(**asdict(decoder.options)).without_llm()
    searched = same_search.decode(logits).nbest
    result = decoder.decode(logits, context=context)
    assert len(result.nbest) == len(searched) == 6
    for rank, entry in enumerate(result.nbest, 1):
        details = entry.rescoring
        score, tokens = plain_score(reference, context.strip(), details.display)
        assert (details.llm_score, details.tokens) == (pytest.approx(score, abs=1e-3), tokens)
        assert searched[details.rank_before - 1][:2] == (entry.text, details.search_score)
        ngram = entry.parts.ngram / decoder.options.lm_weight
        assert entry.score == pytest.approx(details.search_score + 0.7 * (score - 0.5 * tokens - 2 * ngram), abs=1e-3)
        assert entry.score == pytest.approx(sum(entry.parts))
        assert details.rank_after == rank
    assert [entry.score for entry in result.nbest] == sorted((entry.score for entry in result.nbest), reverse=True)
    assert json.loads(json.dumps(result.to_dict()))["nbest"][0]["rescoring"]["rank_after"] == 1


@pytest.mark.skipif(not working_engine(), reason="needs 8-bit operators")
def test_in_eight_bits_scores_are_near_float32_and_never_depend_on_the_batch(with_llm, reference):
    llm = with_llm.llm if with_llm.llm.dtype == "int8" else load_llm("default", dtype="int8")
    assert llm is with_llm.llm or torch.cuda.is_available()
    texts = ["Where is the flour", "Where is my sister", "I need to lie down", "No"]
    for context in ("", BAKING):
        prompt, _ = llm.prompt(context, [], 100)
        together = llm.judge(prompt, texts, 32)
        tree = PrefixTree()
        llm.judge(prompt, ["I", "Where is"], 1, tree, is_open=True)
        for text, judgement in zip(texts, together, strict=True):
            assert judgement.score == pytest.approx(plain_score(reference, context, text + judgement.ending)[0], abs=1)
            assert llm.judge(prompt, [text], 1, tree)[0].score == pytest.approx(judgement.score, abs=1e-4)


def test_each_batch_item_has_its_context_and_confidence_follows(with_llm, flour):
    results = with_llm.decode_batch([flour, flour], contexts=[BAKING, GARDEN])
    assert [result.display for result in results] == ["Where is the flour?", "Where is the flower?"]
    assert [result.words[-1].text for result in results] == ["flour", "flower"]
    unsure = with_llm.without_llm().decode(flour).words[-1].confidence
    assert min(result.words[-1].confidence for result in results) > 1 - unsure
    assert max(result.words[-1].confidence for result in results) > unsure
    with pytest.raises(OptionError, match="one text for each"):
        with_llm.decode_batch([flour, flour], contexts="ab")


def test_the_context_rolls_forward_within_its_budget(with_llm, flour):
    for earlier, wanted in (
        ("i am baking bread with yeast and salt", "flour"),
        ("i picked a rose with red petals", "flower"),
    ):
        session = with_llm.session(rolling_context=True)
        first = session.finish(fake_logits(earlier, with_llm))
        assert session.finish(flour).words[-1].text == wanted
        assert session.sentences == (first.display, f"Where is the {wanted}?")
    prompt, was_cut = with_llm.llm.prompt("Baking", [f"This is number {n}." for n in range(9)], 16)
    assert not was_cut and len(prompt) <= 17
    assert with_llm.llm._tokenizer.decode(prompt[1:]) == "Baking. This is number 7. This is number 8."
    assert "only its end" in with_llm.with_options(llm_context_tokens=4).decode(flour, context=BAKING).notices[0]


def test_the_display_form_has_capitals_and_an_ending(with_llm):
    result = with_llm.decode(fake_logits("i think i'm in london with xiomara", with_llm), hotwords=["Xiomara"])
    assert (result.text, result.display) == (
        "i think i'm in london with Xiomara",
        "I think I'm in London with Xiomara.",
    )


def test_the_bonus_survives_rescoring(with_llm):
    logits = fake_logits("please call mike today", with_llm)
    assert with_llm.decode(logits).text == "please call mike today"
    result = with_llm.decode(logits, hotwords={"Myke": 6})
    assert result.text == "please call Myke today"
    assert result.nbest[0].parts.hotwords == 6 * with_llm.options.lm_weight


def test_first_words_differ_without_a_bos_token(reference):
    tokenizer = copy.deepcopy(reference[1])
    tokenizer.bos_token = tokenizer.eos_token = None
    llm = LanguageModel(reference[0], tokenizer)
    likely, unlikely = llm.judge(llm.prompt("", [], 10)[0], ["Yes", "Gnu"], 8)
    assert likely.score > unlikely.score + 1


def test_a_failing_llm_leaves_the_searchs_result(with_llm, flour, monkeypatch):
    def out_of_memory(*_, **__):
        raise torch.OutOfMemoryError("no room")

    plain = with_llm.with_options(**asdict(with_llm.options)).without_llm().decode(flour)
    session = with_llm.session()
    with monkeypatch.context() as patch:
        patch.setattr(with_llm.llm.scorer._model, "forward", out_of_memory)
        session.feed(flour)
        result = session.finish()
        quiet = with_llm.decode(clean(with_llm, "_ _ _"))
    assert (result.text, result.nbest, result.words) == (plain.text, plain.nbest, plain.words)
    assert result.notices == ("The LLM failed, so this is the n-gram's result (OutOfMemoryError: no room).",)
    assert (quiet.status, quiet.notices) == (Status.ONLY_BLANK, ())
    assert session.finish(flour).nbest[0].rescoring


def test_live_rescoring_improves_partials_and_never_holds_up_feed(with_llm, flour, monkeypatch):
    searched = with_llm.without_llm().decode(flour).text
    context = GARDEN if searched.endswith("flour") else BAKING
    offline = with_llm.decode(flour, context=context)
    blank = clean(with_llm, "_", peak=40)
    model = with_llm.llm.scorer._model
    may_run = threading.Event()
    passes = []
    forward = model.forward

    def held(**arguments):
        assert may_run.wait(60)
        passes.append(1)
        return forward(**arguments)

    monkeypatch.setattr(model, "forward", held)
    session = with_llm.session(context=context)
    partials = [session.feed(frame[None]) for frame in flour]
    assert partials[-1].text == searched and not passes
    may_run.set()
    for _ in range(2):
        session._conversation.rescorer.background.wait()
        partial = session.feed(blank)
    assert (partial.stable_text, partial.text) == ("", offline.text)

    passes.clear()
    result = session.finish()
    assert not passes
    assert result.text == offline.text
    assert result.nbest[0].rescoring.llm_score == pytest.approx(offline.nbest[0].rescoring.llm_score, abs=1e-3)


def test_previews_leave_the_search_as_it_was(with_llm):
    decoder = with_llm.with_options(llm_threshold=4)
    logits = fake_logits("could you open the window a little", decoder, 3)
    session = decoder.session()
    for chunk in np.array_split(logits, 30):
        session.feed(chunk)
    live = session.finish()
    offline = decoder.decode(logits)
    assert [e.rescoring.search_score for e in live.nbest] == [e.rescoring.search_score for e in offline.nbest]
    assert len(offline.nbest) < len(decoder.without_llm().decode(logits).nbest)


@pytest.mark.parametrize(
    ("changes", "starts_job"), [({}, True), ({"llm_live": False}, False), ({"llm_search": False}, False)]
)
def test_only_a_live_steering_llm_works_while_frames_arrive(with_llm, changes, starts_job):
    with with_llm.with_options(**changes).session() as session:
        session.feed(fake_logits("could you open the window a little", with_llm))
        session.feed(clean(with_llm, "_ " * 6))
        background = session._conversation.rescorer.background
        assert (background._job is not None) == starts_job
        background.wait()


@pytest.mark.parametrize("changes", [{"llm_search": False}, {"greedy": True}, {"unk_score": -5}])
def test_llm_live_says_that_it_has_no_effect_unless_the_llm_steers(with_llm, changes):
    assert with_llm.with_options(llm_live=False).notices == with_llm.with_options(**changes).notices == ()
    [notice] = with_llm.with_options(llm_live=True, **changes).notices
    assert notice.startswith("llm_live has no effect: the LLM does not steer")


def test_a_very_long_utterance_is_rescored_at_its_end(with_llm):
    decoder = with_llm.with_options(n_best=2, llm_context_tokens=20)
    text = "the weather is very nice today and " * 60 + "so am i"
    result = decoder.decode(fake_logits(text, decoder))
    assert (result.text, result.notices) == (text, ())
    assert result.nbest[0].rescoring.tokens < 200


def test_flashlight_lists_are_rescored_too(with_llm, english_flashlight, flour):
    decoder = english_flashlight.with_llm(with_llm.llm)
    assert [decoder.decode(flour, context=text).words[-1].text for text in (BAKING, GARDEN)] == ["flour", "flower"]


def test_a_lora_adapter_is_applied(reference, tmp_path):
    torch.manual_seed(0)
    adapted = get_peft_model(
        copy.deepcopy(reference[0]), LoraConfig(r=2, target_modules=["v_proj"], init_lora_weights=False)
    )
    adapted.save_pretrained(tmp_path)
    llm = LanguageModel.load(DEFAULT_LLM, adapter=str(tmp_path))
    [judgement] = llm.judge(llm.prompt("", [], 10)[0], ["Good morning"], 8)
    sentence = "Good morning" + judgement.ending
    assert judgement.score == pytest.approx(plain_score((adapted.eval(), reference[1]), "", sentence)[0], abs=0.7)
    assert judgement.score != pytest.approx(plain_score(reference, "", sentence)[0], abs=2)


def test_code_in_a_model_folder_is_never_run(reference, tmp_path):
    reference[1].save_pretrained(tmp_path)
    (tmp_path / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    auto_map = {"AutoConfig": "custom.Config", "AutoModelForCausalLM": "custom.Model"}
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "custom", "auto_map": auto_map}))
    with pytest.raises(ModelError, match="Cannot load the LLM"):
        LanguageModel.load(str(tmp_path))
    assert not (tmp_path / "ran").exists()


def test_settings_that_cannot_act_say_so(english, flour, caplog):
    assert "none is loaded" in english.decode(flour, context=BAKING).notices[0]
    Decoder.load(llm_alpha=1)
    assert "llm_alpha has no effect" in caplog.text
    with pytest.raises(OptionError, match="need the name of an llm"):
        Decoder.load(llm_adapter="adapter")
    with pytest.raises(OptionError, match="llm_device 'abacus'"):
        LanguageModel.load(DEFAULT_LLM, device="abacus")
    with pytest.raises(OptionError, match="llm_dtype"):
        LanguageModel.load(DEFAULT_LLM, dtype="int3")
