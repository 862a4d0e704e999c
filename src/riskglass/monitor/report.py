"""The short report of a monitoring run, and a challenger's contest with the served model."""

from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.figure import Figure
from pydantic_core import to_json

from riskglass.cohort.new.gate import MISREAD
from riskglass.core.messages import worded
from riskglass.core.schema import Schema
from riskglass.core.wording import listed, with_interval
from riskglass.model.card import ModelCard
from riskglass.monitor.drift import Aspect, DriftResults, Shift
from riskglass.monitor.history import ChallengerComparison
from riskglass.report.cells import MEASURES, interval, measured
from riskglass.report.document import (
    Block,
    Document,
    Findings,
    Paragraph,
    ReportTable,
    Row,
    Section,
    Value,
    Verdict,
    VerdictPoint,
)
from riskglass.report.figures.display import GREY, GUIDE, ORANGE, RED, WIDE, Display
from riskglass.report.figures.labels import fitted
from riskglass.report.figures.panels import legend_across
from riskglass.version import __version__

_MOST_BARS = 15
_STYLES = {
    "drift": (RED, "Drift"),
    "small": (ORANGE, "Real, but too small to matter"),
    "steady": (GREY, "Could be chance"),
}


def largest_shifts(shifts: Sequence[tuple[str, float, str]]) -> Display:
    """Each shift is a label, its size as a multiple of the least that matters, and its status."""
    shown = sorted(shifts, key=lambda each: (each[2] != "drift", -abs(each[1])))[:_MOST_BARS]

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        for status, (colour, name) in _STYLES.items():
            if lines := [line for line, each in enumerate(shown) if each[2] == status]:
                sizes = [abs(shown[line][1]) for line in lines]
                axes.barh(lines, sizes, height=0.65, color=colour, label=name)
        axes.axvline(1, **GUIDE)
        names = [fitted(each[0], 2.8, 1, size=9) for each in shown]
        axes.set_yticks(np.arange(len(shown)), names)
        axes.set(ylim=(len(shown) - 0.4, -0.6), xlim=(0, max(2, axes.get_xlim()[1])))
        axes.set_xlabel("Size of the shift (1 is the least that matters)")
        axes.tick_params(axis="y", length=0)
        legend_across(figure, *axes.get_legend_handles_labels())

    caption = "A long grey bar rests on too few patients to be told from chance."
    return Display("shifts", "The largest shifts", caption, draw, (WIDE, 0.9 + 0.23 * len(shown)))


_ASPECTS: dict[Aspect, str] = {
    "values": "Values",
    "missing": "Missing values",
    "risk": "Risks",
    "attribution": "Contributions",
    "calibration": "Calibration",
    "discrimination": "Discrimination",
}
_STATUS = {"drift": "Drift", "small": "Too small to matter", "steady": "No sign"}


def _subject(shift: Shift, schema: Schema) -> str:
    return next(
        (each.title for each in schema.predictors if each.name == shift.subject), shift.subject
    )


def _label(shift: Shift, schema: Schema) -> str:
    of_a_column = shift.aspect in ("values", "missing", "attribution")
    return _subject(shift, schema) + (f": {_ASPECTS[shift.aspect].lower()}" if of_a_column else "")


def _answers(found: DriftResults, schema: Schema) -> Iterator[VerdictPoint]:
    def moved(*aspects: Aspect) -> str:
        subjects = (_subject(each, schema) for each in found.alarms if each.aspect in aspects)
        return listed(list(dict.fromkeys(subjects)), most=8)

    inputs, parts = moved("values", "missing"), moved("attribution")
    text = f"Yes: {inputs}." if inputs else "No change was shown."
    if found.misread:
        said = " ".join(each.message for each in found.findings if each.code in MISREAD)
        text = f"{said} Until that is settled, the risks may be wrong."
    yield VerdictPoint(question="Have the inputs changed?", text=text)
    text = "Yes." if moved("risk") else "No change was shown."
    if parts:
        text += f" The contribution of {parts} has shifted."
    yield VerdictPoint(question="Have the risks changed?", text=text)
    faults = [each for each in found.findings if each.domain == "analysis" and "drift" in each.code]
    text = " ".join(["No.", *(each.message for each in faults)])
    if found.measures and not faults:
        text = (
            "No loss of calibration or discrimination was shown, though a loss can be missed. "
            f"The AUROC in these patients is {with_interval(found.measures['auroc'])}."
        )
    if not found.measures:
        text = "This table cannot say: that needs the outcomes of enough new patients."
    yield VerdictPoint(question="Does it still work?", text=text)
    grave = [each for each in found.findings if each.severity != "note"]
    # A fault in the inputs must be ruled out before a model is fitted to it.
    grave.sort(
        key=lambda each: (
            each.code not in (*MISREAD, "input-drift"),
            each.code != "calibration-drift",
        )
    )
    remedies = list(dict.fromkeys(worded(each.remedy) for each in grave if each.remedy))
    text = " ".join(remedies[:2]) if found.drifted else "Nothing, until the next check."
    yield VerdictPoint(question="What to do?", text=text)


def _rows(shifts: Sequence[Shift], schema: Schema) -> Iterator[Row]:
    for aspect, title in _ASPECTS.items():
        own = [each for each in shifts if each.aspect == aspect]
        if own:
            yield Row([title], "heading")
        for each in sorted(own, key=lambda each: each.p):
            p = Value("<0.001" if each.p < 0.001 else f"{each.p:g}", each.p)
            cells = [_subject(each, schema), each.what, each.then, each.now]
            status = _STATUS[each.status]
            yield Row([*cells, p, status], "strong" if each.status == "drift" else "plain")


def _tests(found: DriftResults, schema: Schema) -> Section:
    text = (
        "Each test sets the new patients against a summary stored in the model, and allows for "
        "chance in both. If nothing has changed, the chance of any alarm in this run is about "
        f"{100 * found.false_alarm:g}% or less. Silence is no proof that nothing changed."
    )
    bars = [(_label(each, schema), each.size, each.status) for each in found.shifts]
    notes = [
        "Where several shares were compared, the one with the lowest P is shown. P is adjusted "
        "for all the tests (Holm). Brackets hold 95% intervals."
    ]
    header = ["Subject", "Figure", "Then", "Now", "P", "Result"]
    rows = list(_rows(found.shifts, schema))
    table = ReportTable("drift", "Every test", header, rows, notes, prose=(0, 1, 5))
    return Section("tests", "Tests", [Paragraph(text), largest_shifts(bars), table])


def monitoring_report(found: DriftResults, schema: Schema, card: ModelCard) -> Document:
    serious = found.drifted and any(each.severity == "serious" for each in found.findings)
    verdict = Verdict(
        tone="bad" if serious else "caution" if found.drifted else "good",
        headline=found.headline,
        answers=tuple(_answers(found, schema)),
    )
    blocks: list[Block] = [
        Findings(found.findings) if found.findings else Paragraph("There is nothing to report.")
    ]
    return Document(
        kind="Risk model: monitoring",
        title=card.title or f"Predicting {schema.outcome.title}",
        facts={
            "New patients": f"{found.patients:,}",
            "Rows with an outcome": f"{found.with_outcome:,} of {found.rows:,}",
            "Patients behind the model": f"{card.origins[-1].cohort.patients:,}",
        },
        verdict=verdict,
        sections=(Section("findings", "Findings", blocks), _tests(found, schema)),
        footer=f"Made with riskglass {__version__}, a research tool. It shows no patient’s record.",
    )


def monitoring_json(found: DriftResults, schema: Schema) -> bytes:
    outcome = {"name": schema.outcome.name, "event": schema.outcome.event}
    content = {"outcome": outcome, "drifted": found.drifted, **found.model_dump(mode="json")}
    return to_json(content, indent=1, inf_nan_mode="null") + b"\n"


def contest_section(contest: ChallengerComparison, served: int) -> Section:
    """For the challenger's own report."""
    rows = [
        Row([
            MEASURES[name][0],
            measured(name, contest.served[name], fine=True),
            measured(name, contest.challenger[name], fine=True),
            interval(difference, 3),
        ])
        for name, difference in contest.differences.items()
    ]  # fmt: skip
    header = ["Measure", f"Version {served} (95% CI)", "This model (95% CI)", "Difference (95% CI)"]
    note = "Neither model was trained on these patients. Log loss decides."
    table = ReportTable("contest", "Against the served model", header, rows, [note])
    return Section("contest", "Against the served model", [Paragraph(contest.words), table])
