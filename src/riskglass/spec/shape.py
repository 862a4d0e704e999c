"""[join], [reshape], [redcap] and [durations]: from the files of a study to one row a patient."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from pathlib import PurePath
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, NonNegativeFloat, field_validator, model_validator

from riskglass.spec.data import Reading
from riskglass.spec.section import StudySection

Take = Literal["first", "last", "mean", "lowest", "highest", "count"]
Takes = Take | tuple[Take, ...]
FilePath = Annotated[str, BeforeValidator(lambda it: str(it) if isinstance(it, PurePath) else it)]
OutcomeFrom = Literal["first", "last", "highest"]


def _words(take: object) -> list[object]:
    if not isinstance(take, dict | list | tuple):
        return [take]
    return [w for each in (take.values() if isinstance(take, dict) else take) for w in _words(each)]


class Reshape(StudySection):
    """How the several rows of a patient become one.

    A long table names each test in `names_from`. `take` is what to keep of each test or column,
    or a table of that by name. `days_before` and `days_after` bound `date` around the study's
    index date; `any_time` says that there is no such bound. `outcome_from` settles an outcome
    that differs between a patient's rows.
    """

    names_from: str | None = None
    values_from: str | None = None
    units_from: str | None = None
    date: str | None = None
    days_before: NonNegativeFloat | None = None
    days_after: float | None = None
    any_time: bool = False
    columns: tuple[str, ...] | None = None
    prefix: str = ""
    outcome_from: OutcomeFrom | None = None
    take: Takes | dict[str, Takes] | None = None

    @field_validator("take", mode="before")
    @classmethod
    def _is_a_summary(cls, take: object) -> object:
        if take is not None and (unknown := [w for w in _words(take) if w not in get_args(Take)]):
            raise ValueError(f"'{unknown[0]}' is not one of {', '.join(get_args(Take))}")
        return take

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        bounded = self.days_before is not None or self.days_after is not None
        if self.names_from is None and (self.values_from or self.units_from):
            raise ValueError("give names_from, the column that names each test")
        counting = self.take is None or set(_words(self.take)) <= {"count"}
        if self.names_from and not (self.values_from or counting):
            raise ValueError("give values_from, the column with the results")
        if bounded and (self.date is None or self.any_time):
            raise ValueError("days_before and days_after need date, and no any_time")
        if self.days_before is not None and -self.days_before > (self.days_after or 0):
            raise ValueError("no day lies between days_before and days_after")
        if isinstance(self.take, dict) and self.columns is not None:
            raise ValueError("take names the columns already, so leave columns out")
        if self.take == () or (isinstance(self.take, dict) and () in self.take.values()):
            raise ValueError("take is empty")
        return self


class Join(Reshape):
    """Another table, matched to the patients by their ID.

    Without `data`, it is a `sheet` of the patients' own workbook. `id` is its ID column, if that
    has another name. With `required`, patients who are not in it are excluded. To `id_match`
    "loose", 007 is 7.
    """

    data: FilePath | None = None
    append: tuple[FilePath, ...] = ()
    sheet: str | None = None
    id: str | None = None
    id_match: Literal["exact", "loose"] | None = None
    required: bool = False
    rename: dict[str, str] = {}
    reading: Reading = Reading()


class Redcap(StudySection):
    """A REDCap export. What is left out is worked out from it.

    Predictors come from `events`, earliest first, and the outcome from `outcome_events`.
    `later_fields` were recorded only at other events. `forms` are the repeating ones, by name.
    With `keep_rows`, events and repeats stay rows of their own.
    """

    dictionary: FilePath | None = None
    events: tuple[str, ...] | None = Field(default=None, min_length=1)
    outcome_events: tuple[str, ...] | None = Field(default=None, min_length=1)
    outcome_from: OutcomeFrom | None = None
    later_fields: tuple[str, ...] | None = None
    missing_codes: tuple[str, ...] = ()
    keep_rows: bool = False
    forms: dict[str, Reshape] = {}


class Duration(StudySection):
    """The time from one column of dates to another, such as an age."""

    start: str
    end: str
    unit: Literal["hours", "days", "weeks", "months", "years"]


def with_paths(settings: Mapping[str, Any], change: Callable[[str], str | None]) -> dict[str, Any]:
    """A study's settings with each path of a further file changed, or removed by None.

    >>> with_paths({"join": {"labs": {"data": "labs.csv", "take": "last"}}}, lambda path: None)
    {'join': {'labs': {'take': 'last'}}}
    """
    changed = dict(settings)
    changed |= deepcopy(
        {key: changed[key] for key in ("join", "redcap", "temporal") if key in changed}
    )
    joins = changed.get("join")
    places = [(changed, "append"), (changed.get("redcap"), "dictionary")]
    places.append((changed.get("temporal"), "data"))
    for join in joins.values() if isinstance(joins, dict) else ():
        places += [(join, "data"), (join, "append")]
    for section, key in places:
        paths = section.get(key) if isinstance(section, dict) else None
        if section is None or not isinstance(paths, str | list | tuple):
            continue
        if isinstance(paths, str):
            section[key] = change(paths)
        else:
            moved = [change(path) if isinstance(path, str) else path for path in paths]
            section[key] = [path for path in moved if path is not None]
        if not section[key]:
            del section[key]
    return changed


def without_paths(settings: Mapping[str, Any]) -> dict[str, Any]:
    """A study's settings for a file that is shared, less the paths of further files."""
    return with_paths(settings, lambda path: None)


def paths_in(settings: Mapping[str, Any]) -> list[str]:
    """The further files that a study's settings name."""
    paths: list[str] = []
    with_paths(settings, paths.append)
    return paths
