"""A model's stored settings, applied to a new table: its shape, its columns and its plan."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import pandas as pd

from riskglass.cohort.new.columns import same_name
from riskglass.core.errors import InputError, quoted
from riskglass.core.messages import setting
from riskglass.core.table import Table
from riskglass.model.saved import SavedModel
from riskglass.read.cells import RawTable
from riskglass.read.levels import known_grades
from riskglass.read.sources import Source
from riskglass.spec.data import ColumnSettings, Map, Reading
from riskglass.spec.section import validated

# Most predictions need neither a plan nor any shaping, and both are slow to import.
if TYPE_CHECKING:
    from riskglass.cohort.shape.values import Purpose
    from riskglass.spec.plan import Plan

# A dict may also hold one patient's values, or a list of values for each column.
Patients: TypeAlias = Source | Mapping[str, Any]

_SHAPES = ("redcap", "reshape", "join", "durations")


def _headings(map: Map) -> dict[str, str]:
    return {name: text.partition(":")[0] for name, text in (map or {}).items()}


def _looks_like_a_file(value: object) -> bool:
    if isinstance(value, str):
        with suppress(OSError):
            return Path(value).suffix[1:2].isalpha() or Path(value).is_file()
    return False


def _holds_tables(model: SavedModel, data: Mapping[str, Any], map: Map) -> bool:
    """Text is taken for paths only if all of it looks so, and the keys are not the predictors."""
    if any(isinstance(value, Path | pd.DataFrame | RawTable) for value in data.values()):
        return True
    needed = {_headings(map).get(name, name) for name in model.predictors}
    return not needed <= data.keys() and all(_looks_like_a_file(each) for each in data.values())


def is_one_patient(model: SavedModel, data: Patients, map: Map) -> bool:
    return (
        isinstance(data, Mapping)
        and not any(pd.api.types.is_list_like(value) for value in data.values())
        and not _holds_tables(model, data, map)
    )


def as_table(model: SavedModel, data: Patients, map: Map) -> Source:
    """A dict of values or of lists as a DataFrame. Tables stay as they are."""
    if not isinstance(data, Mapping) or _holds_tables(model, data, map):
        return data
    try:
        return pd.DataFrame([dict(data)] if is_one_patient(model, data, map) else dict(data))
    except (TypeError, ValueError) as error:
        raise InputError(
            "In a dict of patients, give each column one value, or lists of the same length."
        ) from error


def in_trained_shape(
    model: SavedModel, data: Patients, reading: Reading, map: Map, purpose: "Purpose"
) -> Source:
    """The patients' table, which is left unread if it needs no shaping.

    To "predict", no patient is left out. To "validate", the outcome is read as in the fit.
    """
    data, stored = as_table(model, data, map), model.card.settings
    if isinstance(data, RawTable) or not (
        isinstance(data, Mapping) or any(stored.get(key) for key in _SHAPES)
    ):
        return data
    from riskglass.cohort.shape.patients import parted, shaped_as_trained
    from riskglass.spec.plan import Plan

    headings, outcome = _headings(map), model.schema.outcome.name
    kept = {
        key: stored[key]
        for key in (*_SHAPES, "id", "index_date", "columns", "follow_up")
        if key in stored
    }
    own = {"outcome": headings.get(outcome, outcome), "reading": reading}
    plan = validated(Plan, kept | own, where="In the model's settings: ")
    needed = {
        headings.get(each.name, each.name): each
        for each in model.schema.predictors
        if each.name in model.predictors
    }
    wanted = [*needed, *([plan.outcome] if purpose == "validate" else [])]
    table, names, absent = shaped_as_trained(*parted(data), plan, wanted, purpose)
    lacking = [
        name
        for name, each in needed.items()
        if not (same_name(name, each.unit, names) or name in names or each.part)
    ]
    if lacking and absent:
        raise InputError(
            f"The patients' table lacks {quoted(lacking)}. The model was made with "
            f"{quoted(absent)} joined to it. Give each such table with "
            + setting("join", "FILE", of=absent[0])
            + ", or add the columns."
        )
    return table


def stored_plan(model: SavedModel, reading: Reading) -> "Plan":
    """The settings that the model was fitted with, for a file that is read in another way."""
    from riskglass.spec.plan import Plan

    plan = validated(Plan, model.card.settings, where="In the model's settings: ")
    return plan.model_copy(update={"reading": reading})


def for_columns_of(table: Table, plan: "Plan") -> "Plan":
    """The plan without what it says about columns that this table does not have."""
    columns = {name: each for name, each in plan.columns.items() if name in table.variables}
    groups = tuple(name for name in plan.subgroups if name in (*table.variables, *plan.derive.add))
    return plan.model_copy(update={"columns": columns, "subgroups": groups})


def pinned(model: SavedModel, plan: "Plan") -> "Plan":
    """The plan, held to the model's own candidates whatever else a new table holds.

    Analyses beside the model, which were for a paper, are left out.
    """
    names = tuple(variable.name for _, variable in model.schema.modelled)
    beside = {"compare": None, "as_published": None, "variants": (), "added": ()}
    plan, outcome = plan.model_copy(update=beside), model.schema.outcome
    if not outcome.ordered and known_grades(outcome.levels, f"{outcome.name} {outcome.label}"):
        # A model that took a well-known scale as classes is compared class by class.
        columns = dict(plan.columns)
        if outcome.name not in plan.derive.add:
            own = columns.get(outcome.name, ColumnSettings())
            columns[outcome.name] = own.model_copy(update={"levels": own.levels or outcome.levels})
        plan = plan.model_copy(update={"order": (), "columns": columns})
    return plan.model_copy(update={"predictors": names, "exclude": ()})
