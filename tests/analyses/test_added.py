"""Added value in a whole run."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from support.clinic import clinic
from support.follow_up import SETTINGS, simulated
from support.oracles import held

import riskglass
from riskglass.analyses.variants import variant_risks
from riskglass.evaluation.added_value import added_value
from riskglass.evaluation.markers import marker_test
from riskglass.spec.file import plan_text, read_plan

PATIENTS = clinic(600)
QUICK = {"learners": ["logistic"], "effort": "quick", "jobs": 1, "validation": {"folds": 3}}


@pytest.fixture(scope="module")
def run():
    same = [{"name": "no bmi", "exclude": ["bmi"]}, {"name": "other", "steps": {"outliers": 6}}]
    named = {"predictors": ["age", "sex"], "added": "bmi", "variants": same}
    return riskglass.fit(PATIENTS, "ill", **named, **QUICK)


def test_the_changes_can_be_worked_out_from_the_private_risks(run):
    found, full = run.analyses["added"].results, run.development.held_out
    risks = variant_risks(run.variants)["variant_risks"]
    assert set(risks.variant) == {"no bmi", "other", "Without the markers"}
    rows = risks[risks.variant == "Without the markers"].reset_index(drop=True)
    order = np.lexsort((full.fold, full.row))
    assert np.array_equal(rows.fold, full.fold[order] + 1)
    rows = rows.assign(full=full.risk[order, 0], ill=rows.outcome == "yes")
    areas = [
        roc_auc_score(own.ill, own.full) - roc_auc_score(own.ill, own.risk)
        for _, own in rows.groupby("fold")
    ]
    moved = (rows.full >= rows.threshold) * 1.0 - (rows.risk >= rows.threshold)
    worth = np.where(rows.ill, 1, -rows.threshold / (1 - rows.threshold))
    brier = ((rows.full - rows.ill) ** 2 - (rows.risk - rows.ill) ** 2).mean()
    assert found.changes["auroc"].estimate == pytest.approx(np.mean(areas), abs=1e-3)
    assert found.changes["brier"].estimate == pytest.approx(brier)
    assert found.changes["net_benefit"].estimate == pytest.approx((moved * worth).mean())
    assert found.reclassification.events.up.estimate == pytest.approx((moved[rows.ill] > 0).mean())
    net = moved[rows.ill].mean() - moved[~rows.ill].mean()
    assert found.reclassification.net.estimate == pytest.approx(net)


def test_the_verdict_and_the_paper_give_the_answer(run, tmp_path):
    assert run.model.predictors == ("age", "sex", "bmi")
    assert "Does bmi add to the other predictors? Yes" in str(run.verdict)
    (paper,) = (each for each in run.report.sections if each.name == "manuscript")
    text = " ".join(block.text for block in paper.blocks)
    assert "by a likelihood-ratio test between" in text
    assert "adjusted odds ratio of bmi" in text
    (tmp_path / "study.toml").write_text(plan_text(run.plan))
    assert read_plan(tmp_path / "study.toml") == run.plan


def test_a_nested_variant_gets_the_likelihood_ratio_in_place_of_delong(run):
    nested, other = run.analyses["variants"].results
    assert nested.nested.p == run.analyses["added"].results.test.p
    assert other.nested is None
    shown = run.tables["variants_1"].set_index("Model")["P value"]
    assert shown["no bmi"] == nested.nested.p < nested.against_main.delong_p
    assert shown["other"] == other.against_main.delong_p


def test_a_few_patients_who_move_are_not_counted(run):
    ill, risk = np.arange(100) % 2, np.linspace(0.1, 0.9, 100)
    moved = np.where(np.arange(100) < 4, 0.8, risk)
    test = marker_test(run.cohort.dataset, ["bmi"])
    found = added_value(held(ill, moved), held(ill, risk), ("bmi",), test, seed=0)
    assert found.reclassification.events.up is found.reclassification.events.down is None


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"added": "bmj"}, "Did you mean 'bmi'"),
        ({"added": "bmi", "exclude": ["bmi"]}, "not among the predictors"),
        ({"added": "bmi", "predictors": ["bmi"]}, "needs other predictors"),
        ({"added": "bmi", "time_budget": 9}, "time budget cannot cover"),
        ({"added": "bmi", "outcome": "smoking"}, "needs a yes/no outcome"),
        ({"added": "bmi", "sampling": "case-control"}, "needs risks"),
    ],
)
def test_what_cannot_be_answered_is_refused(settings, message):
    with pytest.raises(riskglass.InputError, match=message):
        riskglass.fit(PATIENTS, **{"outcome": "ill", **settings}, **QUICK)


@pytest.mark.slow
def test_a_weighted_time_to_an_event_with_competing_deaths(tmp_path):
    table = simulated(900).assign(w=np.resize([1, 2, 4], 900))
    settings = SETTINGS | QUICK | {"learners": ["cox"], "weight": "w", "added": ["marker"]}
    riskglass.fit(table, "status", out=tmp_path / "run", **settings)
    found = json.loads((tmp_path / "run/results.json").read_text())["added"]
    assert found["test"]["ratio_name"] == "subdistribution hazard ratio"
    assert found["test"]["corrected"]
    assert found["test"]["likelihood_ratio"]["p"] < 1e-6
    assert min(found["changes"][name]["low"] for name in ("auroc", "net_benefit")) > 0
    assert "follow_up" in pd.read_csv(tmp_path / "run/private/variant_risks.csv")
