"""Phoneme strings in text, CSV and TSV files."""

import re
from pathlib import Path

from phonebeam.core.errors import LogitsError
from phonebeam.core.utterance import Utterance
from phonebeam.io import roles
from phonebeam.io.layouts import default_ids
from phonebeam.io.tables import Table, cells_of, filled_width, table_lines, table_with_header
from phonebeam.io.yaml_nodes import located

_UNNAMED = ["id", "phonemes", "text"]
_PARTS_OF_AN_ID = ("subject", "participant", "day", "date", "session", "block", "blocknum", "run", "trial", "trialnum")


def read_phoneme_strings(path: Path) -> list[Utterance]:
    """A table with a `phonemes` column; or lines of `phonemes`, `id<TAB>phonemes` or `id<TAB>phonemes<TAB>text`."""
    lines = table_lines(path)
    with located(f"{path}: ", LogitsError):
        table = table_with_header(lines, (*roles.PREDICTION, *roles.PHONEMES))
        table = table or _without_header(lines, is_csv=path.suffix.lower() == ".csv")
        columns = _ids(table), table.column(_prediction_column(table)), table.references(), table.contexts()
    if not table.rows:
        raise LogitsError(f"{path} has no rows.")
    numbered = default_ids(path.stem, len(table.rows))
    return [
        Utterance.from_phonemes(name or default_id, phonemes, reference or None, context or None)
        for default_id, name, phonemes, reference, context in zip(numbered, *columns, strict=True)
    ]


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
