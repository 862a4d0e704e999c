"""Do groups differ? The tests and standardised differences of a Table 1.

The classical tests hold for independent rows of equal weight. Otherwise use the `design_` tests.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from scipy import stats
from scipy.special import gammaln

from riskglass.core.records import Floats, Ints
from riskglass.stats.uncertainty import NO_VARIANCE, Clusters, ratio, t_widening

# Fisher's test lists up to this many tables; beyond that it draws `SIMULATED` of them.
MOST_TABLES, SIMULATED = 200_000, 20_000


@dataclass(frozen=True)
class Difference:
    """A test, by the name that a journal expects."""

    name: str
    statistic: float
    p: float
    df: tuple[float, ...] = ()


Moments = tuple[float, float, float]


def moments(values: Floats, patients: Clusters | None = None) -> Moments:
    """Mean, standard deviation and effective number."""
    if patients is None:
        return float(values.mean()), float(values.std(ddof=1)), len(values)
    centre, size = np.average(values, weights=patients.weight), patients.effective(patients.counted)
    spread = np.average((values - centre) ** 2, weights=patients.weight)
    return float(centre), math.sqrt(spread * size / (size - 1)) if size > 1 else math.nan, size


def t_test(first: Moments, second: Moments) -> Difference:
    """Welch's test."""
    found = stats.ttest_ind_from_stats(*first, *second, equal_var=False)
    one, other = (sd**2 / count for _, sd, count in (first, second))
    df = (one + other) ** 2 / (one**2 / (first[2] - 1) + other**2 / (second[2] - 1))
    return Difference("Welch's t test", found.statistic, found.pvalue, (df,))


def mean_test(groups: Sequence[Floats]) -> Difference:
    if len(groups) == 2:
        return t_test(moments(groups[0]), moments(groups[1]))
    found = stats.f_oneway(*groups)
    df = (len(groups) - 1, sum(map(len, groups)) - len(groups))
    return Difference("One-way ANOVA", found.statistic, found.pvalue, df)


def rank_test(groups: Sequence[Floats]) -> Difference:
    if len(groups) == 2:
        found = stats.mannwhitneyu(*groups, method="asymptotic")
        return Difference("Mann–Whitney test", found.statistic, found.pvalue)
    found = stats.kruskal(*groups)
    return Difference("Kruskal–Wallis test", found.statistic, found.pvalue, (len(groups) - 1,))


def shapiro(values: Floats) -> Difference:
    found = stats.shapiro(values)
    return Difference("Shapiro–Wilk test", found.statistic, found.pvalue)


def is_skewed(values: Floats) -> bool:
    """Whether a median describes these values better than a mean.

    In a large group any test rejects normality, so there the size of the skew decides.
    """
    if len(values) < 3 or np.ptp(values) <= 1e-9 * np.abs(values).max():
        return len(values) >= 3
    standard = (values - values.mean()) / values.std()
    return abs(np.mean(standard**3)) > 1 or (len(values) < 30 and shapiro(standard).p < 0.05)


def chi_squared(table: Ints) -> Difference:
    found = stats.chi2_contingency(table, correction=False)
    return Difference("Chi-squared test", found.statistic, found.pvalue, (found.dof,))


def _all_tables(table: Ints) -> Floats | None:
    """The sum of log(cell!) for every table with these margins; None if there are too many."""
    left, cost = table.sum(axis=1)[None], np.zeros(1)
    for column in np.sort(table.sum(axis=0))[:-1]:
        needed = np.full(len(left), column)
        for row in range(len(table)):
            least = np.maximum(needed - left[:, row + 1 :].sum(axis=1), 0)
            choices = np.minimum(needed, left[:, row]) - least + 1
            if choices.sum() > MOST_TABLES:
                return None
            parent = np.arange(len(left)).repeat(choices)
            cell = least[parent] + np.arange(len(parent)) - (choices.cumsum() - choices)[parent]
            left, needed = left[parent], needed[parent] - cell
            left[:, row] -= cell
            cost = cost[parent] + gammaln(cell + 1)
    return np.asarray(cost + gammaln(left + 1).sum(axis=1))


def fisher(table: Ints, *, seed: int = 0) -> Difference:
    """Fisher's test for a table of any shape. SciPy's is exact only for 2 x 2."""
    table = table.T if len(table) > table.shape[1] else table
    observed = gammaln(table + 1).sum() - 1e-7
    costs = _all_tables(table)
    if costs is not None:
        chances = np.exp(costs.min() - costs)
        p = chances[costs >= observed].sum() / chances.sum()
        return Difference("Fisher's exact test", math.nan, min(float(p), 1.0))
    tables = stats.random_table(table.sum(axis=1), table.sum(axis=0), seed=seed)
    batches = (tables.rvs(SIMULATED // 20) for _ in range(20))
    rarer = sum((gammaln(batch + 1).sum(axis=(1, 2)) >= observed).sum() for batch in batches)
    return Difference("Fisher's test, simulated", math.nan, (1 + int(rarer)) / (1 + SIMULATED))


def count_test(table: Ints) -> Difference | None:
    """Chi-squared, or Fisher's test where Cochran's rule forbids it. None without two by two."""
    table = table[table.any(axis=1)][:, table.any(axis=0)]
    if min(table.shape) < 2:
        return None
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    sparse = expected.min() < 1 or (expected < 5).mean() > 0.2
    return fisher(table) if sparse else chi_squared(table)


def _f_test(name: str, statistic: float, df: tuple[float, float]) -> Difference:
    return Difference(name, statistic, float(stats.f.sf(statistic, *df)), df)


def _unbiased(patients: Clusters, influence: Floats, linear_map: Floats) -> Floats:
    """The covariance for an F test, which allows for the degrees of freedom by itself."""
    covariance = patients.covariance(influence, linear_map=linear_map)
    return covariance * patients.bessel / t_widening(patients.design_df)


def design_mean_test(values: Floats, group: Ints, patients: Clusters) -> Difference | None:
    """Wald's test that the weighted means are equal. None if the groups cannot be compared."""
    levels = np.unique(group[patients.counted])
    means = [ratio(values * (group == level), group == level, patients) for level in levels]
    contrasts = np.diff(np.eye(len(levels)), axis=0)
    influence = np.column_stack([each.influence for each in means])
    covariance = _unbiased(patients, influence, contrasts)
    df = len(levels) - 1, patients.degrees_of_freedom + 1 - len(levels)
    noise = (1e-12 * np.abs(values).max()) ** 2
    if min(df) < 1 or np.linalg.eigvalsh(covariance)[0] <= noise:
        return None
    gaps = contrasts @ [each.value for each in means]
    wald = float(gaps @ np.linalg.solve(covariance, gaps))
    return _f_test("Design-based Wald test", wald / df[0], df)


def design_rank_test(values: Floats, group: Ints, patients: Clusters) -> Difference | None:
    """The same test on the population's midranks (Lumley and Scott)."""
    tie = np.unique(values, return_inverse=True)[1]
    shares = np.bincount(tie, patients.weight) / patients.weight.sum()
    found = design_mean_test((shares.cumsum() - shares / 2)[tie], group, patients)
    return found and replace(found, name="Design-based rank test")


def design_count_test(level: Ints, group: Ints, patients: Clusters) -> Difference | None:
    """Pearson's test with Rao and Scott's second-order correction. None without two by two."""
    down, across = (each[:, None] == np.unique(each[patients.counted]) for each in (group, level))
    if min(down.shape[1], across.shape[1]) < 2:
        return None
    cells = (down[:, :, None] & across[:, None]).reshape(len(group), -1)
    weight = patients.weight / patients.weight.sum()
    shares = weight @ cells
    expected = np.kron(weight @ down, weight @ across)
    interactions = np.kron(*(np.diff(np.eye(each.shape[1]), axis=0) for each in (down, across)))
    scaled = interactions / np.where(shares > 0, shares, np.inf)
    design = _unbiased(patients, weight[:, None] * (cells - shares), scaled)
    effects = np.linalg.pinv(scaled @ interactions.T) @ design
    if not np.trace(effects) > NO_VARIANCE:
        return None
    df = float(np.trace(effects) ** 2 / np.trace(effects @ effects))
    statistic = float(((shares - expected) ** 2 / expected).sum() / np.trace(effects))
    return _f_test("Rao–Scott test", statistic, (df, df * patients.degrees_of_freedom))


def mean_difference(first: Moments, second: Moments) -> float:
    """First minus second, in the root mean square of the two standard deviations."""
    spread = math.sqrt((first[1] ** 2 + second[1] ** 2) / 2)
    return (first[0] - second[0]) / spread if spread > 0 else math.nan


def share_difference(first: Floats, second: Floats) -> float:
    """Yang and Dalton's standardised difference between two sets of level shares.

    For two levels it is signed: first minus second, in the share of the later level.
    """
    gap = (first - second)[1:]
    covariance = sum(np.diag(each) - np.outer(each, each) for each in (first[1:], second[1:])) / 2
    if not ((first > 0) & (second > 0)).any():
        return math.nan
    size = math.sqrt(max(float(gap @ np.linalg.pinv(covariance) @ gap), 0)) if len(gap) else 0.0
    return math.copysign(size, gap[0]) if len(gap) == 1 else size


def largest(differences: Sequence[float]) -> float:
    """One difference as it is; of several, the largest in size."""
    if len(differences) == 1:
        return differences[0]
    return max((abs(each) for each in differences if not math.isnan(each)), default=math.nan)


def pairs(count: int) -> list[tuple[int, int]]:
    """Each later group with each earlier one."""
    return [(later, earlier) for earlier, later in combinations(range(count), 2)]
