"""Words that a lexicon of phonemes lacks."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from phonebeam import Decoder, alternatives, fake_logits
from phonebeam.io import asset_path
from toy import clean, write_model

NEW = "AA Z L IH M P AA T"


def frames_of(decoder, sounds):
    return clean(decoder, " _ ".join(sounds.split()), peak=14.0).repeat(2, axis=0)


@pytest.mark.parametrize(
    ("sounds", "text"),
    [
        ("AY SIL HH AE V SIL K OW V IH D SIL", "i have covid"),
        ("AY SIL N IY D SIL M AY SIL B AE K L OW F EH N SIL N AW SIL", "i need my baclofen now"),
    ],
)
def test_a_new_word_leaves_its_neighbours_alone(english, sounds, text):
    result = english.decode(frames_of(english, sounds))
    assert len(result.words) == len(text.split())
    for word, wanted, rivals in zip(result.words, text.split(), alternatives(result), strict=True):
        assert word.text == wanted or (word.guessed and word.confidence < 0.7 and rivals)


def test_a_guess_is_marked_and_has_other_spellings_as_rivals(english):
    result = english.decode(fake_logits("tell Kwabena to come", english))
    assert [word.guessed for word in result.words] == [False, True, False, False]
    assert result.words[1].text.startswith(("kwab", "quab")) and len(alternatives(result)[1]) >= 3
    assert result.to_dict()["words"][1]["guessed"] is True
    assert all(entry.score == pytest.approx(sum(entry.parts)) for entry in result.nbest)
    assert len({entry.text for entry in result.nbest}) == len(result.nbest)


def test_a_hotword_is_no_guess(english):
    result = english.decode(fake_logits("tell Kwabena to come", english), hotwords={"Kwabena": 0})
    assert result.text == "tell Kwabena to come" and not any(word.guessed for word in result.words)


@pytest.mark.parametrize("options", [{"closed_vocabulary": True}, {"guess_score": -30}])
def test_guessing_can_be_switched_off(english, options):
    result = english.with_options(**options).decode(fake_logits("tell Kwabena to come", english))
    assert all(english.model.lexicon.find(word) is not None for word in result.text.split())


def test_a_guess_never_spans_a_pause(english):
    result = english.decode(frames_of(english, f"M AE S T ER SIL {NEW} SIL {NEW} SIL"))
    assert [word.guessed for word in result.words] == [False, True, True]


def test_rare_words_are_not_lost_to_guesses(english):
    lexicon = english.model.lexicon
    closed = english.with_options(closed_vocabulary=True)
    for word in np.random.default_rng(0).choice(lexicon.words, 150).tolist():
        logits = fake_logits(f"we saw {word} there", english)
        if word in closed.decode(logits).text.split():
            assert not any(item.guessed for item in english.decode(logits).words), word


def test_a_small_lexicon_is_closed_until_it_is_opened(tmp_path, english):
    write_model(tmp_path, {"go": "G OW", "now": "N AW"}, tokens=english.tokens)
    decoder = Decoder.load(tmp_path)
    frames = frames_of(decoder, f"G OW SIL {NEW} SIL N AW SIL")
    assert decoder.options.closed_vocabulary and set(decoder.decode(frames).text.split()) <= {"go", "now"}
    opened = decoder.with_options(closed_vocabulary=False).decode(frames)
    assert [word.guessed for word in opened.words] == [False, True, False]


def test_other_tokens_learn_their_spelling_from_the_lexicon(tmp_path):
    letters = {"ʃ": "sch", "a": "a", "i": "ie", "t": "t", "m": "m", "f": "v"}
    rng = np.random.default_rng(0)
    words = {tuple(rng.choice(list(group)) for group in ("ʃtmf", "ai") * 3) for _ in range(300)}
    entries = {"".join(map(letters.get, sounds)): " ".join(sounds) for sounds in words}
    decoder = Decoder.load(write_model(tmp_path, entries, dict.fromkeys(entries, -2.5)), closed_vocabulary=False)
    [word] = decoder.decode(frames_of(decoder, "f i ʃ a m i t a ʃ i SIL")).words
    assert (word.text, word.guessed) == ("vieschamietaschie", True)


@pytest.mark.parametrize(
    ("typed", "text"),
    [
        ("it is spelled B-A-C-L-O-F-E-N thank you", "it is spelled baclofen thank you"),
        ("spell K-W-A-B-E-N-A", "spell kwabena"),
        ("how do you spell tea", "how do you spell tea"),
        ("i see you are here", "i see you are here"),
        ("oh i see", "oh i see"),
        ("why are you a doctor", "why are you a doctor"),
    ],
)
def test_a_word_can_be_spelled_aloud(english, typed, text):
    assert english.decode(fake_logits(typed, english)).text == text


@pytest.mark.parametrize(("typed", "joined"), [("see you jay", "cuj"), ("B-O-O-K", "book"), ("B-O-B", "bob")])
def test_letters_are_joined_without_a_cue_only_if_the_option_says_so(english, typed, joined):
    logits = fake_logits(typed, english)
    assert english.decode(logits).text == english.with_options(closed_vocabulary=True).decode(logits).text != joined
    assert english.with_options(spell_aloud=True).decode(logits).text == joined


@given(st.integers(0, 1000), st.lists(st.integers(0, 200), max_size=10))
def test_chunks_change_nothing_and_stable_words_stay(english, seed, cuts):
    logits = fake_logits("tell Kwabena to spell J-O-N and zorblatine today", english, 2.0, seed)
    session = english.session(columns="model")
    partials = [session.feed(chunk) for chunk in np.split(logits, sorted(cuts))]
    result = session.finish()
    assert result == english.decode(logits, columns="model")
    assert all(f"{result.text} ".startswith(f"{item.stable_text} ".lstrip()) for item in partials)


def test_a_long_stream_keeps_its_guesses(english):
    once = fake_logits("tell Kwabena that zorblatine is here", english)
    words = english.decode(np.tile(once, (150, 1))).words
    first = [(word.text, word.guessed) for word in words[:6]]
    assert sum(guessed for _, guessed in first) == 2
    assert [(word.text, word.guessed) for word in words] == first * 150


def test_the_llm_chooses_among_spellings(with_llm):
    logits = fake_logits("ask the zorblix", with_llm)
    spellings = [entry.text.split()[-1] for entry in with_llm.without_llm().decode(logits).nbest]
    for wanted in [text for text in spellings if with_llm.model.lexicon.find(text) is None][:2]:
        word = with_llm.decode(logits, context=f"Feed the {wanted}. Thank the {wanted}.").words[-1]
        assert (word.text, word.guessed) == (wanted, True)


def test_the_llm_does_not_take_a_known_word_that_is_only_offered(with_llm):
    logits = fake_logits("where is my Fernhill", with_llm)
    assert "downhill" in " ".join(entry.text for entry in with_llm.without_llm().decode(logits).nbest)
    assert with_llm.decode(logits).words[-1].guessed


def test_the_lexicon_has_words_of_today(english):
    assert all(english.model.lexicon.find(word) is not None for word in ("selfie", "wifi", "paracetamol", "emoji"))
    assert "Kevin Atkinson" in (asset_path("english") / "LICENSE.scowl").read_text()


@pytest.mark.parametrize("text", ["backlorvit", "backlorvit please", "ask zorblat", "tizorbaline now"])
def test_a_short_utterance_keeps_its_new_word_whole_and_its_column_order(english, text):
    result = english.decode(fake_logits(text, english))
    assert len(result.words) == len(text.split()) and sum(word.guessed for word in result.words) == 1
    assert not any("were read so" in notice for notice in result.notices)


@pytest.mark.parametrize(
    ("sounds", "word"),
    [("G AA B AH P EH N T AH N", "gabapentin"), ("K AA N V ER S IY SH AH N", "conversation")],
)
def test_a_long_word_with_another_vowel_offers_that_word_first(english, sounds, word):
    frames = frames_of(english, f"DH AH SIL {sounds} SIL")
    result = english.decode(frames)
    known = [text for text in (result.words[1].text, *alternatives(result)[1]) if english.model.lexicon.find(text)]
    assert known[0] == word
    assert word not in english.decode(frames, hotwords={word: -20}).text


def test_a_guess_that_is_further_from_a_word_offers_it(english):
    result = english.decode(frames_of(english, "DH AH SIL K AH N UH R IY SIL"))
    assert "canary" in [result.words[1].text, *alternatives(result)[1]]


@pytest.mark.parametrize("name", ["Thandiwe", "Kaylani", "Haruto", "Chinedu", "Folake", "Tendai"])
def test_a_new_name_is_not_taken_for_a_known_word(english, name):
    word = english.decode(fake_logits(f"tell {name} to come", english)).words[1]
    assert (word.text, word.guessed) == (name.lower(), True)


def test_no_negation_is_offered_for_a_guess(english):
    sounds = english.model.tokens.pronunciation(["N", "OW", "B", "AE", "D", "IY"])[:-1]
    assert "nobody" not in dict(english.model.offers(sounds))


def test_the_letters_of_an_unknown_acronym_are_written_in_capitals(english):
    assert english.decode(frames_of(english, "AY SIL HH AE V SIL S IY EH M T IY SIL")).text == "i have CMT"
