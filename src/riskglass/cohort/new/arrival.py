"""New patients' files, brought to one row each as the model's own were."""

from collections.abc import Mapping

from riskglass.cohort.new.columns import same_name
from riskglass.cohort.shape.patients import parted, shaped_as_trained
from riskglass.cohort.shape.values import Purpose
from riskglass.core.errors import InputError, quoted
from riskglass.core.messages import setting
from riskglass.model.saved import SavedModel
from riskglass.read.cells import RawTable
from riskglass.read.sources import Source
from riskglass.spec.data import Map, Reading
from riskglass.spec.plan import Plan
from riskglass.spec.section import validated

_SHAPES = ("redcap", "reshape", "join", "durations")


def in_trained_shape(
    model: SavedModel, data: Source, reading: Reading, map: Map, purpose: Purpose
) -> Source:
    """The patients' table, which is left unread if it needs no shaping.

    To "predict", no patient is left out. To "validate", the outcome is read as in the fit.
    """
    stored = model.card.settings
    if isinstance(data, RawTable) or not (
        isinstance(data, Mapping) or any(stored.get(key) for key in _SHAPES)
    ):
        return data
    headings = {name: text.partition(":")[0] for name, text in (map or {}).items()}
    outcome = model.schema.outcome.name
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
