"""Each variant of a study: prepared, fitted on the study's own folds, and compared pair by pair."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from riskglass.cohort.build import prepare_cohort
from riskglass.cohort.levels import as_categorical
from riskglass.core.cohort import Cohort, Dataset
from riskglass.core.errors import InputError, quoted
from riskglass.core.findings import Finding
from riskglass.core.messages import setting
from riskglass.core.observations import HeldOut, count_patients
from riskglass.core.progress import Progress
from riskglass.core.records import Estimate, Ints, Record
from riskglass.core.sampling import ranks_only
from riskglass.evaluation.curves import RiskGroup, calibration_curve
from riskglass.evaluation.development import Development, evaluate_procedure
from riskglass.evaluation.markers import MarkerTest
from riskglass.evaluation.performance import (
    Comparison,
    Performance,
    compare,
    event_view,
    headline,
)
from riskglass.execution.workers import Workers
from riskglass.outcomes.kinds import kind_of
from riskglass.read.sources import Source
from riskglass.spec.analyses import Variant
from riskglass.spec.plan import Plan
from riskglass.spec.section import validated
from riskglass.training.ensemble import TunedCandidate
from riskglass.training.resampling import cross_validate
from riskglass.training.schemes import can_learn, inherited_plan, outer_splits
from riskglass.training.settings import resolve
from riskglass.training.splits import OuterSplit


def splits_within(outers: Sequence[OuterSplit], rows: Ints) -> list[OuterSplit]:
    """The outer splits cut down to `rows` (rising), which are numbered afresh from 0."""

    def within(outer: OuterSplit) -> OuterSplit:
        kept, held_out = np.isin(outer.rows, rows), outer.held_out
        return OuterSplit(
            np.searchsorted(rows, outer.rows[kept]),
            outer.folds[:, kept],
            np.searchsorted(rows, held_out[np.isin(held_out, rows)]),
        )

    return [within(outer) for outer in outers]


def renumbered(held_out: HeldOut, rows: Ints) -> HeldOut:
    """Risks from `splits_within`, with each row's number in the whole sample."""
    return replace(held_out, row=rows[held_out.row])


def restricted(held_out: HeldOut, rows: Ints) -> HeldOut:
    """The entries of these rows."""
    return held_out.take(np.isin(held_out.row, rows))


def joined(parts: Sequence[HeldOut]) -> HeldOut:
    """Models for separate groups of rows as one: each patient is scored by their group's model."""
    names = [name for name, value in vars(parts[0]).items() if isinstance(value, np.ndarray)]
    arrays: dict[str, Any] = {
        name: np.concatenate([getattr(part, name) for part in parts]) for name in names
    }
    return replace(parts[0], **arrays, instability=max(part.instability for part in parts))


class GroupedCalibration(Record):
    """Groups of like risk, and Spiegelhalter's test."""

    groups: tuple[RiskGroup, ...]
    spiegelhalter_z: float
    spiegelhalter_p: float


class VariantResult(Record):
    """One procedure on held-out patients. One level of a variant with `by` has that `level`.

    Where it has the study's folds and outcome, `main` is the main model on the same patients
    and `against_main` is this one minus that. `members` are the final model's candidates.
    Where one of the two only adds predictors to the other, `nested` tests those.
    """

    name: str
    group: str
    level: str | None = None
    outcome: str
    performance: Performance
    main: dict[str, Estimate] | None = None
    against_main: Comparison | None = None
    nested: MarkerTest | None = None
    calibration: GroupedCalibration | None = None
    predictors: tuple[str, ...] = ()
    members: tuple[TunedCandidate, ...] = ()
    candidates: dict[str, dict[str, Estimate]] = {}
    findings: tuple[Finding, ...] = ()
    titles: dict[str, str] = Field(default={}, exclude=True)


def calibration_of(held_out: HeldOut, *, seed: int) -> GroupedCalibration | None:
    if not (view := event_view(held_out)):
        return None
    curve = calibration_curve(view.event, view.risk, view.patients, seed=seed)
    return GroupedCalibration(
        **{name: getattr(curve, name) for name in GroupedCalibration.model_fields}
    )


def set_against(result: VariantResult, own: HeldOut, main: HeldOut) -> VariantResult:
    """The result with its paired comparison. `own` is numbered as the study's sample is."""
    same = restricted(main, own.row)
    return result.model_copy(update={"main": headline(same), "against_main": compare(own, same)})


_MOST_LEVELS = 12
WITHOUT_MARKERS = "Without the markers"


@dataclass(frozen=True)
class Arm:
    """One procedure to fit: a variant, or one `level` of a variant that has `by`.

    `rows` are its rows' places in the study's dataset, where it shares the study's folds.
    """

    variant: Variant
    level: str | None
    plan: Plan
    cohort: Cohort
    outers: Sequence[OuterSplit]
    rows: Ints | None

    @property
    def name(self) -> str:
        return self.variant.name if self.level is None else f"{self.variant.name}: {self.level}"


@dataclass(frozen=True)
class FittedArm(Arm):
    development: Development


@contextmanager
def blamed_on(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"In the variant '{name}': " + str(error)) from error


def prepare_arms(source: Source, plan: Plan, cohort: Cohort) -> list[Arm]:
    """Every variant's patients and folds, or the reason that one cannot be fitted."""
    variants = (*plan.variants, *_one_at_a_time(plan, cohort), *_without_markers(plan, cohort))
    if not variants:
        return []
    if plan.search.time_budget:
        raise InputError("A time budget cannot cover variants. Remove the one or the other.")
    for name, times in Counter(variant.name for variant in variants).items():
        if times > 1:
            raise InputError(f"Two variants are called '{name}'. Give each a name of its own.")
    study = resolve(plan, cohort.dataset)
    outers = outer_splits(cohort.dataset, study.validation, seed=plan.seed)
    arms, size = [], count_patients(cohort.dataset.patient)
    for variant in variants:
        for level in _levels(variant, cohort):
            with blamed_on(variant.name if level is None else f"{variant.name}: {level}"):
                own = _plan_of(variant, level, study)
                table = source if variant.data is None else Path(variant.data)
                patients = prepare_cohort(table, own)
                if variant.validation is None:
                    own = inherited_plan(own, patients.dataset, from_patients=size)
                own = resolve(own, patients.dataset)
                arm = Arm(variant, level, own, patients, (), None)
                arms.append(_with_folds(arm, study, cohort, outers))
    if plan.added:
        _require_independent(arms[-1], markers_in(plan, cohort), cohort)
    return arms


def _one_at_a_time(plan: Plan, cohort: Cohort) -> Iterator[Variant]:
    if plan.one_at_a_time is not None:
        modelled = {variable.name: variable.title for _, variable in cohort.schema.modelled}
        titles = modelled | {n: cohort.table.variable(n).title for n in plan.one_at_a_time.add}
        yield from plan.one_at_a_time.variants(tuple(modelled), titles)


def markers_in(plan: Plan, cohort: Cohort) -> tuple[str, ...]:
    """The predictors that `added` names. A column that was split stands for its parts."""
    found = []
    for given in plan.added:
        own = [
            variable.name
            for _, variable in cohort.schema.modelled
            if given in (variable.name, variable.part and variable.part.column)
        ]
        if not own:
            cohort.table.variable(given)
            ledger = (e for e in cohort.table.ledger if e.action == "column-excluded")
            why = next((f" ({e.reason})" for e in ledger if e.column == given), "")
            raise InputError(
                setting("added") + f" names '{given}', which is not among the predictors{why}. If "
                "it is a fair predictor, name it and the others with " + setting("predictors") + "."
            )  # fmt: skip
        found += own
    return tuple(dict.fromkeys(found))


def _without_markers(plan: Plan, cohort: Cohort) -> Iterator[Variant]:
    if not plan.added:
        return
    markers = markers_in(plan, cohort)
    rest = tuple(each.name for _, each in cohort.schema.modelled if each.name not in markers)
    faults = {
        " needs other predictors to add to. Name fewer markers.": not rest,
        " needs a yes/no outcome or a time to an event. Name one level with "
        + setting("event") + ".": not kind_of(cohort.schema.outcome).has_event,
        " needs risks. In a case-control sample, give " + setting("prevalence") + ".":
            ranks_only(cohort.dataset.design),
        " builds the model twice, which a time budget cannot cover. Remove "
        + setting("time_budget") + ".": plan.search.time_budget,
    }  # fmt: skip
    for fault in (fault for fault, found in faults.items() if found):
        raise InputError(setting("added") + fault)
    blocks = {k: tuple(n for n in names if n in rest) for k, names in plan.steps.blocks.items()}
    steps = {
        "monotone": {name: way for name, way in plan.steps.monotone.items() if name in rest},
        "blocks": {title: names for title, names in blocks.items() if names},
    }
    yield Variant(name=WITHOUT_MARKERS, group=WITHOUT_MARKERS, predictors=rest, steps=steps)


def _require_independent(without: Arm, markers: Sequence[str], cohort: Cohort) -> None:
    if kept := [name for name in markers if name in without.cohort.schema.names]:
        raise InputError(
            f"A derived predictor is computed from {quoted(kept)}, so the model without the "
            "markers would still use it. Name that predictor in " + setting("added") + " too."
        )  # fmt: skip
    if without.rows is None or len(without.rows) < len(cohort.dataset):
        raise InputError(
            "Without the markers, the model cannot be built on the same patients and folds. "
            "Remove " + setting("added") + "."
        )  # fmt: skip


def _levels(variant: Variant, cohort: Cohort) -> Sequence[str | None]:
    if variant.by is None:
        return [None]
    with blamed_on(variant.name):
        if variant.data or variant.outcome or variant.validation:
            raise InputError("by cannot be combined with data, outcome or validation.")
        table = as_categorical(cohort.table, variant.by)
        column = table.frame[variant.by]
        levels = [name for name in table.variable(variant.by).levels if (column == name).any()]
        if not 2 <= len(levels) <= _MOST_LEVELS:
            raise InputError(
                f"by needs a column with 2 to {_MOST_LEVELS} values, and '{variant.by}' has "
                f"{len(levels):,}."
            )
    return levels


def _plan_of(variant: Variant, level: str | None, study: Plan) -> Plan:
    settings = variant.applied_to(study)
    if level is not None:
        settings["eligibility"] += ({"column": variant.by, "keep": (level,)},)
    plan = validated(Plan, settings)
    if plan.search.time_budget:
        raise InputError("A variant cannot have a time budget.")
    return plan


def _with_folds(arm: Arm, study: Plan, cohort: Cohort, outers: Sequence[OuterSplit]) -> Arm:
    """On the study's folds where its rows are among the study's, and else on folds of its own."""
    dataset = arm.cohort.dataset
    rows = cohort.table.frame.index.get_indexer(arm.cohort.table.frame.index).astype(np.int64)
    alike = arm.variant.data is None and arm.plan.validation.is_like(study.validation)
    if alike and arm.variant.id is None and (rows >= 0).all():
        shared = replace(dataset, patient=cohort.dataset.patient[rows])
        within = splits_within(outers, rows)
        scored = all(len(outer.held_out) for outer in within[:-1])
        if scored and all(can_learn(shared, outer) for outer in within):
            patients = replace(arm.cohort, dataset=shared)
            return replace(arm, cohort=patients, outers=within, rows=rows)
    return replace(arm, outers=outer_splits(dataset, arm.plan.validation, seed=arm.plan.seed))


def fit_arms(arms: Sequence[Arm], workers: Workers, progress: Progress) -> tuple[FittedArm, ...]:
    fitted = []
    for done, arm in enumerate(arms):
        progress("Fitting the variants", done, len(arms))
        with blamed_on(arm.name):
            development = develop(arm.cohort.dataset, arm.plan, workers, arm.outers)
        fitted.append(FittedArm(**vars(arm), development=development))
        progress("Fitting the variants", done + 1, len(arms))
    return tuple(fitted)


def develop(
    dataset: Dataset, plan: Plan, workers: Workers, outers: Sequence[OuterSplit] | None = None
) -> Development:
    """Another procedure than the study's own, validated and judged in the same way."""
    return evaluate_procedure(dataset, plan, cross_validate(dataset, plan, workers, outers=outers))
