from dataclasses import replace

import numpy as np
import pytest
from support.reports import binary

from riskglass.explain import interpretation


def explained(contributions, patient=None):
    values = np.zeros(contributions.shape[:2])
    return replace(
        binary().explanation, patients=values, contributions=contributions, patient=patient
    )


@pytest.mark.parametrize(("patients", "visits"), [(20, 1), (20, 5), (100, 1)])
def test_the_interval_of_importance_covers_the_truth(patients, visits):
    patient = np.arange(patients).repeat(visits)
    draws = np.random.default_rng(0).normal(size=(patients, 1000, 1))[patient]
    found = explained(draws, patient).importance_estimates
    covered = [each.low <= np.sqrt(2 / np.pi) <= each.high for (each,) in found]
    assert 0.93 < np.mean(covered) < 0.97


def test_a_predictor_that_is_never_used_has_no_importance():
    ((found,),) = explained(np.zeros((20, 1, 1))).importance_estimates
    assert (found.low, found.estimate, found.high) == (0, 0, 0)


def test_a_slow_model_is_still_explained_for_a_hundred_patients(monkeypatch):
    run = binary()
    monkeypatch.setattr(interpretation, "affordable_patients", lambda *_, **__: 1)
    found = interpretation.explain_cohort(
        run.risk_model, run.cohort.dataset, run.plan, 1, lambda *_: None
    )
    assert len(found.patients) == 100


def test_the_report_gives_each_importance_with_its_interval():
    run = binary()
    top = max((each for (each,) in run.explanation.importance_estimates), key=lambda e: e.estimate)
    shown = run.tables["importance"].select_dtypes("number").iloc[0].tolist()
    assert shown == pytest.approx([100 * top.estimate, 100 * top.low, 100 * top.high])
