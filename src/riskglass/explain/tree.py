"""A model that is one decision tree, read as questions about the predictors."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from riskglass.core.records import Floats, Ints
from riskglass.core.schema import Variable
from riskglass.core.transforms import compute_columns
from riskglass.model.parts import LEAF, Trees
from riskglass.model.riskmodel import RiskModel


@dataclass(frozen=True)
class Condition:
    """A number `above` one limit and `at_most` another, or a category among `levels`.

    `known` and `unknown` say whether a value that is there, and one that is missing, can meet it.
    `unknown` is None where a missing value is imputed from the other predictors, or averaged over.
    """

    variable: Variable
    above: float = -math.inf
    at_most: float = math.inf
    levels: tuple[str, ...] = ()
    known: bool = True
    unknown: bool | None = True

    def __and__(self, other: "Condition") -> Self:
        return replace(
            self,
            above=max(self.above, other.above),
            at_most=min(self.at_most, other.at_most),
            levels=tuple(level for level in self.levels if level in other.levels),
            known=self.known and other.known,
            unknown=self.unknown and other.unknown,
        )

    def text(self, title: str | None = None) -> str:
        """In words, without the missing values unless they alone meet it."""
        variable, title = self.variable, title or self.variable.title
        categorical = variable.kind == "categorical"
        if not self.known or (categorical and not self.levels):
            return f"{title} is missing"
        if categorical and len(self.levels) < len(variable.levels):
            return f"{title} is {' or '.join(self.levels)}"
        limits = {">": self.above, "≤": self.at_most}
        parts = [f"{sign} {_limit(x, variable)}" for sign, x in limits.items() if math.isfinite(x)]
        return (
            f"{title} {' and '.join(parts)} {variable.unit}".strip()
            if parts
            else f"{title} is known"
        )


def _limit(value: float, variable: Variable) -> str:
    """A split lies midway between two values, so it takes more decimals than they have."""
    text = f"{value:z.{variable.decimals + 2}f}".rstrip("0").rstrip(".")
    return text.replace("-", "−")


@dataclass(frozen=True)
class Branch:
    """The patients who meet every condition on the `path`. A leaf has a `risk` for each output."""

    node: int
    path: tuple[Condition, ...]
    children: tuple["Branch", ...] = ()
    risk: Floats | None = None

    @property
    def leaves(self) -> list["Branch"]:
        return [leaf for child in self.children for leaf in child.leaves] or [self]

    @property
    def rule(self) -> list[Condition]:
        """The path with one condition for each predictor."""
        merged: dict[str, Condition] = {}
        for condition in self.path:
            name = condition.variable.name
            merged[name] = merged[name] & condition if name in merged else condition
        return list(merged.values())


def _only_tree(model: RiskModel) -> Trees | None:
    member, *others = model.members
    if others or member.curves or member.network or member.engine or member.trees is None:
        return None
    return member.trees if len(member.trees.starts) == 1 else None


def _risk_at(model: RiskModel, trees: Trees, node: int) -> Floats:
    member = model.members[0]
    constant = {"trees": None, "intercept": member.intercept + trees.value[node]}
    score = member.model_copy(update=constant).score(np.empty((1, 0)))
    risk: Floats = model.calibrator.risk(model.weights[0] * score)[0]
    return risk


def _numeric(variable: Variable, limit: float, missing_left: bool | None) -> Sequence[Condition]:
    missing_right = None if missing_left is None else not missing_left
    if limit > 1e300:  # This split parts the missing values from all others.
        return Condition(variable, unknown=False), Condition(variable, known=False)
    return (
        Condition(variable, at_most=limit, unknown=missing_left),
        Condition(variable, above=limit, unknown=missing_right),
    )


def _sides(model: RiskModel, trees: Trees, node: int) -> Sequence[Condition] | None:
    """What going left and going right say, if the split is on one predictor."""
    modelled, first = dict(model.variables.modelled), len(model.variables.predictors)
    column, limit = int(trees.column[node]), float(trees.threshold[node])
    if column in modelled:
        return _numeric(modelled[column], limit, bool(trees.missing_left[node]))
    step = model.steps[column - first]
    source = step.inputs[0]
    if step.operation == "missing" and source in modelled:
        anything = Condition(modelled[source], levels=modelled[source].levels)
        return replace(anything, unknown=False), replace(anything, known=False)
    if step.operation == "fill" and source in modelled:
        return _numeric(
            modelled[source], limit, step.constants[0] <= limit if step.constants else None
        )
    fill = model.steps[source - first] if source >= first else None
    if step.operation != "equal" or not fill or fill.inputs[0] not in modelled:
        return None
    variable, filled_in = modelled[fill.inputs[0]], fill.constants == step.constants
    level = variable.levels[int(step.constants[0])]
    others = tuple(other for other in variable.levels if other != level)
    return (
        Condition(variable, levels=others, unknown=not filled_in),
        Condition(variable, levels=(level,), unknown=filled_in),
    )


def tree_of(model: RiskModel) -> Branch | None:
    """The root, or None unless the model is one tree whose every split is on one predictor."""
    trees = _only_tree(model)
    if trees is None:
        return None
    sides = {int(n): _sides(model, trees, int(n)) for n in np.flatnonzero(trees.column != LEAF)}
    if not sides or None in sides.values():
        return None
    averaged = [model.variables.predictors[each.place] for each in model.marginal]

    def stated(side: Condition) -> Condition:
        return replace(side, unknown=None) if side.variable in averaged else side

    def grow(node: int, path: tuple[Condition, ...]) -> Branch:
        if node not in sides:
            return Branch(node, path, risk=_risk_at(model, trees, node))
        below = zip(
            (trees.left[node], trees.right[node]), map(stated, sides[node] or ()), strict=True
        )
        return Branch(node, path, tuple(grow(int(child), (*path, side)) for child, side in below))

    return grow(0, ())


def branches(root: Branch) -> Iterator[Branch]:
    yield root
    for child in root.children:
        yield from branches(child)


def leaves_reached(model: RiskModel, root: Branch, values: Floats) -> Ints:
    """Each row's place among `root.leaves`, by the model's own routing."""
    trees = _only_tree(model)
    assert trees is not None
    place = np.zeros((len(trees.column), 1))
    place[[leaf.node for leaf in root.leaves], 0] = np.arange(len(root.leaves))
    numbered = trees.model_copy(update={"value": place})
    return numbered.total(compute_columns(values, model.steps))[:, 0].astype(np.int64)
