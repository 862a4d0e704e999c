"""The report of a model's development."""

from collections.abc import Sequence

from riskglass.explain.interpretation import Interpretation
from riskglass.report import making as made
from riskglass.report import manuscript, sections
from riskglass.report.document import Block, Document, Heading, Paragraph, Section
from riskglass.report.results import Making, Results
from riskglass.report.tripod import checklist
from riskglass.report.verdict import verdict


def _manuscript(results: Results, making: Making, interpretation: Interpretation) -> Section:
    text = "Written from what ran, for you to adapt. The checklist below lists what you must add."
    blocks: tuple[Block, ...] = (
        Paragraph(text),
        Heading("Methods"),
        *manuscript.methods(results, making, interpretation),
        Heading("Results"),
        *manuscript.results_text(results),
    )
    return Section("manuscript", "Text for a paper", blocks)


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
        made.model(results, making),
        *extra,
        sections.findings(results),
        _manuscript(results, making, interpretation),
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
