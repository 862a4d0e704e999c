"""A column of risks or points, judged with no model behind it."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import Literal

import numpy as np

from riskglass.clinical.formula import Column, log
from riskglass.core.cohort import Cohort
from riskglass.core.errors import InputError
from riskglass.core.findings import Finding, column_finding
from riskglass.core.messages import joined, setting
from riskglass.core.observations import HeldOut, count_patients
from riskglass.core.records import Estimate, Flags, Floats, Record
from riskglass.core.schema import SMALLEST_GROUP
from riskglass.core.transforms import Graph
from riskglass.core.wording import figures, percent
from riskglass.model.incidence import IncidenceCurve
from riskglass.model.member import Member
from riskglass.model.parts import Curve
from riskglass.model.riskmodel import Calibrator, RiskModel, Threshold
from riskglass.outcomes.kinds import kind_of
from riskglass.outcomes.links import Link
from riskglass.stats.proportions import clopper_pearson
from riskglass.stats.uncertainty import share

ScoreScale = Literal["probability", "%", "points"]
# The value that stands for a certain event.
CERTAINTY: dict[str, float] = {"probability": 1.0, "%": 100.0}
# Risks that are out by this factor are likelier to be on the other scale.
_FAR_OFF = 10
_MOST_TOTALS = 40


class TotalBand(Record):
    """Rows with a total from `low` to under `high`; an open end is None.

    `sensitivity` and `specificity` are of calling this band, and all of higher risk, positive.
    """

    low: float | None
    high: float | None
    rows: int
    events: int
    observed: Estimate
    sensitivity: Estimate
    specificity: Estimate


class JudgedScore(Record):
    """Points are `reversed` if fewer mean a higher risk. `threshold` is in the column's terms.

    Points have `totals`, from the lowest risk to the highest; `whole` says that none has decimals.
    """

    column: str
    scale: ScoreScale
    reversed: bool = False
    whole: bool = False
    threshold: float
    totals: tuple[TotalBand, ...] = ()


def _either(column: str, *scales: str) -> str:
    words = {"probability": "shares of 1", "%": "percentages", "points": "points"}
    ways = [f"For {words[each]}, use " + setting("score", f"{column}:{each}") for each in scales]
    return joined(ways, ". ") + "."


def scale_of(cohort: Cohort, said: ScoreScale | None) -> tuple[ScoreScale, list[Finding]]:
    """What the one predictor holds. Where its values could be either of two things, this asks."""
    (variable,), dataset = cohort.schema.predictors, cohort.dataset
    name, values = variable.name, dataset.recorded[:, 0]
    low, high, whole = values.min(), values.max(), not (values % 1).any()
    where = f"'{name}' in {cohort.table.source}"
    scale = said or ("%" if variable.unit == "%" else None)
    if scale is None and (whole or low < 0 or high > 100):
        scale = "points"
    elif scale is None and high > 1:
        raise InputError(f"{where} may hold percentages or points. " + _either(name, "%", "points"))
    scale = scale or "probability"
    if scale == "points":
        remedy = _either(name, "%") if low >= 0 and high <= 100 and not said else ""
        message = f"'{name}' was taken as points. They state no risk, so they have no calibration."
        return scale, [column_finding("score-read", [name], message, remedy, severity="note")]
    others = [each for each in ("probability", "%", "points") if each != scale]
    if low < 0 or high > CERTAINTY[scale]:
        raise InputError(
            f"{where} has values outside 0 to {CERTAINTY[scale]:g}. "
            + _either(name, *(others if scale == "probability" else ["points"]))
        )
    expected = float(dataset.mean(values)) / CERTAINTY[scale]
    observed = float(kind_of(cohort.schema.outcome).prevalence(dataset)[0])
    how = "percent" if scale == "%" else "shares of 1"
    message = f"'{name}' was taken as risks in {how}, with a mean of {percent(expected, 1)}."
    apart = observed / expected if scale == "%" else expected / observed
    if high > 1 or apart < _FAR_OFF:
        return scale, [column_finding("score-read", [name], message, severity="note")]
    message += f" The observed risk is {percent(observed, 1)}, so that may be the wrong scale."
    if not said:
        raise InputError(f"{message} " + _either(name, "probability", "%"))
    return scale, [column_finding("score-read", [name], message, _either(name, others[0]))]


def default_threshold(cohort: Cohort, scale: ScoreScale, *, reverse: bool) -> float:
    """The mean, rounded: no outcome helps to choose it."""
    values = cohort.dataset.recorded[:, 0]
    mean = float(cohort.dataset.mean(values))
    if scale == "points" and not (values % 1).any():
        return float(math.floor(mean) if reverse else math.ceil(mean))
    return round(mean, 1 - math.floor(math.log10(values.std() if scale == "points" else mean)))


def _edge(risks: Floats) -> float:
    """A risk of 0 or 1 was rounded, so it is moved half way to the nearest other."""
    gaps = np.minimum(risks, 1 - risks)
    return float(gaps.min(where=gaps > 0, initial=0.01)) / 2


def edge_findings(cohort: Cohort, scale: ScoreScale) -> Iterator[Finding]:
    if scale == "points":
        return
    name, risks = cohort.schema.names[0], cohort.dataset.recorded[:, 0] / CERTAINTY[scale]
    if np.isin(risks, (0, 1)).any():
        message = (
            f"Some risks in '{name}' are exactly 0 or 100%, which have no log-odds. They were "
            f"moved in by {100 * _edge(risks):.1g} percentage points."
        )
        yield column_finding("score-read", [name], message, "Give the risks with more decimals.")


def score_model(cohort: Cohort, score: JudgedScore, *, given: bool) -> RiskModel:
    """A model that gives back the column's risks, or numbers in the order of its points.

    `given` says whether the user chose the threshold.
    """
    graph, values, follow_up = Graph(1), cohort.dataset.recorded, cohort.schema.outcome.follow_up
    column = Column.at(graph, 0)
    if score.scale == "points":
        log_odds = (column - values.mean()) / np.ptp(values) * (-1 if score.reversed else 1)
    else:
        edge = _edge(values / CERTAINTY[score.scale])
        risk = (column / CERTAINTY[score.scale]).between(edge, 1 - edge)
        log_odds = log(risk) - log(1 - risk)
    line = Curve.line(log_odds.place, np.ones(1))
    model = RiskModel(
        variables=cohort.schema,
        steps=graph.steps,
        members=(Member(name="score", intercept=np.zeros(1), curves=(line,)),),
        weights=np.ones(1),
        calibrator=Calibrator(link=Link.LOGIT, intercept=np.zeros(1)),
        incidence=follow_up and IncidenceCurve.at_one_time(follow_up.horizons[0]),
    )
    if not values.min() <= score.threshold <= values.max():
        raise InputError(
            f"The threshold {score.threshold:g} lies outside the values of '{score.column}'. Give "
            + setting("threshold") + " on that column's own scale."
        )  # fmt: skip
    rule = "set in advance" if given else "the mean in this cohort, as none was given"
    if score.scale == "points":
        side = "fewer" if score.reversed else "more"
        rule = f"{figures(score.threshold)} points or {side} ({rule})"
    threshold = Threshold(risk=float(model.risk(np.array([[score.threshold]]))[0, 0]), rule=rule)
    return model.model_copy(update={"threshold": threshold})


def _cuts(held_out: HeldOut, points: Floats) -> list[float]:
    """Where each band but the first begins. Totals are joined until no count is one to four."""
    starts = np.unique(points)
    if len(starts) > _MOST_TOTALS:
        digits = 1 - math.floor(math.log10(points.std()))
        digits = digits if (points % 1).any() else min(digits, 0)
        starts = np.unique(np.quantile(points, np.arange(10) / 10).round(digits))
    event = held_out.response == 1
    spared = ~event & kind_of(held_out.outcome).known(held_out)

    def enough(rows: Flags) -> bool:
        cases, others = (count_patients(held_out.patient[rows & side]) for side in (event, spared))
        return others >= SMALLEST_GROUP and not 0 < cases < SMALLEST_GROUP

    cuts = [-math.inf]
    for start in starts[1:].tolist():
        if enough((points >= cuts[-1]) & (points < start)) and enough(points >= start):
            cuts.append(start)
    return cuts[1:]


def risk_by_total(held_out: HeldOut, points: Floats, *, reverse: bool) -> tuple[TotalBand, ...]:
    """The observed risk allows for censoring within each band, and for any weights."""
    kind = kind_of(held_out.outcome)
    event, everyone = held_out.response == 1, kind.patients(held_out)

    def band(low: float, high: float) -> TotalBand:
        rows = (points >= low) & (points < high)
        positive, own = (points < high) if reverse else (points >= low), held_out.take(rows)
        return TotalBand(
            low=low if math.isfinite(low) else None,
            high=high if math.isfinite(high) else None,
            rows=len(own),
            events=int(event[rows].sum()),
            observed=share(event[rows], rows[rows], kind.patients(own), interval=clopper_pearson),
            sensitivity=share(positive, event, everyone),
            specificity=share(~positive, ~event, everyone),
        )

    bands = [band(*ends) for ends in pairwise([-math.inf, *_cuts(held_out, points), math.inf])]
    return tuple(reversed(bands) if reverse else bands)
