"""Values for groups of predictors, and conditional values."""

from itertools import permutations

import numpy as np
import pytest
from scipy.special import expit, logit
from support.enumeration import brute_force
from support.models import equal_weights, model_of, random_model, random_patients
from support.planted import quick_fit, ward

import riskglass
from riskglass.core.errors import InputError
from riskglass.core.schema import Outcome, Schema, Variable
from riskglass.core.transforms import Graph
from riskglass.explain.copula import NormalBands, copula_of, latent_correlations
from riskglass.explain.groups import correlated_groups, named_groups
from riskglass.explain.shapley import shapley_values
from riskglass.model.member import Member
from riskglass.model.parts import Curve

KINDS = {
    "trees of depth 5": {"depth": 5},
    "derived": {"derived": True, "forest": True, "depth": 6},
    "multiclass": {"classes": 3, "cuts": True, "derived": True},
    "imputed, with a network": {"chained": True, "network": True, "isotonic": True},
}
PLAYER_OF = np.array([0, 1, 2, 0, 3, 2, 2, 4])


def by_groups(predict, patients, background):
    """Brute force in which a group's one value says whose values its members take."""

    def one(patient, entry):
        def game(held):
            return predict(np.where(held[:, PLAYER_OF] > 0, patient, entry))

        return brute_force(game, np.ones((1, 5)), equal_weights(np.zeros((1, 5))))[0]

    found = [[one(patient, entry) for entry in background.values] for patient in patients]
    return np.einsum("e,pego->pgo", background.weights, found)


@pytest.mark.parametrize("scale", ["risk", "log-odds"])
@pytest.mark.parametrize("kind", KINDS)
def test_groups_are_the_players_of_the_game(kind, scale):
    model = random_model(variables=8, background=3, **KINDS[kind])
    groups = named_groups(model.variables, {"a": ["v0", "v3"], "b": ["v2", "v6", "v5"]})
    patients = random_patients(model.variables, 3, seed=5, missing=0.2)
    # One differs from an entry only in a group's later member.
    patients[0] = model.background.values[0] + np.eye(8)[3]

    def predict(rows):
        risk = model.risk(rows)
        return risk if scale == "risk" else logit(risk.clip(1e-6, 1 - 1e-6))

    truth = by_groups(predict, patients, model.background)
    found = shapley_values(model, patients, groups=groups, scale=scale)
    assert found.schema.names == ("a", "v1", "b", "v4", "v7")
    assert found.contributions == pytest.approx(truth, abs=1e-8)
    sampled = shapley_values(model, patients, groups=groups, scale=scale, exact_up_to=0)
    assert (abs(sampled.contributions - truth) <= 5 * sampled.standard_errors + 1e-8).all()


def model_with(terms, *variables):
    """Log-odds of the sum of each slope times the product of its columns."""
    named = [Variable(name=v, kind="numeric") if isinstance(v, str) else v for v in variables]
    schema = Schema(predictors=named, outcome=Outcome(name="ill", levels=("no", "yes")))
    graph, curves = Graph(len(named)), []
    for columns, slope in terms.items():
        product, *others = (graph.add("fill", [column], [0.0]) for column in columns)
        for other in others:
            product = graph.add("multiply", [product, other])
        curves.append(Curve.line(product, np.array([slope])))
    return model_of(schema, Member(name="terms", intercept=[0], curves=curves), steps=graph.steps)


def test_a_group_does_not_get_the_sum_of_its_members():
    """Three predictors share a three-way interaction in thirds, and two players in halves."""
    model, ones = model_with({(0, 1, 2): 6}, *"abc"), np.ones((1, 3))
    options = {"background": equal_weights(0 * ones), "scale": "log-odds"}
    groups = named_groups(model.variables, {"ab": ["a", "b"]})
    assert shapley_values(model, ones, **options).values.iloc[0].tolist() == pytest.approx([2] * 3)
    found = shapley_values(model, ones, groups=groups, **options)
    assert found.values.iloc[0].to_dict() == pytest.approx({"ab": 3, "c": 3})
    assert found.stated(0, 0) == "a 1, b 1"


R = np.array([[1, 0.9, 0.3, 0], [0.9, 1, 0.4, 0], [0.3, 0.4, 1, -0.5], [0, 0, -0.5, 1]])
NORMAL = np.random.default_rng(0).multivariate_normal(np.zeros(4), R, 20_000)


def over_orderings(worth, players):
    """Shapley values from their definition. A player is a tuple of columns."""
    gains = np.zeros(len(players))
    for order in (orders := list(permutations(range(len(players))))):
        known = []
        for player in order:
            gains[player] += worth([*known, *players[player]]) - worth(known)
            known += players[player]
    return gains / len(orders)


def gaussian_given(patient, known):
    """The mean and covariance of all four, given some."""
    gain = R[:, known] @ np.linalg.inv(R[np.ix_(known, known)])
    return gain @ patient[known], R - gain @ R[known]


@pytest.mark.parametrize("players", [[(0,), (1,), (2,), (3,)], [(0, 2), (1,), (3,)]], ids=str)
def test_conditional_values_of_gaussian_predictors_have_a_known_answer(players):
    """The model ignores b, which is nearly a, and has a three-way interaction."""
    model = model_with({(0,): 1, (2,): -0.5, (0, 2, 3): 0.4}, *"abcd")
    patient = np.array([1.2, 0.8, -0.6, 1.0])

    def worth(known):
        m, c = gaussian_given(patient, known)
        three = m[0] * m[2] * m[3] + m[0] * c[2, 3] + m[2] * c[0, 3] + m[3] * c[0, 2]
        return m[0] - 0.5 * m[2] + 0.4 * three

    groups = named_groups(model.variables, {"ac": ["a", "c"]} if len(players) == 3 else {})
    options = {"copula": copula_of(model, NORMAL), "scale": "log-odds", "orderings": 8192}
    found = shapley_values(model, patient[None], groups=groups, **options)
    truth = over_orderings(worth, players)
    assert found.contributions[0, :, 0] == pytest.approx(truth, abs=0.025)
    assert truth[1] > 0.15
    assert found.additivity_error < 1e-12
    assert found.conditional
    assert not found.exact


def test_conditional_risks_of_categories_match_the_means_of_like_patients():
    """The truth is from the patients themselves. The levels of `place` are in no order."""
    sex = Variable(name="sex", kind="categorical", levels=("f", "m"))
    place = Variable(name="place", kind="categorical", levels=tuple("xyz"))
    model = model_with({(0,): 1, (1,): 0.7, (0, 1, 2): 0.5}, "a", sex, place)
    levels = np.array([1, 2, 0])[np.digitize(NORMAL[:, 2], [-0.5, 0.7])]
    cohort = np.column_stack([NORMAL[:, 0], NORMAL[:, 1] > 0.3, levels])
    patient, risk = np.array([0.5, 1, 0]), model.risk(cohort)[:, 0]

    def worth(known):
        alike = (abs(cohort - patient)[:, known] < 0.1).all(axis=1)
        return risk[alike].mean()

    found = shapley_values(model, patient[None], copula=copula_of(model, cohort), orderings=2048)
    truth = over_orderings(worth, [(0,), (1,), (2,)])
    assert found.contributions[0, :, 0] == pytest.approx(truth, abs=0.012)
    assert found.baseline[0] == pytest.approx(risk.mean(), abs=0.005)


def test_a_missing_value_says_nothing_of_the_others_and_patients_do_not_affect_each_other():
    model = model_with({(0,): 1}, *"abcd")
    cohort = np.where(np.random.default_rng(1).random(NORMAL.shape) < 0.1, np.nan, NORMAL)
    copula, patients = copula_of(model, cohort), np.array([[1, np.nan, 0, 0], [1, 1, 0, 0]])
    found = shapley_values(model, patients, copula=copula)
    assert found.contributions[0, 1, 0] == pytest.approx(0, abs=1e-4)
    assert found.contributions[1, 1, 0] > 0.05
    assert found.baseline + found.contributions.sum(axis=1) == pytest.approx(expit(1))
    alone = shapley_values(model, patients[1:], copula=copula)
    np.testing.assert_array_equal(alone.contributions[0], found.contributions[1])


def test_the_latent_correlation_of_yes_no_answers_is_recovered():
    model = model_with({(0,): 1}, *"abcd")
    copula = copula_of(model, np.column_stack([NORMAL[:, :3] > [0, 0.8, -0.5], NORMAL[:, 3]]))
    bands = [NormalBands.of(each.sizes) for each in copula.margins]
    assert copula.matrix("ab")[0, 1] < 0.55
    assert latent_correlations(copula.matrix("abcd"), bands) == pytest.approx(R, abs=0.04)


def test_every_pair_in_a_found_group_is_strongly_correlated():
    model = model_with({(0,): 1, (1,): 1, (2,): 1, (3,): 1}, *"abcd")
    copula = copula_of(model, NORMAL)

    def found(least):
        return [(each.name, each.correlation) for each in correlated_groups(model, copula, least)]

    assert found(0.95) == []
    assert found(0.7) == [("a + b", 0.9)]
    assert found(0.35) == [("a + b", 0.9), ("c + d", pytest.approx(-0.5, abs=0.015))]


def test_the_copula_describes_no_fewer_than_five_patients():
    model = model_with({(0,): 1}, *"abc")

    def cohort(both):
        rows = np.arange(100)
        return np.column_stack(
            [rows < 40, (rows >= 40 - both) & (rows < 70 - both), NORMAL[:100, 0]]
        )

    hidden = {copula_of(model, cohort(both)).correlations[1] for both in range(5)}
    assert len(hidden) == 1
    assert copula_of(model, cohort(8)).correlations[1] not in hidden
    assert not set(copula_of(model, cohort(1)).margins[2].values) & set(NORMAL[:, 0].round(8))
    assert copula_of(model, cohort(1), patient=np.arange(100) // 6) is None


@pytest.mark.parametrize(
    ("named", "message"),
    [
        ({"g": ["a", "bb"]}, "'bb', which is not a predictor"),
        ({"g": ["a", "b"], "h": ["b", "c"]}, "'b' is named twice"),
        ({"g": ["a"]}, "two predictors or more"),
        ({"c": ["a", "b"]}, "the name of another predictor"),
    ],
)
def test_a_wrong_group_is_refused(named, message):
    with pytest.raises(InputError, match=message):
        named_groups(model_with({(0,): 1}, *"abc").variables, named)


def test_a_fit_finds_the_groups_for_its_report_and_its_model_keeps_them(tmp_path):
    frame = ward(200)[["waist", "sport", "ill"]]
    frame["bmi"] = (0.3 * frame.waist + np.random.default_rng(7).normal(0, 1.7, 200)).round(1)
    with pytest.raises(InputError, match="'hip', which is not a predictor"):
        quick_fit(frame, "ill", explain={"groups": {"size": ["waist", "hip"]}})
    run = quick_fit(frame, "ill", explain={"conditional": True})
    found = run.interpretation
    assert found.examples.explanation.schema.names == ("waist + bmi", "sport")
    assert found.correlated.groups[0].correlation == pytest.approx(0.9, abs=0.03)
    assert {"importance-grouped", "importance-conditional"} < set(riskglass.displays(found))
    run.save(tmp_path / "model.riskglass")
    loaded = riskglass.load(tmp_path / "model.riskglass")
    assert loaded.card.copula == run.card.copula
    assert list(loaded.explain(frame.dropna()[:2], groups="auto").values) == [
        "waist + bmi",
        "sport",
    ]
