"""The measures of each grade or worse."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from support.oracles import held, reference_patients

from riskglass.evaluation.curves import curves
from riskglass.evaluation.performance import measure

PATIENTS = reference_patients()
GRADE, RISK = PATIENTS.stage.to_numpy() - 1, PATIENTS[["p1", "p2", "p3", "p4"]].to_numpy()


def score(held_out):
    return measure(held_out).measures["ranked_probability_score"]


@pytest.mark.parametrize("weight", [None, PATIENTS.weight.to_numpy()])
def test_the_ranked_probability_score_is_its_definition(weight):
    each = [
        sum((risk[: cut + 1].sum() - (grade <= cut)) ** 2 for cut in range(3)) / 3
        for grade, risk in zip(GRADE, RISK, strict=True)
    ]
    found = score(replace(held(GRADE, RISK), weight=weight))
    assert found.estimate == pytest.approx(np.average(each, weights=weight), abs=1e-6)
    assert found.low < found.estimate < found.high


def test_a_cut_is_measured_as_the_yes_or_no_outcome_that_it_makes():
    by_cut, drawn = measure(held(GRADE, RISK)).by_cut, curves(held(GRADE, RISK), seed=0).cuts
    assert list(by_cut) == [each.level for each in drawn] == ["2 or worse", "3 or worse", "4"]
    for grade, (own, shown) in enumerate(zip(by_cut.values(), drawn, strict=True), start=1):
        event, risk = grade <= GRADE, RISK[:, grade:][:, ::-1].cumsum(axis=1)[:, -1]
        assert own["auroc"].estimate == pytest.approx(roc_auc_score(event, risk))
        assert shown.roc.auroc == own["auroc"]
        assert own["observed_over_expected"].estimate == pytest.approx(event.sum() / risk.sum())
        called = RISK.argmax(axis=1) >= grade
        assert own["sensitivity"].estimate == pytest.approx(called[event].mean())


def test_unordered_classes_have_no_cuts():
    three = held(GRADE.clip(max=2), np.c_[RISK[:, :2], RISK[:, 2:].sum(axis=1)])
    found = measure(three)
    assert "by_cut" not in found.model_dump()
    assert "ranked_probability_score" not in found.measures
