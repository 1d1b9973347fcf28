import math

import pytest
import torch

from phonebeam import LogitsError, ModelError, OptionError, Status
from phonebeam.transducer import TransducerDecoder
from stub_transducer import Scripted, StubLm, StubTransducer

SEARCHES = ["greedy", "alsd", "aes"]


@pytest.mark.parametrize("search", SEARCHES)
def test_a_durations_index_is_not_its_value(search):
    model = Scripted(["x", "y", "z"], (0, 1, 2, 4))
    frames = model.frames({"x": 15, 4: 0}, {1: 0}, {1: 0}, {"y": 15, 1: 0}, {"z": 15, 1: 0})
    assert TransducerDecoder.load(model, search=search).decode(frames).text == "x z"


@pytest.mark.parametrize("search", SEARCHES)
def test_a_token_is_timed_where_it_is_emitted(search):
    model = Scripted(["x"], (0, 1, 2, 4))
    frames = model.frames({1: 0}, {1: 0}, {1: 0}, {"x": 15, 2: 0}, {1: 0}, {1: 0})
    [word] = TransducerDecoder.load(model, search=search).decode(frames).words
    assert word[:3] == ("x", 3, 5)
    assert word.confidence > 0.99


@pytest.mark.parametrize("search", SEARCHES)
def test_a_blank_of_duration_zero_still_advances(search):
    model = Scripted(["x"], (0, 1))
    result = TransducerDecoder.load(model, search=search).decode(model.frames({0: 0}, {0: 0}, {"x": 15, 0: 0}))
    assert result.text == "x"


def test_the_ilme_term_is_the_same_for_any_frames():
    decoder = TransducerDecoder.load(StubTransducer(0), lm=StubLm(1), lm_type="ilme", lm_alpha=0, beam_size=50)
    first, second = (
        {entry.text: entry.parts.ngram for entry in decoder.decode(torch.full((2, 3), level)).nbest}
        for level in (-1, 2)
    )
    assert first["a b"] == second["a b"] > 0


def test_early_pruning_lets_the_lm_choose_only_among_the_best_labels():
    model = Scripted(["x", "y"], rivals=["xy"])
    lm = StubLm(0, tokens=model.tokens, blank=0)
    lm.table[:] = torch.tensor([-math.inf, -9.0, 0.0])
    frames = model.frames({"x": 30, "y": 29})
    decoder = TransducerDecoder.load(model, lm=lm, beam_size=1)
    assert [decoder.with_options(pruning=when).decode(frames).text for when in ("early", "late")] == ["x", "y"]


def test_without_the_blank_terms_a_heavy_lm_deletes():
    model = Scripted(["x", "y"])
    lm = StubLm(0, tokens=model.tokens, blank=0)
    lm.table[:] = torch.tensor([-math.inf, -3.0, -0.05])
    decoder = TransducerDecoder.load(model, lm=lm, lm_alpha=2)
    texts = [decoder.with_options(blank_scoring=how).decode(model.frames({"x": 3})).text for how in ("scaled", "plain")]
    assert texts == ["x", ""]


def test_a_zero_weight_never_runs_its_model():
    lm = StubLm(1)
    bigram = StubLm(2)
    decoder = TransducerDecoder.load(StubTransducer(0), lm=lm, lodr_lm=bigram, lm_type="lodr", lm_alpha=0, lm_beta=0)
    frames = torch.ones(5, 3)
    assert decoder.decode(frames) == TransducerDecoder.load(StubTransducer(0)).decode(frames)
    assert lm.calls == bigram.calls == 0
    assert "lm has no effect: lm_alpha is 0." in decoder.notices


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"lm_beta": -0.2}, "icefall.*here that is 0.2"),
        ({"lm_type": "lodr"}, "needs one"),
        ({"lm_type": "lodr", "lm": StubLm(0)}, "needs lodr_lm"),
        ({"search": "beam"}, "alsd, aes, greedy"),
        ({"lm_weight": 1}, "no option 'lm_weight'"),
    ],
)
def test_a_setting_that_cannot_work_is_an_error(settings, message):
    with pytest.raises(OptionError, match=message):
        TransducerDecoder.load(StubTransducer(0), **settings)


@pytest.mark.parametrize(
    "settings",
    [
        {"beam_size": 4, "search": "greedy"},
        {"lm_alpha": 0.5},
        {"lm_beta": 0.1, "lm": StubLm(0)},
        {"lodr_lm": StubLm(0), "lm": StubLm(0)},
        {"aes_margin": 1},
        {"llm_alpha": 1},
    ],
)
def test_a_setting_that_does_nothing_says_so(settings, caplog):
    [notice] = TransducerDecoder.load(StubTransducer(0), **settings).notices
    assert notice.startswith(f"{next(iter(settings))} has no effect")
    assert notice in caplog.text


def test_a_refused_chunk_changes_nothing_and_finish_starts_afresh():
    model = Scripted(["x", "y"])
    session = TransducerDecoder.load(model).session()
    assert session.finish().status == Status.NO_FRAMES
    session.feed(model.frames({"x": 15}, {}))
    for bad, message in ((torch.full((2, 3), math.nan), "Frame 2, column 0"), (torch.ones(2, 4), "4 columns")):
        with pytest.raises(LogitsError, match=message):
            session.feed(bad)
    assert session.finish(model.frames({"y": 15})).text == "x y"
    assert session.finish(model.frames({})).status == Status.NO_WORDS
    assert session.sentences == ("XY.",)


def test_an_object_that_breaks_the_seam_is_named():
    with pytest.raises(ModelError, match="has no joint"):
        TransducerDecoder.load(StubLm(0))
    model = StubTransducer(0)
    model.durations = (0, 1)
    with pytest.raises(ModelError, match="3 tokens and 2 durations"):
        TransducerDecoder.load(model).decode(torch.ones(2, 3))
    with pytest.raises(ModelError, match="token 2 is 'c', not 'b'"):
        TransducerDecoder.load(StubTransducer(0), lm=StubLm(0, tokens=("a", "_", "c")))


def test_a_model_may_answer_in_numpy_and_a_chunk_may_be_a_batch_of_one():
    class InNumpy(StubTransducer):
        def joint(self, frames, prediction):
            return super().joint(frames, prediction).numpy()

    frames = torch.randn(5, 3, generator=torch.Generator().manual_seed(0))
    session = TransducerDecoder.load(InNumpy(0)).session()
    session.feed(frames[None])
    assert session.finish().nbest == TransducerDecoder.load(StubTransducer(0)).decode(frames).nbest


@pytest.mark.parametrize("search", ["alsd", "aes"])
def test_capitals_and_punctuation_leave_room_for_a_words_rival(search):
    model = Scripted(["▁Go", "▁go", "▁no", ",", ".", "!"], (1,))
    frames = model.frames({"▁Go": 20, "▁go": 20, "▁no": 18.5, 1: 0}, {",": 20, ".": 21, "!": 20, 1: 0})
    nbest = TransducerDecoder.load(model, search=search, beam_size=4).decode(frames).nbest
    assert [entry.text.lower() for entry in nbest][:2] == ["go.", "no."]
    assert len({entry.text.lower().strip(",.!") for entry in nbest}) == len(nbest)


@pytest.mark.parametrize("search", SEARCHES)
@pytest.mark.parametrize("log_add", [True, False])
def test_unk_is_a_second_blank_that_the_predictor_never_reads(search, log_add):
    model = Scripted(["x", "<unk>", "y"], rivals=[("<unk>", "y")])
    frames = model.frames({"<unk>": 1, "x": 0.5}, {"<unk>": 30}, {"y": 30})
    result = TransducerDecoder.load(model, search=search, log_add=log_add).decode(frames)
    scores = {entry.text: entry.score for entry in result.nbest}
    assert scores["y"] == pytest.approx(math.log((math.e + log_add) / (1 + math.e + math.exp(0.5))), abs=1e-4)
    assert not any("unk" in text for text in scores)


def test_a_path_that_follows_another_takes_over_its_scores():
    class Counting(Scripted):
        rows = 0

        def joint(self, frames, prediction):
            self.rows += len(frames)
            return super().joint(frames, prediction)

    model = Counting(["x"], (1, 2))
    frames = model.frames({1: 0, 2: 0}, *[{1: 0}] * 9)
    result = TransducerDecoder.load(model).decode(frames)
    assert model.rows == len(frames) and result.nbest[0].score == pytest.approx(0, abs=1e-4)


@pytest.mark.parametrize("size", [2, 127, 130, 1000])
def test_scores_are_those_of_a_softmax_over_any_number_of_tokens(size):
    model = Scripted([f"t{token}" for token in range(size - 1)], (1,))
    frame = 6 * torch.randn(1, size + 1, generator=torch.Generator().manual_seed(size))
    decoder = TransducerDecoder.load(model, beam_size=10, beam_threshold=math.inf)
    expected = frame[0, :size].double().log_softmax(0).sort(descending=True).values[:10].tolist()
    assert [entry.score for entry in decoder.decode(frame).nbest][:10] == pytest.approx(expected, abs=1e-5)
