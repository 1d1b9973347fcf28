"""What hotwords do to the search."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from phonebeam import Decoder, HotwordError, fake_logits
from phonebeam.ctc.engines import numba_engine
from phonebeam.ctc.kernel import word_ends
from toy import EXHAUSTIVE, PLAIN, brute_force, clean, write_model, write_random_model


def occurrences(phrase, text):
    words = text.split()
    size = len(phrase.split())
    return sum(words[start : start + size] == phrase.split() for start in range(len(words)))


@pytest.mark.parametrize("log_add", [False, True])
@pytest.mark.parametrize("seed", range(5))
def test_words_and_overlapping_phrases_add_exactly_their_bonuses(tmp_path, seed, log_add):
    tokens = ("BLANK", "SIL", "A", "B")
    entries = [*write_random_model(tmp_path, seed, tokens, words=3), ("w0", "A"), ("w1", "B")]
    entries = sorted(set(entries))
    (tmp_path / "lexicon.txt").write_text("".join(f"{word} {sounds}\n" for word, sounds in entries))
    decoder = Decoder.load(tmp_path, **PLAIN | EXHAUSTIVE | {"lm_weight": 1.5}, n_best=10_000, log_add=log_add)
    hotwords = {"w0": 1.0, "w2": -2.0, "w0 w1": 2.5, "w1 w0": -0.75, "w0 w1 w0": 0.5, "w0 w0": 3.0}
    # So flat that every word counts as heard.
    logits = np.random.default_rng(seed).uniform(2, 2 + word_ends._MISMATCH_PER_TOKEN / 4, (7, 4)).astype(np.float32)

    expected = {
        text: score + 1.5 * sum(bonus * occurrences(phrase, text) for phrase, bonus in hotwords.items())
        for text, score in brute_force(logits, tokens, entries, tmp_path / "lm.arpa", decoder.options).items()
    }
    found = {entry.text: entry.score for entry in decoder.decode(logits, hotwords=hotwords).nbest}
    assert found == pytest.approx(expected, abs=1e-4)


def test_a_bonus_moves_the_score_by_exactly_lm_weight_times_bonus(each_english):
    logits = fake_logits("please call my sister", each_english, 0.5)
    plain, boosted = (each_english.decode(logits, hotwords=words).nbest[0] for words in (None, {"sister": 2.5}))
    assert boosted.score - plain.score == pytest.approx(each_english.options.lm_weight * 2.5, abs=1e-3)
    assert boosted.parts.hotwords == pytest.approx(each_english.options.lm_weight * 2.5)
    assert boosted.parts.ngram == pytest.approx(plain.parts.ngram, abs=1e-4)


@pytest.mark.parametrize("bonus", [1, 3, 10, 100, 1e6])
@pytest.mark.parametrize(("said", "hotword"), [("cat", "cap"), ("anna", "ann"), ("no", "go"), ("sister", "sistern")])
def test_a_near_miss_gives_the_hotword_or_the_original(each_english, said, hotword, bonus):
    pause = clean(each_english, "_ " * 15, peak=10)
    logits = np.vstack([pause, fake_logits(f"she said {said} yesterday", each_english, 0.5), pause])
    text = each_english.decode(logits, hotwords={hotword: bonus}).text
    assert text in (f"she said {said} yesterday", f"she said {hotword} yesterday")


def test_a_bonus_beyond_the_limit_says_so(english):
    result = english.decode(fake_logits("hello", english), hotwords={"anaya": 1e6})
    assert result.notices == ("The bonus of 'anaya' acts as 10, the largest there is.",)


def test_a_negative_bonus_suppresses(each_english):
    logits = fake_logits("i can see you", each_english)
    for bonus in (-8, -1e6):
        assert "see" not in each_english.decode(logits, hotwords={"see": bonus}).text.split()


def test_look_ahead_keeps_a_hotword_in_a_narrow_beam_and_is_given_back(tmp_path):
    write_model(tmp_path, {"common": "A B C", "rare": "D B E"}, {"common": -3, "rare": -8})
    decoder = Decoder.load(tmp_path, **PLAIN, beam_size=1)
    unclear = clean(decoder, "A") + clean(decoder, "D")
    frames = np.vstack([unclear, clean(decoder, "B E SIL")])
    assert decoder.decode(frames).text != "rare"
    assert decoder.decode(frames, hotwords={"rare": 6}).text == "rare"
    assert decoder.session(hotwords={"rare": -6}).feed(unclear).word_in_progress == "common"

    wide = decoder.with_options(beam_size=50)
    other = np.vstack([unclear, clean(decoder, "B C SIL")])
    assert wide.decode(other, hotwords={"rare": 6, "common rare": 6}).nbest[0] == wide.decode(other).nbest[0]


def test_a_phrase_wins_and_its_words_alone_are_unchanged(tmp_path):
    write_model(tmp_path, {"pan": "P N", "right": "R T", "wright": "R T"}, {"pan": -1, "right": -3, "wright": -1})
    decoder = Decoder.load(tmp_path)
    hotwords = {"Pan Right": 3}
    frames = clean(decoder, "R T SIL P N SIL R T SIL P N")
    assert decoder.decode(frames).text == "wright pan wright pan"
    assert decoder.decode(frames, hotwords=hotwords).text == "wright Pan Right pan"


def test_new_words_come_out_in_the_users_spelling(each_english):
    hotwords = {"Xiomara": None, "Siobhán": {"bonus": 3, "pronunciation": "sh ih0 v ao1 n"}, "Zoë": 3}
    logits = np.vstack([fake_logits("ask xiomara and zoe or", each_english), clean(each_english, "SH IH V AO N")])
    assert each_english.decode(logits, hotwords=hotwords).text == "ask Xiomara and Zoë or Siobhán"


def test_one_written_word_can_be_several_spoken_ones(english, english_flashlight):
    result = english.decode(fake_logits("we read 1984 with jean luc", english), hotwords=["1984", "Jean-Luc"])
    assert [word.text for word in result.words] == result.text.split() == ["we", "read", "1984", "with", "Jean-Luc"]
    with pytest.raises(HotwordError, match="numba engine"):
        english_flashlight.session(hotwords=["pan right"])


@given(st.floats(0, 3.5), st.integers(0, 99), st.integers(1, 30), st.sampled_from([1, 20]))
def test_stable_words_keep_their_spelling_in_any_chunking(english, noise, seed, size, repeats):
    hotwords = ["New York City", "New York", "1984", "Xiomara"]
    logits = fake_logits("xiomara has a new car in new york city since 1984 " * repeats, english, noise, seed)
    session = english.session(hotwords=hotwords)
    partials = [session.feed(logits[start : start + size * repeats]) for start in range(0, len(logits), size * repeats)]
    result = session.finish()
    assert result == english.decode(logits, hotwords=hotwords)
    assert all(result.text.split()[: len(words)] == words for words in (p.stable_text.split() for p in partials))
    assert [word.text for word in result.words] == result.text.split()


def test_a_change_starts_with_the_next_utterance_and_stays_in_its_session(english, monkeypatch):
    monkeypatch.setattr(numba_engine, "lexicon_trie", None)
    nodes = english._engine.trie.nodes.copy()
    logits = fake_logits("hello xiomara", english)
    session = english.session()
    other = english.session()
    session.feed(logits[:10])
    session.set_hotwords(["Xiomara"])
    assert "Xiomara" not in session.finish(logits[10:]).text
    assert session.finish(logits).text == "hello Xiomara"
    assert "Xiomara" not in other.finish(logits).text
    session.clear_hotwords()
    assert session.get_hotwords() == () and "Xiomara" not in session.finish(logits).text
    assert np.array_equal(nodes, english._engine.trie.nodes)


def test_a_change_during_leading_silence_applies_at_once(each_english):
    session = each_english.session()
    session.feed(clean(each_english, "_ " * 50))
    session.set_hotwords(["Sister"])
    result = session.finish(fake_logits("my sister", each_english))
    assert (result.text, result.words[0].start) == ("my Sister", 51)


def test_a_new_word_that_the_lm_knows_gets_its_score(tmp_path, engine):
    write_model(tmp_path, {"ab": "a b"}, {"ab": -1, "ba": -0.25})
    decoder = Decoder.load(tmp_path, engine=engine, **PLAIN)
    best = decoder.decode(clean(decoder, "b a"), hotwords={"Ba": 0}).nbest[0]  # a spelling model spells it
    assert (best.text, best.parts.ngram) == ("Ba", -0.25 - 1)


@pytest.mark.parametrize(
    ("hotword", "sounds", "written"),
    [
        ("riluzole", "R IH L AY AH Z OW L", "riluzole"),
        ("riluzole", "R AH L IY AH Z OW L", "riluzole"),
        ("Priya", "P R IY Y AH", "Priya"),
        ("Priya", "P R EY Y AH", "Priya"),
        ("Xiomara", "Z IY OW M AA R AH Z", "Xiomara's"),
        ("Kwame", "K W AA M EY Z", "Kwame's"),
        ("ALS", "EY SIL EH L SIL EH S", "ALS"),
        ("ALS", "EY EH L EH S", "ALS"),
        ("Kavita", "S AA V IY T AA", "savita"),
        ("Priya", "P R IY AA NG K AH", "prianca"),
    ],
)
def test_near_sounds_a_possessive_and_letters_said_apart_count(english, hotword, sounds, written):
    logits = np.vstack([fake_logits("tell me about", english), clean(english, f"{sounds} SIL", peak=10)])
    plain = english.decode(logits).text.split()[3:]
    expected = [written] if hotword.lower() in written.lower() else plain
    assert english.decode(logits, hotwords=[hotword]).text.split()[3:] == expected


def test_a_possessive_does_not_take_the_place_of_a_plural(english):
    assert english.decode(fake_logits("red roses", english), hotwords=["Rose"]).text == "red roses"


def test_a_saint_is_no_street(english):
    assert english.resolve_hotwords(["St. John"])[0].pronunciations[0].startswith("S EY N T | ")
