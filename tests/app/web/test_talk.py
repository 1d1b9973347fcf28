"""The view to talk with, by click, by keyboard and by resting the pointer."""

import json
import time

from playwright.sync_api import expect

from phonebeam import Turn, fake_logits
from phonebeam_app.web.render import exports
from phonebeam_app.web.state.recording import Recording
from rig_tools import Rig, serving
from voices import SAID, VOICES

LONG = (
    "I would like to go to the park with my daughter this afternoon if the weather is good "
    "and then we could have a cup of tea at the little place there"
)
# The words that are not wholly in the sentence's box, the sentence's size, and the smallest target below it.
MEASURES = """() => {
  const box = document.querySelector("#talk [data-part=sentence]").getBoundingClientRect();
  const buttons = (name) => [...document.querySelectorAll(`#talk [data-part=${name}] button`)];
  const boxes = (name) => buttons(name).map((one) => one.getBoundingClientRect());
  return [
    boxes("words").filter((one) => one.top < box.top || one.bottom > box.bottom + 1 || one.right > box.right).length,
    parseFloat(getComputedStyle(document.querySelector("#talk [data-part=words]")).fontSize),
    Math.min(...boxes("targets").map((one) => (one.bottom <= innerHeight ? Math.min(one.width, one.height) : 0))),
  ];
}"""


def target(tab, name):
    return tab["#talk"].get_by_role("button", name=name, exact=True)


def press(tab, *names):
    for name in names:
        target(tab, name).click()


def shows(tab, text):
    expect(tab["#talk [data-part=words] button"]).to_have_text(text.split())


def test_a_sentence_is_put_right_by_click_and_by_keyboard(tab, app):
    entry = app.hear(tab, "I want to see john now")
    tab.click("Talk view")
    press(tab, "John", "Jon")
    shows(tab, "I want to see Jon now.")
    press(tab, "now.")
    target(tab, "Delete word").dblclick(delay=100)  # by its second half, Undo is there
    shows(tab, "I want to see Jon.")
    press(tab, "Jon.", "Insert after", "Type it", "t", "o", "x", "⌫", "o", "Done")
    shows(tab, "I want to see Jon too.")
    press(tab, "want", "Insert before")
    word = tab["#talk .pb-choice"].first.inner_text()
    tab["#talk .pb-choice"].first.click()
    shows(tab, f"I {word} want to see Jon too.")
    target(tab, "Undo").dblclick()
    shows(tab, "I want to see Jon.")

    entry.frames = None  # as after a restart
    target(tab, "Jon.").press("Enter")
    expect(tab["#talk .pb-choice"].first).to_contain_text("John")
    tab.page.keyboard.press("Escape")
    target(tab, "That's right").focus()
    for key in ("ArrowRight", "ArrowRight", "Enter"):
        tab.page.keyboard.press(key)
    target(tab, "I want to see John now.").press("Space")
    shows(tab, "I want to see John now.")
    press(tab, "That's right")
    expect(target(tab, "✓ That's right")).to_have_attribute("aria-pressed", "true")
    assert entry.is_confirmed

    press(tab, "Their turn")
    tab.page.keyboard.type("are you in pain\n")
    shows(tab, "Are you in pain?")
    heard = []
    session = type("Session", (), {"set_context": lambda *_: None, "set_sentences": lambda _, all: heard.extend(all)})
    app.visitors.get(tab.key).update_context(session(), True)
    assert heard == ["I want to see John now.", Turn("Are you in pain?")] and isinstance(heard[1], Turn)

    rows = json.loads(exports.download(app.visitors.get(tab.key), "transcript", "json"))
    assert [(row["confirmed"], row["other_person"]) for row in rows] == [(True, False), (False, True)]
    assert "pain" not in exports.download(app.visitors.get(tab.key), "transcript", "srt")

    app.hear(tab, LONG)
    for width, height, least in ((1280, 720, 45), (375, 667, 20)):
        tab.page.set_viewport_size({"width": width, "height": height})
        press(tab, "park")
        expect(tab["#talk .pb-choice"].first).to_be_visible()
        hidden, size, smallest = tab.page.evaluate(MEASURES)
        assert hidden == 0 and size >= least and smallest >= 44
        assert target(tab, "Insert before").bounding_box()["width"] > 100
        press(tab, "Back")
    press(tab, "Another sentence", "… little place their.")
    shows(tab, f"{LONG.removesuffix('there')} their.")
    press(tab, "They said: Are you in pain?", "Delete sentence")
    expect(tab.lines).to_have_count(2)


def test_resting_presses_once_and_the_choices_outlive_the_day(open_tab, app):
    tab = open_tab(script=VOICES.replace("OWN", "true"))
    tab.click("Keep this page")
    app.hear(tab, "thank you")
    app.hear(tab, "good night")
    tab.page.get_by_label("Speak each sentence").check()
    tab.click("Talk view")
    target(tab, "Delete sentence").hover()
    tab.page.wait_for_timeout(600)
    target(tab, "Dwell off").hover()
    target(tab, "0.5 s").hover()
    expect(target(tab, "Dwell 0.5 s")).to_be_visible()
    target(tab, "Delete sentence").hover()
    shows(tab, "Thank you.")
    tab.page.wait_for_timeout(1200)  # the pointer still rests there
    shows(tab, "Thank you.")
    app.restart()

    new = open_tab(script=VOICES.replace("OWN", "true"))
    expect(new.page.get_by_label("Speak each sentence")).to_be_checked()
    tab.settle()
    app.hear(new, "see you soon")
    tab.settle()
    assert [one.page.evaluate(SAID) for one in (tab, new)] == [[], ["Own: See you soon."]]
    new.click("Talk view")
    expect(target(new, "Dwell 0.5 s")).to_be_visible()
    new.reload()
    expect(new["#talk"]).to_contain_text("The reload came before this was spoken: See you soon.")


def test_it_shows_whether_the_microphone_is_heard(open_tab, app, monkeypatch):
    monkeypatch.setattr(Recording, "feed", lambda *_: None)
    script = """const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
    navigator.mediaDevices.getUserMedia = async (wish) => (window.media = await open(wish));"""
    tab = open_tab(script=VOICES.replace("OWN", "true") + script)
    status = tab["#talk [data-part=status]"]
    app.hear(tab, "thank you")
    tab.click("Talk view")
    expect(status).to_have_text("Not listening")
    press(tab, "Listen")
    expect(status).to_have_text("Listening")
    press(tab, "Speak")
    expect(status).to_contain_text("Speaking, and not listening")
    press(tab, "Stop speaking")
    tab.go_offline()
    expect(status).to_contain_text("No connection to the server. Your speech waits in this page.")
    tab.go_online()
    expect(status).to_have_text("Listening")
    tab.page.evaluate("media.getAudioTracks()[0].dispatchEvent(new Event('ended'))")
    expect(status).to_contain_text("Not listening. The microphone went away")


def test_it_follows_a_rig_which_can_be_paused(tab, english, redis_server):
    frames = fake_logits("I want to see john", english)
    status = tab["#talk [data-part=status]"]
    with serving(english, redis_server.port):
        time.sleep(0.002)
        rig = Rig(redis_server.port)
        tab.show("Rig")
        tab.page.get_by_role("textbox", name="Redis").fill(f"127.0.0.1:{redis_server.port}")
        tab.page.get_by_role("button", name="Watch", exact=True).click()
        tab.click("Talk view")
        expect(status).to_have_text("Listening to the rig")
        rig.send(frames[:30])
        expect(tab["#talk [data-part=partial]"]).to_contain_text("i want")
        rig.say(frames[30:])
        press(tab, "John.", "Jon", "Pause")
        expect(status).to_have_text("Not listening")
        rig.say(frames)
        tab.page.wait_for_timeout(500)
        press(tab, "Listen")
        expect(status).to_have_text("Listening to the rig")
        expect(tab.lines).to_have_text(["I want to see Jon."])
        redis_server.kill()
        expect(status).to_contain_text("does not answer")
