"""[screening]: each class by run, who is misclassified, severity weights and tiers of care."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from riskglass.analyses.figures import roc_curves
from riskglass.analyses.result import AnalysisResult, PrimaryAnalysis
from riskglass.core.cohort import Cohort
from riskglass.core.errors import InputError, suggestion
from riskglass.core.observations import HeldOut
from riskglass.core.records import Estimate, Floats, Ints, Record
from riskglass.core.schema import Outcome
from riskglass.core.wording import number, with_interval
from riskglass.evaluation.characteristics import Characteristics
from riskglass.evaluation.curves import Curves, curves
from riskglass.evaluation.describe import compared, with_outcome
from riskglass.evaluation.development import Development
from riskglass.evaluation.performance import Performance, calls_of
from riskglass.execution.workers import Workers
from riskglass.outcomes.views import patients_of
from riskglass.report.cells import measured, share_with_interval
from riskglass.report.document import Block, Heading, Paragraph, ReportTable, Row, Section, Value
from riskglass.report.figures.display import BAND, BLUE, INK, RED, WIDE, Display, line_style
from riskglass.report.figures.labels import fitted, name_rows
from riskglass.report.figures.panels import in_percent, legend_under, rows_height
from riskglass.report.figures.performance import confusion, roc
from riskglass.report.sections import characteristics_table
from riskglass.spec.analyses import Screening
from riskglass.spec.plan import Plan
from riskglass.stats.uncertainty import share


class TradeOff(Record):
    """A case is anyone above the first class, and is `missed` if called the first class.

    `false_alarms` are of the first class. `too_mild` and `too_severe` are shares of everyone.
    """

    weight: float
    missed: Estimate
    false_alarms: Estimate
    too_mild: Estimate
    too_severe: Estimate
    sensitivity: tuple[Estimate, ...]


def weighted_calls(risk: Floats, weight: float) -> Ints:
    """The best call if failing to name a class costs `weight` times as much as the one before.

    >>> weighted_calls(np.array([[0.6, 0.3, 0.1]]), 2.5).tolist()
    [1]
    """
    return np.asarray((risk * weight ** np.arange(risk.shape[1])).argmax(axis=1))


def trade_off(held_out: HeldOut, weight: float) -> TradeOff:
    true, called = held_out.response, weighted_calls(held_out.risk, weight)
    patients, everyone = patients_of(held_out), np.ones(len(true), dtype=bool)
    classes = range(len(held_out.outcome.levels))
    return TradeOff(
        weight=weight,
        missed=share(called == 0, true > 0, patients),
        false_alarms=share(called > 0, true == 0, patients),
        too_mild=share(called < true, everyone, patients),
        too_severe=share(called > true, everyone, patients),
        sensitivity=tuple(share(called == level, true == level, patients) for level in classes),
    )


def by_run(held_out: HeldOut) -> dict[str, Floats]:
    """Each measure as (fold models, classes); NaN where a model's test rows cannot give it."""
    classes = len(held_out.outcome.levels)
    cell = (held_out.fold * classes + held_out.response) * classes + calls_of(held_out)
    shape = (int(held_out.fold.max()) + 1, classes, classes)
    tables = np.bincount(cell, held_out.weight, minlength=np.prod(shape)).reshape(shape)
    found, true, called = np.einsum("rkk->rk", tables), tables.sum(axis=2), tables.sum(axis=1)
    rows = true.sum(axis=1, keepdims=True)
    cleared = rows - true - called + found
    with np.errstate(invalid="ignore"):
        return {
            "sensitivity": found / true,
            "specificity": cleared / (rows - true),
            "ppv": found / called,
            "npv": cleared / (rows - called),
            "accuracy": (found + cleared) / rows,
        }


def usually_cleared(held_out: HeldOut) -> tuple[Ints, Ints]:
    """The rows that were ever held out, and 1 for those mostly called the first class."""
    rows, place = np.unique(held_out.row, return_inverse=True)
    cleared = np.bincount(place, calls_of(held_out) == 0) / np.bincount(place)
    return rows, (cleared >= 0.5).astype(np.int64)


def runs(name: str, measures: Mapping[str, Floats], levels: Sequence[str]) -> Display:
    def draw(figure: Figure) -> None:
        panels = figure.subplots(1, len(measures), sharey=True)
        for axes, (title, values) in zip(panels, measures.items(), strict=True):
            for place, own in enumerate(values.T):
                if len(known := own[~np.isnan(own)]):
                    axes.plot(known, [place] * len(known), "o", color=BLUE, alpha=0.35, ms=4)
                    axes.plot(known.mean(), place, "|", color=INK, ms=12)
            axes.set(title=title, xlim=(-0.05, 1.05))
            axes.grid(axis="x")
            in_percent(axes, "x", most=3)
            name_rows(axes, [fitted(level, 1.6) for level in levels])

    caption = (
        "Each dot is one model on its own held-out patients, and the bar is their mean. Runs share "
        "patients, so their spread is not a confidence interval."
    )
    return Display(name, "Each class, run by run", caption, draw, (WIDE, rows_height(len(levels))))


def severity_weights(name: str, found: Sequence[TradeOff], levels: Sequence[str]) -> Display:
    weights = [each.weight for each in found]

    def draw(figure: Figure) -> None:
        errors, classes = figure.subplots(1, 2, sharey=True)
        kinds = {"Cases missed": "missed", "False alarms": "false_alarms"}
        for (label, kind), colour, mark in zip(kinds.items(), (RED, BLUE), "os", strict=True):
            own = [getattr(each, kind) for each in found]
            errors.plot(weights, [x.estimate for x in own], marker=mark, color=colour, label=label)
            band = [x.low for x in own], [x.high for x in own]
            errors.fill_between(weights, *band, color=colour, **BAND)
        for at, level in enumerate(levels):
            shares = [each.sensitivity[at].estimate for each in found]
            classes.plot(weights, shares, marker=".", label=fitted(level, 1.0, 1), **line_style(at))
        for axes, title in ((errors, "The trade-off"), (classes, "Sensitivity for each class")):
            axes.set(title=title, xlabel="Weight of each step in severity", ylim=(-0.03, 1.03))
            axes.set_xticks(weights, [f"{weight:g}" for weight in weights])
            legend_under(axes, ncols=2, columnspacing=1)
            in_percent(axes, "y")

    caption = "On held-out patients, with 95% bands. A weight of 1 calls the most probable class."
    size = WIDE, 3.1 + 0.1 * len(levels)
    return Display(name, "Fewer missed cases, more false alarms", caption, draw, size)


CALLS = {
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "PPV",
    "npv": "NPV",
    "accuracy": "Accuracy",
}


def _share(value: Estimate) -> Value:
    return Value(share_with_interval(value), value)


def class_blocks(name: str, development: Development) -> Iterator[Block]:
    found = development.performance
    macro, micro = (with_interval(found.measures[each], 3) for each in ("auroc", "auroc_micro"))
    yield Paragraph(
        f"On {found.patients:,} held-out patients the macro AUROC is {macro}, and the micro AUROC, "
        f"which common classes inflate, is {micro}. On its own training rows, which is not a "
        f"validation, the macro AUROC is {number(development.apparent['auroc'], 3)}."
    )
    rows = [
        Row([level, *(measured(each, own[each]) for each in ("auroc", *CALLS))])
        for level, own in found.by_class.items()
    ]
    header = ["Class", *(f"{title} (95% CI)" for title in ("AUROC", *CALLS.values()))]
    note = "The most probable class is called. A class that is never called has no PPV."
    yield ReportTable(f"{name}_classes", "Each class against the rest", header, rows, [note])


def averages_block(name: str, curves: Curves) -> Block:
    both = {"Macro average": curves.macro_roc, "Micro average": curves.micro_roc}
    caption = (
        "The macro average counts each class equally. The micro average ranks all classes’ risks "
        "together, so it gains from merely knowing which classes are common."
    )
    drawn = roc_curves({title: curve for title, curve in both.items() if curve})
    return replace(drawn, name=f"{name}_averages", title="Average ROC curves", caption=caption)


def runs_blocks(name: str, measures: Mapping[str, Floats], outcome: Outcome) -> Iterator[Block]:
    if len(measures["ppv"]) > 1:
        titled = {title: measures[each] for each, title in CALLS.items()}
        yield runs(f"{name}_runs", titled, outcome.levels)


def weight_blocks(name: str, trades: Sequence[TradeOff], outcome: Outcome) -> Iterator[Block]:
    if len(trades) < 2:
        return
    rows = []
    for each in trades:
        shares = (each.missed, each.false_alarms, each.too_mild, each.too_severe)
        rows.append(Row([Value(f"{each.weight:g}", each.weight), *map(_share, shares)]))
    titles = ("Cases missed", "False alarms", "Called too mild", "Called too severe")
    notes = [
        "Before a class is called, its risk is multiplied by the weight once for each step in "
        "severity. The risks themselves do not change, and the saved model uses a weight of 1.",
        f"A case is anyone above “{outcome.levels[0]}”, and is missed if called that. A false "
        "alarm is the reverse. The last two columns are shares of all patients.",
    ]
    header = ["Weight", *(f"{title} (95% CI)" for title in titles)]
    yield severity_weights(f"{name}_weights", trades, outcome.levels)
    yield ReportTable(f"{name}_weights", "What severity weights trade", header, rows, notes)


def care_blocks(
    name: str, tiers: Mapping[str, str | None], source: str | None, found: Performance
) -> Iterator[Block]:
    if not tiers:
        return
    rows = [
        Row([level, tier or "None given", *(_share(own[each]) for each in ("sensitivity", "ppv"))])
        for (level, tier), own in zip(tiers.items(), found.by_class.values(), strict=True)
    ]
    header = ["Class", "Tier of care", "Found (95% CI)", "Right when called (95% CI)"]
    note = (
        f"The tiers are those of {source}. They are not advice for any patient: a screening call "
        "is not a diagnosis."
    )
    yield ReportTable(f"{name}_care", "Tiers of care, by class", header, rows, [note], (0, 1))


def mistake_blocks(
    tables: Mapping[str, Characteristics | None], outcome: Outcome
) -> Iterator[Block]:
    yield Heading("Who the main model misclassifies")
    yield Paragraph(
        f"A case is anyone above “{outcome.levels[0]}”, and counts as missed if called that at "
        "least half of the times that they were held out. A model errs on those who look unlike "
        "their class, so expect small P values. Single patients are in private/misclassified.csv."
    )
    titles = {"missed": "Missed cases", "false_alarms": "False alarms"}
    for kind, table in tables.items():
        if table is None:
            yield Paragraph(f"{titles[kind]} are not compared: a group has under five patients.")
        else:
            title = f"{titles[kind]} beside those called rightly"
            yield characteristics_table(table, f"misclassified_{kind}", title)


def check(plan: Plan, cohort: Cohort) -> None:
    if plan.screening is None:
        return
    outcome = cohort.schema.outcome
    if not outcome.ordered:
        raise InputError(
            "[screening] needs three or more levels, listed from least to most severe in order. "
            "For two levels, weigh missed cases under [threshold]."
        )
    known = dict.fromkeys([*outcome.levels, *(x for v in plan.variants for x in v.order or ())])
    placed = [level for levels in plan.screening.care.values() for level in levels]
    for level in placed:
        if level not in known:
            raise InputError(f"'{level}' in care is not a level. {suggestion(level, known)}")
        if placed.count(level) > 1:
            raise InputError(f"'{level}' is given twice in care. Keep one.")


def analyse(primary: PrimaryAnalysis, workers: Workers) -> AnalysisResult | None:
    asked = primary.plan.screening
    if asked is None:
        return None
    blocks: list[Block] = []
    results = {}
    for place, (title, cohort, development) in enumerate(_groupings(primary)):
        name, outcome = f"screening_{place + 1}", cohort.schema.outcome
        blocks.append(Heading(title))
        drawn = curves(development.held_out, seed=primary.plan.seed) if place else None
        if drawn:  # The main model has these in its own sections.
            blocks += class_blocks(name, development)
            both = (roc(drawn), confusion(development.performance))
            blocks += (replace(each, name=f"{name}_{each.name}") for each in both)
        blocks.append(averages_block(name, drawn or primary.evaluation.curves))
        own, results[title] = _one_grouping(name, outcome, development, asked)
        blocks += own
    mistakes = _mistakes(primary.cohort, primary.development.held_out)
    blocks += mistake_blocks(mistakes, primary.model.schema.outcome)
    section = Section("screening", "Screening by class", blocks)
    return AnalysisResult(section, {"groupings": results, "misclassified": mistakes})


def _groupings(primary: PrimaryAnalysis) -> Iterator[tuple[str, Cohort, Development]]:
    """The main model, and each variant that has other ordered classes."""
    yield "Main model", primary.cohort, primary.development
    for arm in primary.variants:
        outcome = arm.cohort.schema.outcome
        if outcome.ordered and outcome.levels != primary.model.schema.outcome.levels:
            yield arm.name, arm.cohort, arm.development


def _one_grouping(
    name: str, outcome: Outcome, development: Development, asked: Screening
) -> tuple[list[Block], dict[str, Any]]:
    held_out, runs = development.held_out, by_run(development.held_out)
    trades = [trade_off(held_out, weight) for weight in sorted({1.0, *asked.severity_weights})]
    tiers = {level: tier for tier, levels in asked.care.items() for level in levels}
    care = {level: tiers.get(level) for level in outcome.levels} if tiers else {}
    blocks = [
        *runs_blocks(name, runs, outcome),
        *weight_blocks(name, trades, outcome),
        *care_blocks(name, care, asked.care_source, development.performance),
    ]
    return blocks, {
        "levels": outcome.levels,
        "apparent_auroc": development.apparent["auroc"],
        "by_run": {measure: values.tolist() for measure, values in runs.items()},
        "severity_weights": trades,
        "care": care,
    }


def _mistakes(cohort: Cohort, held_out: HeldOut) -> dict[str, Characteristics | None]:
    """Missed cases beside those found, and false alarms beside those rightly cleared."""
    rows, cleared = usually_cleared(held_out)
    case, wrong = cohort.dataset.response[rows] > 0, np.zeros(len(cohort.dataset), dtype=np.int64)
    wrong[rows] = cleared == case
    kinds = {
        "missed": (Outcome(name="Cases", levels=("found", "missed")), rows[case]),
        "false_alarms": (Outcome(name="Others", levels=("cleared", "false alarm")), rows[~case]),
    }
    return {
        kind: compared(with_outcome(cohort, groups, wrong), among)
        for kind, (groups, among) in kinds.items()
    }
