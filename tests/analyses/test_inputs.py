"""Components, filters, [factors] and [describe] in a whole run."""

import numpy as np
import pytest
from support.clinic import clinic
from support.kinds import to_risk
from support.reports import quickly
from support.samples import developed, planted

from riskglass.core.errors import InputError
from riskglass.training.design import learn_design

NUMBERS = ["age", "bmi", "marker"]


@pytest.fixture(scope="module")
def run():
    return quickly(
        clinic(400),
        predictors=NUMBERS,
        steps={"components": 3, "kmeans_filter": 0.8},
        validation={"folds": 3},
        as_published={"prepare_before_split": True, "repeats": 1},
        describe={"columns": ["smoking"], "by": "sex"},
    )


def test_the_deployed_model_is_the_one_that_the_leaderboard_scored():
    steps = {"kmeans_filter": 0.8, "undersample": True}
    sample = planted(200, classes=3)
    found = developed(sample, ["cart"], steps=steps, validation={"folds": 3})
    fold, scored = found.folds[0], found.candidates["Decision tree"]
    risk = to_risk(fold.model.score(sample.values[fold.held_out]))
    assert risk == pytest.approx(scored.risk[scored.fold == 0])


def test_filtering_test_rows_makes_skill_out_of_shuffled_labels(run):
    ways = run.analyses["inputs"].results["Main model"]["as_published"]
    honest, within_rule, all_removed = (way for way in ways if way.labels == "shuffled")
    assert honest.measures["auroc"] == pytest.approx(0.5, abs=0.08)
    assert within_rule.tested >= 0.8 > all_removed.tested
    assert all_removed.measures["auroc"] > 0.98
    assert run.development.performance.rows == 400


def test_loadings_are_correlations_with_the_scores(run):
    (found,) = run.analyses["inputs"].results["Main model"]["components"]
    training = learn_design(run.cohort.dataset, run.plan.steps).training(run.cohort.dataset)
    scores = training.inputs().plain(training.columns)
    for name in NUMBERS:
        expected = np.corrcoef(clinic(400)[name], scores.T)[0, 1:]
        assert found["loadings"][name] == pytest.approx(expected)


def test_a_model_on_components_is_explained_by_the_original_variables(run):
    patients = clinic(400).head(5)
    values = run.explain(patients).values
    assert list(values.columns) == NUMBERS
    assert np.ptp(np.asarray(run.risk(patients)).ravel() - values.sum(axis=1)) < 1e-9


def test_groups_are_compared_within_each_level(run):
    frame, found = clinic(400), run.analyses["describe"].results["sex: male"]
    ill = frame[(frame.sex == "male") & (frame.ill == "yes")]
    assert found.sizes[2] == len(ill)
    assert found.variables[0].columns[2].levels["never"].low == (ill.smoking == "never").sum()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"factors": {"explore": 2}}, "3 columns can determine at most 1 factors"),
        ({"factors": {"confirm": {"A": ["age", "bmi"]}}}, "a single factor three"),
        ({"factors": {"confirm": {"A": ["age", "bmi", "sex"]}}}, "'sex' is categorical"),
        ({"describe": {"columns": ["age"], "by": "bmi"}}, "needs a category"),
        ({"describe": {"columns": ["bim"]}}, "no column 'bim'"),
    ],
)
def test_what_cannot_be_honoured_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        quickly(clinic(150), **settings)
