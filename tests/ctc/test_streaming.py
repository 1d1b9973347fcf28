"""Offline, batched and streamed decoding are one path."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from phonebeam import Decoder, LogitsError, fake_logits
from phonebeam.ctc.engines import numba_engine, workspace
from phonebeam.ctc.kernel import frame_loop as kernel
from toy import clean

SENTENCES = [
    "could you open the window a little",
    "i would like two cups of tea",
    "there is no need to write to their house right now",
    "no",
]
utterances = st.tuples(st.sampled_from(SENTENCES), st.floats(0, 4.5), st.integers(0, 1000))
options = st.fixed_dictionaries(
    {
        "log_add": st.booleans(),
        "beam_size": st.sampled_from([1, 10, 200]),
        "blank_skip_threshold": st.sampled_from([0.9, 1]),
        "unk_score": st.sampled_from([-np.inf, 0]),
    }
)


def stream(decoder, chunks):
    session = decoder.session()
    return [session.feed(chunk) for chunk in chunks], session.finish()


def assert_well_formed(result, frames):
    assert len({entry.text for entry in result.nbest}) == len(result.nbest)
    assert all(a.score >= b.score - 1e-8 for a, b in itertools.pairwise(result.nbest))
    assert all(sum(entry.parts) == pytest.approx(entry.score) for entry in result.nbest)
    assert [word.text for word in result.words] == result.text.split()
    edges = [0, *(edge for word in result.words for edge in (word.start, word.end)), frames]
    assert edges == sorted(edges)
    assert all(word.start < word.end and 0 <= word.confidence <= 1 for word in result.words)


def assert_promises_kept(partials, result):
    promised = [partial.stable_text.split() for partial in partials] + [result.text.split()]
    assert all(later[: len(earlier)] == earlier for earlier, later in itertools.pairwise(promised))


@given(utterances, options, st.lists(st.integers(0, 150), max_size=40))
def test_any_chunking_gives_the_same_result(english, utterance, changes, cuts):
    decoder = english.with_options(**changes)
    logits = fake_logits(utterance[0], decoder, *utterance[1:])
    partials, result = stream(decoder, np.split(logits, sorted(cuts)))
    assert result == decoder.decode(logits)  # and this time the memo is warm
    assert_well_formed(result, len(logits))
    assert_promises_kept(partials, result)


@given(utterances, st.lists(st.integers(0, 150), max_size=10))
def test_flashlight_streams_too(english_flashlight, utterance, cuts):
    logits = fake_logits(utterance[0], english_flashlight, *utterance[1:])
    _, result = stream(english_flashlight, np.split(logits, sorted(cuts)))
    # flashlight prunes exact ties by memory address, so the end of its list can differ between runs.
    offline = english_flashlight.decode(logits)
    assert [word[:3] for word in result.words] == [word[:3] for word in offline.words]
    assert_well_formed(result, len(logits))


@given(st.lists(utterances, min_size=1, max_size=4))
def test_a_padded_batch_equals_its_items(english, items):
    arrays = [fake_logits(text, english, noise, seed) for text, noise, seed in items]
    padded = np.full((len(arrays), max(map(len, arrays)) + 3, 41), np.nan)
    for row, array in zip(padded, arrays, strict=True):
        row[: len(array)] = array
    expected = [english.decode(array) for array in arrays]
    assert english.decode_batch(padded, [len(array) for array in arrays]) == expected
    assert english.decode_batch(arrays) == expected


def test_stable_words_stay_though_every_listed_sentence_would_have_others():
    decoder = Decoder.load(tokens=["<blk>", "|", *"abc"], n_best=1, beam_size=20)
    for seed in range(40):
        logits = np.random.default_rng(seed).normal(0, 1.5, (80, 5))
        partials, result = stream(decoder, np.array_split(logits, 8))
        assert_promises_kept(partials, result)
        assert_well_formed(result, len(logits))
        assert result == decoder.decode(logits)


def test_threads_share_a_decoder(english):
    inputs = [fake_logits(SENTENCES[seed % 3], english, 3, seed) for seed in range(48)]
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda logits: stream(english, np.array_split(logits, 9))[1], inputs))
    assert results == [english.decode(logits) for logits in inputs]
    assert kernel.advance.targetoptions["nogil"]


def test_a_partial_names_the_word_in_progress(english, english_flashlight):
    frames = clean(english, "DH AE T SIL IH Z SIL AH SIL B Y UW T AH", peak=25)
    partial = english.session(columns="model").feed(frames)
    assert (partial.text, partial.word_in_progress) == ("that is a", "beautiful")
    assert partial.tokens_in_progress == ("B", "Y", "UW", "T", "AH")
    assert partial.stable_text.startswith("that is")
    other = english_flashlight.session().feed(frames)
    assert (other.text, other.stable_text) == (partial.text, "")


def test_a_bad_chunk_leaves_the_text_intact(each_english):
    logits = fake_logits(SENTENCES[0], each_english)
    session = each_english.session()
    before = session.feed(logits[:40])
    spoiled = logits[40:].copy()
    spoiled[5, 2] = np.nan
    for chunk, cause in ((spoiled, "Frame 45, column 2 is NaN"), (logits[40:, :30], "30 columns")):
        for call in (session.feed, session.finish):
            with pytest.raises(LogitsError, match=cause):
                call(chunk)
    assert session.feed(logits[:0]) == before
    assert session.finish(logits[40:]) == each_english.decode(logits)


@pytest.mark.parametrize("log_add", [True, False])
def test_a_long_utterance_keeps_its_words_in_a_small_lattice(english, monkeypatch, log_add):
    decoder = english.with_options(log_add=log_add)
    logits = fake_logits(" ".join(SENTENCES * 40), decoder, 2.8)
    session = decoder.session()
    partials = []
    sizes = []
    for chunk in np.array_split(logits, 200):
        partials.append(session.feed(chunk))
        sizes.append(len(session._utterance._search._workspace.lattice))
    result = session.finish()
    assert max(sizes[100:]) < 1.5 * max(sizes[:60])
    assert_well_formed(result, len(logits))
    assert_promises_kept(partials, result)

    monkeypatch.setattr(workspace, "_MAX_LM_STATES", 50)
    assert result == decoder.decode(logits)
    monkeypatch.setattr(numba_engine, "_OPEN_WORDS", 10**6)
    whole = decoder.decode(logits)
    assert whole.text == result.text
    assert whole.nbest[0].parts == pytest.approx(result.nbest[0].parts, rel=1e-3)


def test_a_lattice_over_its_budget_loses_alternatives_but_not_text(english, monkeypatch):
    decoder = english.with_options(beam_size=20, log_add=False)
    logits = fake_logits(" ".join(SENTENCES * 12), decoder, 4)
    roomy = decoder.decode(logits)
    monkeypatch.setattr(numba_engine, "_LATTICE_NODES", 0)
    monkeypatch.setattr(numba_engine, "_LATTICE_NODES_PER_HYPOTHESIS", 0)
    tight = decoder.decode(logits)
    assert tight.nbest[0] == roomy.nbest[0]
    assert tight.nbest[-1].score < roomy.nbest[-1].score


def test_a_long_silence_adds_no_words(english):
    silence = np.random.default_rng(0).normal(0, 1, (20_000, 41)) + clean(english, "_")
    logits = np.vstack([fake_logits("good morning", english), silence, fake_logits("how are you", english)])
    assert english.decode(logits).text == "good morning how are you"


def test_flashlight_refuses_more_frames_than_it_can_hold(english_flashlight):
    with pytest.raises(LogitsError, match="at most 6,000 frames"):
        english_flashlight.with_options(beam_size=5000).decode(np.zeros((6001, 41)))
