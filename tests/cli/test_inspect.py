import json

import pytest
from support.clinic import clinic
from typer.testing import CliRunner

from riskglass.cli.app import app
from riskglass.core.errors import InputError


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = clinic(80).assign(**{"[red]é": 1})
    frame.to_csv("a.csv", index=False, sep=";", decimal=",", encoding="cp1252")
    return lambda *words: CliRunner().invoke(app, ["inspect", *words], catch_exceptions=False)


def test_it_shows_the_columns_and_says_how_to_get_a_study_file(run, tmp_path):
    shown = run("a.csv", "--outcome", "ill").stdout
    for words in ("80 rows, 7 columns", "[red]é", "constant-column", "Add --out study.toml"):
        assert words in shown
    assert not list(tmp_path.glob("*.toml"))


def test_json_is_alone_on_standard_output(run):
    found = json.loads(run("a.csv", "--json", "--out", "study.toml").stdout)
    assert (found["rows_read"], found["columns"][2]["kind"]) == (80, "numeric")


def test_reading_options_are_given_by_name_and_kept_in_the_study(run, tmp_path):
    run("a.csv", "--separator", "semicolon", "--decimal", "comma", "--out", "study.toml")
    assert '[reading]\nseparator = ";"\ndecimal = ","' in (tmp_path / "study.toml").read_text()


def test_a_wrong_reading_option_names_the_choices(run):
    with pytest.raises(InputError, match=r"decimal = 'x' is not allowed: it should be '\.' or ','"):
        run("a.csv", "--decimal", "x")


def test_the_options_that_its_findings_advise_are_honoured_and_kept_in_the_study(run, tmp_path):
    found = json.loads(run("a.csv", "--exclude", "bmi,sex", "--json", "--out", "study.toml").stdout)
    used = [column["name"] for column in found["columns"] if column["use"] == "predictor"]
    assert used == ["age", "marker", "smoking", "ill"]
    assert '\nexclude = ["bmi", "sex"]' in (tmp_path / "study.toml").read_text()
    assert "1 predictor." in run("a.csv", "--predictors", "age").stdout


def test_one_change_to_many_columns_is_told_once(run):
    frame = clinic(80).astype(object)
    frame.loc[:1, ["age", "sex", "bmi", "marker"]] = "."
    frame.loc[5, "age"] = "n/a"
    frame.to_csv("b.csv", index=False)
    shown = " ".join(run("b.csv").stdout.split())
    assert "8 cells changed in 4 columns: '.' read as missing ('age', 'sex', 'bmi', " in shown
    assert "1 cell changed in 'age': 'n/a' read as missing (line 7)" in shown
