"""A whole-number weight is that many rows of the same patient, in every estimator."""

import importlib
import inspect
import pkgutil
from dataclasses import dataclass, fields, is_dataclass, replace
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel
from scipy.special import expit
from support.oracles import BINARY, STAGES, calibrated, repeated

import riskglass.stats
from riskglass.analyses import factor_analysis as factors
from riskglass.analyses.screening import by_run, trade_off
from riskglass.core.records import Estimate
from riskglass.evaluation.curves import curves
from riskglass.evaluation.performance import compare, measure
from riskglass.outcomes.views import patients_of
from riskglass.stats import (
    calibration,
    classification,
    concordance,
    cox,
    differences,
    logistic,
    losses,
    proportional_odds,
    roc,
    smoothing,
    splines,
    summaries,
    survival,
    uncertainty,
)
from riskglass.stats.survival import CensoredClusters
from riskglass.stats.uncertainty import Clusters, Statistic


@dataclass(frozen=True)
class Rows:
    """Simulated rows, with a yes/no outcome and one of four classes."""

    patient: np.ndarray
    fold: np.ndarray
    event: np.ndarray
    risk: np.ndarray
    stage: np.ndarray
    risks: np.ndarray
    columns: np.ndarray
    weight: np.ndarray

    @property
    def patients(self):
        return Clusters.of(self.patient, weight=self.weight)

    @property
    def outcome(self):
        return self.event.astype(int)

    @property
    def called(self):
        return self.risks.argmax(axis=1)

    @property
    def ends(self):
        """Times with ties, and a status of censored, event or competing."""
        return np.abs(self.columns[:, 0]).round(1), self.stage % 3

    def copied(self):
        copies = self.weight.astype(int)
        arrays = {f.name: getattr(self, f.name).repeat(copies, axis=0) for f in fields(self)}
        return Rows(**arrays | {"weight": np.ones(copies.sum())})


def simulated(seed, *, visits):
    """Events weigh more, so an estimator that ignores weights is far off. Some rows weigh 0."""
    two, four = (calibrated(200, seed=seed, visits=visits, folds=3, classes=k) for k in (2, 4))
    rng = np.random.default_rng(seed + 1)
    rows, risk = len(two.row), two.risk[:, 0].round(2).clip(0.01, 0.99)
    columns = np.log(risk)[:, None] + rng.normal(size=(rows, 4))
    weight = rng.integers(0, 3 + 3 * two.response) * 1.0
    return Rows(
        two.patient, two.fold, two.response == 1, risk, four.response, four.risk, columns, weight
    )


def of_risks(estimator):
    return lambda r: estimator(r.event, r.risk, r.patients)


def of_classes(estimator):
    return lambda r: estimator(r.stage, r.risks, r.patients)


def area(r):
    return roc.area(r.event, r.risk, r.patients, fold=r.fold)


def fitted(r):
    return logistic.fit_logistic(r.columns, r.stage, r.patients)


def smooth(r):
    curve = smoothing.smooth(r.event, r.risk, r.patients)
    return curve.anchors, curve.rates, curve.covariance, curve.mass


def of_ends(estimator):
    return lambda r: estimator(*r.ends, weight=r.weight)


def censored_mean(r):
    patients = CensoredClusters.at_horizon(*r.ends, r.patients, horizon=1.5, score=r.risk)
    found = uncertainty.mean(r.event, patients)
    return found.value, patients.variance(found.influence)


def net_benefits(r):
    patients = CensoredClusters.at_horizon(*r.ends, r.patients, horizon=1.5)
    return [survival.vickers_net_benefit(r.risk >= cut, cut, patients) for cut in (0.1, 0.3)]


def with_breslow_ties(estimator):
    """Copies of a row are tied, and Efron's method tells tied rows from one heavy row, as in R."""

    def breslow(function):
        return lambda *args, **options: function(*args, **options | {"ties": "breslow"})

    def case(r):
        patients = CensoredClusters.at_horizon(*r.ends, r.patients, horizon=1.5)
        with patch.multiple(
            calibration, fit_cox=breslow(cox.fit_cox), RiskSets=breslow(cox.RiskSets)
        ):
            return estimator(r.risk, patients)

    return case


CASES = {
    concordance.concordance: lambda r: concordance.concordance(
        *r.ends, r.risk, r.patients, horizon=1.5, uno=True, fold=r.fold
    ),
    cox.fit_cox: lambda r: cox.fit_cox(r.columns[:, 1:], *r.ends, r.patients, ties="breslow"),
    cox.proportional_hazards: lambda r: cox.proportional_hazards(
        r.columns[:, 1:], *r.ends, [[0], [1, 2]], patients=r.patients, ties="breslow"
    ),
    cox.ridge_path: lambda r: cox.ridge_path(
        r.columns[:, 1:], cox.RiskSets(*r.ends, r.weight), [9]
    ),
    cox.censoring_score: lambda r: np.average(
        cox.censoring_score(r.stage[:, None] % 3 * 1.0, *r.ends, horizon=9, weight=r.weight) ** 2,
        weights=r.weight,
    ),
    losses.scaled_brier: of_risks(losses.scaled_brier),
    survival.aalen_johansen: of_ends(survival.aalen_johansen),
    survival.censoring: censored_mean,
    survival.kaplan_meier: of_ends(survival.kaplan_meier),
    survival.median_follow_up: lambda r: survival.median_follow_up(
        np.abs(r.columns[:, 0]), 1 - r.outcome, weight=r.weight
    ),
    survival.reverse_kaplan_meier: of_ends(survival.reverse_kaplan_meier),
    survival.vickers_net_benefit: net_benefits,
    calibration.calibration_intercept: of_risks(calibration.calibration_intercept),
    calibration.calibration_slope: of_risks(calibration.calibration_slope),
    calibration.cox_slope: with_breslow_ties(calibration.cox_slope),
    calibration.spline_ici: with_breslow_ties(calibration.spline_ici),
    proportional_odds.ridge_path: lambda r: proportional_odds.ridge_path(
        r.columns, r.stage, r.weight, [9]
    ),
    calibration.common_slope: of_classes(calibration.common_slope),
    calibration.isotonic_points: lambda r: calibration.isotonic_points(
        r.event, r.risk, weight=r.weight
    ),
    calibration.observed_over_expected: of_risks(calibration.observed_over_expected),
    calibration.recalibration: of_risks(calibration.recalibration),
    calibration.spiegelhalter: of_risks(calibration.spiegelhalter),
    classification.all_classes: lambda r: classification.all_classes(
        r.stage, r.called, r.patients, classes=4
    ),
    classification.weighted_kappa: lambda r: classification.weighted_kappa(
        r.stage, r.called, r.patients, classes=4
    ),
    classification.confusion: lambda r: classification.confusion(
        r.stage, r.called, r.patients, classes=4
    ),
    classification.one_class: lambda r: classification.one_class(r.event, r.risk > 0.3, r.patients),
    factors.confirm: lambda r: factors.confirm(r.columns, [range(4)], r.patients),
    differences.design_count_test: lambda r: differences.design_count_test(
        r.stage, r.outcome, r.patients
    ),
    differences.design_mean_test: lambda r: differences.design_mean_test(
        r.risk, r.stage, r.patients
    ),
    differences.design_rank_test: lambda r: differences.design_rank_test(
        r.risk, r.stage, r.patients
    ),
    differences.moments: lambda r: differences.moments(r.risk, r.patients),
    factors.bartlett: lambda r: factors.bartlett(r.columns, r.patients),
    factors.correlation_matrix: lambda r: factors.correlation_matrix(r.columns, r.patients),
    factors.factor_analysis: lambda r: factors.factor_analysis(r.columns, r.patients, factors=1),
    factors.kmo: lambda r: factors.kmo(r.columns, r.patients),
    logistic.backward_wald: lambda r: logistic.backward_wald(
        r.columns, r.outcome, [[0], [1], [2, 3]], r.patients
    ),
    logistic.fit_logistic: fitted,
    losses.brier: lambda r: losses.brier((r.event - r.risk) ** 2, r.patients),
    losses.log_loss: lambda r: losses.log_loss(-np.log(r.risk), r.patients),
    roc.area: area,
    roc.area_interval: lambda r: roc.area_interval(area(r), r.patients),
    roc.hand_till: lambda r: roc.hand_till(r.stage, r.risks, r.patients, fold=r.fold),
    roc.micro_area: lambda r: roc.micro_area(r.stage, r.risks, r.patients, fold=r.fold),
    roc.sensitivities: lambda r: roc.sensitivities(
        r.event, r.risk, np.arange(9) / 8.1, fold=r.fold, weight=r.weight
    ),
    roc.youden_threshold: lambda r: roc.youden_threshold(r.event, r.risk, weight=r.weight),
    smoothing.gaps: lambda r: smoothing.gaps(
        smoothing.smooth(r.event, r.risk, r.patients), r.risk, r.patients, seed=0
    ),
    smoothing.smooth: smooth,
    splines.restricted_cubic: lambda r: (
        r.weight @ splines.restricted_cubic(r.columns[:, 0], 4, weight=r.weight)
    ),
    uncertainty.mean: lambda r: uncertainty.mean(r.risk, r.patients),
    summaries.quantile: lambda r: summaries.quantile(
        r.columns[:, 0], [0, 0.1, 0.5, 0.77, 1], weight=r.weight
    ),
    summaries.mean_and_sd: lambda r: summaries.mean_and_sd(r.risk, weight=r.weight),
    summaries.mean_and_variance: lambda r: summaries.mean_and_variance(r.columns, weight=r.weight),
    summaries.shared_quantiles: lambda r: summaries.shared_quantiles(
        r.columns[:, 0], r.patients.number, [0.3, 0.5], weight=r.weight
    ),
    uncertainty.ratio: of_risks(uncertainty.ratio),
    uncertainty.share: lambda r: uncertainty.share(r.event, r.risk > 0.3, r.patients),
}

# These work on each row alone or on summaries, so they have no rows to weigh.
NOT_ESTIMATORS = {
    "calibration": "log_odds",
    "classification": "kappa macro_f1 matthews",
    "differences": "largest mean_difference pairs share_difference t_test",
    "likelihood_ratio": "likelihood_ratio",
    "likelihoods": "products",
    "logistic": "log_shares maximise repeats_earlier",
    "losses": "log_losses",
    "meta_analysis": "random_effects",
    "optimism": "corrected_by patient_resamples",
    "proportional_odds": "log_probabilities log_widths",
    "proportions": "clopper_pearson wilson",
    "roc": "expected_variance mean_area",
    "rounding": "roundest significant whole_multiples",
    "rubin": "pool",
    "samplesize": "beta_scores for_auroc for_observed_over_expected for_optimism for_overall_risk "
    "for_overfitting for_overfitting_of_pairs for_share for_share_above for_slope "
    "for_time_to_event largest_r2 largest_r2_of_rate normal_scores r2_from_auroc "
    "r2_from_concordance r2_from_nagelkerke scores_from_auroc",
    "stepwise": "stepwise",
    "uncertainty": "as_counts average difference holm mapped membership on_log_scale "
    "on_logit_scale t_widening two_sided_p wald",
}
# Classical tests, for independent rows of equal weight. The design-based tests stand in for them.
UNWEIGHTED = {
    differences.chi_squared, differences.count_test, differences.fisher, differences.is_skewed,
    differences.mean_test, differences.rank_test, differences.shapiro,
}  # fmt: skip


def test_every_function_in_stats_has_a_case_or_is_no_estimator():
    for found in pkgutil.iter_modules(riskglass.stats.__path__):
        module = importlib.import_module(f"riskglass.stats.{found.name}")
        without_case = {
            name: function
            for name, function in inspect.getmembers(module, inspect.isfunction)
            if function.__module__ == module.__name__
            and name[0] != "_"
            and function not in {*CASES, *UNWEIGHTED}
        }
        assert sorted(without_case) == NOT_ESTIMATORS.get(found.name, "").split()
        for function in without_case.values():
            assert not {"patients", "weight"} & set(inspect.signature(function).parameters)


def leaves(found, patients):
    """Every number and interval in a result. Influence values give way to their variance."""
    if isinstance(found, Statistic):
        found = vars(found) | {"influence": patients.variance(found.influence)}
    elif isinstance(found, Estimate):
        return [found]
    elif is_dataclass(found) or isinstance(found, BaseModel):
        # The first is infinite without a survey design, and the second is only kept with weights.
        found = {k: each for k, each in vars(found).items() if k not in ("design_df", "counts")}
    if isinstance(found, dict | tuple | list):
        parts = found.values() if isinstance(found, dict) else found
        return [leaf for part in parts for leaf in leaves(part, patients)]
    return [] if found is None or isinstance(found, str) else np.ravel(found).astype(float).tolist()


def numbers(found, patients=None):
    """Rows of estimate, low and high; a plain number is all three."""
    return np.array(
        [
            list(vars(leaf).values()) if isinstance(leaf, Estimate) else [leaf] * 3
            for leaf in leaves(found, patients)
        ]
    )


def results(estimator, rows):
    return numbers(CASES[estimator](rows), rows.patients)


def assert_same(found, expected, *, tolerance=1e-7):
    assert np.isfinite(expected).all()
    np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance)


every_estimator = pytest.mark.parametrize("estimator", CASES, ids=lambda each: each.__name__)
# These stop at a numerical optimum.
TOLERANCE = {factors.confirm: 1e-4, factors.factor_analysis: 1e-5}


@every_estimator
@settings(max_examples=3)
@given(seed=st.integers(0, 9999))
def test_weights_give_the_estimates_variances_and_intervals_of_repeated_rows(estimator, seed):
    rows = simulated(seed, visits=6)
    weighted, copied = results(estimator, rows), results(estimator, rows.copied())
    assert_same(weighted, copied, tolerance=TOLERANCE.get(estimator, 1e-7))


@every_estimator
def test_each_case_would_notice_weights_being_ignored(estimator):
    rows = simulated(3, visits=1)
    ignored = results(estimator, replace(rows, weight=np.ones(len(rows.weight))))
    weighted = results(estimator, rows)
    assert ignored.shape != weighted.shape or not np.allclose(ignored[:, 0], weighted[:, 0])


@every_estimator
@settings(max_examples=3)
@given(seed=st.integers(0, 9999))
def test_with_one_row_each_an_interval_is_never_narrower_than_that_of_copies(estimator, seed):
    """An interval is also kept as wide as independent rows imply, and copies pass for more rows."""
    rows = simulated(seed, visits=1)
    weighted, copied = results(estimator, rows), results(estimator, rows.copied())
    if estimator is calibration.spiegelhalter:
        assert abs(weighted[0, 0]) <= abs(copied[0, 0]) + 1e-9
        return
    assert_same(weighted[:, 0], copied[:, 0], tolerance=TOLERANCE.get(estimator, 1e-7))
    widening = np.diff(weighted[:, 1:]) - np.diff(copied[:, 1:])
    assert widening.min() > -1e-7


def weighted_and_copied(seed, classes):
    once = calibrated(200, seed=seed, visits=6, folds=3, classes=classes)
    copies = np.random.default_rng(seed).integers(0, 3 + 3 * (once.response == 1))
    copied = once.take(once.row.repeat(copies))
    copied = replace(copied, row=np.arange(copies.sum()))
    twice = replace(repeated(once, 2), weight=np.tile(copies * 1.0, 2))
    return twice, repeated(copied, 2)


def measured(held_out):
    """All that validation reports, but for counts of rows and groups of equally many patients."""
    found, drawn = measure(held_out), curves(held_out, seed=0)
    other = replace(held_out, risk=expit(np.log(held_out.risk) + np.sin(held_out.patient)[:, None]))
    first = drawn.classes[0]
    return numbers(
        [
            [found.measures, found.by_class, found.confusion / found.rows],
            [first.roc, first.decision.model[:40], first.decision.treat_all, first.thresholds[:4]],
            [drawn.micro_roc, drawn.macro_roc, compare(held_out, other)],
            None if held_out.outcome.binary else [trade_off(held_out, 2), by_run(held_out)],
        ]
    )


@pytest.mark.parametrize("outcome", [BINARY, STAGES], ids=["binary", "stages"])
def test_validation_takes_the_weights_of_held_out_rows(outcome):
    weighted, copied = weighted_and_copied(0, len(outcome.levels))
    ours, theirs = measured(weighted), measured(copied)
    assert_same(ours[:, 0], theirs[:, 0])
    assert_same(ours, theirs, tolerance=1e-3)
    assert measure(weighted).rows == 1200


@pytest.mark.parametrize("unit", [1e-4, 1e4])
@pytest.mark.parametrize("outcome", [BINARY, STAGES], ids=["binary", "stages"])
def test_equal_weights_of_any_size_change_nothing_in_a_small_study(outcome, unit):
    plain = calibrated(40, seed=1, folds=2, classes=len(outcome.levels))
    weighted = replace(plain, weight=np.full(40, unit))
    assert_same(numbers(measure(weighted)), numbers(measure(plain)))
    ours, theirs = (curves(each, seed=0).classes[0] for each in (weighted, plain))
    # Lowess rounds its span down to whole rows, and a quantile lies between two.
    assert_same(numbers(ours.calibration.low), numbers(theirs.calibration.low), tolerance=0.03)
    assert_same(numbers(ours.calibration.groups), numbers(theirs.calibration.groups))
    assert_same(numbers(ours.roc), numbers(theirs.roc))


def test_weighting_cases_down_costs_sensitivity_no_precision():
    plain = calibrated(300, seed=2)
    weighted = replace(plain, weight=np.where(plain.response, 0.02, 1))
    ours, theirs = (measure(each).measures for each in (weighted, plain))
    for name in ("sensitivity", "specificity", "auroc"):
        assert_same(numbers(ours[name]), numbers(theirs[name]))
    assert ours["ppv"].high < 0.1 < theirs["ppv"].low
    # The odds of a positive call's being right are a ratio of two counts.
    right, wrong = measure(plain).confusion[::-1, 1]
    spread = np.log(ours["ppv"].high / ours["ppv"].low)
    assert spread == pytest.approx(2 * 1.96 * np.sqrt(1 / right + 1 / wrong), rel=0.05)


def test_a_heavy_patient_is_still_one_patient_in_what_is_shared():
    sample = calibrated(12, seed=0)
    heavy = replace(sample, weight=np.r_[np.full(4, 1000.0), np.zeros(8)])
    found = curves(heavy, seed=0).classes[0]
    assert patients_of(heavy).count(np.ones(12, dtype=bool)) == 4
    assert (found.calibration.groups, len(found.calibration.risk)) == ((), 0)
    assert not np.r_[found.distribution.events, found.distribution.others].any()
    assert np.isnan(found.decision.model[0])
