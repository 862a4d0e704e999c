"""A small clinic's model with a known formula, and a way to fill in its calculator."""

import numpy as np
from support.models import equal_weights, model_of

from riskglass.calculator.page import calculator_page
from riskglass.core.records import Estimate
from riskglass.core.schema import Outcome, Schema, Variable
from riskglass.core.summary import CohortSummary
from riskglass.core.transforms import Graph
from riskglass.model.card import ModelCard
from riskglass.model.member import Member
from riskglass.model.parts import Curve
from riskglass.model.riskmodel import Threshold

PREDICTORS = (
    Variable(
        name="age", label="Age", kind="numeric", role="age", unit="years",
        plausible=(0, 123), observed=(20, 80), missing_codes=(99, "refused"),
    ),
    Variable(
        name="glucose", label="Glucose", kind="numeric", role="glucose", unit="mg/dL",
        plausible=(9, 2700), observed=(60, 300), modifiable=True,
    ),
    Variable(
        name="smoking", label="Smoking", kind="categorical",
        levels=("never", "former", "current"), modifiable=True,
    ),
)  # fmt: skip


def clinic_model(*, predictors=PREDICTORS, levels=("no", "yes"), intercept=-1.0, ordered=False):
    """Log-odds rise with each of the first three predictors. Any others are not used."""
    schema = Schema(
        predictors=predictors, outcome=Outcome(name="diabetes", levels=levels, ordered=ordered)
    )
    scale = np.ones(1) if len(levels) == 2 else np.linspace(-1, 1, len(levels))
    graph = Graph(len(predictors))
    curves = tuple(
        Curve.line(graph.add("fill", [place], [usual]), slope * scale, usual)
        for place, (usual, slope) in enumerate([(50.0, 0.04), (100.0, 0.02), (0.0, 0.4)])
    )
    entries = np.zeros((4, len(predictors)))
    entries[:, :3] = [[30, 85, 0], [45, 95, 1], [60, 110, 0], [70, np.nan, 2]]
    member = Member(name="line", intercept=intercept * scale, curves=curves)
    model = model_of(schema, member, steps=graph.steps, background=equal_weights(entries))
    threshold = Threshold(risk=0.4, rule="set in advance") if len(levels) == 2 else None
    return model.model_copy(update={"threshold": threshold})


def card_for(model, *, auroc=0.78, **fields):
    levels = model.variables.outcome.levels
    rows = 200 * len(levels)
    measures = {"auroc": auroc, "sensitivity": 0.8, "specificity": 0.6, "ppv": 0.5, "npv": 0.9}
    usual = {
        "population": "Adults at one clinic",
        "cohort": CohortSummary(
            rows=rows, patients=rows, outcome=dict.fromkeys(levels, 200), predictors=()
        ),
        "validated": {
            name: Estimate(estimate=value, low=value - 0.05, high=value + 0.05)
            for name, value in measures.items()
        },
        "settings": {"validation": {"scheme": "nested"}},
        "versions": {},
        "fingerprint": "0123456789abcdef",
    }
    return ModelCard(**usual | fields)


def visit(page, folder, model, card=None):
    path = folder / "calculator.html"
    path.write_text(calculator_page(model, card or card_for(model)), encoding="utf-8")
    page.goto(path.as_uri())


def answer(page, **answers):
    """Type into each field, or choose its level, by its label."""
    for title, text in answers.items():
        box = page.get_by_role("textbox", name=title, exact=True)
        if box.count():
            box.fill(text)
        else:
            group = page.get_by_role("radiogroup", name=title, exact=True)
            group.get_by_role("radio", name=text, exact=True).check()
