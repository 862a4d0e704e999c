"""Components, filters, [factors] and [describe] in a whole run."""

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import KMeans
from support.clinic import clinic, cohort_of
from support.kinds import to_risk
from support.reports import quickly
from support.samples import developed, planted

from riskglass.core.errors import InputError
from riskglass.spec.procedure import Steps
from riskglass.training.design import learn_design

NUMBERS = ["age", "bmi", "marker"]
ACCURACY, TWO = {"panels": ["accuracy"]}, {"components": 2, "kmeans_filter": None}


@pytest.fixture(scope="module")
def run():
    return quickly(
        clinic(400),
        predictors=NUMBERS,
        steps={"components": 3, "kmeans_filter": 0.8},
        validation={"folds": 3},
        as_published={"prepare_before_split": True, "repeats": 1},
        describe={"columns": ["smoking"], "by": "sex"},
        compare=ACCURACY,
        variants=[{"name": "Two", "steps": TWO, "compare": ACCURACY}],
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


def test_each_learners_accuracy_is_counted_on_every_row(run):
    (found,) = run.analyses["inputs"].results["Main model"]["accuracy"].values()
    assert found.held_out == run.validated["accuracy"]
    called = np.ravel(run.risk(clinic(400))) >= run.model.risk_model.threshold_risk
    assert found.apparent == pytest.approx(np.mean(called == (clinic(400).ill == "yes")))


def test_the_clusters_drawn_are_scikit_learns_and_no_dot_is_a_patient(run):
    blocks = run.analyses["inputs"].section.blocks
    (dots,) = (each.table for each in blocks if getattr(each, "name", "").endswith("_clusters"))
    frame = clinic(400)
    points = ((frame[NUMBERS] - frame[NUMBERS].mean()) / frame[NUMBERS].std()).to_numpy()
    start = [points[frame.ill == level].mean(axis=0) for level in ("no", "yes")]
    labels = KMeans(2, init=start, tol=0).fit_predict(points)
    drawn = dots.pivot_table("patients", "outcome", "cluster", "sum")
    assert drawn.to_numpy() == pytest.approx(pd.crosstab(frame.ill, labels).to_numpy(), abs=2)
    assert dots.patients.min() >= 5


@pytest.mark.parametrize(("least", "count"), [(0.3, 2), (0.7, 3), (0.9, 4)])
def test_a_correlation_pca_keeps_enough_of_the_correlation_matrix(least, count):
    frame = clinic()[[*NUMBERS, "sex", "ill"]]
    steps = Steps(scaling="minmax", components=2, pca="correlation", min_variance=least)
    (basis,) = learn_design(cohort_of(frame).dataset, steps).bases
    matrix = frame.assign(sex=frame.sex == "male").corr(numeric_only=True)
    assert basis.shares == pytest.approx(np.linalg.eigvalsh(matrix)[::-1][:count] / 4)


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
        ({"steps": {"pca": "correlation"}}, "only to components"),
        ({"describe": {"columns": ["bim"]}}, "no column 'bim'"),
    ],
)
def test_what_cannot_be_honoured_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        quickly(clinic(150), **settings)
