"""A prediction, taken apart into what the kernel can solve and what must be predicted for it.

The players are the predictors that a model uses. A curve of one player is a table of effects.
Trees, and curves of a few players (a BMI of height and weight), go to the walk. The rest
(networks, columns of many players, outside engines) is predicted for every coalition.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from riskglass.core.records import Floats, Ints
from riskglass.core.transforms import Step, apply_step, column_sources, compute_columns
from riskglass.explain.explanation import Scale
from riskglass.explain.layout import Layout, Players
from riskglass.explain.link import Link
from riskglass.explain.solvers import MOST_SETTLED
from riskglass.model.parts import LEAF, Curve, Network, Trees
from riskglass.model.riskmodel import RiskModel

# A column of k players is computed 2 ** k times for each pair of rows.
MOST_MIXED = 6


@dataclass(frozen=True)
class Part:
    """A piece of a member, which adds `weight` times its outputs to the channels from `channel`."""

    piece: Curve | Trees | Network
    weight: float
    channel: int

    @property
    def channels(self) -> slice:
        return slice(self.channel, self.channel + self.piece.outputs)

    @property
    def columns(self) -> Ints:
        """The columns that it reads, once for each time."""
        if isinstance(self.piece, Trees):
            return self.piece.column[self.piece.column != LEAF]
        return (
            np.array([self.piece.column]) if isinstance(self.piece, Curve) else self.piece.columns
        )

    def margin(self, columns: Floats) -> Floats:
        if isinstance(self.piece, Curve):
            return self.weight * self.piece.at(columns[:, self.piece.column])
        return self.weight * self.piece.total(columns)


@dataclass(frozen=True)
class Game:
    """`players` are predictors' places. `outside` maps rows of values to (rows, channels)."""

    players: Ints
    link: Link
    layout: Layout
    steps: tuple[Step, ...] = ()
    single_curves: Sequence[Part] = ()
    mixed_curves: dict[tuple[Players, int], list[Part]] = field(default_factory=dict)
    outside_parts: Sequence[Part] = ()
    outside: Callable[[Floats], Floats] | None = None

    @property
    def channels(self) -> int:
        return len(self.layout.constant)

    @property
    def linear(self) -> bool:
        """Whether the prediction is a plain sum of leaves and curves."""
        return self.channels == 1 and not self.link.to_risk and self.outside is None

    def describe(self, values: Floats) -> tuple[Floats, Floats]:
        """The `slots` and `effects` of `Rows`."""
        effects = np.zeros((len(values), len(self.players), self.channels))
        columns = compute_columns(values, self.steps)
        for part in self.single_curves:
            # A curve of no player is a constant, which any player can carry.
            player = (*self.layout.sources[part.columns[0]], 0)[0]
            effects[:, player, part.channels] += part.margin(columns)
        keys = np.array(list(self.layout.slots), dtype=np.int64)
        return np.ascontiguousarray(_sided(columns[:, keys // 2], keys)), effects

    def mix(self, patients: Floats, entries: Floats) -> tuple[Floats, Floats]:
        """The `mixtures` and `heights` of `Pairs`."""
        mixer = _Mixer(self, patients, entries)
        nothing = np.empty((len(patients), len(entries), 0))
        mixtures = [_sided(mixer.column(key // 2), key) for key in self.layout.mixtures]
        heights = []
        for (players, _), parts in self.mixed_curves.items():
            height = np.zeros((*nothing.shape[:2], 1 << len(players), self.link.outputs))
            for part in parts:
                assert isinstance(part.piece, Curve)
                x = mixer.column(part.piece.column)
                height += part.weight * part.piece.at(x.ravel()).reshape(height.shape)
            heights += list(np.moveaxis(height, 3, 0))
        joined = [np.concatenate([nothing, *blocks], axis=2) for blocks in (mixtures, heights)]
        return np.ascontiguousarray(joined[0]), np.ascontiguousarray(joined[1])


def _sided(x: Floats, key: Ints | int) -> Floats:
    """Put missing values beyond every threshold, on the side where they go."""
    return np.where(np.isnan(x), np.where(key % 2, -np.inf, np.inf), x)


class _Mixer:
    """Columns for every mixture of their players: (patients, entries, 2 ** players)."""

    def __init__(self, game: Game, patients: Floats, entries: Floats) -> None:
        self._game, self._patients, self._entries = game, patients, entries
        self._known: dict[Players, dict[int, Floats]] = {}

    def column(self, column: int) -> Floats:
        game, variables = self._game, self._patients.shape[1]
        players = game.layout.sources[column]
        known = self._known.setdefault(players, {})
        for bit, place in enumerate(game.players[list(players)].tolist() if not known else ()):
            held = np.arange(1 << len(players)) >> bit & 1
            own, other = self._patients[:, place, None, None], self._entries[:, place, None]
            known[place] = np.where(held, own, other)
        needed = {column}
        for place in range(column, variables - 1, -1):
            if place in needed and place not in known:
                needed.update(game.steps[place - variables].inputs)
        for place in sorted(needed - known.keys()):
            step = game.steps[place - variables]
            known[place] = apply_step(step, [known[source] for source in step.inputs])
        return known[column]


def function_game(predict: Callable[[Floats], Floats], predictors: int, outputs: int) -> Game:
    """The game of a function about which nothing is known."""
    link = Link(outputs, np.empty(0), False, np.empty((2, 0)), False)
    return Game(np.arange(predictors), link, Layout([], [], outputs), outside=predict)


def model_game(model: RiskModel, scale: Scale, steps: tuple[Step, ...]) -> Game:
    """The game of a model whose columns are computed by `steps`."""
    parts, constant, link = _parts(model, scale)
    sources = column_sources(len(model.variables.predictors), steps)
    players = _players(parts, sources)
    number = {place: player for player, place in enumerate(players.tolist())}
    by_column = [tuple(sorted(number[p] for p in places if p in number)) for places in sources]
    reserved = _reserved(parts, by_column, len(players))
    layout = Layout(by_column, reserved, len(constant))
    layout.constant += constant
    single, trees, outside = [], [], []
    mixed: dict[tuple[Players, int], list[Part]] = {}
    for part in parts:
        groups = [group for c in np.unique(part.columns) if len(group := by_column[c]) > 1]
        fits = all(len(group) <= MOST_MIXED and set(group) <= set(reserved) for group in groups)
        if isinstance(part.piece, Network) or not fits:
            outside.append(part)
        elif isinstance(part.piece, Trees):
            trees.append((part, part.piece))
        elif groups:
            mixed.setdefault((groups[0], part.channel), []).append(part)
        else:
            single.append(part)
    for group, channel in mixed:
        for output in range(model.outputs):
            layout.add_curve(group, channel + output)
    outside += [p for p, piece in trees if not layout.add_trees(piece, p.weight, p.channel)]

    def predict(values: Floats) -> Floats:
        columns, margins = compute_columns(values, steps), np.zeros((len(values), len(constant)))
        for part in outside:
            margins[:, part.channels] += part.margin(columns)
        return margins

    return Game(players, link, layout, steps, single, mixed, outside, predict if outside else None)


def _parts(model: RiskModel, scale: Scale) -> tuple[list[Part], Floats, Link]:
    """The members' pieces, each channel's constant, and the link that joins the channels."""
    calibrator = model.calibrator
    parts, constants, forest_weights = [], [calibrator.intercept.copy()], []
    for weight, member in zip(calibrator.slope * model.weights, model.members, strict=True):
        if weight == 0:
            continue
        if member.offset is not None:
            constants[0] += weight * member.offset
        if member.link == "probability":
            factor, channel = 1.0, len(constants) * model.outputs
            constants.append(member.intercept)
            forest_weights.append(weight)
        else:
            factor, channel = weight, 0
            constants[0] += weight * member.intercept
        pieces = (*member.curves, member.trees, member.network)
        parts += [Part(piece, factor, channel) for piece in pieces if piece is not None]
    isotonic = np.empty((2, 0)) if calibrator.isotonic is None else calibrator.isotonic.copy()
    to_risk = scale == "risk" or not score_is_log_odds(model)
    link = Link(model.outputs, np.array(forest_weights), to_risk, isotonic, scale == "log-odds")
    return parts, np.concatenate(constants), link


def score_is_log_odds(model: RiskModel) -> bool:
    """Whether the calibrated score is itself the log-odds of the risk."""
    return model.outputs == 1 and model.calibrator.isotonic is None


def _players(parts: Iterable[Part], sources: Sequence[frozenset[int]]) -> Ints:
    """The predictors used, the most used last: the exact solver treats those best."""
    uses = np.zeros(len(sources))
    for part in parts:
        for column, count in zip(*np.unique(part.columns, return_counts=True), strict=True):
            uses[list(sources[column])] += count
    order = np.argsort(uses, kind="stable")
    # With no player at all, one that changes nothing carries the constants.
    return order[uses[order] > 0] if uses.any() else np.zeros(1, dtype=np.int64)


def _reserved(parts: Iterable[Part], sources: Sequence[Players], players: int) -> list[int]:
    """The players that get a bit of their own: all if they fit, else those that mix."""
    if players <= MOST_SETTLED:
        return list(range(players))
    groups = [sources[column] for part in parts for column in np.unique(part.columns)]
    mixing = {player for group in groups if 1 < len(group) <= MOST_MIXED for player in group}
    return sorted(mixing)[: MOST_SETTLED // 2]
