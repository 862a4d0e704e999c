"""The keys of study.toml as keyword arguments. None leaves a setting at its default."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypeAlias, TypedDict, TypeVar, get_args

from riskglass.spec.section import StudySection

Function = TypeVar("Function", bound=Callable[..., Any])
_Section: TypeAlias = Mapping[str, Any] | StudySection
_Level: TypeAlias = str | int | bool


class ScoreKeywords(TypedDict, total=False):
    """The keys that apply to a score, which needs no fit."""

    event: _Level | None
    follow_up: str | Sequence[str] | None
    follow_up_unit: str | None
    horizon: float | Sequence[float | str] | None
    competing: _Level | Sequence[_Level] | None
    censored: _Level | Sequence[_Level] | None
    id: str | None
    weight: str | None
    strata: str | None
    psu: str | None
    prevalence: float | str | None
    sampling: str | None
    subgroups: Sequence[str] | None
    site: str | None
    population: str | None
    seed: int | None
    reading: _Section | None


class StudyKeywords(ScoreKeywords, total=False):
    """Every key but `data` and `outcome`."""

    predictors: Sequence[str] | None
    exclude: Sequence[str] | None
    ordinary: Sequence[str] | None
    added: str | Sequence[str] | None
    terms: str | None
    order: Sequence[_Level] | None
    time: str | None
    index_date: str | None
    append: Sequence[str] | None
    title: str | None
    format: Literal[1] | None
    redcap: _Section | None
    reshape: _Section | None
    join: Mapping[str, _Section] | None
    durations: Mapping[str, _Section] | None
    columns: Mapping[str, _Section] | None
    derive: _Section | None
    eligibility: Sequence[_Section] | None
    search: _Section | None
    steps: _Section | None
    simpler: _Section | None
    threshold: _Section | None
    validation: _Section | None
    reweight: _Section | None
    temporal: _Section | None
    figures: _Section | None
    explain: _Section | None
    compare: _Section | None
    as_published: _Section | None
    describe: _Section | None
    factors: _Section | None
    contrasts: _Section | None
    one_at_a_time: _Section | None
    screening: _Section | None
    variants: Sequence[_Section] | None


class PaperKeywords(StudyKeywords, total=False):
    """A published study has an outcome of its own, which may be replaced like any setting."""

    outcome: str | None


def spelled_out(function: Function) -> Function:
    """Show each key of `**settings: Unpack[...]` as a parameter, to `help` and to notebooks.

    The function still receives an unknown key, and so can say what may have been meant.
    """
    signature = inspect.signature(function)
    *named, settings = signature.parameters.values()
    (keys,) = get_args(settings.annotation)
    named += [
        inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
        for key, kind in keys.__annotations__.items()
    ]
    vars(function)["__signature__"] = signature.replace(parameters=named)
    return function
