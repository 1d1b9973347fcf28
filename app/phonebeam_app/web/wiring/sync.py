"""Keeps a page and its profile in step. It uses no Gradio event, since those die with the connection.

The page sends what the user did, and gets what has changed. It has a copy, for which it is asked only if nothing
else has one: it was not kept and the server has lost it, or the file cannot be read.
"""

import logging
import time
import zlib
from contextlib import nullcontext
from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError

from phonebeam import PhonebeamError
from phonebeam_app.web.render import transcript, views
from phonebeam_app.web.state import limits
from phonebeam_app.web.state.actions import Action, act
from phonebeam_app.web.state.records import record_of
from phonebeam_app.web.state.visitors import Visitor
from phonebeam_app.web.wiring.studio import Studio

_RESTORED = "The server had lost this page, so the transcript and the panels came back from the browser's copy."
UNREADABLE = "The page sent something that the server cannot read. Reload it."
_SPEAKABLE_SECONDS = 30
_PROBLEM_CHARACTERS = 5000

Short = Annotated[str, Field(max_length=1000)]


class Copy(BaseModel):
    """The page's copy. Its lines come in several parts."""

    settings: dict[str, Any] = Field({}, max_length=100)
    lines: list[Any] = Field([], max_length=1000)
    is_last: bool = False


class PageRequest(BaseModel):
    key: Short  # Gradio's name for the page, which a reload changes
    page: Short
    was_kept: bool | None = None  # None on a first visit
    notes: dict[Short, Short] = Field({}, max_length=20)
    profile: str = ""  # the id of the one that the page shows
    since: int = 0  # the revision that it has of that
    marks: dict[str, int] = {}  # of the views that it has
    actions: list[Action] = Field([], max_length=1000)
    reading: str = ""  # the entry in the inspector, if the user is looking at it
    stored: Copy | None = None


def sync(studio: Studio, sent: object) -> dict[str, Any]:
    try:
        request = PageRequest.model_validate(sent)
        visitor = studio.visitors.arrive(request.key, request.page, request.was_kept, request.notes)
    except ValidationError:
        return {"state": "refused", "message": UNREADABLE}
    except PhonebeamError as error:
        return {"state": "refused", "message": str(error)}
    with visitor.sync_lock:
        if visitor.needs_copy and request.stored:
            _take_copy(studio, visitor, request.stored)
        if visitor.needs_copy:
            return {"state": "empty"}
        for action in request.actions:
            _make_change(studio, visitor, action)
        return _reply(studio, visitor, request)


def _take_copy(studio: Studio, visitor: Visitor, stored: Copy) -> None:
    profile = visitor.profile
    profile.take_records(stored.lines[: max(limits.SENTENCES + 10 - len(profile.transcript), 0)])
    if stored.is_last:
        profile.take_settings(stored.settings)
        studio.apply_settings(visitor)
        visitor.needs_copy = False
        if profile.transcript:
            visitor.problems["restored"] = _RESTORED


def _make_change(studio: Studio, sender: Visitor, action: Action) -> None:
    """A page also delivers what another page could not, before that was closed."""
    page = action.page or sender.page
    visitor = sender
    if page != sender.page and sender.profile.store:
        visitor = studio.visitors.stand_in(page)
    visitor.active = visitor.seen
    switch = {"keep": studio.visitors.keep, "forget": studio.visitors.forget}.get(action.action)
    with nullcontext() if switch else visitor.profile.changing():
        if action.number <= visitor.profile.done.get(page, 0):
            return
        visitor.profile.set_done(page, action.number)
        if action.has_seen_problems:
            sender.problems.pop("restored", None)
            sender.problems.pop("transcript", None)
        try:
            if switch:
                switch(visitor)
            elif action.action != "set" or studio.can_set(action.name, action.value):
                act(visitor, action)
        except PhonebeamError as error:
            if action.action == "hotwords":
                sender.problems["hotwords"] = str(error)
            elif str(error) not in (earlier := sender.problems.get("transcript", "")):
                sender.problems["transcript"] = f"{earlier[-_PROBLEM_CHARACTERS:]} {error}".strip()
        except Exception:  # or else the page would send it for ever
            logging.getLogger("phonebeam").exception("A change failed.")
            sender.problems["transcript"] = "That failed unexpectedly; the server's log says why."


def _reply(studio: Studio, visitor: Visitor, request: PageRequest) -> dict[str, Any]:
    profile = visitor.profile
    since = request.since if request.profile == profile.id else 0
    revision, lines, settings = profile.snapshot()
    studio.apply_settings(visitor)
    visitor.follow_speech(request.reading)
    html = {name: draw(visitor) for name, draw in studio.views.items()}
    marks = {name: zlib.crc32(text.encode(errors="replace")) for name, text in html.items()}
    changed = [entry for entry in lines if entry.revision > since]
    if changed and studio.visitors.is_in_front(visitor):
        for entry in changed:
            if not entry.voiced_by and time.time() - entry.created < _SPEAKABLE_SECONDS:
                entry.voiced_by = visitor.page
    reply = {
        "state": "ok",
        "profile": profile.id,
        "revision": revision,
        "views": {name: [marks[name], html[name]] for name in html if request.marks.get(name) != marks[name]},
        "lines": [
            {"html": transcript.line(entry), "record": record_of(entry), "is_mine": entry.voiced_by == visitor.page}
            for entry in changed
        ],
        "texts": {entry.id: views.marked_text(entry) for entry in visitor.entries() if 0 < since < entry.revision},
        "inspected": visitor.inspected and visitor.inspected.id,
        "undo": visitor.undo_steps[-1].name if visitor.undo_steps else "",
        "is_kept": profile.is_kept,
        "notes": visitor.notes,
        "is_heard_elsewhere": any(other.is_recording for other in studio.visitors.beside(visitor)),
        "controls": studio.automatic_values(visitor),
    }
    if profile.transcript_revision > since:
        reply["order"] = [entry.id for entry in lines]
    if profile.settings_revision > since:
        reply["settings"] = settings
        reply["controls"] = studio.control_values(visitor)
    if rig := profile.watching:
        reply["rig"] = {"text": rig.partial.text, "trouble": rig.trouble, "is_paused": rig.is_paused}
    return reply
