import pickle
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from phonebeam import (
    Conventions,
    Hypothesis,
    Result,
    ScoreParts,
    Status,
    Word,
    display_replacements,
    display_words,
    fake_logits,
    with_choice,
    with_text,
)
from phonebeam.text.display import SentenceStyle
from phonebeam.text.names import count_names


@pytest.mark.parametrize(
    "written",
    [
        *("How are you?", "What time is it?", "Can I go?", "Don't I know Anna?", "Who called?", "What's that?"),
        *("What a day.", "When I am home.", "Do it now.", "Have the soup.", "Will is here.", "I'm with Anna.", "दिन"),
    ],
)
def test_a_sentence_gets_its_capitals_and_ending(written):
    assert SentenceStyle({"anna": "Anna"}).written(written.lower().rstrip(".?")) == written


def test_other_languages_and_models_that_punctuate_are_left_alone():
    assert SentenceStyle({}, is_english=False).written("is it i gatti") == "Is it i gatti."
    assert SentenceStyle({}).written("Well, OK!") == "Well, OK!"


@given(st.lists(st.sampled_from(["a", "B", "c,", "-", "Dee!"]), max_size=6))
def test_typed_text_is_shown_as_typed_with_a_timed_word_for_each(typed):
    words = tuple(Word(text, 10 * index + 2, 10 * index + 8, 0.5) for index, text in enumerate("abc"))
    result = with_text(Result("a b c", words, (), Status.OK, 30), "  ".join(typed))
    assert result.display.split() == typed and [word.text for word in result.words] == result.text.split()
    times = [time for word in result.words for time in word[1:3]]
    assert len(result.words) == len(typed) and times == sorted(times)


@pytest.mark.parametrize(
    "written",
    ["I love New York's parks.", "We flew to Little Rock.", "I found a little rock.", "It is new."],
)
def test_a_name_of_several_words_gets_its_capitals(written):
    style = SentenceStyle({"york": "York", "new york": "New York", "little rock": "Little Rock"})
    assert style.written(written.lower().rstrip(".")) == written


def test_names_are_counted_where_they_nearly_always_have_capitals():
    travel = [
        "We like New Bern and the Red Cross, and a new red cross of wood.",
        *["I saw New Bern, the Red Cross."] * 3,
    ]
    films = [*["We saw Bad Boys."] * 20, "The bad news got to the boys.", "So bad, those boys.", "Too bad, you boys."]
    assert count_names([travel, films], iter) == ["New Bern"]


@pytest.mark.parametrize(
    ("said", "written"),
    [
        ("i need a c m t test", "I need a CMT test."),
        ("in the u k i think", "In the UK I think."),
        ("an i v for me", "An IV for me."),
        ("i i want it", "I I want it."),
    ],
)
def test_letters_become_an_acronym(said, written):
    assert SentenceStyle({}).written(said) == written


@pytest.mark.parametrize(
    ("said", "written"),
    [
        ("hi comma new paragraph come at seven thirty period are you there", "Hi,\n\nCome at 7:30. Are you there?"),
        ("he said open quote go close quote exclamation mark", "He said \u201cgo\u201d!"),
        ("at five p m full stop then rest", "At 5 p.m. Then rest."),
        ("my period is late", "My period is late."),
        ("a long period of rest comma", "A long period of rest,"),
        ("new paragraph", "\n\n"),
        ("Hello, comma, how are you? Question mark.", "Hello, how are you?"),
    ],
)
def test_spoken_punctuation_acts_only_when_it_is_on(said, written):
    assert SentenceStyle({}, spoken_punctuation=True).written(said) == written
    assert len(SentenceStyle({}).written(said).split()) >= len(said.split()) - 1


@pytest.mark.parametrize(
    ("said", "form", "written"),
    [
        ("well it is three dollars fifty cents", "Well, it is $3.50!", "Well, it is $3.50!"),
        ("well it is three dollars fifteen cents", "Well, it is $3.50.", "Well, it is $3.15."),
        ("it is nineteen ninety nine", "It is 1999.", "It is 1999."),
        ("so the u s has one hundred twenty", "The US has 20.", "So the US has 120."),
        ("mister ash is twenty five isn't he", "Mr. Ash is twenty-five, isn't he?", "Mr. Ash is 25, isn't he?"),
        ("tell McKay yes", 'Tell Mckay, "yes".', 'Tell McKay, "yes".'),
        ("a - b", "A 11 b.", "A - B."),
        ("we'll go", "Well go.", "We'll go."),
        ("hello", "\u041f\u0440\u0438\u0432\u0435\u0442", "Hello."),
    ],
)
def test_a_models_own_form_is_kept_where_it_agrees(said, form, written):
    assert SentenceStyle({}).written(said, form) == written


def test_a_models_digits_give_way_to_the_option():
    assert SentenceStyle({}, numbers_as_words=True).written("yes twenty five", "Yes, 25.") == "Yes, twenty five."


def test_a_display_word_knows_its_spoken_words_and_frames(english):
    result = english.decode(fake_logits("Take 5 ml for $1.5 million on March 22, 1837.", english, 0))
    assert result.display == "Take 5 ml for $1.5 million on March 22, 1837."
    said = {word.text: result.words[word.first : word.end] for word in display_words(result)}
    assert [word for words in said.values() for word in words] == list(result.words)
    assert [word.text for word in said["ml"] + said["on"] + said["22,"]] == ["milliliters", "on", "twenty", "second"]
    assert display_words(result)[-1][3:5] == (result.words[-3].start, result.words[-1].end)
    assert display_words(Result.from_dict(result.to_dict())) == display_words(result)


def test_a_correction_keeps_the_spoken_words_and_teaches_no_digits(english):
    result = english.decode(fake_logits("Give John 15 mg at 7:30.", english, 0))
    corrected = with_text(result, "Give Joan 15 mg at 7:30.")
    assert corrected.words[2:] == result.words[2:]
    assert with_text(result, "Give John 50 ml at 7:30.").text == "give john fifty milliliters at seven thirty"
    lessons = english.session().learn(result, corrected.display)
    assert lessons and all("joan" in lesson.text.lower() for lesson in lessons)


def test_rivals_and_choices_are_written_like_the_result():
    texts = ["well it is fifteen dollars", "well it is fifty dollars"]
    words = tuple(Word(text, index, index + 1, 0.5) for index, text in enumerate(texts[0].split()))
    nbest = tuple(Hypothesis(text, 0, ScoreParts(0, 0, 0, 0, 0)) for text in texts)
    result = Result(texts[0], words, nbest, Status.OK, 5, written="Well, it is $15.")
    assert display_replacements(result) == [[], [], [], [(3, 4, "$50")]]
    assert with_choice(result, 1).display == "Well, it is $50."
    in_words = replace(result, written="Well it is fifteen dollars.", conventions=Conventions(numbers_as_words=True))
    assert with_choice(in_words, 1).display == "Well it is fifty dollars."


def test_the_options_reach_a_result_and_it_pickles_as_text(english):
    logits = fake_logits("twenty five comma please", english, 0)
    decoder = english.with_options(numbers_as_words=True, spoken_punctuation=True)
    pickled = pickle.dumps(decoder.decode(logits))
    assert pickle.loads(pickled).display == "Twenty five, please." and b"SentenceStyle" not in pickled
    assert english.decode(logits).display == "25 comma please."


def test_fake_logits_say_a_hotword_as_it_is_given(english):
    hotwords = {"Caoimhe": {"pronunciation": "K W IY V AH"}}
    logits = fake_logits("Tell Caoimhe, and Caoimhe's dog.", english, hotwords=hotwords)
    assert english.decode(logits, hotwords=hotwords).display == "Tell Caoimhe and Caoimhe's dog."
