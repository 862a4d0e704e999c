import numpy as np
import pytest
from support.samples import built, plan_for, planted

from riskglass.analyses.variant_fits import develop
from riskglass.core.progress import silent
from riskglass.execution.workers import Workers
from riskglass.training.resampling import refit

PLAIN = {"learners": ["logistic"], "steps": {"calibration": "none"}}


def stability_of(sample, rebuilds):
    plan = plan_for(sample, **PLAIN, validation={"folds": 3, "instability": rebuilds})
    found = develop(sample, plan, Workers())
    return stability_of(sample, found.model, refit(sample, plan, found.members, Workers(), silent))


def test_instability_matches_the_spread_over_fresh_samples():
    sample = planted(500)
    stability = stability_of(sample, 20)
    fresh = np.array(
        [built(planted(500, seed=s), **PLAIN).model.risk(sample.values) for s in range(1, 16)]
    )
    (found,) = stability.instability
    assert found.overall_mape == pytest.approx(np.abs(fresh - fresh.mean(axis=0)).mean(), rel=0.25)
    assert (found.low <= found.risk).all()
    assert (found.risk <= found.high).all()
    assert found.reclassified[np.abs(found.risk - sample.response.mean()).argmin()] > 0.2
    assert found.reclassified[0] == 0

    first, *_, last = stability.learning_curve
    assert (first.patients, last.patients) == (42, 333)
    assert last.measures["log_loss"].estimate < first.measures["log_loss"].estimate


def test_each_level_of_a_multiclass_outcome_is_described():
    stability = stability_of(planted(150, classes=3), 3)
    assert [each.level for each in stability.instability] == ["none", "mild", "severe"]
    assert stability.instability[0].observed.shape == (3, 10)
