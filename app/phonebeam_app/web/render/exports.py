"""Sentences as files to download."""

import csv
import io
import json
from collections.abc import Sequence
from typing import Any

from phonebeam import to_srt
from phonebeam_app.web.state.entries import Entry
from phonebeam_app.web.state.limits import Problem
from phonebeam_app.web.state.scores import Columns
from phonebeam_app.web.state.visitors import Visitor

_FORMULA_STARTS = ("=", "+", "-", "@")
_LAST_COLUMNS = ("reference", "corrected", "problem", "confirmed", "other_person", "confidence")
_PAUSE_SECONDS = 0.5  # between recordings


def download(visitor: Visitor, scope: str, ending: str) -> str:
    """`scope` is "transcript", "learned", "labels", a tab's table or a recording. Corrections count."""
    if scope == "learned":
        return visitor.learned_text
    if scope == "labels":
        return _labels(visitor)
    if table := visitor.tables.get(scope):
        return _export(table.entries, ending, table.columns())
    lines = visitor.transcript
    if scope == "transcript" and ending == "srt" and lines and lines[-1].is_from_file:
        scope = lines[-1].take  # subtitles must fit their file
    return _export([entry for entry in lines if scope in ("transcript", entry.take)], ending, {})


def _labels(visitor: Visitor) -> str:
    """JSON Lines, with what a rig gets for a correction."""
    lines = [entry for entry in visitor.transcript if entry.is_checked]
    if not lines:
        raise Problem("No sentence has been confirmed or corrected yet.")
    labels = (
        _requests(entry)
        | visitor.training_label(entry)
        | {"id": entry.label, "start": round(entry.start, 3), "frame_seconds": entry.frame_seconds}
        for entry in lines
    )
    return "".join(f"{json.dumps(label)}\n" for label in labels)


def _requests(entry: Entry) -> dict[str, Any]:
    return dict(zip(("first_request", "request"), entry.requests or (None, None), strict=True))


def _export(entries: Sequence[Entry], ending: str, columns: Columns) -> str:
    """Only a table has `columns`."""
    if not entries:
        raise Problem("There is nothing to download yet.")
    if ending == "txt" and columns:
        return "".join(f"{' '.join(entry.label.split())}\t{entry.result.display}\n" for entry in entries)
    if ending == "txt":
        return "".join(_text_line(entry) for entry in entries if entry.result.words)
    delays = _delays(entries)
    if ending == "srt":
        return to_srt(entry.sentence(delays[entry.take]) for entry in entries if not entry.is_other)
    records = [_record(entry, delays[entry.take]) | columns.get(entry.id, {}) for entry in entries]
    if ending == "json":
        return json.dumps(records, indent=1) + "\n"
    if ending != "csv":
        raise Problem("There is no such format.")
    output = io.StringIO("\ufeff")  # without this mark, Excel misreads accents
    output.seek(1)
    writer = csv.writer(output, quoting=csv.QUOTE_NONNUMERIC)
    names = [*_LAST_COLUMNS, *columns.get(entries[0].id, {})]
    writer.writerow(["id", "start", "end", "text", *names])
    for record in records:
        cells = (record.get(name) for name in ("id", "start", "end", "display", *names))
        writer.writerow(map(_as_cell, cells))
    return output.getvalue()


def _text_line(entry: Entry) -> str:
    if entry.is_other:
        return f"[{entry.label}] {entry.result.display}\n"
    return f"{entry.result.display}\n"


def _delays(entries: Sequence[Entry]) -> dict[str, float]:
    """For each recording, the second at which it begins if they are laid end to end."""
    ends: dict[str, float] = {}
    for entry in entries:
        ends[entry.take] = max(ends.get(entry.take, 0.0), entry.end)
    delays = {}
    clock = 0.0
    for take, end in ends.items():
        delays[take] = clock
        clock += end + _PAUSE_SECONDS
    return delays


def _record(entry: Entry, delay: float) -> dict[str, Any]:
    record = {"id": entry.label, "reference": entry.reference, "corrected": entry.is_corrected, "problem": None}
    record |= {"confirmed": entry.is_confirmed, "other_person": entry.is_other}
    if entry.failure or entry.is_cut:
        record["problem"] = entry.failure or "cut off"
    if entry.is_other or not entry.result.words:
        decoded = entry.result.to_dict()
    elif entry.is_from_file:  # its times must fit that file
        decoded = entry.sentence().to_dict()
    else:
        decoded = entry.sentence(delay).to_dict()
    if not entry.has_confidence:
        decoded["words"] = [word | {"confidence": None} for word in decoded["words"]]
    if entry.requests:
        record |= _requests(entry)
    return record | decoded | {"confidence": entry.chance}


def _as_cell(value: object) -> object:
    """A spreadsheet would run a cell that begins like a formula."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS):
        return f"'{value}"
    return value
