"""The app in this process, and Chromium with a recording as its microphone."""

import os
import re
import shutil
import time
from functools import partial

import numpy as np
import pytest
import soundfile
from playwright.sync_api import expect, sync_playwright

from phonebeam import fake_logits
from phonebeam_app.web.server import running
from phonebeam_app.web.state import limits
from phonebeam_app.web.state.entries import Entry

TIMEOUT_MS = int(os.environ.get("PHONEBEAM_BROWSER_TIMEOUT_MS", 40_000))
expect.set_options(timeout=TIMEOUT_MS)

# Logs every text of the elements that change by themselves, since polling can miss one.
TEXT_LOG = """window.textLog = {};
new MutationObserver(() => {
  for (const selector of ["#live", "#live .pb-partial", "#live .pb-phonemes", "#fake-text .pb-partial"]) {
    (textLog[selector] ??= new Set()).add(document.querySelector(selector)?.textContent ?? "");
  }
}).observe(document, { subtree: true, childList: true, characterData: true });"""

SETTLED = """async (limit) => {
  const late = new Promise((_, reject) => setTimeout(reject, limit, new Error("The page did not settle.")));
  await Promise.race([phonebeam.inStep(), late]);
}"""


def restart(studio):
    """As after a crash, the server has nothing but the file. This spares a test the building of a new page."""
    studio.store.__init__()
    studio.visitors.__init__(studio.models, studio.store)


def go_idle(studio):
    for visitor in studio.visitors:
        visitor.active -= limits.IDLE_SECONDS + 1
    studio.visitors.tidy(time.monotonic())


def hear(studio, tab, text, noise=1.0):
    """Add a sentence as a recording in this tab would."""
    visitor = studio.visitors.get(tab.key)
    frames = fake_logits(text, visitor.decoder, noise)
    entry = Entry("Spoken", visitor.session(visitor.decoder).finish(frames), frames=frames)
    visitor.profile.add_spoken(entry)
    tab.settle()
    return entry


@pytest.fixture(scope="module")
def app(english, transcriber, with_llm):
    with running(english) as (address, studio):
        studio.address = address
        for speech_model in studio.models.transcribers.values():
            speech_model._loaded.append(transcriber)
        studio.models.llm._load = lambda: with_llm.llm
        studio.restart = partial(restart, studio)
        studio.go_idle = partial(go_idle, studio)
        studio.hear = partial(hear, studio)
        yield studio
    del os.environ["GRADIO_TEMP_DIR"]


@pytest.fixture(scope="module")
def browser(clips, tmp_path_factory):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if chromium is None:
        pytest.skip("needs Chromium on PATH")
    speech = tmp_path_factory.mktemp("microphone") / "speech.wav"
    pause = np.zeros(16_000)
    soundfile.write(speech, np.concatenate([pause, clips["name"], pause]), 16_000, "PCM_16")
    flags = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium, args=[*flags, f"--use-file-for-fake-audio-capture={speech}"]
        )


class Tab:
    def __init__(self, page):
        self.page = page
        self.lines = page.locator("#transcript .pb-said")

    def __getitem__(self, selector):
        return self.page.locator(selector)

    def click(self, name):
        self.page.get_by_role("button", name=name).first.click()

    def show(self, name):
        heading = self.page.get_by_role("tab", name=name)
        heading.click()
        expect(heading).to_have_attribute("aria-selected", "true")
        self._wait_until_built(self.page.get_by_role("tabpanel").first)

    def open_panel(self, name):
        heading = self.page.get_by_role("button", name=name).first
        heading.click()
        self._wait_until_built(heading.locator("+ div"))

    def _wait_until_built(self, panel):
        """Gradio builds the controls as a panel first opens, and gives them their first values again a frame later."""
        expect(panel.locator("input, textarea, button").filter(visible=True).first).to_be_visible()
        for _ in range(4):
            self.page.evaluate("new Promise(requestAnimationFrame)")

    def upload(self, button, *files):
        with self.page.expect_file_chooser() as chooser:
            self.page.get_by_role("button", name=button, exact=True).click()
        chooser.value.set_files(files)

    def download(self, button):
        with self.page.expect_download() as download:
            self.page.get_by_role("button", name=button, exact=True).click()
        return download.value.path().read_text(encoding="utf-8")

    def set_hotwords(self, text):
        self["#hotwords .cm-content"].fill(text)
        expect(self["#hotword-status"]).to_contain_text("Edited")
        self.click("Apply")
        expect(self["#hotwords"]).to_contain_text(re.compile("line [0-9]|^(?!.*Edited)", re.S))

    def type_sentence(self, text):
        self.show("Fake logits")
        self.page.get_by_role("textbox", name="Sentence", exact=True).fill(text)
        self.click("Decode the sentence")

    def say(self, *texts):
        for text in texts:
            count = self.lines.count()
            self.type_sentence(text)
            expect(self.lines).to_have_count(count + 1)

    def write(self, button, text):
        self.click(button)
        self[".pb-edit input"].fill(text)
        self.page.keyboard.press("Enter")

    def reload(self):
        self.page.reload()
        expect(self["[data-key]"]).to_be_attached()

    def go_offline(self):
        """Only this tab. Its other requests, such as a reload's, still pass."""
        self.page.route("**/component_server/", lambda route: route.abort())
        self.page.evaluate("phonebeam.refresh()")
        expect(self["[data-cause=link]"]).to_be_attached()

    def go_online(self):
        self.page.unroute("**/component_server/")
        self.settle()

    def settle(self):
        """Wait until the server has this page's changes, and the page has the server's."""
        self.page.evaluate(SETTLED, TIMEOUT_MS)

    def has_shown(self, selector, pattern):
        """Wait until the element has had a matching text, however briefly, since the page loaded."""
        check = "([selector, pattern]) => [...textLog[selector]].some((text) => text.match(pattern))"
        self.page.wait_for_function(check, arg=[selector, pattern], timeout=TIMEOUT_MS, polling=100)

    def alerts(self, text):
        expect(self.page.get_by_role("alert").filter(has_text=text).first).to_be_visible()

    @property
    def key(self):
        return self["[data-key]"].get_attribute("data-key")


@pytest.fixture
def open_tab(app, browser):
    context = browser.new_context(viewport={"width": 1280, "height": 800})
    faults = []

    def open_one(address=app.address, script=""):
        page = context.new_page()
        page.add_init_script(TEXT_LOG)
        page.add_init_script(script)
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: dialog.accept())
        allowed = (address.partition("?")[0], "blob:", "data:")
        page.on("request", lambda sent: sent.url.startswith(allowed) or faults.append(sent.url))
        page.goto(address)
        expect(page.locator("[data-key]")).to_be_attached()
        return Tab(page)

    yield open_one
    context.close()
    app.visitors.tidy(float("inf"))
    app.store.delete()
    app.restart()
    assert faults == []


@pytest.fixture
def tab(open_tab):
    return open_tab()
