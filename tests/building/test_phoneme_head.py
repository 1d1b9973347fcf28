import itertools
from functools import partial

import numpy as np
import pytest
import soundfile
import torch
from transformers import Wav2Vec2Config, Wav2Vec2Model

from phonebeam import Decoder
from phonebeam.audio.head import HeadShape
from phonebeam_assets.building.augment import coloured_noise, with_noise
from phonebeam_assets.building.phoneme_features import cache_states, cached_states, wav2vec2_states
from phonebeam_assets.building.phoneme_head import SEQUENCE_STAGE, Example, Stage, new_head, train
from phonebeam_assets.building.recordings import Recording
from phonebeam_assets.building.scenes import Scenes
from toy import write_model

pytestmark = pytest.mark.slow


def test_the_head_learns_states_that_spell_their_targets(tmp_path):
    decoder = Decoder.load(write_model(tmp_path, {"a": "A", "b": "B", "ab": "A B"}))
    torch.manual_seed(0)
    codes = 50 + torch.randn(4, 2, 64)
    examples = []
    for words in np.random.default_rng(0).choice(["a", "b", "ab"], (44, 2)):
        path = [step for token in decoder.encode(" ".join(words)) for step in (0, token, 0)]
        examples.append(Example.of(codes[path].half(), " ".join(words), decoder))
    head = new_head(examples[:40], HeadShape((1, 2), 64, 32, 1, 2), 4)
    train(head, examples[:40], decoder, Stage(20))
    for states, _, tokens in examples[40:]:
        best = head(states[None].float())[0].argmax(1).tolist()
        assert [token for token, _ in itertools.groupby(best) if token] == tokens.tolist()
    train(head, examples[:8], decoder, SEQUENCE_STAGE)
    for states, text, _ in examples[40:]:
        assert decoder.decode(head(states[None].float()), columns="model").text == text


def test_the_cache_holds_speech_and_other_sounds_and_resumes(tmp_path, clips):
    config = Wav2Vec2Config(
        hidden_size=32, num_hidden_layers=2, num_attention_heads=2, intermediate_size=8, conv_dim=[8] * 7
    )
    soundfile.write(tmp_path / "a.wav", clips["greeting"], 16_000)
    soundfile.write(tmp_path / "b.wav", coloured_noise(80_000, 1, np.random.default_rng(0)) / 20, 16_000)
    scenes = Scenes([Recording(tmp_path / "a.wav", "good morning")], [Recording(tmp_path / "b.wav", "")])
    assert sorted(recording.text for recording in scenes.recordings) == ["", "", "", "", "good morning"]
    for encode in (partial(wav2vec2_states, Wav2Vec2Model(config).eval(), [1, 2]), None):
        cache_states(encode, [1, 2], scenes, range(5), tmp_path / "cache")
    for number in range(5):
        assert cached_states(tmp_path / "cache", number, [2]).shape == ((len(scenes.wave(number)) - 80) // 320, 1, 32)


def test_noise_is_added_at_the_ratio_asked_for(clips):
    wave = clips["greeting"]
    added = with_noise(wave, coloured_noise(len(wave), 1, np.random.default_rng(0)), 15) - wave
    assert abs(20 * np.log10(wave.std() / added.std()) - 15) < 0.01
