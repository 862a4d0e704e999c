"""Recognising a follow-up time, and any other endpoint that was recorded with it."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.stats import kstest, mannwhitneyu

from riskglass.cohort.names import names_a_bare_time, names_follow_up
from riskglass.core.records import Flags, Floats, Ints
from riskglass.core.table import Table

_FEWEST_TIMES = 6
_FEWEST_ROWS = 5


@dataclass(frozen=True)
class FollowUpPattern:
    """How a column and a status stand to each other, in the ways that mark a time to an event.

    Events cut follow-up short, begin soon after time zero, and seldom come at the longest times.
    """

    concordance: float  # The chance that an event has a shorter time than a patient without one.
    p: float
    distinct: int
    onset: float  # The events' tenth centile, as a share of the longest times.
    first: float  # The shortest time, as a share of the longest.
    floor: float  # The share of events at the lowest value, beyond that at the next.
    tail: float  # Without an event, the 99th centile over the 75th: near 1 if a study closes.
    late: float  # The events' share of the longest tenth, relative to their share of all.
    early: float  # The others' share of the shortest twentieth, relative to their share of all.
    measured: bool  # Whether the values have a shape that measurements have and times do not.

    @classmethod
    def of(cls, times: Floats, event: Flags) -> Self | None:
        known = ~np.isnan(times)
        times, event = times[known], event[known]
        if min(event.sum(), (~event).sum()) < _FEWEST_ROWS or np.quantile(times[~event], 0.75) <= 0:
            return None
        test = mannwhitneyu(times[~event], times[event], alternative="greater", method="asymptotic")
        short, long, longest = np.quantile(times, [0.05, 0.9, 0.99])
        lowest = np.unique(times[event], return_counts=True)[1][:2] / event.sum()
        return cls(
            concordance=test.statistic / event.sum() / (~event).sum(),
            p=test.pvalue,
            distinct=len(np.unique(times)),
            onset=np.quantile(times[event], 0.1) / longest if longest else 1.0,
            first=times.min() / longest if longest else 1.0,
            floor=lowest[0] - 2 * lowest[1:].sum(),
            tail=float(np.divide(*np.quantile(times[~event], [0.99, 0.75]))),
            late=event[times >= long].mean() / event.mean(),
            early=(~event[times <= short]).mean() / (~event).mean(),
            measured=_is_a_scale(times, event) or _is_a_narrow_bell(times[~event]),
        )

    @property
    def possible(self) -> bool:
        return self.p < 0.01 and self.onset < 0.5

    @property
    def likely(self) -> bool:
        """A protective measurement starts above zero, piles up there or has a long tail."""
        closes = self.tail < 1.1 and self.late < 0.05
        # Under a rising hazard events begin later, but nearly all short times are still events.
        soon = self.first < 0.07 and self.onset < (0.3 if self.early < 0.2 else 0.2)
        starts = (soon or (closes and self.onset < 0.4)) and self.floor < 0.05
        thins = self.late < 1 / 3 or (self.early < 0.2 and self.late < 0.7)
        # Answers such as hours of sitting are coarse too, so a coarse time must say more.
        shorter = self.p < 1e-4 and self.concordance > (0.62 if self.distinct > 30 else 0.75)
        return shorter and starts and thins and self.tail < 2 and not self.measured

    @property
    def plain(self) -> bool:
        """Clear enough to be believed of an outcome whose event is, say, being alive."""
        return self.likely and self.concordance > 0.85 and self.late < 0.1 and self.tail < 1.3


def _is_a_scale(times: Floats, event: Flags) -> bool:
    """Fine values that pile up at a ceiling or on round numbers, as scores and ratings do."""
    if len(np.unique(times)) <= 30:
        return False
    # A pile at zero is no sign: many events come on the first day.
    piled = np.sum(times[event] == times.max())
    rounded = np.mean(times[event] % 5 == 0)
    return bool(piled > 2 + 0.02 * event.sum() or (0.6 < rounded < 1 and times.max() <= 100))


def _is_a_narrow_bell(censored: Floats) -> bool:
    """Where all are followed for much the same time, the study's close is a sharp upper edge.

    Beyond the upper quartile, an even spread has 0.5 interquartile ranges and a normal one 1.2.
    """
    low, median, high, top = np.quantile(censored, [0.25, 0.5, 0.75, 0.99])
    return bool(0.1 * median < high - low < min(0.3 * median, top - high))


def follow_up_parts(
    table: Table, names: Collection[str], outcome: str, outcome_codings: Sequence[Ints]
) -> dict[str, str]:
    """Each column's part: "follow-up", or the "other-time" or "other-status" of another endpoint.

    `outcome_codings` number the outcome's classes, with the event second where there are two.
    """
    times = {name: table.coded(name) for name in names if _could_be_time(table, name)}
    found = {}
    for name, values in times.items():
        if (strength := _as_follow_up(table, name, values, outcome, outcome_codings)) is not None:
            found[name] = strength
    if not found:
        return {}
    first = max(found, key=found.__getitem__)
    ends = [n for n in times if n in found or _end_together(times[first], times[n])]
    statuses = {
        name: table.coded(name)
        for name in names
        if table.variable(name).kind in ("numeric", "categorical")
        and table.frame[name].nunique() == 2
    }
    last = np.fmax.reduce([times[name] for name in ends])
    own = {
        time: [
            name
            for name, status in statuses.items()
            if _ends(times[time], status, outcome_codings, last if len(ends) > 1 else None)
        ]
        for time in ends
    }
    # Time to relapse foretells death too, but has a status of its own.
    first = max(found, key=lambda name: (not own[name], found[name]))
    return {
        first: "follow-up",
        **{name: "other-time" for name in ends if name != first},
        **{name: "other-status" for time in ends for name in own[time]},
    }


def _could_be_time(table: Table, name: str) -> bool:
    variable, column = table.variable(name), table.frame[name]
    if variable.kind != "numeric" or variable.role or column.nunique() < _FEWEST_TIMES:
        return False
    return bool(0 <= column.quantile(0.01) < 1900)


def _censorings(
    times: Floats, outcome_codings: Sequence[Ints]
) -> Iterator[tuple[bool, FollowUpPattern]]:
    """With each class in turn as the censored one, and whether that class is the event."""
    for classes in outcome_codings:
        for censored in range(classes.max() + 1):
            if (found := FollowUpPattern.of(times, classes != censored)) is not None:
                yield classes.max() == censored == 1, found


def _as_follow_up(
    table: Table, name: str, times: Floats, outcome: str, outcome_codings: Sequence[Ints]
) -> float | None:
    """The concordance of a column that passes for follow-up. A name lowers the bar."""
    variable, seen = table.variable(name), list(_censorings(times, outcome_codings))
    passes = (
        names_follow_up(variable, outcome)
        or (names_a_bare_time(variable) and any(e.possible and not turned for turned, e in seen))
        or (any(e.plain if turned else e.likely for turned, e in seen) and not _is_even(times))
    )
    return max((each.concordance for _, each in seen), default=0.5) if passes else None


def _is_even(times: Floats) -> bool:
    """Spread evenly, as a centile or a row number is. Events make follow-up uneven."""
    times = times[~np.isnan(times)]
    steps = np.diff(np.unique(times))
    spread = (times - times.min() + steps.min() / 2) / (np.ptp(times) + steps.min())
    test = kstest(spread, "uniform")
    return bool(test.statistic < 1.63 / np.sqrt(len(times)) + steps.min() / np.ptp(times) / 2)


def _end_together(first: Floats, second: Floats) -> bool:
    """Two endpoints' times are equal for everyone who had neither, far more often than chance."""
    both = ~np.isnan(first + second)
    if both.sum() < _FEWEST_ROWS:
        return False
    ours, theirs = (pd.Series(each[both]).value_counts(normalize=True) for each in (first, second))
    chance = (ours * theirs).sum()
    return bool((first == second)[both].mean() > chance + 0.2 * (1 - chance))


def _ends(
    times: Floats, status: Floats, outcome_codings: Sequence[Ints], last: Floats | None
) -> bool:
    """Whether a yes/no column says how this time ended. `last` is the latest of several times.

    A treatment that came into use late goes with short follow-up too. So beside one time, a
    status must be nested with the event (as any death is with cardiac death) or exclude it. Among
    several, it must hold wherever its time stops early, or explain it better than the outcome.
    """
    known = ~np.isnan(status)
    event = outcome_codings[0][known] > 0
    for value in np.unique(status[known]):
        ended = status[known] == value
        found = FollowUpPattern.of(times[known], ended)
        if found is None or not found.likely:
            continue
        if last is None:
            return bool(ended[event].all() or not ended[event].any() or event[ended].all())
        early = ended[(times < last)[known]]
        rival = max(
            (each.concordance for _, each in _censorings(times, outcome_codings)), default=0.5
        )
        return found.concordance > rival or bool(len(early) >= _FEWEST_ROWS and early.mean() > 0.9)
    return False
