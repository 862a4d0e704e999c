"""An equation and a points score with made-up coefficients, each as a saved model."""

import numpy as np

from riskglass.core.records import Estimate
from riskglass.core.schema import NO_EVENT_SEEN, FollowUp, Outcome, Schema, Variable
from riskglass.core.summary import Count
from riskglass.model.building import points_model, regression_model
from riskglass.model.card import ModelCard, Publication
from riskglass.model.printed import Input, Item, Regression, TotalsRow
from riskglass.model.saved import SavedModel

TERMS = {
    "age": 0.031,
    "rcs(age, 40, 55, 75)": 0.024,
    "log(bili)": 0.62,
    "missing(bili)": -0.3,
    "stage == 'II'": 0.35,
    "stage == 'III'": 0.9,
    "smoker == 'yes'": 0.48,
}


def printed_schema(*, timed=False):
    predictors = (
        Variable(name="age", kind="numeric", label="Age", unit="years", observed=(20, 90)),
        Variable(name="bili", kind="numeric", unit="mg/dL", observed=(0.2, 28), decimals=1),
        Variable(name="stage", kind="categorical", levels=("I", "II", "III")),
        Variable(name="smoker", kind="categorical", levels=("no", "yes")),
        Variable(name="unused", kind="numeric", observed=(0, 10)),
    )
    follow_up = FollowUp(columns=("years",), unit="years", horizons=(5,), censored=("no",))
    levels = (NO_EVENT_SEEN if timed else "no", "yes")
    outcome = Outcome(name="died", levels=levels, follow_up=follow_up if timed else None)
    return Schema(predictors=predictors, outcome=outcome)


def _card(**fields):
    """A card with no cohort must be that of a published model."""
    published = Publication(intercept=0, terms={})
    return ModelCard(published=published, settings={}, versions={}, fingerprint="", **fields)


def example_equation(terms=TERMS, *, timed=False):
    inputs = (
        Input(name="age", assume=55, limits=(25, 85)),
        Input(name="bili", assume=1.2, limits=(0.3, 20)),
        Input(name="stage", assume=1),
        Input(name="smoker", assume=0),
    )
    coefficients = np.array([-3.6, *terms.values()])
    covariance = np.diag((coefficients / 20) ** 2)
    regression = Regression(inputs=inputs, terms=tuple(terms), covariance=covariance, selected=True)
    model = regression_model(printed_schema(timed=timed), regression, coefficients)
    return SavedModel(model, _card())


def example_points(*, timed=False):
    items = (
        Item(name="age", cuts=(50, 65), points=(0, 2, 4), missing=2),
        Item(name="bili", cuts=(2,), points=(0, 3), missing=0),
        Item(name="stage", points=(0, 1, 3), missing=1),
        Item(name="smoker", points=(0, 1), missing=0),
    )
    model = points_model(printed_schema(timed=timed), items, intercept=-3.0, slope=0.35)
    totals = tuple(
        TotalsRow(
            low=low,
            high=high,
            patients=Count(low=100, high=100),
            events=Count(low=events, high=events),
            observed=Estimate(estimate=events / 100, low=events / 140, high=events / 70),
            predicted=events / 105,
        )
        for low, high, events in [(0, 2, 7), (3, 3, 12), (4, 4, 18), (5, 6, 26), (7, 11, 50)]
    )
    return SavedModel(model, _card(totals=totals))
