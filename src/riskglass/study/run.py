"""A finished fit: the model, and all that was found on the way."""

from dataclasses import dataclass
from pathlib import Path

from riskglass.core.cohort import Cohort
from riskglass.core.estimate import Estimate
from riskglass.core.findings import Finding
from riskglass.core.plan import Plan
from riskglass.explain.explanation import Explanation
from riskglass.search.workers import Workers
from riskglass.study.model import Model
from riskglass.validate.development import Development
from riskglass.validate.stability import Stability


@dataclass(frozen=True, repr=False, eq=False)
class Run(Model):
    """A model that still has its cohort, so it can be reported on. `plan` is fully resolved.

    `explanation` covers a random sample of the cohort.
    """

    plan: Plan
    cohort: Cohort
    development: Development
    explanation: Explanation
    stability: Stability | None = None

    @property
    def model(self) -> Model:
        """The model alone, without any patient's data."""
        return Model(self.risk_model, self.card)

    @property
    def validated(self) -> dict[str, Estimate]:
        """Out-of-sample measures by name, each with its 95% interval."""
        return self.card.validated

    @property
    def findings(self) -> tuple[Finding, ...]:
        return self.card.findings

    def write(self, folder: str | Path, *, overwrite: bool = False) -> None:
        """Write the run folder: report, model, results, settings, figures and tables."""
        from riskglass.study.folder import write_run

        write_run(self, Path(folder), Workers(self.cohort.sample), overwrite=overwrite)
