"""The error rates and weights that go with a table's rows into its downloads."""

from collections.abc import Mapping, Sequence
from typing import Any

from phonebeam_app.web.state.entries import Entry

Columns = dict[str, dict[str, Any]]  # by the entry's id


def score_columns(entries: Sequence[Entry], settings: Mapping[str, Any]) -> Columns:
    """For entries that were decoded with the same settings. Rates are in percent, and are those before corrections."""
    errors = {}
    words = {}
    for entry in entries:
        if entry.reference is not None and not entry.failure:
            edits = entry.alignment(entry.decoded)
            errors[entry.id] = sum(edit.kind != "equal" for edit in edits)
            words[entry.id] = sum(edit.kind != "insert" for edit in edits)
    total = _percent(sum(errors.values()), sum(words.values()))
    return {
        entry.id: {
            "errors": errors.get(entry.id),
            "reference_words": words.get(entry.id),
            "wer": _percent(errors.get(entry.id, 0), words.get(entry.id, 0)),
            "total_wer": total,
            **settings,
        }
        for entry in entries
    }


def _percent(errors: int, words: int) -> float | None:
    if not words:
        return None
    return round(100 * errors / words, 2)
