"""Frames as other people's models give them, with default options."""

import math
import subprocess
import sys
from dataclasses import asdict

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from phonebeam import PRESETS, Decoder, ModelError, OptionError, Options, Status, Utterance, fake_logits, read_config
from phonebeam.options.wfst import options_for, parameters_of
from toy import EXHAUSTIVE, PLAIN, brute_force, clean, write_model, write_random_model

SENTENCE = "i am not good enough for you and you must be kept from the cold"


def spiky(decoder, seed, text=SENTENCE):
    """Synthetic frames in which, as in a real model's, the blank is every sound's closest rival."""
    logits = fake_logits(text, decoder, 2.0, seed)
    logits[:, 0] += 6
    return logits


@given(st.integers(0, 1000), st.floats(0.05, 50), st.floats(-100, 100))
def test_scale_and_offset_change_nothing(english, seed, scale, offset):
    logits = spiky(english, seed)
    changed = scale * logits.astype(float) + offset
    assume(changed.min() < 0 or changed.max() > 1)  # values from 0 to 1 are a sigmoid's outputs
    plain = english.decode(logits)
    scaled = english.decode(changed)
    assert scaled.text == plain.text
    assert scaled.nbest[0].score == pytest.approx(plain.nbest[0].score, abs=0.1)
    assert scaled.calibration.temperature == pytest.approx(scale * plain.calibration.temperature, rel=0.01)


def test_a_biased_blank_is_moved_back(each_english):
    weak, strong = (spiky(each_english, 0) + bias * (np.arange(41) == 0) for bias in (-4, 2))
    results = each_english.decode(weak), each_english.decode(strong)
    assert [result.text for result in results] == [SENTENCE] * 2
    assert results[0].calibration.blank_score > results[1].calibration.blank_score + 3


@pytest.mark.parametrize(
    "convert",
    [
        lambda x: 1 / (1 + np.exp(5 - x)),
        lambda x: np.maximum(x - x.max(axis=1, keepdims=True), -7),
        lambda x: np.where(x >= np.sort(x)[:, -3:-2], x, -1e9),
        lambda x: np.where(np.arange(41) == 40, -1e9, x),
        lambda x: 0.01 * (x == x.max(axis=1, keepdims=True)) - 1,
        lambda x: (np.exp(3 * x) / np.exp(3 * x).sum(axis=1, keepdims=True)).astype(np.float16),
    ],
    ids=["sigmoids", "clamped", "top three", "a masked column", "faint one-hot", "probabilities rounded to zero"],
)
def test_other_forms_of_frames(english, convert):
    result = english.decode(convert(fake_logits(SENTENCE, english, 1.5).astype(float)))
    assert (result.text, result.notices) == (SENTENCE, ())


UNMARKED = "P L IY Z K AO L M AY S IH S T ER IH N DH AH M AO R N IH NG"
DEFAULTS = asdict(Options()) | {"acoustic_scale": math.log(10) / 4.5}


@pytest.mark.parametrize("name", DEFAULTS)
def test_an_option_at_its_default_changes_nothing(english, name):
    given = english.with_options(**{name: DEFAULTS[name]})
    for logits in (3 * spiky(english, 0), clean(english, UNMARKED), fake_logits("ask Zorblat", english)):
        assert given.decode(logits).text == english.decode(logits).text
        assert given.decode(logits).calibration == english.decode(logits).calibration
    exact = [Utterance.from_phonemes("u", "S AH K SH AH N | T UW P EY |")] * 30  # enough to be trusted more
    frames, usual_frames = (decoder.frame_reader(exact).read(exact[0]) for decoder in (given, english))
    assert np.array_equal(frames, usual_frames)
    assert not np.array_equal(frames, english.phoneme_frames(exact[0].phonemes))


@pytest.mark.parametrize(
    ("changes", "replaced"),
    [
        ({"lm_weight": 3}, {"temperature": 1, "sil_score": 0}),
        ({"acoustic_scale": 0.325}, {"temperature": 1, "sil_score": 0}),
        ({"temperature": 2}, {"temperature": 1, "sil_score": 0}),
        ({"blank_penalty": 9}, {"blank_score": 0}),
        ({"sil_score": -1}, {"sil_score": 0}),
        ({"missing_sil_score": -0.5}, {"missing_sil_score": 0}),
        ({"word_score": 0}, {}),
    ],
)
def test_a_changed_option_replaces_only_its_own_estimate(english, changes, replaced):
    logits = 3 * spiky(english, 0)
    usual = english.decode(logits).calibration
    own = english.with_options(**changes)
    applied = own.decode(logits).calibration._asdict()
    assert {name: applied[name] for name in replaced} == replaced
    assert all(applied[name] != 0 for name in applied.keys() - replaced.keys())
    assert applied["temperature"] == pytest.approx(replaced.get("temperature", usual.temperature), rel=0.05)
    assert own.decode(clean(english, UNMARKED)).text == "please call my sister in the morning"
    assert own.with_options(adapt=True).decode(logits).calibration[:3] == pytest.approx(usual[:3], rel=0.05)


def test_a_biased_blank_is_moved_back_in_frames_that_keep_their_scale(english):
    logits = spiky(english, 0) + 2 * (np.arange(41) == 0)
    own = english.with_options(lm_weight=3)
    shifts = [own.decode(scale * logits).calibration.blank_score for scale in (1, 3)]
    assert shifts[1] == pytest.approx(3 * shifts[0], rel=0.1) and shifts[0] < -0.5


def test_a_full_set_of_tuned_values_keeps_its_scores(english):
    tuned = english.with_options(lm_weight=3.6, word_score=-1, blank_penalty=4.7, sil_score=-1.8)
    logits = 3 * fake_logits(SENTENCE, english)
    best, plain = (one.decode(logits).nbest[0] for one in (tuned, tuned.with_options(adapt=False)))
    assert best.text == plain.text and best.parts == pytest.approx(plain.parts, abs=1e-3)
    assert (tuned.options.beam_size, tuned.options.beam_threshold) == (250, 30)


def test_a_rig_that_sends_back_the_parameters_it_was_shown_changes_nothing(english):
    shown = {name: float(f"{value:.4g}") for name, value in parameters_of(english.options).items()}
    shown |= {name: int(shown[name]) for name in ("max_active", "nbest")}
    options = english.with_options(**options_for(shown, english.options)).options
    assert not options.replaces_an_estimate
    assert (options.llm_alpha, options.llm_ngram_discount, options.beam_size) == (1.5, 1.75, 150)


@pytest.mark.parametrize(("own", "max_active", "kept"), [(150, 7000, 1000), (150, 50, 50), (3000, 7000, 3000)])
def test_max_active_is_only_an_upper_limit(english, own, max_active, kept):
    options = english.with_options(beam_size=own).options
    assert options_for({"beam": 17.0, "max_active": max_active}, options)["beam_size"] == kept


def test_acoustic_scale_is_another_name_for_the_weight(english):
    scaled = english.with_options(lm_weight=1).with_options(acoustic_scale=0.325)
    assert scaled.options.lm_weight == pytest.approx(7.085, abs=1e-3)
    assert scaled.with_options(lm_weight=2).options.lm_weight == 2
    for changes in ({"acoustic_scale": 0.5, "lm_weight": 3}, {"acoustic_scale": 0}):
        with pytest.raises(OptionError, match="acoustic_scale"):
            english.with_options(**changes)


@pytest.mark.parametrize("preset", PRESETS)
def test_only_our_own_presets_adapt(tmp_path, preset):
    decoder = Decoder.load(write_model(tmp_path, {"go": "G OW"}), preset=preset)
    assert decoder.decode(clean(decoder, "G OW")).text == "go"
    assert decoder.options.adapt == (preset in ("default", "brain-to-text"))


@pytest.mark.parametrize("changes", [{}, {"adapt": False}])
@pytest.mark.parametrize("peak", [30, 300])
@pytest.mark.parametrize("odd", ["K AH N T AE M ZH OY", "AH N D ER S T", "ZH NG ZH NG", "IH N F AH N T AY L"])
def test_a_word_that_fits_nothing_costs_only_its_neighbours(english, changes, peak, odd):
    path = f"G UH D SIL {odd} SIL P L IY Z SIL K AO L SIL M AY SIL S IH S T ER SIL T AH N AY T SIL"
    frames = clean(english, " _ ".join(path.split()), peak)
    frames[:, 0] += 0.7 * peak * (frames[:, 0] == 0)
    frames += np.random.default_rng(0).normal(0, peak / 30, frames.shape)
    assert english.with_options(**changes).decode(frames, columns="model").text.endswith(" my sister tonight")


def test_silence_only_at_pauses(each_english, engine):
    path = "SIL P L IY Z B R IH NG M IY S AH M W AO T ER SIL".split()  # noqa: SIM905
    assert each_english.decode(clean(each_english, " _ ".join(path))).text == "please bring me some water"
    if engine == "numba":  # flashlight needs a frame between words
        assert each_english.decode(clean(each_english, " ".join(path))).text == "please bring me some water"


def test_a_model_that_marks_every_word_pays_for_a_missing_silence(english):
    marked, unmarked = (clean(english, " ".join(["G OW", gap] * 6)) for gap in ("SIL", "_"))
    scores = [english.decode(frames, columns="model").calibration.missing_sil_score for frames in (marked, unmarked)]
    assert scores[0] < -10 and scores[1] > -2


@pytest.mark.parametrize("log_add", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_missing_silences_have_their_brute_force_scores(tmp_path, seed, log_add):
    tokens = ("BLANK", "SIL", "A", "B")
    entries = write_random_model(tmp_path, seed, tokens)
    decoder = Decoder.load(tmp_path, **EXHAUSTIVE, **PLAIN, n_best=10_000, log_add=log_add, missing_sil_score=-0.7)
    logits = np.random.default_rng(seed).normal(0, 2, (5, 4)).astype(np.float32)
    expected = brute_force(logits, tokens, entries, tmp_path / "lm.arpa", decoder.options)
    assert {entry.text: entry.score for entry in decoder.decode(logits).nbest} == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("changes", [{}, {"adapt": False}])
@pytest.mark.parametrize("filler", [0, -100])
def test_constant_padding_without_lengths_is_left_out(english, changes, filler):
    decoder = english.with_options(**changes)
    logits = spiky(english, 0)
    padded = np.vstack([logits, np.full((50, 41), filler)])
    assert decoder.decode(padded) == decoder.decode_batch(padded[None])[0] == decoder.decode(logits)
    session = decoder.session()
    assert session.feed(padded).frames == len(padded) and session.finish() == decoder.decode(logits)
    assert decoder.decode(padded[-9:]).status == Status.NO_FRAMES


@pytest.mark.parametrize("repeats", [3, 4, 5, 40])
def test_a_held_last_sound_is_kept(english, repeats):
    logits = fake_logits("call my sister", english)[:-5]
    held = np.vstack([logits[:-1], logits[-1:].repeat(repeats, axis=0)])
    [with_length] = english.decode_batch(held[None], [len(held)])
    assert (with_length.text, with_length.notices) == ("call my sister", ())
    assert english.decode(held).text == english.session().finish(held).text == "call my sister"


@pytest.mark.parametrize("token", range(0, 41, 3))
def test_a_repeated_frame_as_padding_changes_no_word_silently(english, token):
    logits = fake_logits("call my sister", english)
    filler = np.random.default_rng(token).normal(0, 1, 41)
    filler[token] += 9
    padded = np.vstack([logits, np.tile(filler, (30, 1))])
    [from_file] = english.decode_utterances([Utterance("padded", padded)]).outcomes
    for result in (english.decode(padded), english.decode_batch(padded[None])[0], from_file.result):
        assert ("give the lengths" in " ".join(result.notices)) == (token != 0)
        assert token != 0 or result.text == "call my sister"


FAIRSEQ = ["<s>", "<pad>", "</s>", "<unk>", "|", "G", "N", "OW"]


@pytest.mark.parametrize("blank", ["<s>", "<pad>"])
def test_the_frames_decide_among_tokens_that_can_be_the_blank(tmp_path, engine, blank):
    write_model(tmp_path, {"go": "G OW", "no": "N OW", "non": "N OW N N"}, tokens=FAIRSEQ)
    decoder = Decoder.load(tmp_path, engine=engine)
    result = decoder.decode(clean(decoder, "b G b b OW | b N OW N b N b".replace("b", blank)))
    assert (result.text, result.notices) == ("go non", ())


def test_blank_and_silence_can_be_named(tmp_path):
    write_model(tmp_path, {"go": "G OW", "no": "N OW"}, tokens=["G", "N", "OW", "@", "sp"])
    with pytest.raises(ModelError, match="say which token is the blank"):
        Decoder.load(tmp_path)
    with pytest.raises(ModelError, match="sil_token is 'pau', but"):
        Decoder.load(tmp_path, blank_token="@", sil_token="pau")
    (tmp_path / "config.yaml").write_text("model: .\nblank_token: '@'\nsil_token: sp\n")
    decoder = Decoder.load(**read_config(tmp_path / "config.yaml"))
    assert decoder.decode(clean(decoder, "G @ OW sp N OW")).text == "go no"


def test_thousands_of_tied_sentences_still_give_a_list(english):
    rng = np.random.default_rng(0)
    for seed in range(10):
        logits = fake_logits(SENTENCE, english, 0).repeat(2, axis=0)
        logits[rng.random(logits.shape) < 0.1] = 9
        logits[:, 0] = np.maximum(logits[:, 0], 9 + seed / 10)
        assert english.decode(logits, columns="model").nbest


@pytest.mark.slow
def test_nothing_is_compiled_or_loaded_once_a_decoder_is_ready():
    script = """
import gc, numba, numpy as np, phonebeam
def compiled():
    return sum(len(one.signatures) for one in gc.get_objects() if isinstance(one, numba.core.dispatcher.Dispatcher))
decoder = phonebeam.Decoder.load()
before, session = compiled(), decoder.session(hotwords=["Xiomara", "pan right"])
for chunk in np.array_split(phonebeam.fake_logits("please ask Xiomara to call me " * 40, decoder), 99):
    session.feed(chunk)
print(len(session.finish().words), compiled() - before)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["240", "0"]
