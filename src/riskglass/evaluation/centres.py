"""Performance pooled over centres by random effects, and what to expect in a new one.

It is computed from the centres' figures as they are shared, so it gives away no further count.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.special import expit, logit

from riskglass.core.records import Estimate, FloatArray, Record
from riskglass.evaluation.small_cells import RARE_LEVELS
from riskglass.evaluation.subgroups import MISSING, Subgroup, SubgroupAnalysis
from riskglass.stats.meta_analysis import FEWEST_ESTIMATES, random_effects
from riskglass.stats.proportions import Z
from riskglass.stats.uncertainty import mapped

# Measure -> the scale on which it is pooled, the way there and the way back.
_SCALES: dict[str, tuple[str, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "auroc": ("logit", logit, expit),
    "observed_over_expected": ("log", np.log, np.exp),
    "calibration_slope": ("identity", np.asarray, float),
}


class PooledMeasure(Record):
    """The `mean` over these `centres`, and the 95% prediction interval for a `new_centre`.

    The centres' `values` and standard `errors` are on the `scale`, and so is `tau`, the standard
    deviation between centres.
    """

    centres: tuple[str, ...]
    values: FloatArray
    errors: FloatArray
    scale: str
    mean: Estimate
    new_centre: Estimate
    tau: float
    i_squared: float


class Centres(Record):
    """The centres are the subgroups of `column`. A measure needs three of them to be `pooled`."""

    column: str
    count: int
    pooled: dict[str, PooledMeasure]


def centres_in(grouping: SubgroupAnalysis) -> list[Subgroup]:
    return [group for group in grouping.groups if group.label not in (MISSING, RARE_LEVELS)]


def _pooled(name: str, centres: Sequence[Subgroup]) -> PooledMeasure | None:
    """A standard error is read off the interval, which allows for the design and for censoring.

    Any widening is undone, or it would hide how much the centres differ.
    """
    scale, there, back = _SCALES[name]
    known = [each for each in centres if name in each.measures]
    ends = np.array([[*each.measures[name].model_dump().values()] for each in known])
    with np.errstate(all="ignore"):
        values, low, high = there(ends.reshape(-1, 3)).T
        errors = (high - low) / (2 * Z * np.sqrt([each.widening for each in known]))
    usable = np.isfinite(values + errors) & (errors > 0)
    if usable.sum() < FEWEST_ESTIMATES:
        return None
    found = random_effects(values[usable], errors[usable])
    return PooledMeasure(
        centres=tuple(each.label for each, used in zip(known, usable, strict=True) if used),
        values=values[usable],
        errors=errors[usable],
        scale=scale,
        mean=mapped(found.mean, back),
        new_centre=mapped(found.prediction, back),
        tau=found.tau,
        i_squared=found.i_squared,
    )


def pooled_over_centres(grouping: SubgroupAnalysis, *, ranking_only: bool = False) -> Centres:
    centres = centres_in(grouping)
    found = {name: _pooled(name, centres) for name in (("auroc",) if ranking_only else _SCALES)}
    pooled = {name: each for name, each in found.items() if each}
    return Centres(column=grouping.column, count=len(centres), pooled=pooled)
