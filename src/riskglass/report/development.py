"""The report of a model's development: its rivals, what drives it, and its stability."""

from collections.abc import Iterator, Sequence

from riskglass.core.observations import count_patients
from riskglass.core.wording import counted, listed, number, percent
from riskglass.evaluation.characteristics import NOT_SHOWN
from riskglass.evaluation.development import LeaderboardRow
from riskglass.evaluation.results import ModelDevelopment, Results
from riskglass.explain.explanation import Explanation
from riskglass.explain.interpretation import Interpretation
from riskglass.explain.words import risk_name
from riskglass.report import ranking, sections
from riskglass.report.cells import interval, measured, plain
from riskglass.report.centres import centres_section
from riskglass.report.document import (
    Block,
    Bullets,
    Cell,
    Document,
    Paragraph,
    ReportTable,
    Row,
    Section,
    Value,
)
from riskglass.report.figures.catalogue import report_displays
from riskglass.report.figures.forest import MOST_LINES, ForestRow, auroc_forest
from riskglass.report.figures.labels import featured, ranked
from riskglass.report.figures.stability import instability, learning_curve
from riskglass.report.manuscript import manuscript, paragraph
from riskglass.report.methods import methods
from riskglass.report.model import model_section
from riskglass.report.simpler import simpler_blocks
from riskglass.report.subgroups import subgroups
from riskglass.report.tripod import checklist
from riskglass.report.verdict import against, verdict
from riskglass.stats.uncertainty import mapped

_NO_SCORE = {"failed": "Failed", "unfinished": "Not finished", "beaten": "Lost the race"}


def _leader(row: LeaderboardRow) -> Row:
    if not row.measures:
        return Row([row.name, _NO_SCORE[row.status], "", "", "", ""])
    gap = row.against_final.differences["auroc"] if row.against_final else None
    weight = row.choice.weight if row.choice else 0.0
    cells: list[Cell] = [
        row.name,
        measured("auroc", row.measures["auroc"], fine=True),
        interval(gap, 3) if gap else "",
        *(plain(row.measures[name], 3) for name in ("log_loss", "brier")),
        Value(percent(weight) if weight else NOT_SHOWN, weight) if row.choice else "",
    ]
    return Row(cells, "strong" if row.status == "final" else "plain")


def _why_unscored(rows: Sequence[LeaderboardRow]) -> Iterator[str]:
    if any(row.status == "beaten" for row in rows):
        yield (
            "A candidate that lost the race was dropped after trials on subsamples of the training "
            "patients, so it has no held-out score."
        )
    others = [row for row in rows if row.reason and row.status != "beaten"]
    for reason in dict.fromkeys(row.reason for row in others):
        names = listed([row.name for row in others if row.reason == reason])
        yield f"{names}: {reason.rstrip('.')}."


def leaderboard(results: Results, development: ModelDevelopment) -> Section:
    rows = development.leaderboard
    text = (
        "Every score comes from the same held-out patients. The final model’s row judges a "
        "choice made without them, so it need not be the best; picking the best row now would "
        "flatter it."
    )
    blocks: list[Block] = [Paragraph(text)]
    if not results.informative:
        text = "With no signal shown, the order of this table is a matter of luck."
        blocks.append(Paragraph(text, "caution"))
    elif rival := results.comparator:
        blocks.append(
            Paragraph(
                against(rival, ranking_only=results.ranking_only),
                lead=f"Does the final model beat {rival.name}?",
            )
        )
    entries = [
        ForestRow(row.name, row.measures["auroc"], strong=row.status == "final")
        for row in rows
        if row.measures
    ]
    if 3 < len(entries) <= MOST_LINES:
        caption = "The table has the paired differences, which are sharper than these intervals."
        blocks.append(auroc_forest("leaderboard", "Discrimination of each model", caption, entries))
    header = [
        "Model", "AUROC (95% CI)", "Difference from final (95% CI)", "Log loss", "Brier score",
        "Weight",
    ]  # fmt: skip
    notes = [
        "Ordered by log loss, where lower is better. Candidates are shown before recalibration. "
        "Weight is a candidate’s share of the final model.",
        *(["All figures here are out-of-bag."] if results.bootstrapped else []),
        *_why_unscored(rows),
    ]
    blocks.append(ReportTable("leaderboard", "Leaderboard", header, [*map(_leader, rows)], notes))
    blocks += simpler_blocks(results, development)
    return Section("leaderboard", "Models compared", blocks)


def _importance_table(found: Explanation) -> ReportTable:
    outputs, sizes = featured(found), found.importance_estimates
    rows = [
        Row([
            found.schema.predictors[place].title,
            *(interval(mapped(sizes[place][at], lambda risk: 100 * risk), 1) for at in outputs),
        ])
        for place in ranked(found)
    ]  # fmt: skip
    header = ["Predictor", *(f"{risk_name(found.schema.outcome, at)} (95% CI)" for at in outputs)]
    note = (
        f"In percentage points of risk, from {counted(count_patients(found.owners), 'patient')}. "
        "The intervals allow for which patients were explained. A model fitted to another sample "
        "would differ by more."
    )
    return ReportTable("importance", "Average size of each contribution", header, rows, [note])


def explanation(results: Results, interpretation: Interpretation) -> Section:
    shared = [display for display in report_displays(interpretation) if not display.private]
    text = (
        "This describes the model, not the disease: a predictor that is associated with risk need "
        "not cause it, and changing it need not change the risk."
    )
    blocks: list[Block] = [Paragraph(text), Bullets(interpretation.sentences), *shared]
    blocks.insert(3, _importance_table(interpretation.explanation))
    if not results.informative:
        text = (
            "Nothing can be said. A model that is no better than chance still leans on some "
            "predictors more than others, but a ranking of them would describe noise."
        )
        blocks = [Paragraph(text, "caution")]
    return Section("explanation", "What drives the risk", blocks)


def stability(results: Results, development: ModelDevelopment) -> Section | None:
    found = development.stability
    if found is None:
        return None
    gap = max(each.overall_mape for each in found.instability)
    changed = found.instability[0].overall_reclassified
    text = (
        f"Had other patients been sampled, a patient’s risk would typically differ by "
        f"{number(100 * gap, 1)} percentage points"
        f"{results.kind.phrases.least_stable}, and "
        f"{percent(changed)} of calls would change. Rebuilding tried only the candidates in the "
        "final model, so the whole search may vary a little more."
    )
    curve = [learning_curve(found.learning_curve)] if len(found.learning_curve) > 1 else []
    return Section("stability", "Stability", [Paragraph(text), *instability(found), *curve])


def development_report(
    results: Results,
    interpretation: Interpretation,
    *,
    extra: Sequence[Section] = (),
    more_methods: Sequence[str] = (),
    more_results: Sequence[str] = (),
) -> Document:
    """`extra` sections go after those on the model, and before the findings.

    `more_methods` and `more_results` are further paragraphs of the text for a paper.
    """
    development = results.development
    if development is None:
        raise ValueError("these results do not say how the model was made")
    ranks = results.ranking_only
    written = [*methods(results, development, interpretation), *map(paragraph, more_methods)]
    parts = (
        sections.patients(results),
        (ranking if ranks else sections).performance(results),
        None if ranks else sections.decisions(results),
        leaderboard(results, development),
        (ranking.explanation if ranks else explanation)(results, interpretation),
        centres_section(results),
        subgroups(results),
        stability(results, development),
        model_section(results, development),
        *extra,
        sections.findings(results),
        manuscript(results, written, *map(paragraph, more_results)),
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
