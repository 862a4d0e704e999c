"""A prediction, taken apart into what the kernel can solve and what must be predicted for it.

The players are the predictors that a model uses, or groups of them. A curve of one player is a
table of effects. Trees, and curves of a few players (a BMI of height and weight), go to the walk.
The rest (networks, columns of many players, outside engines) is predicted for every coalition.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from riskglass.core.records import Floats, Ints
from riskglass.core.transforms import Step, apply_step, column_sources, compute_columns
from riskglass.explain.explanation import Scale
from riskglass.explain.kernel.link import KernelLink
from riskglass.explain.kernel.sieve import MOST_SIFTED
from riskglass.explain.kernel.solvers import MOST_SETTLED
from riskglass.explain.layout import Layout, Players
from riskglass.model.engines.saved import EngineModel
from riskglass.model.parts import LEAF, Curve, Network, Trees
from riskglass.model.riskmodel import RiskModel
from riskglass.model.tabnet import TabNet
from riskglass.outcomes.links import Link
from riskglass.stats.proportional_odds import log_widths

# A column of k players is computed 2 ** k times for each pair of rows.
MOST_MIXED = 6


@dataclass(frozen=True)
class Part:
    """A piece of a member, which adds `weight` times its outputs to the channels from `channel`."""

    piece: Curve | Trees | Network | TabNet | EngineModel
    weight: float
    channel: int

    @property
    def channels(self) -> slice:
        return slice(self.channel, self.channel + self.piece.outputs)

    @cached_property
    def uses(self) -> dict[int, int]:
        """How often it reads each column."""
        if isinstance(self.piece, Curve):
            return {self.piece.column: 1}
        read = self.piece.column if isinstance(self.piece, Trees) else self.piece.columns
        counts = np.bincount(read[read != LEAF]).tolist()
        return {column: count for column, count in enumerate(counts) if count}

    def margin(self, columns: Floats) -> Floats:
        if isinstance(self.piece, Curve):
            return self.weight * self.piece.at(columns[:, self.piece.column])
        return self.weight * self.piece.total(columns)


# The curves of the same few players that add to the same channels.
MixedCurves = dict[tuple[Players, int], list[Part]]


@dataclass(frozen=True)
class Game:
    """`players` are predictors' places. A group plays under the place of its first member, which
    `leaders` gives for every predictor. `outside` maps rows of values to (rows, channels).
    """

    players: Ints
    leaders: Ints
    link: KernelLink
    layout: Layout
    exact_up_to: int
    steps: tuple[Step, ...] = ()
    single_curves: Sequence[Part] = ()
    mixed_curves: MixedCurves = field(default_factory=dict)
    outside_parts: Sequence[Part] = ()
    outside: Callable[[Floats], Floats] | None = None

    @property
    def channels(self) -> int:
        return len(self.layout.constant)

    @property
    def linear(self) -> bool:
        """Whether the prediction is a plain sum of curves and of leaves that are walked to."""
        return self.channels == 1 and not self.link.to_risk and self.outside is None

    def describe(self, values: Floats) -> tuple[Floats, Floats]:
        """The `slots` and `effects` of `Rows`."""
        effects = np.zeros((len(values), len(self.players), self.channels))
        columns = compute_columns(values, self.steps)
        for part in self.single_curves:
            # A curve of no player is a constant, which any player can carry.
            player = (*self.layout.sources[next(iter(part.uses))], 0)[0]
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
            height = np.zeros((*nothing.shape[:2], 1 << len(players), parts[0].piece.outputs))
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
        for bit, leader in enumerate(game.players[list(players)] if not known else ()):
            held = np.arange(1 << len(players)) >> bit & 1
            for place in np.flatnonzero(game.leaders == leader).tolist():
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


def _limit(asked: int | None, players: int, outside: bool) -> int:
    """The most players that are solved exactly. Each one more doubles the work."""
    return min((12 if outside else 14) if asked is None else asked, players)


def model_game(
    model: RiskModel, scale: Scale, steps: tuple[Step, ...], leaders: Ints, exact_up_to: int | None
) -> Game:
    """The game of a model whose columns are computed by `steps`."""
    parts, constant, link = _parts(model, scale)
    sources = [
        frozenset(leaders[list(own)].tolist()) for own in column_sources(len(leaders), steps)
    ]
    players = _players(parts, sources)
    number = {place: player for player, place in enumerate(players.tolist())}
    by_column = [tuple(sorted(number[p] for p in places if p in number)) for places in sources]
    reserved = _reserved(parts, by_column, len(players))
    single, mixed, trees, outside = _sorted_parts(parts, by_column, set(reserved))
    limit = _limit(exact_up_to, len(players), bool(outside))
    # The sieve needs the table of coalitions, which a plain sum can do without.
    plain = len(constant) == 1 and not link.to_risk and not outside
    sifting = not plain and len(players) <= min(limit, MOST_SIFTED)
    groups = [by_column[column] for part in trees for column in part.uses]
    mixing = sorted({player for group in groups if len(group) > 1 for player in group})
    layout = Layout(by_column, reserved, len(constant), sifting=sifting, mixing=mixing)
    layout.constant += constant
    for (group, channel), curves in mixed.items():
        for output in range(curves[0].piece.outputs):
            layout.add_curve(group, channel + output)
    for part in trees:
        assert isinstance(part.piece, Trees)
        if not layout.add_trees(part.piece, part.weight, part.channel):
            outside.append(part)

    def predict(values: Floats) -> Floats:
        columns, margins = compute_columns(values, steps), np.zeros((len(values), len(constant)))
        for part in outside:
            margins[:, part.channels] += part.margin(columns)
        return margins

    function = predict if outside else None
    return Game(players, leaders, link, layout, limit, steps, single, mixed, outside, function)


def _sorted_parts(
    parts: Iterable[Part], sources: Sequence[Players], reserved: set[int]
) -> tuple[list[Part], MixedCurves, list[Part], list[Part]]:
    """Curves of one player, curves of a few, trees, and what the kernel cannot solve."""
    single, trees, outside = [], [], []
    mixed: MixedCurves = {}
    for part in parts:
        groups = [group for column in part.uses if len(group := sources[column]) > 1]
        fits = all(len(group) <= MOST_MIXED and reserved.issuperset(group) for group in groups)
        if not (fits and isinstance(part.piece, Curve | Trees)):
            outside.append(part)
        elif isinstance(part.piece, Trees):
            trees.append(part)
        elif groups:
            mixed.setdefault((groups[0], part.channel), []).append(part)
        else:
            single.append(part)
    return single, mixed, trees, outside


def _parts(model: RiskModel, scale: Scale) -> tuple[list[Part], Floats, KernelLink]:
    """The members' pieces, each channel's constant, and the link that joins the channels."""
    calibrator = model.calibrator
    parts, constants, forest_weights = [], [calibrator.intercept.copy()], []
    cuts, cut_weights = [], []
    members = zip(calibrator.slope * model.weights, model.members, strict=True)
    for weight, member in sorted(members, key=lambda pair: pair[1].cuts is not None):
        if weight == 0:
            continue
        factor, channel = 1.0, sum(map(len, constants))
        if member.offset is not None:
            constants[0] += weight * member.offset
        if member.vote:
            constants.append(member.intercept)
            forest_weights.append(weight)
        elif member.cuts is not None:
            constants[0] += weight * log_widths(member.cuts)
            constants.append(member.intercept)
            cuts.append(member.cuts)
            cut_weights.append(weight)
        else:
            factor, channel = weight, 0
            constants[0] += weight * member.intercept
        pieces = (*member.curves, member.trees, member.network, member.engine)
        parts += [Part(piece, factor, channel) for piece in pieces if piece is not None]
    isotonic = np.empty((2, 0)) if calibrator.isotonic is None else calibrator.isotonic.copy()
    to_risk = scale == "risk" or not score_is_log_odds(model)
    link = KernelLink(
        outputs=model.outputs,
        forest_weights=np.array(forest_weights),
        to_risk=to_risk,
        isotonic=isotonic,
        to_log_odds=scale == "log-odds",
        cuts=np.array(cuts).reshape(len(cuts), model.outputs - 1),
        cut_weights=np.array(cut_weights),
        cloglog=calibrator.link is Link.CLOGLOG,
    )
    return parts, np.concatenate(constants), link


def score_is_log_odds(model: RiskModel) -> bool:
    """Whether the calibrated score is itself the log-odds of the risk."""
    return model.calibrator.link is Link.LOGIT and model.calibrator.isotonic is None


def _players(parts: Iterable[Part], sources: Sequence[frozenset[int]]) -> Ints:
    """The predictors used, the most used last: the exact solver treats those best."""
    uses = np.zeros(len(sources))
    for part in parts:
        for column, count in part.uses.items():
            uses[list(sources[column])] += count
    order = np.argsort(uses, kind="stable")
    # With no player at all, one that changes nothing carries the constants.
    return order[uses[order] > 0] if uses.any() else np.zeros(1, dtype=np.int64)


def _reserved(parts: Iterable[Part], sources: Sequence[Players], players: int) -> list[int]:
    """The players that get a bit of their own: all if they fit, else those that mix."""
    if players <= MOST_SETTLED:
        return list(range(players))
    groups = [sources[column] for part in parts for column in part.uses]
    mixing = {player for group in groups if 1 < len(group) <= MOST_MIXED for player in group}
    return sorted(mixing)[: MOST_SETTLED // 2]
