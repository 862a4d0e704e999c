"""Columns that name a record instead of describing it, and which of them name patients."""

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from riskglass.clinical.naming import words
from riskglass.cohort.identity.likeness import Ranks, intraclass_correlations, pairs_within
from riskglass.cohort.names import names_a_site, names_a_source, vocabulary
from riskglass.core.records import Flags, Floats, Ints
from riskglass.core.table import Table

Naming = Literal["patient", "record", "set", "row", "personal", "site", "code"]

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
_TITLE_OR_EMAIL = re.compile(
    r"(dr|dra|prof|mr|mrs|ms|miss|mme|herr|frau|sr|sra)\.? \w|\S+@\S+\.", re.IGNORECASE
)
# What diagnoses, treatments and places of care are called, and people are not.
_TERM = re.compile(
    r"(itis|osis|a?emia|noma|phoma|pathy|pathie|ectomy|plasty|ology|algia|tension|pneumoni\w|"
    r"diabetes|asthma|cancer|disease|disorder|syndrome|failure|infection|fracture|injury|pain|"
    r"mab|statin|pril|olol|cillin|mycin|azole|hospital|clinic|centre|center|klinik|klinikum)\b",
    re.IGNORECASE,
)
_PARTICLES = vocabulary("al bin binti da de del den der di do dos du el la le ten ter van von y")


@dataclass(frozen=True)
class Identifier:
    """`names` says what the column's values stand for. A set is of patients who were matched."""

    column: str
    names: Naming

    @property
    def groups_rows(self) -> bool:
        return self.names in ("patient", "record", "set")


def find_identifiers(
    table: Table, columns: Collection[str], *, given: str | None = None
) -> list[Identifier]:
    """The identifiers among `columns`. `given` is the column that the user says names patients."""
    unrepeated = ~table.frame.duplicated().to_numpy()
    ranks = Ranks.of(table, table.variables)
    found, alike = [], {}
    for name in columns:
        variable, column = table.variable(name), table.frame[name].dropna()
        if variable.kind == "date" or column.nunique() < 3:
            continue
        if variable.kind == "numeric" and (variable.role or variable.unit):
            continue
        naming = _by_name(name, column) or _by_name(variable.label, column)
        if naming is not None or _may_be_a_code(column):
            alike[name] = _likeness(table, ranks, name, unrepeated)
            if naming != "record" and _are_people(table, name, alike[name], named=naming):
                naming = "patient"
        if naming is None and variable.kind == "numeric":
            numbers = table.coded(name)[unrepeated]
            naming = "row" if _is_serial(numbers[~np.isnan(numbers)]) else None
        elif naming is None and not variable.role and _holds_names(name, column):
            naming = "personal"
        if naming is not None:
            found.append(Identifier(name, naming))
    return _beside_each_other(table, found, alike, given)


def naming_results(
    table: Table, written: Mapping[str, NDArray[Any]], *, given: str | None
) -> list[str]:
    """Which of these columns, each with its cells as `written`, say whose a result is.

    A needless column costs little there, so a heading is believed even in a table of one row.
    Codes, row numbers and personal details serve only where nothing better does.
    """
    found = {each.column: each.names for each in find_identifiers(table, written, given=given)}
    for name, cells in written.items():
        variable, values = table.variable(name), table.frame[name].dropna().drop_duplicates()
        if name in found or variable.kind == "date" or variable.unit:
            continue
        if naming := _by_name(name, values) or _by_name(variable.label, values):
            found[name] = naming
        elif _one_code_each(pd.Series(cells[cells != ""], dtype=str), variable.kind == "numeric"):
            found[name] = "code"

    def of(*kinds: Naming) -> list[str]:
        return [name for name in written if found.get(name) in kinds]

    best = [*filter(None, [given]), *of("patient", "record")]
    codes = [name for name in of("code") if table.frame[name].nunique() > len(table.frame) / 2]
    return best or codes or of("personal") or of("row")


def _one_code_each(texts: pd.Series, numeric: bool) -> bool:
    """Whether the rows have different values such as P17, 0042 or 5830172."""
    if not numeric:
        coded = texts.str.fullmatch(r"[\w-]*\d[\w/-]*") & ~texts.str.fullmatch(r"\d+/\d+")
    elif texts.str.fullmatch(r"\d+").all():
        long = texts.str.len().min() >= 5 and not texts.str.endswith("0").all()
        coded = texts.str.match(r"0\d") | long
    else:
        return False
    return bool(texts.nunique() > 0.9 * len(texts) and coded.mean() > (0 if numeric else 0.8))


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


def _may_be_a_code(column: pd.Series) -> bool:
    """Text, or whole numbers that are not spread as a measurement is."""
    if column.nunique() < 10:
        return False
    if not pd.api.types.is_float_dtype(column):
        return True
    values = np.sort(column.unique())
    if values[0] < 0 or (values % 1 != 0).any():
        return False
    # Few measurements have five significant digits.
    if (np.median(values) >= 1e4 and (values % 10 != 0).any()) or column.is_monotonic_increasing:
        return True
    if np.mean(np.diff(values) == 1) > 0.8:
        return bool(np.ptp(values) > 2 * len(values) or _bell_shape(column.to_numpy()) < 0.3)
    if values[0] > 10 and values[-1] < 120:
        return False  # The ages of a few patients differ as codes do.
    return _bell_shape(values) < 1 / len(values)


def _bell_shape(values: Floats) -> float:
    """The mean log likelihood of a normal or log-normal spread, less that of an even one."""
    logs = np.log(values + 1)
    spread = min(values.std(), logs.std() * np.exp(logs.mean()))
    return float(np.log(np.ptp(values) / (spread * np.sqrt(2 * np.pi * np.e))))


def _is_long_number(values: Floats) -> bool:
    """Numbers of one length, five digits or more, as record systems hand out."""
    same_width = len(f"{values.min():.0f}") == len(f"{values.max():.0f}")
    return bool(values.min() >= 1e4 and same_width and (values % 10 != 0).any())


def _likeness(table: Table, ranks: Ranks, name: str, unrepeated: Flags) -> pd.DataFrame:
    """For each other column, how `alike` the rows of one value are, and if it is `measured`."""
    codes = np.where(unrepeated, pd.factorize(table.frame[name], sort=True)[0], -1)
    (first, second), neighbours = pairs_within(codes), None
    if table.variable(name).kind == "numeric" and len(first):
        steps = np.diff(codes)
        if np.isin(steps, (0, 1)).mean() > 0.95 and (steps == 1).sum() > 1.5 * codes.max():
            # The numbering starts again, so only a run of one number can be one patient's.
            runs = pairs_within(np.append(0, np.cumsum(steps != 0)))
            first, second = runs if len(runs[0]) else (first, second)
        # Rows with the same weight are alike, but so are rows with the next weight up.
        holder = np.zeros(codes.max() + 2, dtype=np.int64)
        holder[codes] = np.arange(len(codes))
        neighbours = holder[np.where(codes[first] > 0, codes[first] - 1, 1)]
    alike = intraclass_correlations(ranks, first, second, neighbours)
    found = pd.DataFrame({"alike": alike, "measured": ranks.measured}, index=ranks.names)
    return found.drop(index=name, errors="ignore").dropna()


def _are_people(table: Table, name: str, likeness: pd.DataFrame, *, named: Naming | None) -> bool:
    """Whether the rows of each value agree as one person's do, and as no site's or diagnosis's."""
    roles = [table.variable(other).role for other in likeness.index]
    sex, age = (likeness.alike[[role == each for role in roles]].max() for each in ("sex", "age"))
    sizes = table.frame[name].value_counts().loc[lambda counts: counts > 0]
    if sex < 0.8 or age < 0.3 or sizes.max() > 50 * sizes.median():
        return False
    traits = likeness[likeness.alike >= 0.4]
    # A diagnosis also fixes its description and its chapter, but no number and nobody's sex.
    answers = len(traits) >= max(4, 2 * len(likeness) / 3) and sizes.max() <= 5 * sizes.median()
    personal = bool(traits.measured.any() or sex >= 0.8 or answers)
    if len(sizes) <= MOST_CATEGORIES or sizes.median() > 30 or named == "site":
        # A site has its own size and region, and a stratum its own age and sex.
        most = traits.measured.sum() >= max(2, likeness.measured.sum() / 2)
        personal = most or (len(sizes) > MOST_CATEGORIES and sex >= 0.8 and age >= 0.8)
    # The log of the factor by which the traits narrow a row down. One alone is never enough.
    information = -np.log1p(-traits.alike.clip(upper=0.9)).sum()
    return bool(personal and (information >= 2.5 or age >= 0.95) and traits.alike.max() >= 0.7)


def _beside_each_other(
    table: Table, found: Sequence[Identifier], alike: dict[str, pd.DataFrame], given: str | None
) -> list[Identifier]:
    """Where several columns group the rows, tell the patient from sets and from measurements."""
    columns = {name: table.frame[name].dropna() for name in (given, *alike) if name is not None}
    names = [name for name in (given, *(each.column for each in found)) if name is not None]
    distinct = {name: table.frame[name].nunique() for name in names}
    said = {name: _by_name(name, column) for name, column in columns.items()}
    people = [each.column for each in found if each.names == "patient"]
    repeating = [name for name in people if distinct[name] < len(columns[name])]
    settled = []
    for each in found:
        name = each.column
        finer = [other for other in names if distinct[other] > distinct[name]]
        if not (each.groups_rows and finer) or said[name] == "patient":
            settled.append(each)
        elif given in finer or (each.names == "patient" and set(finer) & set(repeating)):
            # Several patients share each value: a surname, or a number measured once for each.
            visits = any(distinct[other] < table.frame[other].count() for other in finer)
            if said[name] or _is_handed_out(columns[name]) or not visits:
                settled.append(replace(each, names="set"))
        else:
            measured = alike[name].drop(index=names, errors="ignore").query("measured").alike
            # Matched patients share an age, but few other measurements.
            strangers = (measured > 0.65).sum() <= len(measured) / 2
            shown = any(
                said.get(other) == "patient" or _refers_to(table.frame[name], table.frame[other])
                for other in finer
            )
            settled.append(replace(each, names="set") if strangers and shown else each)
    return settled


def _is_handed_out(column: pd.Series) -> bool:
    if not pd.api.types.is_float_dtype(column):
        return True
    values = np.sort(column.unique())
    return _is_long_number(values) or bool(np.mean(np.diff(values) == 1) > 0.9)


def _refers_to(column: pd.Series, other: pd.Series) -> bool:
    """Whether groups carry the number of one of their rows, as controls carry their case's."""
    return bool((column.astype(object) == other.astype(object)).sum() >= column.nunique() / 10 + 5)


def _holds_names(name: str, column: pd.Series) -> bool:
    """Whether text is written as people's names are. In doubt, many proper nouns are names."""
    said = words(name)
    texts = pd.Series(column.unique()[:2000]).astype(str)
    if texts.str.match(_TITLE_OR_EMAIL).mean() > 0.5 or set(said) & (
        _PERSONAL - {"address", "phone"}
    ):
        return True
    if names_a_source(name) or sum(bool(_TERM.search(text)) for text in texts) > len(texts) / 10:
        return False
    parts = [
        [w for w in re.split(r"[\s,.'\u2019-]+", t) if w and w not in _PARTICLES] for t in texts
    ]
    lengths = [len(p) for p in parts if len(p) <= 4 and all(map(_is_proper_noun, p))]
    if len(texts) > 50 and texts.str.islower().all() and texts.str.isalpha().all():
        return True
    fewest = 8 if lengths and min(lengths) >= 2 else MOST_CATEGORIES + 1
    return len(lengths) >= max(fewest, 0.9 * len(texts))


def _is_proper_noun(word: str) -> bool:
    """Letters with a capital first, or of a script that has none."""
    letters = all(unicodedata.category(letter)[0] in "LM" for letter in word)
    return letters and not word[0].islower()


def _is_serial(numbers: Floats) -> bool:
    """Whether whole numbers were handed out one to a row, which no measurement is."""
    if len(numbers) < MOST_CATEGORIES or (numbers % 1 != 0).any():
        return False
    values, counts = np.unique(numbers, return_counts=True)
    steps = np.diff(numbers)
    # A count may start again. Ages at yearly visits count up too, but from far above 1.
    counts_up = (steps == 1).mean() > 0.9 and (values[0] <= 1 or values[-1] > 120)
    if (steps > 0).all() or (counts_up and len(values) >= len(numbers) / 4):
        return True
    ties = int((counts * (counts - 1) // 2).sum())
    # A measurement has half as many tied pairs as it has pairs one apart, two apart, and so on.
    for reach in (5, 50) if _is_long_number(values) else (5,):
        near = np.searchsorted(values, values + reach, side="right") - np.arange(len(values)) - 1
        expected = near.sum() / (2 * reach)
        if expected >= 12 and ties <= expected / 50:
            return True
    return bool(values[0] >= 1e7 and ties == 0 and _is_long_number(values))


def codes_in_text(table: Table) -> set[str]:
    """Columns of text whose values, such as ZQ0001, may be people's numbers."""
    texts = [name for name, each in table.variables.items() if each.kind != "numeric"]
    values = {name: pd.Series(table.frame[name].dropna().unique()) for name in texts}
    return {
        name
        for name, own in values.items()
        if len(own) > max(MOST_CATEGORIES, table.frame[name].count() / 3)
        and own[:2000].astype(str).str.fullmatch(r"[^\W\d_]\S*\d\S*").mean() > 0.8
    }
