"""What riskglass makes of a file, before any model is fitted."""

from collections.abc import Sequence
from dataclasses import replace
from html import escape
from pathlib import Path
from typing import Any, Literal, Unpack

import numpy as np
import pandas as pd
from pydantic import Field

from riskglass.cohort.build import ScreenedTable, admit, build_cohort, guard
from riskglass.cohort.derivation import Derivation
from riskglass.cohort.shape.patients import parted, shaped
from riskglass.core.errors import InputError, quoted
from riskglass.core.files import staged
from riskglass.core.findings import Finding, gravest_first
from riskglass.core.messages import setting
from riskglass.core.questions import Question, QuestionError
from riskglass.core.records import Record
from riskglass.core.schema import Kind, Outcome
from riskglass.core.table import Action
from riskglass.core.wording import counted
from riskglass.evaluation.sample_size import sample_size_findings
from riskglass.outcomes.kinds import kind_of
from riskglass.read.sources import Source
from riskglass.spec.file import is_study_file, make_plan, read_study
from riskglass.spec.keywords import StudyKeywords, spelled_out
from riskglass.spec.plan import Plan
from riskglass.study.template import study_template
from riskglass.training.settings import resolve

_LEVELS_SHOWN = 8
# One change to more columns than this is told once, so that it hides no other.
_COLUMNS_TOLD_SINGLY = 3
_ACTIONS = {
    "line-skipped": ("line", "skipped"),
    "row-excluded": ("row", "excluded"),
    "cells-changed": ("cell", "changed"),
    "rows-joined": ("row", "noted"),
}


def _in_full(value: float) -> str:
    """Up to seven significant digits, with no exponent.

    >>> _in_full(1.07e9), _in_full(7 / 60), _in_full(1e-5)
    ('1070000000', '0.1166667', '0.00001')
    """
    return np.format_float_positional(value, precision=7, fractional=False, trim="-")


class ColumnSummary(Record):
    """One column. `levels` counts the rows of each level; `reason` says why it is left out."""

    name: str
    label: str
    kind: Kind
    unit: str
    role: str
    levels: dict[str, int]
    range: tuple[float, float] | tuple[str, str] | None
    missing: int
    use: Literal["outcome", "predictor", "left out"]
    reason: str

    @property
    def values(self) -> str:
        """The levels or the range, in a few words."""
        if self.range is not None:
            low, high = (end if isinstance(end, str) else _in_full(end) for end in self.range)
            return f"{low} to {high} {self.unit}".strip()
        shown = [f"{level} ({rows:,})" for level, rows in self.levels.items()]
        more = len(shown) - _LEVELS_SHOWN
        return ", ".join(shown[:_LEVELS_SHOWN]) + (f" and {more} more" if more > 0 else "")


class LedgerLine(Record):
    """One entry of the ledger, with the lines of the file that it applied to."""

    action: Action
    reason: str
    column: str
    lines: tuple[int, ...]

    @property
    def sentence(self) -> str:
        noun, done = _ACTIONS[self.action]
        where = f" in '{self.column}'" if self.column else ""
        first = ", ".join(map(str, self.lines[:5])) + (", ..." if len(self.lines) > 5 else "")
        lines = f"{'line' if len(self.lines) == 1 else 'lines'} {first}"
        return f"{counted(len(self.lines), noun)} {done}{where}: {self.reason} ({lines})"


def _told(alike: Sequence[LedgerLine]) -> list[str]:
    first = alike[0]
    if len(alike) <= _COLUMNS_TOLD_SINGLY or first.action != "cells-changed":
        return [entry.sentence for entry in alike]
    cells = counted(sum(len(entry.lines) for entry in alike), "cell")
    columns = quoted((entry.column for entry in alike), most=len(alike))
    return [f"{cells} changed in {len(alike)} columns: {first.reason} ({columns})"]


class Inspection(Record):
    """How a file was read, and what a fit would do with each row and column.

    It is for the researcher's own eyes: it holds true extremes, rare levels and line numbers.
    """

    source: str
    form: dict[str, str]
    rows_read: int
    rows_used: int
    patients: int
    outcome: str | None
    event: str | None
    columns: tuple[ColumnSummary, ...]
    ledger: tuple[LedgerLine, ...]
    findings: tuple[Finding, ...]
    question: Question | None = None
    plan: Plan = Field(exclude=True, repr=False)
    target: Outcome | None = Field(default=None, exclude=True, repr=False)

    @property
    def predictors(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns if column.use == "predictor")

    @property
    def summary(self) -> tuple[str, ...]:
        """A few sentences on the file, its patients and the outcome."""
        form = ", ".join(
            f"{key.replace('_', ' ')} {value if value[:1].isalnum() else repr(value)}"
            for key, value in self.form.items()
            if key != "format"
        )
        event = "each level" if self.event is None else f"'{self.event}'"
        by_when = kind_of(self.target).phrases.by_when if self.target else ""
        return (
            f"{self.source}: {counted(self.rows_read, 'row')}, "
            f"{counted(len(self.columns), 'column')}." + (f" Read with {form}." if form else ""),
            f"A fit would use {counted(self.rows_used, 'row')} from "
            f"{counted(self.patients, 'patient')}, and "
            f"{counted(len(self.predictors), 'predictor')}.",
            f"It would predict the risk of {event} in '{self.outcome}'{by_when}."
            if self.outcome
            else "With no usable outcome, no column was checked for giving it away.",
        )

    @property
    def changes(self) -> tuple[str, ...]:
        """The ledger's entries on lines, rows and cells, in words."""
        alike: dict[tuple[Action, str], list[LedgerLine]] = {}
        for entry in self.ledger:
            if entry.action in _ACTIONS:
                alike.setdefault((entry.action, entry.reason), []).append(entry)
        return tuple(sentence for entries in alike.values() for sentence in _told(entries))

    @property
    def asked(self) -> tuple[str, ...]:
        """The question at which a fit would stop, and its answers, line by line."""
        if self.question is None:
            return ()
        return (
            f"A fit would stop to ask: {self.question.text} {self.question.examples}".strip(),
            *self.question.choices,
        )

    def to_frame(self) -> pd.DataFrame:
        """One row for each column of the file."""
        shown = ("label", "kind", "role", "values", "missing", "use", "reason")
        rows = {column.name: [getattr(column, key) for key in shown] for column in self.columns}
        return pd.DataFrame.from_dict(rows, orient="index", columns=shown)

    def __str__(self) -> str:
        findings = (f"{found.severity}: {found.message}" for found in self.findings)
        table = self.to_frame().to_string()
        return "\n".join((*self.summary, table, *self.changes, *findings, *self.asked))

    def _repr_html_(self) -> str:
        findings = [f"{f.severity} ({f.code}): {f.text}" for f in self.findings]
        with pd.option_context("display.max_colwidth", None):
            page = f"<p>{escape(' '.join(self.summary))}</p>{self.to_frame().to_html()}"
        lists = {"Ledger": self.changes, "Findings": findings, "Question": self.asked}
        for title, items in lists.items():
            listed = "".join(f"<li>{escape(item)}</li>" for item in items)
            page += f"<h4>{title}</h4><ul>{listed}</ul>" if items else ""
        return f'<div class="tex2jax_ignore mathjax_ignore">{page}</div>'


@spelled_out
def inspect(
    data: Source,
    *,
    outcome: str | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    **settings: Unpack[StudyKeywords],
) -> Inspection:
    """Say how a table is read, and what a fit would do with it.

    It takes the keys of study.toml. `out` writes a study.toml to edit.

    Returns
    -------
    Inspection
        Print it, or use `.to_frame()` and `.findings`.

    Examples
    --------
    >>> riskglass.inspect("new_patients.csv").rows_read
    10
    """
    if out is not None and not is_study_file(out):
        raise InputError(
            setting("out") + f" is '{out}'. Give it a name that ends in .toml: study.toml."
        )
    source, plan = _study(data, {"outcome": outcome, **settings})
    if plan.event is not None and not plan.outcome:
        raise InputError(
            setting("event")
            + " needs "
            + setting("outcome")
            + ", the column in which the event is recorded."
        )
    screened, obstacles, settled = _shaped_if_possible(source, plan)
    # What was worked out of a REDCap export is shown, so that it can be changed.
    plan = plan.model_copy(update={"id": settled.id or plan.id, "redcap": settled.redcap})
    if out is not None:
        target = Path(out)
        with staged(target, overwrite=overwrite) as draft:
            text = study_template(plan, screened, folder=target.resolve().parent)
            draft.write_text(text, encoding="utf-8")
    return _inspection(screened, plan, obstacles)


def _study(data: Source, settings: dict[str, Any]) -> tuple[Source, Plan]:
    if is_study_file(data):
        return read_study(data, defaults={"outcome": ""}, **settings)
    first, _ = parted(data)
    path = Path(first).expanduser().resolve() if isinstance(first, str | Path) else None
    return data, make_plan(**{**settings, "outcome": settings["outcome"] or "", "data": path})


def _shaped_if_possible(source: Source, plan: Plan) -> tuple[ScreenedTable, list[Finding], Plan]:
    """While a question about the shape is open, the patients' own table is shown as it is."""
    try:
        table, settled = shaped(source, plan)
    except QuestionError as error:
        bare = Plan(outcome="", reading=plan.reading)
        screened, obstacles = _as_far_as_possible(admit(parted(source)[0], bare), bare)
        return replace(screened, question=error.question), obstacles, plan
    return *_as_far_as_possible(admit(table, settled), settled), settled


def _as_far_as_possible(derivation: Derivation, plan: Plan) -> tuple[ScreenedTable, list[Finding]]:
    """What a fit would do, and why it would stop or fall short. Columns are shown either way."""
    screened, obstacles = None, []
    try:
        if plan.outcome:
            screened = guard(derivation, plan)
            dataset = build_cohort(screened, plan).dataset
            size = sample_size_findings(dataset, plan)
            obstacles += [finding for finding in size if finding.severity != "note"]
            resolve(plan, dataset)
    except QuestionError as error:
        screened = screened or guard(derivation, plan, with_outcome=False)
        screened = replace(screened, question=error.question)
    except InputError as error:
        obstacles.append(
            Finding(code="cannot-fit", severity="serious", domain="analysis", message=str(error))
        )
    return screened or guard(derivation, plan, with_outcome=False), obstacles


def _inspection(screened: ScreenedTable, plan: Plan, obstacles: list[Finding]) -> Inspection:
    table = screened.columns.table
    outcome = screened.coded.outcome if screened.coded else None
    return Inspection(
        source=table.source,
        form=table.form,
        rows_read=table.rows_read,
        rows_used=len(table.frame),
        patients=screened.columns.table.count_patients(screened.columns.patient),
        outcome=outcome.name if outcome else None,
        event=outcome.event if outcome else None,
        columns=tuple(_summary(name, screened, plan) for name in table.variables),
        ledger=tuple(LedgerLine(**vars(entry)) for entry in table.ledger),
        findings=gravest_first((*obstacles, *table.findings)),
        question=screened.question,
        plan=plan,
        target=outcome,
    )


def _summary(name: str, screened: ScreenedTable, plan: Plan) -> ColumnSummary:
    table = screened.columns.table
    variable, column = table.variable(name), table.frame[name]
    if variable.kind == screened.derivation.table.variable(name).kind and name != plan.outcome:
        # As it was read: a level too rare to model is often a slip that the user can correct.
        column = screened.derivation.table.frame[name].loc[column.index]
    reasons = (e.reason for e in table.ledger if e.action == "column-excluded" and e.column == name)
    used = name in screened.columns.predictors
    shown = column.dropna() if name not in screened.columns.identifiers else column.iloc[:0]
    counts = shown.value_counts(sort=False) if variable.kind == "categorical" else {}
    return ColumnSummary(
        **variable.model_dump(include={"name", "label", "kind", "unit", "role"}),
        levels={level: rows for level, rows in counts.items() if rows},
        range=_range(shown, variable.kind),
        missing=column.isna().sum(),
        use="outcome" if name == plan.outcome else "predictor" if used else "left out",
        reason="" if used else next(reasons, ""),
    )


def _range(values: pd.Series, kind: Kind) -> tuple[float, float] | tuple[str, str] | None:
    if values.empty or kind not in ("numeric", "date"):
        return None
    if kind == "date":
        return str(values.min().date()), str(values.max().date())
    return float(values.min()), float(values.max())
