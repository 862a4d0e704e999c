"""Weighted estimates and their standard errors, against R's survey package."""

import math
from dataclasses import replace

import numpy as np
import pytest
from support.oracles import PREDICTORS, from_r, held, reference_patients

from riskglass.analyses.factor_analysis import kmo
from riskglass.evaluation.curves import curves
from riskglass.evaluation.performance import measure
from riskglass.stats import calibration, differences, roc, smoothing
from riskglass.stats.logistic import fit_logistic
from riskglass.stats.losses import log_losses
from riskglass.stats.proportions import Z
from riskglass.stats.summaries import quantile
from riskglass.stats.uncertainty import Clusters, mean, ratio

DATA, EXPECTED = reference_patients(), from_r("weighted")
EVENT, RISK, WEIGHT = DATA.y.to_numpy() == 1, DATA.stepped.to_numpy(), DATA.weight.to_numpy()
CLUSTERS = Clusters.of(DATA.cluster, weight=WEIGHT)
# R multiplies every variance by clusters / (clusters - 1).
CORRECTION = math.sqrt(60 / 59)


def with_error(found):
    return [found.value, CORRECTION * math.sqrt(CLUSTERS.variance(found.influence))]


def test_means_and_ratios_have_the_linearised_errors():
    called = RISK >= 0.3
    for name, found in {
        "prevalence": mean(EVENT, CLUSTERS),
        "brier": mean((EVENT - RISK) ** 2, CLUSTERS),
        "log_loss": mean(log_losses(np.where(EVENT, RISK, 1 - RISK)), CLUSTERS),
        "observed_over_expected": ratio(EVENT, RISK, CLUSTERS),
        "sensitivity": ratio(EVENT & called, EVENT, CLUSTERS),
        "ppv": ratio(EVENT & called, called, CLUSTERS),
    }.items():
        assert with_error(found) == pytest.approx(EXPECTED[name], rel=1e-9)


def test_the_auroc_has_about_the_error_of_the_jackknife():
    value, error = with_error(roc.area(EVENT, RISK, CLUSTERS))
    assert value == pytest.approx(EXPECTED["auroc"][0], abs=1e-12)
    assert error == pytest.approx(EXPECTED["auroc"][1], rel=0.03)


def test_logistic_regression_matches_svyglm():
    fit = fit_logistic(DATA[PREDICTORS].to_numpy(), EVENT * 1, CLUSTERS)
    assert fit.coefficients[:, 0] == pytest.approx(EXPECTED["coefficients"], rel=1e-6)
    assert fit.standard_errors[:, 0] == pytest.approx(EXPECTED["errors"], rel=1e-5)
    line = calibration.recalibration(EVENT, RISK, CLUSTERS)
    found = [line.coefficients[1, 0], line.standard_errors[1, 0]]
    assert found == pytest.approx(EXPECTED["calibration_slope"], rel=1e-5)


def test_a_weighted_validation_reports_these_values():
    sample = replace(held(EVENT, RISK, patient=DATA.cluster, threshold=0.3), weight=WEIGHT)
    found = measure(sample).measures
    shared = found.keys() & EXPECTED.keys()
    assert len(shared) == 8
    assert {name: found[name].estimate for name in shared} == pytest.approx(
        {name: EXPECTED[name][0] for name in shared}, abs=1e-7
    )
    for name in ("calibration_slope", "calibration_intercept"):
        error = CORRECTION * (found[name].high - found[name].estimate) / Z
        assert 0.9999 < error / EXPECTED[name][1] < 1.4
    decision = curves(sample, seed=0).classes[0].decision
    assert decision.model[decision.thresholds == 0.2] == pytest.approx([EXPECTED["net_benefit"]])


def test_the_tests_of_a_table_one_match():
    bmi, stage = DATA.bmi.to_numpy(), DATA.stage.to_numpy()
    for name, found in {
        "means_by_stage": differences.design_mean_test(bmi, stage, CLUSTERS),
        "ranks_by_stage": differences.design_rank_test(DATA.visits.to_numpy(), stage, CLUSTERS),
        "rao_scott": differences.design_count_test(DATA.ward.factorize()[0], stage, CLUSTERS),
    }.items():
        assert [found.statistic, *found.df, found.p] == pytest.approx(EXPECTED[name], rel=1e-6)
    means = differences.design_mean_test(bmi, EVENT * 1, CLUSTERS)
    assert means.p == pytest.approx(EXPECTED["t_test_p"], rel=1e-6)
    # R gives tied rows the unweighted mean of their ranks, and corrects by the number of rows.
    ranks = differences.design_rank_test(bmi, EVENT * 1, CLUSTERS)
    assert ranks.p == pytest.approx(EXPECTED["rank_test_p"], rel=0.02)
    sd = differences.moments(bmi, Clusters.independent(300, weight=WEIGHT))[1]
    assert sd == pytest.approx(EXPECTED["sd"], rel=0.002)


def test_groups_that_cannot_be_compared_get_no_test():
    same, stage = np.full(300, 0.1), DATA.stage.to_numpy()
    assert differences.design_mean_test(same, stage, CLUSTERS) is None
    assert differences.design_rank_test(same, stage, CLUSTERS) is None
    assert differences.design_mean_test(RISK, stage * 0, CLUSTERS) is None
    assert differences.design_count_test(stage, stage * 0, CLUSTERS) is None


def test_factors_quantiles_lowess_and_the_threshold_take_weights_as_r_does():
    columns = DATA.filter(regex=r"^q\d").to_numpy()
    assert kmo(columns, CLUSTERS) == pytest.approx(EXPECTED["kmo"])
    risk, copies = DATA.fair.to_numpy(), DATA.copies.to_numpy(float)
    quartiles = quantile(DATA.bmi.to_numpy(), [0.25, 0.5, 0.75], weight=copies)
    assert quartiles == pytest.approx(EXPECTED["quartiles_of_copies"])
    threshold = roc.youden_threshold(EVENT, risk, weight=copies)
    assert threshold == pytest.approx(EXPECTED["youden_of_copies"])
    patients = Clusters.independent(300, weight=copies)
    gaps = smoothing.gaps(smoothing.smooth(EVENT, risk, patients), risk, patients, seed=0)
    found = [gaps.ici.estimate, gaps.e50, gaps.e90, gaps.emax]
    assert found == pytest.approx(EXPECTED["lowess_of_copies"], abs=1e-6)
