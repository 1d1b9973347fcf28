import numpy as np
import pytest

from phonebeam.training.cross_validation import cross_validate


def test_the_luckiest_of_equal_candidates_is_rarely_taken_and_not_flattered():
    rng = np.random.default_rng(0)
    taken = 0
    held_out = []
    for _ in range(100):
        verdict = cross_validate(rng.poisson(2, (40, 30)), np.zeros(40))
        taken += verdict.gain_survives
        held_out.append(verdict.held_out_errors)
    assert taken <= 10 and abs(np.mean(held_out) - 60) < 2


def test_a_real_gain_is_taken_and_a_saved_microsecond_is_not():
    errors = np.random.default_rng(0).poisson([[3], [3], [1]], (3, 40))
    assert cross_validate(errors, np.zeros(3)) == (pytest.approx(errors[2].sum()), True)
    assert not cross_validate(errors[[0, 0]], np.array([0.01, 0])).gain_survives
    assert cross_validate(errors[[0, 0]], np.array([50.0, 0])).gain_survives


def test_one_utterance_proves_nothing():
    assert not cross_validate(np.array([[9], [0]]), np.zeros(2)).gain_survives
