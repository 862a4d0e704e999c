"""A definition applied to a table."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from riskglass.clinical import mets
from riskglass.clinical.answers import QUESTIONS
from riskglass.clinical.chart import EXAMPLES, Chart, read_chart
from riskglass.clinical.declarations import Source
from riskglass.clinical.definition import ChartRule, Definition
from riskglass.clinical.diet import DII
from riskglass.clinical.formula import Column
from riskglass.clinical.measurements import MEASUREMENTS
from riskglass.clinical.patient import Patient
from riskglass.clinical.sources import Sources
from riskglass.core.errors import InputError
from riskglass.core.records import Floats
from riskglass.core.schema import Variable
from riskglass.core.settings.clinical import Derive
from riskglass.core.table import Table
from riskglass.core.transforms import Graph, compute_columns

_BATCH = 16_384
_FEWEST_FOR_QUARTILE = 20


@dataclass(frozen=True)
class Derived:
    """A column to derive, called `name`, and where its inputs are."""

    name: str
    definition: Definition
    sources: Mapping[str, Source]
    chart: Chart | None = None
    insulin_cutoff: float | None = None

    @property
    def columns(self) -> tuple[str, ...]:
        """Every column that it reads."""
        charted = self.chart.columns if self.chart else ()
        return (*self._role_columns, *charted)

    @property
    def _role_columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(c for source in self.sources.values() for c in source.columns))

    @property
    def variable(self) -> Variable:
        definition = self.definition
        return Variable(
            name=self.name,
            kind="categorical" if definition.levels else "numeric",
            label=definition.title,
            unit=definition.unit,
            role=definition.name if definition.name in MEASUREMENTS else "",
            levels=definition.levels,
            decimals=0 if definition.levels else definition.decimals,
        )

    def record(self, graph: Graph, variables: Sequence[Variable]) -> int:
        """Add the formula's steps to a graph over `variables`, and return its column."""
        return self._formula(Patient(graph, variables, self.sources, self.insulin_cutoff)).place

    def values(self, table: Table) -> Floats:
        """A number, or a level's position, for each row."""
        rule = self.definition.formula
        if not isinstance(rule, ChartRule):
            return self.evaluate(table, self._formula)
        assert self.chart is not None
        others = {role: self._role_values(table, role) for role in self.sources}
        return np.where(self.in_population(table), rule.compute(self.chart, others), np.nan)

    def in_population(self, table: Table) -> Floats:
        """0 for a row whose age is outside the definition's, else 1."""
        return self.evaluate(table, self._of_age)

    def evaluate(self, table: Table, formula: Callable[[Patient], Column]) -> Floats:
        """Any formula over the same roles, by the steps that a model would store."""
        names = self._role_columns
        graph = Graph(len(names))
        variables = [table.variable(name) for name in names]
        place = formula(Patient(graph, variables, self.sources, self.insulin_cutoff)).place
        raw = np.empty((len(table.frame), len(names)))
        for position, name in enumerate(names):
            raw[:, position] = np.nan if table.frame[name].isna().all() else table.for_cutoffs(name)
        batches = np.array_split(raw, len(raw) // _BATCH + 1)
        return np.concatenate(
            [compute_columns(rows, graph.steps)[:, place].copy() for rows in batches]
        )

    def _formula(self, p: Patient) -> Column:
        formula = self.definition.formula
        assert not isinstance(formula, ChartRule)
        return formula(p).only_if(self._of_age(p)) if self.definition.ages else formula(p)

    def _of_age(self, p: Patient) -> Column:
        if self.definition.ages is None or not p.has("age"):
            return Column(p.graph, constant=1)
        age, (youngest, limit) = p.measure("age", "years"), self.definition.ages
        inside = age >= youngest if np.isinf(limit) else (age >= youngest) & (age < limit)
        return inside.certain if "age" in self.definition.needs else inside.possible

    def _role_values(self, table: Table, role: str) -> Floats:
        if role in QUESTIONS:
            return self.evaluate(table, lambda p: p.answer(role).number)
        return self.evaluate(table, lambda p: p.measure(role, MEASUREMENTS[role].units[0].name))


def bind(name: str, definition: Definition, sources: Sources, settings: Derive) -> Derived:
    """Find everything that a definition reads, or say what is missing."""
    table = sources.table
    derived = Derived(name, definition, sources.for_definition(definition))
    if isinstance(rule := definition.formula, ChartRule):
        measures = (*rule.measures, *rule.optional)
        chart = read_chart(table, measures, settings.tooth_numbering, sources.yes_or_no)
        if lacking := [EXAMPLES[m] for m in rule.measures if m not in chart.values]:
            raise InputError(f"{name} needs {'; and '.join(lacking)}. {table.source} has none.")
        return replace(derived, chart=chart)
    if not derived.columns:
        example = "diet_fiber" if definition is DII else definition.needs[0]
        raise InputError(
            f"No column of {table.source} was recognised as an input of {name}. "
            f"Name each as in --map {example}=COLUMN."
        )
    if definition is mets.EGIR:
        cutoff = settings.insulin_cutoff or _upper_quartile(derived, table)
        return replace(derived, insulin_cutoff=cutoff)
    return derived


def _upper_quartile(derived: Derived, table: Table) -> float:
    """Of fasting insulin, among those without diabetes."""
    insulin = derived.evaluate(
        table, lambda p: p.recorded("insulin").values.only_if((~mets.has_diabetes(p)).certain)
    )
    insulin = insulin[~np.isnan(insulin)]
    if len(insulin) < _FEWEST_FOR_QUARTILE:
        raise InputError(
            f"{derived.name} needs the upper quartile of insulin in people without diabetes, and "
            f"{table.source} has too few of them. Give it with --insulin-cutoff, or with "
            "insulin_cutoff under [derive]."
        )
    return float(f"{np.quantile(insulin, 0.75):.6g}")
