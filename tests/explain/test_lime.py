import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.models import equal_weights, random_model, random_patients
from support.planted import Formula, category, normal

from riskglass.core.schema import Variable
from riskglass.explain.lime import lime, rule_for

# The quartiles of a are 25, 50 and 75.
BACKGROUND = equal_weights(np.column_stack([np.arange(1.0, 101), np.arange(100) % 4]))
VARIABLES = Variable(name="a", kind="numeric", unit="cm"), category("b", *"wxyz")


def test_steps_at_the_cuts_are_recovered_exactly():
    model = Formula(lambda a, b: 0.1 + 0.3 * (a > 75) - 0.05 * (b == 2), *VARIABLES)
    found = lime(model, np.array([[90.0, 2]]), BACKGROUND)
    assert found.rules == (("a > 75 cm", "b = y"),)
    np.testing.assert_allclose(found.weights.ravel(), [0.3, -0.05])
    np.testing.assert_allclose([found.surrogate, found.risk], 0.35)
    np.testing.assert_allclose([found.fit, found.stability], 1)


def test_a_weight_is_the_difference_in_mean_risk_and_its_error_is_the_spread_over_seeds():
    model = Formula(lambda a, b: a / 200, *VARIABLES)
    runs = [lime(model, np.array([[30.0, 0]]), BACKGROUND, draws=500, seed=s) for s in range(80)]
    weights = np.array([run.weights[0, 0, 0] for run in runs])
    outside = np.r_[1:26, 51:101].mean()
    assert weights.mean() == pytest.approx((38 - outside) / 200, abs=0.005)
    assert runs[0].standard_errors[0, 0, 0] == pytest.approx(weights.std(), rel=0.25)


def test_fit_and_stability_are_low_where_the_rules_miss_what_the_model_does():
    model = Formula(lambda *columns: 0.5 + 0.4 * np.sin(50 * sum(columns)), *"abcdefghijklmnop")
    found = lime(model, normal(1, 16), equal_weights(normal(200, 16, seed=1)))
    assert found.fit[0, 0] < 0.05
    assert found.stability[0, 0] < 0.6


def test_the_same_patient_gets_the_same_answer_whoever_else_is_explained():
    model = random_model(classes=3, derived=True)
    values = random_patients(model.variables, 4)
    together = lime(model, values, model.background, draws=500)
    alone = lime(model, values[2:3], model.background, draws=500)
    assert np.array_equal(together.weights[2], alone.weights[0])
    np.testing.assert_allclose(together.weights.sum(axis=2), 0, atol=1e-12)
    first = together.frame().loc[2].query("level == 'class1'").iloc[0]
    place = np.abs(alone.weights[0, :, 1]).argmax()
    assert (first.rule, first.weight) == (alone.rules[0][place], alone.weights[0, place, 1])


def test_two_nearly_equal_patients_get_the_same_weights():
    model = Formula(lambda a, b: a * (1 + b) / 500, *VARIABLES)
    found = lime(model, np.array([[60.0, 1], [61.0, 1]]), BACKGROUND)
    assert np.array_equal(*found.weights)


def test_only_possible_patients_are_invented():
    seen = []
    model = Formula(lambda a, b: seen.append((a, b)) or 0.5, *VARIABLES)
    found = lime(model, np.array([[np.nan, 3]]), BACKGROUND)
    a, b = np.concatenate(seen, axis=1)
    assert set(b) == {0, 1, 2, 3}
    assert set(a[~np.isnan(a)]) == set(range(1, 101))
    assert found.rules[0][0] == "a not recorded"
    assert not found.weights.any()


def test_a_scale_on_which_most_have_the_top_score_is_still_cut():
    background = equal_weights(np.column_stack([np.r_[np.zeros(10), np.ones(90)]]))
    found = lime(Formula(lambda a: 0.2 + 0.5 * a, "a"), np.array([[1.0]]), background)
    assert (found.rules[0][0], found.weights.item()) == ("a > 0", pytest.approx(0.5))


@given(st.lists(st.integers(-99, 99), min_size=1, max_size=3, unique=True), st.integers(-99, 99))
def test_a_rule_is_true_of_its_patient(cuts, value):
    rule = rule_for(VARIABLES[0], np.sort(cuts) / 10, value / 10).replace("−", "-")
    low, sign, limit = re.fullmatch(r"(?:(\S+) < )?a ([≤>]) (\S+) cm", rule).groups()
    assert (value / 10 > float(limit)) == (sign == ">")
    assert low is None or float(low) < value / 10
