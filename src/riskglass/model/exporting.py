"""A fitted equation as an EQUATION.toml, which `riskglass import` reads."""

import math
from typing import Any

import tomlkit

from riskglass.core.schema import Outcome, Variable
from riskglass.model.printed import Input
from riskglass.model.riskmodel import RiskModel
from riskglass.model.saved import SavedModel
from riskglass.model.terms import number_in_term

_DESCRIBED = {"label", "unit", "levels", "missing_codes", "plausible"}


def equation_text(saved: SavedModel) -> str:
    """For a model that has a `regression`. A time to an event keeps its first horizon alone."""
    model, card, outcome = saved.risk_model, saved.card, saved.schema.outcome
    assert model.regression is not None
    variables = {variable.name: variable for _, variable in saved.schema.modelled}
    columns = {each.name: _column(variables[each.name], each) for each in model.regression.inputs}
    slopes = [float(curve.coefficients[0, 1, 0]) for curve in model.members[0].curves]
    settings = {
        "title": card.title,
        "population": card.population,
        "outcome": outcome.name,
        "event": outcome.event,
        **_link(model),
        "threshold": model.threshold and model.threshold.risk,
    }
    document = tomlkit.document()
    document.update({key: value for key, value in settings.items() if value is not None})
    document["columns"] = {
        name: _on_one_line(column)
        for name, column in ({outcome.name: _outcome(outcome)} | columns).items()
    }
    document["terms"] = dict(zip(model.regression.terms, slopes, strict=True))
    return tomlkit.dumps(document)


def _on_one_line(settings: dict[str, Any]) -> Any:
    table = tomlkit.inline_table()
    table.update({key: value for key, value in settings.items() if value})
    return table


def _link(model: RiskModel) -> dict[str, Any]:
    intercept, follow_up = float(model.members[0].intercept[0]), model.variables.outcome.follow_up
    if follow_up is None or model.regression is None:
        return {"link": "logit", "intercept": intercept}
    return {
        "link": "cox",
        "follow_up": list(follow_up.columns),
        "follow_up_unit": follow_up.unit or None,
        "competing": list(follow_up.competing) or None,
        "horizon": follow_up.horizons[0],
        "baseline_survival": math.exp(-math.exp(intercept + model.regression.centre)),
        "centre": model.regression.centre,
    }


def _outcome(outcome: Outcome) -> dict[str, Any]:
    levels = outcome.levels
    if follow_up := outcome.follow_up:
        levels = (*follow_up.censored, *outcome.levels[1:], *follow_up.competing)
    described = outcome.model_dump(mode="json", include={"label", "missing_codes"})
    return described | {"levels": list(levels) if len(levels) > 1 else None}


def _column(variable: Variable, read: Input) -> dict[str, Any]:
    column = variable.model_dump(mode="json", include=_DESCRIBED)
    if variable.levels:
        return column | {"plausible": None, "assume": variable.levels[int(read.assume)]}
    observed = variable.observed
    return column | {
        "role": variable.unit and variable.role,
        "range": list(observed) if observed and observed[0] < observed[1] else None,
        "limits": read.limits and list(read.limits),
        "assume": number_in_term(read.assume),
    }
