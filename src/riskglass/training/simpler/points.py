"""Choosing the items, cut-offs and whole points of a score."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from riskglass.core.records import Flags, Floats, Ints
from riskglass.model.building import points_model
from riskglass.model.printed import Item
from riskglass.model.riskmodel import RiskModel
from riskglass.model.terms import level_numbers
from riskglass.stats.likelihoods import products
from riskglass.stats.rounding import significant, whole_multiples
from riskglass.stats.stepwise import Chosen, ColumnChoices, stepwise
from riskglass.training.simpler.predictors import Predictor
from riskglass.training.simpler.sample import Sample, with_intercept

# One round cut-off is offered between each of these centiles and the next.
_EDGES = np.r_[0.02, np.linspace(0.05, 0.95, 14), 0.98]
MOST_CUTS = 3
# The degrees of freedom that a step spends. A cut-off is the best of many.
_LEVEL, _CUT = 1.25, 1.5
# A new item costs this much more, times the log of the number of steps that it offers.
_ITEM = 1.0
# Points that rise and then fall are believed from this many standard errors.
_CLEAR_TURN = 3.3
_PRECISION = 2.0
# The heaviest item is worth the first of these that loses little of the likelihood ratio.
_HIGHEST = (3, 4, 5, 6, 7, 8, 9, 10)
_LITTLE = 0.01


@dataclass(frozen=True)
class _Step:
    """Points for the rows in `flags`: those from a `cut`, at some `levels`, or else missing."""

    owner: int
    flags: Flags
    cut: float | None = None
    levels: tuple[int, ...] = ()

    @property
    def of_missing(self) -> bool:
        return self.cut is None and not self.levels

    @property
    def spends(self) -> float:
        return _LEVEL if self.cut is None else _CUT


def _cuts(predictor: Predictor, owner: int) -> Iterator[_Step]:
    """Every band between two of them holds five patients."""
    above = np.ones(len(predictor.values), dtype=bool)
    for cut in np.unique(predictor.round_between(_EDGES[:-1], _EDGES[1:])).tolist():
        flags = predictor.filled >= cut
        if predictor.parts(flags) and predictor.parts(above & ~flags):
            yield _Step(owner, above := flags, cut=cut)


def _levels(predictor: Predictor, owner: int) -> Iterator[_Step]:
    """Each level, or each grade and those above it."""
    reference, others = predictor.other_levels()
    offered = sorted([*others, reference] if len(others) > 1 else others)
    sets: list[tuple[int, ...]] = [(level,) for level in offered]
    if len(others) > 1 and (numbers := level_numbers(predictor.variable.levels)):
        starts = sorted(numbers[level] for level in offered)[1:]
        sets = [tuple(at for at, n in enumerate(numbers) if n >= start) for start in starts]
    for levels in sets:
        yield _Step(owner, np.isin(predictor.filled, levels), levels=levels)


def _steps(sample: Sample) -> Iterator[_Step]:
    for owner, predictor in enumerate(sample.predictors):
        if predictor.variable.levels:
            yield from _levels(predictor, owner)
        elif predictor.reach:
            yield from _cuts(predictor, owner)
        if sample.flags(predictor):
            yield _Step(owner, predictor.missing)


def _choices(steps: Sequence[_Step], sample: Sample, most_items: int) -> ColumnChoices:
    """After the steps, each predictor has an empty column that carries the cost of a new item."""
    predictors, rows = sample.predictors, len(sample.dataset)
    count, first = len(predictors), len(steps) + 1
    owner = np.array([count, *(step.owner for step in steps), *range(count)])
    of_missing = np.array([False, *(step.of_missing for step in steps), *[False] * count])
    of_value = (np.arange(len(owner)) < first) & ~of_missing
    spends = np.array([0, *(step.spends for step in steps), *[0] * count])
    offers = np.bincount(owner, of_value)[:count]
    fees = sample.entry - 2 + _ITEM * np.log(offers.clip(1))
    signs = [sample.direction(predictors[s.owner]) * (s.cut is not None) for s in steps]

    def allowed(used: Flags) -> Flags:
        each, room = np.bincount(owner, used & of_value), used[first:].sum() < most_items
        begun: Flags = each[owner] > 0
        return np.asarray(np.where(of_missing, begun, (begun | room) & (each[owner] < MOST_CUTS)))

    columns = [*(step.flags.astype(float) for step in steps), *[np.zeros(rows)] * count]
    return ColumnChoices(
        design=with_intercept(columns, rows)[0],
        groups=[[place, first + step.owner] for place, step in enumerate(steps, start=1)],
        cost=max(2, sample.material) * spends + np.r_[np.zeros(first), fees],
        precision=np.where(owner < count, _PRECISION, 0.0),
        direction=np.array([0, *signs, *[0] * count]),
        allowed=allowed,
        most_columns=len(owner),
    )


def _one_way(
    steps: Sequence[_Step], sample: Sample, choices: ColumnChoices, chosen: Chosen
) -> Ints:
    """Directions in which a number's points only rise or only fall, unless its turn is clear."""
    design, used = choices.design[:, chosen.used], chosen.used
    curvature = sample.likelihood.at(design @ chosen.coefficients[used])[2]
    inverse = np.linalg.inv(products(design, curvature) + np.diag(choices.precision[used]))
    z, direction = np.zeros(len(used)), choices.direction.copy()
    z[used] = chosen.coefficients[used] / np.sqrt(np.diag(inverse))
    for owner in range(len(sample.predictors)):
        cuts = [at for at, s in enumerate(steps, start=1) if s.owner == owner and s.cut is not None]
        sign = np.sign(z[cuts].sum())
        if cuts and sign and (sign * z[cuts]).min() > -_CLEAR_TURN:
            direction[cuts] = sign
    return direction


def _item(predictor: Predictor, steps: Sequence[tuple[_Step, int]]) -> Item | None:
    """The steps' points, added up for each band or level, and counted from the lowest."""
    cuts = tuple(step.cut for step, _ in steps if step.cut is not None)
    points = np.zeros(len(predictor.variable.levels) or len(cuts) + 1, dtype=np.int64)
    for step, whole in steps:
        points[
            list(step.levels) if step.cut is None else slice(cuts.index(step.cut) + 1, None)
        ] += whole
    if not np.ptp(points):
        return None
    usual = np.searchsorted(cuts, predictor.assume, "right") if cuts else int(predictor.assume)
    missing = points[usual] + sum(whole for step, whole in steps if step.of_missing)
    lowest = min(points.min(), missing)
    return Item(
        name=predictor.variable.name,
        cuts=cuts,
        points=(points - lowest).tolist(),
        missing=int(missing - lowest),
    )


def _widest(steps: Sequence[_Step], slopes: Floats, design: Floats) -> float:
    """The largest range of any one predictor's part in the sum."""
    owner = np.array([step.owner for step in steps])
    return max(float(np.ptp(design[:, owner == at] @ slopes[owner == at])) for at in set(owner))


def _whole(sample: Sample, steps: Sequence[_Step], design: Floats, fitted: Floats) -> Ints:
    """The smallest whole numbers that stand for the coefficients."""
    height, _, curvature = sample.likelihood.at(design @ fitted)
    gram, slopes = products(design, curvature), fitted[1:]
    precision = gram[1:, 1:] - np.outer(gram[0, 1:], gram[0, 1:]) / gram[0, 0]
    precision += _PRECISION * np.eye(len(slopes))
    widest, tried = _widest(steps, slopes, design[:, 1:]) or 1.0, []
    for highest in _HIGHEST:
        whole = whole_multiples(slopes, precision, widest / highest)
        kept = (whole @ precision @ slopes) ** 2 / max(whole @ precision @ whole, 1e-12)
        lost = slopes @ precision @ slopes - kept
        tried.append((max(lost, _LITTLE * 2 * (height - sample.null[0])), highest, whole))
    whole = min(tried, key=lambda each: each[:2])[2]
    return np.asarray(whole // max(np.gcd.reduce(whole), 1))


def _items(sample: Sample, most_items: int) -> tuple[list[Item], float]:
    """The items, and the degrees of freedom that they spent."""
    offered = list(_steps(sample))
    choices = _choices(offered, sample, most_items)
    chosen = stepwise(sample.likelihood, choices)
    direction = _one_way(offered, sample, choices, chosen)
    if (chosen.coefficients * direction < 0).any():
        chosen = stepwise(sample.likelihood, replace(choices, direction=direction))
    places = np.flatnonzero(chosen.used[: len(offered) + 1])
    steps = [offered[place - 1] for place in places[1:]]
    if not steps:
        return [], 0.0
    design, fitted = choices.design[:, places], chosen.coefficients[places]
    scored = list(zip(steps, _whole(sample, steps, design, fitted).tolist(), strict=True))
    items = (
        _item(predictor, [(step, whole) for step, whole in scored if whole and step.owner == at])
        for at, predictor in enumerate(sample.predictors)
    )
    spent = sum(step.spends for step in steps) + len({step.owner for step in steps})
    return [item for item in items if item], float(spent)


def fit_points(sample: Sample, thinned: Sample, *, most_items: int) -> RiskModel:
    """The items are chosen on the `thinned` sample, and the risk of each total fitted on all."""
    (items, spent), dataset = _items(thinned, most_items), sample.dataset
    total = points_model(dataset.schema, items, intercept=0, slope=1).score(dataset.recorded)[:, 0]
    design = with_intercept([total], len(dataset))[0]
    fitted = sample.likelihood.fit(design, np.array([0, _PRECISION])).parameters
    shrinkage = sample.shrinkage(design @ fitted, sample.searched(spent=spent, kept=len(items)))
    slope = float(significant(shrinkage * fitted[1:], 4)[0])
    intercept = round(sample.likelihood.intercept(slope * total), 4)
    return points_model(dataset.schema, items, intercept=intercept, slope=slope)
