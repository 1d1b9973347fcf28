"""Notes, tables and coloured words."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape

_PART_NAMES = {"ngram": "LM", "llm": "LLM"}


def note(message: object) -> str:
    """Return a message as a paragraph of small print."""
    return f'<p class="pb-note">{escape(str(message))}</p>'


def warning(message: object) -> str:
    """Return a message as a paragraph that stands out."""
    return f'<p class="pb-warning"><strong>Note:</strong> {escape(str(message))}</p>'


def chance_note(chance: float) -> str:
    """Return a note that gives a result's `confidence` in words."""
    return note(f"The chance that the whole sentence is right is {_percentage(chance)}.")


def table(caption: str, header: Sequence[str], rows: Iterable[Sequence[str]], text_columns: Sequence[int]) -> str:
    """Return a table that scrolls if it is large.

    Args:
        caption: Its name for a screen reader.
        header: The columns' names.
        rows: The cells, which must be HTML already.
        text_columns: The indices of the columns that hold text. The others are aligned as numbers.
    """

    def row(tag: str, cells: Iterable[str]) -> str:
        html = ""
        for column, cell in enumerate(cells):
            style = ' class="pb-left"' if column in text_columns else ""
            html += f"<{tag}{style}>{cell}</{tag}>"
        return f"<tr>{html}</tr>"

    body = "".join(row("td", cells) for cells in rows)
    return (
        f'<div class="pb-table" tabindex="0" role="group" aria-label="{escape(caption)}">'
        f"<table><thead>{row('th', map(escape, header))}</thead><tbody>{body}</tbody></table></div>"
    )


def word_card(face: str, confidence: float | str, guessed: bool = False, below: str = "") -> str:
    """Return a word as an item for `<ol class="pb-words">`. The more doubtful it is, the stronger is its colour.

    Args:
        face: HTML that has the word in a `<b>`.
        confidence: From 0 to 1, or a caption to show instead.
        guessed: Whether the word was spelled from its sounds.
        below: HTML to put under the caption.
    """
    doubt = 0.0
    caption = confidence
    if not isinstance(confidence, str):
        doubt = 1 - confidence
        caption = _percentage(confidence)
    if guessed:
        caption = f"{caption}, guessed"
    return f'<li style="--doubt:{doubt:.0%}">{face}<span>{escape(str(caption))}</span>{below}</li>'


def _percentage(chance: float) -> str:
    """Nothing is shown as certain."""
    return f"{min(chance, 0.99):.0%}"


def score_columns(parts: Sequence[Mapping[str, float]]) -> tuple[list[str], list[list[str]]]:
    """Return the header and the rows for hypotheses' scores: the total, and each part that is not zero in all.

    Args:
        parts: For each hypothesis, the parts of its score by name.
    """
    used = [name for name in parts[0] if any(row[name] for row in parts)]
    header = ["Score", *(_PART_NAMES.get(name, name.capitalize()) for name in used)]
    scores = ([sum(row.values()), *(row[name] for name in used)] for row in parts)
    return header, [[f"{score:.1f}" for score in row] for row in scores]
