import pandas as pd
import pytest
from typer.testing import CliRunner

from riskglass import InputError
from riskglass.cli.app import app
from riskglass.papers import catalogue
from riskglass.spec.file import read_plan
from riskglass.spec.plan import Plan
from riskglass.spec.section import validated
from riskglass.study import stages
from riskglass.training.portfolio import candidates_for


def study(*arguments):
    return CliRunner().invoke(app, ["study", *map(str, arguments)], catch_exceptions=False).output


def test_without_a_name_the_studies_are_listed():
    assert "mets-riskmap" in study()


@pytest.mark.parametrize("name", catalogue.studies())
def test_each_template_is_a_study_file(tmp_path, name):
    study(name, "--template", tmp_path / "study.toml")
    assert read_plan(tmp_path / "study.toml").title == catalogue.studies()[name]
    with pytest.raises(InputError, match="already exists"):
        study(name, "--template", tmp_path / "study.toml")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["mets-dentl"], "Did you mean 'mets-dental'"),
        (["mets-dental"], "Give --out a folder"),
        (["--out", "x"], "Name a study: .*mets-dental"),
        (["mets-dental", "--template", "x", "--effort", "quick"], "--template fits nothing"),
        (["mets-dental", "--out", "x", "--data", "absent"], "absent is not a folder"),
        (["mets-dental", "--out", "x", "--more", "."], "has no use for `more`"),
    ],
)
def test_mistakes_are_named(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        study(*arguments)
    assert not list(tmp_path.iterdir())


def test_the_engines_get_a_variant_of_their_own_and_the_time_that_is_asked():
    dental, riskmap = (read_plan(catalogue.study_file(n)) for n in ("mets-dental", "mets-riskmap"))
    joined = catalogue.with_learners(dental, catalogue.OUTSIDE_LEARNERS, 900)
    assert (joined.search, joined.variants[:-1]) == (dental.search, dental.variants)
    own = validated(Plan, joined.variants[-1].applied_to(joined))
    seconds = {c.learner: c.settings.get("seconds") for c in candidates_for(own, rows=500)}
    assert seconds.items() >= {"h2o": 900, "autosklearn": 900, "tabnet": None}.items()
    assert own.compare.leaders == ("h2o", "autosklearn")
    five = catalogue.with_learners(riskmap, catalogue.OUTSIDE_LEARNERS).variants[2]
    assert five.search["learners"][-2:] == ("mlp", "tabnet")
    with pytest.raises(InputError, match="`engine_seconds` needs `engines`"):
        catalogue.with_learners(dental, (), 900)


@pytest.mark.parametrize("further", [[], ["bleeding.csv"]])
def test_skipped_variants_take_their_levels_out_of_care(further, tmp_path, monkeypatch):
    monkeypatch.setattr(stages, "fit_plan", lambda _, plan, **__: plan)
    tables = dict.fromkeys(["questionnaire.csv", *further], pd.DataFrame({"id": [1]}))
    plan = catalogue.run_study("perio-screen", out=tmp_path / "run", tables=tables)
    assert len([each for each in plan.variants if each.data]) == 3 * len(further)
    levels = {*plan.order, *(level for variant in plan.variants for level in variant.order or ())}
    assert {level for tier in plan.screening.care.values() for level in tier} == levels
