"""study.toml: every setting of a study, to edit by hand and to replay."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeGuard

import tomlkit
from pydantic import BaseModel

from riskglass.core.errors import InputError
from riskglass.spec.plan import Plan
from riskglass.spec.procedure import Search
from riskglass.spec.section import validated
from riskglass.spec.shape import with_paths

FORMAT = Plan.model_fields["format"].default
# Far above any real study, and reached at once by a data file given in its place.
LARGEST_FILE = 5_000_000


def read_plan(path: Path, *, defaults: Mapping[str, Any] | None = None, **overrides: Any) -> Plan:
    """The plan in a study.toml, with `data` resolved against the file's folder.

    `overrides` that are not None replace the file's settings, key by key within a section.
    `defaults` stand in for settings that the file lacks.
    """
    settings = read_settings(path)
    version = settings.get("format", FORMAT)
    if isinstance(version, int) and version > FORMAT:
        raise InputError(
            f"{path} has format = {version}, from a newer riskglass; this one reads format "
            f"{FORMAT}. Upgrade riskglass."
        )

    def in_full(data: str) -> str:
        return str((path.parent / Path(data).expanduser()).resolve())

    settings = with_paths(settings, in_full)
    variants = settings.get("variants")
    for part in (settings, *(variants if isinstance(variants, list) else ())):
        if isinstance(part, dict) and isinstance(part.get("data"), str):
            part["data"] = in_full(part["data"])
    for key, value in overrides.items():
        if isinstance(value, BaseModel):
            value = value.model_dump(exclude_unset=True)
        if isinstance(value, dict) and isinstance(settings.get(key), dict):
            if key == "join":
                value = {name: settings[key].get(name, {}) | dict(value[name]) for name in value}
            if key == "search":
                _forget_what_followed(settings, value)
            settings[key] |= value
        elif value is not None:
            settings[key] = value
    return validated(Plan, {**(defaults or {}), **settings}, where=f"In {path}: ")


def is_study_file(data: object) -> TypeGuard[str | Path]:
    return isinstance(data, str | Path) and Path(data).suffix.casefold() == ".toml"


def read_study(path: str | Path, **overrides: Any) -> tuple[Path, Plan]:
    """The table that a study.toml names, and its plan as `read_plan` gives it."""
    plan = read_plan(Path(path), **overrides)
    if plan.data is None:
        raise InputError(f'{path} names no table. Add a line such as data = "patients.csv".')
    return Path(plan.data), plan


def _forget_what_followed(settings: dict[str, Any], asked: Mapping[str, Any]) -> None:
    """A run's file holds what its effort and budget led to, which must not outvote new ones."""
    search, validation = settings["search"], settings.get("validation", {})
    changed = {key for key, value in asked.items() if value != search.get(key)}
    if changed:
        search.pop("finished", None)
    raced = isinstance(validation, dict) and validation.get("tuning") == "race"
    if raced and Search.model_construct(**{key: asked[key] for key in changed}).against_a_race:
        validation["tuning"] = "split"
    if "effort" in changed:
        thorough = search.get("effort") == "thorough"
        for section, key in ((search, "trials"), (validation, "instability")):
            if isinstance(section, dict) and (thorough or section.get(key) == 0):
                section.pop(key, None)


def make_plan(**settings: Any) -> Plan:
    """A plan from Python values. A setting that is None takes its default.

    >>> make_plan(outcome="mets", event=1, seed=None).event
    '1'
    """
    given = {key: value for key, value in settings.items() if value is not None}
    if isinstance(given.get("data"), Path):
        given["data"] = str(given["data"])
    return validated(Plan, given)


def plan_text(plan: Plan) -> str:
    """The plan as TOML, with every setting that has a value. Reading it gives the same plan."""
    settings = plan.model_dump(exclude_none=True)
    # Written as empty, these would clash with the sections that a user adds later.
    optional = ("append", "added", "join", "durations", "columns", "eligibility", "variants")
    unused = [key for key in optional if not settings[key]]
    settings |= plan.model_dump(include={"redcap", "reshape", "join"}, exclude_defaults=True)
    return tomlkit.dumps({key: value for key, value in settings.items() if key not in unused})


def read_settings(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise InputError(f"{path} is too large to be a study file (over 5 MB).")
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"Could not read {path}: {error.strerror or error}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from error
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Text goes in straight quotes, as in "
            "outcome = \"mets\", and a path with backslashes in single ones: 'C:\\data\\my.csv'."
        ) from error
