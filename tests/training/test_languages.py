"""A model of another language, from its text alone. The phones are espeak-ng's."""

import pytest

from phonebeam import Decoder, MissingFileError, OptionError, TextError, fake_logits
from phonebeam.text.normalising import Normaliser
from phonebeam.training import Corpus, Recipe, train_lm

TEXT = """¿Dónde está mi teléfono? Tengo 25 años y vivo en Madrid con mi hermana María.
Quiero un vaso de agua, por favor. La cena es a las 8. Me duele la espalda.
El niño juega con el perro en el jardín. Mañana vamos al médico. Hace mucho calor hoy.
No quiero comer nada. Llama a mi madre. La casa tiene 3 ventanas. I no es una palabra.
"""


def trained(folder, text=TEXT, **settings):
    folder.mkdir(exist_ok=True)
    (folder / "text.txt").write_text(text, encoding="utf-8")
    train_lm(Recipe((Corpus((folder / "text.txt",)),), **settings), folder / "model")
    return folder / "model"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("es"), language="es")


def test_the_folder_is_a_whole_model_without_anything_english(folder):
    assert {path.name for path in folder.iterdir()} == {"tokens.txt", "lexicon.txt", "capitals.txt", "lm.arpa"}
    assert (folder / "capitals.txt").read_text(encoding="utf-8").split() == ["Madrid", "María"]
    assert "niño n i ɲ o SIL" in (folder / "lexicon.txt").read_text(encoding="utf-8")
    decoder = Decoder.load(folder)
    result = decoder.decode(fake_logits("Tengo 25 años y vivo en Madrid.", decoder))
    assert result.display == "Tengo veinticinco años y vivo en Madrid."
    for string in ("k j e ɾ o | a ɣ w a", "kjˈeɾo ˈaɣwa", "k j ˈe ɾ o a ɡ w a"):
        assert decoder.decode_phonemes(string).text == "quiero agua"
    assert decoder.decode_phonemes("ʎ a m a | a | p a l o m a", hotwords=["Paloma"]).text == "llama a Paloma"


def test_a_persons_text_joins_it_in_the_same_language(folder, tmp_path):
    decoder = Decoder.load(trained(tmp_path, "Quiero 2 guantes.\n" * 3, base=folder))
    assert decoder.decode_phonemes("d o s | ɡ w a n t e s").text == "dos guantes"
    assert decoder.normaliser("2") == ["dos"]


def test_given_tokens_are_kept_and_must_have_the_phones(folder, tmp_path):
    names = ["<pad>", *reversed((folder / "tokens.txt").read_text(encoding="utf-8").split()[2:]), "ʁ"]
    (tmp_path / "tokens.txt").write_text("\n".join(names), encoding="utf-8")
    decoder = Decoder.load(trained(tmp_path, language="es", tokens=tmp_path / "tokens.txt"))
    assert decoder.tokens == tuple(names)
    assert decoder.decode(fake_logits("me duele la espalda", decoder)).text == "me duele la espalda"
    (tmp_path / "tokens.txt").write_text("BLANK\nAA\nB\n")
    with pytest.raises(TextError, match="tokens lack phones"):
        trained(tmp_path / "other", language="es", tokens=tmp_path / "tokens.txt")


def test_a_wrong_language_or_a_missing_program_is_named(tmp_path, monkeypatch):
    with pytest.raises(OptionError, match="no language 'xx'"):
        trained(tmp_path, language="xx")
    with pytest.raises(TextError, match="cannot say most"):
        trained(tmp_path, "Где мой телефон?", language="es")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(MissingFileError, match="espeak-ng"):
        trained(tmp_path, language="es")


@pytest.mark.parametrize(
    ("language", "text", "words"),
    [
        ("es", "1.500 o 3,05", "mil quinientos o tres coma cero cinco"),
        ("es-419", "en 1984, 007", "en mil novecientos ochenta y cuatro cero cero siete"),
        ("fr", "21 ou 2 000", "vingt et un ou deux mille"),
        ("de", "Größe 42.", "größe zweiundvierzig"),
        ("la", "anno 42", "anno 42"),
    ],
)
def test_numbers_are_read_in_the_language(language, text, words):
    assert Normaliser.for_language(language)(text) == words.split()
