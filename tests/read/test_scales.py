"""Which levels are grades, and which way they run."""

from types import SimpleNamespace

import pytest
from support.clinic import clinic, cohort_of, findings

from riskglass.cohort.new.settings import pinned
from riskglass.core.schema import Outcome, Schema, Variable
from riskglass.read.levels import find_levels, known_grades
from riskglass.spec.plan import Plan


@pytest.mark.parametrize(
    ("heading", "levels"),
    [
        ("y", "None,Mild,Moderate,Severe"),
        ("y", "none or mild,moderate,severe"),
        ("y", "No pain,Mild pain,Moderate/severe pain"),
        ("y", "healthy,mild_disease,very_severe_disease"),
        ("y", "mild,mild to moderate,moderate"),
        ("y", "low risk,medium risk,high risk"),
        ("y", "excellent,good,fair,poor"),
        ("y", "I,II,III,IV,V"),
        ("y", "Stage 0,Stage I,Stage IIa,Stage IIb,Stage III"),
        ("y", "none,grade 1,grade 2,grade 3-4"),
        ("y", "healthy,stage I,stages II to IV"),
        ("y", "grade1,grade2,grade3"),
        ("tumourStage", "1,2,3,4"),
        ("ckd_stage", "G1,G2,G3a,G3b"),
    ],
)
def test_a_known_scale_is_put_in_order(heading, levels):
    levels = tuple(levels.split(","))
    assert known_grades(sorted(levels), heading) == known_grades(levels[::-1], heading) == levels


@pytest.mark.parametrize(
    ("heading", "levels"),
    [
        ("ward", "1,2,3"),
        ("nasal_site", "1,2,3"),
        ("stage", "1,2,3,9"),
        ("y", "type I,type II,type III"),
        ("collagen_type", "I,II,III"),
        ("y", "low,normal,high"),
        ("y", "never,former,current"),
        ("y", "mild,severe,unknown"),
        ("y", "mild,not severe,moderate"),
        ("y", "mild asthma,moderate eczema,severe asthma"),
        ("y", "stage I,stage II,stage unknown"),
        ("y", "mild,severe"),
    ],
)
def test_other_levels_are_not_grades(heading, levels):
    assert known_grades(levels.split(","), heading) is None


@pytest.mark.parametrize(
    "levels", [["none or mild", "moderate", "severe"], ["none", "grade 1", "grade 2"]]
)
def test_a_predictor_is_listed_in_the_same_order(levels):
    assert list(find_levels(dict.fromkeys(sorted(levels), 1))) == levels


def test_an_outcome_is_ordered_and_says_so_unless_that_is_turned_off():
    levels = ("good", "fair", "poor")
    frame = clinic(150).assign(ill=levels * 50)
    cohort = cohort_of(frame)
    assert (cohort.schema.outcome.ordered, cohort.schema.outcome.levels) == (True, levels)
    assert cohort.dataset.response.tolist() == [0, 1, 2] * 50
    (finding,) = findings(cohort, "outcome-ordered")
    assert "order=[]" in finding.remedy
    for settings in ({"order": []}, {"event": "poor"}):
        other = cohort_of(frame, **settings)
        assert not other.schema.outcome.ordered
        assert not findings(other, "outcome-ordered")


@pytest.mark.parametrize(
    "levels", [("poor", "fair", "good"), ("moderate", "none or mild", "severe")]
)
def test_a_challenger_keeps_the_classes_of_a_model_that_read_no_order(levels):
    outcome = Outcome(name="ill", levels=levels)
    served = SimpleNamespace(
        schema=Schema(predictors=(Variable(name="age", kind="numeric"),), outcome=outcome)
    )
    plan = pinned(served, Plan(outcome="ill"))
    found = cohort_of(clinic(150).assign(ill=levels * 50), order=plan.order, columns=plan.columns)
    assert (found.schema.outcome.levels, found.schema.outcome.ordered) == (levels, False)
