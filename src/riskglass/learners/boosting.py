"""What the boosters share: where they start, and their scores at many numbers of rounds."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from riskglass.core.records import Floats
from riskglass.learners.regression import ridge_path
from riskglass.learners.terms import starting_terms
from riskglass.learners.training import Settings, Training
from riskglass.model.member import Member
from riskglass.model.parts import LEAF, Curve, Trees

# Firm enough that the start underfits: boosting can add to it but hardly take away.
_PENALTY = 30.0


def starting_point(training: Training, start: str) -> Member:
    if start == "prevalence":
        return Member(name="booster", intercept=training.prior)
    terms = starting_terms(training, start)
    return ridge_path(training, terms, (_PENALTY,)).stages.member(0)


_STAGES = 14


def round_counts(settings: Settings) -> list[int]:
    """The numbers of rounds to choose among: all of them, or the first so many `stages`.

    >>> round_counts({"rounds": 640, "stages": 4})
    [10, 14, 19, 26]
    """
    spaced = np.geomspace(max(1, settings["rounds"] / 64), settings["rounds"], _STAGES)
    return sorted({round(count) for count in spaced.tolist()})[: settings.get("stages")]


@dataclass(frozen=True)
class Rounds:
    """`start` plus the first rounds of `trees`, as many as each of `counts`.

    With `additive`, each tree reads one column, and a member holds them as step curves.
    """

    start: Member
    trees: Trees
    counts: list[int]
    additive: bool = False

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(f"{count} rounds" for count in self.counts)

    def member(self, stage: int) -> Member:
        trees = self.trees.first(self.counts[stage] * self.start.outputs)
        if not self.additive:
            return self.start.model_copy(update={"trees": trees})
        level, curves = _as_steps(trees)
        update = {"intercept": self.start.intercept + level, "curves": self.start.curves + curves}
        return self.start.model_copy(update=update)

    def scores(self, columns: Floats) -> Floats:
        edges = np.array([0, *self.counts]) * self.start.outputs
        gains = [self.trees.total(columns, slice(a, b)) for a, b in pairwise(edges)]
        scores: Floats = self.start.margin(columns) + np.cumsum(gains, axis=0)
        return scores


def _as_steps(trees: Trees) -> tuple[Floats, tuple[Curve, ...]]:
    """The same function as a constant and one step curve per column."""
    width = max(1, int(trees.column.max()) + 1)
    lowest = np.full((1, width), -np.inf, order="F")
    level = trees.total(lowest)[0]
    curves = []
    for column in np.unique(trees.column[trees.column != LEAF]).tolist():
        breaks = np.unique(trees.threshold[trees.column == column])
        probes = np.asfortranarray(lowest.repeat(len(breaks) + 1, axis=0))
        probes[:, column] = np.append(breaks, np.inf)
        heights = (trees.total(probes) - level)[:, None, :]
        origins = np.zeros(len(probes))
        curves.append(Curve(column=column, breaks=breaks, origins=origins, coefficients=heights))
    return level, tuple(curves)
