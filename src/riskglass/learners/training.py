"""What a learner is given, and what it gives back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np

from riskglass.core.records import Floats, Ints
from riskglass.model.member import Member, to_score

Settings = Mapping[str, Any]


@dataclass(frozen=True)
class Feature:
    """One predictor, as columns.

    `columns` are never missing: the filled-in number, or an indicator per level. `flag` marks
    the rows that were missing, where training had enough of them to learn from; trees may then
    read `raw` instead and route them themselves. (x - centre) / spread scales a number.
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

    @property
    def filled(self) -> tuple[int, ...]:
        return self.columns if self.flag is None else (*self.columns, self.flag)

    @property
    def routed(self) -> tuple[int, ...]:
        return (self.raw,) if self.numeric and self.flag is not None else self.filled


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


@dataclass(frozen=True)
class Training:
    """Training rows as columns. Learners see no names, so no name can upset them.

    A learner that makes folds of its own keeps the rows of each `patient` together.
    """

    columns: Floats
    outcome: Ints
    classes: int
    features: tuple[Feature, ...]
    patient: Ints | None = None

    def __len__(self) -> int:
        return len(self.outcome)

    @property
    def outputs(self) -> int:
        return 1 if self.classes == 2 else self.classes

    @property
    def prior(self) -> Floats:
        """The score of a patient about whom nothing is known."""
        shares = np.bincount(self.outcome, minlength=self.classes) / len(self)
        return to_score(shares[-self.outputs :], floor=1e-9)

    def take(self, rows: Ints) -> Self:
        patient = None if self.patient is None else self.patient[rows]
        return replace(
            self, columns=self.columns[rows], outcome=self.outcome[rows], patient=patient
        )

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

    The contract tests hold the export to it.
    """

    stages: Stages
    original: Callable[[Floats], Floats]


def with_every_class(risk: Floats) -> Floats:
    """Risks with a column for each class, including the non-event of a binary outcome."""
    return np.hstack([1 - risk, risk]) if risk.shape[1] == 1 else risk
