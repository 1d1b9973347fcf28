"""An evaluation as a table for the terminal, and as a page."""

from collections import Counter
from html import escape

from phonebeam.training.error_rates import Edit
from phonebeam.training.evaluation import Evaluation, ScoredUtterance

_STYLE = """
:root { color-scheme: light dark; font: 16px/1.6 system-ui, sans-serif }
body { max-width: 62rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse; width: 100% }
th, td { text-align: left; vertical-align: top; padding: .3rem .8rem .3rem 0; border-bottom: 1px solid #8884 }
td { overflow-wrap: anywhere }
del, ins { padding: 0 .2em; border-radius: .2em }
del { background: #e5484d33 }
ins { background: #30a46c33 }
small { display: block; opacity: .75 }
"""


def summary(evaluation: Evaluation) -> list[tuple[str, str]]:
    low, high = evaluation.wer_interval
    kinds = Counter(edit.kind for scored in evaluation.utterances for edit in scored.alignment)
    causes = Counter(scored.loss.cause for scored in evaluation.utterances if scored.loss).most_common()
    guessed = sum(len(scored.guessed) for scored in evaluation.utterances)
    rates = {
        "Character error rate": evaluation.cer,
        "Oracle word error rate": evaluation.oracle_wer,
        "Phoneme error rate": evaluation.phoneme_error_rate,
        "Words not in the lexicon": evaluation.out_of_lexicon_rate,
    }
    rows = [
        ("Utterances", f"{len(evaluation.utterances):,}, with {evaluation.words:,} words"),
        ("Word error rate", f"{evaluation.wer:.2f}% (95% interval {low:.2f} to {high:.2f})"),
        ("Errors", f"{kinds['replace']:,} replaced, {kinds['delete']:,} missing, {kinds['insert']:,} extra"),
    ]
    rows += [(name, f"{rate:.2f}%") for name, rate in rates.items() if rate is not None]
    if causes:
        rows.append(("Wrong sentences", ", ".join(f"{count:,} {cause}" for cause, count in causes) + " errors"))
    if guessed:
        rows.append(("Guessed words", f"{guessed:,}"))
    times = ", ".join(f"{name} {value:.1f}" for name, value in evaluation.milliseconds.items())
    return [*rows, ("ms an utterance", times)]


def to_table(evaluation: Evaluation) -> str:
    """Return an evaluation as plain text: each wrong utterance, marked `[reference > decoded]`, and the summary."""
    wrong = [
        f"{' '.join(scored.id.split())}\t{scored.errors}/{scored.words}\t{_marked_line(scored)}\n"
        for scored in evaluation.utterances
        if scored.errors
    ]
    if wrong:
        wrong.append("\n")
    return "".join([*wrong, *(f"{name:<26}{value}\n" for name, value in summary(evaluation))])


def to_html(evaluation: Evaluation) -> str:
    """Return an evaluation as a self-contained HTML page: the summary, the commonest errors and each utterance."""
    edits = Counter(edit for scored in evaluation.utterances for edit in scored.alignment if edit.kind != "equal")
    figures = "".join(f"<tr><th scope=row>{name}<td>{value}" for name, value in summary(evaluation))
    commonest = ", ".join(f"{_html_edit(edit)} ({count})" for edit, count in edits.most_common(15))
    rows = "\n".join(map(_html_row, sorted(evaluation.utterances, key=lambda scored: -scored.errors)))
    return f"""<!doctype html>
<html lang=en><meta charset=utf-8><meta name=viewport content="width=device-width">
<title>Phonebeam evaluation</title><style>{_STYLE}</style>
<h1>Evaluation</h1>{"".join(f"<p><strong>{escape(notice)}</strong>" for notice in evaluation.notices)}
<table>{figures}</table>
<h2>Commonest errors</h2><p><del>Struck out</del> words were decoded but not said;
<ins>underlined</ins> ones were said but not decoded.<p>{commonest or "None."}
<h2>Utterances, worst first</h2>
<table><tr><th scope=col>Id<th scope=col>Errors<th scope=col>Text
{rows}
</table></html>
"""


def _marked_line(scored: ScoredUtterance) -> str:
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


def _html_row(scored: ScoredUtterance) -> str:
    listed = {"Not in the lexicon": scored.out_of_lexicon, "Guessed": scored.guessed}
    notes = [f"{name}: {', '.join(words)}" for name, words in listed.items() if words]
    if scored.loss:
        notes.append(str(scored.loss))
    small_print = "".join(f"<small>{escape(note)}</small>" for note in (*notes, *scored.notices))
    text = " ".join(map(_html_edit, scored.alignment))
    return f"<tr><td>{escape(scored.id)}<td>{scored.errors}/{scored.words}<td>{text}{small_print}"
