"""The scales of a nomogram: what each value of a predictor adds, and the risk for each total.

A nomogram's unit is a hundredth of the widest ruler. It is not called a point, which is the unit
of a points score.
"""

import math
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise, product

import numpy as np
from matplotlib.ticker import MaxNLocator

from riskglass.core.records import Floats
from riskglass.model.equation import Equation, EquationInput, EquationTerm

NOT_KNOWN = "not known"
# In units: a turn or a step smaller than this could not be read off paper.
_UNSEEN = 0.5
_MOST_CONDITIONS = 12
# On the scale of the sum: how far reading between two lines of an interaction may be out.
_BETWEEN_LINES = 0.02
_RISKS = (
    0.5, 0.1, 0.9, 0.01, 0.99, 0.3, 0.7, 0.05, 0.95, 0.001, 0.2, 0.8, 0.02, 0.4, 0.6, 0.005, 0.15,
    0.03, 0.002, 0.07, 0.98,
)  # fmt: skip
_LOWEST, _HIGHEST = 0.001, 0.99


@dataclass(frozen=True)
class Mark:
    """`step` is the largest round number that the `value` is a multiple of."""

    label: str
    at: float
    value: float = math.nan
    step: float = math.inf


@dataclass(frozen=True)
class Ruler:
    """One line. `when` names the other predictors' values that it holds for.

    The marks of a `continuous` ruler come most wanted first, and some may be left out.
    """

    title: str
    marks: tuple[Mark, ...]
    continuous: bool
    when: str = ""


@dataclass(frozen=True)
class Scales:
    """One number is read from each of the `blocks`. The `risks` share the ends of `totals`."""

    blocks: tuple[tuple[Ruler, ...], ...]
    totals: tuple[float, float]
    risks: tuple[Ruler, ...]


def round_values(low: float, high: float, count: int, *, whole: bool = False) -> list[float]:
    locator = MaxNLocator(count, steps=[1, 2, 5, 10], integer=whole)
    ticks = (float(f"{tick:.10g}") for tick in locator.tick_values(low, high))
    return [tick for tick in ticks if low <= tick <= high]


def _figure(value: float) -> str:
    return f"{value:z,.10g}".replace("-", "−")


def _grid(each: EquationInput, equation: Equation) -> Floats:
    """A predictor's levels, or round values that come close to any cut-off from both sides."""
    if each.levels or each.span is None:
        return np.arange(len(each.levels), dtype=float)
    (low, high), whole = each.span, not (each.variable.decimals or each.derived_from)
    values = [low, high, *round_values(low, high, 400, whole=whole)]
    tests = (step for step in equation.steps if step.operation in ("less", "equal"))
    cuts = {cut for step in tests for cut in step.constants}
    # The limit of "x > 50" is a column of its own.
    cuts |= {step.constants[0] for step in equation.steps if step.constants and not step.inputs}
    cuts = {cut for cut in cuts if low <= cut <= high}
    near = [cut + side * 1e-9 * (high - low) for cut in cuts for side in (-1, 0, 1)]
    return np.unique(np.clip([*values, *near], low, high))


def _inputs(equation: Equation, names: Collection[str]) -> list[EquationInput]:
    """The first lies along the ruler: a number, or else the category with the most levels."""
    inputs = (each for each in equation.inputs if each.variable.name in names)
    return sorted(inputs, key=lambda each: -(len(each.levels) or math.inf))


def _groups(equation: Equation) -> list[list[EquationTerm]]:
    """The terms that share a ruler: an interaction's, with those of the predictor along it."""
    groups: dict[frozenset[str], list[EquationTerm]] = {}
    for term in sorted(equation.terms, key=lambda term: -len(term.predictors)):
        names = frozenset(term.predictors)
        along = _inputs(equation, names)[0]
        hosts = (each for each in groups if each >= names and _inputs(equation, each)[0] is along)
        groups.setdefault(next(hosts, names), []).append(term)
    return list(groups.values())


@dataclass(frozen=True)
class _Trace:
    """What a predictor adds at each of its `values`, and when it is `missing`, if that differs."""

    along: EquationInput
    when: str
    values: Floats
    added: Floats
    missing: float | None

    @property
    def ends(self) -> list[float]:
        return [
            self.added.min(),
            self.added.max(),
            *([] if self.missing is None else [self.missing]),
        ]


def _conditions(
    each: EquationInput,
    inputs: list[EquationInput],
    added: Callable[[Mapping[int, Floats]], Floats],
) -> list[tuple[str, float]]:
    """Every level, or enough round values that a patient can be read between two of them."""
    title = each.variable.title
    if each.levels or each.span is None:
        return [(f"{title} = {level}", at) for at, level in enumerate(each.levels)]
    low, high = each.span
    even = round_values(low, high, 10, whole=not each.variable.decimals)
    short = [float(f"{x:.1g}") for x in np.linspace(low, high, 400)]
    values = np.unique(np.clip([low, high, *even, *short], low, high))
    rest = {o.column: o.span or range(len(o.levels)) for o in inputs if o is not each}
    curves = [
        added(
            {each.column: values}
            | {at: np.full(len(values), float(x)) for at, x in zip(rest, corner, strict=True)}
        )
        for corner in product(*rest.values())
    ]
    chosen = np.isin(values, [low, high, even[len(even) // 2] if even else low])
    while True:
        errors = [np.abs(np.interp(values, values[chosen], y[chosen]) - y) for y in curves]
        worst = np.nan_to_num(errors).max(axis=0)
        if worst.max() < _BETWEEN_LINES:
            return [(f"{title} = {_figure(x)}", x) for x in values[chosen].tolist()]
        chosen[worst.argmax()] = True


def _traces(equation: Equation, terms: list[EquationTerm]) -> list[_Trace]:
    """One predictor lies along the ruler, and there is a line for each value of the others."""
    along, *others = inputs = _inputs(equation, terms[0].predictors)
    values, coefficients = _grid(along, equation), [term.coefficients[0] for term in terms]

    def added(given: Mapping[int, Floats]) -> Floats:
        return np.asarray(equation.values(given, terms) @ coefficients)

    traces = []
    for condition in product(*(_conditions(each, inputs, added) for each in others)):
        given = {along.column: np.r_[values, np.nan]}
        for other, (_, value) in zip(others, condition, strict=True):
            given[other.column] = np.full(len(values) + 1, float(value))
        own = added(given)
        known, when = np.isfinite(own[:-1]), ", ".join(text for text, _ in condition)
        missing = float(own[-1]) if along.flagged and np.isfinite(own[-1]) else None
        traces.append(_Trace(along, when, values[known], own[:-1][known], missing))
    return traces


def _turns(at: Floats) -> list[int]:
    """The ends, and the places where the curve turns back by enough to be seen."""
    turns, extreme, direction = [0], 0, 0.0
    for place in range(1, len(at)):
        moved = at[place] - at[extreme]
        if direction * moved > 0:
            extreme = place
        elif abs(moved) > _UNSEEN:
            turns += [extreme] if direction else []
            direction, extreme = np.sign(moved), place
    return [*turns, len(at) - 1]


def _stretches(values: Floats, at: Floats) -> Iterator[tuple[Floats, Floats]]:
    """The parts of a curve that neither turn nor jump."""
    close = np.diff(values) < 1e-8 * np.ptp(values)
    jumps = np.flatnonzero(close & (np.abs(np.diff(at)) > _UNSEEN)) + 1
    for x, y in zip(np.split(values, jumps), np.split(at, jumps), strict=True):
        yield from ((x[a : b + 1], y[a : b + 1]) for a, b in pairwise(_turns(y)))


def _label(value: float, span: float) -> str:
    """A value that only comes close to a cut-off is named as above or below it."""
    near = round(value, 6 - math.floor(math.log10(span)))
    if 1e-10 * span < abs(value - near) < 1e-8 * span:
        return f"{'<' if value < near else '>'}{_figure(near)}"
    return _figure(value)


def _marks(x: Floats, at: Floats, span: float) -> tuple[Mark, ...]:
    """Both ends, and then ever less round values. A flat end is one mark."""
    start = int(np.flatnonzero(np.abs(at - at[0]) > 1e-9)[0]) - 1
    stop = int(np.flatnonzero(np.abs(at - at[-1]) > 1e-9)[-1]) + 1

    def end(a: int, b: int, place: int) -> Mark:
        label = _label(x[place], span)
        if x[b] - x[a] > 1e-8 * span:
            label = f"{_label(x[a], span)} to {_label(x[b], span)}"
        return Mark(label, at[place], x[place])

    inner = dict(zip(x[start + 1 : stop].tolist(), at[start + 1 : stop].tolist(), strict=True))
    # Multiples of each power of ten and of its half, from the whole span down.
    top, values, wanted = math.ceil(math.log10(span)), np.array([*inner]), dict[float, float]()
    for step in (part * 10.0**power for power in range(top, top - 5, -1) for part in (1, 0.5)):
        for value in values[np.isclose(values / step, np.round(values / step), 1e-13, 0)].tolist():
            wanted.setdefault(value, step)
    marks = (Mark(_figure(value), inner[value], value, step) for value, step in wanted.items())
    return (end(0, start, start), end(stop, len(x) - 1, stop), *marks)


def _rulers(trace: _Trace, least: float, unit: float) -> Iterator[Ruler]:
    along, at, bands = trace.along, (trace.added - least) / unit, []
    blank = Ruler(along.variable.title_with_unit, (), continuous=False, when=trace.when)
    if along.levels:
        bands = [Mark(along.levels[int(x)], y, x) for x, y in zip(trace.values, at, strict=True)]
    else:
        span = float(np.ptp(trace.values)) or 1.0
        for x, y in _stretches(trace.values, at):
            if np.ptp(y) > _UNSEEN:
                yield replace(blank, marks=_marks(x, y, span), continuous=True)
            else:
                ends = dict.fromkeys([_label(x[0], span), _label(x[-1], span)])
                bands.append(Mark(" to ".join(ends), float(y.mean()), x[-1]))
    if trace.missing is not None:
        bands.append(Mark(NOT_KNOWN, (trace.missing - least) / unit))
    if bands:
        yield replace(blank, marks=tuple(bands))


def _risk_rulers(risks: Mapping[str, Floats], totals: Floats) -> Iterator[Ruler]:
    for name, risk in risks.items():
        wanted = [each for each in _RISKS if risk[0] <= each <= risk[-1]]
        if len(wanted) < 6:
            wanted = [each for each in round_values(risk[0], risk[-1], 10) if 0 < each < 1]
        marks = (Mark(f"{100 * r:.4g}%", float(np.interp(r, risk, totals)), r) for r in wanted)
        yield Ruler(name, tuple(marks), continuous=True)


def scales_of(equation: Equation) -> Scales | None:
    """None unless there is one risk, every number has a range, and the interactions are few."""
    ranged = all(each.span or each.levels for each in equation.inputs)
    if not (equation.by_hand and ranged):
        return None
    groups = [_traces(equation, terms) for terms in _groups(equation)]
    if any(len(own) > _MOST_CONDITIONS or not all(len(t.values) for t in own) for own in groups):
        return None
    ends = [np.array([end for trace in own for end in trace.ends]) for own in groups]
    if not (unit := max(map(np.ptp, ends)) / 100):
        return None
    blocks = tuple(
        tuple(ruler for trace in own for ruler in _rulers(trace, added.min(), unit))
        for own, added in sorted(zip(groups, ends, strict=True), key=lambda pair: -np.ptp(pair[1]))
    )
    totals = np.linspace(0, sum(map(np.ptp, ends)) / unit, 4001)
    risks = equation.risks(equation.intercept[0] + sum(map(np.min, ends)) + unit * totals)
    # Totals at which every risk is as good as none or certain would only squeeze the scale.
    every = np.array([*risks.values()])
    seen = totals[(every.max(axis=0) > 0.9 * _LOWEST) & (every.min(axis=0) < 1.001 * _HIGHEST)]
    seen = seen if len(seen) > 40 else totals
    low, high = 10 * math.floor(seen[0] / 10), 10 * math.ceil(seen[-1] / 10 - 1e-9)
    within = (totals >= low) & (totals <= high)
    shown = {name: risk[within] for name, risk in risks.items()}
    return Scales(blocks, (low, high), tuple(_risk_rulers(shown, totals[within])))
