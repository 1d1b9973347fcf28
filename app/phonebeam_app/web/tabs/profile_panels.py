"""The panels for what corrections have taught, and for keeping the page on this computer."""

from html import escape

import gradio as gr

from phonebeam import Hotword
from phonebeam_app.web.render import views
from phonebeam_app.web.state.disk_store import DiskStore
from phonebeam_app.web.state.visitors import Visitor
from phonebeam_app.web.wiring.studio import Studio

_SHOWN_LESSONS = 200
_FORGET = (
    "Delete the transcript, hotwords, lessons and settings that are kept on this computer? "
    "This page has its own until you close it. Other pages that are kept are emptied."
)


def build_lessons(studio: Studio) -> None:
    with gr.Accordion("Learned from corrections", elem_id="learning"):
        studio.add_view("learned", _lessons)


def build_keeping(studio: Studio) -> None:
    if store := studio.store:
        with gr.Accordion("Keep on this computer", open=False, elem_id="keeping"):
            studio.add_view("kept", lambda visitor: _keeping(store, visitor))
    studio.views["kept-status"] = lambda visitor: _kept_status(studio.store, visitor)


def _lessons(visitor: Visitor) -> str:
    if not visitor.learned:
        return views.note("Correct a line of the transcript, and its words become likelier in your next sentences.")
    rows = map(_lesson_row, visitor.learned[::-1][:_SHOWN_LESSONS])
    html = views.table("Learned", ["Words", "Bonus", "Heard as", "Remove"], rows, (0, 2))
    if len(visitor.learned) > _SHOWN_LESSONS:
        html += views.note(f"The newest {_SHOWN_LESSONS} are shown.")
    save = views.button("Save as hotwords", "download", scope="learned", format="yaml")
    return html + f'<span class="pb-pair">{save}{views.button("Remove all", "unlearn")}</span>'


def _lesson_row(lesson: Hotword) -> list[str]:
    bonus = f"{lesson.bonus:g}"
    if lesson.source == "sentence":
        bonus = "sentence"
    pronunciation = ""
    if lesson.source in ("given", "sentence"):
        pronunciation = lesson.pronunciations[0]
    remove = views.button("✕", "unlearn", f"Remove: {lesson.text}", text=lesson.text)
    return [escape(lesson.text), bonus, escape(pronunciation), remove]


def _kept_status(store: DiskStore | None, visitor: Visitor) -> str:
    """What the transcript shows: any trouble with the file, and the way to be kept."""
    if not store or visitor.profile.is_kept:
        return ""
    html = ""
    if store.trouble:
        html = views.problem(f"This page is not kept. {store.trouble}")
    return html + _keep_button(store)


def _keeping(store: DiskStore, visitor: Visitor) -> str:
    if visitor.profile.is_kept:
        html = views.note(f"Your transcript, hotwords, lessons and settings are kept in {store.path}")
    elif store.path.exists():
        html = views.note(f"This page is not kept. Other pages have kept their text in {store.path}")
    else:
        html = views.note("Nothing is kept once this tab is closed.")
    if not visitor.profile.is_kept:
        html += views.button("Keep hotwords, settings and transcript", "keep")
    if store.path.exists():
        html += views.button("Delete them, and keep nothing", "forget", question=_FORGET)
    return html


def _keep_button(store: DiskStore) -> str:
    if store.is_damaged:
        return views.button("Set that file aside, and keep this page in a new one", "keep")
    return views.button("Keep this page", "keep")
