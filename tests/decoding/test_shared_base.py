"""What both decoders get from their base: options beside an LLM, notices, many utterances, and closing."""

import threading
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import get_type_hints

import numpy as np
import pytest

from phonebeam import (
    ClosedSessionError,
    Decoder,
    LogitsError,
    OptionError,
    Options,
    TransducerOptions,
    Utterance,
    fake_logits,
    load_llm,
)
from phonebeam.ctc.inputs import inputs as inputs_module
from phonebeam.ctc.session import Session
from phonebeam.ctc.utterance_search import UtteranceSearch
from phonebeam.options.ctc import OptionKeywords
from phonebeam.options.transducer import TransducerKeywords
from phonebeam.training import evaluate
from phonebeam.transducer import TransducerDecoder, read_transducer_file

STORED = Path(__file__).parent.parent / "stored" / "0.2"
TEXTS = ["good morning", "i would like a glass of water please", "no", "could you open the window a little"]


@pytest.fixture(scope="module")
def llm():
    return load_llm(STORED / "llm")


@pytest.fixture(params=["ctc", "transducer"])
def decoder_and_frames(request):
    if request.param == "ctc":
        decoder = Decoder.load(STORED / "model")
        return decoder, fake_logits("no go", decoder)
    [utterance], model = read_transducer_file(STORED / "transducer.safetensors")
    return TransducerDecoder.load(model), utterance.logits


@pytest.mark.parametrize(("keywords", "options"), [(OptionKeywords, Options), (TransducerKeywords, TransducerOptions)])
def test_the_typed_keywords_are_the_options(keywords, options):
    hints = {name: kind for name, kind in get_type_hints(keywords).items() if name != "acoustic_scale"}
    any_sequence = {tuple[float, ...]: Sequence[float]}  # it is kept as a tuple
    assert hints == {option.name: any_sequence.get(option.type, option.type) for option in fields(options)}


@pytest.mark.parametrize("given", [{}, {"beam_size": 250}, {"token_beam_size": 3, "lm_weight": 2}])
def test_an_llm_gives_the_same_search_however_it_is_added(llm, given):
    plain, loaded = (Decoder.load(STORED / "model", llm=choice, **given) for choice in (None, llm))
    assert plain.with_llm(llm).options == loaded.options != plain.options == loaded.without_llm().options
    assert loaded.options.beam_threshold == 34
    assert all(getattr(loaded.options, name) == value for name, value in given.items())


def test_an_option_for_the_llm_says_when_it_cannot_act(decoder_and_frames, llm):
    decoder = decoder_and_frames[0].with_options(llm_alpha=1).with_options(n_best=5)
    assert decoder.notices == ("llm_alpha has no effect: no LLM is loaded.",)
    assert decoder.with_llm(llm).notices == ()


def test_a_refused_utterance_does_not_stop_the_others(decoder_and_frames):
    decoder, frames = decoder_and_frames
    utterances = [Utterance("a", frames, context="Hi."), Utterance("b", frames * np.nan), Utterance("c", frames[:0])]
    outcomes, notices = decoder.decode_utterances(utterances, workers=2)
    first, second, third = outcomes
    assert (first.result, third.result) == (decoder.decode(frames), decoder.decode(frames[:0]))
    with pytest.raises(LogitsError, match="b: Frame 0"):
        second.required()
    assert len(notices) == 1 and "context had no effect" in notices[0]
    with pytest.raises(OptionError, match="workers must be"):
        decoder.decode_batch([frames], workers=0)


def test_earlier_sentences_roll_as_in_a_session(decoder_and_frames, llm):
    decoder = decoder_and_frames[0].with_llm(llm)
    frames = decoder_and_frames[1]
    session = decoder.session(context="go", rolling_context=True)
    session.set_sentences(["No no."])
    decoding = decoder.decode_utterances([Utterance("a", frames)] * 3, context="go", earlier=["No no."])
    scores = [outcome.result.nbest[0].score for outcome in decoding.outcomes]
    assert scores == pytest.approx([session.finish(frames).nbest[0].score for _ in range(3)]) and len(set(scores)) == 3


def test_closing_keeps_the_words_and_ends_the_llms_thread(decoder_and_frames, llm):
    decoder, frames = decoder_and_frames
    before = set(threading.enumerate())
    with decoder.with_llm(llm).session() as session:
        session.feed(frames)
        workers = set(threading.enumerate()) - before
    session.close()
    assert len(workers) == (1 if isinstance(session, Session) else 0)  # only a steered search runs the LLM live
    for worker in workers:
        worker.join(30)
        assert not worker.is_alive()
    assert session.sentences == (decoder.decode(frames).display,)
    for call in (session.feed, session.finish):
        with pytest.raises(ClosedSessionError):
            call(frames)


def test_any_count_of_workers_gives_the_same_results_in_order(english, monkeypatch):
    inputs = [fake_logits(TEXTS[seed % 4], english, 3, seed) for seed in range(150)]
    utterances = [Utterance(str(seed), logits, TEXTS[seed % 4]) for seed, logits in enumerate(inputs)]
    expected = [english.decode(logits, columns="model") for logits in inputs]
    threads = set()
    search = UtteranceSearch.advance
    monkeypatch.setattr(UtteranceSearch, "advance", lambda *given: threads.add(threading.get_ident()) or search(*given))
    monkeypatch.setattr("phonebeam.ctc.decoder.usable_cores", lambda: 3)
    assert english.decode_batch(inputs) == expected and len(threads) > 1
    assert english.decode_batch(inputs, workers=1) == expected
    assert [one.text for one in evaluate(english, utterances).utterances] == [result.text for result in expected]


def test_frames_are_checked_once(english, monkeypatch):
    calls = []
    check = inputs_module.checked_frames
    logits = fake_logits("good morning", english)
    monkeypatch.setattr(inputs_module, "checked_frames", lambda *given: calls.append(1) or check(*given))
    english.decode(logits)
    english.decode_batch([logits, logits])
    assert len(calls) == 3
