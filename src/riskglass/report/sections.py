"""The sections that any model judged on any cohort has. Each is None if it has nothing to say."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import get_args

import numpy as np

from riskglass.core.findings import Domain, Finding
from riskglass.core.records import Estimate
from riskglass.core.wording import counted, interval_digits, listed, number, percent
from riskglass.evaluation.characteristics import NOT_SHOWN, Characteristics
from riskglass.evaluation.curves import Curves
from riskglass.evaluation.decisions import ThresholdRow
from riskglass.evaluation.results import Results
from riskglass.report.cells import (
    MEASURES,
    digits_of,
    interval,
    measured,
    p_stated,
    plain,
    share,
)
from riskglass.report.document import (
    Block,
    Cell,
    Findings,
    Heading,
    Paragraph,
    ReportTable,
    Row,
    Section,
    Value,
)
from riskglass.report.figures import performance as plots
from riskglass.report.figures.display import Display
from riskglass.report.figures.flow import participant_flow
from riskglass.report.follow_up import follow_up_blocks, horizon_blocks
from riskglass.report.missing import missing_blocks
from riskglass.report.sampling import design_blocks

_OF_RISKS = tuple(MEASURES)[: tuple(MEASURES).index("sensitivity")]
_OF_CALLS = tuple(name for name in MEASURES if name not in _OF_RISKS)
_MOST_NAMED = 12
_MARKS = "abcdefghijklmnop"
_SUPERSCRIPTS = str.maketrans(_MARKS, "ᵃᵇᶜᵈᵉᶠᵍʰⁱʲᵏˡᵐⁿᵒᵖ")


def characteristics_table(table: Characteristics, name: str, title: str) -> ReportTable:
    """Table 1, with its tests as footnotes."""
    tests = dict.fromkeys(line.cells[-1] for line in table.lines if line.cells[-1])
    marks = dict(zip(tests, _MARKS.translate(_SUPERSCRIPTS), strict=False))
    rows = []
    for line in table.lines:
        *cells, p, test = line.cells
        marked: Cell = Value(f"{p} {marks[test]}", f"{p} ({test})") if test else p
        rows.append(Row([line.label, *cells, marked], "indented" if line.indented else "plain"))
    footnotes = [f"{mark}\xa0{test}." for test, mark in marks.items()]
    return ReportTable(name, title, table.header[:-1], rows, [*table.notes, *footnotes])


def patients(results: Results) -> Section:
    blocks: list[Block] = [
        participant_flow(results.flow, results.outcome.title + results.kind.phrases.by_when),
        *([Paragraph(results.held_out_counts)] if results.held_out_counts else []),
        *design_blocks(results),
    ]
    title = "Characteristics of the patients"
    blocks.append(characteristics_table(results.characteristics, "table1", title))
    if results.follow_up and results.outcome.follow_up:
        blocks += follow_up_blocks(results.outcome.follow_up, results.follow_up)
    blocks += missing_blocks(results)
    if size := results.sample_size:
        have = size.patients or 0
        rows = [
            Row([need.aim, plain(need.patients, 0), "Yes" if have >= need.patients else "No"])
            for need in size.requirements
        ]
        header = [
            "Enough patients to …",
            "Needed",
            "Met for a regression" if size.flexible else "Met",
        ]
        effective = (
            "" if have == results.flow.patients or not results.flow.weighted else "in effect "
        )
        text = f"{size.conclusion} There are {effective}{have:,}."
        if size.reached and not size.enough:
            text += " Whether that is enough for the more flexible models tried here is not known."
        blocks += [
            Heading("Were there enough patients?"),
            Paragraph(text),
            ReportTable("sample_size", "Riley’s criteria", header, rows, [size.assumptions]),
        ]
    return Section("patients", "Patients", blocks)


def _comparator(results: Results) -> str:
    name = results.comparator.name if results.comparator else ""
    return name.replace("p", "P", 1) if name.startswith("plain ") else name


def _risk_table(results: Results) -> ReportTable:
    measures, development = results.performance.measures, results.development
    rows: list[list[Cell]] = []
    for name in (name for name in _OF_RISKS if name in measures):
        own = development.apparent.get(name) if development else None
        digits = interval_digits(measures[name], digits_of(name, fine=True))
        apparent = "" if own is None else plain(own, digits)
        title, meaning = MEASURES[name]
        rows.append([title, measured(name, measures[name], fine=True), apparent, meaning])
    notes = []
    if results.kind.has_event:
        curve = results.curves.classes[0].calibration
        z, p = curve.spiegelhalter_z, p_stated(curve.spiegelhalter_p)
        ici = "Mean gap between predicted and observed risk: 0 is ideal"
        rows.append(["Integrated calibration index", interval(curve.ici, 3), "", ici])
        test = f"Test of calibration: {p}; a small P means a fault, perhaps a slight one"
        rows.append(["Spiegelhalter’s z", plain(z), "", test])
        if curve.cox_slope and curve.spline_ici is not None:
            by_cox = "by Cox or Fine-Gray regression, if hazards are proportional"
            rows.append(["Cox slope", interval(curve.cox_slope, 2), "", f"The slope {by_cox}"])
            rows.append(["Spline ICI", plain(curve.spline_ici, 3), "", f"The mean gap {by_cox}"])
    else:
        notes.append(f"The AUROC is the {results.performance.auroc_average}.")
    header = ["Measure", "Validated (95% CI)", "Apparent", "How to read it"]
    if development is None:
        header, rows = [*header[:2], header[3]], [[*row[:2], row[3]] for row in rows]
    else:
        notes.append(
            "Quote the validated figures. Apparent ones come from the patients that the model was "
            "fitted to, and tend to flatter it."
        )
    title = "Discrimination and calibration"
    return ReportTable("performance", title, header, [*map(Row, rows)], notes, (0, len(header) - 1))


def _view_tables(
    stem: str, title: str, by_class: Mapping[str, Mapping[str, Estimate]], curves: Curves
) -> Iterator[ReportTable]:
    header = ["Measure (95% CI)", *by_class]
    names = [name for name in MEASURES if name in next(iter(by_class.values()))]
    rows = [
        Row([MEASURES[name][0], *(measured(name, each[name]) for each in by_class.values())])
        for name in names
        if name not in ("accuracy", "balanced_accuracy", "mcc", "youden", "log_loss")
    ]
    smooth = [each.calibration for each in curves.classes]
    rows.insert(5, Row(["Integrated calibration index", *(interval(c.ici, 3) for c in smooth)]))
    rows.insert(6, Row(["Spiegelhalter’s z", *(plain(c.spiegelhalter_z) for c in smooth)]))
    note = "Sensitivity and the measures below it are for calling the most probable class."
    parts = np.array_split(np.arange(1, len(header)), -(-len(by_class) // 4))
    for part, own in enumerate(parts):
        columns = [0, *own.tolist()]
        yield ReportTable(
            f"{stem}_{part + 1}" if part else stem,
            title + (", continued" if part else ""),
            [header[at] for at in columns],
            [Row([row.cells[at] for at in columns]) for row in rows],
            [note],
        )


def _cut_blocks(results: Results) -> Iterator[Block]:
    curves, title = Curves(classes=results.curves.cuts), "Each grade or worse"
    yield Heading("How well is each grade or worse predicted?")
    yield Paragraph(
        f"From the least severe to the most, the grades are: {'; '.join(results.outcome.levels)}. "
        "The risk of a grade or worse is the sum of its probability and those of all later grades."
    )
    figure = plots.calibration(curves, name="calibration_cuts")
    yield replace(figure, title="Calibration of each grade or worse")
    yield from _view_tables("cuts", title, results.performance.by_cut, curves)


def performance(results: Results) -> Section:
    text = (
        f"Every validated figure comes from {results.performance.patients:,} {results.tested_on}."
    )
    if results.development:
        text += " Each was scored by a model that was tuned, fitted and calibrated without them."
    if by_when := results.kind.phrases.by_when:
        text += f" The outcome here is the event{by_when}, and the figures allow for censoring."
    if results.bootstrapped:
        text = (
            "The AUROC, Brier score, log loss and calibration slope in the first table below are "
            "corrected for optimism by the bootstrap. All other figures and all curves come from "
            "out-of-bag patients, whom that resample’s model never saw, so they differ a little."
        )
    blocks: list[Block] = [
        Paragraph(text),
        plots.roc(results.curves, comparator=_comparator(results)),
        plots.calibration(results.curves),
        _risk_table(results),
        *horizon_blocks(results),
    ]
    if by_class := results.performance.by_class:
        blocks += _view_tables("classes", "Each class against the rest", by_class, results.curves)
    if results.curves.cuts:
        blocks += _cut_blocks(results)
    if not results.informative:
        text = (
            "The model was not shown to tell patients apart, so its calibration curve "
            "and slope mean little here."
        )
        blocks.insert(1, Paragraph(text, "caution"))
    return Section("performance", "Performance", blocks)


def _threshold_row(row: ThresholdRow) -> Row:
    counts = (row.true_positives, row.false_negatives, row.false_positives, row.true_negatives)
    shares = (row.sensitivity, row.specificity, row.ppv, row.npv)
    shown = percent(row.threshold, 1).replace(".0%", "%")
    cells: list[Cell] = [
        Value(shown, row.threshold),
        *(plain(count, 0) for count in counts),
        *map(share, shares),
        plain(row.net_benefit, 0),
    ]
    if row.vickers_net_benefit is not None:
        cells.append(plain(row.vickers_net_benefit, 0))
    return Row(cells, "strong" if row.chosen else "plain")


def _threshold_table(results: Results) -> ReportTable:
    rows = []
    # The last cut is the worst class again.
    for each in (*results.curves.classes, *results.curves.cuts[:-1]):
        rows += [] if results.kind.has_event else [Row([f"Risk of {each.level}"], "heading")]
        rows += map(_threshold_row, each.thresholds)
    header = [
        "Threshold", "Cases found", "Cases missed", "False alarms", "Rightly cleared",
        "Sensitivity", "Specificity", "PPV", "NPV", "Net benefit",
    ]  # fmt: skip
    own = "model’s own threshold"
    if results.thresholds_varied:
        own = "threshold" if results.tested_once else "mean of the thresholds"
        own += " chosen without the held-out patients"
    notes = [f"The marked row is the {own}."] if any(r.style == "strong" for r in rows) else []
    if results.outcome.follow_up:
        header.append("Vickers’ net benefit")
        notes.append(
            "Vickers’ net benefit rests on the cumulative incidence among those over the "
            "threshold. The other columns and the decision curve are weighted for censoring."
        )
    notes.append(
        "Counts and net benefit are per 1,000 patients like these, and are rounded. PPV and NPV "
        "are the positive and negative predictive values; tables/thresholds.csv has the intervals."
    )
    return ReportTable(
        "thresholds", "What each threshold means for 1,000 patients", header, rows, notes
    )


def _how_called(results: Results) -> str:
    if not results.kind.has_event:
        return "Where one class must be named, the model names the most probable."
    if results.threshold is None:
        return "The model has no threshold."
    own, tested = (
        percent(t or 0, 1) for t in (results.threshold.risk, results.performance.threshold)
    )
    text = f"A patient is called positive at a risk of {own} or more ({results.threshold.rule})."
    if own != tested and results.tested_once:
        text += f" The model that was validated chose its own threshold, {tested}."
    elif own != tested:
        text += f" In validation each model chose its own threshold, {tested} on average."
    return f"{text} The right threshold depends on how a missed case weighs against a false alarm."


def _confusion(results: Results) -> Display:
    if not results.outcome.follow_up:
        return plots.confusion(results.performance)
    levels = tuple(name + results.kind.phrases.by_when for name in results.kind.class_names)
    drawn = plots.confusion(
        results.performance.model_copy(update={"levels": levels, "counts": None})
    )
    caption = drawn.caption.partition(" Counts are")[0]
    also = " and for the sampling" if results.flow.weighted else ""
    return replace(drawn, caption=f"{caption} Counts are weighted for any censoring{also}.")


def decisions(results: Results) -> Section:
    measures = results.performance.measures
    rows = [
        Row([MEASURES[name][0], measured(name, measures[name], fine=True), MEASURES[name][1]])
        for name in _OF_CALLS
        if name in measures
    ]
    title = results.kind.phrases.calls
    header = ["Measure", "Validated (95% CI)", "How to read it"]
    notes = [] if results.kind.has_event else ["The F1 score is averaged over the classes."]
    blocks: list[Block] = [
        Paragraph(_how_called(results)),
        plots.decision(results.curves, comparator=_comparator(results)),
        _confusion(results),
        ReportTable("classification", f"Classification {title}", header, rows, notes, (0, 2)),
    ]
    if cuts := results.curves.cuts:
        figure = plots.decision(Curves(classes=cuts), comparator=_comparator(results))
        title = "Decision curves of each grade or worse"
        blocks.insert(2, replace(figure, name="decision_cuts", title=title))
    if not results.informative:
        text = "No decision should rest on this model: guessing could have given these figures."
        blocks.insert(0, Paragraph(text, "caution"))
    elif any(each.thresholds for each in results.curves.classes):
        blocks.append(_threshold_table(results))
    return Section("decisions", "Decisions", blocks)


def finding_blocks(found: Sequence[Finding]) -> Iterator[Block]:
    """Findings under the four domains of PROBAST+AI."""
    by_domain = {
        domain.capitalize(): [each for each in found if each.domain == domain]
        for domain in get_args(Domain)
    }
    if quiet := [domain for domain, own in by_domain.items() if not own]:
        yield Paragraph(
            f"They found nothing under {listed(quiet)}, which does not show a low risk of bias."
        )
    for domain, own in by_domain.items():
        yield from (Heading(domain), Findings(own)) if own else ()


def _changes_table(results: Results) -> ReportTable:
    rows = [
        Row([reason, f"{counted(len(names), 'column')} left out", listed(names, most=_MOST_NAMED)])
        for reason, names in results.left_out.items()
    ]
    for reason, cells in results.cells_changed.items():
        each = [f"{name or NOT_SHOWN} ({number(count, 0)})" for name, count in cells.items()]
        changed = f"{counted(sum(cells.values()), 'cell')} changed"
        rows.append(Row([reason, changed, listed(each, most=_MOST_NAMED)]))
    note = "Cells are counted in the columns that the study used. results.json lists every column."
    title = "Columns left out and cells changed"
    return ReportTable("changes", title, ["Reason", "Action", "Columns"], rows, [note], (0, 1, 2))


def findings(results: Results) -> Section:
    text = (
        "What the automatic checks found, under the four domains of PROBAST+AI. They see only the "
        "table: whether the design, the setting and the timing of measurements bias the result is "
        "for you to judge."
    )
    blocks: list[Block] = [Paragraph(text), *finding_blocks(results.findings)]
    blocks += [_changes_table(results)] if results.left_out or results.cells_changed else []
    return Section("findings", "Findings", blocks)


def facts(results: Results) -> dict[str, str]:
    """What stands under the title."""
    outcome, flow = results.outcome, results.flow
    size = f"{flow.patients:,}"
    if results.patients_uncertain:
        size += ", uncertain"
    if flow.patients != flow.rows_used:
        size += f" ({number(flow.rows_used, 0)} rows)"
    shown = {"Outcome": f"{outcome.title}: {', '.join(outcome.risk_levels)}", "Patients": size}
    if outcome.event is not None:
        events = flow.outcome[outcome.event]
        shown["Events"] = f"{events:,} ({percent(events / flow.rows_used)})"
        if (design := results.design) and design.case_control:
            shown["Events"] = f"{events:,} cases"
        elif design and outcome.event in design.shares:
            shown["Events"] = (
                f"{events:,} ({percent(design.shares[outcome.event].estimate)} weighted)"
            )
        if outcome.follow_up:
            shown["Events"] = f"{events:,}{results.kind.phrases.by_when}"
    shown["Predictors"] = f"{len(results.variables.predictors):,}"
    return shown | ({"Population": results.population} if results.population else {})


def footer(results: Results) -> str:
    return (
        f"Made with riskglass {results.versions['riskglass']}, a research tool and not a certified "
        "medical device. This report holds no patient’s record."
    )
