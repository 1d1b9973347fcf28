import numpy as np
import pytest

from phonebeam import LogitsError, fake_logits
from phonebeam.rig.protocol import frames_in

ONE_HOT = np.eye(41)[np.random.default_rng(0).integers(0, 41, 200)]


@pytest.fixture(scope="module")
def kinds(english):
    logits = fake_logits("i do not want to call her today", english, 2.0).astype(float)
    log_probabilities = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
    is_masked = np.arange(41) % 10 == 4
    return [
        logits,
        100 * logits,
        logits.round(1),
        log_probabilities,
        np.exp(log_probabilities),
        np.where(is_masked, np.finfo("float32").min, logits),
        np.where(is_masked, log_probabilities - 1e6, log_probabilities),
        ONE_HOT,
        10 * ONE_HOT,
        30 * ONE_HOT - 30,
    ]


def chunks_of(frames):
    return [frames[start : start + size] for size in (1, 2, 4, 1000) for start in range(0, len(frames), size)]


def test_float32_frames_of_any_kind_are_taken(kinds):
    for frames in (*kinds, 0 * ONE_HOT, 8 * ONE_HOT - 2):
        for chunk in chunks_of(frames.astype("float32")):
            assert np.array_equal(frames_in({"logits": chunk.tobytes()}, 41), chunk)


@pytest.mark.parametrize("made_as", ["float64", "float32", "float16"])
def test_float64_frames_of_any_kind_are_refused(kinds, made_as):
    for frames in kinds:
        for chunk in chunks_of(frames.clip(np.finfo(made_as).min).astype(made_as).astype("float64")):
            with pytest.raises(LogitsError, match="float64"):
                frames_in({"logits": chunk.tobytes()}, 41)


@pytest.mark.parametrize("dtype", [">f4", "float16"])
def test_a_sentence_in_another_type_is_refused(kinds, dtype):
    with pytest.raises(LogitsError, match="not float32"):
        frames_in({"logits": kinds[0][:40].astype(dtype).tobytes()}, 41)
