"""The manual's examples, taken from its Markdown and run in this process, page by page.

A tutorial runs as written, in an empty folder. Other pages get simulated tables under the names
that they use, a fitted `results`, and a cheap search.
"""

import json
import os
import re
import shlex
import shutil
import tomllib
from pathlib import Path
from urllib.parse import urlsplit

import pandas as pd
import pytest
import tomlkit
from support import standins
from support.manual import PAGES, ROOT, blocks, shown_commands
from support.maps import screened, tree_run
from support.serving import TOKEN, client_of
from typer.testing import CliRunner

import riskglass
from riskglass.cli.app import app
from riskglass.study import fit as fitting
from riskglass.study import stages
from riskglass.web.service.api import model_app

# Commands that block, install or download are not run here. test_commands.py still parses those of
# riskglass and Dask. Each pattern has the place where such a command really runs.
ONLY_PARSED = {
    r"riskglass serve$": "tests/web/workbench",
    r"riskglass serve ": "tests/web/service",
    r"riskglass study \S+ --out": "tests/papers",
    r"riskglass fit .*--learners h2o": "tests/learners/test_engines.py",
    r"riskglass .*--scheduler ": "tests/execution/test_cluster.py",
    r"dask (scheduler|worker) ": "tests/support/cluster.py",
    r"openssl req ": "tests/execution/test_cluster.py",
    r"riskglass setup ": ".ci/engines",
    r"python3 -m venv \.venv ": ".ci/run",
    # Run by hand, for the figures on that page. Their scripts and options are checked below.
    r"(python3 -m venv peers|(peers/bin/)?pip install|python benchmarks/)": "docs/benchmarks.md",
}
TUTORIALS = ("docs/tutorials/first-model.md", "docs/tutorials/follow-up.md")
RISK_MAP = "docs/studies/mets-riskmap.md"
EXAMPLES = ("shell", "python", "toml")


def is_run(words):
    return not any(re.match(pattern, " ".join(words)) for pattern in ONLY_PARSED)


def has_something_to_run(block):
    if block.language == "shell":
        return any(map(is_run, block.commands))
    return block.language in EXAMPLES


def test_every_block_is_an_example_or_says_that_it_is_not():
    languages = {block.language for page in PAGES for block in blocks(page)}
    # Blocks of pycon are docstrings' examples, which run as doctests.
    assert languages <= {*EXAMPLES, "pycon", "text", "json", "yaml"}
    assert {words[0] for words in filter(is_run, shown_commands())} <= {"riskglass", "cd", "curl"}


@pytest.mark.parametrize(("pattern", "place"), ONLY_PARSED.items())
def test_what_is_only_parsed_is_in_the_manual_and_runs_elsewhere(pattern, place):
    assert any(re.match(pattern, " ".join(words)) for words in shown_commands())
    assert (ROOT / place).exists()


def test_scripts_their_options_and_extras_exist():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    for page in PAGES:
        text = (ROOT / page).read_text(encoding="utf-8")
        for extras in re.findall(r"\.\[([\w,]+)\]", text):
            assert set(extras.split(",")) <= set(project["optional-dependencies"]), page
        for script, rest in re.findall(r"python (benchmarks/\w+\.py)([^`#\n]*)", text):
            source = (ROOT / script).read_text(encoding="utf-8")
            for option in re.findall(r"--[a-z-]+", rest):
                assert f'"{option}"' in source, f"{page}: {script} {option}"


def run_command(words):
    """What the command prints."""
    if words[0] == "cd":
        os.chdir(words[1])
        return ""
    if words[0] == "curl":
        return ask_the_service(words)
    result = CliRunner().invoke(app, words[1:], catch_exceptions=False)
    drift = 3 if {"monitor", "tend"} & set(words) else 0
    assert result.exit_code in (0, drift), f"{shlex.join(words)}\n{result.output}"
    return result.output


def ask_the_service(words):
    options = dict(zip(words[2::2], words[3::2], strict=True))
    header, value = options["-H"].replace("$TOKEN", TOKEN).split(": ")
    with client_of(model_app(riskglass.load("results")), token=None) as client:
        answer = client.post(
            urlsplit(words[1]).path, headers={header: value}, json=json.loads(options["--json"])
        )
    assert answer.status_code == 200, answer.text
    return answer.text


def outputs_of(block):
    """The files and folders that a block says that it writes."""
    if block.language == "python":
        return re.findall(r'(?:out=|\.write\()"([^"]+)"', block.text)
    commands = filter(is_run, block.commands) if block.language == "shell" else ()
    return re.findall(r"--(?:out|template) (\S+)", " ".join(map(" ".join, commands)))


def assert_quoted(quotation, printed):
    """Word for word, but libraries' versions may move a measure's last digit by a few."""
    parts = re.split(r"(\d+\.\d+|\d+(?=%))", " ".join(quotation.split()))
    found = re.search(r"([\d.]+)".join(map(re.escape, parts[::2])), " ".join(printed.split()))
    assert found, f"{quotation}is not in:\n{printed}"
    for quoted, real in zip(parts[1::2], found.groups(), strict=True):
        last_digit = 10 ** -len(quoted.partition(".")[2])
        assert abs(float(quoted) - float(real)) < 3.5 * last_digit, found[0]


@pytest.mark.slow
@pytest.mark.parametrize("page", TUTORIALS)
def test_a_tutorial_works_as_written_and_prints_what_it_quotes(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(stages, "default_jobs", lambda cells: 1)
    monkeypatch.setattr(fitting, "default_jobs", lambda: 1)
    printed = ""
    for block in blocks(page):
        if block.language == "toml":
            Path("study.toml").write_text(block.text, encoding="utf-8")
        elif block.language == "shell":
            printed = "".join(map(run_command, block.commands))
        else:
            assert_quoted(block.text, printed)
    text = (ROOT / page).read_text(encoding="utf-8")
    for name in re.findall(r"`([\w/]+\.(?:csv|html|toml))`", text):
        assert Path(name).is_file()


@pytest.fixture(scope="module")
def cheap_search():
    """Ridge on three folds, where an example leaves that open."""
    fit_plan = stages.fit_plan

    def cheaply(source, plan, **how):
        learners = plan.search.learners or (None if plan.terms else ("ridge",))
        search = {"effort": "quick", "learners": learners}
        cheaper = {
            "search": plan.search.model_copy(update=search),
            "validation": plan.validation.model_copy(update={"folds": 3}),
        }
        return fit_plan(source, plan.model_copy(update=cheaper), **how | {"jobs": 1})

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stages, "fit_plan", cheaply)
        patch.setattr(fitting, "default_jobs", lambda: 1)
        yield


@pytest.fixture(scope="module")
def prepared(tmp_path_factory, cheap_search):
    folder = tmp_path_factory.mktemp("manual")
    standins.write_tables(folder)
    riskglass.fit(
        folder / "development.csv",
        "diabetes",
        predictors=standins.PREDICTORS,
        columns={"waist": {"unit": "cm", "modifiable": True}},
        out=folder / "results",
    )
    return folder


def names_for(page):
    """What Python examples take for granted."""
    frame = standins.patients()
    names = {
        "riskglass": riskglass,
        "model": riskglass.load("results"),
        "frame": frame,
        "patients": frame,
        "new_patients": pd.read_csv("new_patients.csv"),
        "new_patients_with_outcomes": pd.read_csv("other_hospital.csv"),
    }
    if page == RISK_MAP:
        tree_run(screened()).save("results/model.riskglass", overwrite=True)
        names["visits"] = frame.head(3)
    return names


def fit_the_study(block):
    settings = {"data": "patients.csv", "outcome": "mets", **tomllib.loads(block.text)}
    Path("example.toml").write_text(tomlkit.dumps(settings), encoding="utf-8")
    run = riskglass.fit("example.toml")
    assert not [row.name for row in run.development.leaderboard if row.status == "failed"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [p for p in PAGES if p not in TUTORIALS and any(map(has_something_to_run, blocks(p)))]
)
def test_the_examples_run(page, prepared, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(prepared, tmp_path / "page"))
    standins.write_table_for(page, Path("patients.csv"))
    names = names_for(page)
    for block in filter(has_something_to_run, blocks(page)):
        # Blocks are often alternatives, such as one step in a terminal and in Python.
        for output in outputs_of(block):
            shutil.rmtree(output, ignore_errors=True)
        if block.language == "toml":
            fit_the_study(block)
        elif block.language == "python":
            exec(compile("\n" * block.line + block.text, ROOT / page, "exec"), names)
        else:
            for words in filter(is_run, block.commands):
                run_command(words)
        assert all(map(os.path.exists, outputs_of(block))), block
