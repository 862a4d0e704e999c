"""What a learner is given, and what it gives back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from riskglass.core.observations import Observations
from riskglass.core.records import Floats, Ints
from riskglass.core.schema import SMALLEST_GROUP
from riskglass.model.member import Member
from riskglass.outcomes.base import OutcomeKind

Settings = Mapping[str, Any]


@dataclass(frozen=True)
class Feature:
    """One predictor, as columns.

    `columns` are never missing: the filled-in number, or an indicator per level. `flag` marks
    the rows that were missing, where training had enough of them to learn from; trees may then
    read `raw` instead and route them themselves. (x - centre) / spread scales a number.
    `clipped` stands in for `raw` where a number has far outliers.
    `direction` is +1 or -1 where risk must rise or fall with it.
    """

    name: str
    numeric: bool
    raw: int
    columns: tuple[int, ...]
    flag: int | None = None
    centre: float = 0.0
    spread: float = 1.0
    direction: int = 0
    clipped: int | None = None

    @property
    def filled(self) -> tuple[int, ...]:
        return self.columns if self.flag is None else (*self.columns, self.flag)

    @property
    def routed(self) -> tuple[int, ...]:
        if not self.numeric or self.flag is None:
            return self.filled
        return (self.raw if self.clipped is None else self.clipped,)


@dataclass(frozen=True)
class Inputs:
    """The columns that a library sees, with each one's feature, scaling and constraint."""

    columns: Ints
    feature: Ints
    centre: Floats
    spread: Floats
    direction: Ints

    def plain(self, columns: Floats) -> Floats:
        return np.ascontiguousarray(columns[:, self.columns])

    def scaled(self, columns: Floats) -> Floats:
        return (self.plain(columns) - self.centre) / self.spread

    def by_feature(self, sizes: ArrayLike) -> dict[int, float]:
        """A number for each column, summed by the place of its feature."""
        return dict(enumerate(np.bincount(self.feature, np.asarray(sizes, dtype=float)).tolist()))


@dataclass(frozen=True, kw_only=True)
class Training(Observations):
    """Training rows as columns. Learners see no names, so no name can upset them.

    A learner that makes folds of its own keeps the rows of each `patient` together.
    """

    kind: OutcomeKind
    columns: Floats
    features: tuple[Feature, ...]

    @property
    def classes(self) -> int:
        return self.kind.classes

    @property
    def outputs(self) -> int:
        return self.kind.outputs

    @property
    def prior(self) -> Floats:
        """The score of a patient about whom nothing is known."""
        return self.kind.link.score(self.kind.prevalence(self), floor=1e-9)

    @property
    def smallest_leaf(self) -> int:
        """The fewest rows that are sure to be those of five patients."""
        return int(np.sort(np.bincount(self.patient))[1 - SMALLEST_GROUP :].sum()) + 1

    def class_risks(self, scores: Floats) -> Floats:
        """The probability of every class, as a library gives it."""
        return self.kind.class_risks(self.kind.link.risk(scores))

    def inputs(self, *, missing_allowed: bool = False) -> Inputs:
        described = [
            (column, place, *_scaling(feature, column))
            for place, feature in enumerate(self.features)
            for column in (feature.routed if missing_allowed else feature.filled)
        ]
        return Inputs(*map(np.array, zip(*described, strict=True)))


def _scaling(feature: Feature, column: int) -> tuple[float, float, int]:
    if feature.numeric and column != feature.flag:
        return feature.centre, feature.spread, feature.direction
    return 0.0, 1.0, 0


class Stages(Protocol):
    """The models that one fit yields, simplest first: one per penalty, depth or round count."""

    @property
    def labels(self) -> tuple[str, ...]: ...

    def member(self, stage: int) -> Member: ...

    def scores(self, columns: Floats) -> Floats:
        """Every stage's scores: (stages, rows, outputs)."""


@dataclass(frozen=True)
class Alternatives:
    """Stages that share nothing."""

    labels: tuple[str, ...]
    members: tuple[Member, ...]

    def member(self, stage: int) -> Member:
        return self.members[stage]

    def scores(self, columns: Floats) -> Floats:
        return np.stack([member.score(columns) for member in self.members])


@dataclass(frozen=True)
class Fitted:
    """`original` gives the library's own probability of each class at the last stage.

    The contract tests hold the export to it. `importance` gives the library's own, by the place
    of the feature. A regression needs none: its terms say it.
    """

    stages: Stages
    original: Callable[[Floats], Floats]
    importance: Callable[[], Mapping[int, float]] | None = None
