"""Every setting of a study: the contents of study.toml."""

from typing import Literal

from pydantic import NonNegativeInt

from riskglass.core.settings.clinical import Derive
from riskglass.core.settings.comparisons import AsPublished, Compare
from riskglass.core.settings.eligibility import Criterion
from riskglass.core.settings.procedure import Search, Steps, ThresholdRule, Validation
from riskglass.core.settings.reading import ColumnSettings, Reading
from riskglass.core.settings.screening import Contrasts, Describe, Factors, OneAtATime, Screening
from riskglass.core.settings.section import Level, Section
from riskglass.core.settings.variants import Variant


class Plan(Section):
    """A question and how to answer it. Only the outcome has no default.

    Naming `predictors` keeps exactly those columns, even ones that a guard would leave out.
    `order` lists the levels of an ordered outcome from least to most severe.
    `ordinary` and `sampling` answer questions about the design: which columns are predictors
    though they look like a follow-up time or a weight, and how the patients were chosen.
    """

    format: Literal[1] = 1
    title: str | None = None
    population: str | None = None
    data: str | None = None
    outcome: str
    event: Level | None = None
    order: tuple[Level, ...] | None = None
    id: str | None = None
    site: str | None = None
    time: str | None = None
    predictors: tuple[str, ...] | None = None
    exclude: tuple[str, ...] = ()
    ordinary: tuple[str, ...] = ()
    sampling: Literal["cohort", "case-control"] | None = None
    subgroups: tuple[str, ...] = ()
    seed: NonNegativeInt = 0
    reading: Reading = Reading()
    columns: dict[str, ColumnSettings] = {}
    derive: Derive = Derive()
    eligibility: tuple[Criterion, ...] = ()
    search: Search = Search()
    steps: Steps = Steps()
    threshold: ThresholdRule = ThresholdRule()
    validation: Validation = Validation()
    compare: Compare | None = None
    as_published: AsPublished | None = None
    describe: Describe | None = None
    factors: Factors | None = None
    contrasts: Contrasts | None = None
    one_at_a_time: OneAtATime | None = None
    screening: Screening | None = None
    variants: tuple[Variant, ...] = ()
