import re

import numpy as np
import pytest
from support.clinic import GENUINE, clinic

from riskglass.cohort.build import prepare_cohort
from riskglass.core.errors import InputError
from riskglass.spec.file import read_plan
from riskglass.study.inspect import inspect

FRAME = clinic(120).assign(id=[f"P{row:03d}" for row in range(120)], copy=lambda frame: frame.ill)
FRAME["bmi"] = FRAME.bmi.mask(FRAME.index < 3)


@pytest.fixture
def data(tmp_path):
    FRAME.to_csv(tmp_path / "patients.csv", index=False, sep=";")
    return tmp_path / "patients.csv"


def test_each_column_is_described(data):
    found = inspect(data, outcome="ill")
    columns = {column.name: column for column in found.columns}
    assert (found.form["separator"], found.event, found.predictors) == (";", "yes", GENUINE)
    assert (columns["bmi"].missing, columns["bmi"].range) == (3, (FRAME.bmi.min(), FRAME.bmi.max()))
    assert columns["sex"].levels == FRAME.sex.value_counts().to_dict()
    assert (columns["copy"].use, columns["copy"].reason) == ("left out", "Restates the outcome")
    assert "P001" not in found.model_dump_json()


def test_without_an_outcome_the_other_guards_still_run(data):
    found = inspect(data)
    assert found.predictors == (*GENUINE, "ill", "copy")
    assert "no column was checked for giving it away" in str(found)


def test_an_outcome_that_cannot_be_fitted_is_a_finding(data):
    found = inspect(data, outcome="marker")
    assert found.findings[0].code == "cannot-fit"
    assert "is continuous" in found.findings[0].message


def test_a_rare_level_is_shown_so_that_it_can_be_corrected():
    found = inspect(FRAME.assign(smoking=FRAME.smoking.mask(FRAME.index == 0, "nevr")))
    assert found.columns[4].levels["nevr"] == 1


def test_a_notebook_shows_names_as_text():
    page = inspect(FRAME.assign(**{"<b>x": "<i>y", "<u>": np.nan}))._repr_html_()
    assert "&lt;b&gt;x" in page
    assert not re.search("<[biu]>", page)


def test_the_written_study_fits_as_inspected(data, tmp_path):
    out = tmp_path / "plans" / "study.toml"
    criteria = [{"column": "age", "at_least": 35}]
    found = inspect(data, outcome="ill", out=out, eligibility=criteria, reading={"decimal": "."})
    assert 'data = "../patients.csv"' in out.read_text()
    plan = read_plan(out)
    assert plan == found.plan
    assert prepare_cohort(plan.data, plan).schema.names == found.predictors
    assert inspect(out) == found


def test_using_every_commented_column_changes_nothing(tmp_path):
    FRAME.rename(columns={"marker": 'a "b".c [µ]'}).to_csv(tmp_path / "odd.csv", index=False)
    out = tmp_path / "study.toml"
    found = inspect(tmp_path / "odd.csv", outcome="ill", out=out)
    out.write_text(
        re.sub(r"(?m)^# (?=\[columns\.|kind =|unit =|role =)", "", out.read_text("utf-8")), "utf-8"
    )
    assert len(read_plan(out).columns) == len(FRAME.columns) - 1
    assert inspect(out).columns == found.columns


def test_a_study_with_no_outcome_yet_can_be_inspected(data, tmp_path):
    inspect(data, out=tmp_path / "study.toml")
    assert inspect(tmp_path / "study.toml").outcome is None
    assert inspect(tmp_path / "study.toml", outcome="ill").event == "yes"


def test_nothing_is_overwritten_unasked_and_the_data_never(data, tmp_path):
    (tmp_path / "study.toml").write_text("mine")
    with pytest.raises(InputError, match="already exists"):
        inspect(data, out=tmp_path / "study.toml")
    assert (tmp_path / "study.toml").read_text() == "mine"
    with pytest.raises(InputError, match=r"ends in \.toml"):
        inspect(data, out=data, overwrite=True)


def test_too_few_patients_are_told_before_any_fit():
    def codes(rows):
        return {finding.code for finding in inspect(clinic(rows), outcome="ill").findings}

    assert "sample-size-small" in codes(100)
    assert not [code for code in codes(1500) if code.startswith("sample-size")]
