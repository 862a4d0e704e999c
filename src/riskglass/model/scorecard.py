"""A points score in words, as the report, the card and the calculator all give it."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from riskglass.core.records import Floats
from riskglass.core.schema import Variable
from riskglass.core.wording import percent
from riskglass.model.equation import risks_by_horizon
from riskglass.model.printed import Item, TotalsRow
from riskglass.model.riskmodel import RiskModel

NOT_KNOWN = "Not known"


@dataclass(frozen=True)
class ScoreQuestion:
    """`answers` are each band or level with its points, and last a value that is not known."""

    title: str
    answers: tuple[tuple[str, int], ...]


def score_questions(model: RiskModel) -> tuple[ScoreQuestion, ...]:
    variables = {variable.name: variable for _, variable in model.variables.modelled}
    return tuple(
        ScoreQuestion(
            variables[item.name].title_with_unit,
            (
                *zip(_bands(item, variables[item.name]), item.points, strict=True),
                (NOT_KNOWN, item.missing),
            ),
        )
        for item in model.items
    )


def _bands(item: Item, variable: Variable) -> list[str]:
    if not item.cuts:
        return list(variable.levels or map(str, range(len(item.points))))
    if variable.observed == (0, 1) and not variable.decimals and len(item.cuts) == 1:
        return ["0", "1"]
    cuts = [f"{cut:z,.12g}".replace("-", "−") for cut in item.cuts]
    between = (f"{low} to under {high}" for low, high in pairwise(cuts))
    return [f"Under {cuts[0]}", *between, f"{cuts[-1]} or more"]


def risks_by_total(model: RiskModel) -> dict[int, dict[str, float]]:
    """For each total that a patient can reach, the risk by each horizon."""
    totals = {0}
    for item in model.items:
        totals = {total + points for total in totals for points in (*item.points, item.missing)}
    scores: Floats = np.array(sorted(totals), dtype=float)
    risks = risks_by_horizon(model, model.calibrator.risk(scores[:, None])[:, 0])
    return {
        int(total): {name: float(each[at]) for name, each in risks.items()}
        for at, total in enumerate(scores)
    }


def shown_risk(risk: float) -> str:
    """With a decimal where a whole percentage would be too coarse.

    >>> shown_risk(0.0234), shown_risk(0.234)
    ('2.3%', '23%')
    """
    return percent(risk, int(risk < 0.0995))


def totals_named(row: TotalsRow) -> str:
    return str(row.low) if row.low == row.high else f"{row.low} to {row.high}"
