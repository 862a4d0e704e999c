"""Choosing columns for a regression, stepwise, on a quadratic approximation to its likelihood.

One pass over the rows gives the cross-products of all columns. Every addition and exchange is then
judged from those alone, and the approximation is renewed at the chosen columns' fit.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from riskglass.core.records import Flags, Floats, Ints
from riskglass.stats.likelihoods import Likelihood, products

_ROUNDS = 3
# These fits only guide the choice, so they need not be exact.
_ROUGHLY = 0.005


@dataclass(frozen=True)
class ColumnChoices:
    """The columns of `design`, after the intercept, enter in `groups`, which may overlap.

    A column must raise the likelihood ratio by its `cost`. Its coefficient has a normal prior of
    this `precision`, and the sign of its `direction` unless that is 0. Given which columns are in,
    `allowed` says which others may join.
    """

    design: Floats
    groups: Sequence[Sequence[int]]
    cost: Floats
    precision: Floats
    direction: Ints
    allowed: Callable[[Flags], Flags]
    most_columns: int

    @cached_property
    def members(self) -> Ints:
        """(groups, places), padded with the intercept."""
        width = max(map(len, self.groups), default=1)
        padded = [[*group, *[0] * (width - len(group))] for group in self.groups]
        return np.array(padded, dtype=np.int64).reshape(-1, width)

    def used(self, groups: Sequence[int]) -> Flags:
        used: Flags = np.arange(len(self.cost)) == 0
        used[self.members[list(groups)]] = True
        return used


@dataclass(frozen=True)
class Chosen:
    """`coefficients` has an entry for every column, and 0 for those that are not `used`."""

    groups: tuple[int, ...]
    used: Flags
    coefficients: Floats


@dataclass(frozen=True)
class _Quadratic:
    """Twice the log likelihood of coefficients b is about 2 b'`target` - b'`gram` b."""

    choices: ColumnChoices
    gram: Floats
    target: Floats
    barred: Flags

    def best_addition(self, groups: Sequence[int]) -> tuple[float, int, float]:
        """What these groups are worth after their costs, the best one to add, and what it adds."""
        choices, used = self.choices, self.choices.used(groups)
        inside = np.flatnonzero(used)
        unroot = np.linalg.inv(np.linalg.cholesky(self.gram[np.ix_(inside, inside)]))
        explained, fitted = unroot @ self.gram[inside], unroot @ self.target[inside]
        worth = float(fitted @ fitted - choices.cost[inside].sum())
        new = ~used[choices.members]
        may = (choices.allowed(used) & ~self.barred) | used
        room = new.sum(axis=1) <= choices.most_columns + 1 - len(inside)
        free = np.flatnonzero(new.any(axis=1) & may[choices.members].all(axis=1) & room)
        if not len(free):
            return worth, -1, -np.inf
        members, new = choices.members[free], new[free]
        left = (self.target - fitted @ explained)[members] * new
        own = explained.T[members]
        blocks = self.gram[members[:, :, None], members[:, None]] - own @ own.transpose(0, 2, 1)
        blocks = np.where(new[:, :, None] & new[:, None], blocks, np.eye(members.shape[1]))
        steps = np.linalg.solve(blocks, left[..., None])[..., 0]
        gains = (left * steps - choices.cost[members] * new).sum(axis=1)
        gains[(steps * choices.direction[members] < 0).any(axis=1)] = -np.inf
        return worth, int(free[gains.argmax()]), float(gains.max())

    def grown(self, groups: Sequence[int]) -> tuple[list[int], float]:
        """Add groups while they pay, and at least one."""
        groups = list(groups)
        while True:
            worth, best, gain = self.best_addition(groups)
            if np.isinf(gain) or (gain <= 0 and groups):
                return groups, worth
            groups.append(best)

    def improved(self, start: Sequence[int]) -> list[int]:
        """Grow, then try dropping or exchanging each group, then grow again."""
        groups, worth = self.grown(start)
        for group in tuple(groups):
            rest = [each for each in groups if each != group]
            without, best, gain = self.best_addition(rest)
            if np.isfinite(gain) and (gain > 0 or not rest):
                rest, without = [*rest, best], without + gain
            if without > worth - 1e-9:
                groups, worth = rest, without
        return self.grown(groups)[0]


def stepwise(likelihood: Likelihood, choices: ColumnChoices, start: Chosen | None = None) -> Chosen:
    """`start` is an earlier choice among the first of these groups and columns."""
    design, barred = choices.design, np.zeros(len(choices.cost), dtype=bool)
    coefficients = np.zeros(len(barred))
    if start is None:
        coefficients[0] = likelihood.intercept(np.zeros(len(design)))
    else:
        coefficients[: len(start.coefficients)] = start.coefficients
    groups = list(start.groups) if start else []
    for _ in range(_ROUNDS):
        score = design @ coefficients
        _, residual, curvature = likelihood.at(score)
        gram = products(design, curvature) + np.diag(choices.precision)
        target = (curvature * score + residual) @ design
        quadratic, before = _Quadratic(choices, gram, target, barred), groups
        groups = quadratic.improved(groups) if groups else quadratic.grown(groups)[0]
        if set(groups) == set(before):
            break
        coefficients = _fitted(likelihood, choices, groups, coefficients)
        while (wrong := coefficients * choices.direction < 0).any():
            barred |= wrong
            groups = [each for each in groups if not wrong[choices.members[each]].any()]
            coefficients = _fitted(likelihood, choices, groups, coefficients)
    return Chosen(tuple(groups), choices.used(groups), coefficients)


def _fitted(
    likelihood: Likelihood, choices: ColumnChoices, groups: list[int], start: Floats
) -> Floats:
    used, coefficients = choices.used(groups), np.zeros(len(start))
    found = likelihood.fit(
        choices.design[:, used], choices.precision[used], start[used], tolerance=_ROUGHLY
    )
    coefficients[used] = found.parameters
    return coefficients
