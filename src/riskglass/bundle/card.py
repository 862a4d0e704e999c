"""What a model file says about its model, beside the model itself."""

from typing import Any

from riskglass.bundle.reference import Reference
from riskglass.core.estimate import Estimate
from riskglass.core.findings import Finding
from riskglass.core.records import Record
from riskglass.core.summary import CohortSummary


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
