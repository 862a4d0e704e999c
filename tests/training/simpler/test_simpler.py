"""The equation and the points score, on simulated patients whose true risks are known."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from support.samples import developed, of_numbers, plan_for, planted, shuffled, true_risk

from riskglass.core.progress import silent
from riskglass.core.schema import Variable
from riskglass.evaluation.simpler import develop_simpler, observed_at_totals
from riskglass.execution.workers import Workers
from riskglass.spec.procedure import Simpler, Steps, ThresholdRule
from riskglass.stats.rounding import roundest, whole_multiples
from riskglass.training.simpler import sample
from riskglass.training.simpler.validation import SimplerTask, fit_simpler
from riskglass.training.splits import Split


def fitted(dataset, rows=None, steps=None, **simpler):
    split = Split(np.arange(len(dataset)) if rows is None else rows, np.arange(0))
    task = SimplerTask(split, Simpler(**simpler), steps or Steps(), ThresholdRule(), 0)
    return fit_simpler(dataset, task)


def drawn(values, log_odds, seed=0):
    return of_numbers(values, np.random.default_rng(seed).random(len(values)) < expit(log_odds))


def error(model, values, truth):
    return np.abs(model.risk(values)[:, 0] - truth).mean()


@pytest.fixture(scope="module")
def cohort():
    return planted(3000)


@pytest.fixture(scope="module")
def models(cohort):
    return fitted(cohort)


def test_both_come_close_to_the_true_risks(models):
    new = planted(2000, seed=1).values
    assert error(models["equation"], new, true_risk(new)) < 0.025
    assert error(models["points"], new, true_risk(new)) < 0.07
    for model in models.values():
        assert {"waist", "hdl", "smoking"} <= set(model.used_predictors)


def test_the_equation_finds_a_bend_an_interaction_and_a_telling_gap():
    rng = np.random.default_rng(0)
    dataset = planted(4000)
    values = dataset.values
    values[rng.random(4000) < 0.2, 1] = np.nan
    waist = (values[:, 0] - 95) / 12
    log_odds = -1.5 + 0.5 * waist**2 + waist * values[:, 3] + 1.5 * np.isnan(values[:, 1])
    model = fitted(replace(dataset, response=(rng.random(4000) < expit(log_odds)) * 1))["equation"]
    terms = model.regression.terms
    assert {"missing(hdl)", "(waist - 95) * (sex == 'male')"} <= set(terms)
    assert error(model, values, expit(log_odds)) < 0.025


def test_the_score_recovers_a_score():
    values = np.random.default_rng(0).normal([60, 135, 0], [12, 20, 1], (6000, 3)).round()
    total = 2 * (values[:, 0] >= 65) + 1 * (values[:, 1] >= 140)
    model = fitted(drawn(values, total - 2.0))["points"]
    age, pressure = model.items
    assert (age.cuts[-1], np.diff(age.points)[-1]) == (65, 2)
    assert (pressure.cuts, pressure.points) == ((140,), (0, 1))
    assert error(model, values, expit(total - 2.0)) < 0.015


def test_the_limits_on_their_length_hold():
    values = np.random.default_rng(0).normal(size=(1500, 40))
    dataset = drawn(values, values[:, 25:].sum(axis=1) / 2)
    usual, short = fitted(dataset), fitted(dataset, max_items=3, max_terms=5)
    assert [len(each["points"].items) for each in (usual, short)] == [8, 3]
    assert [len(each["equation"].regression.inputs) for each in (usual, short)] == [12, 5]
    assert all(int(name[1:]) >= 25 for each in usual.values() for name in each.used_predictors)


def test_a_monotone_constraint_holds_against_the_data():
    values = np.random.default_rng(0).normal(size=(1500, 2))
    dataset = drawn(values, values[:, 0] ** 2 - 1 + values[:, 1])
    along = np.c_[np.linspace(-3, 3, 50), np.zeros(50)]
    for model in fitted(dataset, steps=Steps(monotone={"x0": "increasing"})).values():
        assert (np.diff(model.risk(along)[:, 0]) >= 0).all()


def test_no_held_out_row_changes_them():
    dataset, other, rows = planted(300, missing=0.1), planted(300, seed=1), np.arange(200)
    mixed = replace(
        dataset,
        values=np.r_[dataset.values[:200], 3 * other.values[200:] % 2],
        response=np.r_[dataset.response[:200], other.response[200:]],
    )
    first, second = (fitted(each, rows) for each in (dataset, mixed))
    for name, model in first.items():
        assert model.model_dump_json() == second[name].model_dump_json()


def test_shuffled_labels_score_a_half_and_are_shrunk_to_the_prevalence():
    dataset = shuffled(planted(600))
    full = developed(dataset, ("logistic",))
    for found in develop_simpler(dataset, plan_for(dataset), full, Workers(), silent).values():
        auroc = found.result.validated["auroc"]
        assert auroc.low < 0.5 < auroc.high
        assert found.held_out.risk.std() < 0.03
        np.testing.assert_array_equal(found.held_out.row, full.held_out.row)


def test_copies_of_a_patient_are_no_more_evidence_than_the_patient():
    once = planted(300)
    copied = once.take(np.arange(300).repeat(6))
    weighted = replace(once, weight=np.full(300, 6.0))
    risks = [fitted(each)["equation"].risk(once.values) for each in (once, copied, weighted)]
    assert max(np.abs(each - risks[0]).mean() for each in risks[1:]) < 0.015


def test_weights_give_the_populations_risks(cohort):
    kept = (cohort.response == 1) | (np.arange(len(cohort)) % 4 == 0)
    cases = replace(cohort, weight=np.where(cohort.response == 1, 1.0, 4.0)).take(kept)
    for model in fitted(cases).values():
        assert model.risk(cohort.values).mean() == pytest.approx(cohort.response.mean(), abs=0.02)


def test_a_large_table_is_thinned_for_the_choice_alone(cohort, monkeypatch):
    monkeypatch.setattr(sample, "MOST_ROWS", 400)
    for model in fitted(cohort).values():
        assert model.risk(cohort.values).mean() == pytest.approx(cohort.response.mean(), abs=1e-3)
        assert error(model, cohort.values, true_risk(cohort.values)) < 0.07


def test_observed_rates_cover_every_total_with_no_small_count(models):
    few, model = planted(150, seed=2), models["points"]
    rows, total = observed_at_totals(model, few), model.score(few.values)[:, 0]
    assert len(rows) > 2
    assert [row.low for row in rows] == [0, *(row.high + 1 for row in rows[:-1])]
    assert rows[-1].high == sum(max(item.points) for item in model.items)
    for row in rows:
        seen = few.response[(total >= row.low) & (total <= row.high)]
        assert (row.patients.low, row.events.low) == (len(seen), seen.sum())
        assert min(seen.sum(), (1 - seen).sum()) >= 5
        assert row.observed.estimate == pytest.approx(seen.mean())


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.integers(20, 80), st.sampled_from([0, 0.3, 0.9]))
def test_any_small_table_gives_finite_risks_and_whole_points(seed, rows, missing):
    rng = np.random.default_rng(seed)
    values = np.c_[
        rng.lognormal(0, 3, rows), rng.integers(0, 2, rows), np.ones(rows),
        rng.poisson(0.2, rows), 1e9 + rng.normal(size=rows),
    ]  # fmt: skip
    outcome = np.r_[0, 1, values[2:, rng.integers(2)] > 0.5]
    values[rng.random(values.shape) < missing] = np.nan
    new = np.r_[values, values * [-1, 1, -1, -1, -1], np.zeros((1, 5))]
    dataset = of_numbers(values, outcome)
    first, _, *rest = dataset.schema.predictors
    predictors = (first, Variable(name="it's", kind="categorical", levels=("`", '"−')), *rest)
    schema = dataset.schema.model_copy(update={"predictors": predictors})
    models = fitted(replace(dataset, schema=schema))
    assert all(np.isfinite(model.risk(new)).all() for model in models.values())
    assert not (models["points"].score(new) % 1).any()


def test_no_knot_limit_or_cut_off_is_a_patients_measurement():
    values = np.random.default_rng(0).normal(100, 15, (30, 1))
    models = fitted(of_numbers(values, values[:, 0] > 100))
    (read,), (item,) = models["equation"].regression.inputs, models["points"].items
    stored = np.array([read.assume, *read.limits, *item.cuts])
    np.testing.assert_array_equal(stored, stored.round(1))


@given(st.floats(-1e6, 1e6), st.floats(1e-3, 1e3))
def test_a_round_number_lies_in_its_range(low, width):
    (found,) = roundest(np.array([low]), np.array([low + width]))
    assert low - 1e-6 * (1 + abs(low)) <= found <= low + width + 1e-6 * (1 + abs(low))


def test_rounding_makes_up_for_correlated_errors():
    values, precision = np.array([1.4, 1.4]), np.array([[1, 0.9], [0.9, 1]])

    def loss(whole):
        return (whole - values) @ precision @ (whole - values)

    best = min(loss(np.array(each)) for each in product(range(4), repeat=2))
    assert loss(whole_multiples(values, precision, 1.0)) == pytest.approx(best)
    assert best < loss(values.round())
