import json
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from phonebeam import Hypothesis, Result, Word, fake_logits, frame_probabilities, with_text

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


def test_a_result_prints_in_a_line_and_draws_its_text_as_text(english):
    result = english.decode(fake_logits("could you open the window and bring me some water please", english, 2.0))
    assert repr(result).startswith("Result(text='could you open") and len(repr(result)) < 200
    assert repr(Result.empty(7)) == "Result(status='only_blank', frames=7)"
    html = replace(with_text(result, "<img src=x> water"), notices=("<img>",))._repr_html_()
    assert "<img" not in html and html.count("<li ") == 3 and html.count('pb-cell"') == len(result.heard)
    assert "No words" in Result.empty()._repr_html_()


def test_a_sentence_is_no_likelier_than_its_least_likely_word():
    def chance(*confidences):
        return replace(Result.empty(), words=tuple(Word("a", 0, 1, value) for value in confidences)).confidence

    assert (
        chance() == chance(0, 1) == 0 < chance(0.6, 0.6) < chance(0.6, 0.99) <= 0.6 < chance(0.99, 0.99) < chance(1, 1)
    )
