"""The section on what markers add, its answer in the verdict, and its text for a paper."""

from collections.abc import Iterator
from dataclasses import replace

from riskglass.core.records import Estimate
from riskglass.core.wording import listed, number, percent, with_interval
from riskglass.evaluation.added_value import AddedValue, Moves
from riskglass.evaluation.characteristics import NOT_SHOWN
from riskglass.evaluation.markers import MARKER_KNOTS, MarkerTest
from riskglass.evaluation.results import Results
from riskglass.report.cells import MEASURES, interval, measured, p_stated, plain, probability
from riskglass.report.document import (
    Block,
    Cell,
    Heading,
    Paragraph,
    ReportTable,
    Row,
    Section,
    Value,
    VerdictPoint,
)
from riskglass.report.figures import performance as plots
from riskglass.stats.likelihood_ratio import LikelihoodRatio
from riskglass.stats.uncertainty import mapped

_REGRESSIONS = {
    "odds ratio": "logistic regression",
    "hazard ratio": "Cox regression over all follow-up",
    "subdistribution hazard ratio": "Fine-Gray regression over all follow-up",
}
_COMPARED = ("auroc", "c_index", "brier", "log_loss", "calibration_slope")


def _names(results: Results, found: AddedValue) -> str:
    return listed(results.titles(found.markers))


def _per(patients: int, value: Estimate) -> Estimate:
    return mapped(value, lambda share: patients * share)


def _changes(found: AddedValue) -> str:
    changes = found.changes
    return (
        f"the AUROC changed by {with_interval(changes['auroc'], 3)}, the Brier score by "
        f"{with_interval(changes['brier'], 4)} and the net benefit at a threshold of "
        f"{percent(found.threshold, 1)} by {with_interval(_per(1000, changes['net_benefit']), 0)} "
        "cases per 1,000 patients"
    )


def _conclusion(found: AddedValue) -> str:
    """The test says whether there is information, and held-out patients whether it helps."""
    test, loss = found.test, found.changes["log_loss"]
    held_out = "not clearly more accurate"
    if loss.high < 0 or loss.low > 0:
        held_out = "more accurate" if loss.high < 0 else "less accurate"
    if test.likelihood_ratio is None:
        return f"No likelihood-ratio test could be made. Held-out risks are {held_out}."
    p = f"(likelihood-ratio test, {p_stated(test.p)})"
    if test.p < 0.05:
        start, joint = ("Yes", "and") if loss.high < 0 else ("In part", "but")
        return (
            f"{start}: there is an association beyond the other predictors {p}, {joint} held-out "
            f"risks are {held_out}."
        )
    text = f"no association was shown beyond the other predictors {p}"
    if loss.high < 0:
        return (
            f"Perhaps: {text}, but held-out risks are more accurate. The model may use an "
            "interaction, or whether a marker was measured."
        )
    return f"Not shown: {text}. That does not rule out a small one."


def answer(results: Results, found: AddedValue) -> VerdictPoint:
    verb = "Does" if len(found.markers) == 1 else "Do"
    return VerdictPoint(
        question=f"{verb} {_names(results, found)} add to the other predictors?",
        text=f"{_conclusion(found)} In held-out patients, {_changes(found)}.",
    )


def _adjustment(test: MarkerTest) -> str:
    if test.knots:
        return f"restricted cubic splines of up to {test.knots} knots for the other numbers"
    return "straight lines for the other numbers"


def _degrees(test: LikelihoodRatio) -> int:
    """The decimals of the degrees of freedom."""
    return 1 if test.df % 1 else 0


def _test_blocks(test: MarkerTest) -> Iterator[Block]:
    yield Heading("Is there an association beyond the other predictors?")
    if test.likelihood_ratio is None:
        yield Paragraph(f"There is no test. {test.reason}", "caution")
        return
    lines = {"All of the markers’ terms": test.likelihood_ratio}
    if test.straight and test.bend:
        lines |= {"Straight lines": test.straight, "Bends": test.bend}
    rows = [
        Row(
            [name, plain(each.chi_squared), plain(each.df, _degrees(each)), probability(each.p)],
            "indented" if place else "strong",
        )
        for place, (name, each) in enumerate(lines.items())
    ]
    notes = [
        f"Unpenalised {_REGRESSIONS[test.ratio_name]} on {test.rows.text} rows, with and without "
        f"the markers, and with {_adjustment(test)}. It has no interactions. Quote the first row.",
        *(["The tests have Rao and Scott’s correction."] if test.corrected else []),
        *test.notes,
    ]
    header = ["Terms tested", "Chi-squared", "Degrees of freedom", "P value"]
    yield ReportTable("added_test", "Likelihood-ratio test", header, rows, notes)
    if not test.knots:
        text = (
            "The other predictors could not be given splines. If one acts along a curve, a marker "
            "that is correlated with it can seem to add when it does not."
        )
        yield Paragraph(text, "caution")
    yield _ratio_table(test)


def _ratio_table(test: MarkerTest) -> ReportTable:
    rows = [
        Row([
            each.title, each.contrast, Value(each.reason or with_interval(each.ratio), each.ratio),
            probability(each.p),
        ])
        for each in test.ratios
    ]  # fmt: skip
    notes = ["From the same regression, with straight lines for the markers. It shows no cause."]
    if test.bend and test.bend.p < 0.05:
        notes.append("The association is not a straight line, so a ratio per unit is an average.")
    header = ["Marker", "Contrast", f"{test.ratio_name.capitalize()} (95% CI)", "Wald P"]
    title = f"Adjusted {test.ratio_name}s of the markers"
    return ReportTable("added_ratios", title, header, rows, notes, (0, 1))


def _measures_table(results: Results, found: AddedValue) -> ReportTable:
    both, changes = (found.without_markers, found.with_markers), found.changes
    rows = [
        Row([
            MEASURES[name][0], *(measured(name, each[name], fine=True) for each in both),
            interval(changes[name], 3 if name == "auroc" else 4) if name in changes else "",
        ])
        for name in (*_COMPARED, "sensitivity", "specificity")
        if name in found.with_markers
    ]  # fmt: skip
    benefits = (interval(_per(1000, each["net_benefit"]), 0) for each in (*both, changes))
    rows.append(Row(["Net benefit per 1,000 patients", *benefits]))
    notes = [
        "Changes are paired: with the markers minus without. They show the size of a gain. The "
        "likelihood-ratio test is the more powerful test of whether there is one.",
        f"The last three rows are at a threshold of about {percent(found.threshold, 1)}, as each "
        "fold chose it for the model without the markers.",
        *(["All figures here are out-of-bag."] if results.bootstrapped else []),
    ]
    header = ["Measure", "Without (95% CI)", "With (95% CI)", "Change (95% CI)"]
    return ReportTable("added_value", "With and without the markers", header, rows, notes)


def _reclassification_table(results: Results, found: AddedValue) -> ReportTable:
    def cells(moves: Moves) -> Iterator[Cell]:
        for value in (moves.up, moves.down, moves.net):
            yield interval(_per(100, value), 1) if value else NOT_SHOWN

    moved, by_when = found.reclassification, results.kind.phrases.by_when
    rows = [
        Row([f"With the event{by_when}", *cells(moved.events)]),
        Row(["Without it", *cells(moved.non_events)]),
        Row(["Sum (net reclassification)", "", "", interval(_per(100, moved.net), 1)], "strong"),
    ]
    notes = [
        "The net gains are the changes in sensitivity and in specificity. Their sum ignores how "
        "common the event is and what an error costs, so judge by the net benefit."
    ]
    if not (moved.events.up and moved.non_events.up):
        notes.append("Dashes hide figures that would give away a count under five.")
    header = ["Patients", "Moved up, % (95% CI)", "Moved down, % (95% CI)", "Net gain, % (95% CI)"]
    title = f"Reclassification across the threshold of {percent(found.threshold, 1)}"
    return ReportTable("added_reclassification", title, header, rows, notes)


def section(results: Results, found: AddedValue) -> Section:
    names, said = _names(results, found), answer(results, found)
    text = (
        f"The whole procedure was run again without {names}, on the same folds. The rest of this "
        "report, and the saved model, include the markers."
    )
    summaries = [each for each in results.characteristics.variables if each.name in found.markers]
    if any(each.columns[0].missing.high for each in summaries):
        text += (
            " Patients who lack a marker are scored too, so part of a change may come from who "
            "was tested."
        )
    figures = (
        plot(found.curves, comparator=f"Without {names}") for plot in (plots.roc, plots.decision)
    )
    blocks: tuple[Block, ...] = (
        Paragraph(said.text, lead=said.question),
        *_test_blocks(found.test),
        Heading("How much do predictions improve?"),
        Paragraph(text),
        _measures_table(results, found),
        *(
            replace(each, name=f"added_{each.name}", title=f"{each.title}: with and without")
            for each in figures
        ),
        _reclassification_table(results, found),
    )
    return Section("added", "Added value", blocks)


def methods_text(results: Results, found: AddedValue) -> Iterator[str]:
    test = found.test
    yield (
        f"To measure the added value of {_names(results, found)}, we repeated the whole procedure "
        "without these markers on the same folds, and compared the held-out risks by paired "
        "changes in the AUROC, Brier score and net benefit, and by reclassification."
    )
    if test.likelihood_ratio:
        corrected = " with Rao and Scott’s correction" if test.corrected else ""
        yield (
            f"We tested them by a likelihood-ratio test{corrected} between nested models "
            f"({_REGRESSIONS[test.ratio_name]}) in the {test.rows.text} rows that had every "
            f"marker, with a {MARKER_KNOTS}-knot spline for each numeric marker and "
            f"{_adjustment(test)}."
        )


def results_text(results: Results, found: AddedValue) -> Iterator[str]:
    names = _names(results, found)
    if test := found.test.likelihood_ratio:
        yield (
            f"For {names}, the likelihood-ratio chi-squared was {number(test.chi_squared, 1)} "
            f"(df {number(test.df, _degrees(test))}, {p_stated(test.p)})."
        )
    for each in (each for each in found.test.ratios if not each.reason):
        ratio = with_interval(each.ratio).replace("(", "(95% CI ")
        yield f"The adjusted {found.test.ratio_name} of {each.title}, {each.contrast}, was {ratio}."
    moved = found.reclassification
    cases, others = (with_interval(_per(100, m.net), 1) for m in (moved.events, moved.non_events))
    yield f"With {names}, {_changes(found)}."
    yield (
        f"Net reclassification was {cases} percentage points among patients with the event, and "
        f"{others} among those without."
    )
