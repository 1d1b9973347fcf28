import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from phonebeam.audio.endpointing import Endpointer
from phonebeam.vocabulary.tokens import Tokens

TOKENS = Tokens(("BLANK", "SIL", "A", "number"), 0, 1)


def utterances(pattern, cuts=()):
    """The frame numbers of each utterance, for frames of 0.1 s where "a" is a sound, and a pause of 0.5 s."""
    frames = np.zeros((len(pattern), 4), np.float32)
    frames[np.arange(len(pattern)), ["_|a".index(mark) for mark in pattern]] = 20
    frames[:, 3] = -np.arange(len(pattern))
    endpointer = Endpointer(TOKENS, 0.1, 0.5)
    by_start = {}
    for chunk in np.split(frames, sorted(cuts)):
        for stretch in endpointer.push(chunk):
            by_start.setdefault(stretch.utterance_start, []).extend(-stretch.frames[:, 3].astype(int))
    assert all(numbers == list(range(start, start + len(numbers))) for start, numbers in by_start.items())
    return list(by_start.values())


def test_a_pause_ends_an_utterance_and_a_shorter_gap_does_not():
    assert utterances("______a__|_a|____a") == [list(range(3, 17)), [17]]


def test_a_long_utterance_ends_at_a_breath():
    assert [len(numbers) for numbers in utterances("a___" * 60)] == [204, 36]


@given(st.lists(st.sampled_from(["a", "_", "|", "______"]), max_size=40).map("".join), st.lists(st.integers(0, 100)))
def test_every_sound_is_in_exactly_one_utterance_in_any_chunking(pattern, cuts):
    by_start = utterances(pattern, cuts)
    numbers = [number for utterance in by_start for number in utterance]
    assert by_start == utterances(pattern)
    assert numbers == sorted(set(numbers))
    assert {index for index, mark in enumerate(pattern) if mark == "a"} <= set(numbers)
