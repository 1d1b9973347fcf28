"""The transcript outlives reloads, outages and the server."""

import json
import time

import pytest
from gradio.context import Context
from playwright.sync_api import expect

from phonebeam_app.web.server import running
from phonebeam_app.web.state import limits
from phonebeam_app.web.state.recording import Recording
from rig_tools import free_port


def prepare(tab):
    tab.set_hotwords("Kavita: 5")
    tab["#hotwords .cm-content"].fill("Kavita: 5\nNever")
    tab.page.get_by_role("textbox", name="Context").fill("At home.")
    tab.open_panel("Search settings")
    tab.page.get_by_label("number input for Beam size").fill("77")
    tab.say("ask Kavita", "go to the sea")
    tab.write("Edit: Ask", "Ask Kavita now!")
    expect(tab.lines.first).to_have_text("Ask Kavita now!")
    return json.loads(tab.download("Download the transcript as JSON"))


def assert_all_is_back(tab, studio, before):
    expect(tab.lines).to_have_text(["Ask Kavita now!", "Go to the sea."])
    expect(tab["#hotwords"]).to_contain_text("1 in use")
    expect(tab["#hotword-status"]).to_contain_text("Edited")
    expect(tab["#hotwords .cm-content"]).to_contain_text("Never")
    expect(tab.page.get_by_role("textbox", name="Context")).to_have_value("At home.")
    visitor = studio.visitors.get(tab.key)
    assert (visitor.decoder.options.beam_size, visitor.context, len(visitor.hotwords)) == (77, "At home.", 1)
    for old, new in zip(before, json.loads(tab.download("Download the transcript as JSON")), strict=True):
        assert (new["corrected"], new["text"], new["end"]) == (old["corrected"], old["text"], old["end"])
        shares = [[word["confidence"] for word in one["words"]] for one in (old, new)]
        assert shares[0] == pytest.approx(shares[1], abs=1e-3) and len(new["nbest"]) == len(old["nbest"])


def test_a_reload_brings_all_back_whether_the_server_remembers_or_not(tab, app):
    before = prepare(tab)
    tab.reload()
    assert_all_is_back(tab, app, before)
    app.visitors.tidy(float("inf"))
    tab.reload()
    assert_all_is_back(tab, app, before)
    expect(tab["#transcript mark"]).to_have_text("Kavita")
    tab["#inspector tbody tr"].nth(1).get_by_role("button").click()
    expect(tab["#transcript li"].last).to_contain_text("corrected")
    assert not app.store.path.exists()


def test_a_restart_of_the_server_and_what_was_done_meanwhile(open_tab, english, monkeypatch):
    monkeypatch.setenv("GRADIO_TEMP_DIR", "")  # so that it is put back afterwards
    port = free_port()  # another test's server would take the usual one while this one is down
    first_id = Context.id
    with running(english, port=port) as (address, _):
        tab = open_tab(address)
        tab.say("thank you", "good night")
    tab.click("Inspect: Thank")
    tab.write("Edit: Good", "good evening")
    tab.alerts("Your changes will be made")
    Context.id = first_id  # a new process numbers its components as the last one did
    with running(english, port=port):
        expect(tab["#transcript"]).to_contain_text("came back from the browser's copy")
        expect(tab.lines).to_have_text(["Thank you.", "Good evening."])
        tab.say("it works")
        tab.page.close()


def test_gradio_does_not_reload_a_page_that_is_recording(tab):
    tab.click("Record")
    tab.has_shown("#live .pb-partial", "please")
    key = tab.key
    tab.page.context.set_offline(True)
    tab.page.evaluate("phonebeam.inStep = async () => {}; null")  # so that the event fails at once
    tab.click("a hotword rescues")
    tab.alerts("Go on")
    tab.page.context.set_offline(False)
    tab.alerts("Speech and corrections go on")
    expect(tab.lines.first).to_contain_text("call me this evening")
    assert tab.key == key
    tab.page.context.set_offline(True)
    tab.click("Stop")
    tab.alerts("No connection. Stopped:")
    tab.page.context.set_offline(False)
    expect(tab["[data-key]"]).not_to_have_attribute("data-key", key)
    expect(tab.lines.first).to_contain_text("call me this evening")


def test_a_sentence_that_was_cut_off_says_so_and_claims_no_confidence(tab, app, monkeypatch):
    recordings = []
    feed = Recording.feed

    def stall_first_recording(recording, samples):
        """Otherwise the sentence could end before it is cut."""
        recordings.append(recording)
        partial, _ = recording.partial_and_phonemes()
        if recording is not recordings[0] or "please ask" not in partial.text:
            feed(recording, samples)

    monkeypatch.setattr(Recording, "feed", stall_first_recording)
    tab.set_hotwords("Kavita: 5")
    tab.click("Record")
    tab.page.wait_for_function("phonebeamLive.text().includes('Please ask')")
    app.visitors.tidy(time.monotonic() + limits.SILENT_SECONDS + 1)
    expect(tab["#transcript li"].first).to_contain_text("cut off")
    tab.alerts("check the sentence that it cut")
    expect(tab["#transcript li:not(:first-child) mark"].first).to_have_text("Kavita")
    first = json.loads(tab.download("Download the transcript as JSON"))[0]
    assert first["problem"] == "cut off" and {word["confidence"] for word in first["words"]} == {None}
    assert first["display"].startswith("Please") and first["display"][-1].isalpha()


def test_a_full_storage_gives_up_rivals_before_text(open_tab, app):
    tab = open_tab(
        script="""const set = Storage.prototype.setItem;
        Storage.prototype.setItem = function (name, text) {
          if (text.length > 1500) throw new Error();
          set.call(this, name, text);
        };"""
    )
    tab.say("go to the sea", "to be or not")
    app.visitors.tidy(float("inf"))
    tab.reload()
    expect(tab.lines).to_have_text(["Go to the sea.", "To be or not."])


def test_speech_that_waits_outlives_a_reload_and_a_restart(tab, app):
    tab.go_offline()
    tab.click("Record")
    tab.page.wait_for_function("phonebeamLive.recording().waitingSeconds > 5.5", polling=200)
    app.restart()
    tab.page.goto("about:blank")
    tab.page.unroute("**/component_server/")
    tab.page.goto(app.address)
    expect(tab.lines.first).to_contain_text("call me this evening")
    tab.alerts("The reload ended the recording. Audio that was waiting is decoded.")
