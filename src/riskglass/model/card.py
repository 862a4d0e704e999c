"""What a model file says about its model, beside the model itself."""

from typing import Any, Literal, Self

from pydantic import Field, FiniteFloat, model_validator

from riskglass.core.findings import Finding
from riskglass.core.records import Estimate, Record
from riskglass.core.sampling import SampleDesign, ranks_only
from riskglass.core.summary import CohortSummary, VariableSummary
from riskglass.model.copula import Copula
from riskglass.model.printed import TotalsRow

Provenance = Literal["developed", "published", "recalibrated"]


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
    rows behind `attributions`. A survey is worth another number for each predictor: `sizes`.
    """

    size: float = Field(gt=0)
    sizes: dict[str, float] = Field(default={}, exclude_if=lambda sizes: not sizes)
    values: dict[str, CentileBands]
    risks: dict[str, RiskBands]
    explained: float = Field(gt=0)
    attributions: dict[str, Attribution]


class Origin(Record):
    """A table that a model has learned from."""

    cohort: CohortSummary
    fingerprint: str


class Publication(Record):
    """An equation as it was typed in, before any recalibration. `source` cites its paper.

    A Cox model has a `baseline_survival`, and an intercept of 0.
    """

    source: str | None = None
    intercept: FiniteFloat
    terms: dict[str, FiniteFloat]
    baseline_survival: float | None = Field(default=None, exclude_if=lambda share: share is None)

    @property
    def cited(self) -> str:
        """For use in a sentence."""
        source = (self.source or "").strip().removesuffix(".")
        return f"a published equation ({source})" if source else "a published equation"


class ModelCard(Record):
    """Who the model was built on and how well it did. It holds no patient's record.

    `identifier` is the name of the ID column. `settings` is the resolved study.toml without its
    data path, and `fingerprint` a hash of the training values. `reference` is for monitoring, and
    `copula` for explaining correlated predictors.

    A recalibrated model's `cohort`, `validated` and `fingerprint` are those of the cohort that it
    was recalibrated on, and `updated_from` has the earlier cohorts, the development one first.

    A `published` model has no cohort and no figures until it is recalibrated, and its
    `fingerprint` is a hash of the model. A points score has the risks seen at its `totals`.
    """

    title: str | None = None
    population: str | None = None
    identifier: str | None = None
    published: Publication | None = None
    cohort: CohortSummary | None = None
    design: SampleDesign | None = Field(default=None, exclude_if=lambda design: design is None)
    validated: dict[str, Estimate] = {}
    findings: tuple[Finding, ...] = ()
    settings: dict[str, Any]
    versions: dict[str, str]
    fingerprint: str
    reference: Reference | None = None
    copula: Copula | None = Field(default=None, exclude_if=lambda copula: copula is None)
    updated_from: tuple[Origin, ...] = ()
    totals: tuple[TotalsRow, ...] = Field(default=(), exclude_if=lambda rows: not rows)

    @model_validator(mode="after")
    def _has_a_provenance(self) -> Self:
        if self.cohort is None and (self.published is None or self.validated or self.reference):
            raise ValueError("only a published model has no cohort, and then it has no figures")
        return self

    @property
    def provenance(self) -> Provenance:
        if self.cohort is None:
            return "published"
        return "recalibrated" if self.updated_from or self.published else "developed"

    @property
    def ranking_only(self) -> bool:
        """Whether the cohort was a case-control sample with no prevalence, so no risk holds."""
        return ranks_only(self.design)

    @property
    def summaries(self) -> dict[str, VariableSummary]:
        """Each predictor in the cohort, by name. A published model has none."""
        return {each.name: each for each in self.cohort.predictors} if self.cohort else {}

    @property
    def developed_on(self) -> CohortSummary | None:
        """The training cohort, unless the model began as a published equation."""
        return None if self.published else self.origins[0].cohort

    @property
    def cautions(self) -> tuple[Finding, ...]:
        """The findings that anyone who is given a risk should hear."""
        grave = ("miscalibrated", "not-validated", "model-scope")
        return tuple(f for f in self.findings if f.severity == "serious" or f.code in grave)

    @property
    def origins(self) -> tuple[Origin, ...]:
        """Every table that the model has learned from here."""
        if self.cohort is None:
            return ()
        return (*self.updated_from, Origin(cohort=self.cohort, fingerprint=self.fingerprint))
