import pytest

from riskglass.search.portfolio import candidates_for
from riskglass.study.planfile import make_plan


def settings_of(name, rows, predictors=20, **search):
    found = candidates_for(
        make_plan(outcome="ill", search=search), rows=rows, predictors=predictors
    )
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
