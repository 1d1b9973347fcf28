import numpy as np
import pytest

from phonebeam import OptionError, fake_logits
from phonebeam.text.normalising import spoken_words
from phonebeam.text.sentences import split_sentences


@pytest.mark.parametrize(
    ("written", "spoken"),
    [
        ("\u201cI can\u2019t,\u201d said Dr. Zoë\u2014well-known.", "i can't said doctor zoe well known"),
        ("cant wont lets", "cant wont lets"),
        ("1,200 or 3.5%", "one thousand two hundred or three point five percent"),
        (
            "the 21st of 1984, 1905, 1900, 2005",
            "the twenty first of nineteen eighty four nineteen oh five nineteen hundred two thousand five",
        ),
        ("007", "zero zero seven"),
    ],
)
def test_text_becomes_spoken_words(written, spoken):
    assert " ".join(spoken_words(written)) == spoken


def test_titles_and_initials_do_not_end_a_sentence():
    assert split_sentences("Mr. J. Smith left. So did I. Why?") == ["Mr. J. Smith left", "So did I", "Why?"]


def test_fake_logits_are_seeded_and_decode_to_their_text(english):
    logits = fake_logits("I need 2 more, please!", english, 1.5, seed=3)
    assert english.decode(logits).text == "i need two more please"
    assert np.array_equal(logits, fake_logits("I need 2 more, please!", english, 1.5, seed=3))
    assert (logits - fake_logits("I need 2 more, please!", english, 0)).std() == pytest.approx(1.5, rel=0.1)
    assert not np.array_equal(logits, fake_logits("I need 2 more, please!", english, 1.5, seed=4))
    with pytest.raises(OptionError, match="noise_std"):
        fake_logits("no", english, -1)
