"""JSON, and JSON lines."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from phonebeam.core.errors import LogitsError
from phonebeam.io import roles
from phonebeam.io.tables import MAX_COLUMNS, Table

JSON_ENDINGS = (".json", ".jsonl", ".ndjson")

_START = re.compile(r'\s*\{\s*"')
_BETWEEN = re.compile(r"[\s,]*")


def is_json(ending: str, lines: list[str]) -> bool:
    return ending.lower() in JSON_ENDINGS or bool(_START.match("".join(lines[:20])))


def json_documents(lines: list[str]) -> Iterator[Any]:
    """One document, or one a line."""
    text = "\n".join(lines).rstrip()
    decoder = json.JSONDecoder()
    position = 0
    while (between := _BETWEEN.match(text, position)) and between.end() < len(text):
        try:
            content, position = decoder.raw_decode(text, between.end())
        except (ValueError, RecursionError) as error:
            raise LogitsError(f"It is not JSON: {error}") from None
        yield content


def table_of(records: Iterable[Mapping[str, str]]) -> Table:
    """A key that a record lacks has no cell."""
    headings: dict[str, str] = {}
    rows = []
    for record in records:
        rows.append({roles.plain(key): cell for key, cell in record.items()})
        headings.update((roles.plain(key), key) for key in record)
    if len(headings) > MAX_COLUMNS:
        raise LogitsError(f"It has more keys than the limit of {MAX_COLUMNS}.")
    return Table(list(headings), [list(map(row.get, headings)) for row in rows], list(headings.values()))
