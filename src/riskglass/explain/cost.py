"""What an explanation costs, from counts of operations. The clock is never read.

The prices are in nanoseconds of one core of a recent server.
"""

import numpy as np

from riskglass.core.records import Floats
from riskglass.explain.engine import Engine
from riskglass.explain.game import Game, Part
from riskglass.model.parts import Curve, Trees

_PATIENT = 20_000
_PLAYER = 3
# For each leaf reached: finding it, and using it exactly or in one round of orderings.
_WALK, _EXACT, _ROUND = 12, 5, 10
# For each coalition and channel.
_EXACT_CELL, _SAMPLED_CELL = 2.5, 5
# Outside the kernel, for each number: a column, a curve, a level of a tree, a network's weight.
_COLUMN, _CURVE, _LEVEL, _WEIGHT = 6, 25, 1.5, 0.15
_OUTSIDE_PAIR = 40_000


def seconds_for(engine: Engine, patients: Floats) -> float:
    """The estimated time that `engine` needs for these patients."""
    game, differences = engine.game, engine.differences(patients)
    # A background entry stands in for a patient here, and a real patient would differ from it.
    differences[differences == 0] = differences.max() or len(game.players)
    probed = slice(None, None, -(-len(engine.entries) // 8))
    differing = np.count_nonzero(engine.differences(patients[:4])[:, probed])
    roots = len(game.layout.branches.roots)
    leaves = engine.leaves_reached(patients[:4], probed) / differing if differing else 4 * roots
    exact, cells = differences <= engine.exact_up_to, engine.coalition_counts(differences)
    pair = np.full(differences.shape, _PLAYER * len(game.players) * game.channels + 50.0)
    pair += leaves * _WALK + engine.mixed_cells * _CURVE
    if game.linear:
        pair += leaves * _EXACT
    else:
        pair += leaves * np.where(exact, _EXACT, _ROUND * engine.rounds)
        pair += cells * game.channels * np.where(exact, _EXACT_CELL, _SAMPLED_CELL)
    if game.outside is not None:
        pair += _OUTSIDE_PAIR + cells * _outside_row(game, patients.shape[1])
    return float(pair.sum() + _PATIENT * len(patients)) / 1e9


def _outside_row(game: Game, variables: int) -> float:
    columns = 2 * variables + sum(1 + len(step.inputs) / 4 for step in game.steps)
    return columns * _COLUMN + sum(map(_part_row, game.outside_parts))


def _part_row(part: Part) -> float:
    if isinstance(part.piece, Curve):
        return _CURVE * part.piece.outputs
    if isinstance(part.piece, Trees):
        sizes = np.diff(part.piece.starts, append=len(part.piece.column))
        return float(_LEVEL * 1.5 * np.log2(sizes + 1).sum())
    return sum(_WEIGHT * weight.size + _COLUMN * weight.shape[1] for weight in part.piece.weights)
