import re
import threading
import time

import numpy as np
import pytest
import soundfile
from playwright.sync_api import expect

import phonebeam.audio
from phonebeam import ACOUSTIC_MODELS, ModelError
from phonebeam.audio import sample_clips
from phonebeam_app.web.state import limits
from phonebeam_app.web.state.loading import Lazy
from phonebeam_app.web.state.recording import Recording

# Keeps what the microphone gave, before the app's own code sees it.
WITNESS = """window.captured = [];
window.AudioWorkletNode = class extends AudioWorkletNode {
  constructor(...details) {
    super(...details);
    this.port.addEventListener("message", ({ data }) => captured.push(...data));
  }
};"""


@pytest.fixture
def received(monkeypatch):
    """What reached the decoder, for each visitor."""
    chunks = {"delay": 0}
    feed = Recording.feed

    def spy(recording, samples):
        chunks.setdefault(recording._speaker, []).append(samples)
        time.sleep(chunks["delay"])
        feed(recording, samples)

    monkeypatch.setattr(Recording, "feed", spy)
    return chunks


def stop_and_compare(tab, app, received):
    tab.click("Stop")
    expect(tab["#live"]).to_contain_text("● Record")
    captured = np.floor(np.clip(tab.page.evaluate("captured"), -1, 1) * 32767 + 0.5)
    assert len(captured) > 32_000 and captured.any()
    assert np.array_equal(np.concatenate(received[app.visitors.get(tab.key)])[:, 0], captured)


@pytest.mark.parametrize(("latency", "delay"), [(0, 0), (150, 0), (0, 1.0)], ids=["plain", "latency", "slow handler"])
def test_words_appear_early_and_every_sample_arrives_in_order(open_tab, app, received, latency, delay):
    tab = open_tab(script=WITNESS)
    received["delay"] = delay
    conditions = {"offline": False, "latency": latency, "downloadThroughput": -1, "uploadThroughput": -1}
    tab.page.context.new_cdp_session(tab.page).send("Network.emulateNetworkConditions", conditions)
    tab.click("Record")
    tab.has_shown("#live .pb-partial", "please")
    tab.has_shown("#live .pb-phonemes", "P L IY Z")
    expect(tab["#transcript"]).to_contain_text("call me this evening")
    stop_and_compare(tab, app, received)


def test_two_tabs_keep_their_own_audio_and_hotwords_and_an_edit_acts_at_once(open_tab, app, received):
    first = open_tab(script=WITNESS)
    second = open_tab(script=WITNESS)
    first.set_hotwords("Kavita: 5")
    for tab in (first, second):
        tab.click("Record")
    expect(first["#transcript mark"].first).to_have_text("Kavita")
    expect(second["#transcript"]).to_contain_text("this evening")
    stop_and_compare(first, app, received)
    assert "Kavita" not in second["body"].inner_text()
    second.show("Upload")  # the recording goes on behind another tab
    second.set_hotwords("KAVITA: 5")
    expect(second["#transcript mark"].first).to_have_text("KAVITA")
    expect(second.page.get_by_role("button", name="■ Stop")).to_be_in_viewport()
    stop_and_compare(second, app, received)


def test_a_dropped_connection_and_a_lost_reply_cost_nothing(open_tab, app, received):
    tab = open_tab(script=WITNESS)
    requests = []

    def lose_third_reply(route):
        requests.append(route.request.post_data_json["data"])
        if isinstance(requests[-1], dict) and requests[-1].get("number") == 2 and requests.count(requests[-1]) == 1:
            route.fetch()
            route.abort()
        else:
            route.continue_()

    tab.page.route("**/component_server/", lose_third_reply)
    tab.click("Record")
    tab.has_shown("#live .pb-partial", "please")
    tab.page.context.set_offline(True)
    tab.alerts("will be sent")
    tab.page.wait_for_timeout(2000)
    tab.page.context.set_offline(False)
    expect(tab["#transcript"]).to_contain_text("call me this evening")
    stop_and_compare(tab, app, received)
    assert sum(isinstance(sent, dict) and sent.get("number") == 2 for sent in requests) > 1


def test_a_sample_and_a_file_stream_the_same_way_and_the_llm_reranks(tab, app, tmp_path):
    tab.click("Play a sample")
    tab.has_shown("#live .pb-partial", "i would")
    expect(tab.lines).to_have_text(["I would like a glass of water.", "Could you open the window a little?"])
    expect(tab["#live"]).to_contain_text("Stopped.")
    (tmp_path / "broken.wav").write_bytes(b"not audio")
    tab.upload("Decode a file…", tmp_path / "broken.wav")
    tab.alerts("broken.wav")
    app.models.llm.get()
    tab.page.get_by_role("textbox", name="Context").fill("At home.")
    expect(tab["#settings-status"]).to_contain_text("no effect until the LLM is on")
    tab.page.get_by_label("Rerank with the LLM").check()
    expect(tab["#settings-status"]).not_to_contain_text("no effect")  # so the server has the change
    tab.upload("Decode a file…", sample_clips()[0])
    expect(tab.lines.nth(2)).to_have_text(re.compile("Good morning,? how are you feeling today"))
    expect(tab["#inspector"]).to_contain_text("LLM moved it")
    assert tab.download("Download the transcript as SRT").startswith("1\n00:00:00,")


def test_a_file_shows_its_progress_and_is_heard_even_with_crossed_wires(tab, clips, tmp_path):
    wave = np.r_[clips["greeting"], np.zeros(20 * 16_000)]
    soundfile.write(tmp_path / "talk.wav", np.c_[wave, -wave], 16_000)
    tab.upload("Decode a file…", tmp_path / "talk.wav")
    tab.has_shown("#live", r"Decoding talk.wav: \d+%")
    expect(tab["#live"]).to_contain_text("Decoded talk.wav")
    expect(tab.lines).to_contain_text(["how are you feeling today"])


def test_stop_in_the_middle_of_a_file_marks_the_broken_sentence(tab, clips, tmp_path, monkeypatch):
    read_on = Recording.read_on
    monkeypatch.setattr(Recording, "read_on", lambda one: time.sleep(0.1) if one.received else read_on(one))
    soundfile.write(tmp_path / "talk.wav", np.r_[np.zeros(24_000), clips["name"]], 16_000)
    tab.upload("Decode a file…", tmp_path / "talk.wav")
    expect(tab["#live"]).to_contain_text("Decoding talk.wav")
    tab.click("Stop")
    expect(tab["#transcript li"]).to_have_text([re.compile("Please.*cut off")])


def test_cues_stay_in_order_after_clear_and_undo_during_a_recording(tab):
    tab.say("thank you")
    tab.show("Live")
    tab.click("Record")
    tab.click("Clear the transcript")
    expect(tab.lines).to_contain_text(["this evening"])
    tab.click("Undo clear")
    tab.click("Stop")
    expect(tab["#live"]).to_contain_text("Stopped.")
    times = re.findall(r"[\d:]+,\d+", tab.download("Download the transcript as SRT"))
    assert len(times) >= 4 and times == sorted(times)


def test_a_sample_waits_for_the_model_and_a_stalled_download_ends(tab, app, transcriber, monkeypatch):
    arrived = threading.Event()
    monkeypatch.setitem(
        app.models.transcribers, "accurate", Lazy(lambda: arrived.wait() and transcriber, "model", "no/such", 9)
    )
    tab.click("Play a sample")
    expect(tab["#live"]).to_contain_text("0 of 9 MB")
    tab.click("Stop")
    expect(tab["#live"]).to_contain_text("● Record")
    with monkeypatch.context() as patch:
        patch.setattr(limits, "STALL_SECONDS", 0)
        tab.click("Play a sample")
        tab.alerts("has stalled")
    tab.click("Play a sample")
    expect(tab["#live"]).to_contain_text("0 of 9 MB")
    arrived.set()
    tab.has_shown("#live .pb-partial", "i would")


def test_the_system_microphone(tab, clips, monkeypatch):
    class Microphone:
        rate = 16_000
        overflows = 0
        backlog_seconds = 0

        def __enter__(self):
            self.stopped = threading.Event()

        def __exit__(self, *_):
            pass

        def chunks(self):
            yield clips["greeting"]
            self.stopped.wait()

        def stop(self):
            self.stopped.set()

    monkeypatch.setattr(phonebeam.audio, "Microphone", Microphone)
    tab.click("Use the system microphone")
    tab.has_shown("#live .pb-partial", "good morning")
    tab.click("Stop")
    expect(tab.lines).to_have_text(["Good morning how are you feeling today?"])


def test_a_full_server_and_a_failed_download_say_so(tab, app, monkeypatch):
    def fail():
        raise ModelError("no network")

    with monkeypatch.context() as patch:
        patch.setattr(app.visitors, "streams", threading.BoundedSemaphore(0))
        tab.click("Record")
        tab.alerts("recordings at a time")
    monkeypatch.setitem(app.models.transcribers, "accurate", Lazy(fail, "speech model", "no/such", 1))
    tab.click("Record")
    tab.alerts("did not load: no network")


def test_a_download_is_asked_about_and_the_light_model_is_offered_beside_it(open_tab, app, monkeypatch):
    arrived = threading.Event()
    accurate = Lazy(arrived.wait, "accurate model", "no/such", 2510)
    monkeypatch.setitem(app.models.transcribers, "accurate", accurate)
    monkeypatch.setattr(type(ACOUSTIC_MODELS["accurate"]), "is_downloaded", False)
    tab = open_tab()
    for answer in ("Cancel", "Use the light model"):
        tab.click("Play a sample")
        expect(tab["#download-question"]).to_contain_text("needs a download of 2.5 GB")
        tab.click(answer)
    tab.has_shown("#live .pb-partial", "i would")
    tab.click("Stop")
    assert not accurate.has_started
    tab.reload()
    expect(tab.page.get_by_label("Light (380 MB)")).to_be_checked()
    tab.page.get_by_label("Accurate (2.5 GB)").check()
    tab.click("Play a sample")
    tab.click("Download the accurate model")
    expect(tab["#live"]).to_contain_text("accurate model, which happens once: 0 of 2510 MB")
    tab.click("Stop")
    arrived.set()


def test_the_switch_reaches_the_server_and_a_growing_backlog_suggests_the_light_model(tab, app, monkeypatch):
    asked = []
    transcriber = app.models.transcriber
    monkeypatch.setattr(app.models, "transcriber", lambda *choice: asked.append(choice) or transcriber(*choice))
    monkeypatch.setattr(Recording, "backlog_seconds", property(lambda recording: 5.0 * recording.received))
    tab.page.get_by_label("Phonemes only").check()
    tab.click("Record")
    tab.click("Use the light model")
    expect(tab.page.get_by_label("Light (380 MB)")).to_be_checked()
    assert asked == [("accurate", True)]
