import numpy as np
import pytest
from scipy.special import expit, logit
from support.oracles import calibrated, oracle, oracle_input

from riskglass.core.settings.procedure import Steps
from riskglass.learners.training import Training
from riskglass.search.fitting import rows_to_learn_from
from riskglass.stats import calibration
from riskglass.stats.losses import log_losses
from riskglass.stats.uncertainty import Patients, two_sided_p


@pytest.fixture(scope="module")
def reference(shared):
    return oracle_input(shared, "binary_predictions"), oracle(shared, "binary_metrics")


def assert_matches_val_prob(event, risk, expected):
    rows = len(event)
    fit = calibration.recalibration(event, risk)
    z = calibration.spiegelhalter(event, risk, Patients.independent(rows))
    loss = log_losses(event * 1, risk[:, None]).mean()
    gained = -2 * (rows * loss + fit.null_log_likelihood)
    unreliable = 2 * (rows * loss + fit.log_likelihood)
    found = {
        "Intercept": fit.coefficients[0, 0],
        "Slope": fit.coefficients[1, 0],
        "S:z": z,
        "S:p": two_sided_p(z),
        "D:Chi-sq": gained,
        "D": (gained - 1) / rows,
        "U:Chi-sq": unreliable,
        "U": (unreliable - 2) / rows,
        "U:p": np.exp(-unreliable / 2),
        "Q": (gained - unreliable + 1) / rows,
    }
    assert found == pytest.approx({name: expected[name] for name in found}, abs=1e-6)


def test_recalibration_matches_r(reference):
    data, expected = reference
    event = data.y.to_numpy() == 1
    for name, model in expected["models"].items():
        risk = data[name].to_numpy()
        assert_matches_val_prob(event, risk, model["val_prob"])
        for slope, key in [(True, "joint_recalibration"), (False, "calibration_in_the_large")]:
            fit = calibration.recalibration(event, risk, slope=slope)
            found = np.c_[fit.coefficients, fit.standard_errors].ravel()
            assert found == pytest.approx(list(model[key].values()), abs=1e-6)


def test_undersampling_correction_matches_r(shared, reference):
    data, expected = reference[0], reference[1]["undersampling_correction"]
    outcome = oracle_input(shared, "pima").query("part == 'train'").y.to_numpy()
    training = Training(np.zeros((len(outcome), 0)), outcome, 2, ())
    balanced, offset = rows_to_learn_from(training, Steps(undersample=True), 0)
    assert balanced.outcome.mean() == 0.5
    risk = expit(logit(data.p_undersampled.to_numpy()) + offset)
    assert [*risk[:5], risk.mean()] == pytest.approx(
        [*expected["first_five"], expected["mean_after"]], abs=1e-6
    )
    assert_matches_val_prob(data.y.to_numpy() == 1, risk, expected["val_prob_after"])


def test_isotonic_fit_matches_r(reference):
    data, expected = reference[0], reference[1]["isotonic"]
    points = calibration.isotonic_points(data.y.to_numpy(), data.p_logistic.to_numpy())
    fitted = np.interp(data.p_logistic, *points)
    assert fitted[:10] == pytest.approx(expected["first_ten"], abs=1e-6)
    assert np.mean((data.y - fitted) ** 2) == pytest.approx(expected["brier"], abs=1e-6)


def test_common_slope_of_two_classes_is_the_usual_slope():
    sample, patients = calibrated(300, seed=1), Patients.independent(300)
    usual = calibration.calibration_slope(sample.outcome == 1, sample.risk[:, 0], patients)
    common = calibration.common_slope(sample.outcome, np.c_[1 - sample.risk, sample.risk], patients)
    assert common.model_dump() == pytest.approx(usual.model_dump())


def test_common_slope_recovers_overconfidence():
    sample = calibrated(5000, seed=2, classes=4)
    sharp = sample.risk**2 * [1, 3, 1, 2]
    risk = sharp / sharp.sum(axis=1, keepdims=True)
    slope = calibration.common_slope(sample.outcome, risk, Patients.independent(5000))
    assert 0.45 < slope.low < 0.5 < slope.high < 0.55
