"""How a run's time is shared between the search and what follows it."""

import time
import timeit
import zlib
from dataclasses import dataclass
from statistics import median
from typing import get_args

from riskglass.core.errors import InputError
from riskglass.spec.procedure import Effort, Search


@dataclass(frozen=True)
class ReportingCost:
    """The work after the search, at one depth of explanation.

    Up to `patients` are explained, in about `explaining` seconds of one core. All of the work,
    with starting Python, takes `alone` seconds that cannot be shared and `shared` ones that
    cores can split. A budget of `least_budget` seconds has room for it beside a useful search.
    """

    patients: int
    explaining: float
    alone: float
    shared: float
    least_budget: float


REPORTING_COSTS: dict[Effort, ReportingCost] = {
    "quick": ReportingCost(patients=200, explaining=1.0, alone=6.0, shared=2.0, least_budget=0),
    "standard": ReportingCost(
        patients=500, explaining=8.0, alone=13.0, shared=10.0, least_budget=90
    ),
    "thorough": ReportingCost(
        patients=1000, explaining=8.0, alone=31.0, shared=30.0, least_budget=400
    ),
}
# What `_slowness` times takes this long on the machine where the seconds above were measured.
_YARDSTICK_SECONDS = 0.1
_SHORTEST_SEARCH = 3.5
# Describing and scoring a table take longer once it has more rows or cells than those measured.
_USUAL_ROWS, _SECONDS_PER_ROW = 10_000, 26e-6
_USUAL_CELLS, _SECONDS_PER_CELL = 200_000, 2.2e-6


def depth_of(search: Search) -> Effort:
    """How fully the model is explained: as the effort says, unless the time budget is tight."""
    efforts: tuple[Effort, ...] = get_args(Effort)
    budget = search.time_budget or float("inf")
    asked = efforts[: efforts.index(search.effort) + 1]
    return [effort for effort in asked if REPORTING_COSTS[effort].least_budget <= budget][-1]


def search_deadline(
    search: Search, *, started: float, jobs: int, rows: int, cells: int
) -> float | None:
    """When the search must stop, on the time.monotonic clock. A replay has no deadline."""
    if search.time_budget is None or search.finished is not None:
        return None
    finish = REPORTING_COSTS[depth_of(search)]
    summaries = max(cells - _USUAL_CELLS, 0) * _SECONDS_PER_CELL
    summaries += max(rows - _USUAL_ROWS, 0) * _SECONDS_PER_ROW
    kept = (finish.alone + summaries + finish.shared / jobs) * _slowness()
    needed = time.monotonic() - started + _SHORTEST_SEARCH + kept
    if needed > search.time_budget:
        raise InputError(
            f"A time budget of {search.time_budget:g} seconds is too short: reading the table, "
            f"one model and the report take at least {needed + 1:.0f} here. Allow more time."
        )
    return started + search.time_budget - kept


def _slowness() -> float:
    """How much longer than the yardstick this machine takes, as busy as it now is."""

    def yardstick() -> None:
        zlib.compress(repr([number * 0.37 for number in range(100_000)]).encode())

    # One timing could meet a moment's load, and would then cost the search much of its time.
    return median(timeit.repeat(yardstick, number=1, repeat=5)) / _YARDSTICK_SECONDS
