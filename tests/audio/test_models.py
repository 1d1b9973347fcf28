"""Frames from audio: equal to transformers' own, with no gap or repeat at the seams."""

import itertools

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import ParakeetEncoder, ParakeetFeatureExtractor, ParakeetTDTConfig, Wav2Vec2Config, Wav2Vec2Model

from phonebeam import ACOUSTIC_MODELS, Decoder, ModelError
from phonebeam.audio import Transcriber, sample_clips
from phonebeam.audio.conformer import Conformer
from phonebeam.neural.speech.encoder import WHOLE, Blocks, EncoderStream
from phonebeam.neural.speech.windows import FrameModel, Window, WindowedStream
from toy import write_model

pytestmark = pytest.mark.slow

BASE_MODEL = ACOUSTIC_MODELS["light"].encoder


@pytest.fixture(scope="module")
def tiny():
    torch.manual_seed(0)
    config = Wav2Vec2Config(
        hidden_size=32, num_hidden_layers=2, num_attention_heads=2, intermediate_size=32, conv_dim=[8] * 7
    )
    return Wav2Vec2Model(config).eval()


def encode(model, blocks, chunks):
    stream = EncoderStream(model, [2], blocks)
    pushes = (stream.push(chunk, last=index == len(chunks) - 1) for index, chunk in enumerate(chunks))
    return torch.cat([torch.zeros(0, 32), *(hidden[:final, 0] for push in pushes for hidden, final in push)])


def test_one_block_equals_transformers(tiny):
    wave = torch.randn(320 * 150 + 80)
    with torch.no_grad():
        expected = tiny(wave[None]).last_hidden_state[0]
    assert torch.allclose(encode(tiny, WHOLE, [wave * 0.01]), expected, atol=2e-3)


def test_blocks_that_see_everything_equal_one_block(tiny):
    """With a look-ahead beyond the end, only the kept keys, values and features can differ."""
    wave = torch.randn(320 * 200 + 80)
    assert torch.allclose(encode(tiny, Blocks(90, 110, 300, 10), [wave]), encode(tiny, WHOLE, [wave]), atol=1e-4)


@given(st.integers(0, 40_000), st.lists(st.integers(0, 40_000), max_size=8))
def test_any_chunking_gives_every_frame_once(tiny, length, cuts):
    wave = torch.randn(length, generator=torch.Generator().manual_seed(0))
    blocks = Blocks(7, 5, 20, 3)
    states = encode(tiny, blocks, wave.tensor_split(sorted(cuts)))
    assert len(states) == max(length - 80, 0) // 320
    assert torch.equal(states, encode(tiny, blocks, [wave]))


def test_the_conformer_gives_transformers_states_at_any_level(tmp_path):
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 3, "subsampling_conv_channels": 4}
    config = ParakeetTDTConfig(encoder_config=sizes | {"initializer_range": 0.3})
    theirs = ParakeetEncoder(config.encoder_config).eval()
    extractor = ParakeetFeatureExtractor()
    for part in (theirs, config, extractor):
        part.save_pretrained(tmp_path)
    wave = 0.08 * torch.randn(20_000).numpy()
    with torch.no_grad():
        features = extractor(wave, sampling_rate=16_000, return_tensors="pt")["input_features"]
        expected = torch.cat(theirs(features, output_hidden_states=True).hidden_states[1:3]).transpose(0, 1)
    assert torch.allclose(Conformer(str(tmp_path), [1, 2]).states(wave / 1000), expected, atol=0.02)


def frame_numbers(wave):
    """A stand-in model whose every frame is the first sample that it reads."""
    return wave[: len(wave) - 4 : 4, None]


@given(st.integers(10, 2000), st.lists(st.integers(0, 2000), max_size=8))
def test_windows_give_every_frame_once(length, cuts):
    stream = WindowedStream(FrameModel(frame_numbers, 100, 4, 1), Window(1, 0.6, 0.3))
    wave = np.arange(length, dtype=np.float32)
    frames = [*(stream.push(chunk, False) for chunk in np.split(wave, sorted(cuts))), stream.push(wave[:0], True)]
    assert np.array_equal(np.concatenate(frames), frame_numbers(wave))


def test_any_ctc_model_works_with_a_lexicon_in_its_tokens(tmp_path, clips):
    words = "i would wood like a glass of water could you open the window little".split()  # noqa: SIM905
    tokens = ["SIL", *"abcdefghijklmnopqrstuvwxyz'", "BLANK"]
    decoder = Decoder.load(write_model(tmp_path, {word: " ".join(word) for word in words}, tokens=tokens))
    transcriber = Transcriber.load(decoder, BASE_MODEL)
    assert transcriber.acoustic.frame_seconds == 0.02
    for live in (False, True):
        stream = transcriber.stream(16_000, live=live)
        stream.feed(clips["two_sentences"])
        stream.finish()
        assert stream.transcript.text == "i would like a glass of water could you open the window a little"
    with pytest.raises(ModelError, match=r"only tokens\.txt has a c e"):
        Transcriber.load(decoder, "light")


def test_tokens_that_do_not_match_are_named(tmp_path):
    tokens = ["SIL", *"abcdefghijklmnopqrstuvwxyz'é", "BLANK"]
    with pytest.raises(ModelError, match=r"only tokens\.txt has é"):
        Transcriber.load(Decoder.load(write_model(tmp_path, {"go": "g o"}, tokens=tokens)), BASE_MODEL)


@pytest.mark.slow
@pytest.mark.parametrize("has_words", [False, True])
def test_a_letter_model_is_taken_as_it_is(english, has_words):
    letters = Transcriber.load(english if has_words else None, BASE_MODEL)
    assert bool(letters.decoder.model.lexicon) == has_words
    [greeting] = (path for path in sample_clips() if "greeting" in path.name)
    assert letters.transcribe(greeting).text.startswith("good morning how are you feeling to")


def test_the_bundled_model_follows_a_folders_column_order(tmp_path, english, clips):
    entries = {"good": "G UH D", "morning": "M AO R N IH NG", "how": "HH AW", "are": "AA R", "you": "Y UW"}
    entries |= {"feeling": "F IY L IH NG", "today": "T AH D EY"}
    stream = Transcriber.load(
        Decoder.load(write_model(tmp_path, entries, tokens=english.tokens[::-1])), "Light"
    ).stream(16_000, live=False)
    sentences = itertools.chain(stream.feed(clips["greeting"]).sentences, stream.finish().sentences)
    assert [sentence.text for sentence in sentences] == ["good morning how are you feeling today"]
