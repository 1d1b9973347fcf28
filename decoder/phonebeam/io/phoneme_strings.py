"""Phoneme strings in text, CSV, TSV and JSON files."""

import re
from pathlib import Path
from typing import Any

from phonebeam.core.errors import LogitsError
from phonebeam.core.utterance import Utterance
from phonebeam.io import roles
from phonebeam.io.json_records import is_json, json_documents, table_of
from phonebeam.io.layouts import default_ids, texts_in
from phonebeam.io.tables import Table, cells_of, filled_width, table_lines, table_with_header
from phonebeam.io.yaml_nodes import located

_DECODED = (*roles.PREDICTION, *roles.PHONEMES)
_UNNAMED = ["id", "phonemes", "text"]
_PARTS_OF_AN_ID = ("subject", "participant", "day", "date", "session", "block", "blocknum", "run", "trial", "trialnum")


def read_phoneme_strings(path: Path) -> list[Utterance]:
    """A table with a `phonemes` column; or lines of `phonemes`, `id<TAB>phonemes` or `id<TAB>phonemes<TAB>text`."""
    lines = table_lines(path)
    with located(f"{path}: ", LogitsError):
        table = _table(lines, path.suffix.lower())
        strings = table.column(_prediction_column(table))
        columns = _ids(table), strings, table.references(), table.contexts(), table.metadata()
    if not table.rows:
        raise LogitsError(f"{path} has no rows.")
    numbered = default_ids(path.stem, len(table.rows))
    return [
        Utterance.from_phonemes(name or default_id, phonemes, reference, context or None)._replace(metadata=metadata)
        for default_id, name, phonemes, reference, context, metadata in zip(numbered, *columns, strict=True)
    ]


def _table(lines: list[str], ending: str) -> Table:
    if not is_json(ending, lines):
        return table_with_header(lines, _DECODED) or _without_header(lines, is_csv=ending == ".csv")
    table = table_of(row for content in json_documents(lines) for row in texts_in(_listed(content)))
    if table.named(_DECODED):
        return table
    if "text" in table.names and table.holds_phonemes("text"):  # bare strings, in a list or by id
        return table._replace(names=["phonemes" if name == "text" else name for name in table.names])
    keys = ", ".join(heading[:30] for heading in table.headings[:8]) or "none"
    raise LogitsError(f"Expected the key 'phonemes', with a text or a list of phonemes. The keys are: {keys}.")


def _listed(content: Any) -> Any:
    """One record, or a dict of columns, as a list of records. Anything else stays."""
    if not isinstance(content, dict):
        return content
    strings = next((value for key, value in content.items() if roles.plain(key) in _DECODED), None)
    if strings is None:
        return content
    if not isinstance(strings, list) or all(isinstance(part, str) and len(part.split()) < 2 for part in strings):
        return [content]
    columns = {key: value for key, value in content.items() if isinstance(value, list) and len(value) == len(strings)}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _prediction_column(table: Table) -> str:
    """Name the column to decode. Decoding the true phonemes by mistake would flatter the model."""
    if predictions := table.named(roles.PREDICTION):
        return next(filter(table.holds_phonemes, predictions), predictions[0])
    chosen = table.named(roles.PHONEMES)[0]
    known = (*roles.TRUE_PHONEMES, *roles.TABLE_REFERENCE, *roles.TABLE_ID)
    for name in table.names:
        if name != chosen and name not in known and table.holds_phonemes(name):
            raise LogitsError(f"both {chosen!r} and {name!r} hold phonemes. Name the one to decode `prediction`.")
    return chosen


def _ids(table: Table) -> list[str]:
    """The first column that tells the rows apart; or else their session, block and trial together."""
    candidates = [table.column(name) for name in table.named(roles.TABLE_ID)]
    if table.named(roles.ID):
        return candidates[0]
    parts = table.named(_PARTS_OF_AN_ID)
    if len(parts) > 1:
        candidates.append(["_".join(cells) for cells in zip(*map(table.column, parts), strict=True)])
    return next((cells for cells in candidates if len(set(cells)) == len(cells)), table.column(None))


def _without_header(lines: list[str], is_csv: bool) -> Table:
    rows = [cells for _, cells in cells_of(lines, 0, "\t")]
    width = filled_width(rows)
    if width > len(_UNNAMED) or (is_csv and any(re.search("[,;]", cells[0]) for cells in rows)):
        raise LogitsError("Its columns need a header, with one named 'phonemes'.")
    if width > 1:
        return Table(_UNNAMED, rows)
    as_kaldi = Table(_UNNAMED, [cells[0].split(maxsplit=1) for cells in rows])
    if all(map(roles.looks_like_id, as_kaldi.column("id"))) and as_kaldi.holds_phonemes("phonemes"):
        return as_kaldi
    return Table(["phonemes"], rows)
