import math
import pickle
import shutil
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from phonebeam import DEFAULT_LLM, Decoder, LogitsError, OptionError, read_config
from phonebeam.phoneme_to_words import KenLMFlashlightTextLM
from phonebeam_app.cli import main
from toy import bigram_score, clean, write_arpa, write_model

WORDS = {"go": "G OW", "no": "N OW", "know": "N OW", "i": "AY"}
SWEEP = """
study_name: mine
lexicon_path: lexicon.txt
tokens_path: tokens.txt
kenlm_model_path: lm.arpa
logits_pkl_path: logits.pkl
alpha_range: {low: 0.0, high: 3.0, step: 0.5}
eval_every_nth: 2
search_strategy: nsga2
n_trials: 3
objective_weights: {wer: 2.0, time: 1.0}
parameters:
  beam_size: {type: int_range, low: 500, high: 1000, step: 500}
  lm_weight: {type: float_range, low: 0.5, high: 4.0}
  beam_threshold: {type: float_range, low: 20.0, high: 50.0, n_grid_points: 3}
  n_best: {type: choice, values: [50, 100]}
  log_add: {type: boolean}
  temperature: {type: fixed, value: 1.5}
  llm_length_penalty: {type: float_range, low: -0.5, high: 0.5}
"""


@pytest.fixture
def folder(tmp_path):
    return write_model(tmp_path, WORDS, {"go": -1.0, "no": -1.0, "know": -1.2, "i": -1.0})


@pytest.fixture
def frames(folder):
    return torch.from_numpy(clean(Decoder.load(folder), "AY SIL N OW SIL _"))


def load(folder, **settings):
    return KenLMFlashlightTextLM(*(str(folder / name) for name in ("lexicon.txt", "tokens.txt", "lm.arpa")), **settings)


def test_offline_results_have_their_keys_and_units(folder, frames):
    decoder = load(folder, do_llm_rescoring=False)
    whole, short, empty = decoder.offline_decode(torch.stack([frames] * 3), torch.tensor([6, 2, 0]))
    assert whole.keys() == {
        "word_seqs",
        "ngram_scores",
        "acoustic_scores",
        "final_scores",
        "ngram_time",
        "llm_rescore_time",
    }
    assert (whole["word_seqs"][:2], short["word_seqs"][0]) == (["i no", "i know"], "i")
    assert whole["ngram_scores"][0] == pytest.approx(bigram_score(folder / "lm.arpa", "i no"))
    assert whole["final_scores"][0] == pytest.approx(whole["acoustic_scores"][0] + 2.5 * whole["ngram_scores"][0])
    assert (empty["word_seqs"], empty["final_scores"]) == ([""], [-math.inf])
    decoder.n_best = 1
    assert decoder.offline_decode(frames[None])[0]["word_seqs"] == ["i no"]
    with pytest.raises(LogitsError, match="NaN"):
        decoder.offline_decode(frames[None] * math.nan)
    with pytest.raises(OptionError, match="one text for each"):
        decoder.offline_decode(frames[None], contexts=["a", "b"])


def test_online_decoding_and_hotwords(folder, frames):
    decoder = load(folder, do_llm_rescoring=False, hotwords={"know": 2})
    assert decoder.get_hotwords() == {"know": 2}
    decoder.online_decode_begin()
    decoder.online_decode_step(frames[:2])
    decoder.clear_hotwords()
    step = decoder.online_decode_step(frames[None, 2:])
    assert (step["word_seq"], step["total_frames"], step["ngram_score"]) == ("i know", 6, pytest.approx(-0.2))
    assert step["score"] == pytest.approx(step["acoustic_score"] + 2.5 * step["ngram_score"])
    assert decoder.online_decode_end()["word_seqs"][0] == "i know"
    assert decoder.online_decode_end()["word_seqs"] == [""]
    assert decoder.online_decode_step(frames)["word_seq"] == "i no"


def test_changed_paths_are_loaded_and_logits_processed(folder, frames):
    decoder = load(folder, do_llm_rescoring=False, hotwords={"go": 2}, temperature=2.0)
    write_arpa(folder / "other.arpa", {"go": -1.0, "no": -2.0, "know": -1.0, "i": -1.0})
    decoder.kenlm_model_path = folder / "other.arpa"
    decoder.init_ngram_resources()
    assert decoder.offline_decode(frames[None])[0]["word_seqs"][0] == "i know" and decoder.get_hotwords() == {"go": 2}
    probabilities = decoder.process_logits(frames[None])[0].exp()
    probabilities[:, 0] *= 9
    assert torch.allclose(probabilities, (frames / 2).softmax(1))


@pytest.mark.parametrize("context", ["You:\n", "Who?\n\n"])
def test_after_a_newline_the_llm_reads_the_sentence_as_a_new_line(folder, frames, context):
    name = str(Path(__file__).parent / "stored" / "0.2" / "llm")
    [found] = load(folder, llm_model_name=name).offline_decode(frames[None], contexts=[context])
    tokenizer = AutoTokenizer.from_pretrained(name)
    before, sentence = tokenizer([context, found["word_seqs"][0]], add_special_tokens=False)["input_ids"]
    ids = [tokenizer.eos_token_id, *before, *sentence]
    scores = AutoModelForCausalLM.from_pretrained(name)(torch.tensor([ids])).logits[0].log_softmax(1)
    expected = scores[range(len(before), len(ids) - 1), sentence].sum().item()
    assert found["llm_scores"][0] == pytest.approx(expected, abs=1e-3)


@pytest.mark.slow
def test_the_llm_rescores(folder, frames):
    decoder = load(folder, llm_model_name=DEFAULT_LLM, llm_cache_dir=None)
    [found] = decoder.offline_decode(frames[None], contexts=["Do you know him?"])
    acoustic, ngram, llm, final = (np.array(found[f"{name}_scores"]) for name in ("acoustic", "ngram", "llm", "final"))
    assert found["word_seqs"][0] == "i know" and final == pytest.approx(acoustic + 2.5 * ngram + 0.55 * llm)


def test_the_llm_is_found_in_its_cache_folder(folder):
    repository = folder / "cache" / "models--lab--tiny"
    shutil.copytree(Path(__file__).parent / "stored" / "0.2" / "llm", repository / "snapshots" / (40 * "a"))
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(40 * "a")
    with mock.patch("huggingface_hub.constants.HF_HUB_OFFLINE", True):
        assert load(folder, llm_model_name="lab/tiny", llm_cache_dir=folder / "cache")._llm


def test_tune_reads_its_sweep_file(folder, frames, capsys):
    (folder / "logits.pkl").write_bytes(pickle.dumps([{"logits": frames.numpy(), "text": "i no"}] * 4))
    (folder / "sweep.yaml").write_text(SWEEP)
    assert main(["tune", "--space", str(folder / "sweep.yaml"), "--output", str(folder / "tuned.yaml")]) == 0
    said = capsys.readouterr().err
    assert "After 3 trials" in said and "temperature 1.5" in said and "no effect here: study_name" in said
    assert Decoder.load(**read_config(folder / "tuned.yaml")).decode(frames).text == "i no"
