"""Starting a registry: the first version, and who it was trained on."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from riskglass.cohort.new.matching import MatchedCohort, match_cohort
from riskglass.core.errors import InputError
from riskglass.core.messages import setting
from riskglass.evaluation.external import origins_in
from riskglass.read.sources import Source
from riskglass.spec.data import AS_FOUND, Reading
from riskglass.spec.file import read_plan
from riskglass.study.model import Model, load
from riskglass.study.upkeep.registry import Registry, is_registry


def start_registry(
    folder: str | Path,
    model: str | Path | Model,
    *,
    trained_on: Sequence[Source] = (),
    by: str = "riskglass",
    reading: Reading | None = None,
    trust: bool = False,
) -> Registry:
    """A registry with `model` as its first version. Starting it again changes nothing.

    Retraining needs the tables that the model was `trained_on`, which are checked against its
    fingerprint. A run folder's study.toml says where its table is. Without them, the registry
    serves and monitors, and they can be given later.
    """
    first = load(model, trust=trust) if isinstance(model, str | Path) else model
    if trained_on:
        first.require_cohort("Recognising training patients")
    tables = trained_on or (_table_beside(Path(model)) if isinstance(model, str | Path) else ())
    try:
        training = [_training(first, table, reading) for table in tables]
    except InputError:
        # A table that was only found nearby may have changed since. Retraining will ask for it.
        if trained_on:
            raise
        training = []
    behind = {each.fingerprint for each in first.card.origins}
    if trained_on and behind != set().union(*(found for _, found in training)):
        raise InputError(
            f"This model learned from {len(behind)} tables: one to fit it, and the rest to "
            "recalibrate it. Give " + setting("trained_on") + " for each."
        )
    registry = Registry(folder) if is_registry(folder) else Registry.create(folder, first, by=by)
    kept = registry.load(1, trust=trust or first is model)
    if kept.card.model_dump_json() != first.card.model_dump_json():
        raise InputError(f"{folder} is the registry of another model. Name a new folder.")
    if training and not registry.trained_on(1):
        digests: set[bytes] = set()
        for matched, _ in training:
            digests |= matched.row_texts(first, key=registry.secret).digests(matched.has_outcome)
        registry.record_training(1, digests)
    return registry


def _table_beside(path: Path) -> tuple[Source, ...]:
    study = (path if path.is_dir() else path.parent) / "study.toml"
    plan = read_plan(study) if study.is_file() else None
    if plan is None or plan.data is None:
        return ()
    joined = {name: join.data for name, join in plan.join.items() if join.data}
    return ({"": plan.data, **joined} if joined else Path(plan.data),)


def _training(
    model: Model, data: Source, reading: Reading | None
) -> tuple[MatchedCohort, set[str]]:
    if reading is None:
        stored = Reading(**model.card.settings.get("reading", {}))
        reading = AS_FOUND if isinstance(data, pd.DataFrame) else stored
    matched = match_cohort(model, data, reading=reading)
    found = origins_in(model, data, matched.cohort, reading)
    if not found:
        raise InputError(
            f"{matched.table.source} is not a table that this model was trained on: its values do"
            " not match the model's fingerprint. Give "
            + setting("trained_on")
            + " the table as it was then."
        )
    return matched, found
