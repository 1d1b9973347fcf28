"""Hotwords as people type them and as other toolkits list them: a line at a time, without YAML."""

import itertools
import math
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from phonebeam.core.errors import HotwordError
from phonebeam.core.hotword_entry import FIELD_NAMES, MAX_CHARACTERS, REMEMBERED_HOTWORDS, HotwordEntry, make_entry
from phonebeam.io.yaml_nodes import compose, located, text_of
from phonebeam.vocabulary.arpabet import SOUNDS, is_arpabet, unstressed

QUOTED = r""""(?:[^"\\]|\\.|"")*"|'(?:[^']|'')*'(?!\w)"""

_NUMBER = r"[-+\u2212]?(?:\d+(?:[.,]\d+)?|\.\d+)(?:[eE][-+]?\d+)?"
_BULLET = re.compile(r"^(?:[-*+>\u2013\u2014]\s+|[•◦▪‣·●○■\uf0b7]\s*|\(?\d{1,5}[.)]\s+|\[[ xX]\]\s+|-$)+")
_SEPARATOR = re.compile(r"[\t;,，、]")  # noqa: RUF001
_THOUSANDS = r"(?<=\d),(?=\d{3}(?!\d))"
# `word: 3`, `word:3`, `word :3`, `word = 3`, `word|3`, `word (3)` and `word -3`, but not the time 10:30.
_WITH_BONUS = re.compile(rf"(.*?\S)\s*(?:(?:[=|^]|(?<!\d):|:(?!\d\d$))\s*|\s(?=[-+])|\((?=.*\)$))({_NUMBER})\)?")
_ENDS_IN_NUMBER = re.compile(rf"(.*\S) ({_NUMBER})")
_TOTAL = re.compile(r"((grand |sub-? ?)?totals?|sum):?", re.IGNORECASE)
_ROUNDING = 0.05
_MIN_WEIGHTED_LINES = 5
_MIN_SHARED_WEIGHT = 10  # FunASR's usual one is 20; two names can well end in the same small number
_MAX_CELL_LENGTH = 10 * MAX_CHARACTERS
_MAX_MEAN_TOKEN_LENGTH = 2.5  # characters


class Line(NamedTuple):
    number: int
    text: str


def entries_of(lines: Sequence[Line]) -> Iterator[tuple[int, HotwordEntry]]:
    """Yield each hotword with its line number. The lines have no comments, and none is empty."""
    rows = [(line, _cells(_BULLET.sub("", line.text.strip(" ")))) for line in lines]
    rows = [(line, cells) for line, cells in rows if any(cells)]
    header = next((index for index, (_, cells) in enumerate(rows[:3]) if _is_header(cells)), None)
    fields = []
    if header is not None:
        fields = [FIELD_NAMES.get(cell.strip('"').lower(), "") for cell in rows[header][1]]
        rows = rows[header + 1 :]  # anything above the header is a title
    is_weighted = _is_weighted_list([cells for _, cells in rows]) and not _BULLET.match(rows[0][0].text.strip())
    bonuses: list[float | None] = []
    for line, cells in rows:
        location = f"line {line.number}: "
        if len(cells) == 1 and len(fields) <= 1:
            entries = [_lone_entry(cells[0], is_weighted, location)]
        else:
            with located(location, HotwordError):
                records = [_by_header(fields, cells)] if len(fields) > 1 else _records(cells, line.text, is_weighted)
                if len(records) == 1 and _is_total(records[0], bonuses, is_last=line is rows[-1][0]):
                    continue
            entries = [make_entry(record.pop("text", ""), record, location) for record in records]
        for entry in entries:
            bonuses.append(entry.bonus)
            yield line.number, entry


@lru_cache(REMEMBERED_HOTWORDS)
def _lone_entry(cell: str, is_weighted: bool, location: str) -> HotwordEntry:
    """A long list is read again at every change, and most of its lines have one cell."""
    try:
        text, bonus, pronunciations, _, _ = _entry_anywhere(cell, is_weighted)
    except HotwordError as error:
        raise HotwordError(f"{location}{error}") from None
    return HotwordEntry(text, bonus, pronunciations, location)


@lru_cache(REMEMBERED_HOTWORDS)
def _entry_anywhere(cell: str, is_weighted: bool) -> HotwordEntry:
    [record] = _records([cell], cell, is_weighted)
    return make_entry(record.pop("text"), record)


def _is_total(record: dict[str, Any], above: list[float | None], is_last: bool) -> bool:
    """Whether a spreadsheet's row sums or counts the rows above it. Elsewhere "total" is a word like any other."""
    if not above or not _TOTAL.fullmatch(record.get("text", "")):
        return False
    number = record.get("bonus")
    if not isinstance(number, float):
        return is_last
    # A subtotal sums only the last few.
    sums = list(itertools.accumulate(bonus or 0.0 for bonus in reversed(above)))
    is_a_sum = any(math.isclose(number, total, abs_tol=_ROUNDING) for total in sums)
    if is_last:
        if number != len(above) and not is_a_sum:
            raise HotwordError(
                f"is {record['text']!r} a spreadsheet's total? If so, remove it. "
                f"For a hotword, move it up, or write a file of `word: bonus` lines."
            )
        return True
    if record["text"].lower().startswith("sub"):
        return is_a_sum
    return len(above) > 1 and math.isclose(number, sums[-1], abs_tol=_ROUNDING)


def _cells(line: str) -> list[str]:
    """With tabs or semicolons between cells, a comma can be a decimal mark."""
    if not _SEPARATOR.search(line):
        return [line.strip()]
    separator = rf"(?!{_THOUSANDS})[,，、]"  # noqa: RUF001
    if re.search(r"[\t;]", re.sub(QUOTED, "", line)):
        separator = r"\t|;"
    cell = re.compile(rf" *((?:{QUOTED})?.*?)(?:{separator}|$)")
    return [match[1].strip() for match in cell.finditer(line) if match.start() < len(line)]


def _is_header(cells: list[str]) -> bool:
    names = [cell.strip('"').lower() for cell in cells if cell]
    fields = {FIELD_NAMES.get(name) for name in names}
    return names in (["hotwords"], ["hotword"]) or ("text" in fields and bool(fields & {"bonus", "pronunciation"}))


def _is_weighted_list(rows: list[list[str]]) -> bool:
    """Whether every line is `word 20`, too often for those to be names such as Apollo 13."""
    words = set()
    weights = set()
    for cells in rows:
        match = _ENDS_IN_NUMBER.fullmatch(cells[0][:_MAX_CELL_LENGTH])
        if any(cells[1:]) or not match or _WITH_BONUS.fullmatch(match[0]):
            return False
        words.add(match[1])
        weights.add(match[2])
    if len(words) < max(len(rows), 2):
        return False
    return len(rows) >= _MIN_WEIGHTED_LINES or (len(weights) == 1 and _number(min(weights)) >= _MIN_SHARED_WEIGHT)


def _by_header(fields: list[str], cells: list[str]) -> dict[str, Any]:
    if any(cells[len(fields) :]):
        raise HotwordError("it has more cells than the header.")
    record: dict[str, Any] = {name: _unquoted(cell) for name, cell in zip(fields, cells, strict=False) if name and cell}
    if re.fullmatch(_NUMBER, record.get("bonus", "")):
        record["bonus"] = _number(record["bonus"])
    return record


def _records(cells: list[str], line: str, is_weighted: bool) -> list[dict[str, Any]]:
    """A number or a pronunciation belongs to the word before it."""
    records: list[dict[str, Any]] = []
    for cell in filter(None, cells):
        if len(cell) > _MAX_CELL_LENGTH:
            raise HotwordError(f"a hotword can have at most {MAX_CHARACTERS} characters.")
        if records and re.fullmatch(_NUMBER, _unquoted(cell)):
            if "bonus" in records[-1]:
                raise HotwordError(f"the bonus of {records[-1]['text']!r} must be one number, such as 3 or -1.5.")
            records[-1]["bonus"] = _number(_unquoted(cell))
        elif records and _is_pronunciation(_unquoted(cell), after_tab="\t" in line):
            records[-1].setdefault("pronunciation", []).append(_unquoted(cell))
        elif records and "\t" in line.strip():
            raise HotwordError(f"{cell[:40]!r} is neither a bonus nor a pronunciation. Put one hotword on each line.")
        else:
            # A word whose bonus has a cell of its own is all text.
            is_literal = len(cells) > 1 and bool(re.fullmatch(_NUMBER, cells[1]))
            records.append(_record(cell, is_literal, is_weighted))
    return records


def _record(cell: str, is_literal: bool, is_weighted: bool) -> dict[str, Any]:
    if re.fullmatch(QUOTED, cell):
        return {"text": _unquoted(cell)}
    if match := _WITH_BONUS.fullmatch(cell) or (is_weighted and _ENDS_IN_NUMBER.fullmatch(cell)):
        return {"text": _written(_unquoted(match[1])), "bonus": _number(match[2])}
    if not is_literal and (match := _ENDS_IN_NUMBER.fullmatch(cell)):
        raise HotwordError(
            f"is the {match[2]} in {cell!r} a bonus, or part of the name? "
            f'Write `{match[1]}: {match[2]}` for a bonus, or `"{cell}"` for a name.'
        )
    words = cell.split()
    # As in a pronouncing dictionary. Single letters may belong to the name, as in "vitamin B".
    if len(words) > 2 and is_arpabet(words[1:]) and all(unstressed(word) in SOUNDS for word in words[1:]):
        return {"text": words[0].rstrip(":="), "pronunciation": [" ".join(words[1:])]}
    if re.search(r"\s[(\[/=].+|\s->\s", cell) and not is_literal:
        raise HotwordError(f"{cell[:60]!r} seems to hold a remark. Put it after a #, or the whole hotword in quotes.")
    return {"text": _written(_unquoted(cell))}


def _is_pronunciation(cell: str, after_tab: bool) -> bool:
    names = cell.split()
    is_spaced_out = after_tab and sum(map(len, names)) < _MAX_MEAN_TOKEN_LENGTH * len(names)
    return len(names) > 1 and (is_arpabet(names) or is_spaced_out)


def _written(text: str) -> str:
    """Undo the word pieces of sherpa-onnx's lists, and drop the alternative spellings of NeMo's."""
    if "\u2581" in text:
        return text.replace(" ", "").replace("\u2581", " ")
    first, *spellings = text.split("_")
    if first.lower().replace(" ", "") in [spelling.lower().replace(" ", "") for spelling in spellings]:
        return first
    return text


def _unquoted(cell: str) -> str:
    if cell[:1] + cell[-1:] == "\u201c\u201d":
        return cell[1:-1]
    if not re.fullmatch(QUOTED, cell):
        if cell.count('"') % 2:
            raise HotwordError(f"the quote in {cell[:40]!r} is not closed on its line.")
        return cell
    node = compose(cell[0] + cell[1:-1].replace('""', '\\"') + cell[-1], HotwordError)  # for YAML's escapes
    return text_of(node, HotwordError) if node else ""


def _number(text: str) -> float:
    return float(text.replace(",", ".").replace("\u2212", "-"))
