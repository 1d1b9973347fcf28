"""Sentences as files to download."""

import csv
import io
import json
from collections.abc import Sequence

from phonebeam import to_srt
from phonebeam_app.web.entries import Entry
from phonebeam_app.web.limits import Problem

_FORMULA_STARTS = ("=", "+", "-", "@")


def export(entries: Sequence[Entry], ending: str, with_ids: bool) -> str:
    """Corrections included. Times are in seconds."""
    if not entries:
        raise Problem("There is nothing to download yet.")
    if ending == "txt":
        return "".join(f"{' '.join(one.label.split())}\t" * with_ids + f"{one.result.display}\n" for one in entries)
    if ending == "srt":
        return to_srt(one.sentence for one in entries)
    if ending == "json":
        records = [
            {"id": one.label, "reference": one.reference, "corrected": one.choice > 0}
            | (one.sentence if one.result.words else one.result).to_dict()
            for one in entries
        ]
        return json.dumps(records, indent=1) + "\n"
    if ending != "csv":
        raise Problem("There is no such format.")
    output = io.StringIO("\ufeff")  # without this mark, Excel misreads accents
    output.seek(1)
    writer = csv.writer(output, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(["id", "start", "end", "text", "reference"])
    for one in entries:
        times = (one.sentence.start, one.sentence.end) if one.result.words else ("", "")
        writer.writerow([_as_text(one.label), *times, _as_text(one.result.display), _as_text(one.reference or "")])
    return output.getvalue()


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that begins like a formula."""
    return f"'{cell}" if cell.lstrip().startswith(_FORMULA_STARTS) else cell
