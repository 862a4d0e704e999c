"""[[variants]]: other procedures to set beside the main one."""

from typing import Any

from pydantic import Field

from riskglass.core.settings.eligibility import Criterion
from riskglass.core.settings.section import Level, Section

_REPLACED = ("outcome", "event", "order", "id", "predictors")
_MERGED = ("columns", "derive", "search", "steps", "validation")
_PROCEDURE = ("seed", "search", "steps", "threshold", "validation")


class Variant(Section):
    """A name, and what differs from the study. Variants of one `group` share a table.

    `exclude` and `eligibility` add to the study's, and a section changes only the keys that it
    names. With other `data`, only the study's procedure carries over. `by` fits one model for
    each level of a column.
    """

    name: str = Field(min_length=1)
    group: str = "Variants"
    by: str | None = None
    data: str | None = None
    outcome: str | None = None
    event: Level | None = None
    order: tuple[Level, ...] | None = None
    id: str | None = None
    predictors: tuple[str, ...] | None = None
    exclude: tuple[str, ...] | None = None
    eligibility: tuple[Criterion, ...] | None = None
    columns: dict[str, Any] | None = None
    derive: dict[str, Any] | None = None
    search: dict[str, Any] | None = None
    steps: dict[str, Any] | None = None
    threshold: dict[str, Any] | None = None
    validation: dict[str, Any] | None = None

    def applied_to(self, study: dict[str, Any]) -> dict[str, Any]:
        """The study's settings, as the user gave them, with this variant's changes."""
        own = self.model_dump(exclude_none=True)
        settings = dict(study)
        if self.data is not None:
            settings = {key: study[key] for key in _PROCEDURE if key in study} | {"data": self.data}
        if self.outcome is not None:
            settings = _without(settings, "event", "order")
            # The study's outcome must not slip in among the predictors of another.
            if self.data is None and self.outcome != study["outcome"]:
                settings["exclude"] = (*settings.get("exclude", ()), study["outcome"])
        settings |= {key: own[key] for key in (*_REPLACED, "threshold") if key in own}
        for key in (key for key in _MERGED if key in own):
            settings[key] = _merged(settings.get(key, {}), own[key])
        settings["eligibility"] = (*settings.get("eligibility", ()), *own.get("eligibility", ()))
        return _with_exclusions(settings, self.exclude or ())


def _without(settings: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if key not in keys}


# A setting that only qualifies another lapses when a variant changes that one.
_QUALIFIERS = {
    "ensemble": ("margin",),
    "metric": ("margin",),
    "effort": ("trials",),
    "selection": ("blocks", "selector"),
    "scheme": ("repeats", "holdout", "tuning"),
    "repeats": ("tuning",),
}


def _merged(study: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    changed = [key for key in _QUALIFIERS if key in own and own[key] != study.get(key)]
    kept = _without(study, *(name for key in changed for name in _QUALIFIERS[key]))
    if "metric" in changed and kept.get("ensemble") == "stack":
        del kept["ensemble"]
    grids, learners = kept.get("grids", {}), own.get("learners")
    if isinstance(learners, list | tuple):
        grids = {name: grid for name, grid in grids.items() if name in learners}
    if "grids" in kept and isinstance(own.get("grids", {}), dict):
        return kept | own | {"grids": grids | own.get("grids", {})}
    return kept | own


def _with_exclusions(settings: dict[str, Any], excluded: tuple[str, ...]) -> dict[str, Any]:
    named = settings.get("predictors")
    if named is not None:
        settings["predictors"] = named = tuple(n for n in named if n not in excluded)
    used = {settings.get("outcome"), *(named or ())}
    inherited = [name for name in settings.get("exclude", ()) if name not in used]
    return settings | {"exclude": tuple(dict.fromkeys([*inherited, *excluded]))}
