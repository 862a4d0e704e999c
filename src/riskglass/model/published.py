"""A published equation as a model like any other, though it has no cohort."""

import math
from hashlib import sha256

import numpy as np

from riskglass.clinical.formula import Column
from riskglass.clinical.measurements import MEASUREMENTS
from riskglass.core.errors import InputError, suggestion
from riskglass.core.findings import Finding
from riskglass.core.schema import NO_EVENT_SEEN, FollowUp, Outcome, Schema, Variable, time_unit_in
from riskglass.core.transforms import Graph
from riskglass.model.card import ModelCard, Publication
from riskglass.model.incidence import IncidenceCurve
from riskglass.model.member import Member
from riskglass.model.parts import Curve
from riskglass.model.riskmodel import Calibrator, RiskModel, Threshold
from riskglass.model.terms import Term
from riskglass.outcomes.links import Link
from riskglass.spec.equation import EquationColumn, EquationFile
from riskglass.version import __version__

_NOT_VALIDATED = Finding(
    code="not-validated",
    severity="warning",
    domain="analysis",
    message="This model is a published equation, as it was typed in. riskglass has not tested it "
    "on any patient.",
    remedy="Check it against a worked example in its paper, and validate it on your own patients.",
)
_UNDESCRIBED = EquationColumn()
# An event that is written in one of these ways says how its absence is written.
_ABSENCE = {"yes": "no", "1": "0", "true": "false"}


def published_model(equation: EquationFile) -> tuple[RiskModel, ModelCard]:
    terms = [Term(text) for text in equation.terms]
    variables = _variables(equation, terms)
    graph = Graph(len(variables))
    raw = {variable.name: Column.at(graph, place) for place, variable in enumerate(variables)}
    columns, assumed = dict(raw), {}
    for variable in variables:
        described = equation.columns.get(variable.name, _UNDESCRIBED)
        if (value := described.assume) is not None:
            columns[variable.name] = columns[variable.name].otherwise(_coded(variable, value))
            assumed[variable.name] = f"{value} {variable.unit}".strip()
        if described.limits:
            columns[variable.name] = columns[variable.name].between(*described.limits)
    levels = {each.name: each.levels for each in variables if each.levels}
    curves = tuple(
        Curve.line(term.place(columns, levels, raw), np.array([equation.terms[term.text]]))
        for term in terms
    )
    risk, link, intercept, incidence = equation.threshold, Link.LOGIT, equation.intercept, None
    if equation.baseline_survival and equation.horizon:
        link, intercept = Link.CLOGLOG, math.log(-math.log(equation.baseline_survival))
        intercept -= equation.centre or 0.0
        incidence = IncidenceCurve.at_one_time(equation.horizon)
    model = RiskModel(
        variables=Schema(predictors=variables, outcome=_outcome(equation)),
        steps=graph.steps,
        members=(Member(name="equation", intercept=np.array([intercept]), curves=curves),),
        weights=np.ones(1),
        calibrator=Calibrator(link=link, intercept=np.zeros(1)),
        threshold=None if risk is None else Threshold(risk=risk, rule="given with the equation"),
        incidence=incidence,
        assumed=assumed,
    )
    return model, _card(equation, model)


def _variables(equation: EquationFile, terms: list[Term]) -> tuple[Variable, ...]:
    names = list(dict.fromkeys(name for term in terms for name in term.names))
    for term in terms:
        if equation.outcome in term.names:
            raise term.fault(f"'{equation.outcome}' is the outcome.")
        for name in set(equation.follow_up) & set(term.names):
            raise term.fault(f"'{name}' is the follow-up, which is not known in advance.")
        for name in term.names:
            first = next(each for each in names if each.casefold() == name.casefold())
            if first != name:
                raise term.fault(f"'{name}' is written '{first}' elsewhere. Use one spelling.")
    for name in equation.columns:
        if name not in (*names, equation.outcome):
            raise InputError(
                f"[columns] describes '{name}', which no term uses. {suggestion(name, names)}"
            )
    return tuple(_variable(name, equation.columns.get(name, _UNDESCRIBED)) for name in names)


def _variable(name: str, column: EquationColumn) -> Variable:
    plausible = column.plausible
    if column.role:
        if column.role not in MEASUREMENTS:
            raise InputError(
                f"columns.{name}.role: '{column.role}' is not a known measurement. "
                f"{suggestion(column.role, MEASUREMENTS)}"
            )
        if not column.unit:
            raise InputError(f"columns.{name} has a role, so it needs the paper's unit too.")
        known = MEASUREMENTS[column.role]
        plausible = plausible or known.expressed(known.plausible, column.unit)
    return Variable(
        name=name,
        kind="categorical" if column.levels else "numeric",
        plausible=plausible,
        observed=column.range,
        # Unless it has decimals, a number from 0 to 1 or from 1 to 2 is taken for two codes.
        decimals=2,
        **column.model_dump(include={"label", "unit", "role", "levels", "missing_codes"}),
    )


def _coded(variable: Variable, value: str) -> float:
    where = f"columns.{variable.name}.assume"
    if variable.levels:
        if value not in variable.levels:
            raise InputError(
                f"{where}: '{value}' is not a level. {suggestion(value, variable.levels)}"
            )
        return float(variable.levels.index(value))
    low, high = variable.plausible or (-math.inf, math.inf)
    try:
        number = float(value)
    except ValueError:
        number = math.nan
    if not (math.isfinite(number) and low <= number <= high):
        raise InputError(f"{where}: '{value}' is not a number that '{variable.name}' can have.")
    return number


def _outcome(equation: EquationFile) -> Outcome:
    column, event = equation.columns.get(equation.outcome, _UNDESCRIBED), equation.event
    if column.levels:
        event = event or next((each for each in column.levels if each.casefold() in _ABSENCE), None)
        if event not in column.levels or (len(column.levels) != 2 and not equation.horizon):
            needs = "its levels" if equation.horizon else "two levels"
            raise InputError(
                f"The outcome '{equation.outcome}' needs {needs}, and event = one of them."
            )
    event = event or "yes"
    others = tuple(each for each in column.levels if each not in (event, *equation.competing))
    others = others or (_ABSENCE.get(event.casefold(), f"not {event}"),)
    return Outcome(
        name=equation.outcome,
        label=column.label,
        levels=(NO_EVENT_SEEN if equation.horizon else others[0], event),
        missing_codes=column.missing_codes,
        follow_up=_follow_up(equation, event, others),
    )


def _follow_up(equation: EquationFile, event: str, censored: tuple[str, ...]) -> FollowUp | None:
    if equation.horizon is None:
        return None
    if not {event, *censored}.isdisjoint(equation.competing):
        raise InputError("competing names a value that is the event, or stands for censoring.")
    dated = len(equation.follow_up) == 2
    return FollowUp(
        columns=equation.follow_up,
        unit=equation.follow_up_unit or ("years" if dated else time_unit_in(equation.follow_up[0])),
        horizons=(equation.horizon,),
        competing=equation.competing,
        censored=censored,
    )


def _card(equation: EquationFile, model: RiskModel) -> ModelCard:
    settings = equation.model_dump(include={"title", "population", "outcome"}, exclude_none=True)
    settings |= {"event": model.variables.outcome.event, "predictors": list(model.variables.names)}
    if follow_up := model.variables.outcome.follow_up:
        timed = {"follow_up", "follow_up_unit", "horizon", "competing"}
        settings |= equation.model_dump(mode="json", include=timed, exclude_defaults=True)
        settings |= {"censored": list(follow_up.censored)} if len(follow_up.censored) > 1 else {}
    if equation.threshold is not None:
        settings["threshold"] = {"rule": "fixed", "value": equation.threshold}
    return ModelCard(
        title=equation.title,
        population=equation.population,
        published=Publication(
            source=equation.source,
            intercept=equation.intercept or 0.0 - (equation.centre or 0.0),
            terms=equation.terms,
            baseline_survival=equation.baseline_survival,
        ),
        findings=(_NOT_VALIDATED,),
        settings=settings,
        versions={"riskglass": __version__},
        fingerprint=sha256(model.model_dump_json(exclude_none=True).encode()).hexdigest(),
    )
