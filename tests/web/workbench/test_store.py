import sqlite3
import stat
from contextlib import closing, suppress
from io import BytesIO
from pathlib import PurePosixPath, PureWindowsPath

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from riskglass import InputError
from riskglass.execution.checkpoints import kept_beside
from riskglass.web.workbench.store import DATABASE, Store, safe_name


@given(st.text() | st.text("./\\:a \0", max_size=8))
@example("../../outside.csv")
@example("C:outside.csv")
@example("표" * 300 + ".xlsx")
def test_an_uploaded_name_is_one_visible_name_on_any_system(uploaded):
    name = safe_name(uploaded)
    assert PurePosixPath(name).name == PureWindowsPath(name).name == name
    assert name[0] != "."
    assert name.isprintable()
    assert len(name.encode()) < 255


def test_an_ordinary_name_is_kept():
    assert safe_name("C:\\Users\\me\\Patiënten (2024).sav") == "Patiënten (2024).sav"


def test_the_folder_is_private_and_has_one_workbench(tmp_path):
    tmp_path.chmod(0o755)
    with closing(Store(tmp_path)):
        assert stat.S_IMODE(tmp_path.stat().st_mode) == 0o700
        with pytest.raises(InputError, match="Another workbench is using"):
            Store(tmp_path)
    Store(tmp_path).close()


def test_a_folder_of_other_files_is_left_alone(tmp_path):
    (tmp_path / "runs" / "1").mkdir(parents=True)
    with pytest.raises(InputError, match="holds other files"):
        Store(tmp_path)
    assert [path.name for path in tmp_path.rglob("*")] == ["runs", "1"]


def test_a_newer_database_is_refused(tmp_path):
    Store(tmp_path).close()
    with closing(sqlite3.connect(tmp_path / DATABASE)) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(InputError, match="schema 2, from a newer riskglass"):
        Store(tmp_path)


def test_a_damaged_database_is_named_each_time_and_keeps_no_lock(tmp_path):
    (tmp_path / DATABASE).write_text("not a database" * 20)
    with pytest.raises(InputError, match="file is not a database") as first:
        Store(tmp_path)
    with pytest.raises(InputError) as second:
        Store(tmp_path)
    assert str(second.value) == str(first.value)


def test_an_emptied_database_costs_no_table(tmp_path):
    with closing(Store(tmp_path)) as store:
        kept = store.file_of(store.add_table("a.csv", BytesIO(b"a,b\n1,2\n"), {}))
    (tmp_path / DATABASE).write_bytes(b"")
    for _ in range(2):
        with pytest.raises(InputError, match="has been emptied"):
            Store(tmp_path)
    assert kept.exists()


@pytest.mark.parametrize("state", ["interrupted", "cancelled", "failed"])
def test_only_an_interrupted_fit_keeps_its_checkpoints(tmp_path, state):
    with closing(Store(tmp_path)) as store:
        entry = store.add_fit(store.add_table("a.csv", BytesIO(b"a"), {}), {})
        with suppress(KeyboardInterrupt), kept_beside(store.results_of(1), "sample") as kept:
            kept.folder.mkdir(parents=True, exist_ok=True)
            raise KeyboardInterrupt
        store.end(entry, state)
    assert kept.folder.exists() == (state == "interrupted")


def test_reopening_marks_unfinished_runs_and_keeps_finished_ones(tmp_path):
    with closing(Store(tmp_path)) as store:
        table = store.add_table("a.csv", BytesIO(b"a,b\n1,2\n"), {})
        for state in ("done", "running", "waiting"):
            entry = store.add_fit(table, {"outcome": "b"})
            store.mark(entry, state)
            store.results_of(entry.number).mkdir(parents=True)
    with closing(Store(tmp_path)) as store:
        assert [entry.state for entry in store.runs()] == ["interrupted", "interrupted", "done"]
        assert [store.results_of(number).exists() for number in (3, 2, 1)] == [False, False, True]
        assert store.file_of(table).read_bytes() == b"a,b\n1,2\n"
