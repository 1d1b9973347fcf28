"""--type, into a real window on a display of the test's own."""

import os
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager

import pytest

from phonebeam import fake_logits
from phonebeam_app.cli import main
from phonebeam_app.commands.typist import Typist, typing_if
from rig_tools import Rig

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux" or not shutil.which("Xvfb"), reason="needs Xvfb on PATH"),
]


@pytest.fixture(scope="module")
def display():
    reader, writer = os.pipe()
    command = ["Xvfb", "-displayfd", str(writer), "-nolisten", "tcp", "-noreset"]
    with subprocess.Popen(command, pass_fds=[writer]) as server, pytest.MonkeyPatch.context() as patch:
        os.close(writer)
        with os.fdopen(reader) as number:
            patch.setenv("DISPLAY", f":{number.readline().strip()}")
        patch.delenv("WAYLAND_DISPLAY", raising=False)
        yield
        server.terminate()


@pytest.fixture
def editor(display):
    """A Chromium window with the focus in a text box. `commands` lists each key that was more than a character."""
    from playwright.sync_api import sync_playwright
    from Xlib import X
    from Xlib.display import Display

    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium on PATH")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, headless=False).new_page()
        page.set_content(
            "<textarea></textarea><script>commands = []; onkeydown = (event) => {"
            "if (event.key.length > 2 || event.ctrlKey || event.altKey || event.metaKey) commands.push(event.key) }"
            "</script>"
        )
        page.click("textarea")
        # With no window manager, nothing else gives it the focus.
        connection = Display()
        windows = connection.screen().root.query_tree().children
        *_, window = (window for window in windows if window.get_attributes().map_state == X.IsViewable)
        window.set_input_focus(X.RevertToParent, X.CurrentTime)
        connection.sync()
        connection.close()
        page.click("textarea")
        yield page


def test_sentences_arrive_as_plain_characters(editor, english, redis_server, monkeypatch):
    from playwright.sync_api import expect
    from pynput.keyboard import Controller, Key

    box = editor.locator("textarea")
    signs = "Zoë's ½ tablet costs $3.50 (£3, €4) — at 20 °C?"
    with Controller().pressed(Key.ctrl), typing_if(True) as type_sentence:  # a hand rests on the keyboard
        type_sentence(signs)
        type_sentence("")
        type_sentence("One.\n\nTwo\r\tthree\x03\x1b\x08\x7f\uf704.\n")
    expect(box).to_have_value(f"{signs} One. Two three . ", timeout=30_000)
    assert editor.evaluate("commands") == ["Control"]

    box.fill("")

    def say_and_stop(stop):
        try:
            rig = Rig(redis_server.port)
            rig.answer("args")
            rig.say(fake_logits("i would like some water", english))
            rig.finalize()
            rig.say(fake_logits("thank you", english))
        finally:
            stop()

    @contextmanager
    def with_a_client(stop):
        threading.Thread(target=say_and_stop, args=[stop]).start()
        yield

    monkeypatch.setattr("phonebeam_app.commands.serve.on_interrupt", with_a_client)
    assert main(["serve", "--type", "--redis_port", str(redis_server.port)]) == 0
    expect(box).to_have_value("I would like some water. Thank you. ", timeout=30_000)


def test_a_stuck_or_broken_keyboard_holds_nothing_up(display, capsys):
    typed = []
    may_fail = threading.Event()

    class Keyboard:
        def type(self, text):
            if "secret" in text:
                may_fail.wait(30)
                raise OSError(text)
            typed.append(text)

    typist = Typist()
    typist._new_keyboard = Keyboard
    typist.type("A secret.")
    typist.type("Hello.")
    assert typed == []
    may_fail.set()
    typist.close()
    told = capsys.readouterr().err
    assert typed == ["Hello. "] and "could not be typed" in told and "secret" not in told


def test_without_a_desktop_it_is_refused_before_anything_is_said():
    environment = {name: value for name, value in os.environ.items() if name != "DISPLAY"}
    script = "from phonebeam_app.commands.typist import Typist; Typist()"
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert "OptionError: --type needs a desktop" in done.stderr
