"""A list of words, with no pronunciations, as the lexicon of a model of sounds."""

import pytest

from phonebeam import Decoder, ModelError, fake_logits
from phonebeam.vocabulary.arpabet import SOUNDS, VOWELS
from phonebeam_app.web.state.own_model import OwnModel, model_files
from toy import write_model


def sounds(decoder):
    model = decoder.model
    entries = zip(model.lexicon.words, model.lexicon.pronunciations, strict=True)
    return {word: " ".join(model.tokens.spell(ways[0])) for word, ways in entries}


def test_listed_words_are_pronounced_and_no_others_are_written(english):
    decoder = Decoder.load(lexicon=["yes", "no", "my", "Zorblat", "thank you", "No", "2", "St. Paul"])
    assert set(sounds(decoder)) == {"yes", "no", "my", "Zorblat", "thank", "you", "two", "saint", "Paul"}
    assert decoder.decode(fake_logits("yes my zorblat no", english)).text == "yes my Zorblat no"
    assert set(decoder.decode(fake_logits("yet nose", english)).text.split()) <= set(sounds(decoder))


@pytest.mark.parametrize("text", ["yes\nno\nthank you\n", "yes, no, thank you", '# mine\r\n"yes",\r\nno\r\nthank you'])
def test_a_file_can_list_them(tmp_path, text):
    (tmp_path / "words.txt").write_text(text)
    expected = {"yes": "Y EH S", "no": "N OW", "thank": "TH AE NG K", "you": "Y UW"}
    assert sounds(Decoder.load(lexicon=tmp_path / "words.txt")) == expected


def test_the_app_tells_such_a_file_from_a_token_list(tmp_path, english):
    (tmp_path / "a.txt").write_text("yes\nno\nmy\n")
    (tmp_path / "b.txt").write_text("\n".join(english.model.tokens.names))
    files = model_files([str(tmp_path / "a.txt"), str(tmp_path / "b.txt")], hosted=False)
    assert sounds(OwnModel.from_files(files).with_engine("numba")) == {"yes": "Y EH S", "no": "N OW", "my": "M AY"}


@pytest.mark.parametrize("text", ["yes j ɛ s\nno n o\n", "yes\nmy\nno N OW\n"])
def test_a_faulty_lexicon_is_not_taken_for_a_list(tmp_path, text):
    (tmp_path / "words.txt").write_text(text, encoding="utf-8")
    with pytest.raises(ModelError, match="line 1"):
        Decoder.load(lexicon=tmp_path / "words.txt")


def test_tokens_can_mark_stress_or_lack_sounds():
    stressed = ["BLANK", "SIL", *sorted(SOUNDS - VOWELS), *(vowel + mark for vowel in sorted(VOWELS) for mark in "012")]
    assert sounds(Decoder.load(tokens=stressed, lexicon=["yes"])) == {"yes": "Y EH1 S"}
    with pytest.raises(ModelError, match="'yes' is said Y EH S"):
        Decoder.load(tokens=["BLANK", "SIL", "N", "OW"], lexicon=["no", "yes"])


def test_other_sounds_come_from_the_folders_lexicon(tmp_path):
    write_model(tmp_path, {"ja": "j a:", "nein": "n aI n", "doch": "d O x"})
    assert sounds(Decoder.load(tmp_path, lexicon=["ja", "nein"])) == {"ja": "j a:", "nein": "n aI n"}
    with pytest.raises(ModelError, match="'bitte' is not in the lexicon"):
        Decoder.load(tmp_path, lexicon=["ja", "bitte"])
