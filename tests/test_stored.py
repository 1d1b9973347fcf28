"""Files that a released version wrote. Never regenerate them: add a folder for a new format version."""

import json
from pathlib import Path

import pytest

from phonebeam import Decoder, read_config
from phonebeam.transducer import TransducerDecoder, read_transducer_file

VERSIONS = sorted((Path(__file__).parent / "stored").iterdir())


def assert_same(result, stored):
    now, then = result.to_dict(), json.loads(stored.read_text())
    assert now.keys() >= then.keys() and now["words"][0].keys() >= then["words"][0].keys()
    assert [entry["text"] for entry in now["nbest"]] == [entry["text"] for entry in then["nbest"]]
    assert now["nbest"][0]["parts"] == pytest.approx(then["nbest"][0]["parts"], abs=1e-3)


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)
def test_a_model_folder_with_its_config_and_confusions(folder):
    decoder = Decoder.load(**read_config(folder / "lexicon.yaml"), word_score=1, confusion_weight=1.6)
    assert_same(decoder.decode_phonemes("N OW | G OW"), folder / "lexicon_result.json")


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)
def test_a_transducer_file_with_its_config_and_token_lms(folder):
    [utterance], _ = read_transducer_file(folder / "transducer.safetensors")
    decoder = TransducerDecoder.load(**read_config(folder / "transducer.yaml", transducer=True))
    assert (utterance.reference, decoder.model.frame_seconds) == ("a b", 0.04)
    assert_same(decoder.decode(utterance.logits), folder / "transducer_result.json")
