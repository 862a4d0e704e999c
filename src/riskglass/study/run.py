"""A finished fit: the model, and all that was found on the way."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from riskglass.analyses.result import AnalysisResult
from riskglass.analyses.variant_fits import FittedArm
from riskglass.core.cohort import Cohort
from riskglass.core.findings import Finding
from riskglass.core.records import Estimate
from riskglass.evaluation.development import Development
from riskglass.evaluation.results import Results
from riskglass.evaluation.stability import Stability
from riskglass.execution.workers import Workers
from riskglass.explain.explanation import Explanation
from riskglass.report.development import development_report
from riskglass.report.document import Document, Verdict
from riskglass.report.verdict import verdict
from riskglass.spec.plan import Plan
from riskglass.study.analysis import analyse
from riskglass.study.disclosure import refuse_identifiers
from riskglass.study.model import Model
from riskglass.study.reported import Reported


@dataclass(frozen=True, repr=False, eq=False)
class Run(Model, Reported):
    """A model that still has its cohort, so it can be reported on. `plan` is fully resolved.

    `explanation` covers a random sample of the cohort.
    """

    plan: Plan
    cohort: Cohort
    development: Development
    explanation: Explanation
    stability: Stability | None = None
    variants: tuple[FittedArm, ...] = ()
    addenda: Mapping[str, AnalysisResult] = field(default_factory=dict)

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

    @cached_property
    def results(self) -> Results:
        """Every number in the report, apart from the explanations."""
        return analyse(self)

    @property
    def verdict(self) -> Verdict:
        """How good, how sure and what to worry about, in plain words."""
        return verdict(self.results)

    @cached_property
    def report(self) -> Document:
        from riskglass.study.interpretation import interpret

        extra = [addendum.section for addendum in self.addenda.values()]
        return development_report(self.results, interpret(self), extra=extra)

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        """Write the model file, unless it would hold an identifier."""
        documents = {"card.json": self.card, "model.json": self.schema}
        files = {name: each.model_dump_json().encode() for name, each in documents.items()}
        refuse_identifiers(files, self.cohort, self.plan)
        super().save(path, overwrite=overwrite)

    def write(self, folder: str | Path, *, overwrite: bool = False) -> None:
        """Write the run folder: report, model, results, settings, figures and tables."""
        from riskglass.study.folder import write_run

        write_run(self, Path(folder), Workers(self.cohort.dataset), overwrite=overwrite)
