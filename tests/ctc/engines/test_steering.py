"""The search that the LLM steers."""

import threading

import numpy as np
import pytest

from phonebeam import alternatives, fake_logits

pytestmark = pytest.mark.slow

LONG = "i am baking bread so i need the flour and the yeast from the shop before my sister comes home this evening"


def live(decoder, logits, cuts, waits=False, **settings):
    session = decoder.session(columns="model", **settings)
    partials = []
    for chunk in np.array_split(logits, cuts):
        partials.append(session.feed(chunk))
        if waits:
            session._conversation.rescorer.background.wait()
    return partials, session.finish()


@pytest.fixture(scope="module")
def noisy(with_llm):
    logits = fake_logits(LONG, with_llm, 2.7)
    return logits, with_llm.decode(logits, columns="model")


@pytest.mark.parametrize(("cuts", "waits"), [(1, False), (200, False), (14, True)])
def test_chunks_and_timing_change_nothing_and_stable_words_stay(with_llm, noisy, cuts, waits):
    logits, offline = noisy
    partials, result = live(with_llm, logits, cuts, waits)
    assert [entry.text for entry in result.nbest] == [entry.text for entry in offline.nbest]
    assert [word[:3] for word in result.words] == [word[:3] for word in offline.words]
    assert result.nbest[0].score == pytest.approx(offline.nbest[0].score, abs=1e-2)
    assert all(f"{result.text} ".startswith(f"{one.stable_text} ".lstrip()) for one in partials)
    if waits:
        assert len(partials[-1].stable_text.split()) >= 10
        assert abs(len(partials[-1].text.split()) - len(result.words)) <= 1


def test_the_result_has_the_scores_of_its_sentence_and_rivals_for_early_words(with_llm, noisy):
    logits, result = noisy
    [exact] = with_llm.score(logits, [result.text], columns="model")
    assert result.nbest[0].parts[1:] == pytest.approx(exact.parts[1:], abs=1e-2)
    assert result.nbest[0].parts.acoustic == pytest.approx(exact.parts.acoustic, abs=2)
    assert result.display.replace(",", "") == exact.rescoring.display and any(alternatives(result)[:10])
    assert [entry.rescoring.rank_after for entry in result.nbest] == list(range(1, len(result.nbest) + 1))
    assert all(entry.score == pytest.approx(sum(entry.parts)) for entry in result.nbest)


def test_it_reaches_a_sentence_that_the_list_misses(with_llm):
    """Five doubts make 32 sentences, of which the LLM wants the n-gram's last."""
    logits = fake_logits(" and then ".join(["we looked at the flour"] * 5), with_llm)
    wanted = "flour" if "flower" in with_llm.without_llm().decode(logits).text else "flower"
    context = f"We looked at the {wanted} and then we looked at the {wanted}."
    results = [with_llm.with_options(n_best=8, llm_search=on).decode(logits, context=context) for on in (True, False)]
    assert results[0].text.count(wanted) == 5 > results[1].text.count(wanted)


def test_the_llms_work_grows_with_the_length(with_llm, monkeypatch):
    model = with_llm.llm.scorer._model
    counts = []
    forward = model.forward

    def counting(**arguments):
        counts[-1] += arguments["input_ids"].numel()
        return forward(**arguments)

    monkeypatch.setattr(model, "forward", counting)
    for repeats in (2, 6):
        counts.append(0)
        with_llm.decode(np.tile(fake_logits("we read their mail by the sea and", with_llm, 2.5), (repeats, 1)))
    assert counts[1] < 4.5 * counts[0]


def test_phrases_and_spelled_words_are_never_cut(with_llm):
    text = "when you come home please tell Mary Ann Zorblat that it is spelled B-A-C-L-O-F-E-N and thank her for soup"
    for shift in range(3):
        result = with_llm.decode(fake_logits("oh " * shift + text, with_llm), hotwords={"Mary Ann Zorblat": 3})
        assert "Mary Ann Zorblat that it is spelled baclofen and" in result.text
        assert result.nbest[0].parts.hotwords == 3 * with_llm.options.lm_weight


def test_a_failure_in_mid_sentence_keeps_the_promise_and_the_rest(with_llm, monkeypatch):
    logits = fake_logits(LONG, with_llm)
    session = with_llm.session(columns="model")
    for chunk in np.array_split(logits[:200], 4):
        session.feed(chunk)
        session._conversation.rescorer.background.wait()
    stable = session.feed(logits[200:201]).stable_text
    session._conversation.rescorer.background.wait()
    monkeypatch.setattr(with_llm.llm.scorer._model, "forward", lambda **_: 1 / 0)
    result = session.finish(logits[201:])
    assert stable and result.text.startswith(stable) and result.text.endswith("home this evening")
    assert "The LLM failed" in result.notices[0] and len(result.words) == len(LONG.split())


def test_closing_waits_for_nothing_and_loses_nothing(with_llm, monkeypatch):
    model = with_llm.llm.scorer._model
    may_run = threading.Event()
    forward = model.forward
    monkeypatch.setattr(model, "forward", lambda **arguments: may_run.wait(60) and forward(**arguments))
    with with_llm.session(columns="model") as session:
        assert session.feed(fake_logits(LONG, with_llm)).text.endswith("home this evening")
    may_run.set()
    assert len(session.sentences[0].split()) == len(LONG.split())
