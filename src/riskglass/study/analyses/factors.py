"""[factors]: exploratory and confirmatory factor analysis. The outcome plays no part."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

import numpy as np

from riskglass.core.cohort import Cohort, Sample
from riskglass.core.errors import InputError
from riskglass.core.plan import Plan
from riskglass.core.records import Floats
from riskglass.core.settings.screening import Factors
from riskglass.report import factors as shown
from riskglass.report.document import Block, Paragraph, Section
from riskglass.search.workers import Workers
from riskglass.stats.confirmatory import confirm
from riskglass.stats.factors import bartlett, factor_analysis, kmo
from riskglass.study.analyses.addendum import Addendum
from riskglass.study.run import Run

_ROWS_PER_COLUMN = 5


@contextmanager
def _refusing(setting: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise InputError(f"{setting} under [factors] cannot be fitted: {error}.") from error


def _complete(cohort: Cohort, names: Sequence[str]) -> tuple[Floats, list[str]]:
    """Each patient's first complete row, and the columns' titles."""
    variables = [cohort.table.variable(name) for name in names]
    for each in variables:
        if each.kind != "numeric":
            raise InputError(
                f"[factors] needs numbers, and '{each.name}' is {each.kind}. Leave it out."
            )
    values = (
        np.array([cohort.table.coded(name) for name in names]).reshape(-1, len(cohort.sample)).T
    )
    rows = np.flatnonzero(~np.isnan(values).any(axis=1))
    rows = rows[np.unique(cohort.sample.patient[rows], return_index=True)[1]]
    if len(rows) < _ROWS_PER_COLUMN * len(names):
        raise InputError(
            f"[factors] needs {_ROWS_PER_COLUMN} complete patients for each of its {len(names)} "
            f"columns, and has {len(rows):,}. Name fewer columns."
        )
    return values[rows], [each.title for each in variables]


def _recorded(found: Any, names: Sequence[str], values: Floats, **more: object) -> dict[str, Any]:
    plain = {k: v.tolist() if isinstance(v, np.ndarray) else v for k, v in asdict(found).items()}
    return {"columns": names, "patients": len(values), **plain, **more}


def _fitted(asked: Factors, cohort: Cohort) -> Iterator[tuple[str, dict[str, Any], list[Block]]]:
    if asked.explore:
        numbers = [each.name for each in cohort.schema.predictors if each.kind == "numeric"]
        names = list(asked.columns or numbers)
        values, titles = _complete(cohort, names)
        with _refusing("explore"):
            found = factor_analysis(values, factors=asked.explore)
        adequacy, sphericity = kmo(values), bartlett(values)
        blocks = list(shown.explored(found, titles, len(values), adequacy, sphericity))
        yield "explored", _recorded(found, names, values, kmo=adequacy, bartlett=sphericity), blocks
    if asked.confirm:
        names = list(dict.fromkeys(name for own in asked.confirm.values() for name in own))
        values, titles = _complete(cohort, names)
        with _refusing("confirm"):
            held = confirm(values, [[*map(names.index, own)] for own in asked.confirm.values()])
        blocks = list(shown.confirmed(held, titles, list(asked.confirm), len(values)))
        yield "confirmed", _recorded(held, names, values, factors=list(asked.confirm)), blocks


def check(plan: Plan, cohort: Cohort) -> None:
    if plan.factors is not None:
        list(_fitted(plan.factors, cohort))


def analyse(run: Run, workers: Workers[Sample]) -> Addendum | None:
    if run.plan.factors is None:
        return None
    found = list(_fitted(run.plan.factors, run.cohort))
    text = (
        "Factors describe which measurements go together. The outcome plays no part, so a large "
        "loading does not make a measurement a risk factor."
    )
    blocks = [Paragraph(text), *(block for *_, own in found for block in own)]
    results = {name: own for name, own, _ in found}
    return Addendum(Section("factors", "Factor analysis", blocks), results)
