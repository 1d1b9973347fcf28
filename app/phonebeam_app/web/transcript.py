"""The transcript as HTML, which also holds the copy that the page gives back if the server forgets it."""

import json
import math
from html import escape
from typing import Any

from phonebeam import Hypothesis, Result, ScoreParts, Status, Word
from phonebeam_app.web import limits, views
from phonebeam_app.web.entries import Entry
from phonebeam_app.web.visitors import Visitor

_RESTORED = "This sentence was restored from the page, so its word times are even and its rivals are gone."


def transcript_view(visitor: Visitor | None, key: str) -> str:
    entries = list(visitor.transcript) if visitor else []
    tools = views.downloads("transcript") + views.button("Clear", "clear", "Clear the transcript") if entries else ""
    if visitor and visitor.cleared:
        tools += views.button("Undo clear", "undo")
    lines = "".join(_line(entry, bool(visitor and entry is visitor.inspected)) for entry in entries)
    body = (
        f'<div class="pb-lines"><ol aria-live="polite">{lines}</ol></div>'
        if lines
        else views.note("Finished sentences gather here.")
    )
    return f'<div class="pb-head" data-key="{escape(key)}"><h2>Transcript</h2><div>{tools}</div></div>{body}'


def restored(saved: Any, start: float) -> list[Entry]:
    """From the page's [text, start, end] lists. The times may be missing."""
    entries = []
    for item in saved[: limits.SENTENCES] if isinstance(saved, list) else ():
        if isinstance(item, list) and len(item) == 3 and isinstance(item[0], str) and (texts := item[0].split()):
            times = [float(time) for time in item[1:] if isinstance(time, int | float) and 0 <= time < 1e9]
            begin, end = times if len(times) == 2 and times[0] < times[1] else (start, start + 0.4 * len(texts))
            words = tuple(Word(text, place, place + 1, 0.5) for place, text in enumerate(texts))
            only = Hypothesis(" ".join(texts), 0.0, ScoreParts(0, 0, 0, 0, 0))
            result = Result(only.text, words, (only,), Status.OK, len(words), (_RESTORED,))
            entries.append(Entry("Restored", result, frame_seconds=(end - begin) / len(words), start=begin))
            start = end
    return entries


def _line(entry: Entry, is_inspected: bool) -> str:
    sentence = entry.sentence
    saved = escape(json.dumps([sentence.display, sentence.start, sentence.end]))
    minutes, seconds = divmod(math.floor(sentence.start), 60)
    tags = ["corrected"] * bool(entry.choice) + ["see its note"] * bool(
        entry.result.notices and entry.label != "Restored"
    )
    return (
        f'<li data-saved="{saved}" data-source="{escape(entry.label)}" aria-current="{str(is_inspected).lower()}">'
        f'<time>{minutes}:{seconds:02}</time><p><span class="pb-said">{" ".join(views.marked_words(entry))}</span>'
        f"{''.join(f' <small>({tag})</small>' for tag in tags)}</p>"
        f"{views.button('Inspect', 'inspect', f'Inspect: {sentence.display[:60]}', entry=entry.number)}</li>"
    )
