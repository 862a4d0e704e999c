"""How long a cohort was followed, and how the risks did at each horizon."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from riskglass.core.cohort import Dataset
from riskglass.core.observations import HeldOut, count_patients
from riskglass.core.records import Estimate, Floats, Ints, Record
from riskglass.model.riskmodel import RiskModel
from riskglass.outcomes.kinds import kind_of
from riskglass.outcomes.time_to_event import TimeToEvent, ends
from riskglass.stats.survival import median_follow_up

MEASURES_AT_A_HORIZON = (
    "observed_risk", "auroc", "c_index", "uno_c", "brier", "scaled_brier", "calibration_slope",
    "observed_over_expected",
)  # fmt: skip


class HorizonResults(Record):
    """`events` counts the cohort's rows with the event by then, and `followed` its patients who
    were still at risk. `measures` are of held-out risks."""

    horizon: float
    events: int
    followed: int
    measures: dict[str, Estimate]


class FollowUpResults(Record):
    """`median` is by reverse Kaplan-Meier, rounded, and NaN if it is not reached.

    `censoring_modelled` says whether the weights came from a Cox model of censoring.
    """

    median: float
    censoring_modelled: bool
    horizons: tuple[HorizonResults, ...]


def follow_up_results(
    dataset: Dataset, held_out: HeldOut, folds: Sequence[tuple[RiskModel, Ints]]
) -> FollowUpResults | None:
    """`folds` has the model behind each fold of `held_out`. None for any other kind of outcome."""
    kind = kind_of(dataset.schema.outcome)
    if not isinstance(kind, TimeToEvent):
        return None
    horizons = kind.follow_up.horizons
    risks = np.empty((len(held_out), len(horizons)))
    for number, (model, _) in enumerate(folds):
        assert model.incidence is not None
        own = held_out.fold == number
        risks[own] = model.incidence.at(held_out.risk[own], horizons)
    time, status = ends(dataset)

    def at(then: TimeToEvent, risk: Floats) -> HorizonResults:
        found = then.measures(then.recoded(replace(held_out, risk=risk[:, None])))
        return HorizonResults(
            horizon=then.horizon,
            events=int(then.recoded(dataset).response.sum()),
            followed=count_patients(dataset.patient[time >= then.horizon]),
            measures={name: found[name] for name in MEASURES_AT_A_HORIZON},
        )

    return FollowUpResults(
        median=float(f"{median_follow_up(time, status, weight=dataset.weight):.2g}"),
        censoring_modelled=dataset.censoring is not None,
        horizons=tuple(map(at, map(kind.at, horizons), risks.T)),
    )
