import numpy as np
import pytest
import torch

from phonebeam import LogitsError, fake_logits

SENTENCE = "please call my sister"


@pytest.mark.parametrize(
    "convert",
    [
        lambda x: x.astype(np.float16),
        lambda x: x.astype(">f8"),
        np.asfortranarray,
        lambda x: np.repeat(x, 2, axis=1)[:, ::2],
        lambda x: np.broadcast_to(x, x.shape),  # read-only
        lambda x: x.tolist(),
        lambda x: torch.tensor(x, requires_grad=True),
        lambda x: torch.tensor(x).log_softmax(1),
        lambda x: torch.tensor(x).softmax(1),
    ],
)
def test_every_form_of_the_same_frames_gives_the_same_result(each_english, convert):
    logits = fake_logits(SENTENCE, each_english)
    expected = each_english.decode(logits).nbest[0]
    best = each_english.decode(convert(logits)).nbest[0]
    assert (best.text, best.score) == (SENTENCE, pytest.approx(expected.score, abs=0.05))


def test_extreme_and_low_precision_values_decode(english):
    logits = fake_logits(SENTENCE, english, 0)
    for values in (logits * 1e36, logits / 10, logits.astype(int), torch.tensor(logits).bfloat16()):
        assert english.decode(values).text == SENTENCE


@pytest.mark.parametrize(
    ("logits", "cause"),
    [
        (np.full((3, 41), np.nan), "Frame 0, column 0 is NaN"),
        (np.full((3, 41), np.inf), "infinite"),
        (np.full((3, 41), -np.inf), "Clip log-probabilities"),
        (np.zeros((9, 40)), "40 columns, but the model has 41"),
        (np.zeros((41, 9)), "transposed"),
        (np.zeros(41), "single frame"),
        (np.zeros((2, 9, 41)), "is a batch, not one utterance"),
        (np.zeros((9, 41), complex), "real numbers"),
        ("logits.npy", "real numbers"),
        (None, "real numbers"),
        ([[1, 2], [3]], "rectangular"),
    ],
)
def test_bad_frames_name_their_cause(each_english, logits, cause):
    with pytest.raises(LogitsError, match=cause):
        each_english.decode(logits)


@pytest.mark.parametrize(
    ("lengths", "cause"),
    [
        ([5, 10], "Length 10 of item 1"),
        ([-1, 2], "Length -1"),
        ([1.5, 2], "whole"),
        ([np.nan, 2], "whole"),
        ([3], "each of 2"),
    ],
)
def test_bad_lengths_name_their_cause(english, lengths, cause):
    with pytest.raises(LogitsError, match=cause):
        english.decode_batch(np.zeros((2, 9, 41)), lengths)


def test_a_bad_batch_item_is_named(english):
    batch = np.zeros((2, 9, 41))
    batch[1, 4, 0] = np.nan
    with pytest.raises(LogitsError, match="Item 1 of the batch: Frame 4"):
        english.decode_batch(batch, torch.tensor([9, 9]))
