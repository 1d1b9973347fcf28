"""Why the decoder chose a sentence's words, and the ways to put them right."""

from collections.abc import Callable
from html import escape

from phonebeam import Hypothesis, Replacement, display_replacements, display_words
from phonebeam.drawing import chance_note, heat_map, score_columns, word_card
from phonebeam_app.shared.remarks import remarks
from phonebeam_app.web.render import views
from phonebeam_app.web.state.entries import Entry
from phonebeam_app.web.state.visitors import Visitor

_MAX_WORDS = 500
_SHOWN_ALTERNATIVES = 3
_CUT = "The recording broke off in this sentence, so its last word may be wrong or missing."

Writer = Callable[..., str]


def inspector(visitor: Visitor) -> str:
    entry = visitor.inspected
    written = visitor.models.base.written
    if entry is None:
        return "<h2>Why these words</h2>" + views.note("Decode something to see its confidence, frames and rivals.")
    parts = [_head(visitor, entry), *map(views.warning, remarks(entry.decoded))]
    if entry.is_cut:
        parts.append(views.warning(_CUT))
    if entry.loss:
        parts.append(views.note(f"Reference: {entry.reference} — {entry.loss}"))
    if entry.is_corrected:
        parts.append(views.note(f"Corrected. The decoder had: {entry.decoded.display or 'no words'}"))
    if entry.chance is not None and entry.result.words:
        parts.append(chance_note(entry.chance))
    if entry.result.words:
        parts += [_words(entry, written), views.note("Press a word to type over it, or a rival below it to take that.")]
    if entry.decoded.heard_by:
        parts.append("<h3>What each decoder heard</h3>")
        parts += [views.note(f"{name.capitalize()}: {text or 'no words'}") for name, text in entry.decoded.heard_by]
    if entry.decoded.llm_context is not None:
        parts += ["<h3>What the LLM read first</h3>", views.note(entry.decoded.llm_context or "Nothing.")]
    if entry.picture and (heat := entry.picture()):
        parts += ["<h3>Token probabilities by frame</h3>", heat_map(heat, entry.result.words)]
        parts.append(views.note("A stronger colour is likelier. Each box spans a word."))
    if entry.decoded.nbest:
        parts += ["<h3>Best sentences</h3>", _sentences(entry, written)]
    return f'<div data-of="{entry.id}">{"".join(parts)}</div>'


def _head(visitor: Visitor, entry: Entry) -> str:
    buttons = [views.button("Edit the sentence", "edit", entry=entry.id, text=entry.result.display)]
    if entry in visitor.transcript and not entry.is_checked:
        buttons.append(views.button("Confirm", "confirm", entry=entry.id, was=entry.result.display))
    if entry.is_from_file:
        buttons.append(views.button("This file's SRT", "download", scope=entry.take, format="srt", name=entry.label))
    if entry in visitor.transcript[:-1]:
        buttons.append(views.button("Show the newest", "follow"))
    title = f"<h2>Why these words <small>{escape(entry.label)}</small></h2>"
    return f'<div class="pb-head">{title}<div>{"".join(buttons)}</div></div>'


def _words(entry: Entry, written: Writer) -> str:
    result = entry.result
    decoded = {(word.start_frame, word.end_frame, word.confidence) for word in display_words(entry.decoded)}
    columns = display_words(result)[:_MAX_WORDS], views.marked_words(entry), display_replacements(result, written)
    cards = []
    for index, (word, html, alternatives) in enumerate(zip(*columns, strict=False)):
        text = word.text
        action = views.data("edit", entry=entry.id, first=index, end=index + 1, text=text)
        confidence: float | str = "unknown"
        if entry.is_corrected and (word.start_frame, word.end_frame, word.confidence) not in decoded:
            confidence = "yours"
        elif entry.has_confidence:
            confidence = word.confidence
        buttons = [_alternative(entry, text, other) for other in alternatives[:_SHOWN_ALTERNATIVES]]
        label = f"Type over {escape(text)}"
        face = f'<button type="button" class="pb-word" {action} aria-label="{label}"><b>{html}</b></button>'
        cards.append(word_card(face, confidence, word.guessed, "".join(buttons)))
    return f'<ol class="pb-words" data-was="{escape(result.display)}">{"".join(cards)}</ol>'


def _alternative(entry: Entry, word: str, replacement: Replacement) -> str:
    text = replacement.text
    action = views.data("replace", entry=entry.id, first=replacement.first, end=replacement.end, text=text)
    label = escape(f"Take {text or 'nothing'} for {word}")
    return f'<button type="button" class="pb-rival" {action} aria-label="{label}">{escape(text) or "∅"}</button>'


def _sentences(entry: Entry, written: Writer) -> str:
    nbest = entry.decoded.nbest
    score_names, scores = score_columns([hypothesis.parts._asdict() for hypothesis in nbest])
    was_rescored = nbest[0].rescoring is not None
    header = ["Correct to", "Sentence", "Rank"]
    if was_rescored:
        header.append("LLM moved it")
    header += score_names
    rows = []
    for rank, hypothesis in enumerate(nbest, 1):
        if hypothesis.text == entry.decoded.text:
            text = entry.decoded.display
        elif hypothesis.rescoring:
            text = hypothesis.rescoring.display
        else:
            text = written(hypothesis.text)
        caption = "✓ Chosen" if hypothesis.text == entry.result.text else "Choose"
        cells = [views.button(caption, "write", entry=entry.id, text=text), escape(text) or views.NO_WORDS, str(rank)]
        if was_rescored:
            cells.append(_movement(hypothesis))
        rows.append(cells + scores[rank - 1])
    return views.table("Best sentences", header, rows, (0, 1))


def _movement(hypothesis: Hypothesis) -> str:
    rescoring = hypothesis.rescoring
    if not rescoring or rescoring.rank_after == rescoring.rank_before:
        return "stayed"
    if rescoring.rank_after < rescoring.rank_before:
        return f"↑ from {rescoring.rank_before}"
    return f"↓ from {rescoring.rank_before}"
