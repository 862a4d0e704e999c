"""What riskglass makes of a file, before any model is fitted."""

import os
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import replace
from html import escape
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
import tomlkit
from pydantic import Field

from riskglass.cohort.build import Intake, admit, build_cohort, guard
from riskglass.cohort.derivation import Derivation
from riskglass.cohort.shape.patients import parted, shaped
from riskglass.core.errors import InputError, quoted
from riskglass.core.files import staged
from riskglass.core.findings import Finding, gravest_first
from riskglass.core.messages import setting
from riskglass.core.questions import Question, QuestionError
from riskglass.core.records import Record
from riskglass.core.schema import Kind
from riskglass.core.table import Action, Table
from riskglass.core.wording import counted
from riskglass.evaluation.sample_size import sample_size_findings
from riskglass.read.sources import Source
from riskglass.spec.file import is_study_file, make_plan, read_study
from riskglass.spec.plan import Plan
from riskglass.spec.shape import with_paths

_OPENING = """\
# The settings of one study. Take the "# " from the start of a line to use it.
# Check your changes:  riskglass inspect study.toml
# Fit the model:       riskglass fit study.toml --out results
"""

# Setting -> what it does, and an example.
_QUESTION: dict[str, tuple[str, Any]] = {
    "data": ("The patient table, from this file's folder.", "patients.csv"),
    "outcome": ("The column to predict.", "COLUMN"),
    "event": ("The outcome's value whose risk is wanted. Not needed for yes/no or 1/0.", "LEVEL"),
    "order": ("The levels of a graded outcome, least severe first.", ["mild", "severe"]),
    "title": ("The report's title.", "My study"),
    "population": ("Who the patients are, for the report.", "Adults at a check-up"),
    "id": ("The column that names patients. A patient's rows stay together.", "COLUMN"),
    "index_date": ("The date of each patient's prediction, for dated tables.", "COLUMN"),
    "site": ("The column that names the clinic or hospital.", "COLUMN"),
    "time": ("The column with the date or year at which each patient was seen.", "COLUMN"),
    "exclude": ("Columns to keep from the model, such as those known only afterwards.", ["COLUMN"]),
    "predictors": ("Or exactly the columns to use, even if a guard would leave one out.", []),
    "ordinary": ("Predictors that only look like a follow-up time or a weight.", ["COLUMN"]),
    "sampling": ('"case-control" if patients were chosen by their outcome.', "cohort"),
    "prevalence": ("For a case-control sample, the population's share with the event.", 0.05),
    "weight": ("The column of a survey's sampling weights.", "COLUMN"),
    "strata": ("The column of a survey's strata.", "COLUMN"),
    "psu": ("The column of a survey's primary sampling units.", "COLUMN"),
    "seed": ("The same data, settings and seed give the same model.", 0),
}

_SECTIONS = {
    "reading": """\
# How the file is read. What is not set here is worked out from the file.
# [reading]
# sheet = "Sheet1"
# encoding = "cp1252"
# separator = ";"
# decimal = ","
""",
    "join": """\
# Another file, matched by id. For a table of tests and dates, also set index_date above.
# [join.labs]
# data = "labs.csv"
# names_from = "test"
# values_from = "result"
# date = "taken"
# take = "last"
""",
    "durations": """\
# An age or a duration from two dates.
# [durations]
# age = { start = "born", end = "admitted", unit = "years" }
""",
    "eligibility": """\
# Who is studied: one entry per criterion, applied in order. Use at_least, above, at_most or
# below for numbers and dates, and keep or exclude for lists of values.
# [[eligibility]]
# column = "age"
# at_least = 18
""",
    "derive": """\
# Columns to compute from the measurements. See: riskglass derive --help
# [derive]
# add = ["bmi"]
""",
    "search": """\
# How many models are tried: quick, standard or thorough.
# [search]
# effort = "standard"
""",
}

_ANSWERED = {"id", "index_date", "redcap", "reshape", "join"}
_COLUMNS = """\
# Each column as it was understood. To correct one, use its [columns] line and those that you
# change. A column can also have label, levels, missing_codes = [999] and plausible = [40, 200].
"""


def study_template(plan: Plan, intake: Intake, *, folder: Path) -> str:
    """The text of a study.toml in `folder`. It holds no value from the table."""
    guarded = intake.guarded
    settings = plan.model_dump(exclude_defaults=True, exclude_none=True)
    settings = with_paths(settings, lambda path: _relative(str(Path(path).resolve()), folder))
    if plan.data is not None:
        settings["data"] = _relative(plan.data, folder)
    if not plan.outcome:
        del settings["outcome"]
    blocks = [_OPENING, f"format = {plan.format}\n"]
    if intake.question:
        blocks.append(_asked(intake.question, settings))
        # An answer adds to these sections from above, which TOML allows only without a heading.
        opened: dict[str, Any] = {
            key: settings.pop(key) for key in ("redcap", "reshape", "join") if key in settings
        }
        blocks += ["".join(f"{line}\n" for line in _dotted(opened))] if opened else []
    for key, (purpose, example) in _QUESTION.items():
        shown = list(guarded.predictors) if key == "predictors" else example
        line = _line(key, settings.pop(key)) if key in settings else f"# {_line(key, shown)}"
        blocks.append(f"# {purpose}\n{line}")
    blocks += [tomlkit.dumps(settings)] if settings else []
    blocks += [text for section, text in _SECTIONS.items() if section not in settings]
    return "\n".join([*blocks, _COLUMNS, *_columns(plan, guarded.table)])


def _asked(question: Question, given: dict[str, Any]) -> str:
    lines = textwrap.wrap(f"{question.text} Use one answer, in place of that setting below.", 96)
    known = set(_dotted({key: given[key] for key in given.keys() & _ANSWERED}))
    for answer in question.answers:
        new = [line for line in _dotted(answer.changes or answer.settings) if line not in known]
        lines += [*textwrap.wrap(answer.label, 96), *new]
    return "".join(f"# {line}\n" for line in lines)


def _dotted(settings: dict[str, Any], section: str = "") -> Iterator[str]:
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from _dotted(value, f"{section}{tomlkit.key(key).as_string()}.")
        else:
            yield section + _line(key, value).strip()


def _columns(plan: Plan, table: Table) -> Iterator[str]:
    left_out = {e.column: e.reason for e in table.ledger if e.action == "column-excluded"}
    for name, variable in table.variables.items():
        if name in plan.columns or name in plan.derive.add or name == plan.outcome:
            continue
        known = {key: getattr(variable, key) for key in ("kind", "unit", "role")}
        lines = [_line(key, value) for key, value in known.items() if value]
        why = f"  # Left out: {left_out[name]}" if name in left_out else ""
        heading = f"[columns.{tomlkit.key(name).as_string()}]{why}\n"
        yield "".join(f"# {line}" for line in (heading, *lines))


def _line(key: str, value: object) -> str:
    return tomlkit.dumps({key: value})


def _relative(data: str, folder: Path) -> str:
    """A path that survives moving the study and its data together."""
    if Path(data).anchor != folder.anchor:
        return data
    return Path(os.path.relpath(data, folder)).as_posix()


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
        return (
            f"{self.source}: {counted(self.rows_read, 'row')}, "
            f"{counted(len(self.columns), 'column')}." + (f" Read with {form}." if form else ""),
            f"A fit would use {counted(self.rows_used, 'row')} from "
            f"{counted(self.patients, 'patient')}, and "
            f"{counted(len(self.predictors), 'predictor')}.",
            f"It would predict the risk of {event} in '{self.outcome}'."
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


def inspect(
    data: Source,
    *,
    outcome: str | None = None,
    event: object = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    **settings: Any,
) -> Inspection:
    """Read a patient table, or the one that a study.toml names, and say what was understood.

    `settings` are those of study.toml. With `out`, also write a commented study.toml to edit.
    An outcome that could not be fitted is reported as a finding, beside the columns.
    """
    if out is not None and not is_study_file(out):
        raise InputError(
            setting("out") + f" is '{out}'. Give it a name that ends in .toml: study.toml."
        )
    source, plan = _study(data, {"outcome": outcome, "event": event, **settings})
    if plan.event is not None and not plan.outcome:
        raise InputError(
            setting("event")
            + " needs "
            + setting("outcome")
            + ", the column in which the event is recorded."
        )
    intake, obstacles, settled = _shaped_if_possible(source, plan)
    # What was worked out of a REDCap export is shown, so that it can be changed.
    plan = plan.model_copy(update={"id": settled.id or plan.id, "redcap": settled.redcap})
    if out is not None:
        target = Path(out)
        with staged(target, overwrite=overwrite) as draft:
            text = study_template(plan, intake, folder=target.resolve().parent)
            draft.write_text(text, encoding="utf-8")
    return _inspection(intake, plan, obstacles)


def _study(data: Source, settings: dict[str, Any]) -> tuple[Source, Plan]:
    if is_study_file(data):
        return read_study(data, defaults={"outcome": ""}, **settings)
    first, _ = parted(data)
    path = Path(first).expanduser().resolve() if isinstance(first, str | Path) else None
    return data, make_plan(**{**settings, "outcome": settings["outcome"] or "", "data": path})


def _shaped_if_possible(source: Source, plan: Plan) -> tuple[Intake, list[Finding], Plan]:
    """While a question about the shape is open, the patients' own table is shown as it is."""
    try:
        table, settled = shaped(source, plan)
    except QuestionError as error:
        bare = Plan(outcome="", reading=plan.reading)
        intake, obstacles = _as_far_as_possible(admit(parted(source)[0], bare), bare)
        return replace(intake, question=error.question), obstacles, plan
    return *_as_far_as_possible(admit(table, settled), settled), settled


def _as_far_as_possible(derivation: Derivation, plan: Plan) -> tuple[Intake, list[Finding]]:
    """What a fit would do, and why it would stop or fall short. Columns are shown either way."""
    intake, obstacles = None, []
    try:
        if plan.outcome:
            intake = guard(derivation, plan)
            size = sample_size_findings(build_cohort(intake, plan).dataset, plan)
            obstacles += [finding for finding in size if finding.severity != "note"]
    except QuestionError as error:
        intake = intake or guard(derivation, plan, with_outcome=False)
        intake = replace(intake, question=error.question)
    except InputError as error:
        obstacles.append(
            Finding(code="cannot-fit", severity="serious", domain="analysis", message=str(error))
        )
    return intake or guard(derivation, plan, with_outcome=False), obstacles


def _inspection(intake: Intake, plan: Plan, obstacles: list[Finding]) -> Inspection:
    table = intake.guarded.table
    outcome = intake.labelled.outcome if intake.labelled else None
    return Inspection(
        source=table.source,
        form=table.form,
        rows_read=table.rows_read,
        rows_used=len(table.frame),
        patients=intake.guarded.table.count_patients(intake.guarded.patient),
        outcome=outcome.name if outcome else None,
        event=outcome.event if outcome else None,
        columns=tuple(_summary(name, intake, plan) for name in table.variables),
        ledger=tuple(LedgerLine(**vars(entry)) for entry in table.ledger),
        findings=gravest_first((*obstacles, *table.findings)),
        question=intake.question,
        plan=plan,
    )


def _summary(name: str, intake: Intake, plan: Plan) -> ColumnSummary:
    table = intake.guarded.table
    variable, column = table.variable(name), table.frame[name]
    if variable.kind == intake.derivation.table.variable(name).kind and name != plan.outcome:
        # As it was read: a level too rare to model is often a slip that the user can correct.
        column = intake.derivation.table.frame[name].loc[column.index]
    reasons = (e.reason for e in table.ledger if e.action == "column-excluded" and e.column == name)
    used = name in intake.guarded.predictors
    shown = column.dropna() if name not in intake.guarded.identifiers else column.iloc[:0]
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
