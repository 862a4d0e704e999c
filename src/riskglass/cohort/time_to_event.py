"""Reading a time to an event: when each patient's follow-up ended, and how."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from riskglass.cohort.levels import find_level
from riskglass.core.errors import InputError, quoted, suggestion
from riskglass.core.messages import setting
from riskglass.core.observations import count_patients
from riskglass.core.questions import Answer, Question, QuestionError
from riskglass.core.records import Flags, Floats, Ints
from riskglass.core.schema import DAYS_IN, FollowUp, Variable, time_unit_in
from riskglass.core.table import Table
from riskglass.core.wording import counted, percent
from riskglass.read.levels import yes_or_no
from riskglass.spec.plan import Plan
from riskglass.stats.survival import CENSORED, COMPETING, EVENT, reverse_kaplan_meier

_NINES = re.compile(r"99+(\.9+)?")
_FEWEST = 10
# No true predictors explain this share of the variance of a censored time.
_RESTATES = 0.9
# Where fewer are still followed, each would stand for more than twenty.
_LEAST_FOLLOWED = 0.05
# So many rows would break an order between two columns, were it due to chance.
_BEYOND_CHANCE = 12


@dataclass(frozen=True)
class Ends:
    """Each row's time and status, with their description. `event` is the event's level."""

    follow_up: FollowUp
    event: str
    time: Floats
    status: Ints

    def had_event_by(self, horizon: float) -> Flags:
        return np.asarray((self.status == EVENT) & (self.time <= horizon))


def refuse_incomplete_settings(plan: Plan) -> None:
    needing = ("horizon", "competing", "censored", "follow_up_unit")
    if not plan.follow_up and (given := [key for key in needing if getattr(plan, key)]):
        raise InputError(
            setting(given[0]) + " is for a time to an event. Name the follow-up time with "
            + setting("follow_up") + ", or leave it out."
        )  # fmt: skip
    if len(plan.follow_up) > 2:
        raise InputError(setting("follow_up") + " takes one column of times, or two of dates.")
    if plan.follow_up and plan.order:
        raise InputError("A time to an event has no grades. Remove " + setting("order") + ".")
    if len(set(plan.horizon)) < len(plan.horizon):
        raise InputError(setting("horizon") + " lists one time twice. Give each once.")
    for name in (name for name in plan.follow_up if name in (plan.predictors or ())):
        raise InputError(
            f"'{name}' gives the follow-up time, which is not known in advance. Take it out of "
            + setting("predictors") + "."
        )  # fmt: skip


def read_ends(table: Table, plan: Plan) -> Ends:
    """From a table whose outcome is categorical and never missing."""
    variable = table.variable(plan.outcome)
    time, unit = follow_up_times(table, plan.follow_up, plan.follow_up_unit)
    event, competing, censored = _levels(variable, plan)
    if not plan.horizon:
        low, high = np.quantile(time, [0.25, 0.75])
        raise InputError(
            "By what time is the risk wanted? Give " + setting("horizon") + f" in "
            f"{unit or 'the unit of follow-up'}. Half of the patients were followed for {low:.3g} "
            f"to {high:.3g}."
        )  # fmt: skip
    codes = {event: EVENT, **dict.fromkeys(competing, COMPETING)}
    by_level = np.array([codes.get(level, CENSORED) for level in variable.levels])
    follow_up = FollowUp(
        columns=plan.follow_up,
        unit=unit,
        horizons=plan.horizon,
        competing=competing,
        censored=censored,
        upper_quartile=float(f"{np.quantile(time, 0.75):.1g}"),
    )
    return Ends(follow_up, event, time, by_level[table.coded(variable.name).astype(np.int64)])


def follow_up_times(table: Table, names: tuple[str, ...], unit: str | None) -> tuple[Floats, str]:
    """Each row's time and its unit, from one column of numbers or two of dates."""
    kinds = [table.variable(name).kind for name in names]
    if kinds == ["date", "date"]:
        unit = unit or "years"
        start, end = (table.frame[name] for name in names)
        time = np.asarray((end - start) / pd.Timedelta(days=DAYS_IN[unit]), dtype=float)
    elif kinds == ["numeric"]:
        time, unit = _without_code(table.coded(names[0])), _unit_of(table.variable(names[0]), unit)
    elif kinds == ["numeric", "numeric"]:
        raise InputError(
            f"{quoted(names)} are both numbers. riskglass cannot model start-stop rows or delayed "
            "entry. Give " + setting("follow_up") + " one column, the time since the predictors "
            "were measured, or two dates."
        )  # fmt: skip
    else:
        raise InputError(
            f"The follow-up {quoted(names)} in {table.source} is neither one column of numbers nor "
            "two of dates. Give " + setting("follow_up") + " the time to the event or to the last "
            "contact, or the first date and the last."
        )  # fmt: skip
    backward = "ends before it starts" if len(names) == 2 else "is negative"
    missing = "is empty, unreadable or a code for missing"
    for wrong, fault in ((~np.isfinite(time), missing), (time < 0, backward)):
        if wrong.any():
            raise InputError(
                f"The follow-up {quoted(names)} {fault} in {counted(int(wrong.sum()), 'row')} of "
                f"{table.source}, first on line {table.frame.index[wrong][0]}. Every patient needs "
                "the time to the event or, without one, to the last contact. Correct those rows."
            )
    return time, unit


def _without_code(time: Floats) -> Floats:
    """A row of nines, far beyond every other time, is a code for missing."""
    longest = np.unique(time[~np.isnan(time)])[-2:]
    if len(longest) == 2 and longest[1] > 2 * longest[0] and _NINES.fullmatch(f"{longest[1]:.12g}"):
        return np.where(time == longest[1], np.nan, time)
    return time


def _unit_of(variable: Variable, given: str | None) -> str:
    """The unit only names the horizons, so an unknown one is left empty."""
    named = time_unit_in(f"{variable.unit} {variable.name} {variable.label}")
    return given or named or variable.unit


def _level(variable: Variable, text: str, key: str) -> str:
    level = find_level(variable, text)
    if level is None:
        raise InputError(
            setting(key) + f" names '{text}', which no eligible patient has as '{variable.name}'. "
            + suggestion(text, variable.levels)
        )  # fmt: skip
    return level


def _levels(variable: Variable, plan: Plan) -> tuple[str, tuple[str, ...], tuple[str, ...]]:
    """The event's level, the competing levels and the censored ones."""
    competing, censored = (
        tuple(_level(variable, text, key) for text in getattr(plan, key))
        for key in ("competing", "censored")
    )
    free = [level for level in variable.levels if level not in (*competing, *censored)]
    meanings = {yes_or_no(level): level for level in free}
    if plan.event is not None:
        event = _level(variable, plan.event, "event")
    elif len(free) == 1 and censored:
        event = free[0]
    elif len(meanings) == len(free) and True in meanings and None not in meanings:
        event = meanings[True]
    else:
        raise InputError(
            f"'{variable.name}' is {quoted(variable.levels, most=20)}, and riskglass will not "
            "guess which is the event. Name it with " + setting("event") + ", and any event that "
            "prevents it with " + setting("competing") + "."
        )  # fmt: skip
    named = [event, *competing, *censored]
    for level in (level for level in named if named.count(level) > 1):
        raise InputError(
            f"'{level}' of '{variable.name}' is named twice. It can be only one of the event, a "
            "competing event and censoring."
        )
    rest = tuple(level for level in free if level != event)
    if len(rest) + len(censored) > 1 and rest:
        raise QuestionError(_about_codes(variable.name, event, competing, (*censored, *rest)))
    return event, competing, (*censored, *rest)


def _about_codes(
    name: str, event: str, competing: tuple[str, ...], rest: tuple[str, ...]
) -> Question:
    answers = [
        Answer(
            label=f"Only '{level}'. After {quoted(others)}, the event can no longer happen.",
            settings={"competing": [*competing, *others], "censored": [level]},
        )
        for level in rest
        if (others := [other for other in rest if other != level])
    ]
    everything = "All of them: those patients could still have had the event."
    return Question(
        code="status-codes",
        columns=(name,),
        parts={name: "outcome"},
        text=f"Beside the event '{event}', '{name}' has the values {quoted(rest, most=20)}. Which "
        "mean only that follow-up ended? To count a competing event, such as death from another "
        "cause, as censoring would make every risk too high.",
        answers=(*answers, Answer(label=everything, settings={"censored": list(rest)})),
    )


def followed_to(horizon: float, time: Floats, status: Ints, patient: Ints) -> bool:
    """Whether enough patients were followed so long to show the risk by then."""
    return count_patients(patient[time >= horizon]) >= _FEWEST and bool(
        reverse_kaplan_meier(time, status).before(horizon) >= _LEAST_FOLLOWED
    )


def require_enough_follow_up(ends: Ends, patient: Ints, source: str) -> None:
    """Refuse a horizon with too few events before it, or too few patients followed to it."""
    for horizon in ends.follow_up.horizons:
        when = ends.follow_up.duration(horizon)
        if not followed_to(horizon, ends.time, ends.status, patient):
            left = count_patients(patient[ends.time >= horizon])
            raise InputError(
                f"Too few patients in {source} were followed to {when}: {left:,}, or "
                f"{percent(left / count_patients(patient))}. A risk by then would be a guess. Use "
                "an earlier " + setting("horizon") + f", in the unit of follow-up. A quarter of "
                f"the patients were followed to {np.quantile(ends.time, 0.75):.3g}."
            )  # fmt: skip
        if (events := count_patients(patient[ends.had_event_by(horizon)])) < _FEWEST:
            raise InputError(
                f"Too few events: {counted(events, 'patient')} in {source} had '{ends.event}' by "
                f"{when}. With fewer than {_FEWEST}, a model can be neither fitted nor validated. "
                "Use a later " + setting("horizon") + ", in the unit of follow-up, or collect more "
                "patients."
            )  # fmt: skip


def refuse_late_entry(table: Table, ends: Ends, plan: Plan) -> None:
    """Refuse a column that says when each row's follow-up began, which is not at time zero."""
    time, ordered = ends.time, np.sort(ends.time)
    for name, variable in table.variables.items():
        if variable.kind != "numeric" or name in (*plan.follow_up, *plan.ordinary):
            continue
        start = table.coded(name)
        if np.isnan(start).any() or start.min() < 0 or (start > time).any():
            continue
        late = start > 0
        if not np.ptp(start) or not np.ptp(time):
            continue
        # The same time in a longer unit is for `restating_time`.
        if start.sum() < time.sum() / 3 and np.corrcoef(start, time)[0, 1] > 0.99:
            continue
        # Another endpoint's time equals this one for every patient who had neither.
        if (start == time)[late].sum() > 0.02 * late.sum():
            continue
        if np.searchsorted(ordered, start).sum() / len(time) < _BEYOND_CHANCE:
            continue
        resumed = np.isin(start[late], time).mean() > 0.95
        if resumed or name not in plan.exclude:
            design = "start-stop rows" if resumed else "delayed entry or start-stop rows"
            raise InputError(
                f"'{name}' in {table.source} never passes the follow-up time, so it looks like "
                f"the start of each row's follow-up. riskglass cannot model {design}. Give one row "
                "for each patient, with the time counted from when the predictors were measured. "
                "If the column is something else, use " + setting("ordinary", [name]) + "."
            )  # fmt: skip


def restating_time(table: Table, time: Floats, names: Sequence[str]) -> list[str]:
    """The columns that give the follow-up away: alone, as in another unit, or with others.

    Of a pair such as age at entry and age at exit, it is the one that rises with the time.
    """
    numbers = table.frame[[name for name in names if table.variable(name).kind == "numeric"]]
    numbers = numbers.loc[:, numbers.nunique() > 2].reset_index(drop=True).astype(float)
    ranks = pd.Series(time).rank()
    if ranks.nunique() < 2:
        return []
    alone = numbers.rank().corrwith(ranks) ** 2 > _RESTATES
    found = [str(name) for name in numbers.columns[alone & (numbers.count() >= 2 * _FEWEST)]]
    rest = ((numbers - numbers.mean()) / numbers.std()).fillna(0).drop(columns=found)
    centred = time - time.mean()
    while 0 < rest.shape[1] < len(time) / 4:
        design = rest.to_numpy()
        slopes = np.linalg.lstsq(design.T @ design, design.T @ centred, rcond=1e-10)[0]
        if np.var(centred - design @ slopes) > (1 - _RESTATES) * centred.var():
            break
        found.append(str(rest.columns[slopes.argmax()]))
        rest = rest.drop(columns=found[-1])
    return found
