import numpy as np
import pytest
from support.oracles import calibrated, oracle, oracle_input

from riskglass.stats import smoothing
from riskglass.stats.uncertainty import Patients

SMOOTHERS = {
    "e_lowess": {},
    "e_lowess_delta0": {"delta": 0},
    "e_grouped_by_distinct_value": {"delta": 0, "span": 0},
}


@pytest.mark.parametrize("smoother", SMOOTHERS)
def test_gaps_match_r(shared, smoother):
    data = oracle_input(shared, "binary_predictions")
    patients = Patients.independent(len(data))
    for name, model in oracle(shared, "binary_metrics")["models"].items():
        if isinstance(model[smoother], dict):
            risk = data[name].to_numpy()
            curve = smoothing.smooth(data.y.to_numpy() == 1, risk, patients, **SMOOTHERS[smoother])
            gaps = smoothing.gaps(curve, risk, patients, seed=0)
            found = [gaps.ici.estimate, gaps.e50, gaps.e90, gaps.emax]
            assert found == pytest.approx(list(model[smoother].values()), abs=1e-6)


@pytest.mark.parametrize("centre", [0, -5])
def test_binning_many_risks_leaves_the_curve_in_place(monkeypatch, centre):
    sample, patients = calibrated(6000, seed=0, centre=centre), Patients.independent(6000)
    event, risk = sample.outcome == 1, sample.risk[:, 0]
    binned = smoothing.smooth(event, risk, patients).at(risk)
    monkeypatch.setattr(smoothing, "MOST_VALUES", 6000)
    assert np.abs(binned - smoothing.smooth(event, risk, patients).at(risk)).max() < 5e-4
