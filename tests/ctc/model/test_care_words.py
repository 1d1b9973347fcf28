"""The bundled model's words of daily care, from sounds that are written out here."""

import pytest

from phonebeam import Decoder, fake_logits
from toy import clean, require

THE = "DH AH SIL"
I_HAVE = "AY SIL HH AE V SIL"


@pytest.mark.parametrize(
    ("sounds", "display"),
    [
        (f"{I_HAVE} EY EH L EH S", "I have ALS."),
        (f"{I_HAVE} EY SIL EH L SIL EH S", "I have ALS."),
        (f"{I_HAVE} EH M SIL EH S", "I have MS."),
        (f"{THE} IY AA R", "The ER."),
        (f"IH N SIL {THE} AY SIL S IY SIL Y UW", "In the ICU."),
        ("AY SIL S IY SIL Y UW", "I see you."),
        (f"T EH L SIL AH S SIL AH B AW T SIL {THE} Y UW EH S", "Tell us about the US."),
        ("OW SIL K EY", "Okay."),
        (f"{THE} B AY P AE P", "The BiPAP."),
        (f"{THE} R IH L Y AH Z OW L", "The riluzole."),
        ("M AY SIL HH IY R IH NG SIL EY D Z", "My hearing aids."),
        ("AY SIL D OW N T", "I don't."),
        ("AY SIL W AA N T SIL AH SIL T IY", "I want a tea."),
        ("AY SIL G AA T SIL AH SIL B IY SIL IH N SIL M AE TH", "I got a B in math."),
        ("B AY", "Bye."),
        ("N IY", "Knee."),
        ("P IY", "Pee."),
    ],
)
def test_clear_sounds_give_the_usual_word(english, sounds, display):
    frames = clean(english, " _ ".join([*sounds.split(), "SIL"]), peak=14.0).repeat(2, axis=0)
    assert english.decode(frames, columns="model").display == display


@pytest.mark.parametrize("word", ["usage", "also", "eric", "ivy", "joke"])
def test_an_acronym_does_not_break_a_spelled_word(english, word):
    logits = fake_logits(f"it is spelled {'-'.join(word.upper())}", english)
    assert english.decode(logits).text == f"it is spelled {word}"


def test_neither_chat_nor_a_heading_decides_a_words_capital(english):
    assert english.written("an american roofer took a milligram") == "An American roofer took a milligram."


def test_a_text_in_capitals_has_no_acronyms(english):
    assert (fake_logits("WHO WILL HELP US?", english) == fake_logits("who will help us", english)).all()
    logits = fake_logits("help us", english)
    assert english.decode(fake_logits("in the US.", english)).text == "in the US"
    assert Decoder.load(lexicon=["HELP", "US", "BUS"]).decode(logits, columns="model").text == "HELP US"


def test_flashlights_own_lm_scores_an_acronym_as_its_twin(english):
    native_lm = require("phonebeam.ctc.engines.flashlight_model").build_lexicon(english.model).native_lm
    peer = require("kenlm").Model(str(english.model.ngram.path))
    for word in ("US", "us", "ER", "water"):
        _, score = native_lm.score(native_lm.start(False), english.model.lexicon.find(word))
        assert score == pytest.approx(peer.score(word.lower(), eos=False), abs=1e-4)
