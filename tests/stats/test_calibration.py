import numpy as np
import pytest
from scipy.special import expit
from support.kinds import kind_with
from support.oracles import calibrated, from_r, reference_patients

from riskglass.learners.training import Training
from riskglass.spec.procedure import Steps
from riskglass.stats import calibration
from riskglass.stats.losses import log_losses
from riskglass.stats.uncertainty import Clusters, two_sided_p
from riskglass.training.fitting import rows_to_learn_from


@pytest.mark.parametrize("model", ["fair", "stepped", "bold"])
def test_recalibration_and_spiegelhalters_test_match_r(model):
    data, expected = reference_patients(), from_r("binary")[model]
    event, risk, patients = (
        data.y.to_numpy() == 1,
        data[model].to_numpy(),
        Clusters.independent(300),
    )
    for slope, name in [(False, "calibration_intercept"), (True, "calibration_slope")]:
        fit = calibration.recalibration(event, risk, patients, slope=slope)
        found = [fit.coefficients[-1, 0], fit.standard_errors[-1, 0]]
        assert found == pytest.approx(expected[name], abs=1e-6)
    z = calibration.spiegelhalter(event, risk, patients)
    loss = log_losses(np.where(event, risk, 1 - risk)).sum()
    found = {
        "Intercept": fit.coefficients[0, 0],
        "S:z": z,
        "S:p": two_sided_p(z),
        "D:Chi-sq": -2 * (loss + fit.null_log_likelihood),
        "U:Chi-sq": 2 * (loss + fit.log_likelihood),
    }
    assert found == pytest.approx({name: expected["val_prob"][name] for name in found}, abs=1e-6)


def test_the_correction_for_undersampling_restores_the_share_of_events():
    outcome = reference_patients().y.to_numpy()
    rows = np.arange(len(outcome))
    training = Training(
        response=outcome,
        patient=rows,
        kind=kind_with(1),
        columns=np.zeros((len(rows), 0)),
        features=(),
    )
    balanced, offset = rows_to_learn_from(training, Steps(undersample=True), 0)
    assert balanced.response.mean() == 0.5
    assert expit(offset) == pytest.approx(outcome.mean())


def test_isotonic_fit_matches_r():
    data = reference_patients()
    points = calibration.isotonic_points(data.y.to_numpy(), data.fair.to_numpy())
    assert np.interp(data.fair[:40], *points) == pytest.approx(from_r("isotonic")["fitted"])


def test_common_slope_of_two_classes_is_the_usual_slope():
    sample, patients = calibrated(300, seed=1), Clusters.independent(300)
    usual = calibration.calibration_slope(sample.response == 1, sample.risk[:, 0], patients)
    common = calibration.common_slope(
        sample.response, np.c_[1 - sample.risk, sample.risk], patients
    )
    assert common.model_dump() == pytest.approx(usual.model_dump())


def test_common_slope_recovers_overconfidence():
    sample = calibrated(5000, seed=2, classes=4)
    sharp = sample.risk**2 * [1, 3, 1, 2]
    risk = sharp / sharp.sum(axis=1, keepdims=True)
    slope = calibration.common_slope(sample.response, risk, Clusters.independent(5000))
    assert 0.45 < slope.low < 0.5 < slope.high < 0.55
