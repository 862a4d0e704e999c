"""An equation as a spreadsheet's formulas. An error stands for a missing value, as NaN does."""

import math
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from openpyxl.utils import get_column_letter

from riskglass.core.transforms import Step, column_sources
from riskglass.model.equation import Equation
from riskglass.model.incidence import RISK_FLOOR
from riskglass.outcomes.links import Link

# Of the levels of unknown categories. Each takes a column.
MOST_COMBINATIONS = 32
_FIRST_ROW, _FIRST_COLUMN = 3, 3
_OPERATIONS = {
    "multiply": "({}*{})", "divide": "({}/{})", "power": "POWER({},{})", "log": "LN({})",
    "exp": "EXP({})", "abs": "ABS({})", "normal_cdf": "NORMSDIST({})", "maximum": "MAX({},{})",
    "minimum": "MIN({},{})", "less": "IF({}<{},1,0)", "equal": "IF({}={},1,0)",
    "where": "IF({}<>0,{},{})", "missing": "IF(ISERROR({}),1,0)", "fill": "IFERROR({},{})",
}  # fmt: skip
_RISKS = {Link.LOGIT: "1/(1+EXP(-{}))", Link.CLOGLOG: "1-EXP(-EXP(MIN({},40)))"}

# Something that is written for one combination of levels: a formula, or a cell's address.
_Written = Callable[[int], str]


@dataclass(frozen=True)
class WorkingLine:
    """One row: a formula for each combination, or one that serves them all."""

    label: str
    formulas: list[str]
    coefficient: float | None = None


@dataclass(frozen=True)
class Working:
    """The sheet of that name. `risks` are its cells by title; `too_many` tests for its limit."""

    lines: list[WorkingLine]
    combinations: int
    risks: dict[str, str]
    too_many: str
    first_row: int = _FIRST_ROW


def _number(value: float) -> str:
    text = repr(float(value) + 0.0).removesuffix(".0").upper()
    return f"({text})" if value < 0 else text


def _formula(step: Step, inputs: list[str]) -> str:
    if step.operation != "linear":
        return _OPERATIONS[step.operation].format(*inputs, *map(_number, step.constants))
    constant, *weights = step.constants
    parts = [x if w == 1 else f"{_number(w)}*{x}" for w, x in zip(weights, inputs, strict=True)]
    return f"({'+'.join([*parts, _number(constant)] if constant or not parts else parts)})"


class _Sheet:
    def __init__(self, equation: Equation) -> None:
        model, self.steps = equation.model, equation.steps
        self.raw, self.lines = len(model.variables.predictors), list[WorkingLine]()
        self.averaged = {each.place for each in model.marginal}
        every = math.prod(len(each.shares) for each in model.marginal)
        self.combinations = min(every, MOST_COMBINATIONS)
        self.sources = column_sources(self.raw, self.steps)
        self.uses = Counter(column for step in self.steps for column in step.inputs)
        self.titles = {column: variable.title for column, variable in model.variables.modelled}
        self.cells: dict[int, _Written] = {}

    def add(
        self, label: str, formula: _Written, *, varies: bool, coefficient: float | None = None
    ) -> _Written:
        """A new row, and its address."""
        formulas = [*map(formula, range(self.combinations if varies else 1))]
        self.lines.append(WorkingLine(label, formulas, coefficient))
        row = _FIRST_ROW + len(self.lines) - 1
        return lambda at: f"{get_column_letter(_FIRST_COLUMN + at * varies)}{row}"

    def constant(self, label: str, formula: str) -> str:
        return self.add(label, lambda _: formula, varies=False)(0)

    def varies(self, column: int) -> bool:
        return not self.averaged.isdisjoint(self.sources[column])

    def column(self, column: int) -> _Written:
        """A step has a row if it is a predictor or several others read it. The rest are inline."""
        if column not in self.cells:
            step = self.steps[column - self.raw]
            inputs = [*map(self.column, step.inputs)]
            self.cells[column] = lambda at: _formula(step, [each(at) for each in inputs])
            if column in self.titles or self.uses[column] > 1:
                named = (self.titles.get(each, "") for each in sorted(self.sources[column]))
                label = self.titles.get(column) or f"From {', '.join(filter(None, named))}"[:100]
                self.cells[column] = self.add(label, self.cells[column], varies=self.varies(column))
        return self.cells[column]

    def each_level(self, place: int, shares: list[float], before: str) -> tuple[_Written, str]:
        """Let an unknown category run through its levels. Gives their weights and the count."""
        title, answer, count = self.titles.get(place, ""), self.cells[place](0), len(shares)
        level = self.cells[place] = self.add(
            f"{title}: level used",
            lambda at: f"IFERROR({answer},MOD(INT({at}/{before}),{count}))",
            varies=True,
        )
        listed = ",".join(map(_number, shares))
        weight = self.add(
            f"{title}: weight",
            lambda at: f"IF(ISERROR({answer}),CHOOSE({level(at)}+1,{listed}),1)",
            varies=True,
        )
        return weight, self.constant("Combinations", f"{before}*IF(ISERROR({answer}),{count},1)")


def _horizons(sheet: _Sheet, equation: Equation, first: str) -> list[str]:
    """The cell of the risk by each horizon, as `IncidenceCurve` gives it."""
    follow_up, curve = equation.model.variables.outcome.follow_up, equation.model.incidence
    if follow_up is None or curve is None or len(follow_up.horizons) == 1:
        return [first]
    held = f"MIN(MAX({first},{_number(RISK_FLOOR)}),1-{_number(RISK_FLOOR)})"
    odds, cells = sheet.constant("Its log-odds", f"LN({held}/(1-{held}))"), {curve.anchor: first}
    places = np.searchsorted(curve.times, follow_up.horizons).tolist()
    for side, bound, end in ((1, "MAX", max(places)), (-1, "MIN", min(places))):
        for at in range(curve.anchor + side, end + side, side):
            line = f"({_number(curve.intercepts[at])}+{_number(curve.slopes[at])}*{odds})"
            label = f"Risk by {follow_up.duration(curve.times[at])}"
            risk = _RISKS[Link.LOGIT].format(line)
            cells[at] = sheet.constant(label, f"{bound}({cells[at - side]},{risk})")
    return [cells[at] for at in places]


def _risk(sheet: _Sheet, equation: Equation) -> _Written:
    terms = [(term, sheet.column(term.column)) for term in equation.terms]
    start = _FIRST_ROW + len(sheet.lines)
    varies = sheet.combinations > 1
    sheet.add("Intercept", lambda _: "1", varies=varies, coefficient=float(equation.intercept[0]))
    for row, (term, value) in enumerate(terms, start=start + 1):
        if not sheet.varies(term.column):
            value = _copied(value, row)
        sheet.add(term.text, value, varies=varies, coefficient=float(term.coefficients[0]))
    end = start + len(terms)

    def total(at: int) -> str:
        letter = get_column_letter(_FIRST_COLUMN + at)
        return f"SUMPRODUCT($B{start}:$B{end},{letter}{start}:{letter}{end})"

    score = sheet.add("Sum", total, varies=varies)
    return sheet.add("Risk", lambda at: _RISKS[equation.link].format(score(at)), varies=varies)


def _copied(formula: _Written, row: int) -> _Written:
    return lambda at: f"${get_column_letter(_FIRST_COLUMN)}{row}" if at else formula(0)


def working_of(equation: Equation, answers: Mapping[int, str]) -> Working:
    """`answers` has the formula of each predictor's coded value, by its place."""
    sheet, weights, count = _Sheet(equation), [], "1"
    for place, formula in answers.items():
        variable = equation.model.variables.predictors[place]
        label = variable.title + (": its place in the list, from 0" if variable.levels else "")
        sheet.cells[place] = _fixed(sheet.constant(label, formula))
    for each in equation.model.marginal:
        weight, count = sheet.each_level(each.place, each.shares.tolist(), count)
        weights.append(weight)
    risk = _risk(sheet, equation)
    first = risk(0)
    if weights:
        part = sheet.add(
            "Weight × risk",
            lambda at: f"IF({at}<{count},{'*'.join(each(at) for each in (*weights, risk))},0)",
            varies=True,
        )
        first = sheet.constant("Average risk", f"SUM({part(0)}:{part(sheet.combinations - 1)})")
    cells = (f"Working!{cell}" for cell in _horizons(sheet, equation, first))
    risks = dict(zip(equation.risks(equation.intercept), cells, strict=True))
    too_many = f"Working!{count}>{MOST_COMBINATIONS}" if weights else "FALSE"
    return Working(sheet.lines, sheet.combinations, risks, too_many)


def _fixed(cell: str) -> _Written:
    return lambda _: cell
