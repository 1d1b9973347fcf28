"""Text, CSV and TSV files as rows of cells."""

import csv
import itertools
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from phonebeam.core.errors import LogitsError
from phonebeam.io import roles
from phonebeam.io.files import read_text
from phonebeam.io.layouts import MAX_UTTERANCES
from phonebeam.vocabulary.arpabet import is_arpabet
from phonebeam.vocabulary.phone_strings import are_sounds

TABLE_ENDINGS = (".txt", ".csv", ".tsv")
MAX_COLUMNS = 500

_KNOWN_NAMES = frozenset(
    (*roles.PREDICTION, *roles.PHONEMES, *roles.TRUE_PHONEMES, *roles.TABLE_REFERENCE, *roles.CONTEXT, *roles.TABLE_ID)
)
_CONTENT = frozenset(("", *roles.PREDICTION, *roles.PHONEMES, *roles.REFERENCE, *roles.CONTEXT, *roles.ID))
_TITLE_LINES = 20
_SAMPLE_ROWS = 200


class Table(NamedTuple):
    """`names` are as `roles.plain` gives them. A row may lack its last cells, which are then empty."""

    names: list[str]
    rows: Sequence[Sequence[str | None]]  # None stands for a key that a record lacks
    headings: Sequence[str] = ()  # the names as the file has them

    def named(self, wanted: Collection[str]) -> list[str]:
        """Return those of the `wanted` names that the table has, in the order of `wanted`."""
        return [name for name in dict.fromkeys(wanted) if name in self.names]

    def column(self, name: str | None) -> list[str]:
        """Return a column's cells, or empty cells if `name` is None."""
        return [cell or "" for cell in self._cells(name)]

    def _cells(self, name: str | None) -> list[str | None]:
        if name is None:
            return [None] * len(self.rows)
        if self.names.count(name) > 1:
            raise LogitsError(f"two columns are named {name!r}.")
        index = self.names.index(name)
        return [row[index] if index < len(row) else "" for row in self.rows]

    def holds_phonemes(self, name: str) -> bool:
        index = self.names.index(name)
        cells = [row[index] or "" for row in self.rows[:_SAMPLE_ROWS] if index < len(row)]
        return is_arpabet(re.findall(r"[\w|]+", " ".join(cells))) or are_sounds(cells)

    def references(self) -> list[str | None]:
        """Return the reference texts. Beside others, an empty one means that nothing was said."""
        # A column such as "target" may hold phonemes.
        names = (name for name in self.named(roles.TABLE_REFERENCE) if name == "text" or not self.holds_phonemes(name))
        cells = self._cells(next(names, None))
        return cells if any(cells) else self._cells(None)

    def metadata(self) -> list[dict[str, str]]:
        """Return each row's other cells, by their headings."""
        others = [(index, heading) for index, heading in enumerate(self.headings) if self.names[index] not in _CONTENT]
        return [
            {heading: cell for index, heading in others if index < len(row) and (cell := row[index])}
            for row in self.rows
        ]

    def contexts(self) -> list[str]:
        return self.column(next(iter(self.named(roles.CONTEXT)), None))


class _Header(NamedTuple):
    line: int
    separator: str
    names: list[str]


def table_lines(path: Path) -> list[str]:
    # A table pasted from a chat or a notebook comes between fences.
    lines = ["" if line.startswith("```") else line for line in read_text(path, LogitsError).split("\n")]
    if len(lines) > 2 * MAX_UTTERANCES:
        raise LogitsError(f"{path} has more rows than the limit of {MAX_UTTERANCES:,}.")
    return lines


def table_with_header(lines: list[str], needed: Collection[str]) -> Table | None:
    """None unless a line near the top names one of the `needed` columns."""
    filled = (number for number, line in enumerate(lines) if line.strip(" \t,;"))
    near_top = [_as_header(lines, number) for number in itertools.islice(filled, _TITLE_LINES)]
    candidates = [header for header in near_top if any(name in needed for name in header.names)]
    # One known word may be a title, or a sentence. It counts only above the first line that is as wide.
    sure = [header for header in candidates if len(_KNOWN_NAMES.intersection(header.names)) > 1]
    first_wide = next((header for header in near_top if sum(map(bool, header.names)) > 1), None)
    likely = [header for header in candidates if header is first_wide]
    likely += [header for header in candidates if header is near_top[0]]
    if not sure and not likely:
        return None
    header = (sure + likely)[0]
    if len(header.names) > MAX_COLUMNS:
        raise LogitsError(f"It has more columns than the limit of {MAX_COLUMNS}.")
    headings = [cell.strip(' "') for cell in lines[header.line].split(header.separator)]
    return Table(header.names, list(_rows_below(lines, header, headings)), headings)


def _as_header(lines: list[str], number: int) -> _Header:
    separator = max("\t,;|", key=lines[number].count)
    return _Header(number, separator, [roles.plain(cell) for cell in lines[number].split(separator)])


def _rows_below(lines: list[str], header: _Header, headings: list[str]) -> Iterator[list[str]]:
    width = len(header.names)
    separator = header.separator
    for number, cells in cells_of(lines, header.line + 1, separator):
        if any(cells[width:]):
            raise LogitsError(f"line {number} has more cells than the header. Quote any text with {separator!r} in it.")
        if len(cells) == 1 < width and re.search('[ "]', cells[0]):
            raise LogitsError(f"line {number} has one cell, {cells[0][:40]!r}. Is there a line break inside a text?")
        if width == 1 or cells != headings:  # tables that were joined repeat them
            yield cells


def filled_width(rows: list[list[str]]) -> int:
    return max((index + 1 for cells in rows for index, cell in enumerate(cells) if cell), default=0)


def cells_of(lines: list[str], start: int, separator: str) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not empty, each with its line number."""
    if separator in "\t|":  # few who write these quote their cells, so a quote mark never joins lines
        for number, line in enumerate(lines[start:], start + 1):
            cells = [_unquoted(cell) for cell in line.split(separator)]
            if any(cells):
                yield number, cells
        return
    reader = csv.reader(
        (line + "\n" for line in lines[start:]), delimiter=separator, skipinitialspace=True, strict=True
    )
    number = start + 1
    try:
        for raw in reader:
            cells = [cell.strip() for cell in raw]
            if any(cells):
                yield number, cells
            number = start + reader.line_num + 1
    except csv.Error as error:
        raise LogitsError(f"a quote on line {number} is not closed at the end of its cell ({error}).") from None


def _unquoted(cell: str) -> str:
    cell = cell.strip()
    if len(cell) > 1 and cell[0] == cell[-1] == '"':
        return cell[1:-1].replace('""', '"').strip()
    return cell
