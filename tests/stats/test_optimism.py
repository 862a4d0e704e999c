import numpy as np
import pytest
from support.oracles import PREDICTORS, from_r, held, reference_patients

from riskglass.evaluation.development import optimism_of
from riskglass.evaluation.performance import point_estimates
from riskglass.stats.logistic import backward_wald, fit_logistic
from riskglass.stats.optimism import corrected_by, patient_resamples


@pytest.mark.parametrize("model", ["full", "backward"])
def test_corrected_measures_match_rms(model):
    data, expected = reference_patients(), from_r("logistic")
    columns, outcome = data[PREDICTORS].to_numpy(), data.y.to_numpy()

    def fit(rows):
        if model == "full":
            return fit_logistic(columns[rows], outcome[rows]).class_risks(columns)[:, 1:]
        chosen = backward_wald(columns[rows], outcome[rows], [[column] for column in range(5)])
        return chosen.fit.class_risks(columns[:, chosen.columns])[:, 1:]

    everyone = np.arange(len(outcome))
    drawn = patient_resamples(everyone, resamples=100, seed=0)
    optimisms = [optimism_of(held(outcome, fit(rows)), rows) for rows in drawn]
    found = corrected_by(point_estimates(held(outcome, fit(everyone))), optimisms)
    if model == "full":
        assert found["auroc"].apparent == pytest.approx(expected["apparent_auroc"])
    for name, spread in expected["bootstrap"][model].items():
        assert found[name].corrected == pytest.approx(spread["mean"], abs=4 * spread["sd"])


def test_a_patient_is_drawn_with_all_their_rows():
    patient = np.array([7, 3, 7, 9, 3, 7, 1])
    drawn = [
        np.bincount(rows, minlength=7) for rows in patient_resamples(patient, resamples=20, seed=0)
    ]
    assert all(t[0] == t[2] == t[5] and t[1] == t[4] and t[[0, 1, 3, 6]].sum() == 4 for t in drawn)
    assert len({tuple(times) for times in drawn}) > 5
