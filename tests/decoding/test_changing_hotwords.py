"""A list of hotwords that changes reuses earlier work, and gives what a fresh decoder gives."""

import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from phonebeam import Decoder, HotwordError, fake_logits, parse_hotwords
from phonebeam.ctc.model import g2p
from phonebeam.io.hotwords import yaml_collection, yaml_entries
from toy import write_model

LEXICON = {
    **{"ask": "AE S K", "rose": "R OW Z", "rows": "R OW Z", "to": "T UW", "two": "T UW", "come": "K AH M"},
    **{"a": "EY", "b": "B IY", "anna": "AE N AH", "now": "N AW"},
}
# They share words, sounds and forms, so that one's presence changes what another is given.
TEXTS = ["Anaya", "anaya", "Anaia", "Anaya's", "Rose", "rows", "AB", "a b", "ask Anaya", "ask Rose to", "Zorblat"]
VALUES = [None, 2, 11, 0, -3, {"pronunciation": "AH N AY AH"}, {"bonus": -1, "pronunciation": "R OW Z"}]
LISTS = st.dictionaries(st.sampled_from(TEXTS), st.sampled_from(VALUES), max_size=5)


@pytest.fixture(scope="module")
def small(english, tmp_path_factory):
    folder = write_model(tmp_path_factory.mktemp("small") / "model", LEXICON)
    return Decoder.load(folder, tokens=english.tokens, closed_vocabulary=False)


def outcome(decoder, logits, hotwords):
    try:
        described = decoder.resolve_hotwords(hotwords)
    except HotwordError as error:
        return str(error)
    session = decoder.session(hotwords=hotwords)
    return described, decoder.decode(logits, hotwords=hotwords).to_dict(), session.finish(logits).to_dict()


@settings(max_examples=20)
@given(st.lists(LISTS, min_size=2, max_size=4), st.sampled_from([3.0, -2.0]), st.integers(0, 3))
def test_earlier_lists_change_nothing(small, lists, default_bonus, seed):
    logits = fake_logits("ask Anaya to come Rose", small, 2.0, seed)
    for earlier in lists:
        outcome(small, logits, earlier)
    hotwords = lists[0] | lists[-1]
    used = small.with_options(hotword_bonus=default_bonus)
    fresh = pickle.loads(pickle.dumps(used))
    assert outcome(used, logits, hotwords) == outcome(fresh, logits, hotwords)


def test_one_more_hotword_or_lesson_is_the_only_one_that_is_pronounced(english, monkeypatch):
    names = [f"Vel{first}{second}ro" for first in "aeiou" for second in "dklmn"]
    english.resolve_hotwords(parse_hotwords("\n".join(names)))
    guessed = []
    guess = g2p.english().guess
    monkeypatch.setattr(g2p.english(), "guess", lambda word, *rest: guessed.append(word) or guess(word, *rest))
    # Its line number, its bonus and the decoder's options are all new to each of the others.
    entries = parse_hotwords("\n".join(["Quorvash", *(f"{name}: 2" for name in names)]))
    session = english.with_options(beam_size=77).session(hotwords=entries)
    assert guessed == ["quorvash"]
    session.learn(session.finish(fake_logits("please ask mary", english)), "Please ask Marrith.")
    assert set(guessed) == {"quorvash", "marrith"}


def test_a_message_names_the_line_that_a_hotword_has_now(english):
    for blank_lines in range(2):
        with pytest.raises(HotwordError, match=f"line {blank_lines + 2}: 'anaya' repeats"):
            english.resolve_hotwords(parse_hotwords("\n" * blank_lines + "Anaya: 2\nanaya: 3"))


WORDS = st.sampled_from(["Zoë", "no", "null", "name", "bonus", "hotwords", "total", "O'Neil", "well-known", "a B IY"])


@given(st.lists(st.tuples(WORDS, st.sampled_from(["3", "-1.5", "10", "007", "0"])), min_size=1, max_size=6))
def test_words_with_bonuses_are_read_as_yaml_reads_them(rows):
    text = "\n".join(f"{word}: {bonus}" for word, bonus in rows)
    assert list(parse_hotwords(text)) == [entry for _, entry in yaml_entries(yaml_collection(text))]
