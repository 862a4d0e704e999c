"""A commented study.toml, written from an inspection for its user to edit."""

import os
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tomlkit

from riskglass.cohort.build import ScreenedTable
from riskglass.core.questions import Question
from riskglass.core.table import Table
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


def study_template(plan: Plan, screened: ScreenedTable, *, folder: Path) -> str:
    """The text of a study.toml in `folder`. It holds no value from the table."""
    columns = screened.columns
    settings = plan.model_dump(exclude_defaults=True, exclude_none=True)
    settings = with_paths(settings, lambda path: _relative(str(Path(path).resolve()), folder))
    if plan.data is not None:
        settings["data"] = _relative(plan.data, folder)
    if not plan.outcome:
        del settings["outcome"]
    blocks = [_OPENING, f"format = {plan.format}\n"]
    if screened.question:
        blocks.append(_asked(screened.question, settings))
        # An answer adds to these sections from above, which TOML allows only without a heading.
        opened: dict[str, Any] = {
            key: settings.pop(key) for key in ("redcap", "reshape", "join") if key in settings
        }
        blocks += ["".join(f"{line}\n" for line in _dotted(opened))] if opened else []
    for key, (purpose, example) in _QUESTION.items():
        shown = list(columns.predictors) if key == "predictors" else example
        line = _line(key, settings.pop(key)) if key in settings else f"# {_line(key, shown)}"
        blocks.append(f"# {purpose}\n{line}")
    blocks += [tomlkit.dumps(settings)] if settings else []
    blocks += [text for section, text in _SECTIONS.items() if section not in settings]
    return "\n".join([*blocks, _COLUMNS, *_columns(plan, columns.table)])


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
