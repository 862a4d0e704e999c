"""[reweight] and [temporal]: how a procedure does in a survey's population, and at a later time."""

from riskglass.spec.procedure import Share
from riskglass.spec.section import StudySection


class Reweight(StudySection):
    """The columns of a survey's design, for the held-out risks of a model fitted without them."""

    weight: str
    strata: str | None = None
    psu: str | None = None


class Temporal(StudySection):
    """The procedure on the earlier rows by `time`, judged on about the latest `holdout` of them.

    `data` is a table to use in place of the study's, such as one that goes on for more years.
    """

    time: str
    holdout: Share = 0.3
    data: str | None = None
