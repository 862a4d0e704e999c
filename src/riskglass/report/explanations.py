"""The page and the figures of `riskglass explain`."""

from dataclasses import replace
from pathlib import Path

from riskglass.cohort.shape.patients import parted
from riskglass.core.progress import Progress
from riskglass.core.wording import counted, percent
from riskglass.execution.workers import Workers, default_jobs
from riskglass.explain.dependence import leading_curves
from riskglass.explain.file import MOST_IN_A_GROUP, ExplainedFile
from riskglass.explain.words import NO_BETTER_THAN_CHANCE
from riskglass.model.saved import SavedModel
from riskglass.read.cells import brief
from riskglass.report.document import Block, Bullets, Document, Findings, Paragraph, Section
from riskglass.report.figures import dependence
from riskglass.report.figures.catalogue import (
    FEWEST_FOR_A_GROUP,
    MOST_CURVES,
    cautioned,
    group_displays,
)
from riskglass.report.figures.display import Display
from riskglass.report.figures.labels import ranked
from riskglass.report.figures.lime import lime_bars, lime_heat_map
from riskglass.report.figures.patient import Subject, force, waterfall
from riskglass.report.listing import listing_sections
from riskglass.report.page import draw, page, write_figure
from riskglass.version import __version__

PRIVATE = "These files show single patients. Keep them as you keep the patient table."
# Under this many figures, starting other processes takes longer than drawing.
_WORTH_WORKERS = 30
_SHORT_LIST = 50


def write_page(model: SavedModel, explained: ExplainedFile, path: Path, progress: Progress) -> None:
    """Write the page, and its figures into a folder beside it."""
    sections = [
        _about(model, explained),
        *(_patient(explained, turn) for turn in range(len(explained.chosen.places))),
    ]
    if explained.request.figures:
        sections.append(_group(model, explained))
    # A long list would push the figures out of sight.
    at = 1 if explained.totals.rows <= _SHORT_LIST else len(sections)
    sections[at:at] = listing_sections(model, explained)
    file, _ = parted(explained.request.data)
    document = Document(
        kind="Explanations for single patients: not for sharing",
        title=model.card.title or f"Predicting {model.schema.outcome.title}",
        facts={"Patients": f"{counted(explained.totals.rows, 'row')} of {Path(str(file)).name}"},
        verdict=None,
        sections=[replace(s, blocks=[_on_page(model, b) for b in s.blocks]) for s in sections],
        footer=f"riskglass {__version__}",
        private=True,
    )
    figures = list(document.figures.values())
    jobs = (explained.request.jobs or default_jobs()) if len(figures) >= _WORTH_WORKERS else 1
    with Workers(jobs=jobs) as workers:
        drawings = draw(figures, workers, progress) if figures else {}
    path.write_text(page(document, drawings), encoding="utf-8")
    for name, drawn in drawings.items():
        write_figure(drawn, path.parent / "figures", name)


def _on_page(model: SavedModel, block: Block) -> Block:
    return cautioned(block) if isinstance(block, Display) and not model.beats_chance else block


def _about(model: SavedModel, explained: ExplainedFile) -> Section:
    blocks: list[Block] = [Paragraph(PRIVATE, "caution", "Private.")]
    if not model.beats_chance:
        blocks.append(Paragraph(NO_BETTER_THAN_CHANCE, "caution"))
    blocks += [
        Paragraph(
            "This page shows how the model arrives at its predictions. A value that is associated "
            "with risk need not cause it, and changing it need not change the risk."
        ),
        Paragraph(explained.statement, lead="Method."),
    ]
    if threshold := model.risk_model.threshold:
        text = f"{percent(threshold.risk, 1)}: {threshold.rule}."
        if explained.request.threshold is not None:
            text += f" The what-if uses yours, {percent(explained.request.threshold, 1)}."
        blocks.append(Paragraph(text, lead="The model's threshold."))
    if (shown := len(explained.chosen.places)) < explained.totals.rows:
        text = (
            f"Of the {explained.totals.rows:,} rows, the page shows {shown} in detail. Choose "
            "others with `riskglass explain --ids` or `riskglass explain --rows`. Every row is in "
            "sentences.csv and shap.csv."
        )
        blocks.append(Paragraph(text))
    return Section("about", "About this page", [*blocks, Findings(explained.findings)])


def _name(explained: ExplainedFile, turn: int) -> str:
    """Such as "MRN 0042 (row 5)". The row tells apart the visits of one patient."""
    row, named = explained.chosen.places[turn] + 1, explained.chosen.named
    if explained.identifiers and (own := named.iloc[turn, 0]):
        return f"{explained.identifiers[0]} {brief(str(own))} (row {row})"
    return f"Row {row}"


def _patient(explained: ExplainedFile, turn: int) -> Section:
    chosen = explained.chosen
    stem = f"row-{chosen.places[turn] + 1}"
    subject = Subject(turn, _name(explained, turn), stem, output=explained.output)
    opening, *reasons = chosen.sentences[turn]
    blocks: list[Block] = [Paragraph("", lead=opening), Bullets(reasons)]
    if chosen.flags[turn]:
        blocks.append(Paragraph(chosen.flags[turn], "caution", "Check the values."))
    if chosen.what_ifs:
        blocks.append(Paragraph(chosen.what_ifs[turn].sentence, lead="What if?"))
    if explained.request.figures:
        blocks += [
            waterfall(chosen.explanation, subject),
            force(chosen.explanation, subject),
            lime_bars(explained.lime, subject),
        ]
    return Section(subject.stem, subject.title, blocks)


def _group(model: SavedModel, explained: ExplainedFile) -> Section:
    explanation, output = explained.sample, explained.output
    blocks: list[Block] = [*group_displays(explanation, output)]
    leading = [name for place in ranked(explanation) for name in explanation.names_at(place)]
    if not blocks:
        blocks.append(Paragraph(f"Figures of a group need {FEWEST_FOR_A_GROUP} rows or more."))
    elif curves := leading_curves(
        model.risk_model,
        explanation.inputs,
        [model.schema.names.index(name) for name in leading if name in model.predictors],
        count=MOST_CURVES,
        most=300,
    ):
        blocks.append(dependence.partial_dependence(curves))
        blocks.append(dependence.individual_curves(curves, output=output))
    if explained.totals.rows > (shown := len(explanation.patients)) >= MOST_IN_A_GROUP:
        text = (
            f"These figures show a random sample of {shown:,} of the {explained.totals.rows:,} "
            "rows, drawn with a fixed seed. Every row is in shap.csv."
        )
        blocks.insert(0, Paragraph(text))
    if (count := len(explained.chosen.places)) > 1:
        names = [_name(explained, turn) for turn in range(count)]
        blocks.append(lime_heat_map(explained.lime, names, output=output))
    return Section("group", "The patients together", blocks)
