"""The section on the final model: its members, predictors and equation, and adjusted ratios."""

from collections.abc import Iterator, Mapping
from typing import Literal

from riskglass.core.wording import counted, listed, with_interval
from riskglass.evaluation.characteristics import NOT_SHOWN
from riskglass.evaluation.odds_ratios import OddsRatio
from riskglass.evaluation.results import ModelDevelopment, Results
from riskglass.report.cells import MEASURES, plain, probability, share
from riskglass.report.document import (
    Block,
    Heading,
    Paragraph,
    ReportTable,
    Row,
    Section,
    Value,
)
from riskglass.report.equation import equation_blocks
from riskglass.report.figures.stability import elimination_curve
from riskglass.report.follow_up import hazard_ratio_blocks
from riskglass.training.ensemble import TunedCandidate
from riskglass.training.selection import Selection

ODDS_RATIO_HEADER = ("Predictor", "Contrast", "Odds ratio (95% CI)", "P value")


def odds_ratio_row(term: OddsRatio, style: Literal["plain", "indented"] = "plain") -> Row:
    shown = Value(term.reason or with_interval(term.odds_ratio), term.odds_ratio)
    return Row([term.title, term.contrast, shown, probability(term.p)], style)


def _ratios(results: Results, development: ModelDevelopment) -> Iterator[Block]:
    found, hazards = development.odds_ratios, development.hazard_ratios
    yield Heading("Hazard ratios" if hazards else "Odds ratios from plain logistic regression")
    if not any(each.terms for each in hazards) and not found.terms:
        yield Paragraph(f"Not given. {hazards[0].reason if hazards else found.reason}")
        return
    yield Paragraph("These describe the cohort in familiar terms. They are not the final model.")
    if not results.informative:
        text = "About one P value in twenty falls below 0.05 by chance alone, as may any of these."
        yield Paragraph(text, "caution")
    if hazards:
        yield from hazard_ratio_blocks(results, hazards)
        return
    rows = []
    for level in results.outcome.levels[1:]:
        rows += (
            [] if results.kind.has_event else [Row([f"{level} vs {found.reference}"], "heading")]
        )
        rows += (odds_ratio_row(term) for term in found.terms if term.outcome_level == level)
    notes = [f"From an unpenalised regression on {found.rows.text} rows.", *found.notes]
    yield ReportTable("odds_ratios", "Adjusted odds ratios", ODDS_RATIO_HEADER, rows, notes, (0, 1))


def rounds_table(
    name: str, title: str, selection: Selection, titles: Mapping[str, str]
) -> ReportTable:
    rows = [
        Row([each.name, plain(len(each.offered), 0), ", ".join(titles[n] for n in each.kept)])
        for each in selection.rounds
    ]
    return ReportTable(name, title, ["Round", "Offered", "Kept"], rows, (), (0, 2))


def _selection(results: Results, selection: Selection, owner: str) -> Iterator[Block]:
    yield Heading("Selection of predictors")
    kept = f"{counted(len(selection.kept), 'predictor')}: {listed(results.titles(selection.kept))}"
    yield Paragraph(f"On all patients, selection{owner} kept {kept}.")
    if selection.curve:
        yield elimination_curve(selection, MEASURES[selection.metric][0])
    if selection.rounds:
        yield rounds_table("selection", "Rounds of selection", selection, results.title_of)


def settings_in_words(choice: TunedCandidate) -> str:
    """All but the one that its stage names."""
    settings = [
        f"{name} {value:.4g}" if isinstance(value, float) else f"{name} {value}"
        for name, value in choice.settings.items()
        if value != "path" and name not in choice.stage.split()
        # An engine's search ends by one or the other.
        if name != ("models" if choice.settings.get("seconds") else "seconds")
    ]
    return ", ".join(settings) or NOT_SHOWN


def _member(choice: TunedCandidate) -> Row:
    return Row([choice.name, share(choice.weight), choice.stage, settings_in_words(choice)])


def model_section(results: Results, development: ModelDevelopment) -> Section:
    members, used = development.members, results.titles(development.predictors_used)
    what = "a single model" if len(members) == 1 else f"a blend of {len(members)} models"
    text = f"The final model, refitted on all patients, is {what}."
    text += f" It uses {listed(used) or 'no predictor'}."
    text += " The file model.riskglass holds all of it" + (
        "." if development.portable else ", but for the engine."
    )
    if results.ranking_only:
        text += " With no prevalence it has no intercept, so no equation for a risk is given."
    elif development.equation is None:
        text += " It is too complex to print."
        if "equation" in development.simpler:
            text += " The next section prints a short equation, which can stand in for it."
    rows = [_member(each) for each in members]
    header = ["Model", "Weight", "Chosen in tuning", "Other settings"]
    blocks: list[Block] = [
        Paragraph(text),
        ReportTable("members", "What the final model is made of", header, rows, prose=(0, 2, 3)),
    ]
    if selection := members[0].selection:
        own = development.plan.steps.selector == "own" and len(members) > 1
        blocks += _selection(results, selection, f" for {members[0].name}" if own else "")
    if development.equation:
        blocks.append(Heading("Equation"))
        blocks += equation_blocks(development.equation, drawn=results.informative)
    return Section("model", "The model", [*blocks, *_ratios(results, development)])
