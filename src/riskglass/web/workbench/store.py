"""The workbench's folder: uploaded tables, their settings and every run.

workbench.sqlite
tables/3/patients.csv    and any further files of that study
runs/7/input/new.csv     the patients to score or validate on
runs/7/output/results/   the run folder
"""

import json
import re
import shutil
import sqlite3
from contextlib import AbstractContextManager, ExitStack, suppress
from datetime import datetime
from hashlib import file_digest
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO, Literal

from pydantic import Json

from riskglass.clinical.definitions import DEFINITIONS
from riskglass.core.database import LOCK, create, lock, now, transaction
from riskglass.core.errors import InputError
from riskglass.core.files import DESKTOP_FILES
from riskglass.core.messages import setting
from riskglass.core.records import Record
from riskglass.spec.shape import paths_in

DATABASE = "workbench.sqlite"
SCHEMA_VERSION = 1
_TABLES = """
CREATE TABLE tables (
    number INTEGER PRIMARY KEY AUTOINCREMENT, at TEXT NOT NULL, name TEXT NOT NULL,
    sha256 TEXT NOT NULL, choices TEXT NOT NULL);
CREATE TABLE runs (
    number INTEGER PRIMARY KEY AUTOINCREMENT, at TEXT NOT NULL, task TEXT NOT NULL,
    source INTEGER NOT NULL REFERENCES tables ON DELETE CASCADE,
    model INTEGER REFERENCES runs ON DELETE CASCADE, name TEXT NOT NULL, sha256 TEXT NOT NULL,
    settings TEXT NOT NULL, state TEXT NOT NULL, message TEXT NOT NULL);
"""
_OWN = (DATABASE, f"{DATABASE}-journal", LOCK, f"{LOCK}-journal", *DESKTOP_FILES)
# The folders of a run that hold a model of their own, and what each is called.
SIMPLER = {"equation": "equation", "points": "points score"}

Task = Literal["fit", "import", "score", "validate"]
State = Literal[
    "matching", "waiting", "running", "done", "refused", "failed", "cancelled", "interrupted"
]


class Upload(Record):
    """A table to build models on. `choices` are those made on its pages so far."""

    number: int
    at: datetime
    name: str
    sha256: str
    choices: Json[dict[str, Any]]

    @property
    def is_equation(self) -> bool:
        """A published equation is kept as a table with no rows, and its imports are its runs."""
        return "equation" in self.choices


class RunRecord(Record):
    """A run. `source` is its table; scoring and validating use the `model` of an earlier run.

    `name` and `sha256` are those of the file that it reads.
    """

    number: int
    at: datetime
    task: Task
    source: int
    model: int | None
    name: str
    sha256: str
    settings: Json[dict[str, Any]]
    state: State
    message: str

    @property
    def active(self) -> bool:
        return self.state in ("waiting", "running")

    @property
    def is_being_matched(self) -> bool:
        """Whether it uses a model on a file whose columns are still to be settled."""
        return self.model is not None and self.state in ("matching", "refused", "cancelled")

    @property
    def model_used(self) -> str:
        return SIMPLER.get(self.settings.get("simpler", ""), "model")

    @property
    def has_model(self) -> bool:
        return self.model is None and self.state == "done"

    @property
    def subject(self) -> str:
        """What a model is called: its title, or else its outcome in words."""
        name = self.settings.get("outcome", "")
        label = self.settings.get("columns", {}).get(name, {}).get("label")
        outcome = label or (DEFINITIONS[name].title if name in DEFINITIONS else name)
        return self.settings.get("title") or f"Model of {outcome}"


def safe_name(uploaded: str) -> str:
    """An uploaded file's name, made fit to be one name in a folder on any system.

    >>> safe_name("../../etc/Patiënten 2024.csv"), safe_name("C:\\\\data\\\\con.csv")
    ('Patiënten 2024.csv', '_con.csv')
    """
    name = re.sub(r"[^\w .,()+&'-]", "_", re.split(r"[/\\]", uploaded)[-1])
    name = name.encode()[-120:].decode(errors="ignore").strip(" .") or "table"
    return f"_{name}" if re.match(r"(?i)(con|prn|aux|nul|com\d|lpt\d) *(\.|$)", name) else name


class Store:
    """The folder, locked by one workbench. Opening it marks unfinished runs as interrupted."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.expanduser().resolve()
        try:
            with ExitStack() as opening:
                self._lock = self._claim()
                opening.callback(self.close)
                self._prepare()
                opening.pop_all()
        except (OSError, sqlite3.DatabaseError) as error:
            raise InputError(
                f"Could not use {self.folder}: {error}. Choose another " + setting("folder") + "."
            ) from error

    def close(self) -> None:
        self._lock.close()

    def _claim(self) -> sqlite3.Connection:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        names = {entry.name for entry in self.folder.iterdir()}
        if DATABASE not in names and names.difference(_OWN):
            raise InputError(
                f"{self.folder} holds other files. Give "
                + setting("folder")
                + " a new or empty folder."
            )
        self.folder.chmod(0o700)
        if held := lock(self.folder):
            return held
        raise InputError(
            f"Another workbench is using {self.folder}. Use the link that it printed, stop it, or"
            " choose another " + setting("folder") + "."
        )

    def _prepare(self) -> None:
        (self.folder / DATABASE).touch()
        if not self._rows("SELECT name FROM sqlite_master"):
            if (self.folder / "tables").exists():
                # Starting afresh would sweep away the tables and runs that it once named.
                raise sqlite3.DatabaseError(f"{DATABASE} has been emptied")
            create(self.folder / DATABASE, _TABLES, schema=SCHEMA_VERSION)
        for entry in self.runs():
            if entry.active:
                self.end(entry, "interrupted")
        self._remove_orphans()

    def _database(self, *, write: bool = True) -> AbstractContextManager[sqlite3.Connection]:
        return transaction(self.folder / DATABASE, schema=SCHEMA_VERSION, write=write)

    def _rows(self, query: str, *values: object) -> list[dict[str, Any]]:
        with self._database(write=not query.startswith("SELECT")) as database:
            return [dict(row) for row in database.execute(query, values)]

    def tables(self) -> list[Upload]:
        """Newest first."""
        return [Upload(**row) for row in self._rows("SELECT * FROM tables ORDER BY number DESC")]

    def runs(self) -> list[RunRecord]:
        """Newest first."""
        return [RunRecord(**row) for row in self._rows("SELECT * FROM runs ORDER BY number DESC")]

    def table(self, number: int) -> Upload | None:
        rows = self._rows("SELECT * FROM tables WHERE number = ?", str(number))
        return Upload(**rows[0]) if rows else None

    def run(self, number: int) -> RunRecord | None:
        rows = self._rows("SELECT * FROM runs WHERE number = ?", str(number))
        return RunRecord(**rows[0]) if rows else None

    def file_of(self, item: Upload | RunRecord) -> Path:
        """The patients that a table holds or a run reads."""
        if isinstance(item, RunRecord) and item.model is not None:
            return self.folder / "runs" / str(item.number) / "input" / item.name
        number = item.source if isinstance(item, RunRecord) else item.number
        return self.folder / "tables" / str(number) / item.name

    def results_of(self, run: int) -> Path:
        return self.folder / "runs" / str(run) / "output" / "results"

    def model_of(self, use: RunRecord) -> Path:
        """The folder of the model that a run scores or validates with."""
        assert use.model is not None
        return self.results_of(use.model) / str(use.settings.get("simpler", ""))

    def add_table(self, name: str, content: BinaryIO, choices: dict[str, Any]) -> Upload:
        row = (now(), safe_name(name), _digest(content), json.dumps(choices))
        with self._database() as database:
            query = "INSERT INTO tables VALUES (NULL, ?, ?, ?, ?) RETURNING *"
            (upload,) = (Upload(**each) for each in database.execute(query, row))
            _keep(content, self.file_of(upload))
        return upload

    def add_file(self, upload: Upload, name: str, content: BinaryIO) -> str:
        """Keep a further file beside a table, and give its name. It replaces none."""
        wanted = self.file_of(upload).with_name(safe_name(name))
        paths = (wanted.with_name(f"{n}-{wanted.name}") if n > 1 else wanted for n in count(1))
        with self._database():  # One at a time, so that two cannot take the same name.
            _keep(content, path := next(each for each in paths if not each.exists()))
        return path.name

    def discard_file(self, upload: Upload, name: str) -> None:
        """Delete a further file, unless a run was made from it."""
        own = (entry for entry in self.runs() if entry.source == upload.number)
        if all(name not in paths_in(entry.settings) for entry in own):
            self.file_of(upload).with_name(name).unlink(missing_ok=True)

    def choose(self, upload: Upload, choices: dict[str, Any]) -> None:
        query = "UPDATE tables SET choices = ? WHERE number = ?"
        self._rows(query, json.dumps(choices), upload.number)

    def add_fit(self, upload: Upload, settings: dict[str, Any]) -> RunRecord:
        """Add a run that fits a model to a table, or imports an equation."""
        task = "import" if upload.is_equation else "fit"
        with self._database() as database:
            row = (task, upload.number, None, upload.name, upload.sha256)
            return _add_run(database, row, settings, "waiting")

    def add_use(
        self, model: RunRecord, task: Task, name: str, content: BinaryIO, settings: dict[str, Any]
    ) -> RunRecord:
        """Add a run that will score, or validate on, another file once its columns are matched."""
        row = (task, model.source, model.number, safe_name(name), _digest(content))
        with self._database() as database:
            entry = _add_run(database, row, settings, "matching")
            _keep(content, self.file_of(entry))
        return entry

    def amend(self, entry: RunRecord, settings: dict[str, Any]) -> None:
        """Change a run's settings, unless it has started meanwhile."""
        query = "UPDATE runs SET settings = ? WHERE number = ? AND state = ?"
        self._rows(query, json.dumps(settings), entry.number, entry.state)

    def mark(self, entry: RunRecord, state: State, message: str = "") -> None:
        query = "UPDATE runs SET state = ?, message = ? WHERE number = ?"
        self._rows(query, state, message, entry.number)

    def end(self, entry: RunRecord, state: State, message: str = "") -> None:
        """Record how a run ended. One that did not finish leaves no results behind.

        An interrupted fit keeps its checkpoints, and resumes from them if it is started again.
        """
        output = self.results_of(entry.number).parent
        if state == "interrupted":
            for left in {*output.glob("*")} - {*output.glob("*.unfinished")}:
                shutil.rmtree(left, ignore_errors=True)
        elif state != "done":
            shutil.rmtree(output, ignore_errors=True)
        self.mark(entry, state, message)

    def delete(self, item: Upload | RunRecord) -> None:
        """Delete a table or a run, and every run that came of it."""
        kind = "tables" if isinstance(item, Upload) else "runs"
        self._rows(f"DELETE FROM {kind} WHERE number = ?", item.number)
        self._remove_orphans()

    def _remove_orphans(self) -> None:
        """Remove the files that no row names: those of a deletion, or of an upload cut short."""
        with self._database() as database:  # Waits for an upload that is being stored.
            for kind in ("tables", "runs"):
                kept = {str(row[0]) for row in database.execute(f"SELECT number FROM {kind}")}
                for folder in (self.folder / kind).glob("[0-9]*"):
                    if folder.name.isdecimal() and folder.name not in kept:
                        shutil.rmtree(folder)


def _add_run(
    database: sqlite3.Connection, row: tuple[object, ...], settings: dict[str, Any], state: State
) -> RunRecord:
    query = "INSERT INTO runs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, '') RETURNING *"
    (added,) = database.execute(query, (now(), *row, json.dumps(settings), state))
    return RunRecord(**added)


def _digest(content: Any) -> str:
    digest = file_digest(content, "sha256").hexdigest()
    content.seek(0)
    return digest


def _keep(content: BinaryIO, path: Path) -> None:
    if path.suffix.casefold() == ".toml":
        raise InputError(f"{path.name} holds settings. Upload the table of patients instead.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            shutil.copyfileobj(content, file)
    except OSError as error:
        with suppress(OSError):
            path.unlink(missing_ok=True)
            path.parent.rmdir()
        raise InputError(f"Could not keep {path.name}: {error.strerror}.") from error
