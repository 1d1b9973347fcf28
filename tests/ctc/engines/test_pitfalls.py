"""Faults that other decoders have had, on both engines."""

import os
import subprocess
import sys

import numpy as np
import pytest

from phonebeam import Decoder, ModelError, Status, fake_logits
from toy import PLAIN, clean, write_model


def test_the_favourite_of_100_homophones_wins_though_listed_last(tmp_path, engine):
    words = [f"by{index:03}" for index in range(100)]
    write_model(tmp_path, dict.fromkeys(words, "B AY"), dict.fromkeys(words, -4.0) | {words[-1]: -1.0})
    decoder = Decoder.load(tmp_path, engine=engine)
    assert decoder.decode(clean(decoder, "B AY SIL")).text == words[-1]


def test_context_can_choose_the_rarest_of_100_homophones(tmp_path):
    words = [f"by{index:03}" for index in range(100)]
    unigrams = dict.fromkeys(words, -2.0) | {words[-1]: -7.0}
    write_model(tmp_path, dict.fromkeys(words, "B AY"), unigrams, bigrams={f"<s> {words[-1]}": -0.1})
    decoder = Decoder.load(tmp_path)
    assert decoder.decode(clean(decoder, "B AY SIL")).text == words[-1]


def test_common_homophones_survive_in_english(each_english):
    for sentence in ("thank you", "two of them", "oh no"):
        assert each_english.decode(fake_logits(sentence, each_english)).text == sentence


def test_flashlight_says_what_it_cannot_do(english_flashlight, tmp_path):
    assert any("6 homophones" in notice for notice in english_flashlight.notices)
    assert any("no stable words" in notice for notice in english_flashlight.notices)
    write_model(tmp_path, {"a": "A"}, tokens=["BLANK", "A"])
    with pytest.raises(ModelError, match="token between words"):
        Decoder.load(tmp_path, engine="flashlight")


@pytest.mark.parametrize("cut", range(8))
def test_blank_skipping_keeps_a_doubled_phoneme(tmp_path, engine, cut):
    write_model(tmp_path, {"single": "N", "double": "N N"})
    decoder = Decoder.load(tmp_path, engine=engine, blank_skip_threshold=0.98)
    frames = clean(decoder, "_ N _ _ _ N SIL")
    session = decoder.session()
    session.feed(frames[:cut])
    result = session.finish(frames[cut:])
    assert [word[:3] for word in result.words] == [("double", 1, 6)]


def test_the_last_word_needs_no_silence(each_english):
    assert each_english.decode(clean(each_english, "G UH D SIL M AO R N IH NG")).text == "good morning"


def test_frames_that_end_inside_a_word_keep_the_earlier_words_and_say_so(tmp_path):
    write_model(tmp_path, {"go": "G OW", "long": "A B C D E"})
    decoder = Decoder.load(tmp_path)
    result = decoder.decode(clean(decoder, "G OW SIL A B", peak=50))
    assert result.text == "go"
    assert "inside a word" in result.notices[0]
    assert result.nbest[0].parts.acoustic == pytest.approx(decoder.options.sil_score, abs=1e-3)


def test_empty_text_comes_with_its_reason(each_english):
    assert each_english.decode(np.zeros((0, 41))).status == Status.NO_FRAMES
    result = each_english.decode(clean(each_english, "_ SIL _ " * 300, peak=8))
    assert (result.text, result.words, result.status) == ("", (), Status.ONLY_BLANK)


def test_a_sound_that_is_no_word_says_so(tmp_path, engine):
    write_model(tmp_path, {"long": "A B C D E"})
    decoder = Decoder.load(tmp_path, engine=engine)
    assert decoder.decode(clean(decoder, "_ _ C _ _ _")).status == Status.NO_WORDS


def test_20_asked_for_gives_20_different_texts(tmp_path, engine):
    write_model(tmp_path, dict.fromkeys(["to", "too", "two"], "T UW"))
    decoder = Decoder.load(tmp_path, engine=engine, n_best=20)
    texts = [entry.text for entry in decoder.decode(clean(decoder, "T UW SIL " * 3)).nbest]
    assert len(set(texts)) == len(texts) == 20
    assert texts == sorted(texts)  # all tie


def test_every_order_of_feed_and_finish_is_defined(each_english):
    session = each_english.session()
    assert session.finish().status == Status.NO_FRAMES
    session.feed(fake_logits("good morning", each_english))
    assert session.finish().text == "good morning"
    assert session.finish().status == Status.NO_FRAMES
    session.feed(fake_logits("thank you", each_english))
    assert session.finish() == each_english.decode(fake_logits("thank you", each_english))


@pytest.mark.parametrize("unk", [None, -0.1])
def test_a_word_that_the_lm_lacks_gets_a_stated_finite_score(tmp_path, engine, unk):
    write_model(tmp_path, {"known": "A", "homophone": "A", "absent": "B C"}, {"known": -3.0}, unk=unk)
    decoder = Decoder.load(tmp_path, engine=engine, **PLAIN)
    assert "2 of the lexicon's 3 words" in decoder.notices[0] and "-4.0" in decoder.notices[0]
    assert decoder.decode(clean(decoder, "A SIL")).text == "known"
    best = decoder.decode(clean(decoder, "B C SIL")).nbest[0]
    assert (best.text, best.parts.ngram) == ("absent", pytest.approx(-4.0 - 1.0))


def test_the_case_of_the_arpa_does_not_matter(tmp_path, engine):
    results = []
    for case in (str.lower, str.upper):
        folder = write_model(
            tmp_path / case.__name__, {"rite": "R T", "write": "R T"}, {case("rite"): -3, case("write"): -1}
        )
        decoder = Decoder.load(folder, engine=engine)
        results.append(decoder.decode(clean(decoder, "R T SIL")))
    assert results[0] == results[1]
    assert results[0].text == "write"


def test_one_phoneme_words_at_the_edges_have_ordered_times(tmp_path, engine):
    write_model(tmp_path, {"i": "AY", "oh": "OW"})
    decoder = Decoder.load(tmp_path, engine=engine)
    assert [word[:3] for word in decoder.decode(clean(decoder, "AY SIL OW")).words] == [
        ("i", 0, 1),
        ("oh", 2, 3),
    ]


def test_the_hash_seed_changes_nothing(tmp_path):
    write_model(tmp_path, dict.fromkeys(["two", "to", "too"], "T UW"))
    script = (
        "import sys, numpy, phonebeam; frames = numpy.random.default_rng(0).normal(0, 4, (30, 4));"
        "print(phonebeam.Decoder.load(sys.argv[1]).decode(frames))"
    )
    outputs = {
        subprocess.check_output([sys.executable, "-c", script, tmp_path], env=os.environ | {"PYTHONHASHSEED": seed})
        for seed in ("1", "2")
    }
    assert len(outputs) == 1
    assert b"text='to" in outputs.pop()
