"""What a column's name says about it."""

import re

from riskglass.clinical.naming import words
from riskglass.clinical.units import unit_called
from riskglass.core.schema import Variable


def vocabulary(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


_SITES = vocabulary(
    "site clinic hospital hosp centre center centro zentrum facility practice institution inst "
    "ward school"
)
_SOURCES = vocabulary("study trial cohort country region registry dataset")
_TIME_UNITS = vocabulary("d day days wk wks week weeks m mo mos month months y yr yrs year years")
_SPANS = vocabulary("time times duration length period len")
_FOLLOWING = vocabulary(
    "followup follow followed fu fup survival surv os pfs dfs rfs efs observation obs censor "
    "censoring censored event death person risk"
)
_FILLERS = vocabulary("up of in at total overall free progression relapse last")
_FOLLOW_UP_NAMES = vocabulary(
    "time futime fuptime survtime stime lenfol tte followup followuptime survival survivaltime "
    "pyears pyrs personyears persontime permthint permthexm rfstime ostime eventtime"
)
_DATES = vocabulary("date dates dt dob dod datum fecha birthdate birthday")
_WEIGHTS = vocabulary("weight weights wt wgt pweight")
_SAMPLES = vocabulary("sample sampling survey svy design")
_STATUSES = vocabulary("event status censor censored")
_ENDPOINTS = vocabulary(
    "event death died outcome relapse recurrence progression failure censor censoring censored "
    "last loss follow followup"
)


def names_a_site(name: str) -> bool:
    """Whether the name is that of a place of care, and not of something like a tumour's site.

    >>> [names_a_site(name) for name in ("Clinic", "study_site_id", "tumour_site")]
    [True, True, False]
    """
    said = set(words(name))
    beside = {"id", "code", "name", "no", "number", "study", "trial", "recruiting"}
    return bool(said & _SITES) and said <= _SITES | beside


def names_a_source(name: str) -> bool:
    """Whether the name is that of a site, a study or the like, which numbers its own patients.

    >>> [names_a_source(name) for name in ("studyID", "Country", "clinic", "study_visit")]
    [True, True, True, False]
    """
    said = set(words(name)) - {"id", "code", "name", "no", "number"}
    return names_a_site(name) or (bool(said) and said <= _SOURCES)


def names_a_duration(name: str) -> bool:
    """Whether the name counts units of time. A single day or month may be a place in the calendar.

    >>> [names_a_duration(name) for name in ("exercise_days", "YearsSmoked", "day_of_week")]
    [True, True, False]
    """
    return any(word in _TIME_UNITS and word.endswith("s") for word in words(name))


def names_a_quantity(name: str) -> bool:
    """Whether the name counts time, or ends with another unit that is no ordinary word.

    >>> [names_a_quantity(name) for name in ("pocket_mm", "DoseMg", "born_in", "hepatitis_g")]
    [True, True, False, False]
    """
    last = "".join(words(name)[1:][-1:])
    is_unit = len(last) > 1 and last not in {"in", "re", *_TIME_UNITS} and unit_called(last)
    return bool(is_unit) or names_a_duration(name)


def names_a_code(name: str) -> bool:
    """Whether a name such as race_id says that the column's numbers are labels."""
    return words(name)[-1:] == ("id",)


def names_a_date(variable: Variable) -> bool:
    return any(_DATES.intersection(said) for said in _said(variable))


def names_a_weight(variable: Variable) -> bool:
    """Whether the heading could be that of a sampling weight. A body's weight passes too."""
    return any(
        (said and set(said) <= _WEIGHTS | _SAMPLES and not set(said) <= _SAMPLES)
        or re.fullmatch(r"(?i)wt[a-z]{3}\w*|[a-z_]*wg?t\d*", variable.name)
        for said in _said(variable)
    )


def names_a_sample(variable: Variable) -> bool:
    """Whether the heading speaks of sampling, as survey_weight and pweight do."""
    return any(_SAMPLES.intersection(said) or "pweight" in said for said in _said(variable))


def survey_part_named(variable: Variable) -> str | None:
    """Either "stratum" or "psu", if the heading says so."""
    heading = " ".join(word for said in _said(variable) for word in said)
    if re.search(r"stra(t|ta|tum|to)?\b", heading):
        return "stratum"
    return "psu" if re.search(r"psu\b|\bcluster\b", heading) else None


def names_a_bare_time(variable: Variable) -> bool:
    """Whether the heading is a time and no more, as years or rtime is, and diabetes_years not."""
    said = words(variable.name)
    bare = bool(said) and set(said) <= _TIME_UNITS | _SPANS and len("".join(said)) > 2
    return bare or bool(re.fullmatch(r"\w{1,3}time|time\w{1,3}", "".join(said)))


def _said(variable: Variable) -> tuple[tuple[str, ...], ...]:
    return words(variable.name), words(variable.label)


def names_follow_up(variable: Variable, outcome: str = "") -> bool:
    """Whether the name or label is that of a time until the outcome or the end of follow-up."""
    return any(_says_follow_up(said, outcome) for said in _said(variable))


def _says_follow_up(said: tuple[str, ...], outcome: str) -> bool:
    unitless = [word for word in said if word not in _TIME_UNITS and word != "in"]
    if "".join(unitless) in _FOLLOW_UP_NAMES:
        return True
    if not set(said) & (_TIME_UNITS | _SPANS):
        return False
    # "dfs" and "os" count only beside a unit of time; "diabetes_years" is a history, not follow-up.
    rest = set(said) - _TIME_UNITS - _SPANS - _FILLERS
    # Time free of a disease is follow-up; the disease's duration is a history.
    rest -= {"disease"} if "free" in said else set()
    if not rest:
        # A bare "duration" or "days" is follow-up only where the outcome is named as a status.
        return bool(set(words(outcome)) & _STATUSES) and not set(said) & {"year", "years"}
    if rest <= _FOLLOWING:
        return True
    ends = _ENDPOINTS | set(words(outcome))
    if rest & {"to", "until", "till"}:
        return bool(rest & ends)
    return "time" in said and rest <= ends
