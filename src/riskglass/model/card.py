"""What a model file says about its model, beside the model itself."""

from typing import Any, Self

from pydantic import Field, FiniteFloat, model_validator

from riskglass.core.findings import Finding
from riskglass.core.records import Estimate, Record
from riskglass.core.summary import CohortSummary


class CentileBands(Record):
    """The share of known values that lie below each of some rounded cuts."""

    cuts: tuple[FiniteFloat, ...]
    below: tuple[FiniteFloat, ...]

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if len(self.cuts) != len(self.below) or not all(0 <= each <= 1 for each in self.below):
            raise ValueError("each cut needs a share")
        return self


class RiskBands(Record):
    """One level's risk as the model gives it to its own cohort, and as held-out rows got it.

    A flexible model is surer of its own patients than of new ones, so both are kept.
    """

    mean: FiniteFloat
    own: CentileBands
    held_out: CentileBands

    @model_validator(mode="after")
    def _share_their_cuts(self) -> Self:
        if self.own.cuts != self.held_out.cuts:
            raise ValueError("the risks have different cuts")
        return self


class Attribution(Record):
    """A predictor's contribution to each level's risk: its mean and standard deviation."""

    mean: tuple[FiniteFloat, ...]
    sd: tuple[FiniteFloat, ...]


class Reference(Record):
    """Levels and missing values are counted in the card's `cohort`.

    `size` is how many independent patients the cohort is worth, and `explained` the same for the
    rows behind `attributions`.
    """

    size: float = Field(gt=0)
    values: dict[str, CentileBands]
    risks: dict[str, RiskBands]
    explained: float = Field(gt=0)
    attributions: dict[str, Attribution]


class Origin(Record):
    """A table that a model has learned from."""

    cohort: CohortSummary
    fingerprint: str


class ModelCard(Record):
    """Who the model was built on and how well it did. It holds no patient's record.

    `identifier` is the name of the ID column. `settings` is the resolved study.toml without its
    data path, and `fingerprint` a hash of the training values. `reference` is for monitoring.

    A recalibrated model's `cohort`, `validated` and `fingerprint` are those of the cohort that it
    was recalibrated on, and `updated_from` has the earlier cohorts, the development one first.
    """

    title: str | None = None
    population: str | None = None
    identifier: str | None = None
    cohort: CohortSummary
    validated: dict[str, Estimate]
    findings: tuple[Finding, ...] = ()
    settings: dict[str, Any]
    versions: dict[str, str]
    fingerprint: str
    reference: Reference | None = None
    updated_from: tuple[Origin, ...] = ()

    @property
    def cautions(self) -> tuple[Finding, ...]:
        """The findings that anyone who is given a risk should hear."""
        return tuple(
            f for f in self.findings if f.severity == "serious" or f.code == "miscalibrated"
        )

    @property
    def origins(self) -> tuple[Origin, ...]:
        return (*self.updated_from, Origin(cohort=self.cohort, fingerprint=self.fingerprint))
