import numpy as np
import pytest
from support.samples import built, plan_for, planted

from riskglass.analyses.variant_fits import develop
from riskglass.core.progress import silent
from riskglass.evaluation.stability import stability_of
from riskglass.execution.workers import Workers
from riskglass.training.procedure import run_procedure
from riskglass.training.resampling import refit

PLAIN = {"learners": ["logistic"], "steps": {"calibration": "none"}}


def rebuilt(sample, rebuilds):
    plan = plan_for(sample, **PLAIN, validation={"folds": 3, "instability": rebuilds})
    found = develop(sample, plan, Workers())
    return stability_of(sample, found.model, refit(sample, plan, found.members, Workers(), silent))


def test_instability_matches_the_spread_over_fresh_samples():
    sample = planted(500)
    stability = rebuilt(sample, 20)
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
    stability = rebuilt(planted(150, classes=3), 3)
    assert [each.level for each in stability.instability] == ["none", "mild", "severe"]
    assert stability.instability[0].observed.shape == (3, 10)


def test_the_learning_curve_tunes_on_one_split_if_the_model_does(monkeypatch):
    sample, inner = planted(500), set()
    plan = plan_for(sample, validation={"scheme": "holdout", "tuning": "split", "instability": 2})
    members = develop(sample, plan, Workers()).members

    def watched(dataset, plan, outers, *more, **options):
        inner.update(len(outer.inner) for outer in outers)
        return run_procedure(dataset, plan, outers, *more, **options)

    monkeypatch.setattr("riskglass.training.resampling.run_procedure", watched)
    assert refit(sample, plan, members, Workers(), silent).smaller
    assert inner == {1}
