import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from phonebeam import Decoder, HotwordError, fake_logits, with_text
from phonebeam.ctc.learning.recall import RECALLED
from toy import clean


def corrected(session, decoder, said, text):
    """What the same frames give after the correction."""
    logits = fake_logits(said, decoder)
    result = session.finish(logits)
    assert result.display != text
    session.learn(result, text)
    return session.finish(logits).display


@pytest.mark.parametrize(
    ("said", "text"),
    [
        ("I want to see john", "I want to see Jon."),
        ("tell kwabena to come", "Tell Kwabena to come."),
        ("ask neave now", "Ask Niamh now."),
        ("ask leelay now", "Ask 李雷 now."),
        ("put it over there", "Put it over their."),
        ("I saw rose today", "I saw Rowz today."),
    ],
)
def test_the_same_frames_give_the_correction(english, said, text):
    assert corrected(english.session(), english, said, text) == text


def test_a_new_word_gets_the_sounds_that_were_heard_and_keeps_them_in_other_sentences(english):
    session = english.session()
    corrected(session, english, "ask kweeva now", "Ask Caoimhe now.")
    word = session.get_learned()[0]
    assert (word.text, word.source) == ("Caoimhe", "given") and word.pronunciations[0] == "K W IY V AH"
    assert session.finish(fake_logits("where is kweeva", english)).text == "where is Caoimhe"


def test_rewording_teaches_no_sounds(english):
    session = english.session()
    assert corrected(session, english, "call my dog", "Call Zorblat.") == "Call my dog."


def test_a_rewording_does_not_act_on_the_word_that_it_replaced(english):
    session = english.session()
    session.learn(session.finish(fake_logits("I want morphine", english, 2.0)), "I want oxycodone.")
    for sentence in ("i want morphine", "i am allergic to morphine", "give me oxycodone"):
        assert session.finish(fake_logits(sentence, english)).text == sentence


@pytest.mark.parametrize(
    ("lesson", "other"),
    [
        ("Where is the flour?", "I picked a flower for you."),
        ("Please call Kee.", "I need a new key."),
        ("I saw Dr. Knight.", "Good night."),
        ("I saw Dr. Baker.", "I am a baker."),
    ],
)
def test_a_homophone_or_a_capital_acts_only_in_its_context(english, lesson, other):
    session = english.session()
    session.learn(session.finish(fake_logits(lesson, english)), lesson)
    longer = session.finish(fake_logits(f"{lesson} today", english))
    assert longer.display[:-1] == f"{lesson[:-1]} today"
    assert session.finish(fake_logits(other, english)).display == other


def misheard(decoder):
    """ "Bring the walker to my room", with two sounds of its third word and one of its last misheard."""
    frames = clean(decoder, "B R IH NG SIL DH AH SIL W AO T ER SIL T UW SIL M AY SIL R UW NG SIL", peak=10)
    return frames + np.random.default_rng(0).normal(0, 1, frames.shape)


def test_a_sentence_that_is_misheard_in_the_same_way_is_recalled(english):
    session = english.with_options(n_best=1).session()
    logits = misheard(english)
    session.learn(session.finish(logits), "Bring the walker to my room.")
    partials = [session.feed(chunk) for chunk in np.array_split(logits, 20)]
    result = session.finish()
    assert result.display == session.sentences[-1] == "Bring the walker to my room."
    assert result.nbest[0].text == result.text and RECALLED in result.notices
    assert all(result.text.startswith(partial.stable_text) for partial in partials)
    assert session.finish(fake_logits("bring the water to my room", english)).text == "bring the water to my room"

    session.learn(result, result.display)
    assert session.finish(logits).text == result.text
    session.learn(result, "Bring the water to my room.")
    assert session.finish(logits).text == "bring the water to my room"


@pytest.mark.parametrize("gives_first_result", [False, True])
def test_going_back_takes_the_lessons_back_and_teaches_nothing(english, gives_first_result):
    session = english.session()
    result = session.finish(fake_logits("I want to see john", english))
    session.learn(result, "I want to see Jon.")
    shown = with_text(result, "I want to see Jon.")
    session.learn(result if gives_first_result else shown, result.display)
    assert session.get_learned() == () and session.sentences == (result.display,)


def test_rewording_a_learned_word_keeps_its_lesson(english):
    session = english.session()
    corrected(session, english, "ask kweeva now", "Ask Caoimhe now.")
    session.learn(session.finish(fake_logits("where is kweeva", english)), "Where is my grandmother?")
    assert session.finish(fake_logits("call kweeva", english)).text == "call Caoimhe"


def test_a_false_pronunciation_that_was_stored_stops_acting(english, tmp_path):
    (tmp_path / "learned.yaml").write_text(
        'oxycodone: {"bonus": 5.0, "pronunciation": ["M AO R F IY N", "M AO R F IH N", "AA K S IY K OW D OW N"]}\n'
        'flour: 2.1\n"the flour": 4.0\n'
    )
    session = english.session()
    session.set_learned(tmp_path / "learned.yaml")
    assert [lesson.text for lesson in session.get_learned()] == ["oxycodone", "flour", "the flour"]
    assert not any(said.startswith("M") for said in session.get_learned()[0].pronunciations)
    for sentence in ("i am allergic to morphine", "the flower is pretty"):
        assert session.finish(fake_logits(sentence, english)).text == sentence


def test_it_reaches_no_other_session_and_is_no_hotword(english):
    session = english.session(hotwords=["Anaya"])
    logits = fake_logits("I want to see john", english)
    corrected(session, english, "I want to see john", "I want to see Jon.")
    assert english.decode(logits).text == english.session().finish(logits).text == "i want to see john"
    assert [hotword.text for hotword in session.get_hotwords()] == ["Anaya"]
    session.clear_hotwords()
    assert session.finish(logits).display == "I want to see Jon."
    session.set_hotwords({"jon": -10})
    assert session.finish(fake_logits("we want to see john", english)).text == "we want to see john"


def test_lessons_can_be_saved_loaded_and_removed(english, tmp_path):
    session = english.session()
    logits = fake_logits("ask kweeva now", english)
    corrected(session, english, "ask kweeva now", "Ask Caoimhe now.")
    corrected(session, english, "I want to see john", "I want to see Jon.")
    session.save_learned(tmp_path / "learned.yaml")
    later = english.session()
    later.set_learned(tmp_path / "learned.yaml")
    assert later.get_learned() == session.get_learned()
    assert english.decode(logits, hotwords=tmp_path / "learned.yaml").text == "ask Caoimhe now"
    with pytest.raises(HotwordError):
        later.set_learned(["李雷"])
    later.forget("caoimhe")
    assert [lesson.text for lesson in later.get_learned()] == ["to see jon", "I want to see Jon."]
    later.forget()
    assert later.finish(logits) == english.decode(logits)


def test_correcting_a_learned_word_away_removes_its_lesson(english):
    session = english.session()
    corrected(session, english, "I want to see john", "I want to see Jonn.")
    assert corrected(session, english, "I want to see john", "I want to see John.") == "I want to see John."
    assert not any("Jonn" in lesson.text for lesson in session.get_learned())


def test_the_rolling_context_takes_the_correction_and_a_copied_result_teaches_too(english):
    session = english.session()
    result = pickle.loads(pickle.dumps(session.finish(fake_logits("ask kweeva now", english))))
    assert session.learn(result, "Ask Caoimhe now.")[0].source == "given"
    assert session.sentences == ("Ask Caoimhe now.",)


def test_a_letter_model_learns():
    decoder = Decoder.load(tokens=["<blk>", "|", *"abcdefghijklmnopqrstuvwxyz"])
    logits = fake_logits("ask kwabina", decoder, 0) / 2
    session = decoder.session()
    logits[:, decoder.tokens.index("e")] = 0.8 * logits[:, decoder.tokens.index("i")]
    session.learn(session.finish(logits), "ask kwabena")
    assert session.finish(logits).text == "ask kwabena"


WORDS = ["go", "Home,", "now.", "Zoë", "C++", "1984", "-", "I", "李", "a: 3", "x" * 300, "\x01", "B-O-B", "b o b", "#"]


@given(st.lists(st.lists(st.sampled_from(WORDS), max_size=7).map(" ".join), min_size=1, max_size=3))
def test_any_correction_can_be_learned_and_saved(english, tmp_path_factory, texts):
    session = english.session()
    file = tmp_path_factory.mktemp("learned") / "learned.yaml"
    for text in texts:
        session.learn(session.finish(fake_logits("we go home now", english)), text)
    lessons = session.get_learned()
    session.save_learned(file)
    session.set_learned(file)
    assert session.get_learned() == lessons


def test_a_second_correction_replaces_the_first_even_after_forgetting(english):
    session = english.session()
    result = session.finish(fake_logits("please call mike", english))
    session.learn(result, "Please call Myke.")
    session.forget()
    session.learn(result, "Please call Mika.")
    assert session.sentences == ("Please call Mika.",)
