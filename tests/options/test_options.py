import math
from dataclasses import fields

import pytest

from phonebeam import Decoder, OptionError, Options, fake_logits
from toy import PLAIN, clean, write_model

TESTED_ELSEWHERE = (
    "llm",
    "hot",
    "confusion",
    "closed",
    "guess",
    "greedy",
    "merge",
    "keep",
    "spell",
    "spoken",
    "numbers",
)
CHANGES = {
    "adapt": False,
    "missing_sil_score": 0,
    "beam_size": 2,
    "beam_threshold": 3,
    "token_beam_size": 1,
    "lm_weight": 0.5,
    "word_score": 20,
    "unk_score": 60,
    "sil_score": 3,
    "log_add": False,
    "n_best": 1,
    "temperature": 3,
    "blank_penalty": 0.01,
    "blank_skip_threshold": 0.5,
}


@pytest.mark.parametrize(
    "name", [option.name for option in fields(Options) if not option.name.startswith(TESTED_ELSEWHERE)]
)
def test_every_option_changes_the_result(each_english, name):
    logits = fake_logits("the weather is nice today", each_english, 3.0).repeat(2, axis=0) / 2
    assert (
        each_english.with_options(**{"adapt": True, name: CHANGES[name]}).decode(logits).nbest
        != each_english.decode(logits).nbest
    )


def test_unknown_words_are_forbidden_until_they_get_a_score(tmp_path):
    write_model(tmp_path, {"go": "G OW", "bad": "B AE D"})
    decoder = Decoder.load(tmp_path, **PLAIN)
    frames = clean(decoder, "G OW SIL D OW G AE SIL G OW")
    assert "<unk>" not in decoder.decode(frames).text
    allowing = decoder.with_options(unk_score=-2)
    best = allowing.decode(frames).nbest[0]
    assert (best.text, best.parts.unknown) == ("go <unk> go", -2)
    assert best.parts.acoustic == pytest.approx(0, abs=0.01)
    assert allowing.session().feed(frames[:6]).word_in_progress == "<unk>"


def test_the_brain_to_text_preset_yields_to_explicit_options(tmp_path):
    options = Decoder.load(write_model(tmp_path, {"a": "A"}), preset="brain-to-text", beam_size=7).options
    assert (options.beam_threshold, options.token_beam_size, options.beam_size) == (34, 41, 7)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"beam_size": 0}, "beam_size must be a whole number from 1"),
        ({"beam_size": 2.5}, "whole number"),
        ({"n_best": True}, "whole number"),
        ({"lm_weight": math.nan}, "lm_weight must be a number"),
        ({"temperature": 0}, "temperature"),
        ({"log_add": "no"}, "true or false"),
        ({"beam_sise": 5}, "Did you mean 'beam_size'"),
        ({"preset": "fast"}, "brain-to-text"),
        ({"engine": "other"}, "numba, flashlight"),
    ],
)
def test_bad_options_are_refused_before_any_loading(arguments, cause):
    with pytest.raises(OptionError, match=cause):
        Decoder.load("no such folder", **arguments)


def test_confusion_weight_decides_between_the_string_and_the_lm(english):
    said = "HH AW | AA R | Y UW | T AH P EY"
    light, heavy = (english.with_options(confusion_weight=weight).decode_phonemes(said).text for weight in (1, 10))
    assert light == "how are you today" != heavy
