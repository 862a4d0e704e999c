"""Real processes under Windows' code page, from a read-only install with no writable home."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from support.clinic import clinic
from support.models import random_model
from support.planted import ward_run

import riskglass
from riskglass.cli.app import app
from riskglass.study.model import Model

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="imitates other systems on Linux")

AGE = "나이"


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A copy of the package. Root ignores permissions, so a file stands where each cache would."""
    folder = tmp_path_factory.mktemp("installed")
    without_caches = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(riskglass.__file__).parent, folder / "riskglass", ignore=without_caches)
    for package in list(folder.rglob("__init__.py")):
        package.with_name("__pycache__").touch()
    (folder / "home").touch()
    return folder


@pytest.fixture
def environment(installed):
    own = {key: value for key, value in os.environ.items() if not key.startswith(("NUMBA", "XDG"))}
    own |= {
        "PYTHONIOENCODING": "cp1252",
        "PYTHONPATH": str(installed),
        "HOME": str(installed / "home"),
    }
    del own["MPLCONFIGDIR"]
    return own


@pytest.fixture
def run(environment, tmp_path):
    """Runs a command with its output redirected, and returns all that it printed."""

    def run(command, status=0):
        arguments = [sys.executable, "-m", "riskglass", *command.split()]
        done = subprocess.run(arguments, cwd=tmp_path, env=environment, capture_output=True)
        said = (done.stdout + done.stderr).decode("utf-8")
        assert (done.returncode, "Traceback" in said) == (status, False), said
        return said

    return run


def test_a_name_outside_the_code_page_is_printed_as_it_is(run, tmp_path):
    clinic(60).rename(columns={"age": AGE}).to_csv(tmp_path / "a.csv", index=False)
    assert AGE in run("inspect a.csv --outcome ill")


def test_the_kernels_load_with_nowhere_to_keep_compiled_code(environment):
    code = "import riskglass.model.kernel, riskglass.explain.kernel.simd"
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.slow
def test_predict_needs_nowhere_to_keep_compiled_code(run, tmp_path):
    model = Model(random_model(variables=2), ward_run().card)
    model.save(tmp_path / "model.json")
    (tmp_path / "new.csv").write_text("v0,v1\n0.1,0.2\n-0.3,0.4\n")
    run("predict model.json new.csv --out risks.csv")
    expected = model.predict(tmp_path / "new.csv").table["risk"].tolist()
    assert pd.read_csv(tmp_path / "risks.csv")["risk"].tolist() == pytest.approx(expected)


@pytest.mark.slow
def test_every_command(run, tmp_path):
    for seed, name in enumerate(["a.csv", "b.csv"]):
        frame = clinic(200, seed).rename(columns={"age": AGE}).assign(weight=70, height=1.7)
        frame.to_csv(tmp_path / name, index=False)
    equation = 'outcome = "ill"\nlink = "logit"\nintercept = -3\n[terms]\nwaist = 0.03\n'
    (tmp_path / "equation.toml").write_text(equation)
    commands = {
        "demo": "--tables --out practice",
        "inspect": "a.csv --outcome ill",
        "fit": "a.csv --outcome ill --out run --effort quick --learners ridge --jobs 2",
        "predict": "run b.csv --out risks.csv",
        "explain": "run b.csv --out explained --rows 1 --jobs 1",
        "validate": "run b.csv --out validated",
        "monitor": "run b.csv",
        "registry": "start registry --model run",
        "derive": "a.csv --add bmi --out derived.csv --list",
        "samplesize": "--prevalence 0.2 --parameters 10 --auroc 0.75",
        "study": "",
        "import": "equation.toml --out imported",
        # These would wait for ever, or download an engine.
        "serve": "--help",
        "setup": "--help",
    }
    assert {each.name or each.callback.__name__ for each in app.registered_commands} <= {*commands}
    said = {name: run(f"{name} {arguments}") for name, arguments in commands.items()}
    assert "−" in said["fit"]
    assert f"{AGE}.csv" in run(f"inspect {AGE}.csv", status=2)
