"""The transcript's buttons and lines, as HTML. The page puts the lines together."""

import math
from html import escape

from phonebeam_app.web.render import views
from phonebeam_app.web.state.entries import Entry
from phonebeam_app.web.state.visitors import Visitor

FRAME = f"""
<div class="pb-head"><h2>Transcript</h2><div data-view="tools"></div></div>
<div data-view="stage-status"></div>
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
    """Its time is that of its own recording."""
    start = entry.sentence().start if entry.result.words else entry.start
    minutes, seconds = divmod(math.floor(start), 60)
    text, short = entry.result.display, entry.result.display[:60] or "no words"
    buttons = (
        views.button("Speak", "speak", f"Speak: {short}", text=text) if text else "",
        views.button("Edit", "edit", f"Edit: {short}", entry=entry.id, text=text),
        views.button("Inspect", "inspect", f"Inspect: {short}", entry=entry.id),
        views.button("✕", "delete", f"Delete: {short}", entry=entry.id),
    )
    notes = (
        (entry.is_corrected, "corrected"),
        (entry.is_cut, "cut off"),
        (entry.result.notices, "see its note"),
        (entry.is_from_file, entry.label),
    )
    tags = "".join(f" <small>({escape(tag)})</small>" for applies, tag in notes if applies)
    return (
        f"<time>{'typed' if entry.typed else f'{minutes}:{seconds:02}'}</time>"
        f'<p><span class="pb-said">{views.marked_text(entry)}</span>{tags}</p>'
        f'<span class="pb-pair">{"".join(buttons)}</span>'
    )
