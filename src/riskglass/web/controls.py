"""How a page, and an answer of the service, name a setting."""

import json
import re

from riskglass.core.messages import Setting, as_study_line
from riskglass.core.wording import listed
from riskglass.web.forms import STUDY_PAGES

_READING = "under “Reading options”"
_COLUMN = "on the columns page"
_OUTCOME = "on the outcome page"
_REVIEW = "on the review page"
# The controls that templates write out: each one's label, its place, and what to do with a value.
CONTROLS = {
    "reading": ("Reading options", "", ""),
    "reading.sheet": ("Sheet of a workbook", _READING, "choose"),
    "reading.header_line": ("Line with the column names", _READING, "type"),
    "reading.separator": ("Between columns", _READING, "choose"),
    "reading.decimal": ("Decimal mark", _READING, "choose"),
    "reading.day_first": ("03/04/2020 is in", _READING, "choose"),
    "reading.encoding": ("Text encoding", _READING, "type"),
    "columns.label": ("Label", _COLUMN, "type"),
    "columns.kind": ("Kind", _COLUMN, "choose"),
    "columns.unit": ("Unit", _COLUMN, "type"),
    "columns.missing_codes": ("Codes for missing", _COLUMN, "type"),
    "columns.plausible": ("Lowest possible” and “Highest possible", _COLUMN, "type"),
    "outcome": ("Outcome", _OUTCOME, "choose"),
    "event": ("Which value is the event?", _OUTCOME, "choose"),
    "id": ("Patient ID", _OUTCOME, "choose"),
    "derive.map": ("Measurements", _OUTCOME, "choose"),
    "derive.tooth_numbering": ("Tooth numbering", _OUTCOME, "choose"),
    "derive.insulin_cutoff": ("Insulin cut-off", _OUTCOME, "type"),
    "predictors": ("Predictors", _REVIEW, "tick"),
    "exclude": ("Predictors", _REVIEW, "untick"),
    "map": ("Match the columns", "", ""),
    "keep": ("Columns to copy into the results", "", "tick"),
}
# The arguments of a validation that its page offers, and their labels.
USE_CONTROLS = {
    "id": "Patient ID",
    "weight": "Sampling weight",
    "strata": "Strata",
    "psu": "Primary sampling units",
    "sampling": "How the patients were chosen",
    "prevalence": "Prevalence in the population, in %",
    "update": "Recalibrate",
}
_CHOICES = {
    ("columns.kind", "numeric"): "Number",
    ("columns.kind", "categorical"): "Category",
    ("derive.map", "none"): "Not in this table",
}


def as_control(named: Setting) -> str:
    """A setting as a page shows it.

    >>> as_control(Setting(key="exclude", value=("days",)))
    '“Predictors” on the review page (untick “days”)'
    """
    if named.key == "jobs":
        return "`riskglass serve --jobs`"
    if (generated := [_generated(each) for each in named.entries]) and all(generated):
        return listed(generated)
    if named.key not in CONTROLS:
        line = as_study_line(named)
        other = f"{line.removesuffix(' in study.toml')} in “Other settings” on the design page"
        return other if named.in_study else line
    label, where, action = CONTROLS[named.key]
    value, whose = named.value, "" if named.of is None else f"for “{named.of}”"
    if named.key == "map" and value:
        step = f"({_matching_step(str(value).rpartition(':')[2] if ':' in str(value) else '')})"
    elif value is None:
        step = ""
    elif named.key == "derive.map" and ":" in str(value):
        column, _, detail = str(value).partition(":")
        step = f"(choose “{column}”, and beside it give “{detail}”)"
    elif value == ():
        step = "(tick “Every value is real”)"
    else:
        values = value if isinstance(value, tuple) else (str(value),)
        shown = ", ".join(f"“{_CHOICES.get((named.key, each), each)}”" for each in values)
        step = f"({action} {shown})"
    return " ".join(filter(None, (f"“{label}”", whose, where, step)))


def _matching_step(detail: str) -> str:
    """What to do on the page for this end of a --map."""
    steps = {
        "": "choose its column",
        "UNIT": "choose its unit",
        "*FACTOR": "choose “Multiply by a factor”",
        "*1": "choose the model’s own unit, or “Use the numbers as they are”",
        "CODE=missing": "choose “It has codes for missing”",
    }
    unit = f"choose the unit “{'inches' if detail == 'in' else detail}”"
    return steps.get(detail, "say what each value means" if "=" in detail else unit)


def as_control_of_use(named: Setting) -> str:
    """The same for a run that uses a model, whose settings are all on one page.

    >>> as_control_of_use(Setting(key="map", of="waist", value="WC:in"))
    '“Match the columns” for “waist” (choose the unit “inches”)'
    """
    if named.key in USE_CONTROLS:
        return f"“{USE_CONTROLS[named.key]}” under “Sampling and recalibration”"
    return as_control(named)


def _generated(named: Setting) -> str:
    """A setting in one of the generated forms, or nothing if it is in none."""
    path = re.sub(r"^join\.[^.]+\.", "join.*.", named.key)
    for page, groups in STUDY_PAGES.items():
        for group in groups:
            if path == group.rows:
                return f"“{group.title}” on the {page} page"
            for control in (each for each in group.controls if group.path(each) == path):
                values = named.value if isinstance(named.value, tuple) else [named.value]
                given = [
                    f"{100 * each:g}" if control.percent and isinstance(each, float) else str(each)
                    for each in values
                    if each is not None and each is not True
                ]
                shown = ", ".join(f"“{control.words.get(each, each)}”" for each in given)
                where = f"“{control.label}” under “{group.title}” on the {page} page"
                return f"{where} (give {shown})" if shown else where
    return ""


def as_field(named: Setting) -> str:
    """A setting as a request to the service gives it.

    >>> print(as_field(Setting(key="map", of="height", value="height:in")))
    "map": {"height": "height:in"}
    """
    if named.key != "map":
        return as_study_line(named)
    return f'"map": {json.dumps({named.of: named.value})}' if named.of else '"map"'
