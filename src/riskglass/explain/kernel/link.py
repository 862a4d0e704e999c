"""From a table of margins, one for each coalition, to the calibrated risk."""

from typing import NamedTuple

from riskglass.core.records import Floats
from riskglass.explain.kernel.simd import at, exp_ratio, inner_kernel, log
from riskglass.outcomes.links import VOTE_FLOOR

# A risk of 0 or 1 has no log-odds, so risks are first kept this far from both.
RISK_FLOOR = 1e-6


class KernelLink(NamedTuple):
    """How channels become predictions.

    The first `outputs` channels hold all that adds up on the logit. As many follow for each
    forest's votes, whose scores join with `forest_weights`. Last comes one margin for each row of
    `cuts`, whose scores join with `cut_weights`. If `to_risk`, the sum becomes a risk, passes
    through `isotonic` where that has points, and then, if asked, returns `to_log_odds`.
    With `cloglog`, the sum is the log of a cumulative hazard.
    """

    outputs: int
    forest_weights: Floats
    to_risk: bool
    isotonic: Floats
    to_log_odds: bool
    cuts: Floats
    cut_weights: Floats
    cloglog: bool


@inner_kernel
def _add_log(
    target: Floats, keep: float, weight: float, risks: Floats, floor: float, odds: float
) -> None:
    """target = keep * target + weight * log(risk), or the log-odds if `odds` is 1."""
    for cell in range(len(target)):
        risk = min(max(risks[cell], floor), 1 - floor)
        target[cell] = keep * target[cell] + weight * log(risk / (1 - odds * risk))


@inner_kernel
def _add_cut(below: Floats, above: Floats, weight: float, margins: Floats, cut: float) -> None:
    """Add a cut's terms of `log_probabilities` to the scores of the grades on either side."""
    for cell in range(len(below)):
        beyond = margins[cell] - cut
        top, bottom = exp_ratio(-abs(beyond))
        shared = log(1 + top / bottom)
        below[cell] -= weight * (shared + max(beyond, 0.0))
        above[cell] -= weight * (shared + max(-beyond, 0.0))


@inner_kernel
def _softmax(table: Floats, outputs: int, stride: int, spare: Floats) -> None:
    """Each cell's highest score, then its total, is kept in `spare`."""
    for cell in range(stride):
        highest = table[at(cell)]
        for output in range(1, outputs):
            highest = max(highest, table[at(output * stride + cell)])
        spare[at(cell)] = highest
    for output in range(outputs):
        for cell in range(stride):
            above, below = exp_ratio(table[at(output * stride + cell)] - spare[at(cell)])
            table[at(output * stride + cell)] = above / below
    for cell in range(stride):
        total = 0.0
        for output in range(outputs):
            total += table[at(output * stride + cell)]
        share = 1 / total
        for output in range(outputs):
            table[at(output * stride + cell)] *= share


@inner_kernel
def _interpolate(risks: Floats, points: Floats) -> None:
    """As numpy.interp."""
    last = points.shape[1] - 1
    for cell in range(len(risks)):
        risk, low, span = risks[cell], 0, last + 1
        while span > 1:
            half = span >> 1
            low += half * (points[0, at(low + half)] <= risk)
            span -= half
        risks[cell] = points[1, low]
        if low < last and risk > points[0, low]:
            share = (risk - points[0, low]) / (points[0, low + 1] - points[0, low])
            risks[cell] += share * (points[1, low + 1] - points[1, low])


@inner_kernel
def apply_link(link: KernelLink, table: Floats, stride: int, spare: Floats) -> None:
    """Turn the first channels of `table`, each `stride` long, into predictions."""
    size = link.outputs * stride
    scores = table[:size]
    for forest in range(len(link.forest_weights)):
        votes, odds = table[(forest + 1) * size :], 1.0 * (link.outputs == 1)
        _add_log(scores, 1.0, link.forest_weights[forest], votes, VOTE_FLOOR, odds)
    for member in range(len(link.cut_weights)):
        margins = table[(len(link.forest_weights) + 1) * size + member * stride :]
        for grade in range(link.outputs - 1):
            milder = table[grade * stride : (grade + 1) * stride]
            worse = table[(grade + 1) * stride :]
            _add_cut(milder, worse, link.cut_weights[member], margins, link.cuts[member, grade])
    if not link.to_risk:
        return
    if link.cloglog:
        for cell in range(len(scores)):
            above, below = exp_ratio(scores[cell])
            above, below = exp_ratio(-above / below)
            scores[cell] = 1 - above / below
    elif link.outputs == 1:
        for cell in range(len(scores)):
            above, below = exp_ratio(scores[cell])
            scores[cell] = above / (above + below)
    else:
        _softmax(table, link.outputs, stride, spare)
    if link.isotonic.shape[1]:
        _interpolate(scores, link.isotonic)
    if link.to_log_odds:
        _add_log(scores, 0.0, 1.0, scores, RISK_FLOOR, 1.0)
