"""A folder that keeps a model's versions, says which one is served, and records why.

    registry = Registry("clinic")          # made by `study.upkeep.starting.start_registry`
    registry.current().number              # one cheap query: poll it to notice a promotion
    model = registry.load()                # the served version, checked against its SHA-256
    if proposal := registry.proposal():
        registry.confirm(proposal.version, by="Dr Kim")
    registry.rollback(by="Dr Kim")

A version's files are written before the database mentions them and never change afterwards.
Decisions are only ever appended, and the served version is that of the last one that served.
So a promotion is one row in one transaction, and a kill at any moment leaves a whole model.

Threads and processes can share a registry. The folder is private: it holds run folders and keyed
digests of patients. Share a version's model file only.
"""

import os
import secrets
import shutil
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from hashlib import sha256
from pathlib import Path
from typing import Self

from riskglass.core.database import create, lock, now, transaction
from riskglass.core.errors import InputError, ModelFileError
from riskglass.core.files import staged
from riskglass.core.messages import setting
from riskglass.model.saved import MODEL_FILE
from riskglass.monitor.history import Action, ChallengerComparison, Check, Decision, Version
from riskglass.study.model import Model, load

DATABASE = "registry.sqlite"
SCHEMA_VERSION = 1
# In `patients`, this version number marks those who have already judged a challenger.
_TEST_PATIENTS = 0
_SERVING = ("registered", "promoted", "rolled-back", "restored")
_TABLES = """
CREATE TABLE secret (key BLOB NOT NULL);
CREATE TABLE versions (
    number INTEGER PRIMARY KEY, at TEXT NOT NULL, folder TEXT NOT NULL, sha256 TEXT NOT NULL);
CREATE TABLE decisions (
    number INTEGER PRIMARY KEY, at TEXT NOT NULL, action TEXT NOT NULL,
    version INTEGER NOT NULL REFERENCES versions, previous INTEGER REFERENCES versions,
    person TEXT NOT NULL, reason TEXT NOT NULL, contest TEXT);
CREATE TABLE checks (
    number INTEGER PRIMARY KEY, at TEXT NOT NULL, version INTEGER NOT NULL REFERENCES versions,
    data TEXT NOT NULL, drifted INTEGER NOT NULL, summary TEXT NOT NULL, folder TEXT NOT NULL);
CREATE TABLE patients (
    version INTEGER NOT NULL, digest BLOB NOT NULL, PRIMARY KEY (version, digest)) WITHOUT ROWID;
"""


def is_registry(path: str | Path) -> bool:
    return (Path(path) / DATABASE).is_file()


class Registry:
    """An existing registry. Whatever cannot be done raises InputError and changes nothing."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).resolve()
        if not is_registry(self.folder):
            raise InputError(
                f"{folder} is not a registry. Make one with "
                f"`riskglass registry start {folder} --model MODEL`."
            )
        self.current()

    @classmethod
    def create(cls, folder: str | Path, model: Model, *, by: str) -> Self:
        """A new registry that serves `model` as version 1."""
        with staged(Path(folder), overwrite=False, holds=(DATABASE, "versions", "checks")) as draft:
            draft.mkdir(mode=0o700)
            first = draft / "versions" / "first"
            model.save(first / MODEL_FILE)
            create(draft / DATABASE, _TABLES, schema=SCHEMA_VERSION)
            with transaction(draft / DATABASE, schema=SCHEMA_VERSION, write=True) as database:
                database.execute("INSERT INTO secret VALUES (?)", (secrets.token_bytes(32),))
                number = _add_version(database, first)
                _decide(database, "registered", number, None, by, "The first version.")
        return cls(folder)

    def current(self) -> Version:
        """The version that is served."""
        return next(version for version in self.versions() if version.status == "serving")

    def load(self, number: int | None = None, *, trust: bool = False) -> Model:
        """A version's model; by default the served one. `trust` is as in `riskglass.load`."""
        return load(_whole(self.current() if number is None else self.version(number)), trust=trust)

    def version(self, number: int) -> Version:
        return _numbered(self.versions(), number)

    def versions(self) -> tuple[Version, ...]:
        """Every version, oldest first."""
        with self._transaction() as database:
            return self._versions(database)

    def decisions(self) -> tuple[Decision, ...]:
        """Every decision, oldest first."""
        with self._transaction() as database:
            return _decisions(database)

    def checks(self) -> tuple[Check, ...]:
        """Every recorded monitoring run, oldest first. Its report is `folder / "report.html"`."""
        with self._transaction() as database:
            rows = database.execute("SELECT * FROM checks ORDER BY number").fetchall()
        under = self.folder / "checks"
        return tuple(Check(**dict(row) | {"folder": under / row["folder"]}) for row in rows)

    def proposal(self) -> Decision | None:
        """The challenger that awaits a person, with its evidence in `contest`."""
        last = self.decisions()
        waiting = _waiting(last)
        return next((d for d in last if d.action == "proposed" and d.version == waiting), None)

    def confirm(self, number: int, *, by: str, reason: str = "") -> Decision:
        """Serve the proposed version. One that is not, or no longer, proposed is refused."""
        return self._answer("promoted", number, by, reason)

    def decline(self, number: int, *, by: str, reason: str = "") -> Decision:
        """Turn the proposed version down. It is kept, and never served."""
        return self._answer("declined", number, by, reason)

    def rollback(self, to: int | None = None, *, by: str, reason: str = "") -> Decision:
        """Serve a version again; by default, the one that the served version replaced.

        Going forward to a later version is recorded as "restored".
        """
        with self._transaction(write=True) as database:
            decisions = _decisions(database)
            served = _served(decisions)
            if to is None:
                promotions = (d for d in decisions if (d.action, d.version) == ("promoted", served))
                to = next((each.previous for each in promotions), None)
            if to is None:
                raise InputError(f"Version {served} is the first: there is nothing to go back to.")
            version = _numbered(self._versions(database), to)
            if version.status != "retired":
                raise InputError(
                    f"Version {to} is '{version.status}'. A rollback goes to a version that was "
                    "served before and is not now."
                )
            _whole(version)
            action: Action = "rolled-back" if to < served else "restored"
            return _decide(database, action, to, served, by, reason)

    # The rest is for the other modules of this package.

    @contextmanager
    def exclusively(self) -> Iterator[None]:
        """Hold the right to write files here, and clear away what a killed run left.

        Serving, confirming and rolling back never wait for it.
        """
        with self._usable():
            held = lock(self.folder)
        if held is None:
            raise InputError(f"Another run is at work in {self.folder}. Try again when it ends.")
        with closing(held):
            self._sweep()
            yield

    def _sweep(self) -> None:
        kept = {each.folder for each in self.versions()} | {each.folder for each in self.checks()}
        for under in ("versions", "checks"):
            for left in {*(self.folder / under).glob("*riskglass-*")} - kept:
                if ".partial-" in left.name:
                    shutil.rmtree(left)
                else:
                    # Whole, yet unknown: the database may have been restored from a backup.
                    (self.folder / "unlisted").mkdir(exist_ok=True)
                    left.rename(self.folder / "unlisted" / left.name)

    def new_folder(self, under: str) -> Path:
        """An unused path under "versions" or "checks"."""
        return self.folder / under / f"riskglass-{now()[:10]}-{secrets.token_hex(4)}"

    @property
    def secret(self) -> bytes:
        """The key of the patients' digests."""
        with self._transaction() as database:
            return bytes(database.execute("SELECT key FROM secret").fetchone()[0])

    def trained_on(self, number: int) -> set[bytes]:
        """The digests of a version's training patients; empty if they are not known."""
        with self._transaction() as database:
            rows = database.execute("SELECT digest FROM patients WHERE version = ?", (number,))
            return {row[0] for row in rows}

    def test_patients(self) -> set[bytes]:
        """The digests of the patients on whom a challenger has already been judged."""
        return self.trained_on(_TEST_PATIENTS)

    def record_training(self, number: int, digests: Iterable[bytes]) -> None:
        with self._transaction(write=True) as database:
            _remember(database, number, digests)

    def record_check(
        self, version: int, data: str, *, drifted: bool, summary: str, folder: Path
    ) -> Check:
        with self._transaction(write=True) as database:
            row = (now(), version, data, drifted, summary, folder.name)
            database.execute("INSERT INTO checks VALUES (NULL, ?, ?, ?, ?, ?, ?)", row)
        return self.checks()[-1]

    def record_challenger(
        self,
        folder: Path,
        contest: ChallengerComparison,
        *,
        against: int,
        trained_on: Iterable[bytes],
        test_patients: Iterable[bytes],
    ) -> Decision:
        """Keep a finished run as a new version, proposed if it won its contest."""
        with self._transaction(write=True) as database:
            number = _add_version(database, folder)
            _remember(database, number, trained_on)
            _remember(database, _TEST_PATIENTS, test_patients)
            action: Action = "proposed" if contest.better else "not-better"
            return _decide(database, action, number, against, "riskglass", contest.words, contest)

    def _answer(self, action: Action, number: int, by: str, reason: str) -> Decision:
        with self._transaction(write=True) as database:
            version = _numbered(self._versions(database), number)
            if version.status != "proposed":
                raise InputError(
                    f"Version {number} is '{version.status}', not 'proposed'. Only the latest "
                    "challenger that beat the version now served can be confirmed or declined."
                )
            if action == "promoted":
                _whole(version)
            return _decide(database, action, number, _served(_decisions(database)), by, reason)

    def _versions(self, database: sqlite3.Connection) -> tuple[Version, ...]:
        decisions = _decisions(database)
        words = {"proposed": "superseded", "declined": "declined", "not-better": "not-better"}
        status: dict[int | None, str] = {
            each.version: words.get(each.action, "retired") for each in decisions
        }
        status |= {_waiting(decisions): "proposed", _served(decisions): "serving"}
        under = self.folder / "versions"
        return tuple(
            Version(
                **dict(row) | {"folder": under / row["folder"], "status": status[row["number"]]}
            )
            for row in database.execute("SELECT * FROM versions ORDER BY number")
        )

    @contextmanager
    def _transaction(self, *, write: bool = False) -> Iterator[sqlite3.Connection]:
        path = self.folder / DATABASE
        with self._usable(), transaction(path, schema=SCHEMA_VERSION, write=write) as database:
            yield database

    @contextmanager
    def _usable(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            raise InputError(
                f"Could not use the registry {self.folder}: {error}. It needs a folder that can "
                f"be written to. If {DATABASE} is damaged, restore it from a backup."
            ) from error


def _numbered(versions: tuple[Version, ...], number: int) -> Version:
    if not 1 <= number <= len(versions):
        raise InputError(f"There is no version {number}. The last is {len(versions)}.")
    return versions[number - 1]


def _whole(version: Version) -> Path:
    path = version.folder / MODEL_FILE
    if not path.is_file() or sha256(path.read_bytes()).hexdigest() != version.sha256:
        raise ModelFileError(
            f"{path} is missing, or is not the file that was kept as version {version.number}. "
            "Restore it from a backup, or roll back to another version."
        )
    return path


def _served(decisions: tuple[Decision, ...]) -> int:
    return next(each.version for each in reversed(decisions) if each.action in _SERVING)


def _waiting(decisions: tuple[Decision, ...]) -> int | None:
    """A proposal lapses when it is answered or followed by another, or the served model changes."""
    last = next(each for each in reversed(decisions) if each.action != "not-better")
    stands = last.action == "proposed" and last.previous == _served(decisions)
    return last.version if stands else None


def _decisions(database: sqlite3.Connection) -> tuple[Decision, ...]:
    rows = map(dict, database.execute("SELECT * FROM decisions ORDER BY number"))
    return tuple(
        Decision(
            **row
            | {
                "contest": row["contest"]
                and ChallengerComparison.model_validate_json(row["contest"])
            }
        )
        for row in rows
    )


def _decide(
    database: sqlite3.Connection,
    action: Action,
    version: int,
    previous: int | None,
    by: str,
    reason: str,
    contest: ChallengerComparison | None = None,
) -> Decision:
    if not by.strip():
        raise InputError(
            "A decision needs the name of who made it. Give " + setting("by") + " a name."
        )
    row = (now(), action, version, previous, by, reason, contest and contest.model_dump_json())
    database.execute("INSERT INTO decisions VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", row)
    return _decisions(database)[-1]


def _add_version(database: sqlite3.Connection, folder: Path) -> int:
    with (folder / MODEL_FILE).open("r+b") as file:
        # After a power cut the database must not name a file that never reached the disk.
        os.fsync(file.fileno())
        row = (now(), folder.name, sha256(file.read()).hexdigest())
    return database.execute("INSERT INTO versions VALUES (NULL, ?, ?, ?)", row).lastrowid or 0


def _remember(database: sqlite3.Connection, version: int, digests: Iterable[bytes]) -> None:
    rows = ((version, digest) for digest in digests)
    database.executemany("INSERT OR IGNORE INTO patients VALUES (?, ?)", rows)
