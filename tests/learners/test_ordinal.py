"""Proportional odds regression, against R and as a member of the ensemble."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from support.oracles import from_r, reference_patients
from support.samples import built, plan_for, planted, true_log_odds

from riskglass import RiskClassifier
from riskglass.core.errors import InputError
from riskglass.model.equation import equation_of
from riskglass.model.member import Member
from riskglass.model.riskmodel import RiskModel
from riskglass.stats.proportional_odds import log_probabilities, ridge_path
from riskglass.training.portfolio import candidates_for

PATIENTS = reference_patients()
GRADE = PATIENTS.stage.to_numpy() - 1


@pytest.mark.parametrize("case", ["plain", "weighted"])
def test_the_fit_is_that_of_polr(case):
    weight = PATIENTS.copies.to_numpy() + 1.0 if case == "weighted" else np.ones(len(GRADE))
    columns, expected = PATIENTS[["age", "bmi", "smoker"]].to_numpy(), from_r("ordinal")[case]
    centre, spread = columns.mean(axis=0), columns.std(axis=0)
    scaled = (columns - centre) / spread
    ((cuts, slopes),) = ridge_path(scaled, GRADE, weight, [0])
    assert slopes / spread == pytest.approx(expected["slopes"], abs=1e-4)
    assert cuts + centre @ (slopes / spread) == pytest.approx(expected["cuts"], abs=1e-3)
    risks = np.exp(log_probabilities(scaled[:10] @ slopes[:, None], cuts))
    np.testing.assert_allclose(risks, expected["risks"], atol=1e-4)


def test_the_penalised_fit_is_that_of_lrm():
    columns, expected = PATIENTS[["age", "bmi"]], from_r("ordinal")["ridge"]
    scaled = ((columns - columns.mean()) / columns.std()).to_numpy()
    cuts, slopes = ridge_path(scaled, GRADE, np.ones(len(GRADE)), [300, 30])[-1]
    assert [*cuts, *slopes] == pytest.approx(expected["cuts"] + expected["slopes"], abs=1e-4)


@settings(max_examples=50, derandomize=True)
@given(st.floats(-500, 500), st.lists(st.floats(1e-3, 10), min_size=2, max_size=8))
def test_each_grade_or_worse_is_logistic_in_the_margin(margin, gaps):
    cuts = np.cumsum(gaps) - 5
    (logs,) = log_probabilities(np.array([[margin]]), cuts)
    assert np.isfinite(logs).all()
    assert np.exp(logs)[::-1].cumsum()[::-1] == pytest.approx([1, *expit(margin - cuts)])


def test_grades_that_a_column_separates_still_get_finite_scores():
    column = np.linspace(-2, 2, 60)[:, None]
    ((cuts, slopes),) = ridge_path(column, np.arange(60) // 20, np.ones(60), [1e-4])
    logs = log_probabilities(column * slopes, cuts)
    assert np.isfinite(logs).all()
    assert (logs.argmax(axis=1) == np.arange(60) // 20).all()


def test_the_procedure_recovers_the_true_risks_and_saves_them():
    model = built(planted(12_000, classes=3, ordered=True), ["ridge_ordinal"]).model
    values = planted(200, seed=1).values
    at_most = expit(np.array([-1.5, 0.3]) - true_log_odds(values)[:, None])
    assert np.abs(model.risk(values) - np.diff(at_most, prepend=0, append=1)).mean() < 0.02
    saved = RiskModel.model_validate_json(model.model_dump_json())
    assert np.array_equal(saved.risk(values), model.risk(values))
    assert equation_of(model) is None


def test_it_is_tried_for_ordered_outcomes_only():
    def tried(sample):
        found = candidates_for(plan_for(sample, None), rows=400, schema=sample.schema)
        return {candidate.learner for candidate in found}

    assert "spline_ordinal" in tried(planted(classes=3, ordered=True)) - tried(planted(classes=3))
    with pytest.raises(InputError, match="needs an ordered outcome"):
        plan_for(planted(classes=3), ["ordinal"])


@pytest.mark.parametrize(
    "fields", [{"cuts": [1, 0]}, {"cuts": [0, np.nan]}, {"intercept": [0, 0]}, {"offset": [0]}]
)
def test_a_member_with_misshapen_cuts_is_refused(fields):
    with pytest.raises(ValueError, match="member 'm'"):
        Member(**{"name": "m", "intercept": [0], "cuts": [0, 1]} | fields)


@pytest.mark.parametrize(
    ("levels", "order"), [(["none", "mild", "severe"], None), (["c", "a", "b"], ["c", "a", "b"])]
)
def test_the_classifier_reads_the_order_and_answers_by_its_classes(levels, order):
    sample = planted(300, classes=3)
    model = RiskClassifier(learners=["ordinal"], order=order)
    model.fit(sample.values, np.array(levels)[sample.response])
    risks = pd.DataFrame(model.predict_proba(sample.values), columns=model.classes_)
    assert list(model.classes_) == sorted(levels)
    assert risks[levels].mean().tolist() == pytest.approx(
        np.bincount(sample.response) / 300, abs=0.02
    )
