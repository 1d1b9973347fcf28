import numpy as np
import pytest

from phonebeam import Utterance, fake_logits
from phonebeam_app.web.state.entries import Entry
from phonebeam_app.web.state.pictures import heat_of
from phonebeam_app.web.tabs.upload_results import DecodedUpload, Upload


def test_logits_probabilities_and_sigmoids_give_one_heat_map(english):
    logits = fake_logits("good morning", english, noise_std=1.0).astype(np.float64) - 5
    probabilities = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    for frames in (logits, probabilities, 1 / (1 + np.exp(-logits))):
        heat = heat_of(frames, english.tokens)
        rows = [english.tokens.index(name) for name in heat.names]
        assert {"G", "UH", "D", "NG"} <= set(heat.names)
        np.testing.assert_allclose(heat.percentages, 100 * probabilities.T[rows], atol=1)


def test_frames_that_the_decoder_refuses_have_no_heat_map(english):
    assert heat_of(np.full((3, 41), np.nan), english.tokens) is None


@pytest.mark.parametrize(
    ("first_text", "weights", "timed_model"),
    [
        ("good morning to you", (), 0),
        ("please shut the window behind him", (), 1),
        ("good morning to you", (0, 1, 1), 1),
    ],
    ids=["all agree", "the first is left out", "the first has no weight"],
)
def test_merged_words_are_drawn_on_the_frames_that_their_times_count(english, first_text, weights, timed_model):
    decoder = english.with_options(merge_weights=weights)
    texts = [first_text, "good morning to you", "good morning to you"]
    models = tuple(Utterance("a", fake_logits(text, english, 1.0, seed)) for seed, text in enumerate(texts))
    utterances = [models[0]._replace(models=models)]
    [outcome] = decoder.decode_utterances(utterances).outcomes
    entry = Entry("a", outcome.required())
    reader = decoder.frame_reader(utterances, "blank-phones-sil")  # the files' order, which merging has undone
    frames = DecodedUpload(Upload("merged", utterances), decoder, reader, [entry], "", ()).frames(entry)
    np.testing.assert_array_equal(frames, models[timed_model].logits)
    assert len(frames) == entry.decoded.frames
