"""A definition applied to a table, and what the user is told about the new column."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from riskglass.clinical import mets
from riskglass.clinical.answers import QUESTIONS
from riskglass.clinical.chart import EXAMPLES, Chart, read_chart
from riskglass.clinical.declarations import BLANK, Source
from riskglass.clinical.definition import ChartRule, Definition
from riskglass.clinical.formula import Column
from riskglass.clinical.indices import DII
from riskglass.clinical.measurements import MEASUREMENTS
from riskglass.clinical.patient import Patient
from riskglass.clinical.recognition import ADULT, years_of_age
from riskglass.clinical.sources import Sources
from riskglass.core.errors import InputError, quoted
from riskglass.core.findings import Finding, Severity, column_finding
from riskglass.core.messages import setting
from riskglass.core.records import Floats
from riskglass.core.schema import Variable
from riskglass.core.table import Table
from riskglass.core.transforms import Graph, compute_columns
from riskglass.core.wording import counted
from riskglass.spec.data import Derive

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
            f"No column of {table.source} was recognised as an input of {name}. Name each with "
            + setting("derive.map", "COLUMN", of=example)
            + "."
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
            f"{table.source} has too few of them. Give it with "
            + setting("derive.insulin_cutoff")
            + "."
        )
    return float(f"{np.quantile(insulin, 0.75):.6g}")


def account_of(derived: Derived, values: Floats, sources: Sources) -> Iterator[Finding]:
    def finding(code: str, severity: Severity, message: str, remedy: str = "") -> Finding:
        return column_finding(code, [derived.name], message, remedy, severity=severity)

    definition, table = derived.definition, sources.table
    yield finding("derived", "note", " ".join(filter(None, _inputs(derived))))
    if absent := [role for role in definition.optional if role not in derived.sources]:
        message = f"'{derived.name}' was derived without {', '.join(absent)}: no column was found."
        if definition is DII:
            message = f"'{derived.name}' rests on {len(derived.sources)} of 45 food parameters."
        elif any(role in QUESTIONS for role in absent):
            message += " A treatment or condition with no column counts as no."
        remedy = (
            "If the file has them, name them with "
            + setting("derive.map", "COLUMN", of=absent[0])
            + "."
        )
        yield finding("roles-absent", "note", message, remedy)
    if empty := int(np.isnan(values).sum()):
        outside = int((derived.in_population(table) == 0).sum())
        message = f"'{derived.name}' is empty in {empty:,} of {counted(len(values), 'row')}"
        message += ", where inputs are missing or it does not apply."
        if outside:
            message += f" Of these, {outside:,} are outside the ages that it covers."
        severity: Severity = "warning" if empty > 0.1 * len(values) else "note"
        yield finding("derived-empty", severity, message, _about_blanks(derived, values, sources))
    minors = (years_of_age(table, sources.found) < ADULT) & ~np.isnan(values)
    if definition.for_adults and minors.any():
        message = f"'{derived.name}' has adult cut-offs, and was given to "
        message += f"{counted(int(minors.sum()), 'row')} with an age under {ADULT}."
        advice = "Leave them out, or use mets_idf_children."
        yield finding("adult-definition", "warning", message, advice)


def _inputs(derived: Derived) -> Iterator[str]:
    inputs = [_described(source) for source in derived.sources.values()]
    if chart := derived.chart:
        system = "FDI" if chart.numbering == "fdi" else "Universal"
        columns = counted(len(chart.columns), "chart column")
        inputs.insert(0, f"{columns} in {system} numbering ({', '.join(chart.values)})")
    yield f"'{derived.name}': {derived.definition.title}. Inputs: {'; '.join(inputs)}."
    if chart and chart.unassessed:
        yield f"Codes such as 99 in {counted(chart.unassessed, 'cell')} were read as not assessed."
    if derived.insulin_cutoff is not None:
        unit = derived.sources["insulin"].unit
        yield f"Insulin is high above {derived.insulin_cutoff:g} {unit}."
    if unused := [role for role in derived.definition.on_request if role not in derived.sources]:
        yield f"Used only when mapped: {', '.join(unused)}."
    yield derived.definition.caveat


def _described(source: Source) -> str:
    if not source.columns:
        return f"{source.role} = none"
    joined = "any of " if source.role in QUESTIONS else "mean of "
    text = f"{source.role} = {joined * (len(source.columns) > 1)}{quoted(source.columns)}"
    if source.role not in QUESTIONS:
        return f"{text} in {source.unit}" if source.unit else text
    answers = QUESTIONS[source.role].answers
    readings = [
        f"{cell} is {'unknown' if said is None else answers[said]}"
        for cell, said in source.coding.items()
        if said is None
        or cell.casefold() not in (answers[said], str(int(said)) * (answers[0] == "no"))
    ]
    return f"{text} ({', '.join(readings)})" if readings else text


def _about_blanks(derived: Derived, values: Floats, sources: Sources) -> str:
    """Questionnaires skip the question about treatment for those without the condition."""
    for role, source in derived.sources.items():
        if role in QUESTIONS and role != "sex" and source.columns and BLANK not in source.coding:
            blank = sources.table.frame[list(source.columns)].isna().any(axis="columns")
            if (blank.to_numpy() & np.isnan(values)).any():
                words = {True: "yes", False: "no", None: "unknown"}
                coding = [f"{cell}={words[said]}" for cell, said in source.coding.items()]
                stated = coding if any(map(str.isdecimal, source.coding)) else []
                mapped = f"{'+'.join(source.columns)}:{','.join([*stated, 'blank=no'])}"
                return (
                    f"An empty cell of {quoted(source.columns)} counts as not known. If it means "
                    "no, use " + setting("derive.map", mapped, of=role) + "."
                )
    return ""
