import json
import math
import subprocess
import sys
import threading
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import redis
from redis.client import Pipeline

from phonebeam import OptionError, fake_logits
from phonebeam.rig import Service, redis_client
from phonebeam.rig.watcher import Watcher
from phonebeam_app.cli import main
from rig_tools import Rig, Server, serving

TEXT = "could you open the window"


@pytest.fixture
def frames(english):
    return fake_logits(TEXT, english, 2.0)


@pytest.fixture
def rig(english, redis_server):
    with serving(english, redis_server.port):
        time.sleep(0.002)
        yield Rig(redis_server.port)


def test_each_input_gets_one_partial_and_the_final_is_that_of_decode(rig, english, frames):
    assert rig.ask("reset", "done_resetting")["done"] == "1"
    partials = [rig.send(frame) for frame in frames]
    final = rig.finalize()
    wanted = english.decode(frames)
    assert rig.redis.xlen("remote_lm_output_partial") == len(frames)
    assert final["lm_response_final"] == partials[-1]["lm_response_partial"] == wanted.text == TEXT
    assert partials[-1]["stable"] and all(TEXT.startswith(one["stable"]) for one in partials)
    cells = final["scoring"].split(";")
    acoustic, ngram, llm, total = (np.array(cells[index::5], float) for index in range(1, 5))
    assert cells[::5] == [entry.text for entry in wanted.nbest] and (np.diff(total) < 0).all() and not llm.any()
    scale = english.options.acoustic_scale
    assert total[0] == pytest.approx(scale * (acoustic[0] + len(wanted.words)) + ngram[0])
    assert len(final["confidences"].split()) == 5 and json.loads(final["result"])["display"] == final["display"]
    empty = rig.finalize()
    assert (empty["lm_response_final"], empty["scoring"]) == ("", "")


def test_a_client_that_waits_from_the_present_millisecond_sees_its_answer(rig):
    for _ in range(100):
        time.sleep(0.002)
        rig.from_now()
        assert rig.ask("reset", "done_resetting")["done"] == "1"


def test_a_finalize_behind_a_backlog_takes_exactly_its_own_frames(english, redis_server, frames):
    rig = Rig(redis_server.port)
    began = time.monotonic()
    time.sleep(0.005)
    for repeats in (9, 1, 4):
        commands = rig.redis.pipeline()
        for frame in np.tile(frames, (repeats, 1)):
            commands.xadd("remote_lm_input", {"logits": frame.tobytes()})
        commands.xadd("remote_lm_finalize", {"done": 0}).execute()
        time.sleep(0.003)
    with serving(english, redis_server.port, since=began):
        texts = [rig.answer("output_final")["lm_response_final"] for _ in range(3)]
    assert texts == [" ".join([TEXT] * repeats) for repeats in (9, 1, 4)]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"logits": b"abc"}, "3 bytes"),
        ({"logits": np.zeros(40, np.float32).tobytes()}, "each of 41"),
        ({"logits": np.full(41, np.nan, np.float32).tobytes()}, "NaN"),
        ({"logits": np.linspace(-9, 4, 41).tobytes()}, "float64"),
        ({"other": 1}, "no field `logits`"),
    ],
)
def test_a_bad_input_is_answered_and_the_sentence_stays(rig, frames, caplog, fields, cause):
    before = rig.send(frames[:40])["lm_response_partial"]
    assert rig.ask("input", "output_partial", **fields)["lm_response_partial"] == before != ""
    assert cause in rig.answer("errors")["error"] and cause in caplog.text
    final = rig.say(frames[40:])
    assert final["lm_response_final"] == TEXT and "were refused" in final["result"] and TEXT not in caplog.text


def test_it_starts_first_and_outlives_restarts_and_flushes(english, tmp_path, frames):
    server = Server(tmp_path)
    try:
        with serving(english, server.port):
            time.sleep(0.15)
            for number, part in enumerate(np.array_split(frames, 4)):
                server.kill()
                rig = Rig(server.start().port, may_see_repeats=True)
                rig.from_now()
                rig.send(part[:3])
                rig.redis.flushall()
                Rig(server.port).send(part[3:])
                if number == 0:
                    rig.redis.save()  # so that each restart brings old requests back
                    assert Rig(server.port).answer("args")["nbest"] == "100"
            final = Rig(server.port).finalize()
    finally:
        server.kill()
    assert final["lm_response_final"] == TEXT and json.loads(final["result"])["frames"] == len(frames)


@pytest.mark.parametrize("restarts", [False, True])
def test_an_answer_whose_confirmation_is_lost_stands_once_in_redis(english, tmp_path, frames, monkeypatch, restarts):
    server = Server(tmp_path).start()
    execute = Pipeline.execute
    lost = threading.Event()

    def losing_the_first_final(commands, **settings):
        is_final = any(command[:2] == ("XADD", "remote_lm_output_final") for command, _ in commands.command_stack)
        replies = execute(commands, **settings)
        if is_final and not lost.is_set():
            if restarts:
                server.kill()
                server.start()
            lost.set()
            raise redis.ConnectionError
        return replies

    monkeypatch.setattr(Pipeline, "execute", losing_the_first_final)
    try:
        with serving(english, server.port):
            time.sleep(0.002)
            Rig(server.port).send(frames)
            request = Rig(server.port).redis.xadd("remote_lm_finalize", {"done": 0}).decode()
            assert lost.wait(60)
            rig = Rig(server.port)
            rig.ask("reset", "done_resetting")
            final = rig.answer("output_final")
            assert rig.redis.xlen("remote_lm_output_final") == 1
    finally:
        server.kill()
    assert (final["request"], final["lm_response_final"]) == (request, TEXT)


def test_parameters_are_converted_and_wait_for_the_next_sentence(rig, english, frames, caplog):
    rig.send(frames[:30])
    for _ in range(2):
        assert "error" not in rig.update(acoustic_scale=0.35, blank_penalty=90.0, beam=17, nbest=3, min_active=200)
    assert caplog.text.count("min_active") == 1
    assert json.loads(rig.say(frames[30:])["result"])["calibration"] is not None
    wanted = english.with_options(lm_weight=math.log(10) / 0.35, blank_penalty=90, beam_threshold=17 / 0.35, n_best=3)
    found = json.loads(rig.say(frames)["result"])["nbest"]
    assert [entry["score"] for entry in found] == pytest.approx([entry.score for entry in wanted.decode(frames).nbest])
    for wrong in ({"acoustic_scale": 0}, {"alpha": "much"}, {"beam": "nan"}, {"do_opt": 1}):
        assert "error" in rig.update(**wrong)
    assert rig.redis.xrevrange("remote_lm_args", count=1)[0][1][b"acoustic_scale"] == b"0.35"


def test_hotwords_are_set_at_run_time_and_a_semicolon_breaks_nothing(rig, english):
    listed = '"Zor;blat": {pronunciation: Z AO R B L AE T}\nXiomara'
    assert "error" not in rig.ask("set_hotwords", "done_setting_hotwords", hotwords=listed)
    assert "line 1" in rig.ask("set_hotwords", "done_setting_hotwords", hotwords="Anaya 3")["error"]
    rig.redis.set("contextual_decoding_current_context", "one; two")
    final = rig.say(english.phoneme_frames("AE S K | Z AO R B L AE T | N AW |"))
    assert (final["lm_response_final"], final["context_str"]) == ("ask zor;blat now", "one; two")
    assert "Zor;blat" in final["display"] and json.loads(final["result"])["text"] == "ask Zor;blat now"
    cells = final["scoring"].split(";")
    assert len(cells) % 5 == 0 and cells[0] == "ask zor,blat now"


def test_partial_texts_are_in_lower_case(rig, english):
    rig.ask("set_hotwords", "done_setting_hotwords", hotwords="Priya: {pronunciation: P R IY AH}")
    partials = [rig.send(frame) for frame in english.phoneme_frames("AE S K | P R IY AH | T UW | K AH M | N AW |")]
    assert partials[-1]["lm_response_partial"] == "ask priya to come now"
    assert all(one["lm_response_partial"].startswith(one["stable"]) for one in partials)


def test_args_has_every_key_of_the_wfst_decoder_in_its_type(rig):
    whole = ("max_active", "min_active", "nbest", "do_opt", "rescore", "top_candidates_to_augment")
    real = ("beam", "lattice_beam", "acoustic_scale", "ctc_blank_skip_threshold", "length_penalty", "blank_penalty")
    args = rig.answer("args")
    assert args["lm_path"] and all(args[name].isdecimal() for name in whole)
    assert all(math.isfinite(float(args[name])) for name in (*real, "alpha", "score_penalty_percent"))
    rig.update(min_active=50, lattice_beam=6.5)
    assert rig.answer("args").items() >= {"min_active": "50", "lattice_beam": "6.5"}.items()


def test_a_reset_drops_the_sentence(rig, frames):
    rig.send(frames[:30])
    rig.ask("reset", "done_resetting")
    assert rig.say(frames)["lm_response_final"] == TEXT


def test_the_context_reaches_the_llm_and_do_opt_switches_it(with_llm, redis_server):
    frames = fake_logits("where is the flour", with_llm)
    rig = Rig(redis_server.port)
    with serving(with_llm, redis_server.port):
        time.sleep(0.002)
        for context, word in (("I am baking bread with yeast.", "flour"), ("I picked a rose in the garden.", "flower")):
            rig.send(frames)
            rig.redis.set("contextual_decoding_current_context", context)
            assert rig.finalize()["display"] == f"Where is the {word}?"
        rig.update(do_opt=0)
        assert rig.say(frames)["scoring"].split(";")[3] == "0.0"


def test_a_wrong_password_is_named_but_never_shown(english, tmp_path):
    server = Server(tmp_path, "--requirepass", "right").start()
    try:
        with pytest.raises(OptionError, match="another password") as raised:
            Service(english, redis_client(f"redis://:hunter2@127.0.0.1:{server.port}")).run()
    finally:
        server.kill()
    with pytest.raises(OptionError) as malformed:
        redis_client("redis://:hunter2#x@127.0.0.1:1")
    assert "hunter2" not in str(raised.value) + str(malformed.value)


def test_the_command_takes_the_old_flags_and_keeps_the_password_to_itself(tmp_path, frames):
    server = Server(tmp_path, "--requirepass", "hunter2").start()
    flags = "--acoustic_scale 0.325 --blank_penalty 90 --alpha 0.55 --nbest 7 --rescore --gpu_number 0 --beam 17"
    url = f"redis://:hunter2@127.0.0.1:{server.port}"
    command = [Path(sys.executable).with_name("phonebeam"), "serve", "--redis_url", url, *flags.split()]
    process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, cwd=tmp_path)
    try:
        rig = Rig(server.port, password="hunter2")
        assert rig.answer("args")["blank_penalty"] == "90.0"
        final = rig.say(3 * frames)
    finally:
        process.terminate()
        log = process.communicate(timeout=30)[1]
        server.kill()
    assert final["lm_response_final"] == TEXT and len(final["scoring"].split(";")) <= 35
    assert process.returncode == 0 and "'rescore' has no meaning" in log and "hunter2" not in log
    assert not list(tmp_path.iterdir())


def test_a_wfst_folder_gets_advice(tmp_path, capsys, redis_server):
    for name in ("TLG.fst", "words.txt"):
        (tmp_path / name).write_text("")
    assert main(["serve", "--lm_path", str(tmp_path), "--redis_port", str(redis_server.port)]) == 1
    assert "holds a WFST" in capsys.readouterr().err


def test_a_watcher_counts_a_repeated_final_once(redis_server):
    client = redis_client("127.0.0.1", redis_server.port)
    watcher = Watcher(client, 41)
    time.sleep(0.002)
    for marks in ({"request": "1-0"}, {"request": "1-0"}, {"request": "2-0"}, {}, {}):
        client.xadd("remote_lm_output_final", {"lm_response_final": "yes", **marks})
    assert [heard.result.text for heard in watcher.poll()] == ["yes"] * 4


def test_a_failing_on_sentence_loses_no_answer(english, redis_server, frames):
    rig = Rig(redis_server.port)
    with serving(english, redis_server.port, on_sentence=lambda display: 1 / 0):
        time.sleep(0.002)
        assert [rig.say(frames)["lm_response_final"] for _ in range(2)] == [TEXT, TEXT]


def test_a_watcher_sees_sentences_that_are_flushed_at_once(redis_server):
    client = redis_client("127.0.0.1", redis_server.port)
    with closing(Watcher(client, 41)) as watcher:
        assert list(watcher.poll()) == []
        for text in ("one", "two", "three"):
            client.xadd("remote_lm_output_final", {"lm_response_final": text})
            if text != "three":
                client.flushall()
            time.sleep(0.002)
        assert [heard.result.text for _ in range(2) for heard in watcher.poll()] == ["one", "two", "three"]
        client.xadd("remote_lm_finalize", {"done": 0})
        assert list(watcher.poll()) == [] and watcher.unanswered_seconds > 0
