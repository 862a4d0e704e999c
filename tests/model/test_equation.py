"""The equation as the report prints it, worked by hand, against the model's own risk."""

import numpy as np
import pytest
from scipy.special import softmax
from support.models import random_model
from support.samples import built, planted

from riskglass.model.equation import equation_of
from riskglass.model.marginal import LevelShares, averaged
from riskglass.report.model import equation_table


def by_hand(equation, schema, values):
    """Uses nothing but the text of the printed table."""
    table = equation_table(equation)
    scores = np.zeros((len(values), len(equation.levels)))
    titles, title = [variable.title_with_unit for variable in schema.predictors], ""
    for row in table.rows:
        title, when = row.texts[0] or title, row.texts[1]
        times = np.ones(len(values))
        if when != "always":
            variable, x = schema.predictors[titles.index(title)], values[:, titles.index(title)]
            times = {"× its value": np.nan_to_num(x), "when not known": np.isnan(x)}.get(when)
            times = x == variable.levels.index(when[3:]) if times is None else times
        scores += np.outer(times, [float(text.replace("−", "-")) for text in row.texts[2:]])
    risk = softmax(np.c_[np.zeros(len(values)), scores], axis=1)
    if equation.isotonic is not None:
        return np.interp(risk[:, 1:], *equation.isotonic)
    return risk[:, 1:] if len(equation.levels) == 1 else risk


@pytest.mark.parametrize(
    ("classes", "learners", "steps"),
    [
        (2, ("ridge", "logistic"), {"undersample": True}),
        (2, ("lasso",), {"imputation": "median", "scaling": "minmax"}),
        (2, ("logistic",), {"calibration": "isotonic"}),
        (3, ("ridge",), {}),
    ],
)
def test_the_printed_equation_gives_the_models_risk(classes, learners, steps):
    sample = planted(250, classes=classes, missing=0.1)
    model = built(sample, learners, steps=steps).model
    assert len(model.members) == len(learners)
    equation = equation_of(model)
    shares = [
        LevelShares(place=sample.schema.predictors.index(term.variable), shares=term.shares)
        for term in equation.terms
        if term.shares is not None
    ]
    assert ("average them" in equation_table(equation).notes[-1]) == bool(shares)
    risk = averaged(lambda values: by_hand(equation, sample.schema, values), sample.values, shares)
    np.testing.assert_allclose(risk, model.risk(sample.values), atol=1e-3 if steps else 1e-4)


def test_chained_imputation_has_no_coefficient_for_a_missing_number():
    sample = planted(200, missing=0.1)
    model = built(sample, ("logistic",), steps={"imputation": "chained"}).model
    equation, known = equation_of(model), sample.values[~np.isnan(sample.values).any(axis=1)]
    assert all(term.missing is None for term in equation.terms)
    assert all((t.shares is None) == (t.variable.kind == "numeric") for t in equation.terms)
    assert "use the model file" in equation_table(equation).notes[-2]
    np.testing.assert_allclose(
        by_hand(equation, sample.schema, known), model.risk(known), atol=1e-4
    )


def test_splines_and_trees_have_no_equation():
    assert equation_of(built(planted(200), ("spline",)).model) is None
    assert equation_of(random_model()) is None
