"""What the buttons of the transcript, the inspector and the panels do."""

import re
from collections.abc import Callable, Sequence
from functools import partial

from pydantic import BaseModel, Field

from phonebeam import Hotword, PhonebeamError, Session
from phonebeam_app.web.state import limits
from phonebeam_app.web.state.entries import Entry
from phonebeam_app.web.state.limits import Problem
from phonebeam_app.web.state.visitors import UndoStep, Visitor

APPLIED_HOTWORDS = "applied_hotwords"  # beside the controls, where the panels are stored
LEARNED = "learned"


class Action(BaseModel):
    """`first` and `end` are indices of the words of the sentence, which the page showed as `was`."""

    number: int
    action: str
    entry: str = ""
    text: str = ""
    was: str = ""
    first: int = Field(0, ge=0)
    end: int = Field(0, ge=0)


def act(visitor: Visitor, request: Action) -> None:
    """A problem is kept for the page to show, until an action of the same panel succeeds."""
    panel = "hotwords" if request.action == "hotwords" else "transcript"
    try:
        _act(visitor, request)
        visitor.problems.pop(panel, None)
    except PhonebeamError as error:
        visitor.problems[panel] = str(error)


def apply_hotwords(visitor: Visitor, text: str) -> None:
    visitor.set_hotwords(text)
    visitor.problems.pop("hotwords", None)
    if visitor.store:
        visitor.store.save_panels({APPLIED_HOTWORDS: text})


def replace_lines(visitor: Visitor, old: Sequence[Entry], new: Sequence[Entry], name: str) -> None:
    """Undoing it brings the old lines back, and never takes a sentence away."""
    visitor.change_lines(new, old)
    # A sentence that is deleted must not live on as a lesson.
    texts = {entry.result.display for entry in old}
    lessons = [lesson for lesson in visitor.learned if lesson.source == "sentence" and lesson.text in texts]
    if lessons:
        _set_learned(visitor, [lesson for lesson in visitor.learned if lesson not in lessons])

    def undo() -> None:
        visitor.change_lines(old)
        if lessons:
            _set_learned(visitor, [*visitor.learned, *lessons])

    if old:
        visitor.undo_steps.append(UndoStep(name, undo))


def _act(visitor: Visitor, request: Action) -> None:
    match request.action:
        case "hotwords":
            apply_hotwords(visitor, request.text)
        case "inspect":
            visitor.inspect(visitor.find(request.entry))
        case "follow":
            visitor.inspected = next(reversed(visitor.transcript), None)
            visitor.follows_speech = True
        case "write":
            _correct(visitor, visitor.find(request.entry), request.text)
        case "replace":
            entry = visitor.find(request.entry)
            _correct(visitor, entry, _replaced(entry.result.display, request))
        case "delete":
            replace_lines(visitor, [entry for entry in visitor.transcript if entry.id == request.entry], [], "delete")
        case "clear":
            replace_lines(visitor, _up_to(visitor.transcript, request.entry), [], "clear")
        case "unlearn":
            visitor.undo_steps.append(UndoStep("removal", partial(_set_learned, visitor, visitor.learned)))
            _change_learned(visitor, lambda session: session.forget(request.text or None))
        case "undo" if visitor.undo_steps:
            visitor.undo_steps.pop().undo()
        case "keep" if visitor.store:
            visitor.store.switch_on()
            visitor.store.trouble = ""
            visitor.store.save_panels(
                visitor.controls | {APPLIED_HOTWORDS: visitor.hotword_text, LEARNED: visitor.learned_text}
            )
            visitor.store.save_lines(visitor.transcript)
        case "forget" if visitor.store:
            visitor.store.delete()


def _up_to(lines: list[Entry], last_id: str) -> list[Entry]:
    """The lines that the page showed at the click. A sentence that ended later must not be cleared."""
    for index, entry in enumerate(lines):
        if entry.id == last_id:
            return lines[: index + 1]
    return []


def _correct(visitor: Visitor, entry: Entry, text: str) -> None:
    text = " ".join(limits.check_length(text, limits.CORRECTION_CHARACTERS, "The sentence").split())
    if text != entry.result.display:
        before = entry.result
        correction = entry.correction
        learned = visitor.learned

        def undo() -> None:
            visitor.correct(entry, correction)
            _set_learned(visitor, learned)

        visitor.undo_steps.append(UndoStep("correction", undo))
        if text.islower():  # capitals that the user typed are left alone
            text = visitor.models.base.written(text)
        visitor.correct(entry, text)
        # An upload measures a model, so its corrections teach nothing.
        if entry in visitor.transcript:
            _change_learned(visitor, lambda session: session.learn(before, entry.result.display))
    visitor.inspect(entry)


def _set_learned(visitor: Visitor, lessons: Sequence[Hotword]) -> None:
    _change_learned(visitor, lambda session: session.set_learned(lessons))


def _change_learned(visitor: Visitor, change: Callable[[Session], object]) -> None:
    visitor.change_learned(change)
    if visitor.store:
        visitor.store.save_panels({LEARNED: visitor.learned_text})


def _replaced(sentence: str, request: Action) -> str:
    """The sentence keeps its first capital and its ending."""
    if sentence != request.was:
        raise Problem("That sentence has changed since. Look at it again.")
    words = sentence.split()
    ending = re.search(r"[.?!]*$", sentence[-5:])
    words[request.first : request.end] = request.text.split()
    if words and words[0].islower() and sentence[:1].isupper():
        words[0] = words[0][0].upper() + words[0][1:]
    if words and ending and words[-1][-1] not in ".?!":
        words[-1] += ending[0]
    return " ".join(words)
