"""Time-to-event statistics against R, brute force and a known truth."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support.oracles import REFERENCE, from_r, oracle, reference_patients

from riskglass.evaluation.curves import calibration_curve
from riskglass.evaluation.decisions import threshold_table
from riskglass.stats import calibration, losses, roc, samplesize, survival
from riskglass.stats.concordance import concordance
from riskglass.stats.cox import RiskSets, censoring_score, fit_cox, proportional_hazards, ridge_path
from riskglass.stats.survival import CensoredClusters
from riskglass.stats.uncertainty import Clusters, mean

R = from_r("survival")
PATIENTS = reference_patients()
TIME, STATUS = (each.to_numpy() for _, each in pd.read_csv(REFERENCE / "followup.csv").items())
ONE_CAUSE = STATUS % 2
COLUMNS = PATIENTS[["age", "bmi", "smoker"]].to_numpy(float)
EACH = Clusters.independent(len(TIME))


def error(statistic, patients):
    return patients.variance(statistic.influence) ** 0.5


@pytest.mark.parametrize("case", ["efron", "breslow", "weighted"])
def test_cox_regression_agrees_with_r(case):
    weighted = Clusters.of(PATIENTS.cluster.to_numpy(), weight=PATIENTS.weight.to_numpy())
    patients, ties = (weighted, "efron") if case == "weighted" else (None, case)
    fit = fit_cox(COLUMNS, TIME, ONE_CAUSE, patients, ties=ties)
    assert_allclose(fit.coefficients, R[case]["coefficients"], rtol=1e-6)
    assert_allclose(fit.standard_errors, R[case]["errors"], rtol=1e-5)


def test_the_test_of_proportional_hazards_agrees_with_r():
    tests = proportional_hazards(COLUMNS, TIME, ONE_CAUSE, [[0], [1], [2]])
    assert_allclose([each.chi_squared for each in tests], R["proportional_hazards"], rtol=1e-5)


@pytest.mark.parametrize("design", ["weighted", "repeated"])
def test_proportional_hazards_are_seldom_denied_for_weights_or_repeated_rows(design):
    rng, p = np.random.default_rng(0), []
    rows = np.arange(200).repeat(4 if design == "repeated" else 1)
    for _ in range(100):
        x = rng.normal(size=(200, 1))
        time, status = rng.exponential(np.exp(-x[:, 0])), rng.integers(0, 2, 200)
        weight = rng.uniform(1, 20, len(rows)) if design == "weighted" else None
        patients = Clusters.of(rows, weight=weight)
        p += proportional_hazards(x[rows], time[rows], status[rows], [], patients=patients)
    assert np.mean([each.p < 0.05 for each in p]) <= 0.11
    assert 0.35 < np.mean([each.p < 0.5 for each in p]) < 0.65


def test_curves_agree_with_r_and_weights_give_the_same_incidence_and_error():
    times = np.array([1.0, 3, 5])
    assert_allclose(survival.kaplan_meier(TIME, STATUS).at(times), R["event_free"])
    assert_allclose(survival.aalen_johansen(TIME, STATUS).at(times), R["incidence"])
    for horizon, risk, spread in zip(times, R["incidence"], R["incidence_errors"], strict=True):
        patients = CensoredClusters.at_horizon(TIME, STATUS, EACH, horizon=horizon)
        found = mean((STATUS == 1) & (horizon >= TIME), patients)
        assert_allclose([found.value, error(found, patients)], [risk, spread])


@pytest.mark.parametrize("name", ["harrell", "uno"])
def test_concordance_agrees_with_r(name):
    risk = PATIENTS.stepped.to_numpy()
    found = concordance(TIME, ONE_CAUSE, risk, EACH, horizon=5, uno=name == "uno")
    assert_allclose([found.value, error(found, EACH)], R[name], rtol=1e-6)


def test_concordance_with_competing_events_and_folds_counts_every_pair():
    risk, fold = PATIENTS.stepped.to_numpy(), np.arange(len(TIME)) % 3
    case = (STATUS == 1) & (TIME <= 5)
    later = (TIME[:, None] < TIME) | ((TIME[:, None] == TIME) & ~case)
    pairs = case[:, None] & (later | (STATUS == 2)) & (fold[:, None] == fold)
    expected = ((np.sign(risk[:, None] - risk) + 1) / 2)[pairs].mean()
    found = concordance(TIME, STATUS, risk, EACH, horizon=5, fold=fold)
    assert found.value == pytest.approx(expected)


def test_a_penalty_shrinks_and_a_direction_holds_a_coefficient_at_zero():
    columns, sets = (COLUMNS - COLUMNS.mean(0)) / COLUMNS.std(0), RiskSets(TIME, ONE_CAUSE)
    firm, free = ridge_path(columns, sets, [100, 1e-6])
    assert_allclose(free / COLUMNS.std(0), R["breslow"]["coefficients"], atol=1e-3)
    assert_allclose(sets.at(columns @ firm).gradient(columns), 100 * firm, atol=0.05)
    assert ridge_path(columns, sets, [1], direction=np.array([-1, 0, 0]))[0][0] == 0


def test_a_model_of_censoring_removes_the_bias_of_censoring_that_depends_on_risk():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(20_000, 2))
    event, loss = (rng.exponential(np.exp(-slope * x[:, 0]) * 8) for slope in (1, 0.8))
    time, status = np.minimum(event, loss), (event < loss).astype(int)
    score = censoring_score(x, time, status, horizon=5)
    plain, modelled = (
        np.average(
            (time <= 5) & (status == 1),
            weights=survival.censoring(time, status, horizon=5, score=each).weights,
        )
        - np.mean(event <= 5)
        for each in (None, score)
    )
    assert plain < -0.03
    assert abs(modelled) < 0.01
    assert censoring_score(x[:, 1:], time, status, horizon=5) is None


def leaving_early(rows):
    """Patients at high risk tend to leave in the first year, and after that all leave alike."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, 1))
    event, early = rng.exponential(20 / np.exp(0.8 * x[:, 0])), rng.logistic(1, 1, rows) < x[:, 0]
    loss = np.where(early, rng.random(rows), rng.uniform(2, 10, rows))
    time, status = np.minimum(event, loss), (event < loss).astype(int)
    return x[:, 0], event <= 5, time, status, censoring_score(x, time, status, horizon=5)


def test_hazards_of_censoring_need_not_be_proportional():
    risk, truth, time, status, score = leaving_early(30_000)
    each, event = Clusters.independent(len(time)), (status == 1) & (time <= 5)
    patients = CensoredClusters.at_horizon(time, status, each, horizon=5, score=score)
    assert mean(event, patients).value == pytest.approx(truth.mean(), abs=0.008)
    area = roc.area(event, risk, patients).value
    assert area == pytest.approx(roc.area(truth, risk, each).value, abs=0.01)


def test_the_error_with_a_model_of_censoring_is_the_jackknifes():
    _, _, time, status, score = leaving_early(400)
    score, event = np.sign(score), (status == 1) & (time <= 5)

    def incidence(weight):
        found = survival.censoring(time, status, horizon=5, weight=weight, score=score)
        return np.average(event, weights=weight * found.weights)

    without = [incidence(1.0 - row) for row in np.eye(400)]
    each = Clusters.independent(400)
    patients = CensoredClusters.at_horizon(time, status, each, horizon=5, score=score)
    assert len(patients.censoring.starts) > 0
    assert error(mean(event, patients), patients) == pytest.approx(20 * np.std(without), rel=0.1)


def test_sample_size_agrees_with_the_example_of_pmsampsize():
    needs = samplesize.for_time_to_event(30, 0.051, rate=0.065, mean_follow_up=2.07, horizon=2)
    assert needs[:2] == (5143, 1039)


def published(shared, name):
    frame = pd.read_csv(shared / "reference" / "oracles" / f"{name}_predictions.csv")
    return frame.years.to_numpy(), frame.status.to_numpy(), frame.risk.to_numpy()


@pytest.mark.parametrize(("key", "name"), [("one_event", "followup"), ("competing", "competing")])
def test_measures_at_the_horizon_agree_with_the_published_tutorials(shared, key, name):
    expected, (time, status, risk) = oracle(shared, "followup")[key], published(shared, name)
    patients = CensoredClusters.at_horizon(time, status, Clusters.independent(len(time)), horizon=5)
    event, (auc, *_), brier = (status == 1) & (time <= 5), expected["auc"], expected["brier"][1]
    area, loss = roc.area(event, risk, patients), mean((event - risk) ** 2, patients)
    scaled = losses.scaled_brier(event, risk, patients).estimate
    assert_allclose([area.value, loss.value, scaled], [auc["AUC"], brier["Brier"], brier["IPA"]])
    errors = [error(area, patients), error(loss, patients)]
    assert_allclose(errors, [auc["se"], brier["se"]], rtol=0.02)
    assert_allclose(mean(event, patients).value / risk.mean(), expected["observed_over_expected"])
    for threshold, benefit in map(dict.values, expected["decision_curve"]):
        found = survival.vickers_net_benefit(risk >= threshold, threshold, patients)
        assert_allclose(found, benefit)
    row = threshold_table(event, risk, patients, chosen=np.full(len(risk), 0.3))
    reported = next(each.vickers_net_benefit for each in row if each.chosen)
    assert_allclose(reported / 1000, expected["decision_curve"][2]["net_benefit"])


def test_concordance_and_slope_agree_with_the_published_tutorial(shared):
    expected = oracle(shared, "followup")["one_event"]
    time, status, risk = published(shared, "followup")
    each = Clusters.independent(len(time))
    assert_allclose(
        survival.median_follow_up(time, status), expected["median_follow_up_reverse_km"]
    )
    for name in ("harrell_c", "uno_c"):
        found = concordance(time, status, risk, each, horizon=5, uno=name == "uno_c")
        assert_allclose([found.value, error(found, each)], [*expected[name].values()], rtol=1e-6)
    patients = CensoredClusters.at_horizon(time, status, each, horizon=5)
    curve = calibration_curve((status == 1) & (time <= 5), risk, patients, seed=0)
    slope, (value, spread) = curve.cox_slope, expected["calibration_slope"].values()
    assert_allclose(slope.estimate, value["cll"], rtol=1e-6)
    assert_allclose((slope.high - slope.low) / 2 / 1.959964, spread["cll"], rtol=1e-5)
    assert_allclose(curve.spline_ici, expected["ici_rcs3"], atol=1e-4)


@pytest.mark.parametrize("slope", [1.0, 0.5])
def test_the_cox_slope_and_spline_ici_find_a_known_miscalibration(slope):
    rng = np.random.default_rng(0)
    score = rng.normal(-1, 1, 10_000)
    event, loss = rng.exponential(5 / np.exp(slope * score)), rng.exponential(8, len(score))
    time, status = np.minimum(event, loss), (event < loss).astype(int)
    patients = CensoredClusters.at_horizon(time, status, Clusters.independent(10_000), horizon=5)
    risk, truth = (-np.expm1(-np.exp(each * score)) for each in (1, slope))
    assert calibration.cox_slope(risk, patients).estimate == pytest.approx(slope, abs=0.05)
    gap = np.abs(risk - truth).mean()
    assert calibration.spline_ici(risk, patients) == pytest.approx(gap, abs=0.012)
    assert np.isnan(calibration.spline_ici(risk * 0 + 0.3, patients))


def test_fine_gray_agrees_with_the_published_tutorial(shared):
    expected = oracle(shared, "followup")["competing"]["fine_gray"]
    d = pd.read_csv(shared / "data" / "followup" / "breast_competing_train.csv")
    columns = np.c_[d.age, d["size"], d.ncat == "positive", d.hr_status == "ER-/PR-"].astype(float)
    status = (d.status == "recurrence") + 2 * (d.status == "death")
    fit = fit_cox(columns, d.years.to_numpy(), status.to_numpy(), ties="breslow")
    assert_allclose(fit.coefficients, [*expected["coefficient"].values()], atol=1e-4)
    assert_allclose(fit.standard_errors, expected["se"], rtol=0.02)
