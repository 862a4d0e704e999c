import numpy as np
import pytest
from support.oracles import calibrated, from_r, reference_patients

from riskglass.stats import smoothing
from riskglass.stats.uncertainty import Clusters


@pytest.mark.parametrize(("smoother", "delta"), [("lowess", 0.01), ("lowess_everywhere", 0)])
@pytest.mark.parametrize("model", ["fair", "stepped", "bold"])
def test_gaps_match_r(model, smoother, delta):
    data, patients = reference_patients(), Clusters.independent(300)
    risk = data[model].to_numpy()
    curve = smoothing.smooth(data.y.to_numpy() == 1, risk, patients, delta=delta)
    gaps = smoothing.gaps(curve, risk, patients, seed=0)
    found = [gaps.ici.estimate, gaps.e50, gaps.e90, gaps.emax]
    assert found == pytest.approx(from_r("binary")[model][smoother], abs=1e-6)


@pytest.mark.parametrize("centre", [0, -5])
def test_binning_many_risks_leaves_the_curve_in_place(monkeypatch, centre):
    sample, patients = calibrated(6000, seed=0, centre=centre), Clusters.independent(6000)
    event, risk = sample.response == 1, sample.risk[:, 0]
    binned = smoothing.smooth(event, risk, patients).at(risk)
    monkeypatch.setattr(smoothing, "MOST_VALUES", 6000)
    assert np.abs(binned - smoothing.smooth(event, risk, patients).at(risk)).max() < 5e-4
