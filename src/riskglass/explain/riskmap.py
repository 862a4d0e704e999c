"""The risk map of Shin, Shim and Oh: each leaf of a tree as a region of the WC-BP plane.

It exists for any single tree that splits only on WC, BP, their sum, product and difference.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Literal

import numpy as np

from riskglass.clinical.riskmap import WAISTS
from riskglass.core.records import Flags, FloatArray, Floats, Ints, Record
from riskglass.core.transforms import Step, apply_step, column_sources, compute_columns
from riskglass.explain.tree import Branch, branches, tree_of
from riskglass.model.riskmodel import RiskModel

Zone = Literal["safety", "warning", "grey", "risk"]
Colour = Literal["green", "yellow", "red"]
Limits = Mapping[str, tuple[float, float]]
COLOURS: tuple[Colour, ...] = ("green", "yellow", "red")
# The safety zone is below the first multiple of the prevalence, the risk zone from the second.
SAFE_BELOW, AT_RISK_FROM = 0.5, 2.0
RED_FROM = 0.5

TITLES = {
    "wc": "WC",
    "bp": "BP",
    "bpwc_add": "BP + WC",
    "bpwc_mul": "BP × WC",
    "bpwc_dif": "BP − WC",
}
_VALUE: dict[str, Callable[[Floats, Floats], Floats]] = {
    "wc": lambda wc, bp: wc,
    "bp": lambda wc, bp: bp,
    "bpwc_add": lambda wc, bp: bp + wc,
    "bpwc_mul": lambda wc, bp: bp * wc,
    "bpwc_dif": lambda wc, bp: bp - wc,
}
# At any WC, the other four rise with BP. These give the BP at which each has a value.
_BP_AT: dict[str, Callable[[Floats, float], Floats]] = {
    "bp": lambda wc, value: wc * 0 + value,
    "bpwc_add": lambda wc, value: value - wc,
    "bpwc_mul": lambda wc, value: value / np.maximum(wc, 1e-12),
    "bpwc_dif": lambda wc, value: value + wc,
}
_SLICES = np.linspace(0, 1, 401)
_FAR = 9.0  # Beyond any feature's range.


class Region(Record):
    """One leaf. Each feature in `limits` is above its first number and at most its second.

    `outlines` are polygons of (WC, BP) points. `label` is where to write on it, with the `room`
    there. `multiple` is the risk over the prevalence.
    """

    number: int
    rule: str
    limits: dict[str, tuple[float, float]]
    risk: float
    multiple: float
    zone: Zone
    colour: Colour
    outlines: tuple[FloatArray, ...]
    label: tuple[float, float]
    room: float


class RiskMap(Record):
    """`wc` and `bp` make the two axes of the model's columns. `waists` are men's and women's."""

    regions: tuple[Region, ...]
    prevalence: float
    waists: tuple[float, float]
    wc: Step
    bp: Step

    def coordinates(self, model: RiskModel, values: Floats) -> tuple[Floats, Floats]:
        """Each row's WC and BP; NaN where a measurement is missing."""
        columns = compute_columns(values, model.steps)
        wc, bp = (apply_step(s, [columns[:, c] for c in s.inputs]) for s in (self.wc, self.bp))
        return wc, bp

    def region_at(self, wc: Floats, bp: Floats) -> Ints:
        """Each point's place among the regions, or -1 where it is not on the map."""
        return _places([region.limits for region in self.regions], wc, bp)


def colour_of(risk: Floats, prevalence: Floats | float) -> Ints:
    """Green under the prevalence, red where the outcome is more likely than not, else yellow."""
    return np.select([risk < prevalence, risk < RED_FROM], [0, 1], 2).astype(np.int64)


def _places(limits: Sequence[Limits], wc: Floats, bp: Floats) -> Ints:
    place = np.full(np.shape(wc), -1, dtype=np.int64)
    for number, own in enumerate(limits):
        inside = ~(np.isnan(wc) | np.isnan(bp))
        for name, (above, at_most) in own.items():
            value = _VALUE[name](wc, bp)
            inside &= (value > above) & (value <= at_most)
        place[inside] = number
    return place


def _feature(name: str) -> str:
    return name.casefold().removesuffix("_us")


def _sum(*terms: tuple[float, int]) -> Step:
    weights, columns = zip(*terms, strict=True)
    return Step(operation="linear", inputs=columns, constants=(0, *weights))


def _axes(model: RiskModel, columns: Mapping[str, int]) -> tuple[Step, Step] | None:
    """WC and BP, from whichever of the features the model has."""
    if "wc" in columns and "bp" in columns:
        return _sum((1, columns["wc"])), _sum((1, columns["bp"]))
    for name in (name for name in ("bpwc_mul", "bpwc_add", "bpwc_dif") if name in columns):
        own = columns[name]
        bp, second, *_ = model.steps[own - len(model.variables.predictors)].inputs
        wc = {
            "bpwc_mul": _sum((1, second)),
            "bpwc_add": _sum((1, own), (-1, bp)),
            "bpwc_dif": _sum((1, bp), (-1, own)),
        }
        return wc[name], _sum((1, bp))
    return None


def _outlines(limits: Limits) -> tuple[Floats, ...]:
    left, right = np.clip(limits.get("wc", (0, 1)), 0, 1)
    wc = np.unique(np.clip(_SLICES, left, right))
    curves = {name: pair for name, pair in limits.items() if name != "wc"}
    low = np.max([wc * 0, *(_BP_AT[name](wc, pair[0]) for name, pair in curves.items())], axis=0)
    high = np.min([wc * 0 + 1, *(_BP_AT[n](wc, pair[1]) for n, pair in curves.items())], axis=0)
    open_: Flags = high > low
    outlines = []
    for start, end in np.flatnonzero(np.diff(np.r_[False, open_, False])).reshape(-1, 2):
        # One slice more on each side, pinched shut, so that tips meet their neighbours.
        part = slice(max(start - 1, 0), end + 1)
        middle = np.clip((low + high) / 2, 0, 1)
        floor, roof = (np.where(open_, edge, middle)[part] for edge in (low, high))
        points = np.r_[np.c_[wc[part], floor], np.c_[wc[part], roof][::-1]]
        outlines.append(_corners(points).round(4))
    return tuple(outlines)


def _corners(points: Floats) -> Floats:
    """Without the points that lie on a straight line between their neighbours."""
    bend = np.abs(np.diff(points, 2, axis=0)).sum(axis=1)
    kept: Floats = points[np.r_[True, bend > 1e-9, True]]
    return kept


def _zones(multiple: Floats, grid: Ints) -> list[Zone]:
    """The grey zone is where the warning zone first rises above the average."""
    low = multiple[grid] < 1
    beside = np.pad(low, 1)
    beside = beside[:-2, 1:-1] | beside[2:, 1:-1] | beside[1:-1, :-2] | beside[1:-1, 2:]
    borders = np.isin(np.arange(len(multiple)), grid[beside & ~low])
    tests = [multiple < SAFE_BELOW, multiple >= AT_RISK_FROM, borders]
    zones: list[Zone] = np.select(tests, ["safety", "risk", "grey"], "warning").tolist()
    return zones


def _regions(leaves: Sequence[Branch], prevalence: float) -> tuple[Region, ...]:
    from scipy.ndimage import distance_transform_edt

    limits = [
        {_feature(c.variable.name): (max(c.above, -_FAR), min(c.at_most, _FAR)) for c in leaf.rule}
        for leaf in leaves
    ]
    centres = (_SLICES[1:] + _SLICES[:-1]) / 2
    wc, bp = np.meshgrid(centres, centres)
    grid = _places(limits, wc, bp)
    risk = np.array([math.nan if leaf.risk is None else leaf.risk[0] for leaf in leaves])
    zones, colours = _zones(risk / prevalence, grid), colour_of(risk, prevalence)
    regions = []
    for place, leaf in enumerate(leaves):
        room = distance_transform_edt(np.pad(grid == place, 1))[1:-1, 1:-1].ravel() / len(centres)
        widest = room.argmax()
        regions.append(
            Region(
                number=place + 1,
                rule="; ".join(c.text(TITLES[_feature(c.variable.name)]) for c in leaf.rule),
                limits=limits[place],
                risk=risk[place],
                multiple=risk[place] / prevalence,
                zone=zones[place],
                colour=COLOURS[colours[place]],
                outlines=_outlines(limits[place]),
                label=(wc.flat[widest], bp.flat[widest]),
                room=room[widest],
            )
        )
    return tuple(regions)


def map_of(model: RiskModel) -> RiskMap | None:
    """None unless the model is one tree, for two outcomes, that needs both axes and no more."""
    root = tree_of(model) if model.kind.has_event else None
    if root is None:
        return None
    asked = [branch.path[-1] for branch in branches(root) if branch.path]
    derived = {each.variable.name: each.column for each in model.variables.derived}
    names = {condition.variable.name for condition in asked}
    suffixes = {
        name.casefold().removeprefix(_feature(name)) for name in names if _feature(name) != "bp"
    }
    if model.prevalence is None:
        return None
    if len(suffixes) != 1 or not all(n in derived and _feature(n) in _VALUE for n in names):
        return None
    (suffix,) = suffixes
    own = {
        _feature(n): c for n, c in derived.items() if n.casefold() in ("bp", _feature(n) + suffix)
    }
    if (axes := _axes(model, own)) is None or not _measured(model, axes):
        return None
    # A leaf for missing measurements alone has no place on the plane.
    leaves = [leaf for leaf in root.leaves if all(condition.known for condition in leaf.rule)]
    prevalence = float(model.prevalence[0])
    regions = _regions(leaves, prevalence)
    return RiskMap(
        regions=regions, prevalence=prevalence, waists=WAISTS[suffix], wc=axes[0], bp=axes[1]
    )


def _measured(model: RiskModel, axes: Sequence[Step]) -> bool:
    sources = column_sources(len(model.variables.predictors), model.steps)
    needed = {raw for axis in axes for column in axis.inputs for raw in sources[column]}
    return {model.variables.names[raw] for raw in needed} <= {*model.used_predictors}
