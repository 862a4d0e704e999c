"""An equation or a points score, printed in full."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from riskglass.core.records import Floats
from riskglass.core.wording import listed, percent, stated
from riskglass.model.equation import Equation, EquationInput, equation_of
from riskglass.model.printed import TotalsRow
from riskglass.model.riskmodel import RiskModel
from riskglass.model.saved import SavedModel
from riskglass.model.scorecard import risks_by_total, score_questions, shown_risk, totals_named
from riskglass.outcomes.links import Link
from riskglass.report.cells import share_with_interval
from riskglass.report.document import (
    Block,
    Cell,
    Document,
    Paragraph,
    ReportTable,
    Row,
    Section,
    Value,
)
from riskglass.report.figures.nomogram import nomograms

_SIGNS = {"**": "^", "*": "×", "-": "−", "==": "=", "!=": "≠", ">=": "≥", "<=": "≤"}
# Levels and names are matched first, and left as they are.
_TOKEN = re.compile(
    r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`[^`]*`|\d[eE]-| ?\*\* ?|[*-]|[=!<>]="""
)
_FORMULAS = {Link.LOGIT: "1 / (1 + exp(−sum))", Link.CLOGLOG: "1 − exp(−exp(sum))"}
# What each sign or function in a term means. It is said only where a term has it.
_MEANINGS = {
    r"[=<>]": "A comparison is 1 if it is true, and 0 if not.",
    r"\bmissing\(": "missing(x) is 1 if x is not known, and 0 if it is known.",
    r"\blog\(": "log is the natural logarithm.",
}
_SPLINE = """rcs is a restricted cubic spline:
rcs(x, a, b, c) = [max(x − a, 0)^3
                   − max(x − b, 0)^3 × (c − a) / (c − b)
                   + max(x − c, 0)^3 × (b − a) / (c − b)] / (c − a)^2"""


def typeset(term: str) -> str:
    """A term with the signs of arithmetic in place of a keyboard's.

    >>> typeset("max(age - 40, 0) ** 3 * (ward == 'a-1')")
    "max(age − 40, 0)^3 × (ward = 'a-1')"
    """
    return _TOKEN.sub(lambda found: _SIGNS.get(found[0].strip(), found[0]), term)


def _figures(value: float, digits: int = 6) -> Value:
    text = np.format_float_positional(value + 0.0, digits, fractional=False, trim="-")
    return Value(text.replace("-", "−"), float(value))


def _digits(equation: Equation) -> int:
    """Powers nearly cancel, so their coefficients need more figures."""
    return 8 if any("**" in term.text for term in equation.terms) else 6


def _formula(equation: Equation) -> str:
    lines = ["sum = intercept + each term × its coefficient"]
    if equation.multinomial:
        lines += ["risk of a class = exp(its sum) / total of exp(sum) over all classes"]
        return "\n".join([*lines, f"sum of {equation.reference} = 0"])
    first, *others = map(str.lower, equation.risks(np.zeros(1)))
    lines.append(f"{first} = {_FORMULAS[equation.link]}")
    follow_up, curve = equation.model.variables.outcome.follow_up, equation.model.incidence
    if follow_up and curve and others:
        lines.append(f"L = log({first} / (1 − {first}))")
        places = np.searchsorted(curve.times, follow_up.horizons[1:])
        for name, at in zip(others, places, strict=True):
            a, b = _figures(curve.intercepts[at]).text, _figures(curve.slopes[at]).text
            lines.append(f"{name} = 1 / (1 + exp(−({a} + {b} × L)))")
    return "\n".join(lines)


def _notes(equation: Equation) -> Iterator[str]:
    model, texts = equation.model, " ".join(term.text for term in equation.terms)
    yield from (meaning for sign, meaning in _MEANINGS.items() if re.search(sign, texts))
    centre = equation.centre
    if equation.link is Link.CLOGLOG and -20 < equation.intercept[0] + centre < 2:
        hazard = math.exp(equation.intercept[0] + centre)
        digits = 5 - min(math.floor(math.log10(hazard)), 0)
        less = f" − {_figures(centre).text}".replace("− −", "+ ") if centre else ""
        yield (
            f"With a baseline survival, the same risk is 1 − {math.exp(-hazard):.{digits}g}"
            f"^exp(x{less}), where x is the sum without the intercept."
        )
    if equation.intercept_error is not None and model.regression and model.regression.selected:
        yield (
            "The terms were chosen from the data and their coefficients shrunk. The standard "
            "errors are widened for that search, but may still be somewhat too small."
        )
    elif model.imputes and model.regression is None:
        yield (
            "Ensemble weights, shrinkage and recalibration are already included, so the "
            "coefficients have no standard errors."
        )
    yield from _where_horizons_hold(model)


def _where_horizons_hold(model: RiskModel) -> Iterator[str]:
    """The model never lets a risk fall with time. One formula for each horizon cannot say that."""
    follow_up, curve = model.variables.outcome.follow_up, model.incidence
    if follow_up is None or curve is None:
        return
    first, at = np.arange(1, 1000)[:, None] / 1000, np.searchsorted(curve.times, follow_up.horizons)
    printed = Link.LOGIT.risk(curve.intercepts[at] + curve.slopes[at] * Link.LOGIT.score(first))
    holds = np.abs(printed - curve.at(first, follow_up.horizons))[:, 1:].max(1, initial=0) < 5e-4
    if holds.all():
        return
    runs = [[*places] for held, places in groupby(range(len(holds)), holds.__getitem__) if held]
    if not runs:
        yield "For the risk by other times, use the spreadsheet: the formulas are approximate."
        return
    longest, horizon = max(runs, key=len), follow_up.duration(follow_up.horizons[0])
    low, high = (percent(first[place, 0], 1) for place in (longest[0], longest[-1]))
    yield (
        f"The formulas for other times hold where the risk by {horizon} is from {low} to {high}. "
        "Beyond that, use the spreadsheet."
    )


def equation_table(equation: Equation) -> ReportTable:
    digits = _digits(equation)
    lines = [("Intercept", equation.intercept, equation.intercept_error)]
    lines += ((typeset(t.text), t.coefficients, t.standard_error) for t in equation.terms)
    rows = []
    for text, coefficients, error in lines:
        errors = [] if error is None else [_figures(error, 3)]
        rows.append(Row([text, *(_figures(each, digits) for each in coefficients), *errors]))
    header = [f"Sum: {n}" for n in equation.levels] if equation.multinomial else ["Coefficient"]
    if equation.intercept_error is not None:
        header.append("Standard error")
    return ReportTable(
        "equation", "The equation in full", ["Term", *header], rows, [*_notes(equation)]
    )


def _values(each: EquationInput) -> str:
    text = "; ".join(each.levels) or "A number"
    if each.limits:
        low, high = (_figures(limit, 12).text for limit in each.limits)
        text = f"Below {low}, use {low}; above {high}, use {high}"
    return f"Computed from {listed(each.derived_from)}. {text}" if each.derived_from else text


def inputs_table(equation: Equation) -> ReportTable:
    rows = [
        Row([each.variable.name, each.variable.title_with_unit, _values(each), each.if_missing])
        for each in equation.inputs
    ]
    notes = []
    if any(each.estimated for each in equation.inputs):
        notes.append("An estimate cannot be made by hand: use the calculator.")
    header = ["Name in the terms", "Predictor", "Values", "If it is not known"]
    title = "The predictors, and what to do about a missing value"
    return ReportTable("equation_inputs", title, header, rows, notes, range(len(header)))


def _example_value(each: EquationInput) -> float:
    """A round, usual value, or the last level, which has a term more often than the first."""
    if each.levels:
        return float(len(each.levels) - 1)
    ends = each.span or each.variable.plausible
    middle = each.assume if each.assume is not None else np.mean(ends or math.nan)
    # A made-up patient at the medians would show no spline at work.
    value = float(middle + (each.span[1] - middle) / 4 if each.span else middle)
    return round(float(f"{value:.2g}"), 6 if each.derived_from else each.variable.decimals)


def _example(equation: Equation) -> Iterator[Block]:
    """Nothing for a published equation that gives no idea of a number's size."""
    if not equation.by_hand:
        return
    given = {each.column: np.array([_example_value(each)]) for each in equation.inputs}
    values: Floats = equation.values(given, equation.terms)[0]
    if not np.isfinite([*values, *(each[0] for each in given.values())]).all():
        return
    total, digits = float(equation.intercept[0]), _digits(equation)
    rows = [Row(["Intercept", "", "", _added(total)])]
    for term, value in zip(equation.terms, values.tolist(), strict=True):
        if value and (coefficient := float(term.coefficients[0])):
            total += value * coefficient
            numbers = [_figures(value, digits), _figures(coefficient, digits)]
            rows.append(Row([typeset(term.text), *numbers, _added(value * coefficient)]))
    rows.append(Row(["Sum", "", "", _added(total)], "strong"))
    for name, risk in equation.risks(np.array([total])).items():
        rows.append(Row([name, "", "", Value(percent(risk[0], 1), risk[0])], "strong"))
    answers = (
        f"{e.variable.name} = {stated(e.variable, given[e.column][0])}" for e in equation.inputs
    )
    yield Paragraph(f"A made-up patient has {'; '.join(answers)}.", lead="Worked example.")
    header = ["Term", "Value", "Coefficient", "Value × coefficient"]
    yield ReportTable(
        "equation_example", "The worked example", header, rows, ["Other terms are 0."]
    )


def _added(value: float) -> Value:
    return Value(f"{value:z.4f}".replace("-", "−"), value)


def equation_blocks(equation: Equation, *, drawn: bool = True, prefix: str = "") -> list[Block]:
    """With a nomogram if it is to be `drawn`. `prefix` begins each table's and figure's name."""
    shown = [equation_table(equation), *([inputs_table(equation)] if equation.inputs else [])]
    if equation.isotonic is not None:
        rows = [Row([*map(_figures, point)]) for point in equation.isotonic.T.tolist()]
        note = "Interpolate between rows. Beyond the first or the last row, use that row."
        header = ["Risk from the equation", "Final risk"]
        shown.append(ReportTable("isotonic", "Isotonic recalibration", header, rows, [note], ()))
    blocks = [*shown, *_example(equation), *(nomograms(equation) if drawn else ())]
    return [
        Paragraph(_formula(equation), "formula"),
        *([Paragraph(_SPLINE, "formula")] if any("rcs(" in t.text for t in equation.terms) else []),
        *(replace(b, name=prefix + b.name) if hasattr(b, "name") else b for b in blocks),
    ]


def _observed(totals: Sequence[TotalsRow], by_when: str) -> ReportTable:
    rows = [
        Row([
            totals_named(row), row.patients.text, row.events.text,
            Value(shown_risk(row.predicted), row.predicted),
            Value(share_with_interval(row.observed), row.observed),
        ])
        for row in totals
    ]  # fmt: skip
    header = ["Total points", "Patients", "Events", "Predicted risk", "Observed risk (95% CI)"]
    note = (
        "Totals are joined where few patients have them. The score was fitted to these patients, "
        "so it will agree less well with others."
    )
    return ReportTable("points_observed", f"Risk{by_when} seen at each total", header, rows, [note])


def score_blocks(model: RiskModel, totals: Sequence[TotalsRow], *, risks: bool) -> Iterator[Block]:
    """A points score's items and, if it gives `risks`, the table from total to risk."""
    rows = [
        Row(
            [
                Value("" if at else question.title, question.title),
                answer,
                Value(f"{points}", points),
            ],
            "indented" if at else "plain",
        )
        for question in score_questions(model)
        for at, (answer, points) in enumerate(question.answers)
    ]
    note = "Add the points of one answer to each item."
    yield ReportTable(
        "points", "The points score", ["Item", "Answer", "Points"], rows, [note], (0, 1)
    )
    if not risks:
        return
    by_total, rows = risks_by_total(model), []
    for total, own in by_total.items():
        cells: list[Cell] = [
            Value(f"{total}", total),
            *(Value(shown_risk(r), r) for r in own.values()),
        ]
        rows.append(Row(cells))
    header = ["Total points", *next(iter(by_total.values()))]
    yield ReportTable("points_risk", "From total points to risk", header, rows)
    if totals:
        yield _observed(totals, model.kind.phrases.by_when)


def _caution(saved: SavedModel) -> list[Block]:
    text = "It was not shown to do better than chance, so no decision should rest on it."
    return [] if saved.beats_chance else [Paragraph(text, "caution")]


def printed_sections(short: SavedModel | None, score: SavedModel | None) -> Iterator[Section]:
    """A run's short equation and its points score, if it has them."""
    if short and (equation := equation_of(short.risk_model, short.card)):
        text = (
            "This is a model of its own, not the final model written out; Models compared says how "
            "well it does. The folder equation/ has its calculator, a spreadsheet and its file."
        )
        blocks = equation_blocks(equation, drawn=short.beats_chance, prefix="short_")
        yield Section("equation", "A short equation", [Paragraph(text), *_caution(short), *blocks])
    if score:
        text = (
            "This is a model of its own. The folder points/ has its calculator, its file and "
            "card.html, which prints on one page."
        )
        tables = score_blocks(
            score.risk_model, score.card.totals, risks=not score.card.ranking_only
        )
        yield Section("points", "A points score", [Paragraph(text), *_caution(score), *tables])


def equation_document(saved: SavedModel) -> Document | None:
    """A published equation, to check against its paper and to use by hand."""
    card, equation = saved.card, equation_of(saved.risk_model, saved.card)
    if equation is None or card.published is None:
        return None
    text = f"Typed in from {card.published.cited}. It has not been validated here."
    blocks = [Paragraph(text, "caution"), *equation_blocks(equation)]
    if bare := [each.variable.name for each in equation.inputs if not (each.span or each.levels)]:
        blocks.append(
            Paragraph(f"For a nomogram, give a range for {listed(bare)} under [columns].")
        )
    return Document(
        kind="Published equation",
        title=card.title or f"Predicting {saved.schema.outcome.title}",
        facts={"Population": card.population} if card.population else {},
        verdict=None,
        sections=[Section("equation", "The equation", blocks)],
    )
