"""How the patients were sampled, where it was not simply as a cohort."""

from collections.abc import Mapping

from riskglass.core.records import Estimate, Record

RANKING_ONLY = (
    "Patients were chosen by their outcome and no prevalence was given, so only the ranking of "
    "patients can be judged, and no absolute risk is shown."
)

# What can still be said then. The losses and the slope are those of the sample.
OF_RANKING = (
    "auroc", "log_loss", "brier", "calibration_slope", "sensitivity", "specificity",
    "balanced_accuracy", "youden",
)  # fmt: skip


class SurveyUnits(Record):
    """How many strata and primary sampling units (PSUs) hold the patients studied.

    `lone` strata have one PSU in the whole table. `in_one_fold` says whether there are enough
    PSUs for validation to keep each of them together.
    """

    strata: int
    psus: int
    lone: int
    degrees_of_freedom: int
    in_one_fold: bool


class SampleDesign(Record):
    """`weight`, `strata` and `psu` name columns. `prevalence` is the population's, as given.

    `effective_size` is Kish's. `shares` are the population's, for each level of the outcome;
    a time to an event has none.
    """

    weight: str | None = None
    strata: str | None = None
    psu: str | None = None
    case_control: bool = False
    prevalence: float | None = None
    units: SurveyUnits | None = None
    effective_size: float
    shares: dict[str, Estimate] = {}

    @property
    def columns(self) -> dict[str, str]:
        """The columns of a survey's design, by setting."""
        return self.model_dump(include={"weight", "strata", "psu"}, exclude_none=True)

    @property
    def weighted(self) -> bool:
        return self.weight is not None or self.prevalence is not None

    @property
    def ranking_only(self) -> bool:
        """Whether nothing says how common the outcome is in the population."""
        return self.case_control and not self.weighted


def ranks_only(design: SampleDesign | None) -> bool:
    return design is not None and design.ranking_only


def of_ranking(measures: Mapping[str, Estimate]) -> dict[str, Estimate]:
    return {name: each for name, each in measures.items() if name in OF_RANKING}
