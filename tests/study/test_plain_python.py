"""One patient as a dict, and results that read like results.json."""

import json
import pickle
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.reports import binary, multiclass

import riskglass
from riskglass import InputError, RiskglassWarning
from riskglass.cohort.new.settings import is_one_patient
from riskglass.study import folder, run

pytestmark = pytest.mark.filterwarnings("ignore:This model is for people")

# The worked example in "General cardiovascular risk profile for use in primary care" (2008).
WOMAN = {
    "sex": "female", "age": 61, "smoker": "yes", "diabetes": "no", "sbp": 124, "bp_treated": "no",
    "cholesterol": 180, "hdl": 47,
}  # fmt: skip


@pytest.fixture(scope="module")
def framingham():
    return riskglass.load("framingham")


def typical(model):
    """Text and numbers, as a user would type them."""
    known = model.schema.predictors
    return {v.name: v.levels[0] if v.levels else float(np.mean(v.observed)) for v in known}


def test_one_patient_gets_a_float(framingham):
    risk = framingham.risk(WOMAN)
    assert type(risk) is float
    assert risk == pytest.approx(0.1048, abs=1e-4)
    assert framingham.risk(WOMAN | {"smoker": True, "diabetes": False}) == risk


def test_text_answers_are_not_paths_even_where_such_files_exist(framingham, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    answers = {name: str(value) for name, value in WOMAN.items()}
    for text in answers.values():
        Path(text).touch()
    assert framingham.risk(answers) == framingham.risk(WOMAN)
    assert not is_one_patient(framingham, {"patients": "absent.csv", "hdl": "labs.csv"}, None)
    with pytest.raises(InputError, match="hdl"):
        framingham.risk({"sex": "male", "age": "50.5"})


def test_a_map_applies_to_one_patient(framingham):
    other = {name: value for name, value in WOMAN.items() if name != "cholesterol"}
    risk = framingham.risk(other | {"TC": 4.655}, map={"cholesterol": "TC:mmol/L"})
    assert risk == pytest.approx(framingham.risk(WOMAN), abs=1e-4)


def test_an_extreme_patient_is_scored_and_one_in_another_unit_is_warned_of(framingham):
    assert framingham.risk(WOMAN | {"cholesterol": 390, "hdl": 21}) > 0.3
    with pytest.warns(RiskglassWarning, match="cholesterol|no risk was given"):
        framingham.risk(WOMAN | {"cholesterol": 4.7})


def test_a_dict_of_lists_is_a_table(framingham):
    lists = WOMAN | {"age": [61, 70]}
    pd.testing.assert_series_equal(framingham.risk(lists), framingham.risk(pd.DataFrame(lists)))
    with pytest.raises(InputError, match="lists of the same length"):
        framingham.risk(lists | {"sbp": [120, 130, 140]})


def test_every_method_treats_one_patient_as_a_row_and_none_as_missing():
    model = binary().model
    patient = typical(model) | {"sex": None}
    row = pd.DataFrame([patient | {"sex": np.nan}])
    assert model.risk(patient) == model.risk(row).item()
    assert model.describe(patient) == model.describe(row).item()
    assert model.predict(patient).table.equals(model.predict(row).table)
    assert model.explain(patient).values.equals(model.explain(row).values)
    assert model.what_if(patient, ["age"]).equals(model.what_if(row, ["age"]))


def test_one_patient_gets_a_series_for_several_classes():
    model = multiclass().model
    risks = model.risk(typical(model))
    assert risks.to_dict() == model.risk(pd.DataFrame([typical(model)])).iloc[0].to_dict()
    assert risks.sum() == pytest.approx(1)


def test_a_runs_results_are_those_of_the_file(tmp_path):
    fitted = binary()
    assert fitted.results == json.loads(fitted.contents(tmp_path).results)
    assert fitted.results["validated"]["auroc"]["low"] == fitted.validated["auroc"].low
    assert "explained" in fitted.results


def test_attributes_of_results_need_no_interpretation(monkeypatch):
    fitted = replace(binary())
    monkeypatch.setattr(run, "interpret", None)
    assert fitted.results.performance is fitted.evaluation.performance
    assert b"riskglass.study" not in pickle.dumps(fitted.evaluation)


@pytest.mark.parametrize("verb", ["validate", "monitor"])
def test_other_results_are_those_of_their_files(verb, tmp_path, monkeypatch):
    model, rng = binary().model, np.random.default_rng(0)
    columns = {
        v.name: rng.choice(v.levels, 80) if v.levels else rng.uniform(*v.observed, 80)
        for v in (*model.schema.predictors, model.schema.outcome)
    }
    found = getattr(model, verb)(columns)
    monkeypatch.setattr(folder, "draw", lambda *figures: {})
    monkeypatch.setattr(folder, "_write_report", lambda *report: None)
    found.write(tmp_path / "out")
    assert found.results == json.loads((tmp_path / "out" / "results.json").read_bytes())


def test_a_few_patients_are_scored_without_the_slow_imports(tmp_path):
    model = binary().model
    model.save(tmp_path / "model.riskglass")
    script = (
        f"import sys, riskglass; print(riskglass.load('model.riskglass').risk({typical(model)}));"
        "print(*{'numba', 'riskglass.spec.plan', 'riskglass.explain.shapley'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert printed.split() == [str(model.risk(typical(model)))]
