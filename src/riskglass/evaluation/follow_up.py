"""How long a cohort was followed, how the risks did at each horizon, and incidence by risk."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from riskglass.core.cohort import Dataset
from riskglass.core.observations import HeldOut, count_patients
from riskglass.core.records import Estimate, Flags, Floats, Ints, Record
from riskglass.core.schema import SMALLEST_GROUP
from riskglass.model.riskmodel import RiskModel
from riskglass.outcomes.kinds import kind_of
from riskglass.outcomes.time_to_event import TimeToEvent, ends
from riskglass.stats.survival import EVENT, median_follow_up, reverse_kaplan_meier
from riskglass.stats.uncertainty import share

MEASURES_AT_A_HORIZON = (
    "observed_risk", "auroc", "c_index", "uno_c", "brier", "scaled_brier", "calibration_slope",
    "observed_over_expected",
)  # fmt: skip
_FEWEST_IN_A_GROUP = 20


class HorizonResults(Record):
    """`events` counts the cohort's rows with the event by then, and `followed` its patients who
    were still at risk. `uncensored` is the reverse Kaplan-Meier curve there, rounded.
    `measures` are of held-out risks."""

    horizon: float
    events: int
    followed: int
    uncensored: float
    measures: dict[str, Estimate]


class GroupIncidence(Record):
    """The cumulative incidence in rows whose held-out risk is from `low` to under `high`.

    It is `observed` at round `times`, each with five patients' events since the one before, and
    five patients still at risk. `predicted` is the mean risk by each horizon. `at_risk` counts
    patients to the nearest five, and is 0 for fewer than five.
    """

    low: float
    high: float
    times: tuple[float, ...]
    observed: tuple[Estimate, ...]
    predicted: tuple[float, ...]
    at_risk: tuple[int, ...]


class FollowUpResults(Record):
    """`median` is by reverse Kaplan-Meier, rounded, and NaN if it is not reached.

    `censoring_modelled` says whether the weights came from a Cox model of censoring.
    The `groups` count their patients at the `ticks`.
    """

    median: float
    censoring_modelled: bool
    horizons: tuple[HorizonResults, ...]
    ticks: tuple[float, ...]
    groups: tuple[GroupIncidence, ...]


def _round_times(kind: TimeToEvent) -> list[float]:
    """Even steps from 0 to the last horizon. Every second one is a tick, whole if it can be."""
    last = max(kind.follow_up.horizons)
    even = (ticks for unit in (1, 0.5) for ticks in (5, 4, 6, 3, 7) if not last % (unit * ticks))
    steps = 2 * next(even, 5)
    return [float(f"{last * step / steps:.6g}") for step in range(steps)] + [last]


def _cuts(held_out: HeldOut, risk: Floats) -> list[float]:
    """The ends of the groups: rounded quartiles, but for those that leave a group too small."""

    def enough(low: float, high: float) -> bool:
        rows = (risk >= low) & (risk < high)
        events = count_patients(held_out.patient[rows & (held_out.response == 1)])
        patients = count_patients(held_out.patient[rows])
        return events >= SMALLEST_GROUP and patients >= _FEWEST_IN_A_GROUP

    cuts = [0.0]
    for quartile in np.quantile(risk, [0.25, 0.5, 0.75]):
        cut = float(f"{quartile:.2g}")
        if enough(cuts[-1], cut) and enough(cut, np.inf):
            cuts.append(cut)
    return [*cuts, np.inf]


def _shareable_times(kind: TimeToEvent, rows: HeldOut) -> list[float]:
    time, status = ends(rows)

    def enough(among: Flags) -> bool:
        return count_patients(rows.patient[among]) >= SMALLEST_GROUP

    kept = [np.inf]
    for then in sorted({*_round_times(kind)[1:], *kind.follow_up.horizons}, reverse=True):
        earlier, since = (status == EVENT) & (time <= then), (time > then) & (time <= kept[0])
        apart = len(kept) == 1 or enough((status == EVENT) & since)
        if enough(time >= then) and enough(earlier) and apart:
            kept.insert(0, then)
    return kept[:-1]


def incidence_by_risk(
    kind: TimeToEvent, held_out: HeldOut, risks: Floats, ticks: Sequence[float]
) -> tuple[GroupIncidence, ...]:
    """`risks` are (entries, horizons). A row that was predicted several times takes its mean."""
    repeats = np.bincount(held_out.row)[held_out.row]
    risk = np.bincount(held_out.row, risks[:, 0])[held_out.row] / repeats

    def observed(rows: HeldOut, then: TimeToEvent) -> Estimate:
        event = then.recoded(rows).response == 1
        return share(event, np.ones_like(event), then.patients(rows))

    def group(low: float, high: float) -> GroupIncidence:
        own = (risk >= low) & (risk < high)
        rows, weight = held_out.take(own), (held_out.counts / repeats)[own]
        times = _shareable_times(kind, rows)
        left = (count_patients(rows.patient[ends(rows)[0] >= tick]) for tick in ticks)
        return GroupIncidence(
            low=low,
            high=min(high, 1),
            times=tuple(times),
            observed=tuple(observed(rows, kind.at(then)) for then in times),
            predicted=tuple(np.average(risks[own], axis=0, weights=weight).tolist()),
            at_risk=tuple(5 * round(n / 5) if n >= SMALLEST_GROUP else 0 for n in left),
        )

    return tuple(group(*limits) for limits in pairwise(_cuts(held_out, risk)))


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
    (time, status), ticks = ends(dataset), tuple(_round_times(kind)[::2])
    uncensored = reverse_kaplan_meier(time, status, weight=dataset.weight)

    def at(then: TimeToEvent, risk: Floats) -> HorizonResults:
        found = then.measures(then.recoded(replace(held_out, risk=risk[:, None])))
        return HorizonResults(
            horizon=then.horizon,
            events=int(then.recoded(dataset).response.sum()),
            followed=count_patients(dataset.patient[time >= then.horizon]),
            uncensored=round(float(uncensored.before(then.horizon)), 2),
            measures={name: found[name] for name in MEASURES_AT_A_HORIZON},
        )

    return FollowUpResults(
        median=float(f"{median_follow_up(time, status, weight=dataset.weight):.2g}"),
        censoring_modelled=dataset.censoring is not None,
        horizons=tuple(map(at, map(kind.at, horizons), risks.T)),
        ticks=ticks,
        groups=incidence_by_risk(kind, held_out, risks, ticks),
    )
