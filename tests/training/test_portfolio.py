import pytest

from riskglass.core.schema import Outcome, Schema, Variable
from riskglass.spec.file import make_plan
from riskglass.training.portfolio import candidates_for


def settings_of(name, rows, predictors=20, levels=("no", "yes"), events=None, **search):
    numbers = tuple(Variable(name=f"x{at}", kind="numeric") for at in range(predictors))
    schema = Schema(predictors=numbers, outcome=Outcome(name="ill", levels=levels))
    plan = make_plan(outcome="ill", search=search)
    found = candidates_for(plan, rows=rows, schema=schema, events=events)
    return next(each.settings for each in found if each.name == name)


@pytest.mark.parametrize("name", ["Random forest", "Extra trees"])
def test_a_forest_stops_growing_with_the_table(name):
    named = {"learners": ["forest", "extra_trees"]}
    large = settings_of(name, 1_000_000, 240, **named)
    assert (large["row_share"] * 1_000_000, large["column_share"] * 240) == (15_000, 24)
    assert settings_of(name, 10_000, **named) == settings_of(name, 300, **named)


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


def test_a_replay_keeps_a_candidate_that_its_effort_no_longer_tries():
    plan = make_plan(outcome="ill", search={"time_budget": 100, "finished": ["Random forest"]})
    assert "Random forest" in [each.name for each in candidates_for(plan, rows=900)]


@pytest.mark.parametrize(
    ("name", "predictors", "search", "expected"),
    [
        ("LightGBM", 237, {}, 40),
        ("LightGBM", 60, {}, None),
        ("Ridge logistic regression", 237, {}, None),
        ("LightGBM", 237, {"learners": ["lightgbm"]}, None),
        ("LightGBM", 237, {"effort": "thorough"}, None),
    ],
)
def test_only_the_default_search_screens_a_wide_table(name, predictors, search, expected):
    assert settings_of(name, 7000, predictors, **search).get("screened_to") == expected


@pytest.mark.parametrize(
    ("rows", "events", "expected"), [(200_000, 1000, 20), (200_000, 20_000, None), (9000, 50, None)]
)
def test_controls_are_sampled_only_for_a_rare_event_in_a_large_table(rows, events, expected):
    assert settings_of("LightGBM", rows, events=events).get("controls_per_event") == expected
