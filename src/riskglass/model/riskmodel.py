"""The deployed model: raw values in, calibrated risk out."""

from typing import Self

import numpy as np
from pydantic import Field, FiniteFloat, NonNegativeInt, model_validator

from riskglass.core.errors import InputError
from riskglass.core.messages import setting
from riskglass.core.records import Flags, FloatArray, Floats, Ints, Record
from riskglass.core.schema import Schema
from riskglass.core.transforms import Step, column_sources, compute_columns
from riskglass.model.engines.saved import EngineModel
from riskglass.model.incidence import IncidenceCurve
from riskglass.model.marginal import LevelShares, averaged, completions
from riskglass.model.member import Member
from riskglass.model.printed import Item, Regression
from riskglass.model.threads import in_threads
from riskglass.outcomes.base import OutcomeKind
from riskglass.outcomes.kinds import kind_of
from riskglass.outcomes.links import Link

# Rows scored at a time, which bounds the memory taken by computed columns.
BATCH = 16_384
NO_BACKGROUND = (
    "This model stores no background: the patients that an explanation compares with. A published "
    "equation has none. Use " + setting("background") + " to give a table of patients, which may "
    "be the same table. Or validate the model and recalibrate it, which stores a background."
)


class Calibrator(Record):
    """risk = link(intercept + slope * score).

    With isotonic calibration, that risk is then interpolated through the points in `isotonic`,
    of shape (2, points): risks before, and risks after.
    """

    link: Link
    intercept: FloatArray
    slope: FiniteFloat = 1.0
    isotonic: FloatArray | None = None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.intercept.ndim != 1 or not np.isfinite(self.intercept).all():
            raise ValueError("the calibrator has no intercept")
        points = self.isotonic
        if points is not None and not (
            points.ndim == 2
            and len(points) == 2
            and points.size > 0
            and ((points >= 0) & (points <= 1)).all()
            and (np.diff(points) >= 0).all()
        ):
            raise ValueError("the isotonic map is not a rising curve of risks")
        return self

    def risk(self, scores: Floats) -> Floats:
        risk = self.link.risk(self.intercept + self.slope * scores)
        if self.isotonic is None:
            return risk
        mapped: Floats = np.interp(risk, self.isotonic[0], self.isotonic[1])
        return mapped


class Threshold(Record):
    """A patient is called positive when risk >= `risk`. `rule` says in words how it was chosen."""

    risk: float = Field(gt=0, lt=1)
    rule: str


class Background(Record):
    """The patients that explanations compare with: (entries, predictors), and their weights.

    In a model file each entry is a composite of several patients, never a record.
    """

    values: FloatArray
    weights: FloatArray

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.values.ndim != 2 or self.weights.shape != self.values.shape[:1]:
            raise ValueError("the background is misshapen")
        if not ((self.weights > 0).all() and np.isclose(self.weights.sum(), 1)):
            raise ValueError("the background's weights must be positive and add up to 1")
        return self

    @classmethod
    def of(cls, values: Floats) -> Self:
        """Patients who count equally."""
        return cls(values=values, weights=np.full(len(values), 1 / len(values)))

    def completed(self, marginal: tuple[LevelShares, ...]) -> "Background":
        """With each entry that lacks one of these categories shared among its levels."""
        found = completions(self.values, marginal)
        return Background(values=found.values, weights=self.weights[found.row] * found.weights)


class RiskModel(Record):
    """values -> columns (`steps`) -> each member's score -> weighted sum -> calibrator.

    `steps` begin with the schema's own. `prevalence` is the training share of each risk level.
    A multiclass model has no threshold. `dropped` names the predictors that selection removed;
    new patients need not have them. Where a category in `marginal` is unknown, the risk is the
    mean of those at its levels.

    A published equation has no prevalence, and imputes nothing. `assumed` then says in words what
    its steps take for each predictor that may be missing. Any other gap leaves the risk NaN.
    It may cover only patients whose `eligible` column is 1. `gives_risk` checks that and `risk`
    does not, because an explanation mixes the values of two patients.

    A model that prints in full describes its one member, as a `regression` or by the `items` of a
    points score.
    """

    variables: Schema
    steps: tuple[Step, ...]
    members: tuple[Member, ...] = Field(min_length=1)
    weights: FloatArray
    calibrator: Calibrator
    prevalence: FloatArray | None = None
    threshold: Threshold | None = None
    background: Background | None = None
    dropped: tuple[str, ...] = ()
    incidence: IncidenceCurve | None = Field(default=None, exclude_if=lambda curve: curve is None)
    assumed: dict[str, str] | None = None
    eligible: NonNegativeInt | None = Field(default=None, exclude_if=lambda column: column is None)
    marginal: tuple[LevelShares, ...] = Field(default=(), exclude_if=lambda shares: not shares)
    regression: Regression | None = Field(default=None, exclude_if=lambda terms: terms is None)
    items: tuple[Item, ...] = Field(default=(), exclude_if=lambda items: not items)

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        predictors = len(self.variables.predictors)
        columns = len(column_sources(predictors, self.steps))
        outputs = {member.outputs for member in self.members}
        outputs |= {len(v) for v in (self.calibrator.intercept, self.prevalence) if v is not None}
        if outputs != {self.outputs}:
            raise ValueError("the members do not predict the outcome's levels")
        cox = self.calibrator.link is Link.CLOGLOG and self.variables.outcome.follow_up
        if self.calibrator.link is not self.kind.link and not cox:
            raise ValueError("the link does not suit the outcome")
        if self.weights.shape != (len(self.members),) or not np.isfinite(self.weights).all():
            raise ValueError("each member needs one weight")
        if any((member.columns >= columns).any() for member in self.members):
            raise ValueError("a member reads a column that does not exist")
        if (self.eligible or 0) >= columns:
            raise ValueError("the column of eligibility does not exist")
        follow_up, curve = self.variables.outcome.follow_up, self.incidence
        if follow_up and (curve is None or not np.isin(follow_up.horizons, curve.times).all()):
            raise ValueError("the curve over time lacks a horizon")
        if self.background is not None and self.background.values.shape[1] != predictors:
            raise ValueError("the background does not have the model's predictors")
        levels = {at: len(each.levels) or 2 for at, each in enumerate(self.variables.predictors)}
        if any(len(each.shares) != levels.get(each.place) for each in self.marginal):
            raise ValueError("a category's shares are not those of its levels")
        described = self.regression.terms if self.regression else self.items
        if described and [len(member.curves) for member in self.members] != [len(described)]:
            raise ValueError("the terms or items are not those of the model")
        return self

    @property
    def kind(self) -> OutcomeKind:
        return kind_of(self.variables.outcome)

    @property
    def outputs(self) -> int:
        return len(self.variables.outcome.risk_levels)

    @property
    def engines(self) -> tuple[EngineModel, ...]:
        return tuple(member.engine for member in self.members if member.engine)

    @property
    def portable(self) -> bool:
        """Whether the model is plain data throughout, and so predicts without an outside engine."""
        return not self.engines

    @property
    def used_predictors(self) -> tuple[str, ...]:
        """The raw predictors that can change a risk."""
        sources = column_sources(len(self.variables.predictors), self.steps)
        used = set().union(*(sources[c] for member in self.members for c in member.columns))
        return tuple(name for place, name in enumerate(self.variables.names) if place in used)

    def score(self, values: Floats, *, jobs: int = 1) -> Floats:
        """The score before calibration or averaging: (rows, outputs), by `jobs` threads."""
        if values.ndim != 2 or values.shape[1] != len(self.variables.predictors):
            raise ValueError(f"expected one column per predictor, got shape {values.shape}")
        score = np.zeros((len(values), self.outputs))

        def add_batch(start: int) -> None:
            rows = slice(start, start + BATCH)
            columns = compute_columns(values[rows], self.steps)
            for weight, member in zip(self.weights, self.members, strict=True):
                score[rows] += weight * member.score(columns)

        list(in_threads(add_batch, range(0, len(values), BATCH), jobs))
        return score

    def risk(self, values: Floats, *, jobs: int = 1) -> Floats:
        """Risks from 0 to 1 for coded values (see `Sample`): (rows, outputs)."""
        return averaged(
            lambda rows: self.calibrator.risk(self.score(rows, jobs=jobs)), values, self.marginal
        )

    def averaging_over(self, marginal: tuple[LevelShares, ...]) -> Self:
        """This model, averaging over those of these categories that it uses."""
        names, used = self.variables.names, self.used_predictors
        kept = tuple(each for each in marginal if names[each.place] in used)
        return self.model_copy(update={"marginal": kept})

    @property
    def imputed_how(self) -> dict[str, str]:
        """For each category whose gaps are no level of their own, what follows "imputed"."""
        predictors, used, how = self.variables.predictors, self.used_predictors, {}
        for step in self.steps[len(self.variables.steps) :] if self.imputes else ():
            if step.operation == "fill" and step.constants and step.inputs[0] < len(predictors):
                variable, level = predictors[step.inputs[0]], int(step.constants[0])
                if variable.name in used and 0 <= level < len(variable.levels):
                    how[variable.name] = f"as {variable.levels[level]}"
        averages = (predictors[each.place].name for each in self.marginal)
        return how | dict.fromkeys(averages, "by averaging over its levels")

    @property
    def imputes(self) -> bool:
        return self.assumed is None

    def gives_risk(self, values: Floats) -> Flags:
        """The rows that have a risk: all, or those that a published equation covers and scores."""
        if self.imputes:
            return np.ones(len(values), dtype=bool)
        known = np.isfinite(self.score(values)).all(axis=1)
        if self.eligible is not None:
            known &= compute_columns(values, self.steps)[:, self.eligible] == 1
        return np.asarray(known)

    def at_horizons(self, risk: Floats) -> dict[float, Floats]:
        """From these risks, those by each horizon. Empty unless there are several."""
        follow_up = self.variables.outcome.follow_up
        if follow_up is None or self.incidence is None or len(follow_up.horizons) == 1:
            return {}
        risks = self.incidence.at(risk, follow_up.horizons)
        return dict(zip(follow_up.horizons, risks.T, strict=True))

    def background_from(self, values: Floats) -> Background:
        """Those of these patients who have a risk."""
        if not (known := self.gives_risk(values)).any():
            raise InputError("The equation gives a risk to no patient of the background.")
        return Background.of(values[known])

    @property
    def threshold_risk(self) -> float:
        """NaN for a model that has no threshold."""
        return np.nan if self.threshold is None else self.threshold.risk

    def calls(self, risk: Floats) -> Ints:
        """The level that each of these risks is called, by the outcome's decision rule."""
        return self.kind.calls(risk, self.threshold_risk)
