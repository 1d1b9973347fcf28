"""Both decoders together, with made-up frames and a scripted transducer."""

import numpy as np
import pytest
import torch

from phonebeam import Decoder, alternatives, fake_logits
from phonebeam.audio.encoder_states import StateKeepingStream
from phonebeam.audio.pooling.second_pass import TransducerPass
from phonebeam.ctc.session import set_second_pass
from phonebeam.transducer import TransducerDecoder
from stub_transducer import Scripted


def decode(decoder, said, written, hotwords=(), session=None, doubt=0.0):
    """The phonemes hear `said`, or with `doubt` partly the next of several texts. The transducer writes `written`."""
    texts = said.split("|")
    tokens = dict.fromkeys(f"▁{word}" for word in (*written.split(), *" ".join(texts).split()))
    model = Scripted(list(tokens), (1,))
    second_pass = TransducerPass(TransducerDecoder.load(model, beam_size=8))
    second_pass.states = model.frames(*({f"▁{word}": 9, 1: 0} for word in written.split()), {1: 0})
    frames = fake_logits(texts[0], decoder, 0, hotwords=hotwords)
    if doubt:
        frames = np.logaddexp(frames, fake_logits(texts[1], decoder, 0) + np.log(doubt))
    session = session or decoder.session(hotwords=hotwords, columns="model")
    set_second_pass(session, second_pass)
    return session.finish(frames)


@pytest.fixture(scope="module")
def decoder(english):
    return english.with_options(adapt=False)


def test_the_transducer_settles_a_doubt_and_the_phonemes_word_stays_a_rival(decoder):
    result = decode(decoder, "well i saw the cat|well i saw the cap", "Well, I saw the cap.", doubt=0.5)
    assert (result.text, result.display) == ("well i saw the cap", "Well, I saw the cap.")
    assert result.heard_by == (("phonemes", "well i saw the cat"), ("transducer", "Well, I saw the cap."))
    assert "cat" in alternatives(result)[4] and result.words[4].confidence < result.words[2].confidence
    assert all(sum(entry.parts) == pytest.approx(entry.score) for entry in result.nbest)


def test_words_keep_the_phonemes_times(decoder):
    alone = decoder.decode(fake_logits("open the window", decoder, 0))
    result = decode(decoder, "open the window", "Open the window.")
    assert [word[:3] for word in result.words] == [word[:3] for word in alone.words] and result.frames == alone.frames


@pytest.mark.parametrize(
    ("said", "written"),
    [
        ("i can't breathe", "I can breathe."),
        ("i do want it", "I don't want it."),
        ("it is not safe", "It is safe."),
        ("come here", "Come here, thank you very much."),
        ("good morning", "Guten Morgen zusammen."),
        ("yes", "Jaa."),
        ("yes", "?"),
    ],
)
def test_clear_sounds_stay_whatever_the_transducer_writes(decoder, said, written):
    assert decode(decoder, said, written).text == said


def test_where_the_phonemes_hear_nothing_there_are_no_words(decoder):
    session = decoder.session(columns="model")
    model = Scripted(["▁Yeah."], (1,))
    second_pass = TransducerPass(TransducerDecoder.load(model))
    second_pass.states = model.frames({"▁Yeah.": 20, 1: 0})
    set_second_pass(session, second_pass)
    assert session.finish(20 * np.eye(len(decoder.tokens))[[decoder.model.tokens.blank] * 30]).text == ""


@pytest.mark.parametrize(
    ("hotword", "written"),
    [("Kavita", "Ask Cavita now."), ("Kavita", "Ask cover to now."), ("Anaya Patel", "Ask Ania Patel now.")],
)
def test_a_hotword_that_the_phonemes_heard_replaces_its_stretch(decoder, hotword, written):
    result = decode(decoder, f"ask {hotword} now", written, [hotword])
    assert result.text == f"ask {hotword} now" == " ".join(word.text for word in result.words)


def test_a_hotword_leaves_a_clear_word_alone(decoder):
    assert decode(decoder, "i need some water", "I need some water.", {"Walter": 10}).text == "i need some water"


def test_a_suppressed_word_is_not_taken_from_the_transducer(decoder):
    assert "gray" not in decode(decoder, "it is grey", "It is gray.", {"gray": -10}).text
    assert "damn" not in decode(decoder, "oh damn it", "Oh damn it.", {"damn": -1000}).text


def test_a_lesson_overrules_the_transducer(decoder):
    session = decoder.session(columns="model")
    session.learn(decode(decoder, "call sean today", "Call Sean today.", session=session), "Call Shaughn today.")
    assert decode(decoder, "call sean now", "Call Sean now.", session=session).text == "call Shaughn now"


@pytest.mark.parametrize(
    ("said", "written"),
    [
        ("call nine one one", "Call 911."),
        ("it was in two thousand and five", "It was in 2005."),
        ("it was in twenty oh five", "It was in 2005."),
        ("we met on march twenty second", "We met on March 22."),
    ],
)
def test_the_text_has_a_number_as_it_was_said(decoder, said, written):
    assert decode(decoder, said, written).text == said


def test_a_word_that_is_spelled_aloud_stays_one_word(decoder):
    assert decode(decoder, "it is spelled K-A-V-I", "It is spelled K A V I.").text == "it is spelled kavi"


def test_a_closed_vocabulary_or_a_lexicon_of_ones_own_gets_the_phonemes_alone(decoder):
    for own in (
        decoder.with_options(closed_vocabulary=True),
        Decoder.load(lexicon=["go", "home"], lm="none", closed_vocabulary=False),
    ):
        result = decode(own, "go home", "Go, Holm.")
        assert (result.text, result.heard_by) == ("go home", ())


def test_each_utterance_gets_its_own_speechs_states():
    class Rows:
        def push(self, wave, last):
            return np.repeat(wave[:, None], 4, axis=1)

    stream = StateKeepingStream(Rows(), frame_width=1, frames_per_state=3, state_width=1)
    numbers = np.arange(40, dtype=np.float32)
    numbers[14] = 0  # between two bursts
    assert sum(len(stream.push(part, False)) for part in np.array_split(numbers, 7)) == 120
    assert torch.equal(stream.take(3 * 18, 3 * 20)[:, 0], torch.tensor([12.0, 13, 15, 16, 17, 18, 19]))
    assert torch.equal(stream.take(3 * 21, 3 * 23)[:, 0], torch.tensor([20.0, 21, 22]))
