"""A service that is started again goes on where the last one stopped."""

import json
import time
from contextlib import contextmanager

import numpy as np
import pytest

from phonebeam import fake_logits
from rig_tools import Rig, serving


@pytest.fixture
def rig(redis_server):
    return Rig(redis_server.port)


@pytest.fixture
def service(english, redis_server):
    @contextmanager
    def running(**settings):
        time.sleep(0.003)
        with serving(english, redis_server.port, **settings):
            time.sleep(0.003)
            yield

    return running


@pytest.fixture
def halves(english):
    return fake_logits("do not", english), fake_logits("call her", english)


def text_and_mark(final):
    return final["lm_response_final"], "may lack words" in final["result"]


@pytest.mark.parametrize("ending", ["finalize", "reset", None])
def test_the_open_sentence_is_read_back_and_not_answered_twice(rig, service, halves, english, ending):
    with service():
        if ending:
            rig.send(fake_logits("good morning", english))
            rig.finalize() if ending == "finalize" else rig.ask("reset", "done_resetting")
        for frame in halves[0]:
            rig.send(frame)
    with service():
        assert rig.send(halves[1])["lm_response_partial"] == "do not call her"
    with service():
        final = rig.finalize()
    assert text_and_mark(final) == ("do not call her", False)
    assert json.loads(final["result"])["frames"] == sum(map(len, halves))
    assert rig.redis.xlen("remote_lm_output_partial") == rig.redis.xlen("remote_lm_input")
    assert rig.redis.xlen("remote_lm_done_resetting") == rig.redis.xlen("remote_lm_reset")
    with service():
        assert rig.say(halves[1])["lm_response_final"] == "call her"


def test_a_sentence_of_more_inputs_than_one_read_comes_back_whole(rig, service, halves):
    frames = np.tile(np.concatenate(halves), (8, 1))
    assert len(frames) > 200
    with service():
        for frame in frames:
            rig.send(frame)
    with service():
        assert rig.finalize()["lm_response_final"] == " ".join(["do not call her"] * 8)


@pytest.mark.parametrize(
    ("stream", "answered_on", "text"),
    [
        ("input", "output_partial", "do not call her"),
        ("finalize", "done_finalizing", "do not"),
        ("reset", "done_resetting", ""),
        ("update_params", "done_updating_params", "do not"),
    ],
)
def test_a_request_that_came_while_no_service_ran_is_answered(rig, service, halves, stream, answered_on, text):
    with service():
        rig.send(halves[0])
    request = rig.redis.xadd(f"remote_lm_{stream}", {"logits": halves[1].tobytes()})
    with service():
        assert rig.answer(answered_on)["request"] == request.decode()
        assert rig.finalize()["lm_response_final"] == text


def test_a_client_that_began_anew_gets_no_earlier_clients_sentence(rig, service, halves):
    with service():
        rig.send(halves[0])
    rig.redis.xadd("remote_lm_finalize", {"done": 0})
    time.sleep(0.003)
    rig.redis.xadd("remote_lm_reset", {"done": 0})
    with service():
        rig.answer("done_resetting")
        assert text_and_mark(rig.say(halves[1])) == ("call her", False)


@pytest.mark.parametrize("loss", ["trim", "flush"])
def test_a_sentence_whose_beginning_redis_lost_is_marked(rig, service, halves, loss):
    with service():
        rig.send(halves[0])
        if loss == "flush":
            rig.redis.flushall()
        rig.send(halves[1])
    rig.redis.xtrim("remote_lm_input", maxlen=1, approximate=False)
    with service():
        assert text_and_mark(rig.finalize()) == ("call her", True)
        assert text_and_mark(rig.say(halves[1])) == ("call her", False)


@pytest.mark.parametrize(("minutes", "expected"), [(1, ("do not call her", False)), (60, ("call her", True))])
def test_another_decoders_sentence_is_taken_up_unless_it_was_abandoned(rig, service, halves, minutes, expected):
    then = 1000 * (rig.redis.time()[0] - 60 * minutes)
    rig.redis.xadd("remote_lm_args", {"nbest": 100}, id=then)
    rig.redis.xadd("remote_lm_input", {"logits": halves[0].tobytes()}, id=then)
    rig.redis.xadd("remote_lm_output_partial", {"lm_response_partial": "do not"}, id=then + 1)
    rig.answer("output_partial")
    with service():
        assert text_and_mark(rig.say(halves[1])) == expected


def test_frames_from_before_the_first_launch_are_left_out_with_a_mark(rig, service, halves):
    rig.redis.xadd("remote_lm_input", {"logits": halves[0].tobytes()})
    with service():
        assert text_and_mark(rig.say(halves[1])) == ("call her", True)


def test_args_shows_the_values_of_the_service_that_runs(rig, service):
    with service(parameters={"nbest": 5}):
        rig.update(nbest=6)
    with service(parameters={"nbest": 7}):
        rig.ask("reset", "done_resetting")
    assert [fields[b"nbest"] for _, fields in rig.redis.xrange("remote_lm_args")] == [b"5", b"6", b"7"]
