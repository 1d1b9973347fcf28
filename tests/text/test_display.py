import pytest
from hypothesis import given
from hypothesis import strategies as st

from phonebeam import Result, Status, Word, with_text
from phonebeam.text.display import SentenceStyle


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
