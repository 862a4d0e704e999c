"""Columns that name a record instead of describing it, and which of them name patients."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from riskglass.checks.names import names_a_site, vocabulary
from riskglass.clinical.naming import words
from riskglass.core.records import Floats, Ints
from riskglass.core.table import Table

Naming = Literal["patient", "record", "row", "personal", "site", "code"]

# A column with no more values than this is a category, unless its name says "patient".
MOST_CATEGORIES = 20

_IDS = vocabulary("id ids identifier ident uid uuid guid")
_NUMBERS = vocabulary("no nr num number # code key ref n nummer numero")
_PATIENTS = vocabulary(
    "patient subject subj participant respondent paciente pasien pesakit proband patienten"
)
# These need an "id" beside them: alone, pt is a prothrombin time and resp a respiratory rate.
_PERSONS = _PATIENTS | vocabulary("pat pt person resp individual child member mother client donor")
_PERSON_IDS = vocabulary(
    "pid mrn seqn ssn nhi nric eid iid subjid usubjid ptid patid patno ptno patientid subjectid "
    "personid participantid respid nhsnumber nhsno medicalrecordnumber medicalrecordno "
    "socialsecuritynumber patientname fullname name"
)
_RECORDS = vocabulary(
    "record rec case chart study sample specimen visit encounter admission accession file folder "
    "registration reg serial unique screening enrolment enrollment randomisation randomization "
    "stay episode national"
)
_ROWS = vocabulary(
    "row rows rowid rowname rownames rownum rownumber rowno unnamed idx index indexlevel sno slno "
    "srno serial seq obs no nr # recordid caseid studyid"
)
_PERSONAL = vocabulary(
    "surname firstname lastname forename givenname familyname initials email emailaddress phone "
    "phonenumber telephone mobilenumber address streetaddress homeaddress postcode zipcode"
)


@dataclass(frozen=True)
class Identifier:
    """`names` says what the column's values stand for. Only patients and records group rows."""

    column: str
    names: Naming

    @property
    def groups_rows(self) -> bool:
        return self.names in ("patient", "record")


def find_identifiers(table: Table, columns: Collection[str]) -> list[Identifier]:
    """The identifiers among `columns`, judged by name and values together."""
    unrepeated = ~table.frame.duplicated().to_numpy()
    found = []
    for name in columns:
        variable, column = table.variable(name), table.frame[name].dropna()
        if variable.kind == "date" or column.nunique() < 3:
            continue
        if variable.kind == "numeric" and (variable.role or variable.unit):
            continue
        naming = _by_name(name, column) or _by_name(variable.label, column)
        if naming in (None, "code") and _follows_people(table, name, named=naming is not None):
            naming = "patient"
        if naming in (None, "code", "site") and _has_one_sex_each(table, name, named=bool(naming)):
            naming = "patient"
        if naming is None and variable.kind == "numeric":
            numbers = table.coded(name)[unrepeated]
            naming = "row" if _is_serial(numbers[~np.isnan(numbers)]) else None
        if naming is not None:
            found.append(Identifier(name, naming))
    return found


def row_groups(column: pd.Series) -> Ints:
    """A number for each value; a row with no value is a group of its own."""
    codes: Ints = pd.factorize(column)[0].astype(np.int64)
    absent = codes < 0
    codes[absent] = codes.max(initial=-1) + 1 + np.arange(absent.sum())
    return codes


def _by_name(name: str, column: pd.Series) -> Naming | None:
    said = [word for word in words(name) if not word.isdigit()]
    if not said:
        return None
    joined, rest = "".join(said), set(said) - _IDS - _NUMBERS
    distinct = column.nunique()
    many = distinct > MOST_CATEGORIES or distinct == len(column)
    mostly_distinct = many and distinct >= len(column) / 4
    numeric = pd.api.types.is_float_dtype(column)
    has_id = bool({said[0], said[-1]} & _IDS)
    # "number of visits" is a count; "visit number" and "no. patient" are not.
    has_number = said[-1] in _NUMBERS or (said[0] in _NUMBERS and rest <= _PATIENTS)
    if joined in _PERSONAL and (many or not numeric):
        return "personal"
    if numeric and not has_id and (column % 1 != 0).any():
        return None
    if (rest and rest <= _PATIENTS) or joined in _PERSON_IDS or (has_id and not rest):
        fewest = 5 if rest and (has_id or has_number) else 10
        return "patient" if many or distinct >= fewest else None
    if joined in _ROWS and mostly_distinct:
        return "record" if joined.endswith("id") else "row"
    if not (many and rest and (has_id or has_number)):
        return None
    if joined in ("hospitalnumber", "hospitalno") and mostly_distinct:
        return "patient"
    if names_a_site(name):
        return "site"
    if rest <= _PERSONS | _RECORDS and (rest & _PERSONS or distinct >= len(column) / 10):
        return "patient" if rest & _PERSONS else "record"
    return "code" if has_id else None


def _follows_people(table: Table, name: str, *, named: bool) -> bool:
    """Whether a code's rows agree on several other columns, as one person's age and sex do."""
    column = table.frame[name].dropna()
    distinct = column.nunique()
    if names_a_site(name) or distinct <= MOST_CATEGORIES:
        return False
    if not 1.1 <= len(column) / distinct <= 30:
        return False
    if not named and not _is_serial_code(column):
        return False
    traits = _traits(table, name)
    # A diagnosis also fixes its description and its chapter, but no number and nobody's sex.
    personal = any(
        v.kind in ("numeric", "date") or v.role == "sex" for v in map(table.variable, traits)
    )
    return personal and len(traits) >= 2 and math.prod(traits.values()) < 0.05


def _has_one_sex_each(table: Table, name: str, *, named: bool) -> bool:
    """Whether each code has one sex and another trait, which no site or measurement has."""
    column = table.frame[name].dropna()
    distinct = column.nunique()
    sexes = [other for other, variable in table.variables.items() if variable.role == "sex"]
    if not sexes or distinct <= MOST_CATEGORIES or len(column) < 1.5 * distinct:
        return False
    if not (named or _is_long_number(column)) or not _traits(table, name, among=sexes):
        return False
    return len(_traits(table, name)) >= 2


def _is_long_number(column: pd.Series) -> bool:
    """Whole numbers of one length, five digits or more, as record systems hand out."""
    if not pd.api.types.is_float_dtype(column) or (column % 1 != 0).any() or column.min() < 1e4:
        return False
    return len(f"{column.min():.0f}") == len(f"{column.max():.0f}")


def _traits(table: Table, name: str, *, among: Sequence[str] | None = None) -> dict[str, float]:
    """The columns on which a code's rows agree, each with the chance that two rows would."""
    groups = row_groups(table.frame[name])
    order = np.argsort(groups, kind="stable")
    paired = groups[order][1:] == groups[order][:-1]
    traits = {}
    for other in among or table.frame.columns.drop(name):
        codes = pd.factorize(table.frame[other], use_na_sentinel=False)[0][order]
        by_chance = float(((np.bincount(codes) / len(codes)) ** 2).sum())
        if by_chance < 0.7 and (codes[1:] == codes[:-1])[paired].mean() >= 0.95:
            traits[other] = by_chance
    return traits


def _is_serial_code(column: pd.Series) -> bool:
    """Codes such as P001, or whole numbers that count up through the file a few rows at a time."""
    if not pd.api.types.is_float_dtype(column):
        written = pd.Series(column.unique()).astype(str)
        return bool(written.str.fullmatch(r"\S*\d{2}\S*").all())
    steps = np.diff(column.to_numpy())
    return bool(column.iloc[0] in (0, 1) and np.isin(steps, (0, 1)).all())


def _is_serial(numbers: Floats) -> bool:
    """Whether whole numbers were handed out one to a row, which no measurement is."""
    if len(numbers) < MOST_CATEGORIES or (numbers % 1 != 0).any():
        return False
    values, counts = np.unique(numbers, return_counts=True)
    steps = np.diff(numbers)
    if (steps > 0).all() or ((steps == 1).mean() > 0.9 and len(values) >= len(numbers) / 4):
        return True
    ties = int((counts * (counts - 1) // 2).sum())
    # A measurement has half as many tied pairs as it has pairs one apart, two apart, and so on.
    near = np.searchsorted(values, values + 5, side="right") - np.arange(len(values)) - 1
    expected = near.sum() / 10
    if expected >= 12 and ties <= expected / 50:
        return True
    same_width = values[0] >= 1e7 and len(f"{values[0]:.0f}") == len(f"{values[-1]:.0f}")
    return bool(same_width and ties == 0 and (values % 10 != 0).any())
