"""The file in which a profile is kept on this computer, for a user who asks for that."""

import json
import os
import sqlite3
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from platformdirs import user_data_path

from phonebeam_app.web.state.limits import Problem

VERSION = 2  # 1 had no pages, and no row for a deleted line
LINES = "lines"  # by id: a record, or null once the line is deleted
PANELS = "panels"  # by name: a setting
PAGES = "pages"  # by page: the number of its last change that has been made

Rows = dict[tuple[str, str], Any]  # by table and key

_TABLES = f"""
CREATE TABLE IF NOT EXISTS {LINES} (id TEXT PRIMARY KEY, record TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS {PANELS} (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS {PAGES} (id TEXT PRIMARY KEY, number TEXT NOT NULL);
PRAGMA user_version = {VERSION};
"""
# Version 1 also had the controls that nobody had touched, which would now count as choices.
_WITHOUT_UNTOUCHED = f"""
DELETE FROM {PANELS} WHERE (name, value) IN (
    VALUES ('adapt', 'true'), ('beam_size', '150'), ('lm_weight', '4.5'), ('word_score', '1'), ('blank_penalty', '4'),
    ('hotword_bonus', '3'), ('llm_alpha', '1.5')
);
"""


class DiskStore:
    """Its methods raise Problem. `trouble` keeps the message until one of them succeeds."""

    def __init__(self) -> None:
        self.path = Path(os.environ.get("PHONEBEAM_DATA_DIR") or user_data_path("phonebeam", False)) / "kept.sqlite"
        self.trouble = ""
        self.is_damaged = False
        self._known_stamp: tuple[int, ...] | None = None

    @property
    def has_changed(self) -> bool:
        """Whether something else, such as a second app, has changed the file since it was last read."""
        return self._stamp() != self._known_stamp

    def create(self) -> None:
        """Make a file if there is none. A damaged one is set aside, since its text may yet be rescued."""
        if self.path.exists():
            try:
                self.read()
                return
            except Problem:
                if not self.is_damaged:
                    raise
        try:
            if self.path.exists():
                self.path.rename(self.path.with_name(f"kept.damaged-{time.time_ns()}.sqlite"))
            self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
            self.path.touch(0o600)
        except OSError as error:
            raise Problem(f"Nothing can be kept in {self.path.parent}: {error.strerror}.") from error
        with self._opened(is_new=True):
            pass

    def delete(self) -> None:
        try:
            for path in (*self.path.parent.glob("kept.damaged-*"), *self.path.parent.glob("kept.sqlite*")):
                path.unlink()
        except OSError as error:
            raise Problem(f"{error.filename} could not be deleted: {error.strerror}.") from error
        self.trouble = ""
        self.is_damaged = False

    def read(self) -> Rows:
        """A value that is not JSON stays text, so that one bad row does not cost the others."""
        rows = {}
        with self._opened() as database:
            for table in (LINES, PANELS, PAGES):
                for key, value in database.execute(f"SELECT * FROM {table}"):
                    rows[table, key] = value
                    with suppress(TypeError, ValueError):
                        rows[table, key] = json.loads(value)
        return rows

    def write(self, rows: Mapping[tuple[str, str], Any]) -> None:
        """All of the rows are written, or none."""
        with self._opened() as database:
            for (table, key), value in rows.items():
                database.execute(f"REPLACE INTO {table} VALUES (?, ?)", (key, json.dumps(value)))

    @contextmanager
    def _opened(self, is_new: bool = False) -> Iterator[sqlite3.Connection]:
        try:
            if not self.path.exists():
                raise sqlite3.OperationalError("it is no longer there")
            with closing(sqlite3.connect(self.path, timeout=1)) as database, database:
                database.execute("PRAGMA secure_delete = ON")  # a deleted line must not linger in the file
                [version] = database.execute("PRAGMA user_version").fetchone()
                if version > VERSION:
                    raise sqlite3.OperationalError("a later version of Phonebeam wrote it")
                if version == 0 and not is_new:
                    raise sqlite3.DatabaseError("it is empty")
                if version < VERSION:
                    database.executescript(f"BEGIN; {_TABLES} {_WITHOUT_UNTOUCHED} COMMIT;")
                yield database
        except sqlite3.DatabaseError as error:
            self.is_damaged = not isinstance(error, sqlite3.OperationalError)
            self.trouble = f"{self.path} {'is damaged' if self.is_damaged else 'cannot be used'}: {error}."
            raise Problem(self.trouble) from error
        self.trouble = ""
        self.is_damaged = False
        self._known_stamp = self._stamp()

    def _stamp(self) -> tuple[int, ...]:
        with suppress(OSError):
            status = self.path.stat()
            return status.st_ino, status.st_size, status.st_mtime_ns
        return ()
