"""Whole fits in real processes, stopped by real signals and real disks."""

import errno
import shutil
import signal
from functools import partial

import pytest
from support.clinic import clinic
from support.faults import contents, python, small_disk

import riskglass
from riskglass.cli.terminal import one_clear_message, show_findings
from riskglass.core.errors import InputError
from riskglass.core.findings import Finding
from riskglass.core.manifest import write_manifest

SETTINGS = """
data = "patients.csv"
outcome = "ill"
search = { effort = "quick", learners = ["ridge", "lightgbm"] }
validation = { folds = 3 }
"""


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A folder with a study, and in `run` the results of fitting it undisturbed."""
    folder = tmp_path_factory.mktemp("study")
    clinic(200).to_csv(folder / "patients.csv", index=False)
    (folder / "study.toml").write_text(SETTINGS)
    riskglass.fit(folder / "study.toml", out=folder / "run", jobs=1)
    return folder


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (MemoryError(), "Error: The computer ran out of memory."),
        (OSError(errno.ENOSPC, "No space", "/tmp/x"), "Error: Could not write /tmp/x: No space."),
    ],
)
def test_the_machines_faults_get_one_message(fault, message, capsys):
    before = signal.getsignal(signal.SIGTERM)
    with pytest.raises(SystemExit) as left, one_clear_message():
        raise fault
    assert left.value.code == 2
    assert capsys.readouterr().err.startswith(message)
    assert signal.getsignal(signal.SIGTERM) is before


@pytest.mark.slow
def test_a_fit_stopped_at_every_stage_loses_nothing_and_resumes_to_the_same_run(study, tmp_path):
    out = shutil.copytree(study / "run", tmp_path / "run")
    (out / "report.html").write_text("The earlier report")
    write_manifest(out)
    earlier = contents(out)
    command = ("fit", study / "study.toml", "--out", out, "--overwrite", "--jobs")
    stops = [
        ("SIGINT", "Fitting", 2, 130),
        ("SIGKILL", "Explaining", 2, -signal.SIGKILL),
        ("SIGTERM", "Analysing", 1, 143),
        ("SIGKILL", "Drawing", 1, -signal.SIGKILL),
    ]
    for place, (name, stage, jobs, expected) in enumerate(stops):
        status, said = python("-m", "support.faults", name, stage, *command, jobs)
        assert (status, contents(out)) == (expected, earlier)
        assert "Traceback" not in said
        assert ("Resuming from the finished fits in run.unfinished." in said) == (place > 0)
        if name != "SIGKILL":
            assert "Interrupted. No result was left half written. Run the same command" in said
            assert {path.name for path in tmp_path.iterdir()} == {"run", "run.unfinished"}
    status, said = python("-m", "riskglass", *command, 1)
    assert (status, "Resuming" in said) == (0, True)
    assert [path.name for path in tmp_path.iterdir()] == ["run"]
    for name in ("model.riskglass", "results.json", "private/held_out_risks.csv"):
        assert (out / name).read_bytes() == (study / "run" / name).read_bytes()


@pytest.mark.slow
def test_a_full_or_read_only_disk_leaves_the_earlier_run_whole(study, tmp_path):
    disk, stages = tmp_path / "disk", []

    def fit():
        how = {"overwrite": True, "jobs": 1, "progress": lambda stage, *_: stages.append(stage)}
        riskglass.fit(study / "study.toml", out=disk / "run", **how)

    with small_disk(disk, "20m") as remount:
        shutil.copytree(study / "run", disk / "run")
        remount(f"size={shutil.disk_usage(disk).used + 400_000}")
        with pytest.raises(InputError, match=r"No space left on device\. Earlier results are unch"):
            fit()
        assert {path.name for path in disk.iterdir()} == {"run", "run.unfinished"}
        remount("ro")
        stages.clear()
        with pytest.raises(InputError, match="Read-only file system"):
            fit()
        assert not stages
        assert contents(disk / "run") == contents(study / "run")


def test_findings_of_one_kind_share_their_heading_and_remedy(capsys):
    odd = partial(Finding, code="extreme-values", severity="warning", domain="predictors")
    show_findings(
        [
            odd(message="Age is odd.", remedy="Check it."),
            odd(message="Pulse is odd.", severity="note"),
            odd(message="Waist is odd.", remedy="Check it."),
        ]
    )
    assert [line.strip() for line in capsys.readouterr().out.splitlines()] == [
        "warning: extreme-values",
        "Age is odd.",
        "Waist is odd. Check it.",
        "note: extreme-values",
        "Pulse is odd.",
    ]
