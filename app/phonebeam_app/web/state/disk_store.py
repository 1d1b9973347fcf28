"""Hotwords, settings and the transcript on this computer's disk, for a user who asks for that."""

import json
import os
import sqlite3
import threading
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

from platformdirs import user_data_path

from phonebeam_app.web.state.entries import Entry
from phonebeam_app.web.state.limits import Problem
from phonebeam_app.web.state.records import record_of

VERSION = 1
TAB_CONTROL = "tab: "  # the prefix of the name of each control that belongs to a tab

_TABLES = f"""
CREATE TABLE lines (id TEXT PRIMARY KEY, record TEXT NOT NULL);
CREATE TABLE panels (name TEXT PRIMARY KEY, value TEXT NOT NULL);
PRAGMA user_version = {VERSION};
"""


class DiskStore:
    """It is on for as long as its file exists. While it is off, nothing is written."""

    def __init__(self) -> None:
        self.path = Path(os.environ.get("PHONEBEAM_DATA_DIR") or user_data_path("phonebeam", False)) / "kept.sqlite"
        self.trouble = ""
        self._lock = threading.RLock()

    @property
    def is_on(self) -> bool:
        return self.path.exists()

    def switch_on(self) -> None:
        with self._lock:
            try:
                self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
                self.path.touch(0o600)
            except OSError as error:
                raise Problem(f"Nothing can be kept in {self.path.parent}: {error.strerror}.") from error

    def delete(self) -> None:
        with self._lock:
            for path in (self.path, self.path.with_name(f"{self.path.name}-journal")):
                path.unlink(missing_ok=True)
            self.trouble = ""

    def save_lines(self, changed: Iterable[Entry], removed: Iterable[Entry] = ()) -> None:
        self._run("REPLACE INTO lines VALUES (?, ?)", ((entry.id, json.dumps(record_of(entry))) for entry in changed))
        self._run("DELETE FROM lines WHERE id = ?", ((entry.id,) for entry in removed))

    def save_panels(self, values: dict[str, Any]) -> None:
        """The tabs' controls are left out, since they may hold the text of a line that is deleted later."""
        values = {name: value for name, value in values.items() if not name.startswith(TAB_CONTROL)}
        self._run("REPLACE INTO panels VALUES (?, ?)", ((name, json.dumps(value)) for name, value in values.items()))

    def lines(self) -> list[Any]:
        return list(self._run("SELECT id, record FROM lines").values())

    def panels(self) -> dict[str, Any]:
        return self._run("SELECT name, value FROM panels")

    def _run(self, statement: str, rows: Iterable[tuple[str, ...]] | None = None) -> dict[str, Any]:
        """A full disk or a damaged file is reported on the page, and never stops the decoding."""
        with self._lock:
            if not self.is_on:
                return {}
            try:
                with closing(sqlite3.connect(self.path)) as database, database:
                    _prepare(database)
                    if rows is not None:
                        database.executemany(statement, rows)
                        return {}
                    return {name: json.loads(value) for name, value in database.execute(statement)}
            except (sqlite3.Error, ValueError) as error:
                self.trouble = f"{self.path} is not up to date: {error}."
                return {}


def _prepare(database: sqlite3.Connection) -> None:
    database.execute("PRAGMA secure_delete = ON")  # a deleted line must not linger in the file
    [version] = database.execute("PRAGMA user_version").fetchone()
    if version > VERSION:
        raise sqlite3.DatabaseError("a later version of Phonebeam wrote it")
    if version == 0:
        database.executescript(f"BEGIN; {_TABLES} COMMIT;")
