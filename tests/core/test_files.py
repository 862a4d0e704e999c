import errno
import os
import signal
import sqlite3
import sys
from contextlib import closing

import pytest
from support.faults import contents, python, small_disk

from riskglass.core.errors import InputError
from riskglass.core.files import refuse_if_taken, staged

HOLDS = ("report.html", "figures")


def write(folder, text, *, overwrite=False, then=None):
    with staged(folder, overwrite=overwrite, holds=HOLDS) as draft:
        draft.mkdir()
        (draft / "report.html").write_text(text)
        if then:
            raise then


def test_a_run_is_replaced_only_when_asked_and_then_wholly(tmp_path):
    write(tmp_path / "run", "first")
    (tmp_path / "run" / "figures").mkdir()
    with pytest.raises(InputError, match=r"already exists.*--overwrite"):
        write(tmp_path / "run", "second")
    write(tmp_path / "run", "third", overwrite=True)
    assert [path.name for path in tmp_path.rglob("*")] == ["run", "report.html"]
    assert (tmp_path / "run" / "report.html").read_text() == "third"


@pytest.mark.parametrize(
    ("fault", "raised"),
    [
        (KeyboardInterrupt(), KeyboardInterrupt),
        (OSError(errno.ENOSPC, "No space left"), InputError),
    ],
)
def test_a_fault_leaves_the_earlier_run_whole_and_nothing_else(tmp_path, fault, raised):
    write(tmp_path / "run", "first")
    with pytest.raises(raised):
        write(tmp_path / "run", "second", overwrite=True, then=fault)
    assert [path.name for path in tmp_path.iterdir()] == ["run"]
    assert (tmp_path / "run" / "report.html").read_text() == "first"


def test_a_folder_with_the_users_own_files_is_never_replaced(tmp_path):
    (tmp_path / "thesis.docx").write_text("years of work")
    with pytest.raises(InputError, match=r"thesis\.docx"):
        write(tmp_path, "new", overwrite=True)
    with pytest.raises(InputError, match="is a folder"), staged(tmp_path, overwrite=True):
        pass
    assert (tmp_path / "thesis.docx").read_text() == "years of work"


def test_an_empty_folder_is_used(tmp_path):
    write(tmp_path, "first")
    assert (tmp_path / "report.html").read_text() == "first"


def killed_at(step, folder, *, exchange):
    script = f"""
import os, pathlib, signal
from riskglass.core import files

def step(name):
    if name == {step!r}:
        os.kill(os.getpid(), signal.SIGKILL)

def rename(source, to, real=pathlib.Path.rename):
    real(source, to)
    step("after moving " + ("the new" if to.name == "run" else "the old"))

def exchanged(*pair, real=files._exchanged):
    return {exchange} and real(*pair) and not step("after the exchange")

pathlib.Path.rename, files._exchanged = rename, exchanged
with files.staged(pathlib.Path({str(folder)!r}), overwrite=True, holds={HOLDS}) as draft:
    draft.mkdir()
    (draft / "report.html").write_text("second")
    step("while writing")
"""
    assert python("-c", script)[0] == -signal.SIGKILL


@pytest.mark.parametrize(
    ("step", "exchange", "stands"),
    [
        ("while writing", True, "first"),
        pytest.param(
            "after the exchange", True, "second",
            marks=pytest.mark.skipif(sys.platform != "linux", reason="needs renameat2"),
        ),
        ("after moving the old", False, "first"),
        ("after moving the new", False, "second"),
    ],
)  # fmt: skip
def test_a_kill_at_any_step_leaves_one_whole_run_and_is_cleared_up(
    tmp_path, step, exchange, stands
):
    write(tmp_path / "run", "first")
    killed_at(step, tmp_path / "run", exchange=exchange)
    (scratch,) = tmp_path.glob(".run.partial-*")
    assert scratch.stat().st_mode & 0o777 == 0o700
    pattern = "run.earlier-*" if step == "after moving the old" else "run"
    assert [(path / "report.html").read_text() for path in tmp_path.glob(pattern)] == [stands]
    with pytest.raises(InputError, match="already exists"):
        write(tmp_path / "run", "third")
    assert [path.name for path in tmp_path.iterdir()] == ["run"]
    assert (tmp_path / "run" / "report.html").read_text() == stands


def test_a_write_in_progress_and_the_users_own_folders_are_not_swept(tmp_path):
    (own := tmp_path / ".risks.csv.partial-mine2024").mkdir()
    with staged(tmp_path / "risks.csv", overwrite=True) as draft:
        draft.write_text("first")
        refuse_if_taken(tmp_path / "risks.csv", overwrite=True)
    assert (tmp_path / "risks.csv").read_text() == "first"
    assert own.exists()


def test_every_file_is_on_the_disk_before_it_gets_its_name(tmp_path, monkeypatch):
    flushed = {}
    monkeypatch.setattr(
        os,
        "fsync",
        lambda file: flushed.update({os.fstat(file).st_ino: (tmp_path / "run").exists()}),
    )
    write(tmp_path / "run", "first")
    paths = tmp_path / "run" / "report.html", tmp_path / "run", tmp_path
    assert [flushed[path.stat().st_ino] for path in paths] == [False, False, True]


def test_a_full_disk_is_named_whatever_a_library_calls_it(tmp_path):
    disk = tmp_path / "disk"

    def overfill():
        with staged(disk / "run", overwrite=True, holds=HOLDS) as draft:
            draft.mkdir()
            with closing(sqlite3.connect(draft / "figures")) as database:
                database.execute("PRAGMA journal_mode = OFF")
                database.execute("CREATE TABLE big AS SELECT zeroblob(500000)")

    with small_disk(disk, "100k"):
        write(disk / "run", "first")
        with pytest.raises(InputError, match=r"No space left on device.*Free some space"):
            write(disk / "run", "x" * 200_000, overwrite=True)
        with pytest.raises(InputError, match=r"No space left on device.*Free some space"):
            overfill()
        with pytest.raises(ZeroDivisionError):
            write(disk / "run", "second", overwrite=True, then=ZeroDivisionError())
        assert contents(disk) == {"run/report.html": b"first"}


def test_a_place_that_cannot_be_written_is_refused_before_the_work(tmp_path):
    def refusal(target):
        with pytest.raises(InputError) as caught:
            refuse_if_taken(target, overwrite=True, holds=HOLDS)
        return str(caught.value)

    (tmp_path / "file").touch()
    assert "Not a directory" in refusal(tmp_path / "file" / "run")
    os.mkfifo(tmp_path / "pipe")
    assert "is a device or pipe" in refusal(tmp_path / "pipe")
    disk = tmp_path / "disk"
    with small_disk(disk, "8k") as remount:
        assert "a new folder inside it" in refusal(disk)
        (disk / "filler").write_bytes(bytes(8192))
        assert "No space left on device" in refusal(disk / "run")
        remount("ro")
        assert "Read-only file system" in refusal(disk / "new" / "run")
