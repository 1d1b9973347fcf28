import json

import numpy as np
import pytest
import torch

from phonebeam import LogitsError, Utterance, fake_logits, spoken_words
from phonebeam.training import evaluate, to_html, to_table
from phonebeam.training.error_rates import listed_error_rates


def test_every_figure_on_a_case_counted_by_hand(english):
    data = [
        Utterance.from_phonemes("right", "G UH D | M AO R N IH NG", "Good MORNING!"),
        Utterance.from_phonemes("<b>", "TH AE NG K | Y UW", "Thank you, Xiomarra."),
        Utterance.from_phonemes("homophone", "DH EH R", "Their."),
        Utterance.from_phonemes("unlabelled", "N OW"),
    ]
    measured = evaluate(english, data)
    assert (measured.words, measured.wer) == (6, pytest.approx(100 * 2 / 6))
    assert measured.oracle_wer == measured.out_of_lexicon_rate == pytest.approx(100 / 6)
    assert [scored.phoneme_errors for scored in measured.utterances][::2] == [0, 0]
    assert measured.wer_interval == (0, 100) and "1 of 4 utterances have no reference" in measured.notices[0]
    assert "homophone\t1/1\t[their > there]\n" in to_table(measured)
    assert "&lt;b&gt;" in to_html(measured) and "<b>" not in to_html(measured)
    alignment = json.loads(json.dumps(measured.to_dict()))["utterances"][1]["alignment"]
    assert alignment[2] == {"kind": "delete", "reference": "xiomarra", "hypothesis": ""}


def test_the_interval_is_the_binomial_one_for_single_words(english):
    data = [Utterance.from_phonemes("u", "Y EH S", "yes" if index % 5 else "no") for index in range(200)]
    margin = 196 * np.sqrt(0.2 * 0.8 / 200)
    assert evaluate(english, data).wer_interval == pytest.approx((20 - margin, 20 + margin), abs=0.7)


def test_one_call_in_a_training_loop(english):
    texts = ["good morning to you", "thank you"]
    items = [torch.tensor(fake_logits(text, english))[:, [0, *range(2, 41), 1]] for text in texts]
    padded = torch.nn.utils.rnn.pad_sequence(items, batch_first=True, padding_value=torch.nan).requires_grad_()
    codes = torch.tensor([[*map(ord, text.ljust(30, "\0"))] for text in texts])
    for references in (texts, codes):
        measured = evaluate(english, padded, torch.tensor([len(item) for item in items]), references)
        assert (measured.wer, measured.phoneme_error_rate, measured.words) == (0, 0, 6)
        assert "blank-phones-sil" in measured.notices[0]
    with pytest.raises(LogitsError, match="No utterance has a reference"):
        evaluate(english, items)


def test_the_normaliser_keeps_different_words_apart():
    assert len(set(spoken_words("cant can't lets let\u2019s wont won't were we're its it's"))) == 10


def test_listed_and_other_words_are_counted_apart():
    assert listed_error_rates(["call ana now", "go home"], ["call anna now", "go Ana home"], [["Ana"]] * 2) == [200, 0]
