"""A finished fit: the model, and all that was found on the way."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from riskglass.analyses.result import AnalysisResult, PrimaryAnalysis
from riskglass.analyses.variants import variant_risks
from riskglass.core.findings import Finding
from riskglass.core.records import Estimate
from riskglass.evaluation.results import results_json
from riskglass.evaluation.simpler import SimplerModel
from riskglass.explain.interpretation import FittedCohort, Interpretation, interpretation_of
from riskglass.model.exporting import equation_text
from riskglass.report.development import development_report
from riskglass.report.disclosure import refuse_identifiers
from riskglass.report.document import Document, Section, Verdict
from riskglass.report.equation import printed_sections
from riskglass.report.figures.catalogue import report_displays
from riskglass.report.private import private_tables
from riskglass.report.verdict import verdict
from riskglass.spec.file import plan_text
from riskglass.spec.plan import Plan
from riskglass.spec.procedure import Effort
from riskglass.spec.shape import paths_in, with_paths
from riskglass.study.folder import RUN_FOLDER, FolderContents, Reported, write_folder
from riskglass.study.model import Model
from riskglass.study.simpler import as_model
from riskglass.training.simpler.validation import Name


@dataclass(frozen=True, repr=False, eq=False)
class Run(PrimaryAnalysis, Reported):
    """A finished fit. The model's methods work here too.

    Attributes
    ----------
    model : Model
        It holds no patient's record.
    plan : Plan
        Every setting, as used.
    analyses : dict
        Further analyses, by section.
    variants : tuple
        The fits of `[[variants]]`.

    Examples
    --------
    >>> round(run.results["validated"]["auroc"]["estimate"], 1)
    0.7
    """

    model: Model
    analyses: Mapping[str, AnalysisResult]
    simpler: Mapping[Name, SimplerModel]
    jobs: int

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "model" or hasattr(Run, name):
            return object.__getattribute__(self, name)
        return getattr(self.model, name)

    def __repr__(self) -> str:
        return f"<Run: {self.verdict.headline}>"

    @property
    def validated(self) -> dict[str, Estimate]:
        """Measures on held-out patients, each with `estimate`, `low` and `high` (95%)."""
        return self.evaluation.performance.measures

    @property
    def findings(self) -> tuple[Finding, ...]:
        return self.evaluation.findings

    @property
    def verdict(self) -> Verdict:
        answers = [answer for analysis in self.analyses.values() for answer in analysis.answers]
        return verdict(self.evaluation, answers)

    @cached_property
    def equation(self) -> Model | None:
        """The short equation, as a `Model`."""
        # A regression that was fixed in advance is its own equation.
        return self.model if self.plan.terms else self._simpler("equation")

    @cached_property
    def points(self) -> Model | None:
        """The points score, as a `Model`. None with several classes."""
        return self._simpler("points")

    def _simpler(self, name: Name) -> Model | None:
        found = self.simpler.get(name)
        if found is None:
            return None
        return as_model(found, self.model, self.cohort.dataset, seed=self.plan.seed)

    @cached_property
    def interpretation(self) -> Interpretation:
        """What `interpret` returns. It is worked out when first needed."""
        return interpret(self)

    @cached_property
    def report(self) -> Document:
        return self._report()

    def _report(self, *extra: Section) -> Document:
        analyses = self.analyses.values()
        printed = printed_sections(None if self.plan.terms else self.equation, self.points)
        report = development_report(
            self.evaluation,
            self.interpretation,
            extra=[*printed, *(each.section for each in analyses), *extra],
            more_methods=[each.methods_text for each in analyses if each.methods_text],
            more_results=[each.results_text for each in analyses if each.results_text],
        )
        return replace(report, verdict=self.verdict)

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        """Write the model file."""
        # It must hold no identifier.
        documents = {"card.json": self.model.card, "model.json": self.model.schema}
        files = {name: each.model_dump_json().encode() for name, each in documents.items()}
        refuse_identifiers(files, self.cohort, self.plan)
        self.model.save(path, overwrite=overwrite)

    def write(self, folder: str | Path, *, overwrite: bool = False) -> None:
        """Write the run folder."""
        write_folder(self.contents(Path(folder)), Path(folder), overwrite=overwrite)

    def _results_json(self) -> bytes:
        more = {}
        # The analyses and explanations are on the scale of risk.
        if not self.evaluation.ranking_only:
            more = {name: analysis.results for name, analysis in self.analyses.items()}
            more["explained"] = self.interpretation.summary()
        return results_json(self.evaluation, self.verdict, extra=more)

    def contents(self, folder: Path, *extra: Section, keep_data: bool = False) -> FolderContents:
        """`extra` sections join the report. With `keep_data`, the tables go into private/."""
        tables = private_tables(self.cohort, self.development.held_out)
        tables |= variant_risks(self.variants)
        figures = [display for display in report_displays(self.interpretation) if display.private]
        if self.evaluation.ranking_only:
            # These are on the scale of risk.
            figures = []
        for analysis in self.analyses.values():
            tables |= analysis.private_tables
            figures += analysis.private_figures
        models = {".": self.model, "equation": self.equation, "points": self.points}
        files = _replay(self.plan, folder, keep_data=keep_data)
        if self.equation and not self.evaluation.ranking_only:
            files["equation/equation.toml"] = equation_text(self.equation)
        return FolderContents(
            holds=RUN_FOLDER,
            report=self._report(*extra),
            results=self._results_json(),
            cohort=self.cohort,
            plan=self.plan,
            models={name: model for name, model in models.items() if model},
            files=files,
            private_tables=tables,
            private_figures=figures,
        )


def interpret(run: Run, *, effort: Effort | None = None) -> Interpretation:
    """Importance by several methods, and the shape of each association.

    Parameters
    ----------
    run : Run
        A finished fit.
    effort : str
        As in `fit`. More effort adds methods.

    Returns
    -------
    Interpretation
        For `displays` to draw.

    Examples
    --------
    >>> found = riskglass.interpret(run)
    """
    fitted = FittedCohort(
        run.model.risk_model,
        run.model.card,
        dataset=run.cohort.dataset,
        plan=run.plan,
        own_risk=run.development.own_risk,
        explanation=run.explanation,
        folds=run.development.folds,
        inflation=run.development.held_out.inflation,
    )
    return interpretation_of(fitted, effort, run.jobs)


def _replay(plan: Plan, folder: Path, *, keep_data: bool) -> dict[str, str | Path]:
    """The files that fit the run again: study.toml, and the tables if they are kept."""
    files: dict[str, str | Path] = {}

    def place(data: str) -> str:
        if not keep_data:
            return _seen_from(folder, data)
        files[kept := f"private/{Path(data).name}"] = Path(data)
        return kept

    variants = [v.model_copy(update={"data": v.data and place(v.data)}) for v in plan.variants]
    moved = {"data": plan.data and place(plan.data), "variants": tuple(variants)}
    if paths_in(settings := plan.model_dump()):
        plan = Plan.model_validate(with_paths(settings, place))
    advice = '# Fitted from a DataFrame. Add data = "FILE" to fit it again.\n'
    text = advice * (plan.data is None) + plan_text(plan.model_copy(update=moved))
    return {**files, "study.toml": text}


def _seen_from(folder: Path, data: str) -> str:
    """The path from the run folder, so that both can be moved."""
    source, folder = Path(data).resolve(), folder.resolve()
    near = source.anchor == folder.anchor and source.parts[1] == folder.parts[1]
    return (Path(os.path.relpath(source, folder)) if near else source).as_posix()
