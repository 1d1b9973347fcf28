"""The bundled RNN-T, on real encoder outputs."""

import numpy as np
import pytest

from phonebeam import AudioError, OptionError, Sentence, to_srt
from phonebeam.training import evaluate, tune_fusion, word_error_rate
from phonebeam.transducer import TransducerDecoder, load_transducer, read_transducer_file, sample_file

pytestmark = pytest.mark.slow

SAMPLE, _ = read_transducer_file(sample_file())
GREETING = "how are you feeling"


@pytest.fixture(scope="module")
def fused():
    return TransducerDecoder.load(lm="bundled-ngram")


def test_the_lm_helps_and_every_toggle_does_something(fused):
    greedy = fused.with_options(search="greedy", lm_alpha=0)
    assert evaluate(fused, SAMPLE).wer < evaluate(greedy, SAMPLE).wer < 30
    toggles = [{}, {"lm_type": "ilme"}, {"lm_type": "lodr"}, {"search": "aes"}, {"blank_scoring": "plain"}]
    decoders = [greedy, TransducerDecoder.load(lm="bundled-lstm"), *(fused.with_options(**one) for one in toggles)]
    assert len({round(decoder.decode(SAMPLE[0].logits).nbest[0].score, 3) for decoder in decoders}) == len(decoders)


@pytest.fixture(scope="module")
def speech_in_silence(fused, clips):
    quiet = np.random.default_rng(0).normal(0, 1e-3, 16_000 * 8).astype(np.float32)
    return fused.model.encode(np.concatenate([quiet, clips["greeting"][:12_000], quiet]), 16_000)


@pytest.mark.parametrize("search", ["alsd", "aes"])
@pytest.mark.parametrize("beam_size", [1, 2, 4, 16])
def test_short_speech_in_long_silence(fused, speech_in_silence, search, beam_size):
    assert fused.with_options(search="greedy").decode(speech_in_silence).text == "good morning"
    assert fused.with_options(search=search, beam_size=beam_size).decode(speech_in_silence).text == "good morning"


def test_ten_copies_of_a_clip_give_ten_of_its_text(fused, clips):
    outputs = fused.model.encode(np.tile(np.concatenate([clips["greeting"], np.zeros(16_000, np.float32)]), 10), 16_000)
    for search in ("greedy", "alsd", "aes"):
        result = fused.with_options(search=search).decode(outputs)
        assert result.text.count(GREETING) == 10, search
        assert [word.start for word in result.words] == sorted(word.start for word in result.words)


@pytest.mark.parametrize("search", ["greedy", "alsd", "aes"])
def test_chunks_give_the_result_of_the_whole_with_lodr(fused, search):
    decoder = fused.with_options(search=search, lm_type="lodr")
    outputs = SAMPLE[1].logits
    session = decoder.session()
    partials = [session.feed(outputs[start : start + 3]) for start in range(0, len(outputs), 3)]
    streamed = session.finish()
    whole = decoder.decode(outputs)
    assert [entry.text for entry in streamed.nbest] == [entry.text for entry in whole.nbest]
    assert [word[:3] for word in streamed.words] == [word[:3] for word in whole.words]
    assert partials[-1].stable_text and all(whole.text.startswith(partial.stable_text) for partial in partials)


def test_the_llm_context_and_subtitles_work_on_the_result(with_llm):
    decoder = TransducerDecoder.load(lm="bundled-ngram", llm=with_llm.llm, beam_size=8)
    first, second = (decoder.decode(SAMPLE[3].logits, context=text) for text in (None, "He read the letter."))
    assert word_error_rate([SAMPLE[3].reference], [first.text]) == 0 and first.display == SAMPLE[3].reference
    assert first.nbest[0].rescoring.llm_score != second.nbest[0].rescoring.llm_score
    assert "He folded the letter" in to_srt([Sentence.from_result(first, 0, decoder.model.frame_seconds)])
    with pytest.raises(OptionError, match="score_norm"):
        decoder.with_options(score_norm=True)


def test_only_a_model_with_an_encoder_takes_audio():
    with pytest.raises(AudioError, match="no encoder"):
        load_transducer(sample_file()).encode(np.zeros(16_000), 16_000)


def test_a_quick_tune_leaves_a_poor_weight_and_is_not_flattered(fused):
    poor = fused.with_options(lm_alpha=5)
    weights, held_out_wer = tune_fusion(poor, SAMPLE)
    assert evaluate(poor.with_options(**weights), SAMPLE).wer <= held_out_wer < evaluate(poor, SAMPLE).wer


def test_noise_never_reaches_the_encoder(fused):
    noise = np.random.default_rng(0).normal(0, 0.1, 48_000) * (np.arange(48_000) % 8000 < 500)
    outputs = fused.model.encode(noise, 16_000)
    assert len(outputs) == 37 and (outputs == outputs[0]).all()
    for lm_type in ("shallow", "ilme", "lodr"):
        assert fused.with_options(lm_type=lm_type).decode(outputs.repeat(20, 1)).text == ""


def test_the_small_model_stays_on_the_cpu_beside_a_gpu(monkeypatch, caplog):
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    assert TransducerDecoder.load().model.device.type == "cpu" and "GPU" not in caplog.text
