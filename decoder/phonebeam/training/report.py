"""An evaluation as a table for the terminal, as a page, and as a notebook shows it."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from html import escape

from phonebeam.drawing import note, table, warning
from phonebeam.drawing.charts import NOTHING, bar_chart, confusion_matrix
from phonebeam.drawing.style import view
from phonebeam.training.error_rates import Edit
from phonebeam.training.scores import ScoredUtterance, Scores

_PAGE_STYLE = """
:root { color-scheme: light dark; font: 16px system-ui, sans-serif }
body { max-width: 62rem; margin: 2rem auto; padding: 0 1rem }
"""
_GROUP_HEADER = ("Utterances", "Words", "WER", "95% interval", "Phoneme errors")
_MAX_GROUPS = 60  # of a key that nobody asked for
_MAX_KEYS = 3
_COMMONEST = 15


def summary(evaluation: Scores) -> list[tuple[str, str]]:
    kinds = Counter(edit.kind for scored in evaluation.utterances for edit in scored.alignment)
    causes = Counter(scored.loss.cause for scored in evaluation.utterances if scored.loss).most_common()
    guessed = sum(len(scored.guessed) for scored in evaluation.utterances)
    rates = {
        "Character error rate": evaluation.cer,
        "Oracle word error rate": evaluation.oracle_wer,
        "Phoneme error rate": evaluation.phoneme_error_rate,
        "Words not in the lexicon": evaluation.out_of_lexicon_rate,
    }
    rows = [("Utterances", f"{len(evaluation.utterances):,}, with {evaluation.words:,} words")]
    if evaluation.failed:
        rows.append(("Not decoded", f"{len(evaluation.failed):,}, whose words count as missing"))
    if evaluation.words:
        rows.append(("Word error rate", f"{evaluation.wer:.2f}% (95% interval {_interval(evaluation)})"))
    rows.append(("Errors", f"{kinds['replace']:,} replaced, {kinds['delete']:,} missing, {kinds['insert']:,} extra"))
    rows += [(name, f"{rate:.2f}%") for name, rate in rates.items() if rate is not None and evaluation.words]
    if causes:
        rows.append(("Wrong sentences", ", ".join(f"{count:,} {cause}" for cause, count in causes) + " errors"))
    if guessed:
        rows.append(("Guessed words", f"{guessed:,}"))
    times = ", ".join(f"{name} {value:.1f}" for name, value in evaluation.milliseconds.items())
    return [*rows, ("ms an utterance", times)]


def to_table(evaluation: Scores, by: str | None = None) -> str:
    """Return an evaluation as plain text: each wrong utterance, marked `[reference > decoded]`, and the summary.

    Args:
        evaluation: What `evaluate` returned.
        by: A key of the utterances' `metadata`, to add a line for each of its values.
    """
    lines = [
        f"{_one_line(scored.id)}\t{scored.errors}/{scored.words}\t{_marked_line(scored)}"
        for scored in evaluation.utterances
        if scored.errors or scored.failure
    ]
    if lines:
        lines.append("")
    lines += [f"{name:<26}{value}" for name, value in summary(evaluation)]
    if by is not None:
        rows = [[by, *_GROUP_HEADER], *_group_rows(evaluation.by(by))]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines += ["", *("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)]
    return "\n".join(lines) + "\n"


def to_html(evaluation: Scores, by: str | None = None) -> str:
    """Return an evaluation as a self-contained HTML page, with its figures, its pictures and each utterance.

    Args:
        evaluation: What `evaluate` returned.
        by: The key of the utterances' `metadata` to draw the errors by. By default, up to three that make groups.
    """
    return f"""<!doctype html>
<html lang=en><meta charset=utf-8><meta name=viewport content="width=device-width">
<title>Phonebeam evaluation</title><style>{_PAGE_STYLE}</style>
<h1>Evaluation</h1>{evaluation_view(evaluation, by, len(evaluation.utterances))}</html>
"""


def evaluation_view(evaluation: Scores, by: str | None, max_utterances: int) -> str:
    parts = [*map(warning, evaluation.notices), table("Figures", ["Figure", "Value"], summary(evaluation), (0, 1))]
    for key in _grouping_keys(evaluation) if by is None else [by]:
        parts += _groups(evaluation, key)
    edits = Counter(edit for scored in evaluation.utterances for edit in scored.alignment if edit.kind != "equal")
    commonest = ", ".join(f"{_html_edit(edit)} ({count})" for edit, count in edits.most_common(_COMMONEST))
    worst = sorted(evaluation.utterances, key=lambda scored: -scored.errors)[:max_utterances]
    return view(
        *parts,
        *_confusions(evaluation),
        "<h3>Commonest errors</h3>",
        "<p class=pb-note><del>Struck out</del> words were decoded but not said; ",
        f"<ins>underlined</ins> ones were said but not decoded.</p><p>{commonest or 'None.'}</p>",
        "<h3>Utterances, worst first</h3>",
        table("Utterances", ["Id", "Errors", "Text"], map(_html_row, worst), (0, 2)),
    )


def _grouping_keys(evaluation: Scores) -> list[str]:
    values = defaultdict[str, set[str]](set)
    for scored in evaluation.utterances:
        for key, value in scored.metadata.items():
            values[key].add(value)
    limit = min(len(evaluation.utterances) // 2, _MAX_GROUPS)
    return [key for key, seen in values.items() if 1 < len(seen) <= limit][:_MAX_KEYS]


def _groups(evaluation: Scores, key: str) -> list[str]:
    groups = evaluation.by(key)
    caption = f"Word error rate by {key}"
    parts = [f"<h3>{escape(caption)}</h3>"]
    if bars := {name: (group.wer, *group.wer_interval) for name, group in groups.items() if group.words}:
        parts += [bar_chart(caption, bars), note("A line spans the 95% interval.")]
    rows = [list(map(escape, row)) for row in _group_rows(groups)]
    return [*parts, table(caption, [key, *_GROUP_HEADER], rows, (0,))]


def _group_rows(groups: Mapping[str, Scores]) -> list[list[str]]:
    rows = []
    for name, group in groups.items():
        rates = ["-"] * 3
        if group.words:
            rates[:2] = f"{group.wer:.2f}%", _interval(group)
        if group.phoneme_error_rate is not None:
            rates[2] = f"{group.phoneme_error_rate:.2f}%"
        rows.append([_one_line(name), f"{len(group.utterances):,}", f"{group.words:,}", *rates])
    return rows


def _confusions(evaluation: Scores) -> list[str]:
    counts = evaluation.phoneme_confusions
    mistakes = [
        f"{said or NOTHING} as {heard or NOTHING} ({count:,})"
        for (said, heard), count in counts.most_common()
        if said != heard
    ]
    if not mistakes:
        return []
    return [
        "<h3>Phoneme confusions, before the search</h3>",
        note(f"A row is what was said, a column what was heard instead, and {NOTHING} is nothing."),
        confusion_matrix("Phoneme confusions", counts),
        note(f"The commonest: {', '.join(mistakes[:_COMMONEST])}."),
    ]


def _interval(evaluation: Scores) -> str:
    low, high = evaluation.wer_interval
    return f"{low:.2f} to {high:.2f}"


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _marked_line(scored: ScoredUtterance) -> str:
    if scored.failure:
        return f"Not decoded: {scored.failure}"
    line = " ".join(map(_marked, scored.alignment))
    if scored.guessed:
        line += f" (guessed: {', '.join(scored.guessed)})"
    return line


def _marked(edit: Edit) -> str:
    if edit.kind == "equal":
        return edit.reference
    return f"[{edit.reference or '-'} > {edit.hypothesis or '-'}]"


def _html_edit(edit: Edit) -> str:
    if edit.kind == "equal":
        return escape(edit.reference)
    sides = (("del", edit.hypothesis), ("ins", edit.reference))
    return "".join(f"<{tag}>{escape(word)}</{tag}>" for tag, word in sides if word)


def _html_row(scored: ScoredUtterance) -> list[str]:
    listed = {"Not in the lexicon": scored.out_of_lexicon, "Guessed": scored.guessed}
    notes = [f"{name}: {', '.join(words)}" for name, words in listed.items() if words]
    if scored.loss:
        notes.append(str(scored.loss))
    if scored.failure:
        notes.append(f"Not decoded: {scored.failure}")
    text = " ".join(map(_html_edit, scored.alignment)) + "".join(map(note, (*notes, *scored.notices)))
    return [escape(scored.id), f"{scored.errors}/{scored.words}", text]
