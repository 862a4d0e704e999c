"""The smooth calibration curve: Cleveland's lowess as `rms::val.prob` uses it.

The smoother is written as a matrix, which libraries do not expose, because the band needs each
patient's influence on the curve, and repeated rows need weights.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from riskglass.core.records import Estimate, Flags, Floats, Ints
from riskglass.stats.calibration import log_odds
from riskglass.stats.proportions import Z, wilson
from riskglass.stats.summaries import quantile
from riskglass.stats.uncertainty import NO_VARIANCE, Clusters

# More distinct risks than this are first gathered into as many narrow bins.
MOST_VALUES = 4000


@dataclass(frozen=True)
class Smooth:
    """The observed rate at each of `anchors`, with straight lines between them.

    `sizes` are the numbers of patients that the rates rest on. `mass` is the share of rows
    around each anchor.
    """

    anchors: Floats
    rates: Floats
    covariance: Floats
    sizes: Floats
    mass: Floats

    def at(self, risk: Floats) -> Floats:
        return np.asarray(np.interp(risk, self.anchors, self.rates))

    def band(self, risk: Floats) -> tuple[Floats, Floats]:
        """Pointwise 95% limits: robust ones, but no narrower than Wilson's near 0 and 1."""
        half = Z * np.sqrt(np.maximum(np.diag(self.covariance), 0))
        scores = [wilson(rate, size) for rate, size in zip(self.rates, self.sizes, strict=True)]
        low = np.minimum(self.rates - half, [each.low for each in scores])
        high = np.maximum(self.rates + half, [each.high for each in scores])
        low, high = (np.interp(risk, self.anchors, side).clip(0, 1) for side in (low, high))
        return low, high


def _distinct(risk: Floats, weight: Floats) -> tuple[Floats, Ints]:
    values, position = np.unique(risk, return_inverse=True)
    if len(values) > MOST_VALUES:
        # Even steps in risk would blur rare outcomes; even steps in logit, the middle.
        scale = log_odds(values.clip(1e-6, 1 - 1e-6)) / 10 + values
        bins = ((scale - scale[0]) / max(np.ptp(scale), 1e-300) * MOST_VALUES).astype(np.int64)
        position = np.unique(bins, return_inverse=True)[1][position]
        values = np.bincount(position, weight * risk) / np.bincount(position, weight)
    return values, position


def _anchors(values: Floats, delta: float) -> Floats:
    reach = delta * (values[-1] - values[0])
    chosen = [0]
    while chosen[-1] < len(values) - 1:
        furthest = int(np.searchsorted(values, values[chosen[-1]] + reach, side="right")) - 1
        chosen.append(max(chosen[-1] + 1, furthest))
    return values[chosen]


def _local_line(anchor: float, values: Floats, rows: Floats, span: float) -> Floats:
    """The weight of each value's event rate in a tricube-weighted line through `anchor`."""
    distance = np.abs(values - anchor)
    order = np.argsort(distance, kind="stable")
    wanted = max(np.floor(span * rows.sum() + 1e-7), 2) - 1e-7
    radius = distance[order[min(np.searchsorted(rows[order].cumsum(), wanted), len(rows) - 1)]]
    reach = distance / radius if radius > 0 else (distance > 0) * 1.0
    near = rows * np.where(reach <= 0.001, 1, np.where(reach <= 0.999, (1 - reach**3) ** 3, 0))
    near /= near.sum()
    centre = near @ values
    spread = near @ (values - centre) ** 2
    if radius > 0 and np.sqrt(spread) > 0.001 * (values[-1] - values[0]):
        near *= 1 + (anchor - centre) * (values - centre) / spread
    return np.asarray(near)


def smooth(
    event: Flags, risk: Floats, patients: Clusters, *, span: float = 2 / 3, delta: float = 0.01
) -> Smooth:
    """Lines through the nearest `span` of the rows, at steps of `delta` of the range of risks."""
    counted = np.flatnonzero(patients.counted)
    event, rows = event[counted], patients.weight[counted]
    values, position = _distinct(risk[counted], rows)
    totals = np.bincount(position, rows).astype(float)
    anchors = _anchors(values, delta)
    smoother = np.array([_local_line(anchor, values, totals, span) for anchor in anchors]) / totals
    rates = smoother @ np.bincount(position, rows * event)
    residuals = event - np.interp(values, anchors, rates)[position]
    influence = sparse.csr_array((rows * residuals, (counted, position)), (len(risk), len(values)))
    covariance = patients.covariance(influence, linear_map=smoother)
    # As `Clusters.design_effect`, at each anchor. Where no row deviates, all count alike.
    squares = rows * (residuals**2 + NO_VARIANCE)
    heavy, plain = (
        smoother**2 @ np.bincount(position, each)
        for each in (squares * patients.row_weight[counted], squares)
    )
    sizes = plain / heavy / (patients.inflation * smoother**2 @ totals)
    place = np.interp(values, anchors, np.arange(len(anchors)))
    left, onward = place.astype(np.int64), place % 1
    mass = np.bincount(np.r_[left, left + 1], np.r_[totals * (1 - onward), totals * onward])
    return Smooth(anchors, rates, covariance, sizes, mass[: len(anchors)] / totals.sum())


@dataclass(frozen=True)
class Gaps:
    """The distance from risk to curve: its mean (ICI), median, 90th centile and maximum."""

    ici: Estimate
    e50: float
    e90: float
    emax: float


def gaps(curve: Smooth, risk: Floats, patients: Clusters, *, seed: int) -> Gaps:
    """Summarise how far the curve lies from the diagonal.

    Noise alone makes the ICI positive, so a percentile interval would never reach 0. The ICI is
    off by at most the curve's mean absolute error, whose 95th centile is used on both sides.
    """
    gap = np.abs(curve.at(risk) - risk)
    ici = float(np.average(gap, weights=patients.weight))
    variances, axes = np.linalg.eigh(curve.covariance)
    root = (axes * np.sqrt(variances.clip(0))) @ axes.T
    noise = np.random.default_rng(seed).normal(size=(2000, len(root))) @ root
    half = max(float(np.quantile(np.abs(noise) @ curve.mass, 0.95)), patients.unseen)
    if np.ptp(patients.repeats) == 0:
        e50, e90 = quantile(gap, [0.5, 0.9], weight=patients.row_weight)
    else:
        e50, e90 = np.quantile(gap, [0.5, 0.9], weights=patients.weight, method="inverted_cdf")
    interval = Estimate(estimate=ici, low=max(ici - half, 0), high=max(min(ici + half, 1), ici))
    return Gaps(interval, float(e50), float(e90), float(gap[patients.counted].max()))
