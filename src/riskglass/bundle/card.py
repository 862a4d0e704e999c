"""What a model file says about its model, beside the model itself."""

from typing import Any

from riskglass.core.estimate import Estimate
from riskglass.core.findings import Finding
from riskglass.core.records import Record
from riskglass.core.summary import CohortSummary


class ModelCard(Record):
    """Who the model was built on and how well it did. It holds no patient's record.

    `identifier` is the name of the ID column. `settings` is the resolved study.toml without its
    data path, and `fingerprint` a hash of the training values.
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
