"""Every setting of a study: the contents of study.toml."""

from contextlib import suppress
from typing import Annotated, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveFloat,
    ValidationInfo,
    field_validator,
    model_validator,
)

from riskglass.spec.analyses import (
    AsPublished,
    Compare,
    Contrasts,
    Describe,
    FactorSettings,
    FigureSettings,
    OneAtATime,
    Screening,
    Variant,
)
from riskglass.spec.data import ColumnSettings, Criterion, Derive, Reading
from riskglass.spec.explain import ExplainSettings
from riskglass.spec.procedure import Search, Simpler, Steps, ThresholdRule, ValidationSettings
from riskglass.spec.section import Level, StudySection
from riskglass.spec.shape import Duration, Join, Redcap, Reshape
from riskglass.spec.transport import Reweight, Temporal


def _one_or_several(given: object) -> object:
    plain = given.tolist() if hasattr(given, "tolist") else given  # From NumPy.
    return (plain,) if isinstance(plain, str | int | float) else plain


_SEVERAL = BeforeValidator(_one_or_several)


class Plan(StudySection):
    """A question and how to answer it. Only the outcome has no default.

    Naming `predictors` keeps exactly those columns, even ones that a guard would leave out.
    `added` names markers: predictors whose added value over the others is to be measured.
    `terms` is a formula: a regression fixed in advance, which replaces the search.
    `order` lists the levels of an ordered outcome from least to most severe. A well-known scale
    needs none, and an empty one leaves it unordered.
    `follow_up` makes the outcome a time to an event: it names a column of times, or the first date
    and the last. The risk is by each `horizon`. `competing` and `censored` list outcome levels.
    `ordinary` and `sampling` answer questions about the design: which columns are predictors
    though they look like a follow-up time or a weight, and how the patients were chosen.
    `weight`, `strata` and `psu` name the columns of a survey's design. `prevalence` is the
    population's share with the event, for a case-control sample.
    `append` lists files with more rows like those of `data`. `index_date` is the column with the
    date at which each patient's risk would be predicted.
    """

    format: Literal[1] = 1
    title: str | None = None
    population: str | None = None
    data: str | None = None
    append: tuple[str, ...] = ()
    outcome: str
    event: Level | None = None
    order: tuple[Level, ...] | None = None
    follow_up: Annotated[tuple[str, ...], _SEVERAL] = ()
    follow_up_unit: Literal["days", "weeks", "months", "years"] | None = None
    horizon: Annotated[tuple[PositiveFloat, ...], _SEVERAL] = ()
    competing: Annotated[tuple[Level, ...], _SEVERAL] = ()
    censored: Annotated[tuple[Level, ...], _SEVERAL] = ()
    id: str | None = None
    index_date: str | None = None
    site: str | None = None
    time: str | None = None
    added: Annotated[tuple[str, ...], _SEVERAL] = ()
    terms: Annotated[str, Field(min_length=1)] | None = None
    predictors: tuple[str, ...] | None = None
    exclude: tuple[str, ...] = ()
    ordinary: tuple[str, ...] = ()
    sampling: Literal["cohort", "case-control"] | None = None
    weight: str | None = None
    strata: str | None = None
    psu: str | None = None
    prevalence: float | None = None
    subgroups: tuple[str, ...] = ()
    seed: NonNegativeInt = 0
    reading: Reading = Reading()
    redcap: Redcap | None = None
    reshape: Reshape | None = None
    join: dict[str, Join] = {}
    durations: dict[str, Duration] = {}
    columns: dict[str, ColumnSettings] = {}
    derive: Derive = Derive()
    eligibility: tuple[Criterion, ...] = ()
    search: Search = Search()
    steps: Steps = Steps()
    simpler: Simpler = Simpler()
    threshold: ThresholdRule = ThresholdRule()
    validation: ValidationSettings = ValidationSettings()
    reweight: Reweight | None = None
    temporal: Temporal | None = None
    figures: FigureSettings | None = None
    explain: ExplainSettings | None = None
    compare: Compare | None = None
    as_published: AsPublished | None = None
    describe: Describe | None = None
    factors: FactorSettings | None = None
    contrasts: Contrasts | None = None
    one_at_a_time: OneAtATime | None = None
    screening: Screening | None = None
    variants: tuple[Variant, ...] = ()

    @field_validator("predictors")
    @classmethod
    def _with_markers(
        cls, named: tuple[str, ...] | None, info: ValidationInfo
    ) -> tuple[str, ...] | None:
        markers = dict.fromkeys(info.data.get("added", ()))
        return named and (*named, *(name for name in markers if name not in named))

    @field_validator("prevalence", mode="before")
    @classmethod
    def _as_share(cls, given: object) -> object:
        """Takes 0.05, "0,05" and "5%". A bare 5 is refused, since a bare 0.5 could not be told."""
        if given is None:
            return None
        text = str(given).strip().replace(",", ".")
        with suppress(ValueError):
            if 0 < (share := float(text.removesuffix("%")) / (100 if "%" in text else 1)) < 1:
                return share
        raise ValueError(f"give a share between 0 and 1, such as 0.05 or 5%, not {given}")

    @model_validator(mode="after")
    def _is_one_design(self) -> Self:
        if self.prevalence is not None and self.sampling == "cohort":
            raise ValueError("a prevalence is for a case-control sample, but sampling is cohort")
        return self

    @property
    def design_columns(self) -> dict[str, str]:
        """The columns of a survey's design, by setting."""
        named = {"weight": self.weight, "strata": self.strata, "psu": self.psu}
        return {key: name for key, name in named.items() if name is not None}

    @property
    def surveyed(self) -> Self:
        """The plan with the design under [reweight], if there is one, as its own."""
        if self.reweight is None or self.design_columns:
            return self
        return self.model_copy(update=dict(self.reweight))

    @property
    def time_columns(self) -> list[str]:
        """The columns that order the rows in time."""
        return [name for name in (self.time, self.temporal and self.temporal.time) if name]

    @property
    def case_control(self) -> bool:
        return self.sampling == "case-control" or self.prevalence is not None
