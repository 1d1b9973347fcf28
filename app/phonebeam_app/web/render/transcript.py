"""The transcript's buttons and lines, as HTML. The page puts the lines together."""

import math
from html import escape

from phonebeam_app.web.render import views
from phonebeam_app.web.state.entries import Entry
from phonebeam_app.web.state.visitors import Visitor

FRAME = f"""
<div class="pb-head"><h2>Transcript</h2><div data-view="tools"></div></div>
<div data-view="transcript-status"></div>
<div class="pb-lines"><ol aria-live="polite" data-part="lines"></ol></div>
<p class="pb-note pb-if-empty">Finished sentences gather here.</p>
<div class="pb-voice">
  <label><input type="checkbox" data-part="speaks"> Speak each sentence as it ends</label>
  <select data-part="voices" aria-label="Voice"></select>
  {views.button("Large text", "enlarge")}{views.button("Stop speaking", "hush")}
</div>"""


def tools(visitor: Visitor) -> str:
    parts = []
    if visitor.undo_steps:
        parts.append(views.button(f"Undo {visitor.undo_steps[-1].name}", "undo"))
    if lines := visitor.transcript:
        file = lines[-1].label if lines[-1].is_from_file else ""
        parts.append(views.downloads("transcript", subtitles_of=file))
        parts.append(views.button("Clear", "clear", "Clear the transcript", entry=lines[-1].id))
    return "".join(parts)


def line(entry: Entry) -> str:
    text = entry.result.display
    excerpt = text[:60] or "no words"
    buttons = []
    if text:
        buttons.append(views.button("Speak", "speak", f"Speak: {excerpt}", text=text))
    buttons += [
        views.button("Edit", "edit", f"Edit: {excerpt}", entry=entry.id, text=text),
        views.button("Inspect", "inspect", f"Inspect: {excerpt}", entry=entry.id),
        views.button("✕", "delete", f"Delete: {excerpt}", entry=entry.id),
    ]
    notes = (
        (entry.is_corrected, "corrected"),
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
    if entry.typed:
        return "typed"
    start = entry.start
    if entry.result.words:
        start = entry.sentence().start
    minutes, seconds = divmod(math.floor(start), 60)
    return f"{minutes}:{seconds:02}"
