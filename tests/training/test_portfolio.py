import pytest

from riskglass.core.schema import Outcome, Schema, Variable
from riskglass.spec.file import make_plan
from riskglass.training.portfolio import candidates_for


def settings_of(name, rows, predictors=20, levels=("no", "yes"), **search):
    numbers = tuple(Variable(name=f"x{at}", kind="numeric") for at in range(predictors))
    schema = Schema(predictors=numbers, outcome=Outcome(name="ill", levels=levels))
    found = candidates_for(make_plan(outcome="ill", search=search), rows=rows, schema=schema)
    return next(each.settings for each in found if each.name == name)


@pytest.mark.parametrize("name", ["Random forest", "Extra trees"])
def test_a_forest_stops_growing_with_the_table(name):
    large = settings_of(name, 1_000_000, 240)
    assert (large["row_share"] * 1_000_000, large["column_share"] * 240) == (15_000, 24)
    assert settings_of(name, 10_000) == settings_of(name, 300)


def test_a_booster_has_most_rounds_at_ordinary_sizes_and_bigger_trees_beyond():
    small, usual, large = (settings_of("LightGBM, sharp cuts", n) for n in (300, 10**4, 10**6))
    assert small["rounds"] < usual["rounds"] > large["rounds"]
    assert small["leaves"] == usual["leaves"] < large["leaves"]


def test_the_users_own_settings_are_never_resized():
    grids = {"forest": {"trees": [50], "row_share": [1.0]}}
    assert settings_of("Random forest", 10**6, 240, grids=grids) == {"trees": 50, "row_share": 1.0}


def test_more_classes_get_fewer_rounds():
    two, three = (settings_of("LightGBM", 5000, levels=tuple(each)) for each in ("ab", "abc"))
    assert three["rounds"] < two["rounds"]


def test_against_the_clock_a_large_table_tries_boosters_before_splines():
    plan = make_plan(outcome="ill", search={"time_budget": 100})
    small, large = ([each.learner for each in candidates_for(plan, rows=n)] for n in (900, 90_000))
    assert (small[:2], large[:2]) == (["ridge", "spline"], ["ridge", "lightgbm"])
