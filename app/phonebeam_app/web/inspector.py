"""Why the decoder chose a sentence's words."""

from html import escape

from phonebeam import Hypothesis, ScoreParts, alternatives
from phonebeam_app.commands.output import remarks
from phonebeam_app.web import views
from phonebeam_app.web.entries import Entry
from phonebeam_app.web.heat_map import heat_map

_PART_NAMES = {
    "acoustic": "Acoustic",
    "ngram": "LM",
    "hotwords": "Hotwords",
    "words": "Words",
    "unknown": "Unknown",
    "llm": "LLM",
}
_MOST_WORDS = 500


def inspector(entry: Entry | None) -> str:
    if entry is None:
        return "<h2>Why these words</h2>" + views.note("Decode something to see its confidence, frames and rivals.")
    parts = [
        f"<h2>Why these words <small>{escape(entry.label)}</small></h2>",
        *map(views.warning, remarks(entry.result)),
    ]
    if entry.result.words:
        parts += [_words(entry), views.note("Under each word: its confidence, and what rival sentences have instead.")]
    if entry.heat:
        parts += ["<h3>Token probabilities by frame</h3>", heat_map(entry.heat, entry.result.words)]
        parts.append(views.note("A stronger colour is likelier. Each box spans a word."))
    if len(entry.decoded.nbest) > 0:
        parts += ["<h3>Best sentences</h3>", _sentences(entry)]
    return "".join(parts)


def _words(entry: Entry) -> str:
    cards = []
    for word, shown, others in zip(
        entry.result.words[:_MOST_WORDS], views.marked_words(entry), alternatives(entry.result), strict=False
    ):
        rivals = "".join(f"<small>{escape(text) or '∅'}</small>" for text in others[:3])
        doubt = f"--doubt:{1 - word.confidence:.0%}"
        cards.append(f'<li style="{doubt}"><b>{shown}</b><span>{min(word.confidence, 0.99):.0%}</span>{rivals}</li>')
    return f'<ol class="pb-words">{"".join(cards)}</ol>'


def _sentences(entry: Entry) -> str:
    nbest = entry.decoded.nbest
    used = [name for name in ScoreParts._fields if any(getattr(one.parts, name) for one in nbest)]
    was_rescored = nbest[0].rescoring is not None
    rows = (
        [
            str(place + 1),
            escape(one.rescoring.display if one.rescoring else one.text) or "<em>No words</em>",
            views.button("✓ Chosen" if place == entry.choice else "Choose", "choose", entry=entry.number, place=place),
            *[_movement(one)] * was_rescored,
            *(f"{value:.1f}" for value in (one.score, *(getattr(one.parts, name) for name in used))),
        ]
        for place, one in enumerate(nbest)
    )
    header = [
        "Rank",
        "Sentence",
        "Correct to",
        *["LLM moved it"] * was_rescored,
        "Score",
        *map(_PART_NAMES.__getitem__, used),
    ]
    return views.table("Best sentences", header, rows, (1, 2))


def _movement(hypothesis: Hypothesis) -> str:
    before, after = (
        (hypothesis.rescoring.rank_before, hypothesis.rescoring.rank_after) if hypothesis.rescoring else (0, 0)
    )
    return "stayed" if before == after else f"{'↑' if after < before else '↓'} from {before}"
