"""The form's questions, from the schema."""

import re
from contextlib import suppress

from riskglass.clinical.changes import modifiable_among
from riskglass.clinical.measurements import MEASUREMENTS
from riskglass.clinical.units import unit_called
from riskglass.core.errors import InputError
from riskglass.core.records import Record
from riskglass.core.schema import Variable
from riskglass.model.riskmodel import RiskModel


class UnitChoice(Record):
    """value in the model's unit = offset + factor * value in this one.

    `title` heads the question while this unit is chosen, so "waist_cm" is never asked in inches.
    """

    name: str
    title: str
    offset: float = 0.0
    factor: float = 1.0


class FormField(Record):
    """Asks for the predictor at `place`: one of `levels`, or else a number in one of `units`.

    The first unit is the model's, and the ranges are in it. A question is not `needed` if its
    answer cannot change a risk. The what-if offers those that are `modifiable`.
    `if_unknown` says what a published equation does without it, and `imputed_how` what any other
    model does with an unknown category.
    """

    place: int
    title: str
    levels: tuple[str, ...]
    units: tuple[UnitChoice, ...]
    decimals: int
    plausible: tuple[float, float] | None
    observed: tuple[float, float] | None
    missing_codes: tuple[float, ...]
    modifiable: bool
    needed: bool
    if_unknown: str | None
    imputed_how: str | None


def questions_of(model: RiskModel) -> tuple[FormField, ...]:
    used, imputed_how = model.used_predictors, model.imputed_how
    modifiable = modifiable_among(model.variables.predictors)
    return tuple(
        FormField(
            place=place,
            title=variable.title,
            levels=_levels(variable),
            units=_units(variable),
            decimals=variable.decimals,
            plausible=variable.plausible,
            observed=variable.observed,
            missing_codes=variable.missing_numbers,
            modifiable=variable.name in modifiable,
            needed=variable.name in used,
            if_unknown=_if_unknown(model, variable),
            imputed_how=imputed_how.get(variable.name),
        )
        for place, variable in enumerate(model.variables.predictors)
        if variable.name not in model.dropped or variable.name in used
    )


def _if_unknown(model: RiskModel, variable: Variable) -> str | None:
    if model.assumed is None:
        return None
    if variable.name in model.assumed:
        return f"The equation assumes {model.assumed[variable.name]}."
    return "The equation gives no risk without this answer."


def _levels(variable: Variable) -> tuple[str, ...]:
    if variable.kind == "categorical":
        return variable.levels
    # A level's position is its coded value, so a column of 0 and 1 can be asked as a choice.
    zero_or_one = variable.observed == (0, 1) and not variable.decimals and not variable.unit
    return ("0", "1") if zero_or_one else ()


def _units(variable: Variable) -> tuple[UnitChoice, ...]:
    """Other units are offered only where the model's own is known. Rare ones invite mistakes."""
    choices = [UnitChoice(name=variable.unit, title=variable.title)]
    if variable.unit and (measured := MEASUREMENTS.get(variable.role)):
        with suppress(InputError):
            own = measured.unit(variable.unit)
            title = _without_unit(variable.title, own.name)
            for unit in measured.units:
                if unit != own and not unit.rare:
                    offset, factor = measured.conversion(unit.name, own.name)
                    choices.append(
                        UnitChoice(name=unit.name, title=title, offset=offset, factor=factor)
                    )
    return tuple(choices)


def _without_unit(title: str, unit: str) -> str:
    breaks = (found.start() for found in re.finditer(r"[\s_,(\[]+", title))
    return next((title[:at] for at in breaks if at and unit_called(title[at:]) == unit), title)
