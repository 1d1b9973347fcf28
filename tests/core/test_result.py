import json
import pickle
from pathlib import Path

import numpy as np
import pytest

from phonebeam import Hypothesis, Result, fake_logits, frame_probabilities

STORED = sorted(Path(__file__).parent.parent.glob("stored/*/*_result.json"))


def test_a_result_and_a_partial_go_through_json(english):
    session = english.session()
    partial = session.feed(fake_logits("tell Kwabena to come", english, 2.0))
    result = session.finish()
    assert Result.from_dict(json.loads(json.dumps(result.to_dict()))) == result
    assert json.loads(json.dumps(partial.to_dict())) == partial.to_dict()
    assert partial.to_dict()["text"] == partial.text != ""


@pytest.mark.parametrize("path", STORED, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_every_stored_result_opens(path):
    stored = json.loads(path.read_text())
    result = Result.from_dict(stored)
    assert (result.text, result.display) == (stored["text"], stored["display"])
    assert [hypothesis.score for hypothesis in result.nbest] == [entry["score"] for entry in stored["nbest"]]


def test_a_scored_sentence_keeps_its_words(english):
    [sentence] = english.score(fake_logits("good morning", english), ["good morning"])
    for copy in (sentence._replace(score=0.0), pickle.loads(pickle.dumps(sentence))):
        assert [word.text for word in copy.words] == ["good", "morning"]
    assert sentence._replace(score=0.0) == Hypothesis(sentence.text, 0.0, sentence.parts)


def test_every_form_of_frames_gives_the_same_probabilities():
    logits = np.random.default_rng(0).normal(0, 2, (5, 41))
    expected = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    for frames in (logits, expected, np.log(expected), 1 / (1 + np.exp(-logits))):
        assert frame_probabilities(frames) == pytest.approx(expected, abs=1e-4)
