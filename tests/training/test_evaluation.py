import json

import numpy as np
import pytest
import torch

from phonebeam import LogitsError, Utterance, fake_logits, spoken_words
from phonebeam.training import Evaluation, evaluate, to_html, to_table
from phonebeam.training.error_rates import listed_error_rates
from phonebeam_app.cli import main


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


def batch_of(english, texts):
    items = [torch.tensor(fake_logits(text, english)) for text in texts]
    return torch.nn.utils.rnn.pad_sequence(items, batch_first=True), [len(item) for item in items]


def test_evaluations_add_up_to_that_of_all_their_utterances(english):
    data = [
        Utterance.from_phonemes("a", "G UH D | M AO R N IH NG", "good evening"),
        Utterance.from_phonemes("b", "Y EH S", ""),
        Utterance.from_phonemes("c", "TH AE NG K | Y UW", "thank you very much"),
        Utterance.from_phonemes("d", "N OW", ""),
    ]
    whole = evaluate(english, data)
    parts = [evaluate(english, [utterance]) for utterance in data]
    for total in (sum(parts), sum(parts, Evaluation()), (parts[0] + parts[1]) + (parts[2] + parts[3])):
        assert total.wer == whole.wer == pytest.approx(100 * 5 / 6)
        assert (total.cer, total.wer_interval) == (whole.cer, whole.wer_interval)
        assert total.notices == whole.notices and "2 of 4 references are empty" in total.notices[0]
        assert repr(total) == "Evaluation(wer=83.33, utterances=4, words=6)"
    assert "Word error rate" not in to_table(parts[1]) + to_html(Evaluation())


def test_a_nan_trial_counts_as_missing_words_and_is_reported(english, caplog):
    texts = ["good morning to you", "thank you"]
    padded, lengths = batch_of(english, texts)
    padded[1, 3, 5] = torch.nan
    measured = evaluate(english, padded, lengths, texts)
    assert measured.wer == pytest.approx(100 * 2 / 6) and [scored.id for scored in measured.failed] == ["item_1"]
    for report in (caplog.text, measured.notices[0], to_table(measured), to_html(measured)):
        assert "Frame 3, column 5 is NaN" in report
    assert evaluate(english, padded * torch.nan, lengths, texts).wer == 100
    with pytest.raises(LogitsError, match="40 columns"):
        evaluate(english, padded[:1, :, :40], lengths[:1], texts[:1])


def test_time_major_input_gets_a_hint(english):
    texts = ["good morning", "thank you"]
    padded, lengths = batch_of(english, texts)
    for given in (lengths, None):
        with pytest.raises(LogitsError, match=r"time-major.*swapaxes"):
            evaluate(english, padded.swapaxes(0, 1), given, texts)


def test_a_time_is_no_error_however_it_is_read(english):
    [scored] = evaluate(english, [fake_logits("at four zero five pm", english)], None, ["At 4:05 pm."]).utterances
    assert (scored.errors, scored.character_errors, scored.phoneme_errors, scored.loss) == (0, 0, 0, None)


def test_errors_by_a_key_of_the_file_and_by_phoneme(tmp_path, capsys):
    trials = tmp_path / "trials.csv"
    trials.write_text(
        "id,phonemes,text,Day\na,Y EH S,yes,10\nb,N OW,go,2\nc,N OW,no,2\nd,N OW,go,<i>\ne,XYZ,no,10\nf,Y EH S,yes,10\n"
    )
    report = tmp_path / "report.html"
    assert main(["evaluate", str(trials), "--by", "day", "--format", "json", "--html", str(report)]) == 0
    groups = json.loads(capsys.readouterr().out)["groups"]
    figures = [(name, group["utterances"], round(group["wer"]), group["failed"]) for name, group in groups.items()]
    assert figures == [("2", 2, 50, 0), ("10", 3, 33, 1), ("<i>", 1, 100, 0)]
    html = report.read_text(encoding="utf-8")
    assert "2, 50.0%; 10, 33.3%" in html and "<title>G as N: 2 of 2</title>" in html and "<i>" not in html
    assert main(["evaluate", str(trials), "--by", "block"]) == 1 and "keys are: file, Day" in capsys.readouterr().err
