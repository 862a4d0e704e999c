"""SQLite as the registry and the workbench use it."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path

from riskglass.core.errors import InputError

LOCK = "lock"


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def create(path: Path, tables: str, *, schema: int) -> None:
    """Make a database's tables, all or none."""
    with closing(sqlite3.connect(path)) as database:
        database.executescript(f"BEGIN; {tables} PRAGMA user_version = {schema}; COMMIT;")


@contextmanager
def transaction(path: Path, *, schema: int, write: bool = False) -> Iterator[sqlite3.Connection]:
    """A connection of its own, so that threads and processes can share the database.

    The file must exist, and have no later `schema`. What is deleted is overwritten.
    """
    connection = sqlite3.connect(f"{path.as_uri()}?mode=rw", uri=True, timeout=30)
    with closing(connection) as database, database:
        database.row_factory = sqlite3.Row
        database.executescript("PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON")
        database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
        found = database.execute("PRAGMA user_version").fetchone()[0]
        if found > schema:
            raise InputError(
                f"{path} has schema {found}, from a newer riskglass; this one reads schema "
                f"{schema}. Upgrade riskglass."
            )
        yield database


def lock(folder: Path) -> sqlite3.Connection | None:
    """Hold a folder until this is closed or its process ends. None if another holds it."""
    held = sqlite3.connect(folder / LOCK, timeout=0, check_same_thread=False)
    try:
        held.execute("BEGIN EXCLUSIVE")
    except sqlite3.Error as error:
        held.close()
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise
        return None
    return held
