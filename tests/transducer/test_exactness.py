import pytest
import torch

from phonebeam.transducer import TransducerDecoder
from stub_transducer import EXHAUSTIVE, StubLm, StubTransducer, exact_scores

pytestmark = pytest.mark.slow

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def outputs(model, frames, seed):
    return 2 * torch.randn(frames, 3 + len(model.durations), generator=torch.Generator().manual_seed(seed))


@pytest.mark.parametrize("search", ["alsd", "aes"])
@pytest.mark.parametrize("durations", [(), (0, 1, 3), (1, 2)])
@pytest.mark.parametrize("log_add", [True, False])
@pytest.mark.parametrize(
    ("lm_type", "details"),
    [
        (None, {}),
        (None, {"score_norm": True}),
        ("shallow", {"blank_scoring": "plain"}),
        ("shallow", {"pruning": "early", "score_norm": True}),
        ("ilme", {}),
        ("lodr", {}),
    ],
)
def test_a_ragged_batch_gets_the_dynamic_programs_scores(search, durations, log_add, lm_type, details):
    model = StubTransducer(0, durations, device=DEVICE)
    lms = {"lm": StubLm(1, device=DEVICE), "lodr_lm": StubLm(2, device=DEVICE)} if lm_type else {}
    details = details | ({"lm_type": lm_type, "lm_alpha": 0.7, "lm_beta": 0.4} if lm_type else {})
    decoder = TransducerDecoder.load(
        model, search=search, log_add=log_add, max_tokens_per_frame=2, **lms, **details, **EXHAUSTIVE
    )
    lengths = [3, 1, 0, 2]
    padded = torch.stack([outputs(model, 3, seed) for seed in range(4)])
    for item, length in zip(padded, lengths, strict=True):
        item[length:] = torch.nan
    for item, length, result in zip(padded, lengths, decoder.decode_batch(padded, lengths), strict=True):
        expected = exact_scores(model, item[:length], decoder.options, **lms) if length else {}
        assert {entry.text: entry.score for entry in result.nbest} == pytest.approx(expected, abs=1e-4)
        assert [entry.score for entry in result.nbest] == pytest.approx(sorted(expected.values())[::-1], abs=1e-4)
        assert all(sum(entry.parts) == pytest.approx(entry.score) for entry in result.nbest)


@pytest.mark.parametrize("search", ["alsd", "aes"])
@pytest.mark.parametrize("durations", [(), (0, 1, 2, 4)])
@pytest.mark.parametrize("seed", range(3))
def test_a_narrow_beam_never_counts_an_alignment_twice(search, durations, seed):
    model = StubTransducer(seed, durations)
    lm = StubLm(9)
    decoder = TransducerDecoder.load(model, lm=lm, search=search, beam_size=3, max_tokens_per_frame=2)
    frames = outputs(model, 4, seed)
    exact = exact_scores(model, frames, decoder.options, lm)
    assert all(entry.score <= exact[entry.text] + 1e-4 for entry in decoder.decode(frames).nbest)


@pytest.mark.parametrize("search", ["greedy", "alsd", "aes"])
@pytest.mark.parametrize("durations", [(), (0, 1, 2, 4)])
@pytest.mark.parametrize("size", [1, 3, 7])
def test_chunks_and_batches_give_the_result_of_the_whole(search, durations, size):
    model = StubTransducer(3, durations, device=DEVICE)
    lms = {"lm": StubLm(4, device=DEVICE), "lodr_lm": StubLm(5, device=DEVICE)}
    decoder = TransducerDecoder.load(model, search=search, lm_type="lodr", **lms)
    frames = outputs(model, 30, size)
    session = decoder.session(hotwords=["b a"])
    partials = [session.feed(chunk) for chunk in frames.split(size)]
    results = [session.finish(), decoder.decode_batch([frames[:9], frames], hotwords=["b a"])[1]]
    whole = decoder.decode(frames, hotwords=["b a"])
    for result in results:
        assert [word[:3] for word in result.words] == [word[:3] for word in whole.words]
        assert {entry.text: entry.score for entry in result.nbest} == pytest.approx(dict(h[:2] for h in whole.nbest))
    assert all(whole.text.startswith(partial.stable_text) for partial in partials)
    assert partials[-1].text


@pytest.mark.parametrize("durations", [(), (0, 1, 2, 4)])
@pytest.mark.parametrize("seed", range(5))
def test_greedy_keeps_an_unaided_blank_and_else_takes_the_best_fused_label(durations, seed):
    model = StubTransducer(seed, durations)
    lm = StubLm(seed + 50)
    frames = outputs(model, 25, seed)
    history = []
    frame = 0
    count = 0
    while frame < len(frames):
        logits = model.joint(model.project(frames[frame]), model.after(history))
        step = durations[logits[3:].argmax()] if durations else 0
        if logits[:3].argmax() == model.blank or count == 4:
            step = max(step, 1)
        else:
            history.append(int((logits[:3] + 1.5 * lm.after(history)).argmax()))
        frame = frame + step
        count = 0 if step else count + 1
    decoder = TransducerDecoder.load(model, lm=lm, search="greedy", lm_alpha=1.5, max_tokens_per_frame=4)
    assert decoder.decode(frames).text.split() == [model.tokens[token] for token in history]


@pytest.mark.parametrize("search", ["greedy", "alsd", "aes"])
def test_a_long_stream_settles_its_text_and_keeps_its_promises(search):
    tokens = ("▁a", "<blank>", "b")
    model = StubTransducer(3, tokens=tokens)
    decoder = TransducerDecoder.load(model, search=search, hotwords={"A ab a": 0.2, "ABB": 0.2})
    frames = outputs(model, 1500, 0) - torch.tensor([0, 4, 0])
    session = decoder.session()
    partials = [session.feed(chunk) for chunk in frames.split(7)]
    result = session.finish()
    assert result.nbest == decoder.decode(frames).nbest and ("A ab a" in result.text or search == "aes")
    assert all(result.text.startswith(partial.stable_text) for partial in partials)
    assert len(partials[-1].stable_text) > 0.6 * len(result.text)


@pytest.mark.parametrize("search", ["alsd", "aes"])
def test_a_words_time_and_text_come_from_one_alignment(search):
    model = StubTransducer(1, (0, 1, 2))
    for seed in range(20):
        result = TransducerDecoder.load(model, search=search, beam_size=8).decode(outputs(model, 12, seed))
        assert [word.start for word in result.words] == sorted(word.start for word in result.words)
        assert len(result.words) == len(result.text.split())
