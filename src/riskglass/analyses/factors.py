"""[factors]: exploratory and confirmatory factor analysis. The outcome plays no part."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from itertools import combinations, compress
from typing import Any

import numpy as np
import pandas as pd

from riskglass.analyses.factor_analysis import (
    ConfirmatoryFit,
    FactorSolution,
    bartlett,
    confirm,
    factor_analysis,
    kmo,
)
from riskglass.analyses.figures import loadings
from riskglass.analyses.result import AnalysisResult, PrimaryAnalysis
from riskglass.core.cohort import Cohort
from riskglass.core.errors import InputError
from riskglass.core.records import Flags, Floats
from riskglass.core.wording import listed, number, percent
from riskglass.execution.workers import Workers
from riskglass.outcomes.views import patients_of
from riskglass.report.cells import p_stated, plain
from riskglass.report.document import Block, Heading, Paragraph, ReportTable, Row, Section
from riskglass.spec.analyses import FactorSettings
from riskglass.spec.plan import Plan
from riskglass.stats.uncertainty import ChiSquared, Clusters

_AS_ONE = 0.95


def _test(test: ChiSquared) -> str:
    return f"χ² = {number(test.chi_squared, 1)} on {test.df} df, {p_stated(test.p)}"


def _heywood(flags: Flags, titles: Sequence[str]) -> Iterator[Block]:
    if flags.any():
        text = (
            f"The factors leave no variance of its own to {listed([*compress(titles, flags)])}. "
            "The solution lies on a boundary, so its loadings and tests are doubtful."
        )
        yield Paragraph(text, "caution", lead="Heywood case.")


def explored_blocks(
    found: FactorSolution,
    titles: Sequence[str],
    patients: int,
    adequacy: float,
    sphericity: ChiSquared,
) -> Iterator[Block]:
    yield Heading("Exploratory")
    shares = np.square(found.loadings).mean(axis=0)
    yield Paragraph(
        f"Maximum likelihood with varimax rotation, on {patients:,} patients with complete values. "
        f"The Kaiser–Meyer–Olkin adequacy is {number(adequacy)} (under 0.5 is too low), and "
        f"Bartlett’s test gives {_test(sphericity)}. The factors carry {percent(shares.sum())} of "
        f"the variance. A small P means that more are needed: {_test(found.fit)}."
    )
    yield from _heywood(found.heywood, titles)
    names = [f"Factor {at} ({percent(share)})" for at, share in enumerate(shares, start=1)]
    size = np.abs(found.loadings)
    order = np.lexsort((-size.max(axis=1), size.argmax(axis=1)))
    table = pd.DataFrame(found.loadings, list(titles), names).iloc[order]
    caption = (
        "Each measurement’s correlation with each factor, and each factor’s share of variance."
    )
    yield loadings("factors_explored", "Exploratory factor loadings", caption, table)


def confirmed_blocks(
    found: ConfirmatoryFit, titles: Sequence[str], factors: Sequence[str], patients: int
) -> Iterator[Block]:
    yield Heading("Confirmatory")
    fit = f"Against a perfect fit, {_test(found.fit)}."
    yield Paragraph(
        f"Maximum likelihood with correlated factors, on {patients:,} patients with complete "
        f"values. {fit if found.fit.df else 'With no degrees of freedom, its fit is untested.'} "
        "A structure that was chosen after exploring these same patients is not confirmed by them."
    )
    yield from _heywood(found.heywood, titles)
    if (np.abs(np.triu(found.correlations, 1)) > _AS_ONE).any():
        yield Paragraph("Two of the factors are so alike that they may be one.", "caution")
    table = pd.DataFrame(found.loadings, list(titles), list(factors))
    caption = "Standardised loadings. Empty cells were held at zero."
    yield loadings("factors_confirmed", "Confirmatory factor loadings", caption, table[table != 0])
    rows = [
        Row(["Comparative fit index", plain(found.cfi, 3), "0.95 or more"]),
        Row(["Root mean square error of approximation", plain(found.rmsea, 3), "0.06 or less"]),
        Row(["Standardised root mean square residual", plain(found.srmr, 3), "0.08 or less"]),
        *(
            Row([f"Correlation of {one} and {other}", plain(found.correlations[a, b]), ""])
            for (a, one), (b, other) in combinations(enumerate(factors), 2)
        ),
    ]
    header = ["Measure", "Value", "Good fit (Hu and Bentler)"]
    yield ReportTable("factors_fit", "Fit of the stated factors", header, rows, prose=(0, 2))


_ROWS_PER_COLUMN = 5


@contextmanager
def _refusing(setting: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise InputError(f"{setting} under [factors] cannot be fitted: {error}.") from error


def _complete(cohort: Cohort, names: Sequence[str]) -> tuple[Floats, Clusters, list[str]]:
    """Each patient's first complete row, and the columns' titles."""
    variables = [cohort.table.variable(name) for name in names]
    for each in variables:
        if each.kind != "numeric":
            raise InputError(
                f"[factors] needs numbers, and '{each.name}' is {each.kind}. Leave it out."
            )
    values = (
        np.array([cohort.table.coded(name) for name in names]).reshape(-1, len(cohort.dataset)).T
    )
    rows = np.flatnonzero(~np.isnan(values).any(axis=1))
    rows = rows[np.unique(cohort.dataset.patient[rows], return_index=True)[1]]
    if len(rows) < _ROWS_PER_COLUMN * len(names):
        raise InputError(
            f"[factors] needs {_ROWS_PER_COLUMN} complete patients for each of its {len(names)} "
            f"columns, and has {len(rows):,}. Name fewer columns."
        )
    return values[rows], patients_of(cohort.dataset.take(rows)), [each.title for each in variables]


def _recorded(found: Any, names: Sequence[str], values: Floats, **more: object) -> dict[str, Any]:
    plain = {k: v.tolist() if isinstance(v, np.ndarray) else v for k, v in asdict(found).items()}
    return {"columns": names, "patients": len(values), **plain, **more}


def _fitted(
    asked: FactorSettings, cohort: Cohort
) -> Iterator[tuple[str, dict[str, Any], list[Block]]]:
    if asked.explore:
        numbers = [each.name for each in cohort.schema.predictors if each.kind == "numeric"]
        names = list(asked.columns or numbers)
        values, patients, titles = _complete(cohort, names)
        with _refusing("explore"):
            found = factor_analysis(values, patients, factors=asked.explore)
        adequacy, sphericity = kmo(values, patients), bartlett(values, patients)
        blocks = list(explored_blocks(found, titles, len(values), adequacy, sphericity))
        yield "explored", _recorded(found, names, values, kmo=adequacy, bartlett=sphericity), blocks
    if asked.confirm:
        names = list(dict.fromkeys(name for own in asked.confirm.values() for name in own))
        values, patients, titles = _complete(cohort, names)
        with _refusing("confirm"):
            members = [[*map(names.index, own)] for own in asked.confirm.values()]
            held = confirm(values, members, patients)
        blocks = list(confirmed_blocks(held, titles, list(asked.confirm), len(values)))
        yield "confirmed", _recorded(held, names, values, factors=list(asked.confirm)), blocks


def check(plan: Plan, cohort: Cohort) -> None:
    if plan.factors is not None:
        list(_fitted(plan.factors, cohort))


def analyse(primary: PrimaryAnalysis, workers: Workers) -> AnalysisResult | None:
    if primary.plan.factors is None:
        return None
    found = list(_fitted(primary.plan.factors, primary.cohort))
    text = (
        "Factors describe which measurements go together. The outcome plays no part, so a large "
        "loading does not make a measurement a risk factor."
    )
    blocks = [Paragraph(text), *(block for *_, own in found for block in own)]
    results = {name: own for name, own, _ in found}
    return AnalysisResult(Section("factors", "Factor analysis", blocks), results)
