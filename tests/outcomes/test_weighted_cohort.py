"""A dataset's weights reach every estimate: a weight of 3 is three rows of the same patient.

Bins, grids and cuts are placed by the rows themselves, so predictors here take few values.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from support.oracles import cohort_of
from support.samples import built, of_numbers

from riskglass.evaluation.describe import compare_cohorts, summarise, table_one
from riskglass.evaluation.external import scored
from riskglass.evaluation.odds_ratios import odds_ratios
from riskglass.evaluation.stability import _instability
from riskglass.evaluation.subgroups import subgroups
from riskglass.explain import overview
from riskglass.explain.background import composite_background
from riskglass.explain.dependence import dependence_on, surface_of
from riskglass.explain.importance import permutation_importance
from riskglass.explain.shapley import shapley_values
from riskglass.model.riskmodel import Background
from riskglass.monitor.reference import reference_of
from riskglass.spec.procedure import Steps
from riskglass.stats.differences import design_count_test
from riskglass.stats.uncertainty import Clusters
from riskglass.training.design import learn_design
from riskglass.training.filters import least_variable, misplacement, well_clustered
from riskglass.training.fitting import rows_to_learn_from

ROWS = 600


def simulated():
    """Healthy and young patients weigh more, so an estimate that ignores weights is far off."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "age": 10.0 * rng.integers(3, 9, ROWS),
            "teeth": rng.integers(20, 26, ROWS) * 1.0,
            "smoker": rng.choice(["no", "yes"], ROWS),
        }
    )
    ill = rng.random(ROWS) < expit(0.05 * (frame.age - 55) + (frame.smoker == "yes") - 0.5)
    weight = (1 + 2 * ~ill + 2 * (frame.age < 50) + rng.integers(0, 2, ROWS)).to_numpy()
    frame.loc[rng.random(ROWS) < 0.15, "teeth"] = np.nan
    plain, copies = cohort_of(frame, ill.astype(int)), np.arange(ROWS).repeat(weight)
    repeated = cohort_of(
        frame.iloc[copies].reset_index(drop=True), plain.dataset.response[copies], patient=copies
    )
    return plain, replace(plain, dataset=replace(plain.dataset, weight=weight * 1.0)), repeated


PLAIN, WEIGHTED, REPEATED = simulated()


@pytest.fixture(scope="module")
def model():
    return built(PLAIN.dataset).model


def assert_as_repeated(estimate, *, atol=1e-9):
    plain, weighted, repeated = (np.hstack(estimate(each)) for each in (PLAIN, WEIGHTED, REPEATED))
    np.testing.assert_allclose(weighted, repeated, atol=atol)
    assert not np.allclose(plain, repeated, atol=3 * atol, equal_nan=True)


def ends(estimates):
    return [value for each in estimates for value in (each.estimate, each.low, each.high)]


def test_odds_ratios():
    assert_as_repeated(lambda cohort: ends(t.odds_ratio for t in odds_ratios(cohort).terms))


def figures(summary):
    shares = [*summary.level_shares.values(), summary.missing_share]
    return [*shares, summary.mean or 0, summary.sd or 0, *(summary.centiles or {}).values()]


def test_table_one_and_the_stored_summary():
    def table(cohort):
        return [
            [row.standardised_difference, *figures(column)]
            for row in table_one(cohort).variables
            for column in row.columns
        ]

    assert_as_repeated(table, atol=1e-6)
    assert_as_repeated(lambda c: [figures(each) for each in summarise(c).predictors], atol=1e-6)


def test_table_one_counts_people_and_tests_by_design():
    table, dataset = table_one(WEIGHTED), WEIGHTED.dataset
    smoker = dataset.values[:, 2].astype(int)
    line = next(line for line in table.lines if line.label == "yes")
    assert line.cells[0] == f"{smoker.sum()} ({dataset.mean(smoker):.0%})"
    patients = Clusters.of(dataset.patient, weight=dataset.weight)
    wanted = design_count_test(smoker, dataset.response, patients)
    assert table.variables[2].p == pytest.approx(wanted.p, rel=0.01)
    assert table.variables[0].test.startswith("Design-based")


def test_a_weighted_summary_compares_as_its_population():
    found = compare_cohorts(summarise(WEIGHTED), REPEATED).variables
    assert [row.standardised_difference for row in found] == pytest.approx([0] * 4, abs=1e-3)
    assert all(np.isnan(row.p) for row in found)


def test_a_weighted_share_does_not_tell_a_hidden_count():
    ill, rare = np.arange(200) < 100, np.isin(np.arange(200), [0, *range(100, 129)])
    cohort = cohort_of(pd.DataFrame({"sign": np.where(rare, "yes", "no")}), ill * 1)
    dataset = replace(cohort.dataset, weight=np.where(ill, 1.0, 50.0))
    everyone, controls, cases = table_one(replace(cohort, dataset=dataset)).variables[0].columns
    assert cases.levels["yes"].text == "<5"
    shown = {
        level: cases.levels[level].middle + 50 * controls.levels[level].middle
        for level in cases.levels
    }
    share = everyone.level_shares["yes"]
    assert share == pytest.approx(shown["yes"] / sum(shown.values()), abs=1e-6)
    assert share != pytest.approx(dataset.mean(rare), abs=1e-5)


def test_the_overview(model):
    def numbers(cohort):
        dataset = cohort.dataset
        line = overview.joint(dataset, 0, 1)
        bands = overview.outcome_bands(dataset, 0, model.risk(dataset.values))
        return [
            overview.histogram(dataset, 2).counts,
            [line.slope, line.intercept, line.correlation],
            overview.correlations(dataset, [0, 1, 2], most=3).coefficients.ravel(),
            [*bands.counts.ravel(), *bands.predicted.ravel()],
            [band[0].estimate for band in bands.observed],
        ]

    assert_as_repeated(numbers)


def test_dependence(model):
    def numbers(cohort):
        dataset = cohort.dataset
        options = {"patient": dataset.patient, "weight": dataset.weight, "most": 5000}
        curve = dependence_on(model, dataset.values, "age", **options)
        surface = surface_of(model, dataset.values, ("teeth", "smoker"), **options)
        return [each.ravel() for each in (curve.partial, curve.accumulated, surface.partial)]

    assert_as_repeated(numbers)


def explained(model, dataset):
    background = Background.of(PLAIN.dataset.values[:4])
    found = shapley_values(model, dataset.values, background=background)
    return replace(found, patient=dataset.patient, weight=dataset.weight)


def test_mean_importance(model):
    assert_as_repeated(lambda c: [*map(ends, explained(model, c.dataset).importance_estimates)])


def test_permutation_importance(model):
    """Shuffles are random, so only the unshuffled loss is the same to the last digit."""

    def found(cohort):
        folds = [(model, np.arange(len(cohort.dataset)))]
        return permutation_importance(folds, cohort.dataset, shuffles=60)

    assert_as_repeated(lambda cohort: [found(cohort).loss])
    assert_as_repeated(lambda cohort: found(cohort).importance, atol=0.005)


def test_subgroups(model):
    def numbers(cohort):
        found = subgroups(scored(model, cohort.dataset), cohort, columns=["smoker"])[-1]
        return [[each.estimate for each in group.measures.values()] for group in found.groups]

    assert_as_repeated(numbers, atol=1e-7)


def test_the_background_stands_for_the_population(model):
    dataset = WEIGHTED.dataset
    found = composite_background(
        model, dataset.values, dataset.patient, weight=dataset.weight, seed=0
    )
    wanted = model.risk(REPEATED.dataset.values).mean()
    assert found.weights @ model.risk(found.values)[:, 0] == pytest.approx(wanted, abs=0.01)
    assert abs(model.risk(dataset.values).mean() - wanted) > 0.03


def test_the_monitoring_reference(model):
    def numbers(cohort):
        dataset = cohort.dataset
        held_out = scored(model, dataset)
        explanation = explained(model, dataset)
        found = reference_of(
            model, dataset, risk=held_out.risk, held_out=held_out, explanation=explanation
        )
        ages, risks, effect = found.values["age"], found.risks["1"], found.attributions["age"]
        assert risks.own.below == risks.held_out.below
        age = (PLAIN if cohort is PLAIN else REPEATED).dataset.values[:, 0]
        assert ages.cuts
        assert ages.below == pytest.approx([np.mean(age < cut) for cut in ages.cuts], abs=1e-4)
        return [found.size, risks.mean, effect.mean, effect.sd]

    assert_as_repeated(numbers)


def test_instability(model):
    steeper = model.calibrator.model_copy(update={"slope": 1.5, "intercept": np.array([-0.5])})
    rebuilt = [model, model.model_copy(update={"calibrator": steeper})]

    def numbers(cohort):
        (found,) = _instability(cohort.dataset, model, rebuilt)
        return [found.overall_mape, found.overall_reclassified]

    assert_as_repeated(numbers)


def test_undersampling_balances_the_weight_and_its_offset_restores_the_prevalence():
    training = learn_design(WEIGHTED.dataset, Steps()).training(WEIGHTED.dataset)
    balanced, offset = rows_to_learn_from(training, Steps(undersample=True), 0)
    assert balanced.mean(balanced.response) == pytest.approx(0.5, abs=0.02)
    assert expit(balanced.prior + offset) == pytest.approx(REPEATED.dataset.response.mean())


def test_the_row_filters_keep_the_same_patients():
    rng = np.random.default_rng(0)
    ill = np.arange(200) % 2
    dataset = of_numbers(rng.normal(size=(200, 3)) + 0.7 * ill[:, None], ill)
    weight = rng.integers(1, 6, 200)
    both = replace(dataset, weight=weight * 1.0), dataset.take(np.arange(200).repeat(weight))
    weighted, repeated = (learn_design(each, Steps()).training(each) for each in both)
    depth = misplacement(weighted, 0.1, 0).repeat(weight)
    np.testing.assert_allclose(depth, misplacement(repeated, 0.1, 0), atol=1e-9)
    for keep in (lambda rows: least_variable(rows, 0.2), lambda rows: well_clustered(rows, 0.9, 0)):
        ours, theirs = (set(rows.patient[keep(rows)]) for rows in (weighted, repeated))
        assert ours == theirs
        assert len(ours) < 200
