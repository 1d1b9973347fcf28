"""Commas, endings and turns with the real default LLM."""

import pytest

from phonebeam import OptionError, Turn, fake_logits
from phonebeam.llm.language_model import LanguageModel

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def decoder(with_llm):
    return with_llm.with_options(llm_search=False, n_best=1)


def decoded(decoder, text, **keywords):
    return decoder.decode(fake_logits(text, decoder, 0), **keywords)


@pytest.mark.parametrize("written", ["However, it costs $3.50.", "No more water."])
def test_the_llm_places_commas(decoder, written):
    assert decoded(decoder, written).display[:-1] == written[:-1]


def test_commas_wait_for_a_reader_and_a_failure_loses_no_text(decoder, monkeypatch, caplog):
    plain = decoded(decoder.with_options(llm_commas=False), "however it is late")
    result = decoded(decoder, "however it is late")
    monkeypatch.setattr(LanguageModel, "judge", lambda *_: 1 / 0)
    assert plain.display == "However it is late." and not caplog.text
    assert result.display == "However it is late." and "could not punctuate" in caplog.text


@pytest.mark.parametrize(("said", "ending"), [("no", "."), ("a little", "."), ("are you", "?")])
def test_a_question_in_the_context_makes_no_answer_a_question(decoder, said, ending):
    assert decoded(decoder, said, context="Are you in pain?").display[-1] == ending


def test_turns_stand_among_the_sentences(decoder):
    no = fake_logits("no", decoder, 0)
    with decoder.session(rolling_context=True) as session:
        session.set_sentences([Turn("Hello."), "Hi."])
        session.add_turn("Are you in pain?")
        assert session.finish(no).llm_context == "Friend: Hello.\nMe: Hi.\nFriend: Are you in pain?\nMe:"
        assert session.sentences == ("Hi.", "No.")
    with decoder.session() as session:
        session.add_turn("Are you in pain?")
        assert [session.finish(no).llm_context for _ in range(2)] == ["Friend: Are you in pain?\nMe:", ""]
        with pytest.raises(OptionError, match="must be text"):
            session.add_turn(None)
