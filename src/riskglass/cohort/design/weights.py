"""A declared sampling design: survey weights, strata and PSUs, or a case-control prevalence."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from riskglass.cohort.identity.duplicates import joined, joint
from riskglass.core.cohort import Dataset
from riskglass.core.errors import InputError, quoted
from riskglass.core.findings import Finding, column_finding
from riskglass.core.messages import setting
from riskglass.core.observations import count_patients, patients_in
from riskglass.core.records import Flags, Floats, Ints
from riskglass.core.sampling import RANKING_ONLY, SampleDesign, SurveyUnits
from riskglass.core.table import Table
from riskglass.core.wording import counted, percent
from riskglass.outcomes.views import patients_of
from riskglass.spec.plan import Plan
from riskglass.stats.uncertainty import share

ZERO_WEIGHT = "Sampling weight is zero"
LEFT_OUT = {"weight": "Sampling weight", "strata": "Survey stratum", "psu": "Primary sampling unit"}
# Two for each of five folds. Every level of the outcome must occur in as many.
_FEWEST_PSUS_FOR_FOLDS = 10
# Below this, the National Center for Health Statistics has an estimate reviewed.
_FEW_DEGREES = 8


def with_design_columns(table: Table, plan: Plan) -> Table:
    """Read the design from the whole table, before any row is left out.

    A subpopulation's variance depends on the PSUs that hold none of its members, too.
    """
    columns, design = plan.design_columns, pd.DataFrame(index=table.frame.index)
    if not columns:
        return table
    if len(set(columns.values())) < len(columns):
        raise InputError(f"The design needs a different column for each of {quoted(columns)}.")
    for key, name in columns.items():
        table.variable(name)
        codes = pd.factorize(table.frame[name], sort=True)[0]
        design[key] = (
            _weights(table, name) if key == "weight" else np.where(codes < 0, np.nan, codes)
        )
    if plan.strata or plan.psu:
        stratum = design["strata"] if plan.strata else pd.Series(0, index=design.index)
        unit = design["psu"] if plan.psu else design.index.to_series()
        design["stratum_size"] = unit.groupby(stratum).transform("nunique")
    return replace(table, design=design)


def _weights(table: Table, name: str) -> Floats:
    column = table.frame[name]
    weight = pd.to_numeric(column.astype(object), errors="coerce").astype(float)
    bad = column[column.notna() & ~(np.isfinite(weight) & (weight >= 0))]
    if len(bad):
        raise InputError(
            f"A sampling weight is a number, zero or more, but '{name}' in {table.source} has "
            f"'{bad.iloc[0]}' on line {bad.index[0]}. Correct it, or name another column with "
            + setting("weight")
            + "."
        )
    if not (weight > 0).any():
        raise InputError(f"No sampling weight in '{name}' of {table.source} is above zero.")
    return np.asarray(weight)


def zero_weights(table: Table) -> Flags:
    """The rows that stand for nobody."""
    if table.design is None or "weight" not in table.design:
        return np.zeros(len(table.frame), dtype=bool)
    return np.asarray(table.design["weight"][table.frame.index] == 0)


def design_of_rows(table: Table, plan: Plan, patient: Ints) -> dict[str, Any]:
    """The design's fields of `Observations`. Weights average 1, whatever their scale was."""
    if table.design is None or table.frame.empty:
        return {}
    design, found = table.design.loc[table.frame.index], {}
    for key, name in plan.design_columns.items():
        if len(lines := design.index[design[key].isna()]):
            fix = "Write 0 for anyone outside the sample" if key == "weight" else "Fill it in"
            raise InputError(
                f"The {key} column '{name}' is empty in {counted(len(lines), 'row')} of "
                f"{table.source}, first on line {lines[0]}. {fix}, or leave those rows out."
            )
    if plan.weight:
        weight = design["weight"].to_numpy() / design["weight"].max()
        found["weight"] = weight / weight.mean()
    if plan.strata or plan.psu:
        stratum = design["strata"].to_numpy(np.int64) if plan.strata else np.zeros_like(patient)
        # PSU 1 of one stratum has nothing to do with PSU 1 of the next.
        psu = joint(np.c_[stratum, design["psu"].to_numpy(np.int64) if plan.psu else patient])
        if count_patients(psu) < 2:
            raise InputError(
                f"All the patients studied are in one primary sampling unit of '{plan.psu}', so "
                "the design gives no interval. Leave out " + setting("psu") + "."
            )
        sizes = design["stratum_size"].to_numpy(np.int64)
        found |= {"stratum": stratum, "psu": psu, "stratum_size": sizes}
    return found


def with_sampling(dataset: Dataset, table: Table, plan: Plan) -> Dataset:
    """The dataset with its weights, strata and PSUs, and the description of them."""
    if not (len(dataset) and (plan.design_columns or plan.case_control)):
        return dataset
    dataset = replace(dataset, **design_of_rows(table, plan, dataset.patient))
    if plan.prevalence is not None:
        dataset = replace(dataset, weight=_at_prevalence(dataset, plan.prevalence))
    if plan.psu and dataset.psu is not None:
        groups = joined(dataset.patient, dataset.psu)
        if (
            patients_in(dataset.response, groups, cells=dataset.classes).min()
            >= _FEWEST_PSUS_FOR_FOLDS
        ):
            dataset = replace(dataset, fold_group=groups)
    return replace(dataset, design=_described(dataset, plan))


def _at_prevalence(dataset: Dataset, prevalence: float) -> Floats:
    """Weights that give the cases this share of the total."""
    outcome = dataset.schema.outcome
    if outcome.event is None or outcome.follow_up:
        raise InputError(
            setting("prevalence") + " needs a yes/no outcome with no follow-up. Give each row a "
            "sampling weight in its place, and name that column with " + setting("weight") + "."
        )  # fmt: skip
    totals = np.bincount(dataset.response, dataset.counts, 2)[dataset.response]
    wanted = np.where(dataset.response == 1, prevalence, 1 - prevalence)
    return np.asarray(len(dataset) * wanted * dataset.counts / totals)


def _described(dataset: Dataset, plan: Plan) -> SampleDesign:
    patients, everyone = patients_of(dataset), np.ones(len(dataset), dtype=bool)
    outcome, units = dataset.schema.outcome, None
    if (survey := patients.survey) is not None:
        units = SurveyUnits(
            strata=len(np.unique(survey.stratum)),
            psus=len(np.unique(survey.psu)),
            lone=len(np.unique(survey.stratum[survey.stratum_size == 1])),
            degrees_of_freedom=survey.degrees_of_freedom,
            in_one_fold=dataset.fold_group is not None,
        )
    estimated = plan.weight and plan.prevalence is None and not outcome.follow_up
    return SampleDesign(
        **plan.design_columns,
        case_control=plan.case_control,
        prevalence=plan.prevalence,
        units=units,
        effective_size=round(patients.effective(everyone), 1),
        shares={
            level: share(dataset.response == code, everyone, patients)
            for code, level in enumerate(outcome.levels if estimated else ())
        },
    )


def sampling_findings(dataset: Dataset, table: Table) -> Iterator[Finding]:
    """What a reader must know of the design."""
    design, outcome = dataset.design, [dataset.schema.outcome.name]
    if design is None:
        return
    if design.ranking_only:
        remedy = "For risks, give the population's prevalence with " + setting("prevalence") + "."
        yield column_finding("case-control", outcome, RANKING_ONLY, remedy, domain="participants")
    if design.prevalence is not None and any(f.code == "matched-sets" for f in table.findings):
        yield column_finding(
            "matched-controls",
            outcome,
            "Matched controls resemble the cases, not the population, and a prevalence of "
            f"{percent(design.prevalence, 1)} does not undo that. Risks are wrong wherever they "
            "depend on what was matched, such as age.",
            "Weight each control by the inverse of their chance of being chosen, with "
            + setting("weight")
            + ", or recalibrate the model on a cohort.",
            severity="serious",
            domain="participants",
        )
    if (units := design.units) is None:
        return
    columns = [name for name in (design.strata, design.psu) if name]
    if units.lone:
        yield column_finding(
            "lone-psu",
            columns,
            f"{units.lone:,} of {units.strata:,} strata have one primary sampling unit. Each such "
            "unit was compared with the whole sample, which tends to widen the intervals.",
            "If the table is part of a survey, give all of it and choose the patients with "
            + setting("eligibility")
            + ". Otherwise merge each such stratum with a similar one.",
            domain="analysis",
        )
    if units.degrees_of_freedom < _FEW_DEGREES:
        yield column_finding(
            "few-psus",
            columns,
            f"The design has {counted(units.degrees_of_freedom, 'degree')} of freedom, so the "
            "intervals are wide, and are themselves uncertain.",
            "If PSUs are numbered from 1 within each stratum, name the strata with "
            + setting("strata")
            + ".",
            domain="analysis",
        )
