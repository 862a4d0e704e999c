import re

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from support.models import random_model, random_patients
from support.planted import Formula, category

from riskglass.core.cohort import Dataset
from riskglass.explain.dependence import dependence_on
from riskglass.explain.trends import trend_of

EVEN = np.random.default_rng(0).uniform(60, 130, (1000, 2)).round()


def trend(risk, values=EVEN, folds=None, first="waist"):
    model = Formula(risk, first, "b")
    folds = [model] if folds is None else [Formula(each, first, "b") for each in folds]
    curve = dependence_on(model, values, model.variables.names[0], most=200)
    return trend_of(curve, model.sample(values), folds)


def numbers(pattern, text):
    return [float(each) for each in re.search(pattern, text).groups()]


@settings(max_examples=40)
@given(st.integers(0, 10_000), st.sampled_from([2, 3]), st.sampled_from([0, 2]))
def test_every_number_in_a_trend_is_the_models_or_the_cohorts(seed, classes, place):
    model = random_model(seed=seed, classes=classes, variables=3, trees=3)
    values = random_patients(model.variables, 150, seed=seed)
    outcome = np.random.default_rng(seed).integers(classes, size=150)
    sample = Dataset(
        schema=model.variables, values=values, response=outcome, patient=np.arange(150)
    )
    text = trend_of(dependence_on(model, values, f"v{place}"), sample, [model]).replace("−", "-")
    if "not consistent" in text:
        assert "%" not in text
        return
    level = int(re.search(r"class(\d)", text)[1]) if classes == 3 else 1

    def average(value):
        changed = values.copy()
        changed[:, place] = "abc".index(value) if place else float(value)
        return 100 * model.risk(changed)[:, level - (classes == 2)].mean()

    if place:
        high, low = re.findall("“(.)”", text)[:2]
        pairs = zip(
            re.search(r"([\d.]+)% against \D?([\d.]+)%", text).groups(), (high, low), strict=True
        )
        groups = [values[:, place] == "abc".index(each) for each in (high, low)]
        assert average(high) == max(map(average, "abc")) > average(low) == min(map(average, "abc"))
    else:
        pairs = re.findall(r"([\d.]+)% at (-?\d+(?:\.\d+)?)", text)
        assert (average(pairs[1][1]) > average(pairs[0][1])) == ("with a higher" in text)
        assert float(pairs[0][1]) < float(pairs[1][1])
        cut = re.search(r"those above (\S+) and", text)
        groups = cut and [values[:, 0] > float(cut[1]), values[:, 0] <= float(cut[1])]
    for shown, value in pairs:
        assert abs(float(shown) - average(value)) <= (0.5 if 1 < average(value) < 99 else 1)
    if "was seen" in text:
        seen = [100 * np.mean(outcome[group] == level) for group in groups]
        assert np.allclose(numbers(r"seen in (\d+)% .* and (\d+)%", text), seen, atol=0.5)
        assert ("however" in text) == ((seen[0] > seen[1]) != ("with a higher" in text))


def test_a_step_is_placed():
    text = trend(lambda a, b: 0.1 + 0.5 * expit(a - 92))
    assert text.startswith("For waist, a higher value is associated with a higher risk of ill.")
    start, end = numbers(r"Most of the rise lies between (\d+) and (\d+)", text)
    assert 85 <= start < 92 < end <= 99


def test_a_knee_and_a_shoulder_are_placed_and_a_line_has_neither():
    rising = trend(lambda a, b: 0.1 + 0.01 * np.maximum(a - 85, 0))
    assert 84 <= numbers(r"nearly flat up to about (\d+), and rises", rising)[0] <= 90
    falling = trend(lambda a, b: 0.8 - 0.01 * np.minimum(a - 60, 45))
    assert "a lower risk" in falling
    assert 99 <= numbers(r"levels off above about (\d+)", falling)[0] <= 106
    assert not re.search("Most of|flat|levels off", trend(lambda a, b: a / 200))


def test_a_u_shape_is_not_called_a_rise():
    text = trend(lambda a, b: 0.1 + ((a - 90) / 50) ** 2)
    assert 87 <= numbers(r"For waist, from (\d+) to", text)[0] <= 93
    assert "Below that range it turns" in text


def test_no_direction_is_given_if_one_fold_disagrees():
    text = trend(lambda a, b: a / 200, folds=[lambda a, b: a / 200, lambda a, b: 0.9 - a / 900])
    assert text == "For waist, the direction of its association with risk is not consistent."


def test_no_direction_is_given_if_it_rests_on_impossible_patients():
    twins = EVEN[:, [0, 0]]
    assert "not consistent" in trend(lambda a, b: 0.4 - a / 1000 + 0.5 * (a > b + 15), twins)


def test_a_crude_share_that_points_the_other_way_is_flagged():
    values = np.column_stack([EVEN[:, 0], EVEN[:, 0] + EVEN[:, 1] / 10])
    assert "predictors, however," in trend(lambda a, b: expit(0.02 * a - 0.08 * b + 6), values)


def test_a_share_of_under_five_patients_is_withheld():
    values = np.column_stack([np.arange(200) < 8, np.zeros(200)]).astype(float)
    text = trend(lambda a, b: 0.2 + 0.6 * a, values, first=category("x", "no", "yes"))
    assert text.endswith("the model's average risk is 80% against 20%.")
