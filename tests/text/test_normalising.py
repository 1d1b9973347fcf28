import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from phonebeam import Normaliser, spoken_words


@pytest.mark.parametrize(
    ("written", "spoken"),
    [
        ("$40,000 or $1", "forty thousand dollars or one dollar"),
        (
            "$3.50, £0.01, 5€, $1984",
            "three dollars fifty cents one penny five euros one thousand nine hundred eighty four dollars",
        ),
        ("$1.5 million, $5k and $2 more", "one point five million dollars five thousand dollars and two dollars more"),
        ("3:30, 9:05 a.m., 7:00, 15:00, 8pm", "three thirty nine oh five a m seven o'clock fifteen hundred eight p m"),
        (".5, -0.25, 1.2.3. I am 5.", "point five minus zero point two five one point two point three i am five"),
        ("March 3, 2021 or the 4th of July", "march third twenty twenty one or the fourth of july"),
        ("2021-12-01, Jan. 5", "december first twenty twenty one january fifth"),
        (
            "12/25/1999 25.12.1999",
            "december twenty fifth nineteen ninety nine the twenty fifth of december nineteen ninety nine",
        ),
        ("1/2/2005, they march 20 miles", "one two two thousand five they march twenty miles"),
        ("1½ cups, 3/4, 24/7", "one and a half cups three quarters twenty four seven"),
        ("the 1990s, '80s", "the nineteen nineties eighties"),
        ("5-10 mg, 1 kg, 20°C, 5G", "five to ten milligrams one kilogram twenty degrees celsius five g"),
        ("555-0123, #1, covid-19", "five five five zero one two three number one covid nineteen"),
        ("\x1b[32m<b>it&#39;s</b>&nbsp;R&D\x1b[0m", "it's r and d"),
        ("Call 911. OK? O.K., alright, A vs. B", "call nine one one okay okay all right a versus b"),
        (
            "$911, 120/80, 2 mg/kg",
            "nine hundred eleven dollars one hundred twenty over eighty two milligrams per kilogram",
        ),
        ("C++ and C#", "c plus plus and c sharp"),
        ("<s> a <unk> b [noise] </s> 3 < 4", "a b three four"),
        ("दिन दान мой", "दिन दान мой"),
    ],
)
def test_english_as_it_is_written(written, spoken):
    assert " ".join(spoken_words(written)) == spoken


@pytest.mark.parametrize(
    ("lexicon", "written", "words"),
    [
        ("el él esta está", "¿ÉL está? Papá, Dr. 2 %", "él está papá dr 2"),
        ("maße masse", "Maße MASSE", "maße masse"),
        ("दिन दान", "दिन, दान।", "दिन दान"),
        ("ılık iyi", "ILIK İyi", "ılık iyi"),  # noqa: RUF001
        ("ik heb twee", "Ik héb 2", "ik heb 2"),
        ("the you café", "The 2 cafés", "the two cafes"),
    ],
)
def test_the_lexicon_decides(lexicon, written, words):
    normaliser = Normaliser.for_lexicon(lexicon.split(), has_english_sounds=False)
    assert normaliser(written) == normaliser(unicodedata.normalize("NFD", written)) == words.split()


def test_an_english_lexicon_can_tell_two_words_apart():
    normaliser = Normaliser.for_lexicon([*map(str, range(500)), "resume", "résumé", "café"], has_english_sounds=True)
    assert normaliser("Résumé resume café") == ["résumé", "resume", "cafe"]


@given(st.lists(st.sampled_from([*"0123459$£.,:/- '½", "May", "st", "pm", "kg", "é"]), max_size=14).map("".join))
def test_no_digit_is_left_and_normalising_twice_changes_nothing(text):
    words = spoken_words(text)
    assert not any(map(str.isdigit, "".join(words))) and spoken_words(" ".join(words)) == words
