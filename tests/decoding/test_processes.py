"""Decoders and errors cross to other processes, and sessions survive a fork."""

import multiprocessing
import pickle
import shutil
import threading
from pathlib import Path

import numpy as np
import pytest

import phonebeam
from phonebeam import Decoder, LogitsError, MissingExtraError, ModelError, PhonebeamError, fake_logits
from phonebeam.transducer import TransducerDecoder, read_transducer_file, sample_file

STORED = Path(__file__).parent.parent / "stored" / "0.2"
ERRORS = [kind for kind in vars(phonebeam).values() if isinstance(kind, type) and issubclass(kind, PhonebeamError)]

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def copied(value):
    return pickle.loads(pickle.dumps(value))


def in_a_fork(work):
    context = multiprocessing.get_context("fork")
    answers = context.Queue()
    child = context.Process(target=lambda: answers.put(work()))
    child.start()
    try:
        return answers.get(timeout=60)
    finally:
        child.kill()


@pytest.mark.parametrize("kind", ERRORS)
def test_every_error_can_be_pickled(kind):
    error = kind("A feature", "extra") if kind is MissingExtraError else kind("The cause.")
    assert (type(copied(error)), str(copied(error))) == (kind, str(error))


@pytest.mark.parametrize("lm", ["model/mixture.yaml", "trie.bin", "probing.bin", "with_bundled/mixture.yaml"])
def test_a_decoder_keeps_its_models_and_options_in_another_folder(engine, lm, tmp_path, monkeypatch):
    monkeypatch.chdir(STORED)
    decoder = Decoder.load("model", lm=lm, engine=engine, confusions="confusions.json", n_best=2, word_score=3)
    expected = decoder.decode_phonemes("N OW | G OW", hotwords={"know": 1})
    pickled = pickle.dumps(decoder)
    monkeypatch.chdir(tmp_path)
    assert pickle.loads(pickled).decode_phonemes("N OW | G OW", hotwords={"know": 1}) == expected == copied(expected)


def test_a_changed_file_is_noticed(tmp_path):
    pickled = pickle.dumps(Decoder.load(STORED / "model", lm=shutil.copy(STORED / "trie.bin", tmp_path / "lm")))
    (tmp_path / "lm").unlink()
    shutil.copy(STORED / "recipe_lm.arpa", tmp_path / "lm")
    with pytest.raises(ModelError, match="has changed since"):
        pickle.loads(pickled)


def test_an_llm_is_loaded_again_with_its_adapter():
    decoder = Decoder.load(STORED / "model", llm=STORED / "llm", llm_adapter=STORED / "adapter")
    assert copied(decoder).decode_phonemes("N OW | G OW") == decoder.decode_phonemes("N OW | G OW")
    assert len(pickle.dumps(decoder.llm)) < 1000


@pytest.mark.parametrize("lm", ["bundled-ngram", "bundled-lstm"])
def test_a_transducer_decoder_can_be_pickled(lm):
    outputs = read_transducer_file(sample_file()).utterances[0].logits
    decoder = TransducerDecoder.load(lm=lm, lm_type="lodr", beam_size=2)
    expected = decoder.decode(outputs, hotwords=["water"])
    assert copied(decoder).decode(outputs, hotwords=["water"]) == expected


@pytest.mark.slow
def test_a_pool_of_new_processes_returns_results_and_errors(english):
    inputs = [fake_logits(text, english) for text in ("good morning", "thank you")]
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.map(english.decode, inputs, chunksize=2) == english.decode_batch(inputs)
        with pytest.raises(LogitsError, match="3 columns"):
            pool.apply(english.decode, [np.zeros((2, 3))])


def test_a_session_whose_llm_has_run_finishes_in_a_forked_child(with_llm):
    logits = fake_logits("where is the flour for the bread", with_llm)
    session = with_llm.session()
    expected = with_llm.decode(logits).display
    for chunk in np.array_split(logits[:50], 10):
        session.feed(chunk)

    def go_on():
        for chunk in np.array_split(logits[50:], 10):
            session.feed(chunk)
        return session.finish().display

    assert any(thread.name.startswith("phonebeam-llm") for thread in threading.enumerate())
    assert in_a_fork(go_on) == go_on() == expected
