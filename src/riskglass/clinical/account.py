"""What the user is told about a derived column: its inputs, its gaps and its limits."""

from collections.abc import Iterator

import numpy as np

from riskglass.clinical.answers import QUESTIONS
from riskglass.clinical.declarations import BLANK, Source
from riskglass.clinical.derived import Derived
from riskglass.clinical.diet import DII
from riskglass.clinical.recognition import ADULT, years_of_age
from riskglass.clinical.sources import Sources
from riskglass.core.errors import quoted
from riskglass.core.findings import Finding, Severity
from riskglass.core.records import Floats
from riskglass.core.wording import counted


def account_of(derived: Derived, values: Floats, sources: Sources) -> Iterator[Finding]:
    def finding(code: str, severity: Severity, message: str, remedy: str = "") -> Finding:
        return Finding(
            code=code,
            severity=severity,
            domain="predictors",
            columns=(derived.name,),
            message=message,
            remedy=remedy,
        )

    definition, table = derived.definition, sources.table
    yield finding("derived", "note", " ".join(filter(None, _inputs(derived))))
    if absent := [role for role in definition.optional if role not in derived.sources]:
        message = f"'{derived.name}' was derived without {', '.join(absent)}: no column was found."
        if definition is DII:
            message = f"'{derived.name}' rests on {len(derived.sources)} of 45 food parameters."
        elif any(role in QUESTIONS for role in absent):
            message += " A treatment or condition with no column counts as no."
        remedy = f"If the file has them, name them as in --map {absent[0]}=COLUMN."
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
        remedy = "Leave them out, or use mets_idf_children."
        yield finding("adult-definition", "warning", message, remedy)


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
                    f"An empty cell of {quoted(source.columns)} counts as not known. "
                    f"If it means no, say so: --map {role}={mapped}"
                )
    return ""
