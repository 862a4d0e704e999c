from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support.models import random_model, random_patients

from riskglass.core.errors import InputError
from riskglass.explain.shapley import shapley_values

NAMES = ["v0", "v1", "v2", "v3"]


def explained(classes=2, **options):
    model = random_model(variables=4, classes=classes)
    patients = random_patients(model.variables, 3)
    patients[:, 2] = [0, 2, np.nan]
    explanation = shapley_values(model, patients, **options)
    return replace(explanation, index=pd.Index([7, 7, 3], name="id")), model.risk(patients)


def test_values_are_rows_by_predictors_with_the_users_index():
    explanation, _ = explained()
    assert list(explanation.values.columns) == NAMES
    assert list(explanation.values.index) == [7, 7, 3]
    assert np.array_equal(explanation.values, explanation.contributions[:, :, 0])
    with pytest.raises(ValueError, match="1 row labels for 3 patients"):
        replace(explanation, index=[1])


def test_each_class_has_its_table():
    explanation, _ = explained(3, exact_up_to=0)
    assert np.array_equal(explanation.values["class1"], explanation.contributions[:, :, 1])
    assert np.array_equal(explanation.errors_for("class2"), explanation.standard_errors[:, :, 2])
    with pytest.raises(InputError, match="Say which level of 'event': 'class0', 'class1'"):
        explanation.values_for()
    with pytest.raises(InputError, match=r"no level 'clas1'\. Did you mean 'class1'"):
        explanation.to_shap("clas1")


@pytest.mark.parametrize("level", [None, "yes", "no"])
def test_the_frame_adds_up_to_the_risk_of_the_level(level):
    explanation, risk = explained()
    frame = explanation.frame(level)
    assert list(frame.columns) == ["baseline", *NAMES, "risk"]
    assert frame["risk"].to_numpy() == pytest.approx(
        1 - risk[:, 0] if level == "no" else risk[:, 0]
    )
    assert frame.iloc[:, :-1].sum(axis=1).to_numpy() == pytest.approx(frame["risk"].to_numpy())


def test_log_odds_are_not_headed_risk():
    explanation, risk = explained(scale="log-odds")
    expected = np.log((1 - risk) / risk)[:, 0]
    assert explanation.frame("no")["log_odds"].to_numpy() == pytest.approx(expected)


def test_a_multiclass_frame_has_a_row_for_each_patient_and_class():
    explanation, risk = explained(3)
    frame = explanation.frame()
    assert list(frame.columns) == ["level", "baseline", *NAMES, "risk"]
    assert list(frame.index) == [7] * 6 + [3] * 3
    assert list(frame["level"]) == ["class0", "class1", "class2"] * 3
    assert frame.iloc[:, 1:-1].sum(axis=1).to_numpy() == pytest.approx(risk.ravel())


def test_predictors_give_way_to_the_fixed_columns():
    explanation, risk = explained()
    names = ["risk", "baseline", "risk (predictor)", "level"]
    pairs = zip(explanation.schema.predictors, names, strict=True)
    renamed = tuple(variable.model_copy(update={"name": name}) for variable, name in pairs)
    schema = explanation.schema.model_copy(update={"predictors": renamed})
    frame = replace(explanation, schema=schema).frame()
    assert list(frame.columns[1:3]) == ["risk (predictor) (predictor)", "baseline (predictor)"]
    assert list(frame.columns[3:]) == ["risk (predictor)", "level", "risk"]
    assert np.array_equal(frame["risk"], risk[:, 0])


@pytest.mark.slow
def test_shap_can_plot_the_conversion():
    shap = pytest.importorskip("shap")
    plt = pytest.importorskip("matplotlib.pyplot")
    plt.switch_backend("agg")
    explanation, risk = explained(3, exact_up_to=0)
    converted = explanation.to_shap("class1")
    assert converted.base_values + converted.values.sum(axis=1) == pytest.approx(risk[:, 1])
    assert list(converted.feature_names) == NAMES
    assert converted.display_data[:, 2].tolist() == ["a", "c", "missing"]
    axes = shap.plots.waterfall(converted[1], show=False)
    assert "c = v2" in [label.get_text() for label in axes.figure.axes[0].get_yticklabels()]
    shap.plots.bar(converted, show=False)
    shap.plots.beeswarm(converted, show=False)
    plt.close("all")
