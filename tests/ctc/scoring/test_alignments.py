import itertools
import math

import numpy as np
import pytest

from phonebeam import Decoder, LogitsError, OptionError, fake_logits
from phonebeam.ctc.engines import aligner
from toy import clean, write_model

PHONES_FIRST = [*range(2, 41), 1, 0]


def textbook_path(logits, targets, blank):
    """Viterbi over the targets with blanks between them, as in torchaudio's `forced_align`."""
    labels = [blank, *itertools.chain.from_iterable((target, blank) for target in targets)]
    best = {0: (0.0, [])}
    for frame in logits:
        earlier = best
        best = {}
        for index, label in enumerate(labels):
            reach = 3 if index > 1 and label != labels[index - 2] else 2
            if sources := [earlier[index - step] for step in range(reach) if index - step in earlier]:
                score, path = max(sources)
                best[index] = (score + frame[label], [*path, label])
    return max(best[len(labels) - 1], best[len(labels) - 2])[1]


def path_of(alignment, blank):
    path = [blank] * alignment.frames
    for token in alignment.tokens:
        path[token.start : token.end] = [token.id] * (token.end - token.start)
    return path


def names(decoder, ids):
    return " ".join(decoder.tokens[token] for token in ids)


def test_targets_come_in_any_column_order(english):
    assert names(english, english.encode("Go home.")) == "G OW SIL HH OW M SIL"
    assert english.encode("Go home.", columns="blank-phones-sil") == [15, 25, 40, 16, 25, 22, 40]
    listed = english.tokens[::-1]
    assert [listed[column] for column in english.encode("2", columns=listed)] == ["T", "UW", "SIL"]
    assert names(english, english.encode("zorblat")).endswith("B L AE T SIL")
    assert english.encode(" - ") == []
    with pytest.raises(OptionError, match="cannot show the order"):
        english.encode("go", columns="auto")


@pytest.mark.parametrize("tokens", [["BLANK", "SIL", "A", "B"], ["A", "BLANK", "B"]])
def test_a_fixed_pronunciation_takes_the_textbooks_path(tmp_path, tokens):
    decoder = Decoder.load(write_model(tmp_path, {"aa": "A A", "ab": "A B", "b": "B"}, tokens=tokens))
    blank = tokens.index("BLANK")
    rng = np.random.default_rng(0)
    for _ in range(20):
        text = " ".join(rng.choice(["aa", "ab", "b"], 3))
        logits = rng.normal(0, 1, (16, len(tokens))).astype(np.float32)
        alignment = decoder.align(logits, text, columns="model")
        assert list(alignment.targets) == decoder.encode(text)
        assert path_of(alignment, blank) == textbook_path(logits, alignment.targets, blank)


@pytest.mark.parametrize("vowel", ["IH", "AY"])
def test_the_frames_choose_the_pronunciation_and_the_order(english, vowel):
    logits = clean(english, f"_ AY SIL L {vowel} {vowel} _ V SIL HH IY R SIL _")[:, PHONES_FIRST]
    alignment = english.align(logits, "I live here.")
    assert [word[:3] for word in alignment.words] == [("i", 1, 2), ("live", 3, 8), ("here", 9, 12)]
    assert alignment.tokens[3] == (vowel, english.tokens.index(vowel) - 2, 4, 6, pytest.approx(1, abs=1e-3), 1)
    assert path_of(alignment, 40) == logits.argmax(axis=1).tolist()
    assert len(repr(alignment)) < 200


def test_frames_with_other_silences_keep_their_times_and_get_the_usual_targets(english):
    for path, starts in [("SIL SIL SIL AY SIL _ SIL _ SIL G OW", [3, 9]), ("AY G OW", [0, 1])]:
        alignment = english.align(clean(english, path), "I go", columns="model")
        assert [word.start for word in alignment.words] == starts and not alignment.notices
        assert names(english, alignment.targets) == "AY SIL G OW SIL"
    assert names(english, english.align("L AY V", "live").targets) == "L AY V SIL"


def test_letters_and_pieces_align():
    letters = Decoder.load(tokens=["<blk>", "|", "a", "b"])
    assert letters.encode("Abb a") == [2, 3, 3, 1, 2, 1]
    assert path_of(letters.align(9 * np.eye(4)[[2, 3, 0, 3, 1, 2, 1]], "abb a"), 0) == [2, 3, 0, 3, 1, 2, 1]
    pieces = Decoder.load(tokens=["<blk>", "▁a", "a", "b", "▁ab", "▁b"])
    assert pieces.encode("ab b") == [4, 5]
    assert pieces.align(9 * np.eye(6)[[1, 3, 0, 5]], "ab b").targets == (1, 3, 5)


def test_a_text_that_does_not_fit_says_so(english):
    logits = fake_logits("good morning to you", english)
    assert "not in the frames" in english.align(logits, "fetch the yellow chair").notices[-1]
    with pytest.raises(LogitsError, match="3 frames are too few"):
        english.align(logits[:3], "good morning", columns="model")
    assert english.align(logits[:0], "").tokens == english.align(logits, "").words == ()


@pytest.mark.parametrize("change", ["none", "unsaid", "unwritten"])
def test_a_long_utterance_gets_the_unpruned_score_and_path(english, monkeypatch, change):
    words = list(np.random.default_rng(0).choice(["please", "bring", "my", "water", "and", "open", "it"], 110))
    shorter = words[:40] + words[70:]
    said = shorter if change == "unsaid" else words
    text = " ".join(shorter if change == "unwritten" else words)
    logits = fake_logits(" ".join(said), english, 2.0)
    pruned = english.score(logits, [text])[0], english.align(logits, text)
    monkeypatch.setattr(aligner, "_MAX_UNPRUNED_CELLS", math.inf)
    assert pruned[0].score == pytest.approx(english.score(logits, [text])[0].score, abs=1e-6)
    assert pruned[1] == english.align(logits, text)
