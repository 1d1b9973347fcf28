"""With another LM, neither its rarest word nor its scale lets a misspelling beat a word of the lexicon."""

import pytest

from phonebeam import Decoder, fake_logits
from toy import write_arpa


@pytest.fixture(scope="module")
def decoder(english, tmp_path_factory):
    """Its LM knows every second word, has no <unk>, and has one word far below the others."""
    path = tmp_path_factory.mktemp("lm") / "lm.arpa"
    unigrams = {word: -7.0 for word in english.model.lexicon.words[::2] if word != "primly"}
    write_arpa(path, unigrams | {"she": -2, "said": -2, "aardvark": -9.9}, unk=None)
    return Decoder.load(lm=path)


def test_a_word_that_the_lm_lacks_beats_a_guess_with_one_more_sound(decoder):
    tokens = decoder.model.tokens
    logits = fake_logits("she said primly", decoder, noise_std=0)
    after_m = (logits[:, tokens.id_of("M")] > 0).nonzero()[0][-1] + 1
    logits[after_m, tokens.id_of("AH")] = 12
    assert decoder.decode(logits).text == "she said primly"


def test_a_new_word_that_is_said_clearly_is_still_guessed(decoder):
    assert decoder.decode(fake_logits("she said zorblatine", decoder)).words[-1].guessed
