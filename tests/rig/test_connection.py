"""Clients and servers as labs configure them."""

import time

import pytest
import redis

from phonebeam import OptionError, fake_logits
from phonebeam.rig import Service, Streams, Watcher, redis_client
from rig_tools import Rig, serving

WFST_STREAMS = " ".join(f"~{name}" for name in Streams()[:10])


def converse(english, port, client):
    """A sentence with a bad input and a restart in it, and one after a flush."""
    rig = Rig(port)
    with serving(english, port, client):
        rig.answer("args")
        rig.send(fake_logits("do not", english))
        assert "error" in rig.ask("input", "output_partial", logits=b"abc")
    time.sleep(0.003)
    with serving(english, port, client):
        assert rig.say(fake_logits("call her", english))["lm_response_final"] == "do not call her"
        assert rig.redis.xlen("remote_lm_output_partial") == 3
        assert rig.redis.xlen("remote_lm_output_final") == 1
        rig.redis.flushall()
        assert Rig(port).say(fake_logits("thank you", english))["lm_response_final"] == "thank you"


def user_with(rules, port):
    Rig(port).redis.execute_command("ACL", "SETUSER", "decoder", "on", ">secret", *rules.split())
    return redis_client(f"redis://decoder:secret@127.0.0.1:{port}")


@pytest.mark.parametrize("query", ["protocol=3", "decode_responses=True", "db=0&socket_timeout=9"])
def test_a_urls_options_change_no_answer(english, redis_server, query):
    converse(english, redis_server.port, redis_client(f"redis://127.0.0.1:{redis_server.port}?{query}"))


@pytest.mark.parametrize("settings", [{}, {"protocol": 3}])
def test_a_client_of_ones_own_serves_and_watches(english, redis_server, settings):
    client = redis.Redis("127.0.0.1", redis_server.port, **settings)
    converse(english, redis_server.port, client)
    with serving(english, redis_server.port, client):
        watcher = Watcher(client, 41)
        time.sleep(0.003)
        watcher.set_hotwords("Priya")
        assert "Priya" in watcher.hotwords()
        Rig(redis_server.port).ask("reset", "done_resetting")
        rig = Rig(redis_server.port)
        rig.from_now()
        rig.say(fake_logits("good night", english))
    assert [heard.result.text for heard in watcher.poll()][-1] == "good night"


def test_a_client_that_cannot_work_is_refused(english, redis_server):
    with pytest.raises(OptionError, match="does not know"):
        redis_client(f"redis://127.0.0.1:{redis_server.port}?protocoll=3")
    with pytest.raises(OptionError, match="decode_responses"):
        Service(english, redis.Redis("127.0.0.1", redis_server.port, decode_responses=True))


@pytest.mark.parametrize(
    "rules", ["~remote_lm_* +@all", "~* +@stream", "~remote_lm_* +@stream", f"{WFST_STREAMS} +@all"]
)
def test_an_acl_that_allows_only_the_streams_is_enough(english, redis_server, caplog, rules):
    converse(english, redis_server.port, user_with(rules, redis_server.port))
    assert "there is no context" in caplog.text


def test_without_time_it_takes_the_clock_from_redis_and_not_from_this_computer(english, redis_server, monkeypatch):
    real_time = time.time
    monkeypatch.setattr(time, "time", lambda: real_time() + 3600)
    converse(english, redis_server.port, user_with("~* +@stream", redis_server.port))


def test_a_forbidden_stream_is_an_error_at_the_start(english, redis_server):
    with pytest.raises(OptionError, match="must allow the rig's streams"):
        Service(english, user_with("~remote_lm_args +@all", redis_server.port)).run()
