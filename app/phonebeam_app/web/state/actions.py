"""The changes that a page can ask for. Each is numbered, so one that is sent twice is made once."""

import math
import re
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from pydantic import BaseModel, Field

from phonebeam import Hotword, Replacement, Result, spoken_words, with_text
from phonebeam_app.web.state import limits
from phonebeam_app.web.state.entries import Entry
from phonebeam_app.web.state.hotword_text import merged_hotwords
from phonebeam_app.web.state.limits import Problem
from phonebeam_app.web.state.profile import APPLIED_HOTWORDS, HOTWORD_EDITOR
from phonebeam_app.web.state.records import entries_of
from phonebeam_app.web.state.rewording import replaced
from phonebeam_app.web.state.visitors import UndoStep, Visitor


class Action(BaseModel):
    """`was` is the sentence or the setting as the page showed it. `first` and `end` index that sentence's words."""

    page: str = Field("", max_length=100)
    number: int = Field(ge=0, le=10**12)
    time: float = Field(0, ge=0, le=1e12)
    action: str
    entry: str = Field("", pattern=r"^\w{0,40}$")
    entries: list[str] = []
    text: str = ""
    name: str = ""
    value: Any = None
    was: Any = ""
    first: int = Field(0, ge=0)
    end: int = Field(0, ge=0)
    keeps_lessons: bool = False
    has_seen_problems: bool = False  # the page showed the earlier ones when the user did this


def act(visitor: Visitor, request: Action) -> None:
    profile = visitor.profile
    match request.action:
        case "set" if request.name == HOTWORD_EDITOR:
            present = profile.settings.get(HOTWORD_EDITOR, profile.hotword_text)
            profile.set(HOTWORD_EDITOR, merged_hotwords(str(request.was), str(request.value), str(present)))
        case "set":
            profile.set(request.name, request.value)
        case "hotwords":
            apply_hotwords(visitor, profile.settings.get(HOTWORD_EDITOR, profile.hotword_text))
        case "inspect":
            visitor.inspect(visitor.find(request.entry))
        case "follow":
            visitor.inspected = visitor.newest_sentence()
            visitor.follows_speech = True
        case "write" | "replace":
            _correct(visitor, request)
        case "confirm":
            entry = as_shown(visitor, request.entry, request.was)
            _edit(visitor, entry, entry.correction, request.time, is_confirmed=True)
        case "turn":
            _add_turn(visitor, request)
        case "pause" if profile.watching:
            profile.watching.is_paused = bool(request.value)
        case "rescue":
            _rescue(visitor, request.value)
        case "delete" | "clear":
            ids = {request.entry, *request.entries}
            old = [entry for entry in profile.transcript if entry.id in ids]
            replace_lines(visitor, old, [], request.action, request.keeps_lessons)
        case "unlearn":
            with visitor.session(visitor.models.base) as session:
                session.forget(request.text or None)
                visitor.undo_steps.append(UndoStep("removal", _teach(visitor, session.get_learned())))
        case "undo" if visitor.undo_steps:
            visitor.undo_steps.pop().undo()
        case "undo":
            raise Problem("There is nothing more to undo. The steps end when the app stops.")


def apply_hotwords(visitor: Visitor, text: str) -> None:
    visitor.profile.set(APPLIED_HOTWORDS, text)
    visitor.problems.pop("hotwords", None)


def replace_lines(
    visitor: Visitor, old: Sequence[Entry], new: Sequence[Entry], name: str, keeps_lessons: bool = False
) -> None:
    """What only the old lines taught goes with them, unless there are new ones. Undo never takes a sentence away."""
    with visitor.profile.changing():
        visitor.profile.change_lines(new, old)
        taught = set()
        if not new and not keeps_lessons:
            taught = _taught_by(old, visitor.learned) - _taught_by(visitor.transcript, visitor.learned)
        undo_lessons = _teach(visitor, [lesson for lesson in visitor.learned if lesson.text not in taught])

    def undo() -> None:
        visitor.profile.change_lines([entry for entry in old if entry.id in visitor.profile.deleted])
        undo_lessons()

    if old:
        visitor.undo_steps.append(UndoStep(name, undo))


def as_shown(visitor: Visitor, entry_id: str, shown: str) -> Entry:
    entry = visitor.find(entry_id)
    if entry.result.display != shown:
        raise Problem("That sentence has changed since. Look at it again.")
    return entry


def _correct(visitor: Visitor, request: Action) -> None:
    text = re.sub(r"[^\S\n]+", " ", limits.check_length(request.text, limits.CORRECTION_CHARACTERS, "That")).strip()
    if request.entry in visitor.profile.deleted:
        raise Problem(f"That sentence has been deleted, so your correction was not made: {text}")
    if request.action == "replace":
        entry = as_shown(visitor, request.entry, request.was)
        text = replaced(entry.result, Replacement(request.first, request.end, text), visitor.models.base)
    else:
        entry = visitor.find(request.entry)
        if request.time < entry.edited <= time.time():
            raise Problem(f"Another page has corrected that sentence since, so yours was not made: {text}")
        if text.islower():  # capitals that the user typed are left alone
            text = visitor.models.base.written(text)
    if text != entry.result.display:
        _edit(visitor, entry, text, request.time)
    if not entry.is_other:
        visitor.inspect(entry)


def _edit(visitor: Visitor, entry: Entry, text: str | None, when: float, is_confirmed: bool = False) -> None:
    before = entry.result
    earlier = (entry.correction, entry.is_confirmed)
    earlier_label = entry.training_label

    def change(line: Entry, correction: str | None, is_confirmed: bool) -> None:
        line.correct(correction)
        line.is_confirmed = is_confirmed
        line.edited = max(when, math.nextafter(line.edited, math.inf))
        if line in visitor.transcript:
            line.training_label = visitor.training_label(line) if line.is_checked else None
            visitor.profile.change_lines([line])

    change(entry, text, is_confirmed)
    correction = entry.correction
    lessons = visitor.learned
    # An upload measures a model, so its corrections teach nothing.
    if entry in visitor.transcript and not entry.is_other and not is_confirmed:
        with visitor.session(visitor.models.decoder(visitor.choices, False)) as session:
            session.learn(before, entry.result.display)
            lessons = session.get_learned()
    undo_lessons = _teach(visitor, lessons)

    def undo() -> None:
        line = visitor.find(entry.id)
        if line.id in visitor.profile.deleted or line.correction != correction:
            raise Problem("Another page has changed that sentence since, so it stays as it is.")
        line.training_label = earlier_label
        change(line, *earlier)
        undo_lessons()

    visitor.undo_steps.append(UndoStep("confirmation" if is_confirmed else "correction", undo))


def _add_turn(visitor: Visitor, request: Action) -> None:
    visitor.profile.check_room()
    text = " ".join(limits.check_length(request.text, limits.TYPED_CHARACTERS, "That").split())
    if text.islower():
        text = visitor.models.base.written(text)
    entry = Entry("The other person", with_text(Result.empty(), text), is_other=True, id=request.entry or "turn")
    visitor.profile.add_spoken(entry)
    visitor.undo_steps.append(UndoStep("turn", lambda: visitor.profile.change_lines(removed=[entry])))


def _rescue(visitor: Visitor, record: Any) -> None:
    """Add the words that a page showed of a sentence, if the server stopped before that sentence ended."""
    profile = visitor.profile
    known = profile.begun | profile.deleted | {entry.id for entry in profile.transcript}
    if entries := [entry for entry in entries_of([record]) if entry.id not in known]:
        profile.check_room()
        profile.change_lines(entries)


def _teach(visitor: Visitor, lessons: Sequence[Hotword]) -> Callable[[], None]:
    """Use these lessons. The function that is returned takes back this change, and no later one."""
    new = set(lessons)
    added = new.difference(visitor.learned)
    removed = [lesson for lesson in visitor.learned if lesson not in new]
    added_texts = {lesson.text for lesson in added}

    def undo() -> None:
        if added or removed:
            staying = [lesson for lesson in visitor.learned if lesson.text not in added_texts]
            visitor.profile.set_learned([*staying, *removed])

    if added or removed:
        visitor.profile.set_learned(lessons)
    return undo


def _taught_by(lines: Sequence[Entry], lessons: Sequence[Hotword]) -> set[str]:
    """The texts of the lessons whose words a correction put into one of these lines."""
    by_words = defaultdict(list)
    for lesson in lessons:
        by_words[tuple(spoken_words(lesson.text))].append(lesson.text)
    sizes = set(map(len, by_words)) - {0}

    def runs_in(text: str) -> Counter[tuple[str, ...]]:
        words = tuple(spoken_words(text))
        return Counter(words[start : start + size] for size in sizes for start in range(len(words) - size + 1))

    taught = {line.result.display for line in lines}  # a whole sentence is a lesson too
    for line in lines:
        if line.is_corrected and not line.is_other:
            for run in runs_in(line.result.text) - runs_in(line.decoded.text):
                taught.update(by_words.get(run, ()))
    return taught
