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
    kinds = Counter(edit.kind for one in evaluation.utterances for edit in one.alignment)
    causes = Counter(one.loss.cause for one in evaluation.utterances if one.loss).most_common()
    guessed = sum(len(one.guessed) for one in evaluation.utterances)
    rates = {
        "Character error rate": evaluation.cer,
        "Oracle word error rate": evaluation.oracle_wer,
        "Phoneme error rate": evaluation.phoneme_error_rate,
        "Words not in the lexicon": evaluation.out_of_lexicon_rate,
    }
    return [
        ("Utterances", f"{len(evaluation.utterances):,}, with {evaluation.words:,} words"),
        ("Word error rate", f"{evaluation.wer:.2f}% (95% interval {low:.2f} to {high:.2f})"),
        ("Errors", f"{kinds['replace']:,} replaced, {kinds['delete']:,} missing, {kinds['insert']:,} extra"),
        *((name, f"{rate:.2f}%") for name, rate in rates.items() if rate is not None),
        *(
            [("Wrong sentences", ", ".join(f"{count:,} {cause}" for cause, count in causes) + " errors")]
            if causes
            else []
        ),
        *([("Guessed words", f"{guessed:,}")] if guessed else []),
        ("ms an utterance", ", ".join(f"{name} {value:.1f}" for name, value in evaluation.milliseconds.items())),
    ]


def to_table(evaluation: Evaluation) -> str:
    """Each utterance that has errors, as `[reference > decoded]`, and then the summary."""
    wrong = [
        f"{' '.join(one.id.split())}\t{one.errors}/{one.words}\t{_marked_line(one)}\n"
        for one in evaluation.utterances
        if one.errors
    ]
    if wrong:
        wrong.append("\n")
    return "".join([*wrong, *(f"{name:<26}{value}\n" for name, value in summary(evaluation))])


def to_html(evaluation: Evaluation) -> str:
    """One file, with no scripts and nothing to fetch."""
    edits = Counter(edit for one in evaluation.utterances for edit in one.alignment if edit.kind != "equal")
    figures = "".join(f"<tr><th scope=row>{name}<td>{value}" for name, value in summary(evaluation))
    commonest = ", ".join(f"{_html_edit(edit)} ({count})" for edit, count in edits.most_common(15))
    rows = "\n".join(map(_html_row, sorted(evaluation.utterances, key=lambda one: -one.errors)))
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


def _marked_line(one: ScoredUtterance) -> str:
    line = " ".join(map(_marked, one.alignment))
    return f"{line} (guessed: {', '.join(one.guessed)})" if one.guessed else line


def _marked(edit: Edit) -> str:
    return edit.reference if edit.kind == "equal" else f"[{edit.reference or '-'} > {edit.hypothesis or '-'}]"


def _html_edit(edit: Edit) -> str:
    if edit.kind == "equal":
        return escape(edit.reference)
    sides = (("del", edit.hypothesis), ("ins", edit.reference))
    return "".join(f"<{tag}>{escape(word)}</{tag}>" for tag, word in sides if word)


def _html_row(one: ScoredUtterance) -> str:
    listed = {"Not in the lexicon": one.out_of_lexicon, "Guessed": one.guessed}
    unknown = [f"{name}: {', '.join(words)}" for name, words in listed.items() if words]
    notes = "".join(
        f"<small>{escape(note)}</small>" for note in (*unknown, *([str(one.loss)] if one.loss else []), *one.notices)
    )
    return f"<tr><td>{escape(one.id)}<td>{one.errors}/{one.words}<td>{' '.join(map(_html_edit, one.alignment))}{notes}"
