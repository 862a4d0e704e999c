import numpy as np
import pytest
from support.models import random_model, random_patients
from support.planted import Formula, normal

from riskglass.core.errors import InputError
from riskglass.explain.dependence import dependence_on, surface_of


def risks_with(model, values, **changes):
    changed = values.copy()
    for name, value in changes.items():
        changed[:, model.variables.names.index(name)] = value
    return model.risk(changed)


@pytest.mark.parametrize("name", ["v0", "v2"])
@pytest.mark.parametrize(
    "kind", [{}, {"classes": 3, "forest": True}, {"network": True, "derived": True}]
)
def test_every_model_has_the_one_definition_on_the_risk_scale(kind, name):
    model = random_model(**kind)
    values = random_patients(model.variables, 120)
    found = dependence_on(model, values, name)
    for point, value in enumerate(found.grid):
        expected = risks_with(model, values, **{name: value})
        np.testing.assert_allclose(found.individual[:, point], expected, atol=1e-12)
        np.testing.assert_allclose(found.partial[point], expected.mean(axis=0), atol=1e-12)
    assert (found.accumulated is None) == (name == "v2")
    last = found.frame().iloc[-1]
    assert last["level"] == model.variables.outcome.levels[-1]
    assert last["partial_dependence"] == found.partial[-1, -1]


def test_accumulated_effects_ignore_what_the_model_says_of_impossible_patients():
    x = normal(2000, 1)[:, 0]
    values = np.column_stack([x, x + 0.02 * normal(2000, 1, seed=1)[:, 0]])
    model = Formula(lambda a, b: 0.4 + 0.05 * a + 0.3 * (a < b - 1.5), "a", "b")
    found = dependence_on(model, values, "a")
    np.testing.assert_allclose(found.accumulated[:, 0], 0.4 + 0.05 * found.grid, atol=0.002)
    assert found.partial[0, 0] > 0.4 + 0.05 * found.grid[0] + 0.1


def test_accumulated_effects_of_a_product_of_correlated_predictors_are_a_parabola():
    a, noise = normal(5000, 2).T
    model = Formula(lambda a, b: 0.4 + 0.03 * a * b, "a", "b")
    found = dependence_on(model, np.column_stack([a, 0.8 * a + 0.6 * noise]), "a")
    gap = found.accumulated[:, 0] - 0.03 * 0.8 * found.grid**2 / 2
    assert np.ptp(gap) < 0.005


def test_a_few_rows_stand_for_a_large_cohort():
    model = random_model()
    values = random_patients(model.variables, 500)
    few, everyone = (dependence_on(model, values, "v0", most=most) for most in (100, 500))
    assert len(few.individual) == 100
    np.testing.assert_allclose(few.partial, everyone.partial, atol=0.015)


def test_a_surface_is_the_mean_risk_and_marks_where_nobody_is():
    model = random_model(classes=3)
    values = random_patients(model.variables, 200, missing=0)
    values[:, 2] = values[:, 0] > 0
    found = surface_of(model, values, ("v0", "v2"), points=5)
    for (row, column), _ in np.ndenumerate(found.supported):
        expected = risks_with(model, values, v0=found.grids[0][row], v2=column).mean(axis=0)
        np.testing.assert_allclose(found.partial[row, column], expected)
    assert found.supported[[0, -1]].tolist() == [[True, False], [False, True]]
    cell = found.frame().iloc[4]
    assert (cell.second_value, cell.level, cell.supported) == ("b", "class1", False)
    assert cell.partial_dependence == found.partial[0, 1, 1]


def test_refusals():
    model = random_model()
    values = random_patients(model.variables, 50)
    with pytest.raises(InputError, match=r"no predictor 'V0'\. Did you mean 'v0'"):
        dependence_on(model, values, "V0")
    with pytest.raises(InputError, match="'v0' varies too little among these 3 rows"):
        dependence_on(model, values[:3], "v0")
    with pytest.raises(InputError, match="not 'v0' twice"):
        surface_of(model, values, ("v0", "v0"))
    with pytest.raises(InputError, match="Selection removed 'v1'"):
        dependence_on(model.model_copy(update={"dropped": ("v1",)}), values, "v1")
