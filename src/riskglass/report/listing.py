"""The lists of patients on the page of `riskglass explain`."""

import math
from collections.abc import Sequence

from riskglass.core.wording import counted, percent
from riskglass.explain.file import ExplainedFile
from riskglass.explain.listing import ListedPatient
from riskglass.explain.words import noun_for, risk_of
from riskglass.model.saved import SavedModel
from riskglass.outcomes.views import is_positive
from riskglass.report.document import Cell, CrossReference, Paragraph, ReportTable, Row, Section


def listing_sections(model: SavedModel, explained: ExplainedFile) -> list[Section]:
    """The patients whose values were flagged, if any, and then every patient."""
    flagged = [_flagged(model, explained)] if explained.listing.flagged else []
    return [*flagged, _everyone(model, explained)]


def _flagged(model: SavedModel, explained: ExplainedFile) -> Section:
    listing = explained.listing
    text = f"Check the values in {counted(listing.flagged_in_all, 'row')} before using the result."
    if len(listing.flagged) < listing.flagged_in_all:
        text += f" These are the first {len(listing.flagged):,}. All are in sentences.csv."
    notes = {"What to check": [each.flag for each in listing.flagged]}
    table = _table(model, explained, listing.flagged, notes, ("flagged", "Flagged patients"))
    return Section("flagged", "Patients with values to check", [Paragraph(text), table])


def _everyone(model: SavedModel, explained: ExplainedFile) -> Section:
    listing, outcome, rows = explained.listing, model.schema.outcome, explained.totals.rows
    patients, title = listing.patients, "Every patient"
    text = "To find a patient, search this page for their ID (Ctrl+F, or ⌘F on a Mac)."
    if len(patients) < rows:
        title = f"The patients of highest {noun_for(outcome)}"
        text = (
            f"The file's {rows:,} rows are too many for one page. These are the {len(patients):,} "
            f"with the highest {risk_of(outcome, listing.output)}. {text} Every patient is in "
            "sentences.csv and shap.csv."
        )
    notes = {}
    if threshold := model.risk_model.threshold:
        notes["At or above threshold"] = [
            "" if math.isnan(risk) else "yes" if is_positive(risk, threshold.risk) else "no"
            for risk in (each.risks[0] for each in patients)
        ]
    if listing.flagged:
        notes["Flagged"] = ["yes" if each.flag else "" for each in patients]
    if model.beats_chance:
        notes["Main reasons, in percentage points"] = [each.reasons for each in patients]
    table = _table(model, explained, patients, notes, ("patients", "Patients in the file's order"))
    return Section("patients", title, [Paragraph(text), table])


def _table(
    model: SavedModel,
    explained: ExplainedFile,
    patients: Sequence[ListedPatient],
    notes: dict[str, list[str]],
    called: tuple[str, str],
) -> ReportTable:
    """Who each patient is, their risks, and then `notes`. A row links to its patient's section."""
    outcome, who = model.schema.outcome, ["Row", *explained.listing.headings[1:]]
    noun = noun_for(outcome).capitalize()
    risks = (
        [noun] if model.risk_model.kind.has_event else [f"{noun} of {n}" for n in outcome.levels]
    )
    detailed = {str(place + 1) for place in explained.chosen.places}
    rows = []
    for each, *texts in zip(patients, *notes.values(), strict=True):
        row, *names = each.who
        first: Cell = CrossReference(row, f"row-{row}") if row in detailed else row
        shown = ["none" if math.isnan(risk) else percent(risk, 1) for risk in each.risks]
        rows.append(Row([first, *names, *shown, *texts]))
    header = [*who, *risks, *notes]
    prose = [*range(len(who)), *range(len(who) + len(risks), len(header))]
    return ReportTable(*called, header, rows, prose=prose)
