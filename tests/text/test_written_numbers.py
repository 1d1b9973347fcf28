import re

import inflect
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from no_quantity import TRAPS
from phonebeam import spoken_words
from phonebeam.text.display import SentenceStyle
from phonebeam.text.number_names import cardinal_name, ordinal_name
from phonebeam.text.reading_back import reads_as

STYLE = SentenceStyle({})
# Each of these is what its own spoken words give.
BOTH_WAYS = """
It costs $3.50.|$5.05.|$1.|It was $2.5 million.|$150,000.|£5.50.|€25.|50 cents.|90 pounds.|It is 5 to 10 dollars.
Take 5 ml.|1 mg.|0.25 mg.|5 to 10 mg.|10 units.|98.6°F.|60 mph.|50%.|It is minus 5 degrees.|5 no 6 ml.|5 foot 11.
March 22, 1837.|On May 1.|The 4th of July.|In June 2021.|June 21, 2020.|In 1984.|In 1905.|The 1990s.|In 2005.
From 1990 to 1995.|In 2019 people left.|In May.|My 21st birthday.|The 19th century.|They march 20 miles.
At 7:30.|At 5 p.m.|Is it 9:05 a.m.?|7 o'clock.|From 7:30 to 8:30.|Set an alarm for 6:45.|The 2:30 show.
Call 911.|My number is 555-0123.|Call 1-800-555-1200.|My pin is 1234.|The zip code is 94305.|1242 main street.
I am 25 years old.|2,000 people.|1,200,000.|2 million.|Between 100 and 200.|The first 20 minutes.|Room 5.
"""
# Each has more than one reading, or none.
UNCLEAR = """
take two five milligram tablets|take twenty five milligram tablets|take two hundred milligram tablets
fifteen fifty milligrams|one fifty milligrams|five oh milligrams|two three two milligrams|two or three hundred dollars
at that point five milligrams was enough|at one point five people left|half a million dollars|twenty one dollar bills
it costs nineteen ninety nine|it costs three fifty|bake at three fifty|my sugar was at one thirty|a dollar fifty
in fifteen twenty minutes|a twenty second delay|twenty two thirds|ten eleven twelve|five four three two one
seven eight six|call me in two three four days|twenty past five|a few hundred people|two hundred three hundred
give me twenty first|after nine eleven|call me twenty thirty times|in june second graders rest|i have two dogs
at twenty hundred local time|fifteen hundred hours|it was twenty one hundred
the number was two hundred sixteen two hundred sixteen|twenty tens
between two hundred and fifty thousand dollars|between seven hundred and one thousand two hundred
"""


def cases(text):
    return re.split(r"[|\n]", text.strip())


@pytest.mark.parametrize("written", cases(BOTH_WAYS))
def test_writing_and_reading_agree(written):
    assert STYLE.written(" ".join(spoken_words(written))) == written


@pytest.mark.parametrize(
    ("said", "written"),
    [
        ("three dollars and fifty cents", "$3.50."),
        ("three dollars fifty", "$3.50."),
        ("a hundred and one", "101."),
        ("twenty five hundred dollars", "$2,500."),
        ("a twenty five milligram tablet", "A 25 mg tablet."),
        ("take point five millilitres", "Take 0.5 ml."),
        ("one twenty over eighty", "120 over 80."),
        ("room two oh five", "Room 205."),
        ("two thousand and ten", "2010."),
        ("at five am", "At 5 a.m."),
        ("call double five five twelve thirty four", "Call 555-1234."),
        ("i love Twenty One Pilots", "I love Twenty One Pilots."),
        ("twenty five, please", "Twenty five, please."),
    ],
)
def test_other_ways_to_say_a_number(said, written):
    assert STYLE.written(said) == written


def test_what_is_unclear_or_no_quantity_stays_in_words():
    for text in [*cases(UNCLEAR), *TRAPS]:
        words = spoken_words(text)
        assert STYLE.written(" ".join(words))[:-1].lower().split() == words


def test_numbers_can_stay_in_words():
    style = SentenceStyle({}, numbers_as_words=True)
    assert style.written("take five milliliters on may fifth") == "Take five milliliters on May fifth."


@settings(derandomize=True)
@given(st.integers(11, 999) | st.integers(11, 10**11))
def test_a_number_keeps_the_value_that_another_library_spelled(number):
    engine = inflect.engine()
    name = engine.number_to_words(number, andword="")
    assert cardinal_name(number).split() == re.findall(r"\w+", name)
    assert ordinal_name(number).split() == re.findall(r"\w+", engine.ordinal(name))
    said = " ".join(re.findall(r"\w+", engine.number_to_words(number)))
    digits, _, scale = STYLE.written(f"{said} steps").removesuffix(" steps.").partition(" ")
    assert int(digits.replace(",", "")) * {"": 1, "million": 10**6, "billion": 10**9}[scale] == number


WORDS = "one two five oh twelve twenty fifty hundred million second a point at in may to dollars cents milligrams p m"


@settings(derandomize=True, max_examples=300)
@given(st.lists(st.sampled_from(WORDS.split()), min_size=1, max_size=8))
def test_no_word_is_lost_and_no_digit_is_invented(words):
    written = STYLE.written(" ".join(words))
    digits = {"one": "1", "two": "2", "five": "5", "twelve": "12", "twenty": "2", "fifty": "5", "second": "2"}
    said = "".join(digits.get(word, "") for word in words)
    read = "".join(digits.get(word, "") for word in re.findall("[a-z]+", written.lower()))
    shown = re.sub("[^1-9]", "", written)
    assert sorted(shown + read) == sorted(said + "1" * (len(shown + read) - len(said)))  # "a hundred" has a 1
    assert len(written.split()) <= len(words)


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ("203", "twenty three"),
        ("2003", "two hundred three"),
        ("5 mg", "five micrograms"),
        ("$3.05", "three dollars fifty"),
        ("15", "fifty"),
        ("2.5", "twenty five"),
        ("7:30 a.m.", "seven thirty p m"),
    ],
)
def test_reading_back_refuses_another_value(written, said):
    assert not reads_as(written, said.split())
