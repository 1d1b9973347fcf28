"""What a search leaves undone, and how much memory it may take."""

import copy
import itertools
import pickle
import string
import tracemalloc
import weakref
from dataclasses import fields

import numpy as np
import pytest

from phonebeam import Decoder, Result, fake_logits
from phonebeam.ctc.engines.readout.final_lattice import FinalLattice
from toy import clean

NEW_WORD = "AY SIL M EH T SIL Z AO R B IH K AE N SIL T AH D EY SIL"


@pytest.mark.parametrize("first", [*(field.name for field in fields(Result)), "pickle", "copy"])
def test_a_result_is_the_same_whatever_is_read_first_and_however_late(english, first):
    logits = clean(english, NEW_WORD)
    expected = english.session().finish(logits)
    result = english.decode(logits)
    logits[:] = 0
    english.decode(clean(english, "V R AA N T IH P AH L SIL"))  # in the same workspace
    if first == "pickle":
        result = pickle.loads(pickle.dumps(result))
    elif first == "copy":
        result = copy.copy(result)
    else:
        assert getattr(result, first) == getattr(expected, first)
    assert result == expected and result.heard == expected.heard
    assert [word.guessed for word in result.words] == [False, False, True, False]


def test_reading_only_the_text_lists_no_other_sentence_and_holds_no_workspace(english, monkeypatch):
    decoder = english.with_options()
    monkeypatch.setattr(FinalLattice, "search_result", None)
    result = decoder.decode(fake_logits("could you open the window", english, 1))
    workspace = weakref.ref(decoder._engine.idle.pop())
    assert result.text == "could you open the window"
    assert workspace() is None


def test_noise_over_many_pieces_takes_little_memory():
    triples = list(map("".join, itertools.product(string.ascii_lowercase, repeat=3)))[::5]
    pieces = ["<blk>", "▁", *string.ascii_lowercase, *triples, *(f"▁{triple}" for triple in triples)]
    decoder = Decoder.load(tokens=pieces, lexicon=["the", "water", "tell"], lm="bundled", closed_vocabulary=False)
    logits = np.random.default_rng(0).standard_normal((60, len(pieces)), np.float32)
    tracemalloc.start()
    try:
        assert decoder.decode(logits).nbest
        assert tracemalloc.get_traced_memory()[1] < 60e6
    finally:
        tracemalloc.stop()
