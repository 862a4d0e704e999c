"""Arithmetic and logic that record their steps instead of computing.

A formula is ordinary Python over these types. What it leaves behind is a list of steps, which is
stored in the model and evaluated by `core.transforms.compute_columns`.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import TypeAlias

from riskglass.core.transforms import Graph, Operation

Operand: TypeAlias = "Column | float"

# A value this close to a cut-off is on it: 5.6 stored in single precision is 5.5999999.
_TOLERANCE = 2e-7


@dataclass(frozen=True)
class Column:
    """A number for each patient: `constant` plus a weighted sum of the graph's columns.

    Sums stay unrecorded until something else needs them, so a long one is a single step.

    >>> graph = Graph(variables=2)
    >>> weight, height = Column.at(graph, 0), Column.at(graph, 1)
    >>> (weight / (height / 100) ** 2).place, [step.operation for step in graph.steps]
    (4, ['linear', 'power', 'divide'])
    """

    graph: Graph
    terms: tuple[tuple[int, float], ...] = ()
    constant: float = 0.0

    @staticmethod
    def at(graph: Graph, place: int) -> "Column":
        return Column(graph, ((place, 1.0),))

    @staticmethod
    def unknown(graph: Graph) -> "Column":
        return Column.at(graph, graph.add("divide", constants=(0.0, 0.0)))

    @property
    def place(self) -> int:
        """The column of the graph that holds it."""
        if len(self.terms) == 1 and self.terms[0][1] == 1 and self.constant == 0:
            return self.terms[0][0]
        places, weights = [term[0] for term in self.terms], [term[1] for term in self.terms]
        return self.graph.add("linear", places, (self.constant, *weights))

    def step(self, operation: Operation, *operands: Operand) -> "Column":
        """An operation on this column and further operands."""
        columns = [self, *operands]
        constants: list[float] = []
        while not isinstance(last := columns[-1], Column):
            constants.insert(0, last)
            columns.pop()
        places = [self._lifted(column).place for column in columns]
        return Column.at(self.graph, self.graph.add(operation, places, constants))

    def _lifted(self, other: Operand) -> "Column":
        return other if isinstance(other, Column) else Column(self.graph, constant=other)

    def __add__(self, other: Operand) -> "Column":
        added = self._lifted(other)
        return Column(self.graph, self.terms + added.terms, self.constant + added.constant)

    def __mul__(self, other: Operand) -> "Column":
        if isinstance(other, Column):
            return self.step("multiply", other)
        terms = tuple((place, weight * other) for place, weight in self.terms)
        return Column(self.graph, terms, self.constant * other)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> "Column":
        return self * -1

    def __sub__(self, other: Operand) -> "Column":
        return self + -other

    def __rsub__(self, other: float) -> "Column":
        return -self + other

    def __truediv__(self, other: Operand) -> "Column":
        return self.step("divide", other) if isinstance(other, Column) else self * (1 / other)

    def __rtruediv__(self, other: float) -> "Column":
        return other * self**-1

    def __pow__(self, exponent: float) -> "Column":
        return self.step("power", exponent)

    def __abs__(self) -> "Column":
        return self.step("abs")

    def __lt__(self, limit: Operand) -> "Truth":
        if isinstance(limit, Column):
            return Truth.of(self.step("less", limit * (1 - _TOLERANCE)))
        return Truth.of(self.step("less", limit - abs(limit) * _TOLERANCE))

    def __gt__(self, limit: float) -> "Truth":
        return -self < -limit if limit == 0 else ~(self < limit + 2 * abs(limit) * _TOLERANCE)

    def __ge__(self, limit: Operand) -> "Truth":
        return ~(self < limit)

    def equals(self, other: Operand) -> "Column":
        """1 or 0; missing where either is."""
        return self.step("equal", other)

    def otherwise(self, other: Operand) -> "Column":
        """The other value where this one is missing."""
        return self.step("fill", other)

    def between(self, low: float, high: float) -> "Column":
        """A value beyond a limit becomes that limit."""
        return self.step("maximum", low).step("minimum", high)

    def only_if(self, valid: "Column") -> "Column":
        """Missing where `valid` is 0 or missing, since a division by zero is."""
        return self / valid


def log(column: Column) -> Column:
    return column.step("log")


def exp(column: Column) -> Column:
    return column.step("exp")


def maximum(first: Column, second: Operand) -> Column:
    return first.step("maximum", second)


def minimum(first: Column, second: Operand) -> Column:
    return first.step("minimum", second)


def total(columns: Iterable[Column]) -> Column:
    return reduce(Column.__add__, columns)


def mean_of_present(columns: Sequence[Column]) -> Column:
    if len(columns) == 1:
        return columns[0]
    present = total(1 - column.step("missing") for column in columns)
    return total(column.otherwise(0) for column in columns) / present


@dataclass(frozen=True)
class Truth:
    """Yes, no or not known, held as 1, 0 and ½. Then "or" is a maximum and "and" a minimum."""

    degree: Column

    @staticmethod
    def of(column: Column) -> "Truth":
        """From 1, 0 or missing."""
        return Truth(column.otherwise(0.5))

    def __or__(self, other: "Truth") -> "Truth":
        if not other.degree.terms and other.degree.constant == 0:
            return self
        return Truth(maximum(self.degree, other.degree))

    def __and__(self, other: "Truth") -> "Truth":
        return Truth(minimum(self.degree, other.degree))

    def __invert__(self) -> "Truth":
        return Truth(1 - self.degree)

    def __bool__(self) -> bool:
        raise TypeError("a Truth differs from patient to patient: use &, | and ~")

    @property
    def certain(self) -> Column:
        """1 where it is known to hold, else 0."""
        return self.degree.equals(1)

    @property
    def possible(self) -> Column:
        """0 where it is known not to hold, else 1."""
        return 1 - self.degree.equals(0)

    @property
    def number(self) -> Column:
        """1, 0 or missing."""
        return self.degree.only_if(1 - self.degree.equals(0.5))

    def pick(self, yes: Operand, no: Operand) -> Column:
        """One value or the other; missing where it is not known which."""
        return self.number.step("where", yes, no)

    def choose(self, yes: "Truth", no: "Truth") -> "Truth":
        """One truth or the other. Where it is not known which, they must agree."""
        return (self & yes) | (~self & no) | (yes & no)


def at_least(count: int, *criteria: Truth) -> Truth:
    """Yes once enough criteria are met, and no once too few can be."""
    met = total(criterion.certain for criterion in criteria) >= count
    can_be = total(criterion.possible for criterion in criteria) >= count
    return Truth((met.degree + can_be.degree) / 2)
