"""The smallest plausible change in modifiable predictors at which risk is under a threshold.

Each modifiable predictor is a lever. A number moves in steps of a tenth of its standard
deviation, by one standard deviation at most, and only toward its goal: the value between the 5th
and 95th centiles at which average risk is lowest. A category moves to a level of lower average
risk, which counts as one standard deviation. Fewer levers are tried first: each alone, then pairs
of the patient's four strongest, then the three strongest in step, then four, and so on. Among
changes of equally many levers, the smallest total in standard deviations wins. Levers that moved
in step are then pulled back, the weakest first, as far as the risk stays under the threshold.
No change may be impossible, such as one that puts the diastolic pressure above the systolic.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product
from typing import Literal

import numpy as np
import pandas as pd

from riskglass.clinical.changes import Ordering, orderings
from riskglass.core.errors import InputError
from riskglass.core.messages import setting
from riskglass.core.progress import Progress, silent
from riskglass.core.records import Floats, Record
from riskglass.core.wording import listed, percent, readable_decimals, stated
from riskglass.explain.dependence import risks_at
from riskglass.explain.grid import output_of, place_of, some_rows, weighted_quantiles
from riskglass.explain.words import noun_for, risk_name
from riskglass.model.riskmodel import Background, RiskModel
from riskglass.outcomes.kinds import kind_of
from riskglass.outcomes.views import is_positive

STEPS = 10
PAIRED = 4
_PATIENTS_AT_A_TIME = 32
_MOST_ENTRIES = 500
_UNPROVEN = "No change was tried, since the model was not shown to do better than chance."
_NOTHING_TO_CHANGE = (
    "No modifiable predictor is both recorded and able to move toward a value that is associated "
    "with lower risk."
)
_NO_PROMISE = "That is an association, not a forecast of what making the change would do."

Status = Literal[
    "already-below", "found", "out-of-reach", "nothing-to-change", "unproven-model", "no-risk"
]
# A predictor's place, its new value, and the size of that change.
_Move = tuple[int, float, float]
_Trial = tuple[_Move, ...]


class ModifiableRange(Record):
    """How the predictor at `place` may move. A category has `better` levels for each level."""

    place: int
    goal: float = 0.0
    spread: float = 1.0
    decimals: int = 0
    limits: tuple[float, float] | None = None
    better: tuple[tuple[int, ...], ...] | None = None

    def moves(self, value: float) -> list[_Move]:
        """What a value may become, the least change first. A missing value stays missing."""
        if math.isnan(value):
            return []
        if self.better is not None:
            return [(self.place, float(level), 1.0) for level in self.better[int(value)]]
        # A coarse scale may always move by one of its units.
        reach, gap = max(self.spread, 10.0**-self.decimals), self.goal - value
        low, high = self.limits or (-math.inf, math.inf)
        shifts = (min(reach * step / STEPS, abs(gap)) for step in range(1, STEPS + 1))
        targets = dict.fromkeys(round(value + math.copysign(s, gap), self.decimals) for s in shifts)
        return [
            (self.place, target, abs(target - value) / self.spread)
            for target in targets
            if (target - value) * gap > 0
            and abs(target - value) <= reach * (1 + 1e-9)
            and low <= target <= high
        ]


@dataclass(frozen=True)
class WhatIf:
    """`changes` maps predictors to new coded values, at which the model gives `new_risk`.

    When the threshold is out of reach there are no changes, and `new_risk` is the lowest found.
    """

    status: Status
    risk: float
    new_risk: float
    changes: dict[str, float]
    sentence: str


@dataclass(frozen=True)
class WhatIfQuery:
    """What brings the risk in column `output` under `threshold`, with these levers?"""

    model: RiskModel
    levers: tuple[ModifiableRange, ...]
    threshold: float
    output: int = 0

    def answers(
        self, patients: Floats, *, trusted: bool, progress: Progress = silent
    ) -> tuple[WhatIf, ...]:
        """One for each coded patient. A model that is not `trusted` suggests nothing."""
        model, threshold, answers = self.model, self.threshold, []
        levers = self.levers if trusted else ()
        for start in range(0, len(patients), _PATIENTS_AT_A_TIME):
            batch = patients[start : start + _PATIENTS_AT_A_TIME]
            searches = [
                _Search(
                    values, float(risk), levers if is_positive(risk, threshold) else (), threshold
                )
                for values, risk in zip(batch, model.risk(batch)[:, self.output], strict=True)
            ]
            for size in range(1, len(levers) + 1):
                self._try({search: search.of_size(size) for search in searches})
                for turn in reversed(range(size)) if size > 2 else ():
                    self._try({search: search.pulled_back(turn, size=size) for search in searches})
            answers += [_answer(model, search, self.output, trusted) for search in searches]
            progress("What if", len(answers), len(patients))
        return tuple(answers)

    def frame(self, answers: Sequence[WhatIf], *, index: pd.Index | None = None) -> pd.DataFrame:
        """A row for each answer. `NAME (changed to)` is empty where a predictor stays as it is."""
        fields = [(a.status, a.risk, self.threshold, a.new_risk) for a in answers]
        table = pd.DataFrame(fields, index, ["status", "risk", "threshold", "new_risk"])
        for variable in (self.model.variables.predictors[lever.place] for lever in self.levers):
            cells = [answer.changes.get(variable.name, math.nan) for answer in answers]
            levels: dict[float, str] = dict(enumerate(variable.levels))
            table[f"{variable.name} (changed to)"] = [levels.get(c, c) for c in cells]
        return table.assign(what_if=[answer.sentence for answer in answers])

    @cached_property
    def _orderings(self) -> tuple[Ordering, ...]:
        return orderings(self.model.variables.predictors)

    def _try(self, trials: "dict[_Search, list[_Trial]]") -> None:
        """Score several patients' trials in one call. An impossible one never suffices."""
        trials = {search: own for search, own in trials.items() if own}
        if not trials:
            return
        counts = [len(own) for own in trials.values()]
        before = np.repeat([search.values for search in trials], counts, axis=0)
        values = before.copy()
        moves = np.array([trial for own in trials.values() for trial in own])
        np.put_along_axis(values, moves[:, :, 0].astype(np.int64), moves[:, :, 1], axis=1)
        risks = self.model.risk(values)[:, self.output]
        for ordering in self._orderings:
            moved = (np.abs(values - before) > 0)[:, [ordering.lower, ordering.upper]].any(axis=1)
            risks = np.where(moved & ordering.broken_by(values), np.inf, risks)
        parted = np.split(risks, np.cumsum(counts)[:-1])
        for (search, own), found in zip(trials.items(), parted, strict=True):
            search.learn(own, found)


def question_for(
    model: RiskModel,
    modifiable: Sequence[str],
    *,
    threshold: float | None = None,
    level: str | None = None,
    background: Background | None = None,
) -> WhatIfQuery:
    """The levers for the named predictors. What is not given is the model's own."""
    schema, background = model.variables, background or model.background
    if not modifiable:
        raise InputError(
            "No predictor is marked as modifiable. Name them with "
            + setting("modifiable")
            + ", or with "
            + setting("columns.modifiable", True)
            + "."
        )
    if not kind_of(schema.outcome).has_event and (level is None or threshold is None):
        raise InputError(
            f"'{schema.outcome.name}' has several levels and so no threshold. A what-if needs "
            + setting("level")
            + " and "
            + setting("threshold")
            + "."
        )
    if threshold is None and model.threshold is not None:
        threshold = model.threshold.risk
    if threshold is None or not 0 < threshold < 1:
        raise InputError(f"The threshold is a risk between 0 and 1, such as 0.2, not {threshold}.")
    if background is None:
        raise InputError("A what-if needs a background, to know what is plausible.")
    output = 0 if level is None else output_of(schema, level)
    names = [modifiable] if isinstance(modifiable, str) else modifiable
    places = sorted({place_of(schema, name) for name in names})
    levers = filter(None, (_lever(model, background, place, output) for place in places))
    return WhatIfQuery(model, tuple(levers), threshold, output)


def _lever(
    model: RiskModel, background: Background, place: int, output: int
) -> ModifiableRange | None:
    variable, column = model.variables.predictors[place], background.values[:, place]
    known = ~np.isnan(column)
    points = np.unique(column[known])
    if len(points) < 2:
        return None
    decimals = min(variable.decimals, readable_decimals(np.abs(points).max()))
    if variable.kind != "categorical":
        low, high = weighted_quantiles(column, background.weights, (0.05, 0.95))
        points = np.unique(np.linspace(low, high, 21).round(decimals))
    rows = some_rows(len(column), _MOST_ENTRIES, 0)
    risks = risks_at(model, background.values[rows], [place], points)[:, :, output]
    average = np.average(risks, axis=0, weights=background.weights[rows])
    if np.ptp(average) < 1e-9:
        return None
    if variable.kind == "categorical":
        return ModifiableRange(place=place, better=_better_levels(variable.levels, points, average))
    spread = math.sqrt(np.cov(column[known], aweights=background.weights[known], ddof=0))
    goal = points[average.argmin()]
    return ModifiableRange(
        place=place, goal=goal, spread=spread, decimals=decimals, limits=variable.observed
    )


def _better_levels(
    levels: Sequence[str], seen: Floats, average: Floats
) -> tuple[tuple[int, ...], ...]:
    risk = dict(zip(seen.astype(int).tolist(), average, strict=True))
    # Nobody can become someone who never smoked.
    open_to_all = [
        level
        for level in sorted(risk, key=lambda level: -risk[level])
        if "never" not in levels[level].casefold()
    ]
    return tuple(
        tuple(other for other in open_to_all if risk[other] < risk.get(level, -1) - 1e-9)
        for level in range(len(levels))
    )


class _Search:
    """One patient's trials. After the first round, `moves` has the strongest lever first."""

    def __init__(
        self, values: Floats, risk: float, levers: Sequence[ModifiableRange], threshold: float
    ) -> None:
        self.values, self.risk, self.threshold = values, risk, threshold
        self.moves = [moves for lever in levers if (moves := lever.moves(values[lever.place]))]
        self.best: _Trial = ()
        self.new_risk = risk

    @property
    def changes(self) -> list[tuple[int, float]]:
        return sorted((place, value) for place, value, size in self.best if size)

    def of_size(self, size: int) -> list[_Trial]:
        """Changes of so many levers, unless fewer have sufficed."""
        if self.best or len(self.moves) < size:
            return []
        if size <= 2:
            groups = combinations(self.moves[: None if size == 1 else PAIRED], size)
            return [trial for group in groups for trial in product(*group)]
        return [
            tuple(moves[math.ceil(step * len(moves) / STEPS) - 1] for moves in self.moves[:size])
            for step in range(1, STEPS + 1)
        ]

    def pulled_back(self, turn: int, *, size: int) -> list[_Trial]:
        """The best change, with one of its levers moved less or not at all."""
        if len(self.best) != size:
            return []
        place, moves = self.best[turn][0], self.moves[turn]
        less = [(place, float(self.values[place]), 0.0), *moves[: moves.index(self.best[turn])]]
        return [(*self.best[:turn], move, *self.best[turn + 1 :]) for move in less]

    def learn(self, trials: list[_Trial], risks: Floats) -> None:
        if len(enough := np.flatnonzero(~is_positive(risks, self.threshold))):
            best = min(enough, key=lambda at: (round(sum(m[2] for m in trials[at]), 9), risks[at]))
            self.best, self.new_risk = trials[best], float(risks[best])
        elif not self.best:
            self.new_risk = min(self.new_risk, float(risks.min()))
            if len(trials[0]) == 1:
                place = np.array([trial[0][0] for trial in trials])
                self.moves.sort(key=lambda moves: risks[place == moves[0][0]].min())


def _answer(model: RiskModel, search: _Search, output: int, trusted: bool) -> WhatIf:
    schema, threshold = model.variables, search.threshold
    # Enough decimals that a risk under the threshold also reads as under it.
    digits = next(
        (d for d in range(1, 6) if percent(search.new_risk, d) != percent(threshold, d)), 1
    )
    risk, new, limit = (percent(each, digits) for each in (search.risk, search.new_risk, threshold))
    outcome = schema.outcome
    noun = noun_for(outcome) + (
        ""
        if kind_of(outcome).has_event and not outcome.follow_up
        else f" ({risk_name(outcome, output)})"
    )
    under = f"under the threshold of {limit}"
    status: Status
    if not is_positive(search.risk, threshold):
        status, text = "already-below", f"The {noun} of {risk} is already {under}."
    elif not trusted:
        status, text = "unproven-model", _UNPROVEN
    elif not search.moves:
        status, text = "nothing-to-change", _NOTHING_TO_CHANGE
    elif not search.best:
        tried = listed([schema.predictors[p].title for p in sorted(m[0][0] for m in search.moves)])
        status = "out-of-reach"
        text = (
            f"None of the plausible changes tried in {tried} is associated with a {noun} {under}. "
            f"The lowest found is {new}."
        )
    else:
        status = "found"
        text = (
            f"In the model, {_changes(model, search)} is associated with a {noun} of {new} in "
            f"place of {risk}, {under}. {_NO_PROMISE}"
        )
    changes = {schema.names[place]: value for place, value in search.changes}
    return WhatIf(status, search.risk, search.new_risk, changes, text)


def _changes(model: RiskModel, search: _Search) -> str:
    parts = []
    for place, value in search.changes:
        variable = model.variables.predictors[place]
        before, after = stated(variable, search.values[place]), stated(variable, value)
        parts.append(f"{variable.title} ({after} instead of {before})")
    return f"a change in {listed(parts, most=len(parts))}"
