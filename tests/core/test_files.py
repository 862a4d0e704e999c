import errno
import os
import signal
import sqlite3
import sys
import time
from contextlib import closing
from unittest.mock import ANY, Mock

import pytest
from support.faults import contents, python, small_disk

from riskglass.core.errors import InputError
from riskglass.core.files import refuse_if_taken, staged
from riskglass.core.manifest import MANIFEST

HOLDS = ("report.html", "figures")


def write(folder, text, *, overwrite=False, then=None, figures=()):
    with staged(folder, overwrite=overwrite, holds=HOLDS) as draft:
        draft.mkdir()
        (draft / "report.html").write_text(text)
        for name in figures:
            (draft / "figures").mkdir(exist_ok=True)
            (draft / "figures" / name).write_text(text)
        if then:
            raise then


def test_a_run_is_replaced_only_when_asked_and_then_wholly(tmp_path):
    write(tmp_path / "run", "first")
    with pytest.raises(InputError, match=r"already exists.*overwrite=True"):
        write(tmp_path / "run", "second")
    write(tmp_path / "run", "third", overwrite=True)
    assert set(contents(tmp_path)) == {"run/report.html", f"run/{MANIFEST}"}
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


def put(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def texts(folder):
    return {name: data.decode() for name, data in contents(folder).items() if name != MANIFEST}


@pytest.mark.parametrize("hard_links", [True, False])
def test_the_users_files_outlive_an_overwrite_and_stale_results_do_not(
    tmp_path, monkeypatch, hard_links
):
    run = tmp_path / "run"
    write(run, "first", figures=["roc.svg", "stale.svg"])
    mine = {"figures/mine.ai": "art", "notes.txt": "notes", "drafts/v1/report.html": "draft"}
    put(run, mine)
    put(tmp_path, {"elsewhere/data.csv": "data"})
    (run / "figures" / "empty").mkdir()
    (run / "linked").symlink_to(tmp_path / "elsewhere")
    (run / "broken").symlink_to("nowhere")
    if not hard_links:
        monkeypatch.setattr(os, "link", Mock(side_effect=PermissionError))
    for text in ("second", "third"):
        write(run, text, overwrite=True, figures=["roc.svg"])
        assert texts(run).items() >= {**mine, "report.html": text, "figures/roc.svg": text}.items()
    assert {path.name for path in (run / "figures").iterdir()} == {"mine.ai", "roc.svg", "empty"}
    assert (run / "linked").readlink() == tmp_path / "elsewhere"
    assert (run / "broken").is_symlink()
    assert (tmp_path / "elsewhere" / "data.csv").read_text() == "data"


@pytest.mark.parametrize("name", ["report.html", "figures/roc.svg", "figures/new.svg"])
@pytest.mark.parametrize("link", [False, True])
def test_an_edited_file_or_the_users_own_with_a_wanted_name_is_not_replaced(tmp_path, name, link):
    run = tmp_path / "run"
    write(run, "first", figures=["roc.svg"])
    put(tmp_path, {f"run/{name}": "mine", "original": "first"})
    if link:
        (run / name).unlink()
        (run / name).symlink_to(tmp_path / "original")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=f"{name}.*nothing was replaced"):
        write(run, "second", overwrite=True, figures=["roc.svg", "new.svg"])
    assert contents(tmp_path) == before


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_folder_that_only_looks_like_a_run_is_left_alone(tmp_path, overwrite):
    mine = {"report.html": "mine", "figures/roc.svg": "mine"}
    put(tmp_path, mine)
    with pytest.raises(InputError, match="new folder") as caught:
        write(tmp_path, "new", overwrite=overwrite)
    assert "overwrite=True" not in str(caught.value)
    assert texts(tmp_path) == mine


def test_edited_settings_are_kept_and_another_commands_folder_is_refused(tmp_path):
    def fit():
        with staged(tmp_path / "run", overwrite=True, holds=("study.toml", *HOLDS)) as draft:
            put(draft, {"study.toml": "resolved"})

    for edit in ("one", "two"):
        fit()
        put(tmp_path, {"run/study.toml": edit})
    fit()
    with pytest.raises(InputError, match=r"study\.toml.*will not replace"):
        write(tmp_path / "run", "validation", overwrite=True)
    kept = {"study.edited-1.toml": "one", "study.edited-2.toml": "two"}
    assert texts(tmp_path / "run") == {"study.toml": "resolved", **kept}


def test_a_folder_from_the_first_release_is_known_by_its_report(tmp_path):
    page = (
        '<figure id="figure-roc"><img src="data:image/svg+xml;base64,b2xk"></figure>'
        '<figure id="figure-flow"><img src="data:image/svg+xml;base64,b2xk"></figure>'
        "<footer>Made with riskglass 0.1.0, a research tool.</footer>"
    )
    old = {"report.html": page, "figures/roc.png": "old", "figures/roc.svg": "old"}
    put(tmp_path, {**old, "figures/flow.svg": "edited", "figures/mine.svg": "art"})
    later = time.time() + 3600
    os.utime(tmp_path / "figures/roc.png", (later, later))
    with pytest.raises(InputError, match=r"flow\.svg.*roc\.png"):
        write(tmp_path, "new", overwrite=True)
    put(tmp_path, {**old, "figures/flow.svg": "old"})
    write(tmp_path, "new", overwrite=True)
    assert texts(tmp_path) == {"report.html": "new", "figures/mine.svg": "art"}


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
        assert contents(disk) == {"run/report.html": b"first", f"run/{MANIFEST}": ANY}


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
