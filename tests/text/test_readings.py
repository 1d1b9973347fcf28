import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from phonebeam import Normaliser, spoken_words
from phonebeam.text.display import SentenceStyle
from phonebeam.training import word_error_rate
from phonebeam.training.error_rates import word_errors

READINGS = {
    "See you at 4:05 pm.": "see you at four o five pm|see you at four zero five p m|see you at four oh five pm",
    "At 4:05PM, or 9 a.m.": "at four o five pm or nine am",
    "At 4:00 pm": "at four pm|at four o'clock p m",
    "at four oh five p m": "at four oh five pm",
    "It is $3.50": "it is three dollars and fifty cents|it is three dollars fifty",
    "Take 105 ml, then 0.25mg": "take a hundred and five millilitres then point twenty five m g",
    "Room 205 on March 3, 2010": "room two oh five on march three two thousand and ten",
    "Call 555-1234 about the MRI": "call double five five twelve thirty four about the m r i",
    "The U.S.A. is on TV": "the usa is on t v",
}
# Each has this many wrong words.
MISTAKES = [
    ("at 4:05 pm", "at four oh six pm", 1),
    ("at 4:05 pm", "at four oh five am", 1),
    ("at 4:05 pm", "at four five pm", 1),
    ("at 4:05 pm", "at four oh five", 1),
    ("take 5 mg", "take five micrograms", 1),
    ("I have 5 cats", "i have five cat", 1),
    ("I have 5 cats", "i have fifth cats", 1),
    ("on the 5th day", "on the five day", 1),
    ("I have 12 cats", "i have one two cats", 2),
    ("room 203", "room twenty three", 2),
    ("$3.05", "three dollars fifty", 2),
    ("£5.50", "five pounds fifty cents", 1),
    ("$2.5 million", "two point five dollars dollars", 1),
    ("it is 100 and 5", "it is a hundred five", 1),
    ("one hundred five", "a hundred and five", 2),
    ("spell it c a t", "spell it cat", 3),
    ("GIVE US THE CAT", "give u s the c a t", 5),
    ("but WE'RE here [NOISE]", "but were here noise", 2),
    ("I need an MRI", "i need an m r", 1),
]


@pytest.mark.parametrize("reference", READINGS)
def test_no_way_to_read_a_reference_is_an_error(reference):
    texts = READINGS[reference].split("|")
    assert word_error_rate([reference] * len(texts), texts) == 0


@pytest.mark.parametrize(("reference", "text", "errors"), MISTAKES)
def test_another_value_or_word_stays_an_error(reference, text, errors):
    assert word_errors(reference, text) == errors


WORDS = """at in room call take the of march a and point double oh o zero one two five twelve twenty thirty hundred
thousand million third am pm p m t v dollars dollar cents percent milligram millilitres mg to over o'clock"""


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(WORDS.split()), min_size=1, max_size=8).map(" ".join))
def test_a_text_has_no_error_against_its_own_written_form(text):
    assert word_errors(SentenceStyle({}).written(text), text) == 0


def test_other_languages_have_one_reading():
    assert word_errors("die TV", "die t v", Normaliser(is_english=False)) == 2
    assert spoken_words("4:05 pm") == ["four", "oh", "five", "p", "m"]
