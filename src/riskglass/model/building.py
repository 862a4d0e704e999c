"""A risk model from terms and coefficients, or from the items of a points score."""

from collections.abc import Sequence

import numpy as np

from riskglass.clinical.formula import Column
from riskglass.core.records import Floats
from riskglass.core.schema import Schema
from riskglass.core.transforms import Graph, column_sources, compute_columns
from riskglass.model.incidence import IncidenceCurve
from riskglass.model.member import Member
from riskglass.model.parts import Curve
from riskglass.model.printed import Input, Item, Regression
from riskglass.model.riskmodel import BATCH, Calibrator, RiskModel
from riskglass.model.terms import Term
from riskglass.outcomes.links import Link
from riskglass.outcomes.time_to_event import TimeToEvent


def place_terms(
    schema: Schema, inputs: Sequence[Input], terms: Sequence[str]
) -> tuple[Graph, list[int]]:
    """The steps that compute the terms, and each term's column."""
    graph = Graph(len(schema.predictors), schema.steps)
    raw = {variable.name: Column.at(graph, place) for place, variable in schema.modelled}
    levels = {variable.name: variable.levels for _, variable in schema.modelled if variable.levels}
    columns = {each.name: raw[each.name].otherwise(each.assume) for each in inputs}
    for each in inputs:
        if each.limits:
            columns[each.name] = columns[each.name].between(*each.limits)
    return graph, [Term(text).place(columns, levels, raw) for text in terms]


def term_values(
    schema: Schema, inputs: Sequence[Input], terms: Sequence[str], values: Floats
) -> Floats:
    """Each term for these coded values: (rows, terms)."""
    graph, places = place_terms(schema, inputs, terms)
    found = np.empty((len(values), len(places)), order="F")
    for start in range(0, len(values), BATCH):
        rows = slice(start, start + BATCH)
        found[rows] = compute_columns(values[rows], graph.steps)[:, places]
    return found


def regression_model(
    schema: Schema, regression: Regression, coefficients: Floats, *, mean_sum: float = 0.0
) -> RiskModel:
    """`coefficients` begin with the intercept: for a time to an event, log(-log(baseline)).

    Such a model is centred near `mean_sum`, the mean of its terms' sum.
    """
    if schema.outcome.follow_up:
        regression = regression.model_copy(update={"centre": round(mean_sum, 1) + 0.0})
    graph, places = place_terms(schema, regression.inputs, regression.terms)
    curves = tuple(map(Curve.line, places, coefficients[1:, None]))
    member = Member(name="equation", intercept=coefficients[:1], curves=curves)
    calibrator = Calibrator(link=link_for(schema), intercept=np.zeros(1))
    return _model(schema, graph, member, calibrator).model_copy(update={"regression": regression})


def points_model(
    schema: Schema, items: Sequence[Item], *, intercept: float, slope: float
) -> RiskModel:
    """Its `score` is the total, and its risk the link of `intercept` + `slope` * total."""
    graph = Graph(len(schema.predictors), schema.steps)
    places = {variable.name: place for place, variable in schema.modelled}
    curves = tuple(_steps(graph, places[item.name], item) for item in items)
    member = Member(name="points", intercept=np.zeros(1), curves=curves)
    calibrator = Calibrator(link=link_for(schema), intercept=np.array([intercept]), slope=slope)
    return _model(schema, graph, member, calibrator).model_copy(update={"items": tuple(items)})


def link_for(schema: Schema) -> Link:
    return Link.CLOGLOG if schema.outcome.follow_up else Link.LOGIT


def _steps(graph: Graph, place: int, item: Item) -> Curve:
    """A curve of the band's number, which is -1 for an unknown value."""
    band = Column.at(graph, place)
    if item.cuts:
        band = sum((1 - band.step("less", cut) for cut in item.cuts), Column(graph))
    heights = np.array([item.missing, *item.points], dtype=float)
    return Curve(
        column=band.otherwise(-1.0).place,
        breaks=np.arange(len(item.points)) - 0.5,
        origins=np.zeros(len(heights)),
        coefficients=heights[:, None, None],
    )


def _model(schema: Schema, graph: Graph, member: Member, calibrator: Calibrator) -> RiskModel:
    """It has the first horizon alone, until a curve over time is learned for it."""
    incidence = None
    if follow_up := schema.outcome.follow_up:
        incidence = IncidenceCurve.at_one_time(follow_up.horizons[0])
        outcome = TimeToEvent(schema.outcome).at(follow_up.horizons[0]).outcome
        schema = schema.model_copy(update={"outcome": outcome})
    sources = column_sources(len(schema.predictors), graph.steps)
    used = set().union(*(sources[curve.column] for curve in member.curves))
    return RiskModel(
        variables=schema,
        steps=graph.steps,
        members=(member,),
        weights=np.ones(1),
        calibrator=calibrator,
        dropped=tuple(name for place, name in enumerate(schema.names) if place not in used),
        incidence=incidence,
    )
