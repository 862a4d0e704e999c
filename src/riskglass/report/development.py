"""The report of a model's development."""

from collections.abc import Sequence

from riskglass.explain.interpretation import Interpretation
from riskglass.report import making as made
from riskglass.report import sections
from riskglass.report.document import Document, Section
from riskglass.report.manuscript import manuscript
from riskglass.report.methods import methods
from riskglass.report.model import model_section
from riskglass.report.results import Results
from riskglass.report.tripod import checklist
from riskglass.report.verdict import verdict


def development_report(
    results: Results, interpretation: Interpretation, *, extra: Sequence[Section] = ()
) -> Document:
    """`extra` sections go after those on the model, and before the findings."""
    making = results.making
    if making is None:
        raise ValueError("these results do not say how the model was made")
    parts = (
        sections.patients(results),
        sections.performance(results),
        sections.decisions(results),
        made.leaderboard(results, making),
        made.explanation(results, interpretation),
        sections.subgroups(results),
        made.stability(results, making),
        model_section(results, making),
        *extra,
        sections.findings(results),
        manuscript(results, methods(results, making, interpretation)),
    )
    body = [section for section in parts if section]
    return Document(
        kind="Risk model: development and internal validation",
        title=results.title or f"Predicting {results.outcome.title}",
        facts=sections.facts(results),
        verdict=verdict(results),
        sections=(*body, checklist(results, body)),
        footer=sections.footer(results),
    )
