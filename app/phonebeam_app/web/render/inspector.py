"""Why the decoder chose a sentence's words, and the ways to put them right."""

from collections.abc import Callable
from html import escape

from phonebeam import Hypothesis, Replacement, ScoreParts, replacements
from phonebeam_app.commands.output import remarks
from phonebeam_app.web.render import views
from phonebeam_app.web.render.heat_map import heat_map
from phonebeam_app.web.render.messages import for_the_page
from phonebeam_app.web.state.entries import Entry
from phonebeam_app.web.state.visitors import Visitor

_PART_NAMES = {
    "acoustic": "Acoustic",
    "ngram": "LM",
    "hotwords": "Hotwords",
    "words": "Words",
    "unknown": "Unknown",
    "llm": "LLM",
}
_MOST_WORDS = 500
_SHOWN_RIVALS = 3
_CUT = "The recording broke off in this sentence, so its last word may be wrong or missing."

Writer = Callable[[str], str]


def inspector(visitor: Visitor) -> str:
    entry, written = visitor.inspected, visitor.models.base.written
    if entry is None:
        return "<h2>Why these words</h2>" + views.note("Decode something to see its confidence, frames and rivals.")
    parts = [
        _head(visitor, entry),
        *(views.warning(for_the_page(one)) for one in remarks(entry.decoded)),
        views.warning(_CUT) * entry.is_cut,
    ]
    if entry.loss:
        parts.append(views.note(f"Reference: {entry.reference} — {entry.loss}"))
    if entry.is_corrected:
        parts.append(views.note(f"Corrected. The decoder had: {entry.decoded.display or 'no words'}"))
    if entry.result.words:
        parts += [_words(entry, written), views.note("Press a word to type over it, or a rival below it to take that.")]
    if (read := entry.decoded.llm_context) is not None:
        parts += ["<h3>What the LLM read first</h3>", views.note(read or "Nothing.")]
    if entry.picture and (heat := entry.picture()):
        parts += ["<h3>Token probabilities by frame</h3>", heat_map(heat, entry.result.words)]
        parts.append(views.note("A stronger colour is likelier. Each box spans a word."))
    if entry.decoded.nbest:
        parts += ["<h3>Best sentences</h3>", _sentences(entry, written)]
    return f'<div data-of="{entry.id}">{"".join(parts)}</div>'


def _head(visitor: Visitor, entry: Entry) -> str:
    buttons = [views.button("Edit the sentence", "edit", entry=entry.id, text=entry.result.display)]
    if entry.is_from_file:
        buttons.append(views.button("This file's SRT", "download", scope=entry.take, format="srt", name=entry.label))
    if entry in visitor.transcript[:-1]:
        buttons.append(views.button("Show the newest", "follow"))
    title = f"<h2>Why these words <small>{escape(entry.label)}</small></h2>"
    return f'<div class="pb-head">{title}<div>{"".join(buttons)}</div></div>'


def _words(entry: Entry, written: Writer) -> str:
    result, cards = entry.result, []
    columns = result.words[:_MOST_WORDS], result.display.split(), views.marked_words(entry), replacements(result)
    for place, (word, text, shown, rivals) in enumerate(zip(*columns, strict=False)):
        typing = views.data("edit", entry=entry.id, first=place, end=place + 1, text=text)
        if entry.is_corrected and word not in entry.decoded.words:
            doubt, share = 0.0, "yours"
        elif entry.has_confidence:
            doubt, share = 1 - word.confidence, f"{min(word.confidence, 0.99):.0%}"
        else:
            doubt, share = 0.0, "unknown"
        share += ", guessed" * word.guessed
        cards.append(
            f'<li style="--doubt:{doubt:.0%}"><button type="button" class="pb-word" {typing} '
            f'aria-label="Type over {escape(text)}"><b>{shown}</b></button><span>{share}</span>'
            f"{''.join(_rival(entry, text, one, written) for one in rivals[:_SHOWN_RIVALS])}</li>"
        )
    return f'<ol class="pb-words" data-was="{escape(result.display)}">{"".join(cards)}</ol>'


def _rival(entry: Entry, word: str, rival: Replacement, written: Writer) -> str:
    text = written(f"- {rival.text} -")[2:-2]  # with the capitals that it has inside a sentence
    asked = views.data("replace", entry=entry.id, first=rival.first, end=rival.end, text=text)
    label = escape(f"Take {text or 'nothing'} for {word}")
    return f'<button type="button" class="pb-rival" {asked} aria-label="{label}">{escape(text) or "∅"}</button>'


def _sentences(entry: Entry, written: Writer) -> str:
    nbest = entry.decoded.nbest
    used = [name for name in ScoreParts._fields if any(getattr(one.parts, name) for one in nbest)]
    was_rescored = nbest[0].rescoring is not None
    header = [
        "Correct to",
        "Sentence",
        "Rank",
        *["LLM moved it"] * was_rescored,
        "Score",
        *map(_PART_NAMES.__getitem__, used),
    ]
    rows = []
    for place, one in enumerate(nbest):
        text = one.rescoring.display if one.rescoring else written(one.text)
        if one.text == entry.decoded.text:
            text = entry.decoded.display
        is_chosen = one.text == entry.result.text
        cells = [views.button("✓ Chosen" if is_chosen else "Choose", "write", entry=entry.id, text=text)]
        cells += [escape(text) or views.NO_WORDS, str(place + 1), *[_movement(one)] * was_rescored]
        rows.append(cells + [f"{value:.1f}" for value in (one.score, *(getattr(one.parts, name) for name in used))])
    return views.table("Best sentences", header, rows, (0, 1))


def _movement(hypothesis: Hypothesis) -> str:
    before, after = (
        (hypothesis.rescoring.rank_before, hypothesis.rescoring.rank_after) if hypothesis.rescoring else (0, 0)
    )
    return "stayed" if before == after else f"{'↑' if after < before else '↓'} from {before}"
