"""Give each utterance its reference text."""

import re
from collections import Counter
from collections.abc import Sequence

from phonebeam.core.errors import LogitsError
from phonebeam.core.paths import StrPath, user_path
from phonebeam.core.utterance import Utterance
from phonebeam.io import roles
from phonebeam.io.tables import Table
from phonebeam.io.transcripts import read_transcripts
from phonebeam.io.yaml_nodes import located

_FILE_ENDING = re.compile(r"\.[a-z][a-z0-9]{0,11}$")
_ROW_NUMBER = re.compile("[0-9]{1,9}")

Rows = list[int | None]  # for each utterance, its row of the table


def with_references(utterances: Sequence[Utterance], path: StrPath) -> list[Utterance]:
    """Return the utterances with references, and any contexts and other keys, from a file or a folder of transcripts.

    They are matched by id if the transcripts have ids, and otherwise in order. An utterance with no match is unchanged.

    Raises:
        LogitsError: No id matches, an id is ambiguous, or there are no ids and the counts differ.
    """
    file = user_path(path)
    ids = [utterance.id for utterance in utterances]
    table = read_transcripts(file, lambda words: _are_ids(words, ids), len(ids))
    with located(f"{file}: ", LogitsError):
        references = table.references()
        contexts = table.contexts()
        if not any(references) and not any(contexts):
            raise LogitsError("It has no texts.")
        rows = _rows_for(ids, table)
    metadata = table.metadata()
    paired = list(utterances)
    for index, (utterance, row) in enumerate(zip(utterances, rows, strict=True)):
        if row is not None:
            reference = references[row] or utterance.reference
            if reference is None:
                reference = references[row]
            context = contexts[row] or utterance.context
            keys = {**metadata[row], **utterance.metadata}
            paired[index] = utterance._replace(reference=reference, context=context, metadata=keys)
    return paired


def _rows_for(ids: list[str], table: Table) -> Rows:
    named = [table.column(name) for name in table.named(roles.TABLE_ID)]
    known = (*roles.TABLE_ID, *roles.TABLE_REFERENCE, *roles.CONTEXT)
    others = [table.column(name) for name in table.names if table.names.count(name) == 1 and name not in known]
    # Under an unknown name, numbers may be anything.
    others = [cells for cells in others if not _all_numbers(cells)]
    pairings = [(cells, _by_name(ids, cells)) for cells in named + others]
    pairings += [(cells, _by_number(ids, cells)) for cells in named]
    cells, rows = max(pairings, key=lambda pairing: _count(pairing[1]), default=([], []))
    if _count(rows):
        _check_unique(ids, cells, rows)
        return rows
    if named:
        raise LogitsError(
            f"It has none of the utterances' ids, such as {''.join(ids[:1])!r}; its first is {named[0][0][:60]!r}. "
            "To pair them in order, give the texts alone."
        )
    if len(table.rows) != len(ids):
        raise LogitsError(f"It has {len(table.rows):,} references without ids, for {len(ids):,} utterances.")
    return list(range(len(ids)))


def _check_unique(ids: list[str], cells: list[str], rows: Rows) -> None:
    uses = Counter(cells)
    for row in rows:
        if row is not None and cells[row] and uses[cells[row]] > 1:
            raise LogitsError(f"It has the id {cells[row]!r} {uses[cells[row]]} times.")
    for name, count in Counter(ids).items():
        if count > 1 and name.startswith("arr_"):
            raise LogitsError(f"Several utterances have the id {name!r}. Give one file of logits at a time.")


def _by_name(ids: list[str], cells: list[str]) -> Rows:
    """Match ids exactly; or else without folders, file endings and letter case, where that is unambiguous."""
    exact = {cell: row for row, cell in enumerate(cells)}
    in_table = Counter(map(_key, exact))
    in_file = Counter(map(_key, set(ids)))
    loose = {key: row for row, key in enumerate(map(_key, cells)) if in_table[key] == in_file[key] == 1}
    return [exact.get(name, loose.get(_key(name))) for name in ids]


def _by_number(ids: list[str], cells: list[str]) -> Rows:
    """For utterances that are only numbered, as arr_0 is. Rows count from 0, or else from 1 with none missing."""
    is_numbered = len(ids) == 1 or all(name.endswith(f"_{index}") for index, name in enumerate(ids))
    if not is_numbered or not _all_numbers(cells):
        return []
    rows = {int(cell): row for row, cell in enumerate(cells)}
    if rows.keys() == set(range(1, len(ids) + 1)):
        return [rows[index + 1] for index in range(len(ids))]
    if 0 in rows and max(rows) < len(ids):
        return [rows.get(index) for index in range(len(ids))]
    return []


def _are_ids(words: list[str], ids: list[str]) -> bool:
    """Whether these first words of the lines are ids: of these utterances, or plainly of some."""
    if 2 * sum(map(roles.looks_like_id, set(words))) > len(words):
        return True
    if len(words) > 1 and (_count(_by_number(ids, words)) or words == [str(row + 1) for row in range(len(words))]):
        return True
    rows = {row for row in _by_name(ids, words) if row is not None}
    # A recording called "hello" may well begin with that word.
    most_match = len(rows) > 1 and 2 * len(rows) > min(len(words), len(ids))
    return most_match or any(re.search(r"[\d_]", words[row]) for row in rows)


def _key(name: str) -> str:
    stem = _FILE_ENDING.sub("", name.casefold().replace("\\", "/").rpartition("/")[2])
    return str(int(stem)) if _ROW_NUMBER.fullmatch(stem) else stem  # a spreadsheet drops leading zeros


def _all_numbers(cells: list[str]) -> bool:
    return all(map(_ROW_NUMBER.fullmatch, cells))


def _count(rows: Rows) -> int:
    return sum(row is not None for row in rows)
