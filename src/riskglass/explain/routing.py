"""Send each pair of patient and background entry to the quickest game that is right for it.

A value imputed from other predictors depends on them all, which defeats the walk, but only when
it is missing. So pairs that need no such imputation get a game without it.

The prices are in nanoseconds of one core of a recent server.
"""

from functools import cached_property

import numpy as np

from riskglass.core.records import Flags, Floats, Ints
from riskglass.core.transforms import Step, column_sources, compute_columns
from riskglass.explain.engine import Accuracy, Engine, Solution
from riskglass.explain.explanation import Scale
from riskglass.explain.game import Game, Part, model_game
from riskglass.model.engines.saved import EngineModel
from riskglass.model.marginal import completions
from riskglass.model.parts import Curve, Trees
from riskglass.model.riskmodel import Background, RiskModel

_PATIENT = 40_000
_PAIR, _PLAYER = 300.0, 3
# For each leaf in the sieve, and for each of its splits on a column of several players.
_SIFT, _MIXED_SPLIT = 0.15, 4
# For each leaf reached: finding it, and using it exactly or in one round of orderings.
_WALK, _EXACT, _ROUND = 15, 9, 11
# Splits on columns of several players make a walk this much dearer.
_MIXED = 2.2
# For each coalition and channel, and more for a softmax or an isotonic map.
_EXACT_CELL, _SAMPLED_CELL, _SOFTMAX, _ISOTONIC = 2.5, 5, 2.5, 5
# Outside the kernel, for each number: a column, a curve, a level of a tree, a network's weight.
_COLUMN, _CURVE, _LEVEL, _WEIGHT = 6, 25, 1.5, 0.15
_OUTSIDE_PAIR, _ENGINE_ROW = 40_000, 30_000


def seconds_for(engine: Engine, patients: Floats) -> float:
    """The estimated time that `engine` needs for these patients."""
    game, differences = engine.game, engine.differences(patients)
    # A background entry stands in for a patient here, and a real patient would differ from it.
    differences[differences == 0] = differences.max() or len(game.players)
    walked, sifted = _leaves(engine, patients)
    exact, cells = differences <= game.exact_up_to, engine.coalition_counts(differences)
    pair = np.full(differences.shape, _PAIR + _PLAYER * len(game.players) * game.channels)
    pair += walked * _WALK * (_MIXED if game.layout.walks_mixtures else 1)
    pair += len(engine.sieve.leaf_value) * _SIFT + engine.mixed_cells * _CURVE
    pair += len(engine.mixing.order) * _MIXED_SPLIT
    if game.linear:
        pair += walked * _EXACT
    else:
        pair += (walked + sifted) * np.where(exact, _EXACT, _ROUND * engine.rounds)
        link = _SOFTMAX * (game.link.outputs > 1) + _ISOTONIC * bool(game.link.isotonic.size)
        pair += cells * game.channels * (np.where(exact, _EXACT_CELL, _SAMPLED_CELL) + link)
    if game.outside is not None:
        pair += _OUTSIDE_PAIR + cells * _outside_row(game, patients.shape[1])
    return float(pair.sum() + _PATIENT * len(patients)) / 1e9


def _leaves(engine: Engine, patients: Floats) -> Floats:
    """The leaves walked to and sifted for an average pair, from a few pairs."""
    patients, entries = (
        patients[:4],
        np.arange(len(engine.entries))[:: -(-len(engine.entries) // 8)],
    )
    differing = np.count_nonzero(engine.differences(patients)[:, entries])
    if not differing:
        return np.array([4 * len(engine.branches.roots), len(engine.sieve.leaf_value) / 4])
    reached: Floats = np.array([engine.leaves_reached(row, entries) for row in patients]).sum(0)
    return reached / int(differing)


def _outside_row(game: Game, variables: int) -> float:
    columns = 2 * variables + sum(1 + len(step.inputs) / 4 for step in game.steps)
    return columns * _COLUMN + sum(map(_part_row, game.outside_parts))


def _part_row(part: Part) -> float:
    if isinstance(part.piece, Curve):
        return _CURVE * part.piece.outputs
    if isinstance(part.piece, Trees):
        sizes = np.diff(part.piece.starts, append=len(part.piece.column))
        return float(_LEVEL * 1.5 * np.log2(sizes + 1).sum())
    if isinstance(part.piece, EngineModel):
        return _ENGINE_ROW
    return sum(_WEIGHT * weight.size + _COLUMN * weight.shape[1] for weight in part.piece.weights)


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
        self,
        model: RiskModel,
        background: Background,
        scale: Scale,
        leaders: Ints,
        accuracy: Accuracy,
    ) -> None:
        entries, background = len(background.weights), background.completed(model.marginal)
        self._completions_each = len(background.weights) / entries
        self._model, self._background = model, background
        self._scale, self._leaders, self._accuracy = scale, leaders, accuracy
        steps, self._needed = _without_imputation(model)
        complete = self._complete(background.values)
        self._for_complete: list[Engine] = []
        if complete.any():
            game = model_game(model, scale, steps, leaders, accuracy.exact_up_to)
            self._for_complete.append(self._engine(game, complete))
        if not complete.all():
            self._for_complete.append(self._engine(self._general, ~complete))

    @property
    def compiled(self) -> bool:
        """Whether the kernel does all the work for a complete patient."""
        return all(engine.game.outside is None for engine in self._for_complete)

    def solve(self, patients: Floats) -> Solution:
        """A risk that is a mean over levels has the same mean of their Shapley values."""
        completed = completions(patients, self._model.marginal)
        found = self._solve(completed.values)
        variances = completed.mean(found.variances * completed.weights[:, None, None])
        return Solution(completed.mean(found.values), variances, found.exact)

    def _solve(self, patients: Floats) -> Solution:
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
        seconds = sum(seconds_for(engine, patients[rows]) for rows, engine in routes)
        return seconds * self._completions_each / len(patients)

    def _routes(self, patients: Floats) -> list[tuple[Flags, Engine]]:
        complete = self._complete(patients)
        routes = [(complete, engine) for engine in self._for_complete if complete.any()]
        return routes if complete.all() else [*routes, (~complete, self._for_incomplete)]

    def _complete(self, values: Floats) -> Flags:
        steps = self._model.steps[: max(max(self._needed, default=0) + 1 - values.shape[1], 0)]
        return np.asarray(~np.isnan(compute_columns(values, steps)[:, self._needed]).any(axis=1))

    @cached_property
    def _general(self) -> Game:
        model, limit = self._model, self._accuracy.exact_up_to
        return model_game(model, self._scale, model.steps, self._leaders, limit)

    @cached_property
    def _for_incomplete(self) -> Engine:
        return self._engine(self._general, np.ones(len(self._background.weights), dtype=bool))

    def _engine(self, game: Game, entries: Flags) -> Engine:
        background = self._background
        return Engine(game, background.values[entries], background.weights[entries], self._accuracy)
