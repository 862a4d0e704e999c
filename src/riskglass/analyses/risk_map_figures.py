"""The risk map, its zones, a patient's path across it, and its false positives."""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, TwoSlopeNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Polygon

from riskglass.clinical.riskmap import RISK_PRODUCT, SAFETY_SUM, pressures_at, waist_at
from riskglass.core.observations import HeldOut
from riskglass.core.records import Estimate, Flags, FloatArray, Floats, Ints, Record
from riskglass.core.schema import SMALLEST_GROUP
from riskglass.core.wording import number, percent
from riskglass.explain.riskmap import AT_RISK_FROM, RED_FROM, SAFE_BELOW, Region, RiskMap
from riskglass.outcomes.views import patients_of
from riskglass.report.figures.display import GREY, INK, WIDE, Display
from riskglass.report.figures.panels import in_percent, legend_under
from riskglass.stats.proportions import UNDETERMINED
from riskglass.stats.uncertainty import Clusters, share

# Shin, Shim and Oh advise early management from this RMRS.
EARLY_RMRS = 0.45
RMRS_EDGES = np.linspace(0, 1, 21)


class ZoneRate(Record):
    """Of a `group`'s rows, the share in a colour, and the share of those with the outcome.

    `rate` is not given where it would describe fewer than five patients.
    """

    colour: str
    group: str
    share: float
    rate: Estimate


class FalsePositives(Record):
    """The RMRS of the patients in one colour who do not have the outcome.

    `shares` lie between `RMRS_EDGES`; a bar of under five patients is left at 0.
    """

    colour: str
    rows: int
    median: float
    early: Estimate
    shares: FloatArray


def _rate(hit: Flags, among: Flags, patients: Clusters) -> Estimate:
    sides = (patients.count(among & hit), patients.count(among & ~hit))
    hidden = sum(sides) < SMALLEST_GROUP or any(0 < side < SMALLEST_GROUP for side in sides)
    return UNDETERMINED if hidden else share(hit, among, patients)


def zone_rates(
    held_out: HeldOut, colour: Ints, colours: Sequence[str], groups: Mapping[str, Flags]
) -> tuple[ZoneRate, ...]:
    """`colour` has an entry for each prediction, and each of `groups` one for each row."""
    patients, event = patients_of(held_out), held_out.response == 1
    return tuple(
        ZoneRate(
            colour=name,
            group=title,
            share=share(colour == place, rows[held_out.row], patients).estimate,
            rate=_rate(event, (colour == place) & rows[held_out.row], patients),
        )
        for place, name in enumerate(colours)
        for title, rows in groups.items()
    )


def false_positives(
    held_out: HeldOut, inside: Flags, name: str, rmrs: Floats
) -> FalsePositives | None:
    """`inside` marks the predictions of one colour, and `rmrs` has a value for each row."""
    patients, score = patients_of(held_out), rmrs[held_out.row]
    among = inside & (held_out.response == 0) & ~np.isnan(score)
    if patients.count(among) < 2 * SMALLEST_GROUP:
        return None
    weight = patients.weight[among]
    bars = np.digitize(score, RMRS_EDGES[1:-1])
    shown = [patients.count(among & (bars == bar)) >= SMALLEST_GROUP for bar in range(20)]
    median = np.quantile(score[among], 0.5, weights=weight, method="inverted_cdf")
    return FalsePositives(
        colour=name,
        rows=round((1 / patients.repeats[among]).sum()),
        median=round(float(median), 2),
        early=_rate(score >= EARLY_RMRS, among, patients),
        shares=np.bincount(bars[among], weight, minlength=20) * shown / weight.sum(),
    )


_SHADES = LinearSegmentedColormap.from_list("map", ["#7DB8DE", "#F4F1EA", "#E8793B"])
_ZONES = {"safety": "#A9D3EE", "warning": "#FBEBC8", "grey": "#B4BAC2", "risk": "#EC9560"}
_COLOURS = {"green": "#A5DCC6", "yellow": "#F7E463", "red": "#E2744A"}
_TICKS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
_DASHED: dict[str, Any] = {"color": INK, "linewidth": 0.9, "linestyle": (0, (4, 2))}


def _plane(axes: Axes, found: RiskMap, fill: Callable[[Region], Any]) -> None:
    for region in found.regions:
        for outline in region.outlines:
            axes.add_patch(Polygon(outline, facecolor=fill(region), edgecolor="white", lw=0.7))
    axes.set(xlim=(0, 1), ylim=(0, 1), xlabel="WC (scaled waist)", ylabel="BP (scaled pressure)")


def _in_clinical_units(axes: Axes, found: RiskMap) -> None:
    top, right = axes.secondary_xaxis("top"), axes.secondary_yaxis("right")
    waists = ["\n".join(f"{waist_at(wc, each):.0f}" for each in found.waists) for wc in _TICKS]
    top.set_xticks(_TICKS, waists, fontsize=8)
    top.set_xlabel("Waist, cm: men above, women below")
    right.set_yticks(
        _TICKS, ["{:.0f}/{:.0f}".format(*pressures_at(bp)) for bp in _TICKS], fontsize=8
    )
    right.set_ylabel("Systolic/diastolic, mmHg: take whichever lies higher")
    axes.set(xticks=(0, *_TICKS, 1), yticks=(0, *_TICKS, 1))


def _path(axes: Axes, wc: Floats, bp: Floats) -> None:
    """Visits keep their numbers; one that is not on the map is stepped over."""
    visits = np.flatnonzero(~np.isnan(wc + bp))
    arrow = {"arrowstyle": "-|>", "color": INK, "shrinkA": 7, "shrinkB": 7, "linewidth": 1.3}
    for before, after in pairwise(visits):
        axes.annotate("", (wc[after], bp[after]), (wc[before], bp[before]), arrowprops=arrow)
    for visit in visits:
        axes.text(
            wc[visit], bp[visit], str(visit + 1), color="white", ha="center", va="center", size=8,
            bbox={"boxstyle": "circle,pad=0.25", "facecolor": INK, "edgecolor": "white"},
        )  # fmt: skip


def risk_map(found: RiskMap, visits: tuple[Floats, Floats] | None = None) -> Display:
    """With one patient's `visits` (WC and BP, in order), the figure is private."""
    most = max(1.01, *(region.multiple for region in found.regions))
    scale = TwoSlopeNorm(1, 0, most)

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        _plane(axes, found, lambda region: _SHADES(scale(region.multiple)))
        _in_clinical_units(axes, found)
        for line in (axes.axhline, axes.axvline):
            line(0.5, color=GREY, linewidth=0.6, linestyle=(0, (1, 2)))
        for region in (region for region in found.regions if region.room > 0.009):
            text = "<0.1×" if region.multiple < 0.05 else f"{number(region.multiple, 1)}×"
            size = 9 if region.room > 0.03 else 6.5
            axes.text(*region.label, text, ha="center", va="center", fontsize=size)
        if visits is not None:
            _path(axes, *visits)

    caption = (
        "Each region is one leaf of the tree, with its risk as a multiple of the prevalence "
        f"({percent(found.prevalence, 1)}). The dotted lines are the cut-offs of metabolic "
        "syndrome. Regions too narrow to label are in the table."
    )
    name = "risk_map" if visits is None else "risk_map_path"
    return Display(name, "The risk map", caption, draw, (6.4, 6.0), private=visits is not None)


def _zone_panel(
    axes: Axes, found: RiskMap, kind: str, fills: Mapping[str, str], labels: Sequence[str]
) -> list[Any]:
    _plane(axes, found, lambda region: fills[getattr(region, kind)])
    return [
        Patch(color=fill, label=text) for fill, text in zip(fills.values(), labels, strict=True)
    ]


def zones(found: RiskMap) -> Display:
    by_zone = (
        f"Safety: under {SAFE_BELOW:g}× the prevalence",
        "Warning: in between",
        "Grey: where risk first passes 1×",
        f"Risk: {AT_RISK_FROM:g}× or more",
    )
    by_colour = ("Green: under 1×", "Yellow: in between", f"Red: {percent(RED_FROM)} or more")

    def draw(figure: Figure) -> None:
        left, right = figure.subplots(1, 2)
        keys = _zone_panel(left, found, "zone", _ZONES, by_zone)
        wc = np.linspace(RISK_PRODUCT, 1)
        left.plot([0, SAFETY_SUM], [SAFETY_SUM, 0], wc, RISK_PRODUCT / wc, **_DASHED)
        keys.append(Line2D([], [], label="The published map’s two boundaries", **_DASHED))
        others = _zone_panel(right, found, "colour", _COLOURS, by_colour)
        for axes, handles in ((left, keys), (right, others)):
            legend_under(axes, handles=handles)

    caption = (
        "The same regions, grouped for prevention (left) and by how far to trust a call (right)."
    )
    return Display("risk_map_zones", "Zones of the risk map", caption, draw, (WIDE, 4.35))


def false_positive_scores(groups: Sequence[FalsePositives]) -> Display:
    def draw(figure: Figure) -> None:
        panels = figure.subplots(1, len(groups), sharey=True, squeeze=False)[0]
        for axes, each in zip(panels, groups, strict=True):
            axes.stairs(each.shares, RMRS_EDGES, fill=True, color=_COLOURS[each.colour])
            axes.stairs(each.shares, RMRS_EDGES, color=GREY, linewidth=0.6)
            axes.axvline(EARLY_RMRS, **_DASHED)
            axes.set(xlim=(0, 1), xlabel="RMRS", title=f"{each.colour.capitalize()} zone")
        panels[0].set_ylabel("Share of false positives")
        in_percent(panels[0], "y")

    caption = (
        "How near the false positives are to the syndrome, on all five of its components. The "
        f"dashed line is {EARLY_RMRS}. A bar of under five patients is not drawn."
    )
    table = pd.DataFrame({"from": RMRS_EDGES[:-1], **{each.colour: each.shares for each in groups}})
    return Display(
        "risk_map_rmrs", "RMRS of the false positives", caption, draw, (WIDE, 2.5), table
    )
