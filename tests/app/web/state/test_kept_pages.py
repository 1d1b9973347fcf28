"""Pages that are kept on this computer, with an old one beside a new one."""

import os
import random
import re
import sqlite3

import pytest
from playwright.sync_api import expect

from phonebeam_app.web.state.disk_store import DiskStore
from phonebeam_app.web.state.visitors import Visitors

SEED = int(os.environ.get("PHONEBEAM_PAGES_SEED", 3))
ROUNDS = int(os.environ.get("PHONEBEAM_PAGES_ROUNDS", 1))
KINDS = {"say": 7, "write": 6, "delete": 3, "undo": 3, "clear": 1, "hotword": 2, "restart": 3}
KINDS |= {"outage": 4, "return": 2, "reload": 1, "close": 1}


def keep(tab):
    tab.click("Keep this page")
    is_kept(tab)


def is_kept(tab, caption="Kept on this computer"):
    expect(tab["[data-part=kept]"]).to_have_text(caption)


def add_hotword(tab, name):
    tab["#hotwords .cm-content"].press("Control+End")
    tab.page.keyboard.insert_text(f"\n{name}")
    tab.click("Apply")


def test_an_old_tab_never_writes_over_a_newer_one(open_tab, app):
    old = open_tab()
    private = open_tab()
    app.hear(private, "good morning")
    private.set_hotwords("Jago")
    for text in ("my secret is john", "go to the sea", "thank you"):
        app.hear(old, text)
    keep(old)
    app.hear(private, "good night")
    is_kept(private, "Not kept")
    assert b"good" not in app.store.path.read_bytes()
    keep(private)
    new = private
    expect(new.lines).to_have_count(5)
    old.settle()
    expect(old["#hotwords .cm-content"]).to_have_text("Jago")

    old.go_offline()
    is_kept(old, "Changes are not kept until the server is back")
    old.write("Edit: Go to", "Go to the shop.")
    expect(old["#transcript li"].nth(2)).to_contain_text("Go to the shop. (waiting")
    new.write("Edit: Go to", "Go to Anaya.")
    new.write("Edit: My secret", "My secret is Jon.")
    expect(new["#learned"]).to_contain_text("is jon")
    new.click("Delete: My secret")
    expect(new["#learned"]).not_to_contain_text(re.compile("jon|secret", re.I))
    new.click("Undo delete")
    expect(new["#learned"]).to_contain_text("My secret is Jon.")
    new.click("Delete: My secret")
    add_hotword(new, "Kavita")
    new.open_panel("Search settings")
    new.page.get_by_label("number input for Beam size").fill("77")
    app.hear(new, "see you soon")
    add_hotword(old, "Bo")
    app.restart()
    old.go_online()
    old.alerts("Another page has corrected that sentence since, so yours was not made: Go to the shop.")
    old.open_panel("Search settings")
    for tab in (old, new):
        tab.settle()
        expect(tab.lines).to_have_text(["Good morning.", "Go to Anaya.", "Thank you.", "Good night.", "See you soon."])
        expect(tab["#hotwords td:first-child"]).to_have_text(["Jago", "Kavita", "Bo"])
        expect(tab["#learned"]).to_contain_text("anaya")
        expect(tab.page.get_by_label("number input for Beam size")).to_have_value("77")
    assert not re.search(rb"(?i)secret|\bjon\b", app.store.path.read_bytes())
    assert app.store.path.stat().st_mode & 0o077 == 0

    old.click("Clear, keep the lessons")
    old.settle()
    app.restart()
    new.settle()
    expect(new.lines).to_have_count(0)
    expect(new["#learned"]).to_contain_text("anaya")
    assert b"soon" not in app.store.path.read_bytes()

    app.hear(new, "thank you")
    old.settle()
    old.go_offline()
    new.open_panel("Keep on this computer")
    new.click("Delete them")
    is_kept(new, "Not kept")
    app.restart()
    old.go_online()
    expect(old["#transcript"]).to_contain_text("has been deleted")
    expect(old.lines).to_have_count(0)
    expect(old["#hotwords table"]).to_have_count(0)
    new.settle()
    expect(new.lines).to_have_text(["Thank you."])
    assert list(app.store.path.parent.iterdir()) == []


@pytest.mark.parametrize("damage", [b"no database" * 99, b""])
def test_a_damaged_file_is_told_and_set_aside(app, damage):
    visitor = app.visitors.arrive("key", "page", None, {})
    app.visitors.keep(visitor)
    visitor.profile.set("context", "At home.")
    app.store.path.write_bytes(damage)
    visitor.profile.set("rolls", False)
    assert not visitor.profile.is_kept and app.store.path.read_bytes() == damage
    app.visitors.keep(visitor)
    assert [path.read_bytes() for path in app.store.path.parent.glob("*damaged*")] == [damage]
    app.restart()
    assert app.visitors.arrive("key", "page", None, {}).controls == {"context": "At home.", "rolls": False}
    app.store.delete()
    app.restart()


def test_a_full_disk_is_told_and_caught_up_with_and_a_second_app_is_followed(app, monkeypatch):
    visitor = app.visitors.arrive("key", "page", None, {})
    app.visitors.keep(visitor)
    second = Visitors(app.models, DiskStore()).arrive("key", "other page", None, {})
    connect = sqlite3.connect
    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", lambda path, timeout: connect(f"file:{path}?mode=ro", uri=True))
        visitor.profile.set("context", "At home.")
        visitor.profile.snapshot()
        assert not visitor.profile.is_kept
    second.profile.set("rolls", False)
    for one in (visitor, second):
        assert one.profile.snapshot()[2] == {"context": "At home.", "rolls": False} and one.profile.is_kept
    app.store.delete()
    app.restart()


def test_a_page_says_when_its_file_is_damaged_and_gives_its_copy_back(tab, app):
    app.hear(tab, "thank you")
    keep(tab)
    app.store.path.write_bytes(b"no database" * 99)
    app.restart()
    tab.alerts(re.compile("This page is not kept.*is damaged"))
    is_kept(tab, "Not kept")
    tab.click("Set that file aside")
    is_kept(tab)
    app.restart()
    tab.settle()
    expect(tab.lines).to_have_text(["Thank you."])
    app.store.path.unlink()
    tab.alerts("no longer there")
    is_kept(tab, "Not kept")
    expect(tab.lines).to_have_text(["Thank you."])


class Model:
    """The transcript as a plain list. A page's changes are made in order, when they reach the server."""

    def __init__(self):
        self.order = []
        self.texts = {}
        self.edited = {}
        self.deleted = set()
        self.hotwords = set()
        self.undo = {}

    def shown(self):
        return [self.texts[line] for line in self.order if line not in self.deleted]

    def add(self, entry):
        self.order.append(entry.id)
        self.texts[entry.id] = entry.result.display

    def make(self, page, time, kind, *details):
        steps = self.undo.setdefault(page, [])
        if kind == "hotword":
            self.hotwords.add(details[0])
        elif kind == "delete":
            if lines := set(details) - self.deleted:
                self.deleted |= lines
                steps.append(lambda: self.deleted.difference_update(lines))
        elif kind == "write":
            line, text = details
            if line not in self.deleted and time > self.edited.get(line, -1):
                before = self.texts[line]
                self.texts[line] = text
                self.edited[line] = time
                steps.append(lambda: self._take_back(line, text, before))
        elif steps:
            steps.pop()()

    def _take_back(self, line, text, before):
        if line not in self.deleted and self.texts[line] == text:
            self.texts[line] = before


def use(tab, kind, step, chance):
    """Do one thing in the tab, and return it as the model's change, or None if the page does not offer it."""
    items = tab["#transcript li:has([aria-label^=Delete])"]
    ids = items.evaluate_all("all => all.map((one) => one.dataset.id)")
    if kind == "hotword":
        name = f"Kavi{chr(97 + step % 26)}{chr(97 + step // 26)}"
        add_hotword(tab, name)
        return "hotword", name
    if kind == "undo" and tab["[data-part=undo]"].is_enabled():
        tab["[data-part=undo]"].click()
        return ("undo",)
    if kind == "undo" or not ids:
        return None
    if kind == "clear":
        ids = tab["#transcript li"].evaluate_all("all => all.map((one) => one.dataset.id)")
        tab["[data-do*=clear]"].first.click()
        return "delete", *ids
    line = chance.choice(ids)
    item = tab[f"li[data-id='{line}']"]
    if kind == "delete":
        item.locator("[aria-label^=Delete]").click()
        return "delete", line
    item.locator("[aria-label^=Edit]").click()
    item.locator("input").fill(f"Step {step}.")
    tab.page.keyboard.press("Enter")
    return "write", line, f"Step {step}."


def lose_next_reply(tab):
    lost = []

    def lose(route):
        route.fetch()
        route.abort()
        lost.append(route)

    tab.page.route("**/component_server/", lose, times=1)
    tab.page.evaluate("phonebeam.refresh()")
    while not lost:
        tab.page.wait_for_timeout(20)


def test_two_tabs_with_reloads_outages_and_restarts_follow_a_plain_model(open_tab, app):
    chance = random.Random(SEED)
    model = Model()
    tabs = [open_tab()]
    keep(tabs[0])
    tabs.append(open_tab())
    waiting = {}  # the changes of each tab that is offline
    deck = [kind for kind, count in KINDS.items() for _ in range(count * ROUNDS)]
    chance.shuffle(deck)
    seen = set()

    def deliver(tab):
        for change in waiting.pop(tab):
            model.make(tab, *change)

    for step, kind in enumerate(deck):
        tab = chance.choice([*tabs, *waiting])
        if kind == "restart":
            app.restart()
            model.undo.clear()
        elif kind == "say" and tab not in waiting:
            model.add(app.hear(tab, chance.choice(["thank you", "go to the sea", "good night"])))
        elif kind == "outage" and tab not in waiting:
            tab.go_offline()
            waiting[tab] = []
        elif kind == "return" and tab in waiting:
            lose_next_reply(tab)
            tab.go_online()
            deliver(tab)
        elif kind == "reload":
            tab.page.goto("about:blank")
            tab.page.unroute("**/component_server/")
            tab.page.goto(app.address)
            expect(tab["[data-key]"]).to_be_attached()
            waiting.setdefault(tab, [])
            deliver(tab)
        elif kind == "close" and waiting.get(tab):
            tab.page.close()
            tabs.remove(tab)
            tabs.append(open_tab())
            deliver(tab)
        elif kind in ("write", "delete", "undo", "clear", "hotword") and (change := use(tab, kind, step, chance)):
            if tab in waiting:
                waiting[tab].append((step, *change))
            else:
                model.make(tab, step, *change)
        else:
            if step < 3 * ROUNDS * sum(KINDS.values()):
                deck.append(kind)  # it may be possible later
            continue
        seen.add(kind)
        online = [tab for tab in tabs if tab not in waiting]
        for tab in online * 2:
            tab.settle()
        for tab in online:
            assert tab.lines.all_inner_texts() == model.shown(), (step, kind)
            assert set(tab["#hotwords td:first-child"].all_inner_texts()) == model.hotwords, (step, kind)
    assert seen == set(KINDS) or "PHONEBEAM_PAGES_SEED" in os.environ
