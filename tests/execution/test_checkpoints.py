import os
import pickle
import shutil
from dataclasses import replace

import numpy as np
import pytest
from support import tasks
from support.faults import python, small_disk
from support.samples import plan_for, planted

from riskglass.execution import checkpoints
from riskglass.execution.checkpoints import Checkpoints, digest, kept_beside
from riskglass.execution.software import Software, software
from riskglass.execution.workers import Workers
from riskglass.spec.procedure import Steps
from riskglass.training.resampling import cross_validate
from riskglass.training.splits import Split
from riskglass.training.trainer import seed_for


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "run.unfinished"


def run(folder, work=(1, 2, 3), *, shared=10, function=tasks.times):
    """The tasks that had to be run, and all that was announced."""
    tasks.ran.clear()
    news = []
    kept = Checkpoints(folder, shared, lambda said, *_: news.append(said))
    results = Workers(checkpoints=kept).map(function, shared, work)
    ran = list(tasks.ran)
    assert results == [function(shared, task) for task in work]
    return ran, " ".join(news)


def test_only_unfinished_tasks_are_run_again(folder, tmp_path):
    assert run(folder, [1, 3]) == ([1, 3], "")
    assert run(folder) == ([2], "Resuming from the finished fits in run.unfinished.")
    assert folder.stat().st_mode & 0o777 == 0o700
    assert (tmp_path / "home/.riskglass/checkpoints.key").stat().st_mode & 0o777 == 0o600


def test_a_task_that_comes_twice_in_one_run_is_not_called_a_resumption(folder):
    news = []
    workers = Workers(checkpoints=Checkpoints(folder, 10, lambda *said: news.append(said)))
    assert workers.map(tasks.times, 10, [1]) == workers.map(tasks.times, 10, [1])
    assert not news


def test_other_data_functions_or_versions_reuse_nothing(folder, monkeypatch):
    run(folder)
    assert run(folder, function=tasks.plus)[1] == ""
    borrowed = Workers(checkpoints=Checkpoints(folder, 10))
    assert borrowed.map(tasks.times, 10, [1]) + borrowed.map(tasks.times, 7, [1]) == [10, 7]
    ran, news = run(folder, shared=11)
    assert (ran, len(list(folder.iterdir()))) == ([1, 2, 3], 3)
    assert news.startswith("Starting afresh")
    newer = Software(software().versions | {"numpy": "99"}, software().processor)
    monkeypatch.setattr(checkpoints, "software", lambda: newer)
    assert run(folder, shared=11)[0] == [1, 2, 3]


def test_a_local_function_and_a_failure_are_not_saved(folder):
    for factor in (2, 3):
        run(folder, function=lambda shared, task: factor * task)  # noqa: B023
        assert run(folder, function=tasks.fails) == ([1, 2, 3], "")
    assert not folder.exists()


def test_damaged_and_misplaced_checkpoints_are_ignored_and_replaced(folder):
    run(folder, range(5))
    cut, emptied, flipped, swapped, whole = sorted(folder.iterdir())
    cut.write_bytes(cut.read_bytes()[:-1])
    emptied.write_bytes(b"")
    flipped.write_bytes(flipped.read_bytes()[:-2] + b"\x63.")
    shutil.copy(whole, swapped)
    assert len(run(folder, range(5))[0]) == 4
    assert run(folder, range(5))[0] == []


class Marker:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_nothing_is_unpickled_without_this_users_signature(folder, tmp_path, monkeypatch):
    run(folder)
    for path in folder.iterdir():
        path.write_bytes(path.read_bytes()[:32] + pickle.dumps(Marker(tmp_path / "unpickled")))
    assert run(folder)[0] == [1, 2, 3]
    assert not (tmp_path / "unpickled").exists()
    monkeypatch.setenv("HOME", str(tmp_path / "another user"))
    assert run(folder)[0] == [1, 2, 3]


def test_a_link_in_the_folders_place_is_not_followed(folder, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    folder.symlink_to(tmp_path / "elsewhere")
    assert "No more fits are saved for resuming" in run(folder)[1]
    assert not list(folder.iterdir())


def test_saving_stops_at_its_limit_and_the_work_goes_on(folder, monkeypatch):
    monkeypatch.setattr(checkpoints, "MOST_BYTES", 2500)
    assert run(folder, [1000, 1001, 1002], shared=b"x")[1].endswith("too much of the disk.")
    assert run(folder, [1000, 1001, 1002], shared=b"x")[0] == [1002]
    assert sum(path.stat().st_size for path in folder.iterdir()) <= 2500


def test_saving_leaves_most_of_a_small_disk_free_and_survives_a_full_one(tmp_path):
    disk = tmp_path / "disk"
    with small_disk(disk, "400k") as remount:
        run(disk / "run.unfinished", range(20_000, 20_020), shared=b"x")
        assert 280_000 < shutil.disk_usage(disk).free < 380_000
        remount("ro")
        assert "Read-only file system" in run(disk / "other.unfinished")[1]


def test_checkpoints_outlast_an_interruption_and_not_a_success(folder, tmp_path):
    def work(then=None):
        with kept_beside(tmp_path / "run", 10) as kept:
            Workers(checkpoints=kept).map(tasks.times, 10, [1])
            if then:
                raise then

    with pytest.raises(KeyboardInterrupt) as caught:
        work(KeyboardInterrupt())
    assert f"resume from {folder}" in caught.value.__notes__[0]
    work()
    assert not folder.exists()
    folder.mkdir()
    (folder / "notes.txt").write_text("mine")
    work()
    assert [path.name for path in folder.iterdir()] == ["notes.txt"]


def test_a_digest_follows_contents_alone():
    rows, sample = np.arange(6), planted(20)
    used = Split(rows, rows)
    assert used.key
    assert digest(used) == digest(Split(rows.copy(), np.arange(12)[:6]))
    assert digest(sample) == digest(replace(sample, values=np.asfortranarray(sample.values)))
    unlike = [
        *(1, 1.0, True, "1", (1,), [1], rows, rows.reshape(2, 3), rows.view(float)),
        *(used, Split(rows, rows[1:]), Steps(), Steps(undersample=True), sample),
        *(
            replace(sample, **{part: rows})
            for part in ("response", "weight", "patient", "site", "time")
        ),
    ]
    assert len(set(map(digest, unlike))) == len(unlike)


def test_a_digest_is_the_same_in_another_process():
    script = """
import sys
from riskglass.spec.procedure import Steps
from riskglass.execution.checkpoints import digest
sys.exit(digest(Steps(undersample=True, calibration="none", outliers=3)).hex())
"""
    own = digest(Steps(outliers=3, calibration="none", undersample=True))
    assert python("-c", script)[1].strip() == own.hex()


def test_a_resumed_search_gives_the_same_model_and_other_settings_their_own(folder, monkeypatch):
    sample, fitted = planted(150, missing=0.1), []
    monkeypatch.setattr(
        "riskglass.training.fitting.seed_for",
        lambda *key: fitted.append(key) or seed_for(*key),
    )

    def model(kept, stop_after=None, **settings):
        def interrupt(*_):
            if len(fitted) == stop_after:
                raise KeyboardInterrupt

        fitted.clear()
        validation = {"folds": 3, "repeats": 1}
        plan = plan_for(sample, ("ridge", "lightgbm"), validation=validation, **settings)
        workers = Workers(checkpoints=Checkpoints(folder, sample) if kept else None)
        return cross_validate(
            sample, plan, workers, progress=interrupt
        ).model.model_dump_json(), len(fitted)

    whole, fits = model(False)
    with pytest.raises(KeyboardInterrupt):
        model(True, stop_after=fits - 3)
    assert model(True) == (whole, 3)
    assert model(True, seed=1) == model(False, seed=1)
