"""Keeps a page and its visitor in step. It uses no Gradio event, since those die with the connection.

The page sends what the user did, and gets what has changed. It stores the transcript and the panels, and gives
them back whenever the server does not know them.
"""

import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from phonebeam import PhonebeamError, parse_hotwords
from phonebeam_app.web.render import transcript, views
from phonebeam_app.web.render.inspector import inspector
from phonebeam_app.web.state import limits
from phonebeam_app.web.state.actions import APPLIED_HOTWORDS, LEARNED, Action, act
from phonebeam_app.web.state.records import entry_of, record_of
from phonebeam_app.web.state.visitors import Visitor
from phonebeam_app.web.wiring.studio import Studio

_RESTORED = "The server had lost this page, so the transcript and the panels came back from the browser's copy."


class Stored(BaseModel):
    """The page's copy. Its lines come in several parts."""

    panels: dict[str, Any] = {}
    lines: list[Any] = Field([], max_length=1000)
    is_last: bool = False
    is_first_visit: bool = False


class PageRequest(BaseModel):
    key: str = Field(max_length=100)
    since: int = 0  # the revision that the page has
    marks: dict[str, int] = {}  # of the views that it has
    controls: dict[str, Any] = {}  # those that have changed
    actions: list[Action] = Field([], max_length=1000)
    reading: str = ""  # the entry in the inspector, if the user is looking at it
    stored: Stored | None = None


def sync(studio: Studio, sent: object) -> dict[str, Any]:
    try:
        request = PageRequest.model_validate(sent)
        visitor = studio.visitors.touch(request.key)
        if request.stored:
            visitor = welcome(studio, request.key, request.stored.panels)
    except ValidationError:
        return {"state": "refused", "message": "The page sent something that the server cannot read. Reload it."}
    except PhonebeamError as error:
        return {"state": "refused", "message": str(error)}
    if visitor is None:
        return {"state": "empty"}
    with visitor.sync_lock:
        if request.stored and not visitor.has_its_lines:
            _take_lines(visitor, request.stored)
        if not visitor.has_its_lines:
            return {"state": "empty"}
        _take_changes(studio, visitor, request)
        return _reply(studio, visitor, request)


def welcome(studio: Studio, key: str, panels: dict[str, Any]) -> Visitor:
    def prepare(visitor: Visitor) -> None:
        studio.take_controls(visitor, panels)
        if isinstance(text := panels.get(APPLIED_HOTWORDS), str):
            try:
                visitor.set_hotwords(text)
            except PhonebeamError as error:
                visitor.problems["hotwords"] = f"The hotwords were not restored: {error}"
        if isinstance(learned := panels.get(LEARNED), str) and learned:
            try:
                lessons = parse_hotwords(limits.check_length(learned, limits.LEARNED_CHARACTERS, "The list"))
                visitor.change_learned(lambda session: session.set_learned(lessons))
            except PhonebeamError as error:
                visitor.problems["transcript"] = f"What was learned was not restored: {error}"

    return studio.visitors.join(key, prepare)


def _take_lines(visitor: Visitor, stored: Stored) -> None:
    records = stored.lines
    is_from_disk = False
    if stored.is_first_visit and visitor.store:
        records = visitor.store.lines()
        is_from_disk = True
    entries = []
    for record in records[: max(limits.SENTENCES + 10 - len(visitor.transcript), 0)]:
        with suppress(ValidationError):
            entries.append(entry_of(record))
    if len(entries) < len(records):
        visitor.problems["transcript"] = f"{len(records) - len(entries):,} stored sentences could not be read."
    elif entries and not is_from_disk:
        visitor.problems.setdefault("restored", _RESTORED)
    visitor.change_lines(added=entries, save=not is_from_disk)
    visitor.has_its_lines = stored.is_last
    visitor.inspected = next(reversed(visitor.transcript), None)


def _take_changes(studio: Studio, visitor: Visitor, request: PageRequest) -> None:
    if request.reading and visitor.follows_speech and visitor.inspected and visitor.inspected.id != request.reading:
        with suppress(PhonebeamError):
            visitor.inspect(visitor.find(request.reading))
    if request.controls:
        studio.take_controls(visitor, request.controls)
        if visitor.store:
            visitor.store.save_panels(
                {name: visitor.controls[name] for name in request.controls.keys() & visitor.controls.keys()}
            )
    for action in request.actions:
        if action.number > visitor.last_action:
            visitor.last_action = action.number
            visitor.active = visitor.seen
            visitor.problems.pop("restored", None)
            act(visitor, action)


def _reply(studio: Studio, visitor: Visitor, request: PageRequest) -> dict[str, Any]:
    revision, lines = visitor.lines_now()
    drawn: dict[str, Callable[[Visitor], str]] = {
        "tools": transcript.tools,
        "transcript-status": _status,
        "inspector": inspector,
        **studio.views,
    }
    html = {name: draw(visitor) for name, draw in drawn.items()}
    marks = {name: zlib.crc32(text.encode(errors="replace")) for name, text in html.items()}
    changed = [entry for entry in lines if entry.revision > request.since]
    return {
        "state": "ok",
        "revision": revision,
        "views": {name: [marks[name], html[name]] for name in html if request.marks.get(name) != marks[name]},
        "order": [entry.id for entry in lines] if visitor.transcript_revision > request.since else None,
        "lines": [{"html": transcript.line(entry), "record": record_of(entry)} for entry in changed],
        "texts": {
            entry.id: views.marked_text(entry)
            for entry in visitor.entries()
            if request.since and entry.revision > request.since
        },
        "inspected": visitor.inspected and visitor.inspected.id,
        "hotwords": visitor.hotword_text,
        "learned": visitor.learned_text,
        "is_kept": bool(visitor.store and visitor.store.is_on and not visitor.store.trouble),
    }


def _status(visitor: Visitor) -> str:
    html = views.warning(visitor.problems.get("restored")) + views.problem(visitor.problems.get("transcript"))
    if visitor.store:
        html += views.problem(visitor.store.trouble)
    return html
