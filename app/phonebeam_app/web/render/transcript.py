"""The transcript's buttons and lines, as HTML. The page puts the lines together."""

import math
from html import escape

from phonebeam_app.web.render import views
from phonebeam_app.web.state.entries import Entry
from phonebeam_app.web.state.visitors import Visitor

FRAME = f"""
<div class="pb-head">
  <div><h2>Transcript</h2><span class="pb-note" data-part="kept"></span></div>
  <div>
    <button class="pb-button pb-target" data-always-dwells {views.data("talk")}>Talk view</button>
    <button class="pb-button" data-part="undo" {views.data("undo")} disabled>Undo</button>
  </div>
</div>
<div data-view="transcript-status"></div>
<div class="pb-lines"><ol aria-live="polite" data-part="lines"></ol></div>
<p class="pb-note pb-if-empty">Finished sentences gather here.</p>
<div data-view="tools"></div>
<div class="pb-voice">
  <label><input type="checkbox" data-part="speaks"> Speak each sentence</label>
  <select data-part="voices" aria-label="Voice"></select>{views.button("Stop speaking", "hush")}
  <div data-view="kept-status"></div>
</div>"""


def status(visitor: Visitor) -> str:
    problems = [*visitor.profile.unreadable.values(), visitor.problems.get("transcript")]
    return views.warning(visitor.problems.get("restored")) + "".join(map(views.problem, problems))


def tools(visitor: Visitor) -> str:
    lines = visitor.transcript
    if not lines:
        return ""
    file = lines[-1].label if lines[-1].is_from_file else ""
    clear = views.button("Clear", "clear", "Clear the transcript")
    if visitor.learned and any(entry.is_corrected for entry in lines):
        clear = views.button("Clear with its lessons", "clear", "Clear the transcript with its lessons")
        clear += views.button("Clear, keep the lessons", "clear", keeps_lessons=True)
    labels = ""
    if any(entry.is_checked for entry in lines):
        spoken = "Download the confirmed and corrected sentences as labels"
        labels = views.button("Labels", "download", spoken, scope="labels", format="jsonl")
    return f'{views.downloads("transcript", subtitles_of=file, more=labels)}<span class="pb-pair">{clear}</span>'


def line(entry: Entry) -> str:
    text = entry.result.display
    excerpt = text[:60] or "no words"
    buttons = []
    if not entry.is_other:
        buttons.append(views.button("Inspect", "inspect", f"Inspect: {excerpt}", entry=entry.id))
    if text:
        buttons.append(views.button("Speak", "speak", f"Speak: {excerpt}", text=text))
    buttons.append(views.button("Edit", "edit", f"Edit: {excerpt}", entry=entry.id, text=text))
    buttons.append(views.button("✕", "delete", f"Delete: {excerpt}", entry=entry.id))
    notes = (
        (entry.is_corrected, "corrected"),
        (entry.is_confirmed, "confirmed"),
        (entry.is_cut, "cut off"),
        (entry.result.notices, "see its note"),
        (entry.is_from_file, entry.label),
    )
    tags = "".join(f" <small>({escape(tag)})</small>" for applies, tag in notes if applies)
    return (
        f"<time>{_start_time(entry)}</time>"
        f'<p><span class="pb-said">{views.marked_text(entry)}</span>{tags}</p>'
        f'<span class="pb-pair">{"".join(buttons)}</span>'
    )


def _start_time(entry: Entry) -> str:
    """Counted from the start of the entry's recording."""
    if entry.is_other:
        return "they"
    if entry.typed:
        return "typed"
    start = entry.start
    if entry.result.words:
        start = entry.sentence().start
    minutes, seconds = divmod(math.floor(start), 60)
    return f"{minutes}:{seconds:02}"
