"""What an explanation costs, from counts of operations. The clock is never read.

The prices are in nanoseconds of one core of a recent server.
"""

import numpy as np

from riskglass.core.records import Floats
from riskglass.explain.engine import Engine
from riskglass.explain.game import Game, Part
from riskglass.model.engines.saved import EngineModel
from riskglass.model.parts import Curve, Trees

_PATIENT = 40_000
_PAIR, _PLAYER = 300.0, 3
# For each leaf in the sieve.
_SIFT = 0.15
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
    pair += walked * _WALK * (_MIXED if game.layout.mixtures else 1)
    pair += len(engine.sieve.leaf_value) * _SIFT + engine.mixed_cells * _CURVE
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
