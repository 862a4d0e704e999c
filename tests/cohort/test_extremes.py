import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from support.clinic import clinic
from support.faults import contents
from support.oracles import cohort_of
from support.reports import quickly

import riskglass
from riskglass.cohort.build import prepare_cohort
from riskglass.cohort.extremes import rounded_range
from riskglass.core.observations import reached_by, winsorised
from riskglass.core.transforms import compute_columns
from riskglass.evaluation.describe import table_one
from riskglass.learners.catalogue import LEARNERS
from riskglass.learners.terms import splines
from riskglass.model.equation import equation_of
from riskglass.spec.plan import Plan
from riskglass.spec.procedure import Steps
from riskglass.training.design import learn_design

ROW = np.arange(200)


@settings(max_examples=50, derandomize=True)
@given(st.lists(st.tuples(st.integers(-9, 9), st.integers(0, 7)), min_size=1, max_size=90))
def test_an_end_is_reached_by_patients_not_rows(rows):
    frame = pd.DataFrame(rows, columns=["x", "patient"])
    own, count = frame.groupby("patient").x, min(5, frame.patient.nunique())
    expected = sorted(own.min())[count - 1], sorted(own.max())[-count]
    assert reached_by(frame.x.to_numpy(float), frame.patient.to_numpy(), count) == expected


@settings(max_examples=50, derandomize=True)
@given(st.integers(0, 10**6), st.integers(20, 300), st.integers(-6, 6), st.integers(1, 8))
def test_a_stored_range_does_not_depend_on_four_patients_values(seed, patients, power, visits):
    patient = np.arange(patients).repeat(visits)
    values = np.random.default_rng(seed).normal(50, 10, patients)[patient] * 10.0**power
    fifth = np.unique(values)[[4, -5]]
    low, high = rounded_range(values, patient)
    assert low < fifth[0] < fifth[1] < high
    assert rounded_range(np.where(values > fifth[1], 1000 * values, values), patient) == (low, high)


def test_a_range_holds_nearly_everyone_and_keeps_a_shared_limit():
    rng = np.random.default_rng(0)
    samples = rng.normal(120, 15, (200, 200))
    ranges = np.array([rounded_range(values, ROW) for values in samples])
    assert ((samples < ranges[:, :1]) | (samples > ranges[:, 1:])).mean() < 0.01
    assert rounded_range(np.resize([0.0, 1.0], 200), ROW) == (0, 1)
    assert rounded_range(np.linspace(10, 90, 200).clip(20, 80), ROW) == (20, 80)
    assert rounded_range(ROW.astype(float), ROW // 50) is None


def test_ordinary_values_are_not_winsorised():
    for values in np.random.default_rng(1).lognormal(0, 0.4, (100, 200)):
        np.testing.assert_array_equal(winsorised(values, ROW), values)


def test_a_column_known_for_few_patients_is_not_learned_from():
    frame = clinic(200).assign(who=ROW // 4, level=np.where(ROW < 12, 7 + ROW / 10, np.nan))
    cohort = prepare_cohort(frame, Plan(outcome="ill", id="who"))
    values = cohort.dataset.values
    assert not ((values > 6.99) & (values < 8.2))[:, np.array(cohort.schema.names) == "level"].any()
    assert "level" in {name for found in cohort.table.findings for name in found.columns}


@pytest.mark.parametrize("visits", [1, 6])
@pytest.mark.parametrize(("usual", "own"), [("no", "yes"), (0.0, 37.5), (1.0, np.nan)])
def test_table_one_is_the_same_whatever_a_singular_patients_outcome(usual, own, visits):
    patient = ROW.repeat(visits)

    def table(singular):
        frame = pd.DataFrame({"transplant": np.where(patient == singular, own, usual)})
        return table_one(cohort_of(frame, (patient % 4 == 0).astype(int), patient=patient))

    assert table(0).model_dump_json() == table(1).model_dump_json()


def test_table_one_gives_the_true_median_beside_an_outlier():
    frame = clinic(200).assign(level=np.r_[48213.77, np.linspace(2, 4, 199)])
    cohort = prepare_cohort(frame, Plan(outcome="ill"))
    shared, exact = (table_one(cohort, smallest=n).variables[-1] for n in (5, 1))
    assert shared.skewed
    assert shared.columns[0].centiles[50] == pytest.approx(frame.level.median(), abs=0.01)
    assert shared.columns[0].mean == pytest.approx(3, abs=0.01)
    assert exact.columns[0].mean == pytest.approx(frame.level.mean(), abs=0.1)


@pytest.mark.parametrize("imputation", ["indicator", "chained"])
def test_an_outlier_is_clipped_at_limits_from_the_training_rows(imputation):
    level = np.r_[48213.77, np.linspace(2, 4, 179), [np.nan] * 20]
    cohort = prepare_cohort(clinic(200).assign(level=level), Plan(outcome="ill"))
    dataset, rows = cohort.dataset, np.arange(1, 100)
    assert dataset.recorded[0, -1] == 48213.77
    design = learn_design(dataset.take(rows), Steps(imputation=imputation))
    read = [*design.features[-1].routed, *design.features[-1].columns]
    columns = compute_columns(dataset.recorded, design.steps)[:, read]
    assert np.nanmax(columns) == columns[0].min() == np.floor(10 * level[95]) / 10
    np.testing.assert_array_equal(columns, compute_columns(dataset.values, design.steps)[:, read])


def test_the_equation_of_a_clipped_number_gives_the_models_risks():
    rng = np.random.default_rng(0)
    frame = clinic(300).assign(
        level=np.r_[48213.77, rng.normal(30, 3, 299)], grade=rng.integers(1, 6, 300)
    )
    logit = (frame.level.clip(0, 40) - 30) / 3 + np.array([0, -1, 2, -1, 0, 1])[frame.grade]
    frame = frame.assign(ill=(rng.logistic(size=300) < logit) * 1)[["level", "grade", "ill"]]
    run = riskglass.fit(frame, "ill", learners=["ridge"], effort="quick", jobs=1)
    equation = equation_of(run.risk_model)
    level, (slope, *grades) = equation.inputs[0], (t.coefficients[0] for t in equation.terms)
    score = equation.intercept[0] + slope * frame.level.clip(*level.limits)
    score += np.array([0, *grades])[frame.grade - 1]
    np.testing.assert_allclose(expit(score), run.risk_model.risk(run.cohort.dataset.recorded)[:, 0])
    assert level.span == level.limits


@pytest.mark.parametrize("learner", ["cart", "forest", "gradient_boosting", "xgboost"])
def test_no_leaf_holds_under_five_patients(learner):
    rng, patient = np.random.default_rng(0), np.arange(60).repeat(12)
    frame = pd.DataFrame(rng.normal(size=(60, 2))[patient], columns=["a", "b"])
    sample = cohort_of(frame, rng.integers(0, 2, 60)[patient], patient=patient).dataset
    training = learn_design(sample, Steps()).training(sample)
    stages = LEARNERS[learner].fit(training, LEARNERS[learner].defaults, 0).stages
    trees = stages.member(len(stages.labels) - 1).trees
    numbered = trees.model_copy(update={"value": np.arange(len(trees.value), dtype=float)[:, None]})
    for tree in range(len(trees.starts)):
        leaf = numbered.total(training.columns, slice(tree, tree + 1))[:, 0]
        assert pd.Series(patient).groupby(leaf).nunique().min() >= 5


@pytest.mark.slow
def test_no_shared_file_changes_with_one_patients_outlier(tmp_path):
    shared = []
    for outlier in (48213.77, 917.31):
        level = np.r_[outlier, np.random.default_rng(0).normal(3, 0.7, 199).round(2)]
        quickly(clinic(200).assign(level=level), out=tmp_path / str(outlier))
        files = contents(tmp_path / str(outlier))
        timed = ("private", ".riskglass", "report.docx")
        shared.append({name: data for name, data in files.items() if not name.startswith(timed)})
    assert [name for name in shared[0] if shared[0][name] != shared[1][name]] == []
    assert b"winsorised" in shared[0]["results.json"]


@pytest.mark.parametrize("imputation", ["indicator", "chained"])
def test_learners_see_no_level_or_gap_of_one_patient(imputation):
    patient = ROW.repeat(12)
    age = np.random.default_rng(0).normal(60, 10, 200)[patient]

    def learned(transplant, gap):
        frame = pd.DataFrame({"age": age, "bmi": np.where(gap, np.nan, 25.0), "t": transplant})
        sample = cohort_of(frame, patient % 2, patient=patient).dataset
        design = learn_design(sample, Steps(imputation=imputation))
        assert all(feature.flag is None for feature in design.features)
        return design.steps, design.training(sample).columns

    first, second = (learned(np.where(patient == at, "yes", "no"), patient == 9) for at in (0, 1))
    assert first[0] == second[0]
    np.testing.assert_array_equal(first[1], second[1])


def test_no_knot_lies_beyond_the_fifth_patient():
    patient = np.arange(40).repeat(5)
    sample = cohort_of(pd.DataFrame({"x": patient * 1.0}), patient % 2, patient=patient).dataset
    (term,) = splines(learn_design(sample, Steps()).training(sample), knots=6, bend=1)
    assert term.knots[[0, -1]].tolist() == [4, 35]
