"""A background for explanations that can be shared, because it holds no patient's record.

Similar patients are put in groups of five or more. A composite takes each variable from a
different member of its group, after numbers are replaced by the mean of a band of five or more
patients. Group means would be simpler, but they lose the spread that a model responds to.
Of many composites drawn for each group, one is kept, so that together they act on the model as
the cohort does.
"""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from riskglass.core.errors import InputError
from riskglass.core.observations import count_patients, patients_in
from riskglass.core.records import Flags, Floats, Ints
from riskglass.core.schema import SMALLEST_GROUP, Variable
from riskglass.model.riskmodel import Background, RiskModel
from riskglass.outcomes.links import Link

SIZE = 64
# The mean risk is promised to 0.01; this leaves room.
RISK_TOLERANCE = 0.008
BANDS = 40
DRAWS = 48
_MOST_DONORS = 20_000
_PREDICTORS_AT_ONCE = 16


def composite_background(
    model: RiskModel,
    values: Floats,
    patient: Ints,
    *,
    seed: int,
    size: int = SIZE,
    risk: Floats | None = None,
    weight: Floats | None = None,
) -> Background:
    """Up to `size` composites of five or more patients, with the cohort's mean risk to 0.01.

    `values` is (rows, predictors), coded, and `patient` says whose each row is; `risk` spares
    scoring them again. An entry equals no row of `values`, unless five or more patients share that
    row. If the mean risk cannot be met otherwise, entries are reweighted and up to one more is
    added for each class. With `weight`, entries stand for the population that the rows do.

    Raises InputError where no such background exists: fewer than five patients, or a mean risk
    that rests on a combination of answers that identifies fewer than five.
    """
    if size < 1:
        raise InputError(f"A background needs at least one entry, not {size}.")
    patient = np.unique(patient, return_inverse=True)[1]
    patients = count_patients(patient)
    if patients < SMALLEST_GROUP:
        raise InputError(
            f"A background that can be shared needs {SMALLEST_GROUP} patients or more, "
            f"and there are {patients}."
        )
    rng = np.random.default_rng(seed)
    risk = model.risk(values) if risk is None else risk
    weight = np.ones(len(values)) if weight is None else weight
    # What is promised holds for the whole cohort, though a large one gives only some donors.
    target = np.average(risk, axis=0, weights=weight)
    shareable = partial(_shareable, values=values, patient=patient)
    if patients > _MOST_DONORS:
        giving = rng.permutation(patients)[patient] < _MOST_DONORS
        values, risk, weight = values[giving], risk[giving], weight[giving]
        patient = np.unique(patient[giving], return_inverse=True)[1]
    pairs = zip(model.variables.predictors, values.T, strict=True)
    banded = np.column_stack([in_bands(variable, column, patient) for variable, column in pairs])
    count = min(size, count_patients(patient) // SMALLEST_GROUP)
    groups = _similar_rows(_likeness(model, banded, risk), patient, count)
    weights = np.array([weight[rows].sum() for rows in groups]) / weight.sum()
    donors = np.concatenate([_donors(rows, patient, values.shape[1], rng) for rows in groups])
    drawn = np.take_along_axis(banded, donors, axis=0)
    safe = shareable(drawn)
    if safe.any():
        traits = _Traits(model, banded, risk, weight, rng)
        chosen = _choose(traits.of(drawn, model.risk(drawn)), safe, weights, traits.target)
        entries = drawn[chosen]
        if np.abs(weights @ model.risk(entries) - target).max() <= RISK_TOLERANCE:
            return _merged(entries, weights)
    else:
        entries, weights = drawn[:0], weights[:0]
    for spare in _spares(model, drawn, values, banded, patient, rng):
        if background := _reweighted(model, entries, weights, spare[shareable(spare)], target):
            return background
    raise InputError(
        "No background can be shared for this model: its mean risk rests on answers that fewer "
        f"than {SMALLEST_GROUP} patients gave. Merge rare levels, leave out the predictor that "
        "has them, or add patients."
    )


def example_patients(model: RiskModel, background: Background) -> Floats:
    """Composites of low, middling and high risk, in that order: (up to 3, predictors).

    They lie near the 10th, 50th and 90th percentiles of risk, or of the expected level for an
    ordered outcome. For unordered classes there is one of high risk for each class instead.
    """
    risk = model.risk(background.values)
    if model.kind.ranked:
        wanted = [(model.kind.severity(risk), share) for share in (0.1, 0.5, 0.9)]
    else:
        wanted = [(column, 0.95) for column in risk.T]
    # A neighbour with fewer blanks makes a better example.
    blanks = 0.03 * np.minimum(np.isnan(background.values).sum(axis=1), 3)
    chosen = []
    for key, share in wanted:
        order = np.argsort(key, kind="stable")
        percentile = np.cumsum(background.weights[order]) - background.weights[order] / 2
        chosen.append(order[np.argmin(np.abs(percentile - share) + blanks[order])])
    return background.values[list(dict.fromkeys(chosen))]


def in_bands(variable: Variable, column: Floats, patient: Ints) -> Floats:
    """Replace each value by one that stands for five or more patients."""
    known = ~np.isnan(column)
    x, patient = column[known], patient[known]
    banded = np.full(len(column), np.nan)
    if count_patients(patient) < SMALLEST_GROUP:
        return banded
    if variable.kind == "categorical":
        counts = patients_in(x.astype(np.int64), patient, cells=len(variable.levels))
        commonest = counts.argmax() if counts.max() >= SMALLEST_GROUP else np.nan
        banded[known] = np.where(counts[x.astype(np.int64)] >= SMALLEST_GROUP, x, commonest)
        return banded
    cuts = np.unique(x)
    if len(cuts) > BANDS:
        cuts = np.unique(np.quantile(x, np.arange(1, BANDS + 1) / BANDS, method="lower"))
    band = np.searchsorted(cuts, x)
    start = 0
    for end in range(len(cuts)):
        if count_patients(patient[(band >= start) & (band <= end)]) >= SMALLEST_GROUP:
            band[(band >= start) & (band <= end)] = start
            start = end + 1
    band[band >= start] = band[band < start].max()
    _, first, band = np.unique(band, return_index=True, return_inverse=True)
    # Measured from a member, so that a band of equal values keeps that value to the last bit.
    means = x[first] + np.bincount(band, x - x[first][band]) / np.bincount(band)
    if np.array_equal(x.round(variable.decimals), x):
        means = means.round(variable.decimals)
    banded[known] = means[band]
    return banded


def _standardised(columns: Floats) -> Floats:
    known = ~np.isnan(columns)
    mean = np.nansum(columns, axis=0) / np.maximum(known.sum(axis=0), 1)
    centred = np.where(known, columns - mean, 0)
    scaled: Floats = centred / np.maximum(centred.std(axis=0), 1e-12)
    return scaled


def _likeness(model: RiskModel, banded: Floats, risk: Floats) -> Floats:
    """Coordinates in which nearby rows are alike, above all in risk."""
    parts = [_standardised(model.kind.link.score(risk)) * np.sqrt(banded.shape[1] / 2)]
    for variable, column in zip(model.variables.predictors, banded.T, strict=True):
        if variable.kind == "categorical":
            levels, counts = np.unique(column, return_counts=True)
            parts.append(1.5 * (column[:, None] == levels[np.argsort(-counts, kind="stable")[:8]]))
        else:
            parts.append(_standardised(column[:, None]))
    return np.hstack(parts)


def _similar_rows(likeness: Floats, patient: Ints, count: int) -> list[Ints]:
    """Rows in `count` groups of equally many patients, by halving along the widest direction."""
    rows = np.bincount(patient)
    points = np.column_stack([np.bincount(patient, column) / rows for column in likeness.T])

    def halve(members: Ints, count: int) -> list[Ints]:
        if count == 1:
            return [members]
        centred = points[members] - points[members].mean(axis=0)
        along = centred[:, centred.var(axis=0).argmax()]
        for _ in range(4):
            along = np.einsum("ij,j->i", centred, np.einsum("i,ij->j", along, centred))
            along /= max(np.abs(along).max(), 1e-300)
        members = members[np.argsort(along, kind="stable")]
        cut = len(members) * (count // 2) // count
        return halve(members[:cut], count // 2) + halve(members[cut:], count - count // 2)

    return [np.flatnonzero(np.isin(patient, group)) for group in halve(np.arange(len(rows)), count)]


def _donors(rows: Ints, patient: Ints, variables: int, rng: np.random.Generator) -> Ints:
    """The row that gives each variable, (DRAWS, variables); the group's patients take turns."""
    rows = rows[np.argsort(patient[rows], kind="stable")]
    _, first, counts = np.unique(patient[rows], return_index=True, return_counts=True)
    turns = [np.resize(rng.permutation(len(first)), variables) for _ in range(DRAWS)]
    donor = rng.permuted(np.array(turns), axis=1)
    donors: Ints = rows[first[donor] + rng.integers(counts[donor])]
    return donors


def _keys(rows: Floats) -> list[bytes]:
    return [row.tobytes() for row in np.where(np.isnan(rows), np.inf, rows + 0.0)]


def _shareable(entries: Floats, values: Floats, patient: Ints) -> Flags:
    """Whether each entry is nobody's record, or the record of five or more patients."""
    keys = _keys(entries)
    owners: dict[bytes, set[int]] = {key: set() for key in keys}
    for start in range(0, len(values), _MOST_DONORS):
        rows = slice(start, start + _MOST_DONORS)
        for key, owner in zip(_keys(values[rows]), patient[rows].tolist(), strict=True):
            if key in owners:
                owners[key].add(owner)
    return np.array([not 0 < len(owners[key]) < SMALLEST_GROUP for key in keys], dtype=bool)


class _Traits:
    """What a background must share with the cohort, on average, to give the same Shapley values.

    Against one entry, a variable's value is about the difference in its effect on the log-odds,
    times the slope of risk between the entry and the patient. So the traits are each variable's
    effect times that slope, for patients of low, middling and high risk, and the risk itself.
    """

    def __init__(
        self,
        model: RiskModel,
        banded: Floats,
        risk: Floats,
        weight: Floats,
        rng: np.random.Generator,
    ) -> None:
        self._link = model.kind.link
        self._probes = np.quantile(risk, [0.1, 0.5, 0.9], axis=0)
        self._grids = [np.unique(column) for column in banded.T]
        self._effects = []
        hosts = banded[rng.integers(len(banded), size=4)]
        scores = _scores_along(model, hosts, self._grids)
        for grid, score, values in zip(self._grids, scores, banded.T, strict=True):
            effect = score.reshape(len(hosts), len(grid), -1).mean(axis=0)
            self._effects.append(effect - effect[np.searchsorted(grid, values)].mean(0))
        self._spread = np.sqrt(sum(effect.var(axis=0) for effect in self._effects))
        blocks = [slice(start, start + 2048) for start in range(0, len(risk), 2048)]
        sums = [
            (weight[rows, None] * self.of(banded[rows], risk[rows])).sum(axis=0) for rows in blocks
        ]
        self.target: Floats = np.sum(sums, axis=0) / weight.sum()

    def of(self, banded: Floats, risk: Floats) -> Floats:
        columns = zip(self._effects, self._grids, banded.T, strict=True)
        effects = [effect[np.searchsorted(grid, x)] for effect, grid, x in columns]
        stacked = np.stack([*effects, np.broadcast_to(self._spread, risk.shape)], axis=1)
        traits, link = [4 * risk], self._link
        for probe in self._probes:
            slope = sum(
                _slope(link, link.score(probe) * share + link.score(risk) * (1 - share))
                for share in (0.11, 0.5, 0.89)
            )
            traits.append((stacked * np.asarray(slope / 3)[:, None]).reshape(len(risk), -1))
        return np.hstack(traits)


def _scores_along(model: RiskModel, hosts: Floats, grids: Sequence[Floats]) -> Iterator[Floats]:
    """For each predictor, the scores of the `hosts` with every value of its grid."""
    # A call costs as much as hundreds of rows, and all the rows at once would fill the memory.
    for first in range(0, len(grids), _PREDICTORS_AT_ONCE):
        trials = []
        for place, grid in enumerate(grids[first : first + _PREDICTORS_AT_ONCE], start=first):
            trials.append(np.repeat(hosts, len(grid), axis=0))
            trials[-1][:, place] = np.tile(grid, len(hosts))
        scores = model.calibrator.slope * model.score(np.concatenate(trials))
        yield from np.split(scores, np.cumsum([len(each) for each in trials[:-1]], dtype=int))


def _slope(link: Link, score: Floats) -> Floats:
    risk = link.risk(score)
    return risk * (1 - risk)


def _choose(traits: Floats, safe: Flags, weights: Floats, target: Floats) -> Ints:
    """One safe draw for each group, swapped in turn until the mean traits are nearest `target`."""
    group_of = np.arange(len(traits)) // DRAWS
    options = [np.flatnonzero(safe & (group_of == group)) for group in range(len(weights))]
    # In very discrete data, all that a group can make may be somebody's record.
    options = [own if len(own) else np.flatnonzero(safe) for own in options]
    chosen = np.array([own[0] for own in options])
    gap = (weights[:, None] * traits[chosen]).sum(axis=0) - target
    for _ in range(6):
        for group, own in enumerate(options):
            gaps = gap + weights[group] * (traits[own] - traits[chosen[group]])
            best = np.square(gaps).sum(axis=1).argmin()
            chosen[group], gap = own[best], gaps[best]
    return chosen


def _spares(
    model: RiskModel,
    drawn: Floats,
    values: Floats,
    banded: Floats,
    patient: Ints,
    rng: np.random.Generator,
) -> Iterator[Floats]:
    """Ever wider pools of composites, for a model so sharp that the first choice misses."""
    yield drawn
    # Only the patients at either end of a class's risk can supply what is lacking.
    risk = model.risk(values)
    ends = []
    for key in (*risk.T, *-risk.T):
        order = np.argsort(key, kind="stable")
        firsts = np.sort(np.unique(patient[order], return_index=True)[1])
        ends.append(order[firsts[:SMALLEST_GROUP]])
    variables = values.shape[1]
    donors = np.concatenate([rows[rng.integers(len(rows), size=(400, variables))] for rows in ends])
    pool = np.concatenate([drawn, np.take_along_axis(banded, donors, axis=0)])
    yield pool
    # Bands cut off the tails, where a sharp model may put all its risk. Reach out to them by
    # the spread of the whole cohort, which tells nothing of any one patient.
    numeric = np.array([variable.kind != "categorical" for variable in model.variables.predictors])
    for place in np.flatnonzero(~numeric):
        levels = len(model.variables.predictors[place].levels)
        redrawn = rng.random(len(pool)) < 0.2
        pool[redrawn, place] = rng.integers(levels, size=redrawn.sum())
    spread = np.array([np.std(x[~np.isnan(x)]) if (~np.isnan(x)).any() else 0 for x in values.T])
    for reach in (0.5, 1.0, 2.0):
        moved = pool + numeric * reach * spread * rng.standard_normal(pool.shape)
        inside = ~((moved < np.fmin.reduce(values)) | (moved > np.fmax.reduce(values)))
        yield np.concatenate([drawn, np.where(inside, moved, pool)])
    # Last, as in a published table, blank the cells that would single someone out.
    yield np.concatenate([pool, np.where(rng.random(pool.shape) < 0.4, np.nan, pool)])


def _reweighted(
    model: RiskModel, entries: Floats, weights: Floats, spare: Floats, target: Floats
) -> Background | None:
    """Move the least weight, to other entries or to spares, that brings the mean risk in line."""
    from scipy.optimize import linprog

    pool = np.concatenate([entries, spare])
    risk = model.risk(pool)
    usable = np.isfinite(risk).all(axis=1)
    pool, risk = pool[usable], risk[usable]
    if len(pool) == 0:
        return None
    # The unknowns are the weight added to each of the pool, then that taken from each entry.
    kept = len(entries)
    change = np.concatenate([risk, -risk[:kept]]).T
    gap = target - weights @ risk[:kept]
    solution = linprog(
        np.repeat([1.0, 1.5, 0.0], [kept, len(pool) - kept, kept]),
        A_ub=np.concatenate([change, -change]),
        b_ub=np.concatenate([gap, -gap]) + RISK_TOLERANCE,
        A_eq=np.repeat([[1.0, -1.0]], [len(pool), kept], axis=1),
        b_eq=[1 - weights.sum()],
        bounds=[(0, None)] * len(pool) + [(0, weight) for weight in weights],
    )
    if not solution.success:
        return None
    moved = solution.x[: len(pool)]
    moved[:kept] += weights - solution.x[len(pool) :]
    return _merged(pool[moved > 1e-9], moved[moved > 1e-9])


def _merged(entries: Floats, weights: Floats) -> Background:
    """Equal entries become one, and their order says nothing of the table's."""
    keys = np.array(_keys(entries), dtype=object)
    _, first, entry = np.unique(keys, return_index=True, return_inverse=True)
    return Background(values=entries[first], weights=np.bincount(entry, weights) / weights.sum())
