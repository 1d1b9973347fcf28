"""A word that is said in full is written in full, and a written abbreviation is read out."""

import pytest

from phonebeam import Decoder, fake_logits, spoken_words
from phonebeam.text.abbreviations import READ_IN_FULL, SAID_AS_WRITTEN
from phonebeam.training import Corpus, Recipe, train_lm


def test_no_full_form_comes_out_abbreviated(english):
    for short, full in (READ_IN_FULL | SAID_AS_WRITTEN).items():
        result = english.decode(fake_logits(full, english, noise_std=0))
        assert short not in result.text.split()


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ("Turn on the television.", "turn on the television"),
        ("Turn on the TV.", "turn on the tv"),
        ("I need a CT scan.", "i need a ct scan"),
        ("street", "street"),
        ("Main St.", "main street"),
        ("We walked down Main St. to St. Paul's.", "we walked down main street to saint paul's"),
        ("Mr. Smith Jr. climbed Mt. Everest.", "mister smith junior climbed mount everest"),
    ],
)
def test_a_sentence_comes_back_as_it_is_said(english, written, said):
    assert english.decode(fake_logits(written, english, noise_std=0)).text == said


@pytest.mark.parametrize(
    ("written", "spoken"),
    [
        ("42nd St., New York", "forty second street new york"),
        ("It is on Elm St. Then turn left.", "it is on elm street then turn left"),
        ("main st runs north", "main street runs north"),
        ("visit St Louis", "visit saint louis"),
        ("WE WENT TO ST LOUIS", "we went to saint louis"),
        ("the 1st floor", "the first floor"),
    ],
)
def test_its_neighbours_tell_a_street_from_a_saint(written, spoken):
    assert spoken_words(written) == spoken.split()


@pytest.mark.slow
def test_a_model_that_is_trained_with_cmudicts_entries_does_the_same(tmp_path):
    (tmp_path / "words.dict").write_text(
        "the DH AH0\nmain M EY1 N\nstreet S T R IY1 T\nst S T R IY1 T\nst(2) S EY1 N T\n"
        "tv T IY1 V IY1\ntv(2) T EH2 L AH0 V IH1 ZH AH0 N\ntelevision T EH1 L AH0 V IH2 ZH AH0 N\n"
    )
    (tmp_path / "text.txt").write_text("The TV.\n" * 20 + "Main St.\n" * 20 + "The television.\n")
    train_lm(Recipe((Corpus((tmp_path / "text.txt",)),), lexicon=tmp_path / "words.dict"), tmp_path / "model")
    decoder = Decoder.load(tmp_path / "model")
    for text in ("the television", "the tv", "main street"):
        assert decoder.decode(fake_logits(text, decoder, noise_std=0)).text == text
