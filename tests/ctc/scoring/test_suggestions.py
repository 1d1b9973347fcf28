import json
import pickle
import string

import numpy as np
import pytest

from phonebeam import Decoder, LogitsError, OptionError, Result, fake_logits, with_text
from toy import clean, write_model

CAN = "AY | K AE N | S T AE N D | IH T"


def applied(result, suggestion):
    words = result.text.split()
    return " ".join([*words[: suggestion.first], suggestion, *words[suggestion.end :]])


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    words = {"a": "A", "ab": "A B", "bad": "B A D", "bed": "B E D", "cab": "C A B", "dab": "D A B", "deed": "D E E D"}
    words |= {"abed": "A B E D", "ed": "E D"}
    scores = dict(zip(words, np.linspace(-1, -2.5, len(words)).round(2), strict=True))
    bigrams = {"dab deed": -0.1, "cab ed": -0.2}
    return Decoder.load(write_model(tmp_path_factory.mktemp("toy"), words, scores, bigrams=bigrams))


@pytest.mark.parametrize("seed", range(4))
def test_single_words_come_in_the_order_of_their_whole_sentences_scores(toy, seed):
    frames = clean(toy, "C A B SIL _ B A D _ SIL D E _ E D SIL", 7)
    frames += np.random.default_rng(seed).normal(0, 0.7, frames.shape)
    result = toy.decode(frames, columns="model")
    assert result.text == "cab bad deed"
    suggestions = toy.suggest(frames, result, 1, 100, columns="model")
    single = [text for text in suggestions if (text.first, text.end) == (1, 2) and " " not in text]
    assert len(single) >= 6
    scores = [item.score for item in toy.score(frames, [applied(result, text) for text in single], columns="model")]
    assert scores == sorted(scores, reverse=True)


def test_two_words_for_one_and_one_for_two(toy):
    frames = clean(toy, "C A B SIL A _ B E D SIL", 6)
    result = toy.decode(frames, columns="model")
    assert result.text == "cab abed"
    assert "cab a bed" in [applied(result, text) for text in toy.suggest(frames, result, 1, columns="model")]
    frames = clean(toy, "C A B SIL A SIL B E D SIL", 6)
    result = toy.decode(frames, columns="model")
    assert result.text == "cab a bed"
    for index in (1, 2, slice(1, 3)):
        assert "cab abed" in [applied(result, text) for text in toy.suggest(frames, result, index, columns="model")]


@pytest.mark.parametrize(
    ("said", "opposite"), [("I can stand it", "can't"), ("I can't stand it", "can"), ("I could go", "couldn't")]
)
def test_an_exactly_heard_verb_gets_its_opposite(english, said, opposite):
    logits = fake_logits(said, english)
    result = english.decode(logits)
    suggestions = english.suggest(logits, result, 1)
    assert opposite in suggestions
    assert len(set(suggestions)) == 6
    assert result.words[1].text not in suggestions


def test_the_search_itself_may_change_a_negation(english):
    logits = fake_logits("I never go", english)
    result = english.decode(logits, hotwords=["Nevver Moor"])
    assert "ever" in english.suggest(logits, result, 1)


def test_every_form_of_input_gives_the_same_suggestions(english):
    logits = fake_logits("I want some water", english, 1.0)
    result = english.decode(logits)
    expected = english.suggest(logits, result, 3)
    session = english.session()
    for chunk in np.array_split(logits, 5):
        session.feed(chunk)
    assert english.suggest(logits, session.finish(), 3) == expected
    assert english.suggest(np.roll(logits, -2, axis=1)[:, [*range(39), 40, 39]], result, 3) == expected
    assert english.suggest(logits.tolist(), Result.from_dict(result.to_dict()), np.int64(3)) == expected
    assert english.suggest(np.pad(logits, ((0, 9), (0, 0))), result, 3) == expected


def test_a_word_too_short_to_show_its_column_order_is_read_as_its_session_read_it(english):
    order = [0, *range(2, 41), 1]
    session = english.session()
    session.finish(fake_logits("I would like a glass of water", english)[:, order])
    for path in ("_ AY _", "_ N OW _", "_ B IY _", "_ T UW _"):
        frames = clean(english, path)
        result = session.finish(frames[:, order])
        assert english.suggest(frames[:, order], result, 0) == english.suggest(frames, result, 0, columns="model")


def test_strings_and_merged_models(english):
    assert "can't" in english.suggest(CAN, english.decode_phonemes(CAN), 1)
    # Only the last model heard the rival, and its frames run at another rate.
    outputs = [fake_logits("I can stand it", english), None, "AY | K AE N | S T R AE P T | IH T"]
    result = english.decode_merged(outputs)
    assert result.text == "i can stand it"
    assert "strapped" in english.suggest(outputs, result, 2)
    assert "strapped" not in english.suggest(outputs[0], result, 2)


def test_a_guess_gets_real_words_and_a_hotword_is_offered(english):
    logits = fake_logits("the kanerry sings", english)
    result = with_text(english.decode(logits), "the kanerry sings")
    assert "canary" in english.suggest(logits, result, 1)
    logits = fake_logits("call Martha now", english)
    result = english.decode(logits)
    assert "Marfa" in english.suggest(logits, result, 1, hotwords=["Marfa"])


def test_a_corrected_result_keeps_the_users_words_and_a_gap_gets_the_missing_one(english):
    logits = fake_logits("I want some cold water", english)
    result = with_text(english.decode(logits), "I want \N{GRINNING FACE} old waiter")
    assert english.suggest(logits, result, 4)[0] == "water"
    assert all((text.first, text.end) == (3, 4) for text in english.suggest(logits, result, 3))
    shorter = with_text(english.decode(logits), "I want cold water")
    assert applied(shorter, english.suggest(logits, shorter, slice(2, 2))[0]) == "i want some cold water"


def test_letters_without_a_lexicon():
    decoder = Decoder.load(tokens=["BLANK", "|", *string.ascii_lowercase])
    frames = clean(decoder, "a | c a t | r a n")
    frames[3, decoder.tokens.index("u")] = 10
    assert decoder.suggest(frames, decoder.decode(frames), 1)[0] == "cut"


@pytest.mark.slow
def test_the_flashlight_engine(english, english_flashlight):
    result = english_flashlight.decode_phonemes(CAN)
    assert english_flashlight.suggest(CAN, result, 2)[:3] == english.suggest(CAN, result, 2)[:3]


def test_the_llm_reads_the_context_that_the_result_had(with_llm):
    phonemes = "W EH R | IH Z | DH AH | S IY L"
    contexts = {
        "sail": "The boat needs its sail. We must raise the sail.",
        "sale": "The shop has a sale. I love a good sale.",
    }
    for word, context in contexts.items():
        result = with_text(with_llm.decode_phonemes(phonemes, context=context), "where is the seal")
        suggestions = with_llm.suggest(phonemes, result, 3, 30)
        assert next(text for text in suggestions if text in contexts) == word


def test_a_suggestion_is_a_text_and_bad_arguments_are_named(english):
    result = english.decode_phonemes(CAN)
    [suggestion] = english.suggest(CAN, result, 2, 1)
    copy = pickle.loads(pickle.dumps(suggestion))
    assert (copy, copy.first, copy.end) == (json.loads(json.dumps(suggestion)), 2, 3)
    for index in (4, -1, 1.0, "1", None, slice(2, 1), slice(0, 4), slice(1, None)):
        with pytest.raises(OptionError, match="has 4 words"):
            english.suggest(CAN, result, index)
    with pytest.raises(OptionError, match="count"):
        english.suggest(CAN, result, 1, 0)
    with pytest.raises(LogitsError, match="decoded from"):
        english.suggest("HH AY", result, 1)
