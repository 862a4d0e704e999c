import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from support.clinic import clinic

import riskglass

QUICK = {"learners": ["ridge"], "effort": "quick", "jobs": 1}


@pytest.fixture(scope="module")
def model():
    patients = clinic(400).assign(patient_id=[f"{n:04}" for n in range(400)])
    return riskglass.fit(patients, outcome="ill", **QUICK).model


@pytest.fixture
def new():
    return clinic(8, seed=1).drop(columns="ill").set_axis(list("abcdefgh"))


def test_risks_line_up_with_the_frame_whatever_its_column_order(model, new):
    risk = model.risk(new)
    assert risk.index.tolist() == list("abcdefgh")
    pd.testing.assert_series_equal(model.risk(new[new.columns[::-1]].assign(extra=1)), risk)
    assert [model.risk(new.loc[[name]]).item() for name in new.index] == risk.tolist()


def test_a_missing_column_is_an_error(model, new):
    with pytest.raises(riskglass.InputError, match="'bmi'"):
        model.risk(new.drop(columns="bmi"))


def test_odd_rows_are_flagged_and_the_batch_finishes(model, new):
    clean = model.risk(new)
    new.loc["b", "smoking"], new.loc["c", "marker"] = "pipe", 400
    table = model.predict(new).table
    assert "pipe" in table.loc["b", "flags"]
    assert "marker" in table.loc["c", "flags"]
    assert table.risk.between(0, 1).all()
    pd.testing.assert_series_equal(table.risk[table["flags"] == ""], clean.drop(["b", "c"]))
    with pytest.warns(riskglass.RiskglassWarning) as warned:
        model.risk(new)
    assert len(warned) == 2


def test_a_row_with_nothing_in_it_still_gets_its_own_output_row(model, new):
    new.loc["d"] = np.nan
    assert model.predict(new).table["flags"].astype(bool).tolist() == [n == "d" for n in new.index]


def test_the_decision_comes_with_its_threshold_and_the_id_as_written(model, new):
    table = model.predict(new.assign(patient_id=[f"00{n}" for n in range(8)])).table
    assert table.patient_id.tolist()[:2] == ["000", "001"]
    assert (table.at_or_above_threshold == "yes").equals(table.risk >= table.threshold)


def test_contributions_add_up_to_the_risk_against_any_background(model, new):
    for background in (None, clinic(130, seed=2)):
        explanation = model.explain(new, background=background)
        total = explanation.baseline.item() + explanation.values.sum(axis=1)
        np.testing.assert_allclose(total, model.risk(new), atol=1e-9)
    assert explanation.values.columns.tolist() == new.columns.tolist()
    assert explanation.baseline.item() == pytest.approx(model.risk(background).mean())


def test_the_event_and_not_its_spelling_sets_every_sign():
    patients, new = clinic(300), clinic(20, seed=1)
    expected = riskglass.fit(patients, outcome="ill", **QUICK).risk(new)
    for names, event in [
        (("zebra", "aardvark"), "aardvark"),
        ((0, 1), None),
        ((False, True), True),
    ]:
        renamed = patients.assign(
            ill=patients.ill.map(dict(zip(("no", "yes"), names, strict=True)))
        )
        risk = riskglass.fit(renamed, outcome="ill", event=event, **QUICK).risk(new)
        pd.testing.assert_series_equal(risk, expected)


def test_a_multiclass_model_gives_a_risk_for_each_level(new):
    patients = clinic(300)
    patients["ill"] = pd.cut(patients.bmi + clinic(300, 5).bmi, 3, labels=["low", "mid", "high"])
    risk = riskglass.fit(patients, outcome="ill", **QUICK).risk(new)
    assert risk.columns.tolist() == ["risk_low", "risk_mid", "risk_high"]
    np.testing.assert_allclose(risk.sum(axis=1), 1)
    assert risk.risk_high.corr(new.bmi) > 0.7


def test_predictors_that_selection_dropped_are_not_asked_for(new):
    run = riskglass.fit(clinic(600), outcome="ill", steps={"max_predictors": 2}, **QUICK)
    assert run.predictors == ("age", "bmi")
    pd.testing.assert_series_equal(run.risk(new[["bmi", "age"]]), run.risk(new))


def test_loading_predicting_and_explaining_import_no_training_library(model, new, tmp_path):
    model.save(tmp_path / "model.riskglass")
    new.to_csv(tmp_path / "new.csv", index=False)
    script = (
        "import sys, riskglass; riskglass.load('model.riskglass').explain('new.csv');"
        "print(*{'sklearn', 'xgboost', 'lightgbm', 'torch'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path).strip() == b""


def test_a_line_of_empty_cells_is_a_row_as_in_the_frame(model, new, tmp_path):
    new.loc[["a", "c", "h"]] = np.nan
    new.to_csv(tmp_path / "new.csv", index=False)
    predictions = model.predict(tmp_path / "new.csv")
    pd.testing.assert_frame_equal(predictions.table.set_axis(new.index), model.predict(new).table)
    assert "In 3 rows, no predictor was known" in predictions.findings[-1].message


def test_risks_can_be_matched_by_line_when_the_file_has_an_empty_one(model, new, tmp_path):
    lines = new.to_csv(index=False).splitlines()
    (tmp_path / "new.csv").write_text("\n".join([*lines[:3], "", *lines[3:]]))
    predictions = model.predict(tmp_path / "new.csv")
    assert predictions.table.line.tolist() == [2, 3, 5, 6, 7, 8, 9, 10]
    assert "lines-without-patient" in [finding.code for finding in predictions.findings]


def test_a_value_in_the_other_unit_is_flagged_and_another_spelling_of_the_unit_is_not():
    rng = np.random.default_rng(0)
    patients = clinic(300).assign(
        triglycerides=rng.lognormal(4.9, 0.7, 300).round(),
        alt=[f"{value} IU/L" for value in rng.integers(10, 90, 300)],
    )
    run = riskglass.fit(patients, outcome="ill", **QUICK)
    patients.loc[0, "triglycerides"] = 1.7
    flags = run.predict(patients).table["flags"]
    assert "triglycerides" in flags[0]
    assert not flags[1:].str.contains("alt|imputed").any()
