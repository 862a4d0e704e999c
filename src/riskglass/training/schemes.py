"""Which rows each run of the procedure learns from, and which it is judged on."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from riskglass.core.cohort import Dataset
from riskglass.core.errors import InputError
from riskglass.core.messages import setting
from riskglass.core.observations import count_patients
from riskglass.core.records import Flags, Ints
from riskglass.core.seeds import seed_for
from riskglass.spec.plan import Plan
from riskglass.spec.procedure import Effort, ValidationSettings
from riskglass.stats.optimism import patient_resamples
from riskglass.training.splits import (
    OuterSplit,
    deal_patients,
    strata_of,
    with_folds,
    with_tuning_set,
)

# Nested folds are repeated until about this many patients have been scored, if effort allows.
_ENOUGH_SCORED = 2000
_MOST_REPEATS: dict[Effort, int] = {"quick": 1, "standard": 2, "thorough": 5}
_RESAMPLES = 200
_HOLDOUT = 0.3
# More sites than this are held out in groups.
_MOST_SITE_FOLDS = 10
# From this many patients, with this many at each level of the outcome, one fifth is enough to
# judge a model by: it holds at least 400 events.
LARGE_TABLE, AMPLE_LEVEL = 25_000, 2000
_LARGE_HOLDOUT = 0.2
_ENOUGH_FOR_FOUR_FOLDS: dict[Effort, int] = {
    "quick": 2000, "standard": 5000, "thorough": LARGE_TABLE,
}  # fmt: skip
# A part of such a table keeps its split, for paired comparisons, while 100 events are held out.
_LEAST_LEVEL_FOR_A_SPLIT = 500


def resolved(plan: Plan, dataset: Dataset) -> ValidationSettings:
    """The validation settings, with all that depends on the table's size filled in."""
    validation, search = plan.validation, plan.search
    given, patients = validation.model_fields_set, count_patients(dataset.patient)
    large = patients >= LARGE_TABLE
    ample = large and _patients_of_rarest_level(dataset) >= AMPLE_LEVEL
    if ample and not given & {"scheme", "repeats", "folds"} and validation.tuning is None:
        validation = validation.model_copy(update={"scheme": "holdout", "holdout": _LARGE_HOLDOUT})
    nested = min(_MOST_REPEATS[search.effort], -(-_ENOUGH_SCORED // patients))
    rebuilds = 200 if patients <= 500 else 100 if patients <= 2000 else 40
    plotted = search.effort == "thorough" and not (search.time_budget or large)
    usual = {
        "repeats": {"nested": nested, "bootstrap": _RESAMPLES}.get(validation.scheme, 1),
        "holdout": _HOLDOUT if validation.scheme in ("holdout", "time") else None,
        "tuning": _large_tuning(plan) if ample and validation.holds_out_once else "folds",
        "instability": rebuilds if plotted else 0,
    }
    filled = {name: value for name, value in usual.items() if getattr(validation, name) is None}
    # On such a table a fifth fold adds over half to the work and almost nothing to the estimate.
    enough = patients >= _ENOUGH_FOR_FOUR_FOLDS[search.effort]
    if enough and not (ample and validation.holds_out_once) and "folds" not in given:
        filled["folds"] = 4
    # Marked as given, the folds stay as they are in a variant of this plan.
    return validation.model_copy(update={"folds": validation.folds} | filled)


def inherited_plan(plan: Plan, dataset: Dataset, *, from_patients: int) -> Plan:
    """A plan from a study of so many patients, less what only their number justified."""
    validation = plan.validation
    if not validation.splits or from_patients < LARGE_TABLE:
        return plan
    if _patients_of_rarest_level(dataset) >= _LEAST_LEVEL_FOR_A_SPLIT:
        tuning = _large_tuning(plan) if validation.tuning == "race" else "split"
        validation = validation.model_copy(update={"tuning": tuning})
    elif validation.scheme == "time":
        validation = validation.model_copy(update={"tuning": "folds"})
    else:
        validation = ValidationSettings(instability=validation.instability)
    return plan.model_copy(update={"validation": validation})


def _patients_of_rarest_level(dataset: Dataset) -> int:
    levels = range(dataset.classes)
    return min(count_patients(dataset.patient[dataset.response == level]) for level in levels)


def _large_tuning(plan: Plan) -> str:
    return "split" if plan.search.against_a_race or plan.compare else "race"


def with_tuning(
    dataset: Dataset, rows: Ints, validation: ValidationSettings, *, seed: int, repeats: int = 1
) -> OuterSplit:
    """These rows with the inner folds, or the one split, that resolved settings tune on."""
    return with_folds(
        dataset, rows, folds=validation.folds, repeats=repeats, split=validation.splits, seed=seed
    )


def final_split(dataset: Dataset, validation: ValidationSettings, *, seed: int) -> OuterSplit:
    """Every row. Repeated nested folds serve as its inner folds."""
    repeats = (validation.repeats or 1) if validation.scheme == "nested" else 1
    return with_tuning(dataset, np.arange(len(dataset)), validation, seed=seed, repeats=repeats)


def outer_splits(
    dataset: Dataset, validation: ValidationSettings, *, seed: int
) -> list[OuterSplit]:
    """The validation outer splits, then the final model's, for resolved settings."""
    everyone = np.arange(len(dataset))
    final = final_split(dataset, validation, seed=seed)
    if validation.scheme == "nested":
        outers = list(_nested(final))
    else:
        outers = [
            replace(with_tuning(dataset, rows, validation, seed=seed), held_out=held_out)
            for rows, held_out in _parts(dataset, validation, seed)
        ]
    if validation.tunes_on_holdout:
        # As in nested folds, the fit that is validated also serves the final model's choices.
        final = with_tuning_set(everyone, np.isin(everyone, outers[0].held_out))
    if validation.scheme == "bootstrap":
        # A resample can miss a rare class; it says nothing about a procedure that needs them all.
        outers = [outer for outer in outers if can_learn(dataset, outer)] or outers
    if not all(can_learn(dataset, outer) for outer in (*outers, final)):
        raise InputError(
            f'With validation scheme "{validation.scheme}", a training part lacks a level of '
            f"'{dataset.schema.outcome.name}'. Merge rare levels, or use another scheme."
        )
    return [*outers, final]


def can_learn(dataset: Dataset, outer: OuterSplit) -> bool:
    """Whether every training set has each level, and so have the rows that judge them."""
    if not outer.inner:
        return False
    judging = np.concatenate([split.test for split in outer.inner])
    parts = (judging, *(split.train for split in outer.inner))
    return all(len(np.unique(dataset.response[rows])) == dataset.classes for rows in parts)


def _nested(final: OuterSplit) -> Iterator[OuterSplit]:
    """Each outer fold keeps the others as its inner folds, so that fits can be shared."""
    for fold in final.folds:
        for number in np.unique(fold):
            inside = fold != number
            yield OuterSplit(final.rows[inside], fold[inside][None], final.rows[~inside])


def _parts(
    dataset: Dataset, validation: ValidationSettings, seed: int
) -> Iterator[tuple[Ints, Ints]]:
    repeats, share = validation.repeats or 1, validation.holdout or _HOLDOUT
    if validation.scheme == "bootstrap":
        for rows in patient_resamples(dataset.groups, resamples=repeats, seed=seed):
            yield rows, np.setdiff1d(np.arange(len(dataset)), rows)
        return
    if validation.scheme == "holdout":
        held = [_at_random(dataset, share, seed_for(seed, "holdout", r)) for r in range(repeats)]
    else:
        held = _by_site(dataset) if validation.scheme == "site" else [_latest(dataset, share)]
    for held_out in held:
        # A patient seen on both sides is kept out of training; no held-out row is ever dropped.
        seen = np.isin(dataset.patient, dataset.patient[held_out])
        if seen.all():
            raise InputError(
                f'With validation scheme "{validation.scheme}", every patient has a held-out row, '
                "so none is left to train on. Keep one row per patient, or use nested validation."
            )
        yield np.flatnonzero(~seen), np.flatnonzero(held_out)


def _at_random(dataset: Dataset, share: float, seed: int) -> Flags:
    place = deal_patients(strata_of(dataset), dataset.groups, seed=seed)
    held: Flags = np.floor((place + 1) * share + 0.5) > np.floor(place * share + 0.5)
    if not held.any():
        raise InputError(f"A holdout of {share:g} leaves no patient to validate on. Raise it.")
    return held


def _by_site(dataset: Dataset) -> list[Flags]:
    if dataset.site is None or len(np.unique(dataset.site)) < 2:
        raise InputError(
            "Validation by site needs a column with two or more sites: name it with "
            + setting("site")
            + "."
        )
    _, site, sizes = np.unique(dataset.site, return_inverse=True, return_counts=True)
    fold = (np.argsort(np.argsort(-sizes, kind="stable")) % _MOST_SITE_FOLDS)[site]
    return [fold == number for number in np.unique(fold)]


def _latest(dataset: Dataset, share: float) -> Flags:
    if dataset.time is None or np.isnan(dataset.time).any() or np.ptp(dataset.time) == 0:
        raise InputError(
            "Validation by time needs a column of dates or years, with no gaps and more than one"
            " value: name it with " + setting("time") + "."
        )
    # Rows of one date stay together, so the cut is at the date that comes nearest to the share.
    dates = np.unique(dataset.time)[1:]
    later = 1 - np.searchsorted(np.sort(dataset.time), dates) / len(dataset)
    latest: Flags = dataset.time >= dates[np.abs(later - share).argmin()]
    return latest
