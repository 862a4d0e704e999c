"""Send each pair of patient and background entry to the quickest game that is right for it.

A value imputed from other predictors depends on them all, which defeats the walk, but only when
it is missing. So pairs that need no such imputation get a game without it.
"""

from functools import cached_property

import numpy as np

from riskglass.core.records import Flags, Floats
from riskglass.core.transforms import Step, column_sources, compute_columns
from riskglass.explain.cost import seconds_for
from riskglass.explain.engine import Accuracy, Engine, Solution
from riskglass.explain.explanation import Scale
from riskglass.explain.game import Game, model_game
from riskglass.model.riskmodel import Background, RiskModel


def _without_imputation(model: RiskModel) -> tuple[tuple[Step, ...], list[int]]:
    """Simpler steps that hold while some columns are known in every mixture, and those columns."""
    sources = column_sources(len(model.variables.predictors), model.steps)
    steps, needed = list(model.steps), set[int]()
    for place, step in enumerate(model.steps):
        if step.operation == "fill" and len(step.inputs) == 2:
            known, guess = step.inputs
            # A column of several variables can be known for both rows, yet not for a mixture.
            if len(sources[known]) == 1 and not sources[guess] <= sources[known]:
                steps[place] = Step(operation="linear", inputs=(known,), constants=(0, 1))
                needed.add(known)
    return tuple(steps), sorted(needed)


class Router:
    """Solves a model against a background. Threads may share it."""

    def __init__(
        self, model: RiskModel, background: Background, scale: Scale, accuracy: Accuracy
    ) -> None:
        self._model, self._background = model, background
        self._scale, self._accuracy = scale, accuracy
        steps, self._needed = _without_imputation(model)
        complete = self._complete(background.values)
        self._for_complete: list[Engine] = []
        if complete.any():
            game = model_game(model, scale, steps, accuracy.exact_up_to)
            self._for_complete.append(self._engine(game, complete))
        if not complete.all():
            self._for_complete.append(self._engine(self._general, ~complete))

    @property
    def compiled(self) -> bool:
        """Whether the kernel does all the work for a complete patient."""
        return all(engine.game.outside is None for engine in self._for_complete)

    def solve(self, patients: Floats) -> Solution:
        values, variances = np.zeros((2, *patients.shape, self._model.outputs))
        exact = True
        for rows, engine in self._routes(patients):
            solution = engine.solve(patients[rows])
            values[rows] += solution.values
            variances[rows] += solution.variances
            exact &= solution.exact
        return Solution(values, variances, exact)

    def seconds_per_patient(self) -> float:
        """The estimated work for patients who are like the background."""
        entries = self._background.values
        patients = entries[:: -(-len(entries) // 16)]
        routes = self._routes(patients)
        return sum(seconds_for(engine, patients[rows]) for rows, engine in routes) / len(patients)

    def _routes(self, patients: Floats) -> list[tuple[Flags, Engine]]:
        complete = self._complete(patients)
        routes = [(complete, engine) for engine in self._for_complete if complete.any()]
        return routes if complete.all() else [*routes, (~complete, self._for_incomplete)]

    def _complete(self, values: Floats) -> Flags:
        steps = self._model.steps[: max(max(self._needed, default=0) + 1 - values.shape[1], 0)]
        return np.asarray(~np.isnan(compute_columns(values, steps)[:, self._needed]).any(axis=1))

    @cached_property
    def _general(self) -> Game:
        return model_game(self._model, self._scale, self._model.steps, self._accuracy.exact_up_to)

    @cached_property
    def _for_incomplete(self) -> Engine:
        return self._engine(self._general, np.ones(len(self._background.weights), dtype=bool))

    def _engine(self, game: Game, entries: Flags) -> Engine:
        background = self._background
        return Engine(game, background.values[entries], background.weights[entries], self._accuracy)
