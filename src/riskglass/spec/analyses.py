"""The sections of study.toml that ask for further analyses, and for variants."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from riskglass.spec.data import Criterion
from riskglass.spec.section import Level, StudySection


class Compare(StudySection):
    """`learners` are tested against one another. `panels` show each of them, or else every
    candidate, as a model of its own. `leaders` are explained side by side: the best so many
    candidates, or the best of each learner named.
    """

    learners: tuple[str, ...] | None = Field(default=None, min_length=2)
    panels: tuple[Literal["accuracy", "calibration", "importance"], ...] = ()
    leaders: (
        Annotated[int, Field(ge=2, le=4)]
        | Annotated[tuple[str, ...], Field(min_length=2, max_length=4)]
        | None
    ) = None


FigureName = Literal[
    "two-way-dependence", "permutation-importance", "ranks", "lime", "correlations", "heatmap",
    "violin", "contribution-by-value", "force", "histograms", "densities", "joint-outcome",
    "joint-predictors", "ice", "lime-heat-map",
]  # fmt: skip


class FigureSettings(StudySection):
    """Figures to `add` whatever the effort, and the predictors that get `dependence` curves."""

    add: tuple[FigureName, ...] = ()
    dependence: tuple[str, ...] | None = Field(default=None, min_length=1, max_length=12)


class AsPublished(StudySection):
    """A way of evaluating that flatters, to show beside the held-out figure.

    `holdout` is the share that is tested; with 0 the training rows are. `pick_on_test` reports
    whichever candidate does best there. `prepare_before_split` learns imputation and selection
    from all rows, and removes outliers from the test rows too.
    """

    holdout: float = Field(default=0.3, ge=0, lt=1)
    pick_on_test: bool = False
    prepare_before_split: bool = False
    repeats: int | None = Field(default=None, ge=1, le=100)

    @model_validator(mode="after")
    def _options_agree(self) -> Self:
        if not self.holdout and (self.repeats not in (None, 1) or self.prepare_before_split):
            raise ValueError("with holdout = 0 there is no split to repeat or to prepare before")
        return self


Names = Annotated[tuple[str, ...], Field(min_length=1)]
Levels = Annotated[tuple[Level, ...], Field(min_length=1)]


class Contrasts(StudySection):
    """Backward-Wald models of some levels (`events`) against the rest, from each of `blocks`.

    Without `events`, each level has its turn. All predictors together are always a block.
    """

    events: dict[str, Levels] = {}
    blocks: dict[str, Names] = {}
    resamples: int = Field(default=200, ge=5, le=1000)


class Describe(StudySection):
    """Any `columns` compared between the outcome's groups, and again within each level of `by`."""

    columns: Names
    by: str | None = None


_REPLACED = ("outcome", "event", "order", "id", "terms", "predictors")
_MERGED = ("columns", "derive", "search", "steps", "validation")
_OWN = ("compare", "contrasts", "describe")
_PROCEDURE = ("seed", "terms", "search", "steps", "threshold", "validation")


class Variant(StudySection):
    """A name, and what differs from the study. Variants of one `group` share a table.

    `exclude` and `eligibility` add to the study's, and a section changes only the keys that it
    names. With other `data`, only the study's procedure carries over. `by` fits one model for
    each level of a column. `compare`, `contrasts` and `describe` are the variant's own: the
    study's do not carry over.
    """

    name: str = Field(min_length=1)
    group: str = "Variants"
    by: str | None = None
    data: str | None = None
    outcome: str | None = None
    event: Level | None = None
    order: tuple[Level, ...] | None = None
    id: str | None = None
    terms: str | None = None
    predictors: tuple[str, ...] | None = None
    exclude: tuple[str, ...] | None = None
    eligibility: tuple[Criterion, ...] | None = None
    columns: dict[str, Any] | None = None
    derive: dict[str, Any] | None = None
    search: dict[str, Any] | None = None
    steps: dict[str, Any] | None = None
    threshold: dict[str, Any] | None = None
    validation: dict[str, Any] | None = None
    compare: Compare | None = None
    contrasts: Contrasts | None = None
    describe: Describe | None = None

    def applied_to(self, plan: StudySection) -> dict[str, Any]:
        """The plan's settings with this variant's changes. Untouched sections stay as they are."""
        own, study = _stated(self), _without(_stated(plan), "variants", "added", "figures", *_OWN)
        settings = dict(study)
        if self.data is not None:
            settings = {key: study[key] for key in _PROCEDURE if key in study} | {"data": self.data}
        if self.outcome is not None:
            settings = _without(settings, "event", "order")
            # The study's outcome must not slip in among the predictors of another.
            if self.data is None and self.outcome != study["outcome"]:
                settings["exclude"] = (*settings.get("exclude", ()), study["outcome"])
        settings |= {key: own[key] for key in (*_REPLACED, "threshold", *_OWN) if key in own}
        for key in (key for key in _MERGED if key in own):
            settings[key] = _merged(_stated(settings.get(key, {})), own[key])
        settings["eligibility"] = (*settings.get("eligibility", ()), *own.get("eligibility", ()))
        return _with_exclusions(settings, self.exclude or ())


def _stated(section: StudySection | dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in dict(section).items() if value is not None}


def _without(settings: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if key not in keys}


# A setting that only qualifies another lapses when a variant changes that one.
_QUALIFIERS = {
    "ensemble": ("margin",),
    "metric": ("margin",),
    "effort": ("trials",),
    "selection": ("blocks", "selector", "ranking", "selection_metric", "subsets"),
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


LEFT_OUT, ADDED_IN = "One predictor left out", "One predictor added in"


class OneAtATime(StudySection):
    """The whole procedure again, without each predictor, and with each column in `add`."""

    leave_out: bool = True
    add: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _asks_something(self) -> Self:
        if not (self.leave_out or self.add):
            raise ValueError("with leave_out = false, name columns to add")
        return self

    def variants(self, predictors: tuple[str, ...], titles: Mapping[str, str]) -> Iterator[Variant]:
        for name in predictors if self.leave_out else ():
            rest = tuple(other for other in predictors if other != name)
            yield Variant(name=f"Without {titles[name]}", group=LEFT_OUT, predictors=rest)
        for name in self.add:
            more = (*predictors, name)
            yield Variant(name=f"With {titles[name]}", group=ADDED_IN, predictors=more)


class Screening(StudySection):
    """How calls go wrong, for an outcome whose levels are in order of severity.

    With a weight, each class counts so many times the one before it when a class is called.
    `care` maps a tier of care to its levels, in the words of `care_source`.
    """

    severity_weights: tuple[Annotated[float, Field(gt=1, le=100)], ...] = ()
    care: dict[str, Levels] = {}
    care_source: str | None = None

    @model_validator(mode="after")
    def _care_is_attributed(self) -> Self:
        if bool(self.care) != bool(self.care_source):
            raise ValueError("care and care_source go together: say whose tiers they are")
        return self


class FactorSettings(StudySection):
    """`explore` so many factors among `columns`; `confirm` maps each factor to its columns."""

    columns: Names | None = None
    explore: PositiveInt | None = None
    confirm: dict[str, Annotated[tuple[str, ...], Field(min_length=2)]] = {}

    @model_validator(mode="after")
    def _asks_something(self) -> Self:
        if not (self.explore or self.confirm):
            raise ValueError("set explore to a number of factors, or name factors to confirm")
        if self.columns and not self.explore:
            raise ValueError("columns apply only to explore")
        return self
