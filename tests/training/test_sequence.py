import math

import numpy as np
import pytest
import torch
from rapidfuzz.distance import Levenshtein

from phonebeam import Decoder, LogitsError, OptionError, fake_logits
from phonebeam.training.sequence import sequence_loss
from toy import EXHAUSTIVE, brute_force, write_random_model

OPTIONS = {"adapt": False, "blank_skip_threshold": 1, "lm_weight": 1.3, "temperature": 1.5, "n_best": 10_000}


def expected_errors(scores, reference, scale):
    weights = np.exp(scale * (np.array(list(scores.values())) - max(scores.values())))
    return weights @ [Levenshtein.distance(reference.split(), text.split()) for text in scores] / weights.sum()


def random_logits(*shape):
    return torch.tensor(np.random.default_rng(0).normal(0, 2, shape), requires_grad=True)


@pytest.mark.parametrize("missing_sil_score", [-math.inf, -2])
@pytest.mark.parametrize("tokens", [("BLANK", "SIL", "A", "B"), ("A", "BLANK", "B")])
def test_the_value_is_brute_forces_and_the_gradient_is_the_values(tmp_path, tokens, missing_sil_score):
    entries = write_random_model(tmp_path, 1, tokens)
    decoder = Decoder.load(tmp_path, missing_sil_score=missing_sil_score, **EXHAUSTIVE, **OPTIONS)
    logits = random_logits(2, 5, len(tokens))
    lengths = [5, 3]
    references = ["w0 w1", "w2"]
    expected = []
    for frames, length, reference in zip(logits.detach().numpy(), lengths, references, strict=True):
        scores = brute_force(frames[:length], tokens, entries, tmp_path / "lm.arpa", decoder.options)
        expected.append(expected_errors(scores, reference, 0.7))

    def loss(batch, reduction="mean"):
        settings = {"columns": "model", "n_best": 10_000, "scale": 0.7, "reduction": reduction}
        return sequence_loss(decoder, batch, lengths, references, **settings)

    assert loss(logits, "none").tolist() == pytest.approx(expected, abs=1e-5)
    assert loss(logits).item() == pytest.approx(sum(expected) / 3, abs=1e-5)
    assert torch.autograd.gradcheck(loss, logits, atol=1e-6, fast_mode=True)


@pytest.mark.parametrize("tokens", [["<blk>", "|", "a", "b"], ["<blk>", "▁a", "a", "b", "▁ab", "▁b"]])
def test_letters_and_pieces_weigh_the_reference_and_the_nbest(tokens):
    decoder = Decoder.load(tokens=tokens, **EXHAUSTIVE, **OPTIONS)
    logits = random_logits(1, 5, len(tokens))
    texts = ["ab b", *(hypothesis.text for hypothesis in decoder.decode(logits, columns="model").nbest[:4])]
    scores = {sentence.text: sentence.score for sentence in decoder.score(logits, texts, columns="model")}

    def loss(batch):
        return sequence_loss(decoder, batch, [5], ["Ab, b!"], columns="model", n_best=4, scale=1, reduction="sum")

    assert loss(logits).item() == pytest.approx(expected_errors(scores, "ab b", 1), abs=1e-4)
    assert torch.autograd.gradcheck(loss, logits, atol=1e-6, fast_mode=True)


def test_padding_and_column_order_change_nothing_and_steps_mend_a_mistake(english):
    references = ["Please bring my coat.", "Good morning to you!", "too long for its frames"]
    said = ["please bring my boat", "good morning to you", "hi"]
    items = [torch.tensor(0.6 * fake_logits(text, english)) for text in said]
    lengths = torch.tensor(list(map(len, items)))
    plain = torch.nn.utils.rnn.pad_sequence(items, batch_first=True).requires_grad_()
    order = [*range(2, 41), 1, 0]
    other = torch.nn.utils.rnn.pad_sequence(items, True, math.nan)[:, :, order].requires_grad_()
    for logits in (plain, other):
        sequence_loss(english, logits, lengths, references).backward()
    assert torch.allclose(plain.grad[:, :, order], other.grad) and not other.grad[2, lengths[2] :].any()
    assert sequence_loss(english, plain.bfloat16(), lengths, references).dtype == torch.float32
    assert english.decode(plain[0, : lengths[0]]).text == said[0]
    optimiser = torch.optim.Adam([plain], 0.3)
    for _ in range(10):
        optimiser.zero_grad()
        sequence_loss(english, plain, lengths, references).backward()
        optimiser.step()
    texts = [result.text for result in english.decode_batch(plain, lengths)]
    assert texts[:2] == ["please bring my coat", "good morning to you"]


def test_an_untrained_network_gets_a_finite_loss_and_bad_batches_are_named(english):
    logits = torch.zeros(2, 30, 41, requires_grad=True)
    sequence_loss(english, logits, [30, 0], ["go home", ""], columns="model").backward()
    assert logits.grad.isfinite().all() and logits.grad.any()
    with pytest.raises(LogitsError, match="probabilities"):
        sequence_loss(english, logits.softmax(2), [30, 30], ["go", "go"])
    with pytest.raises(LogitsError, match=r"Item 1 .* NaN"):
        sequence_loss(english, logits / torch.tensor([1, 0])[:, None, None], [30, 30], ["go", "go"])
    with pytest.raises(OptionError, match="each of the 2 items"):
        sequence_loss(english, logits, [30, 30], ["go"])
